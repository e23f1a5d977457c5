"""MLPgater: MUDflow's network of 100, 50 and 25 ReLU units on standardised channels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from mudflow.classify.contract import Classifier, Settings, TrainingSet
from mudflow.classify.network import Network
from mudflow.classify.network_training import Recipe, train_network
from mudflow.core.arrays import Array, Floats

DROPOUT = 0.25  # the paper's, and it measures better than none


@dataclass(frozen=True)
class Mlp(Classifier):
    network: Network

    @classmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self:
        recipe = Recipe(dropout=DROPOUT if settings.dropout is None else settings.dropout)
        if settings.class_weights:
            recipe = replace(recipe, balance=0.0, prior=0.0)
        return cls(train_network(training, recipe, settings.seed))

    def probabilities(self, features: Floats) -> Floats:
        return self.network.probabilities(features)

    def to_arrays(self) -> dict[str, Array]:
        return self.network.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(Network.from_arrays(arrays))
