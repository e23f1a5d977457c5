"""Rejecting unfamiliar events, for a classifier that was shown no background."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.core.arrays import Array, Floats, Integers, Mask

_MARGIN = 1.25  # past the farthest usual event, to leave room for drift


@dataclass(frozen=True)
class Familiarity:
    """Each class's centre and spread, `(features, classes)`, and its reach in those spreads."""

    centres: Floats
    spreads: Floats
    reach: Floats

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        members = [training.features[training.labels == c] for c in range(training.class_count)]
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
        return cls(*(array.astype(np.float32) for array in (centres.T, spreads.T, reach)))

    def unfamiliar(self, features: Floats, labels: Integers) -> Mask:
        """Which events lie far outside the class that they were given."""
        squares = np.zeros(len(labels), np.float32)
        with np.errstate(over="ignore"):
            for values, centres, spreads in zip(
                features.T, self.centres, self.spreads, strict=True
            ):
                squares += np.square((values - centres.take(labels)) / spreads.take(labels))
        return np.greater(squares, np.square(self.reach).take(labels))

    def to_arrays(self) -> dict[str, Array]:
        return dict(vars(self))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["centres"], arrays["spreads"], arrays["reach"])
