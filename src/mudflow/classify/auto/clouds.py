"""Letting the cloud that an event lies in weigh on its label, as an operator does by eye."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, product
from mudflow.classify.auto.mixture import Mixture, split_classes, weighted_centres
from mudflow.core.arrays import Floats

_CLOUDS = 24
_ROUNDS = 15
_MOST_AXES = 12
_LEAST_SHARE = 1e-3  # so that a clear event keeps its label in any cloud


@dataclass(frozen=True)
class Clouds:
    """One sample's own clouds, along its main `axes`, and each one's `makeup` by class."""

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
        memberships = split_classes(events, probabilities.argmax(axis=0), _CLOUDS, seed=0)
        mixture = Mixture.fit(events, memberships, _ROUNDS)
        makeup = weighted_centres(probabilities, mixture.assign(events)[0])[1]
        # The voters already hold a class's rarity against it. Doing so twice would erode it.
        return cls(axes, mixture, (makeup + _LEAST_SHARE).T / np.sqrt(class_shares)[:, None])

    def surroundings(self, events: Columns) -> Columns:
        """How much the clouds that each event lies in favour each class."""
        return product(self.makeup, self.mixture.assign(product(self.axes, events))[0])
