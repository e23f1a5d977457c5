"""A mixture prior: the component that an event lies in weighs on its label.

An operator does the same by eye, and names a dim clone as a whole.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, product
from mudflow.classify.auto.mixture import Mixture, split_classes, weighted_centres
from mudflow.core.arrays import Floats

_COMPONENTS = 24
_ROUNDS = 15
_MOST_AXES = 12
_LEAST_SHARE = 1e-3  # so that a clear event keeps its label in any component


@dataclass(frozen=True)
class MixturePrior:
    """A mixture fitted to one sample along its main `axes`, and each component's class `makeup`."""

    axes: Floats
    mixture: Mixture
    makeup: Floats

    @classmethod
    def fit(cls, events: Columns, probabilities: Columns, class_shares: Floats) -> Self:
        axes = np.eye(len(events))
        if len(events) > _MOST_AXES:
            everything = Mixture.fit(events, np.ones_like(events[:1]), rounds=1)
            axes = np.linalg.eigh(everything.covariances[0])[1].T[-_MOST_AXES:]
        events = product(axes, events)
        memberships = split_classes(events, probabilities.argmax(axis=0), _COMPONENTS, seed=0)
        mixture = Mixture.fit(events, memberships, _ROUNDS)
        makeup = weighted_centres(probabilities, mixture.assign(events)[0])[1]
        # The networks already hold a class's rarity against it. Doing so twice would erode it.
        return cls(axes, mixture, (makeup + _LEAST_SHARE).T / np.sqrt(class_shares)[:, None])

    def odds(self, events: Columns) -> Columns:
        """How much the components that each event lies in favour each class."""
        return product(self.makeup, self.mixture.assign(product(self.axes, events))[0])
