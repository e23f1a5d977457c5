"""The fixed and the aligned network: one for each way that labs gate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, as_columns, normalised, prefixed, unprefixed
from mudflow.classify.auto.outline_search import find_outlines
from mudflow.classify.auto.outlines import RecoveredGates
from mudflow.classify.contract import TrainingSet
from mudflow.classify.network import Network
from mudflow.classify.network_training import BATCH, Recipe, train_network
from mudflow.core.arrays import Array

_RECIPE = Recipe(hidden=(64, 32), weight_decay=0.1)
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 50, 300, 3_000
_BLUR = 0.3
_SEARCHES = 3


@dataclass(frozen=True)
class FixedNetwork:
    """For gates that stay where they are drawn: recovered outlines, and a network for the rest."""

    outlines: tuple[RecoveredGates, ...]
    network: Network

    @classmethod
    def fit(cls, training: TrainingSet, seed: int, effort: float) -> Self:
        # Many outlines fit a handful of events equally well, so several searches are averaged.
        searches = range(seed * _SEARCHES, seed * _SEARCHES + round(_SEARCHES * effort))
        outlines = tuple(find_outlines(training, search) for search in searches)
        inputs = outlines[0].with_ramps(as_columns(training.features.T))
        recipe = _recipe(training, effort)
        return cls(outlines, train_network(replace(training, features=inputs.T), recipe, seed))

    def probabilities(self, events: Columns) -> Columns:
        learned = network_probabilities(self.network, self.outlines[0].with_ramps(events))
        votes = np.zeros_like(learned)
        for outlines in self.outlines:
            votes += normalised(outlines.weigh(events, learned))
        return votes / len(self.outlines)

    def to_arrays(self) -> dict[str, Array]:
        arrays = prefixed("network", self.network.to_arrays())
        for search, outlines in enumerate(self.outlines):
            arrays |= prefixed(f"search{search}", outlines.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], features: int) -> Self:
        network = Network.from_arrays(unprefixed("network", arrays))
        outlines = tuple(
            RecoveredGates.from_arrays(
                unprefixed(f"search{search}", arrays), features, network.sizes[-1]
            )
            for search in range(_SEARCHES)
        )
        if network.sizes[0] != features + len(outlines[0].ramps):
            raise ValueError("the network does not fit the outlines")
        return cls(outlines, network)


def fit_aligned(aligned: TrainingSet, seed: int, effort: float) -> Network:
    """For gates that move with the events: a smooth network on aligned, slightly blurred ones."""
    random, recipe = np.random.default_rng(seed), _recipe(aligned, effort)
    # Drawn as the network will draw them, so that a rare event is blurred anew at each use.
    class_sizes = np.bincount(aligned.labels, aligned.weights)[aligned.labels]
    boost = class_sizes ** (recipe.balance - 1)
    odds = aligned.weights * boost
    copies = random.multinomial(recipe.steps * BATCH // 3, odds / odds.sum())
    blurred = selected(replace(aligned, weights=1 / boost), np.repeat(np.arange(len(odds)), copies))
    blurred.features[:] += _BLUR * random.standard_normal(blurred.features.shape, np.float32)
    return train_network(blurred, recipe, seed)


def network_probabilities(network: Network, inputs: Columns) -> Columns:
    return as_columns(network.probabilities(inputs.T).T)


def selected(training: TrainingSet, events: Array) -> TrainingSet:
    per_event = ("features", "labels", "samples", "weights")
    return replace(training, **{name: getattr(training, name)[events] for name in per_event})


def _recipe(training: TrainingSet, effort: float) -> Recipe:
    steps = min(_PASSES * len(training.labels) / BATCH, _MOST_STEPS * effort)
    return replace(_RECIPE, steps=int(max(steps, _FEWEST_STEPS)))
