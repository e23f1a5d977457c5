"""Rejecting unfamiliar events, for a classifier that was shown no background."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.core.arrays import Array, Floats, Integers, Mask

_MARGIN = 1.25  # past the farthest usual event, to leave room for drift


@dataclass(frozen=True)
class Familiarity:
    """The centres and spreads of populations, and their reach in those spreads.

    A class may be a parent of several populations. The arrays are `(members, features, classes)`
    and `(members, classes)`, and a class with fewer members repeats some.
    """

    centres: Floats
    spreads: Floats
    reach: Floats

    @classmethod
    def fit(cls, features: Floats, classes: list[Mask], populations: Integers) -> Self:
        """`classes` flags the events of each class. `populations` has each event's deepest one."""
        found, populations = np.unique(populations, return_inverse=True)
        members = [features[populations == place] for place in range(len(found))]
        centres = np.array([events.mean(axis=0, dtype=np.float64) for events in members])
        variances = np.array([events.var(axis=0, dtype=np.float64) for events in members])
        # A marker that a class lacks has next to no spread in it, yet a little of it is no alarm.
        spreads = np.sqrt(variances + 0.25 * variances.mean(axis=0) + 0.01 * centres.var(axis=0))
        spreads[spreads == 0] = np.inf
        farthest = [
            np.quantile(np.linalg.norm((events - centre) / spread, axis=1), 0.999)
            for events, centre, spread in zip(members, centres, spreads, strict=True)
        ]
        reach = np.maximum(_MARGIN * np.array(farthest), np.sqrt(centres.shape[1]) + 4)
        own = [np.unique(populations[events]) for events in classes]
        table = np.array([np.resize(places, max(map(len, own))) for places in own]).T
        arrays = centres[table].swapaxes(1, 2), spreads[table].swapaxes(1, 2), reach[table]
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    def unfamiliar(self, features: Floats, labels: Integers) -> Mask:
        """Which events lie far outside every population of the class that they were given."""
        far = np.ones(len(labels), bool)
        for centres, spreads, reach in zip(self.centres, self.spreads, self.reach, strict=True):
            squares = np.zeros(len(labels), np.float32)
            with np.errstate(over="ignore"):
                for values, centre, spread in zip(features.T, centres, spreads, strict=True):
                    squares += np.square((values - centre.take(labels)) / spread.take(labels))
            far &= squares > np.square(reach).take(labels)
        return far

    def to_arrays(self) -> dict[str, Array]:
        return {"centres": self.centres, "spreads": self.spreads, "reach": self.reach}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["centres"], arrays["spreads"], arrays["reach"])
