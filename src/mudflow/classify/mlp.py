"""MLPgater: MUDflow's network of 100, 50 and 25 ReLU units on standardised channels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mudflow.classify.contract import Classifier, Settings, TrainingSet
from mudflow.classify.network import Network
from mudflow.classify.network_training import Recipe, train_network
from mudflow.core.arrays import Array, Floats

DROPOUT = 0.25  # the paper's, and it measures better than none
# On a plot or two, most events lie far from any border and soon teach nothing. A short run that
# dwells on the borders is as accurate as the full one.
_FEW_FEATURES, _STEPS_PER_CLASS_AND_FEATURE, _SHORT_RATE = 4, 75, 0.04
_CELLS_PER_FEATURE, _PURE_SHARE, _BORDER_ATTENTION = 16, 0.99, 10.0


@dataclass(frozen=True)
class Mlp(Classifier):
    network: Network

    @classmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self:
        recipe = Recipe(dropout=DROPOUT if settings.dropout is None else settings.dropout)
        if settings.class_weights:
            recipe = replace(recipe, balance=0.0, prior=0.0)
        features = training.features.shape[1]
        steps = _STEPS_PER_CLASS_AND_FEATURE * training.class_count * max(features, 2)
        if features > _FEW_FEATURES or steps >= recipe.steps:
            return cls(train_network(training, recipe, settings.seed))
        short = replace(recipe, steps=steps, rate=_SHORT_RATE)
        return cls(train_network(training, short, settings.seed, border_attention(training)))

    def probabilities(self, features: Floats) -> Floats:
        return self.network.probabilities(features)

    def to_arrays(self) -> dict[str, Array]:
        return self.network.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(Network.from_arrays(arrays))


def border_attention(training: TrainingSet) -> Floats:
    """More for the events of the cells of a coarse grid in which classes meet."""
    cells, classes = np.zeros(len(training.labels), int), training.class_count
    for column in training.features.T:
        values = column.astype(float)
        places = (values - values.min()) * (_CELLS_PER_FEATURE / (np.ptp(values) or 1))
        cells = cells * _CELLS_PER_FEATURE + np.minimum(places.astype(int), _CELLS_PER_FEATURE - 1)
    pairs = cells * classes + training.labels
    held = np.bincount(pairs, training.weights, (cells.max() + 1) * classes).reshape(-1, classes)
    mixed = held.max(axis=1) < _PURE_SHARE * held.sum(axis=1)
    return np.asarray(np.where(mixed, _BORDER_ATTENTION, 1)[cells])
