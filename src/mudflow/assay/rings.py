"""Pointing out flagged clouds on an assay's plots."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mudflow.assay.outcome import Ring
from mudflow.assay.tube import Tube
from mudflow.core.arrays import Integers
from mudflow.gates.shapes import Ellipsoid

# The squared distance that holds 90% of a normal cloud in two dimensions.
_MOST_OF_IT = 4.6
# A cloud that is piled up on an axis must still get a ring that can be seen.
_LEAST_VARIANCE = 1e-4


def rings_of(
    tube: Tube, clouds: Mapping[int, Integers], of: Sequence[str], markers: Sequence[str]
) -> Iterator[Ring]:
    """For the clouds that lie mostly among the populations `of`, which the plot shows."""
    for number, members in clouds.items():
        events = members[tube.mask(of)[members]] if of else members
        if len(events) > max(len(members) / 2, 2):
            values = tube.values([tube.binding.markers[each] for each in markers], events)
            covariance = np.cov(values.T) + _LEAST_VARIANCE * np.eye(2)
            centre = tuple(np.median(values, axis=0).tolist())
            shape = Ellipsoid(centre, tuple(map(tuple, covariance.tolist())), _MOST_OF_IT)
            yield Ring(number, len(events), shape)
