"""Recovering each sample's own gates from its labels, as one tree of cuts.

It is a classification tree in which all samples share the branches, and each has its own threshold
at every cut. That keeps apart what a gating strategy fixes, and what a person moved per sample.
"""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Array, Floats, Integers, Mask

# Thresholds are searched this finely, which is finer than a hand sets them.
_LEVELS = 512
# Room for the gates of a usual panel. Labels that need more are left to the networks.
_MOST_LEAVES = 48
# A feature that does badly with one threshold for all samples is not tried with one for each.
_FINALISTS, _SCREENING_EVENTS = 3, 20_000
_ROUNDS = 3
# As a share of the axis. It keeps a sample that has few events at a cut near the others.
_STRAYING = 0.04
# In nats: about what it takes to write down a sample's threshold, and to name a cut in use.
_THRESHOLD_COST, _BRANCH_COST = 4.0, 3.0


class Cut(NamedTuple):
    """`places` has each sample's threshold on the feature, from 0 to 1.

    `companion` is the feature that would have served next best: the plot's other axis.
    """

    feature: int
    places: Floats
    companion: int


@dataclass
class Node:
    """Its training `events` go to node `low` if they are below its cut, and else to the next.

    A leaf has a negative `cut`.
    """

    events: Integers
    cut: int = -1
    low: int = 0


def find_cuts(
    positions: Floats, labels: Integers, samples: Integers
) -> tuple[list[Node], list[Cut]]:
    """Grown best first. `positions` is `(features, events)`, with at least two features.

    A node reuses a cut unless a new one pays for itself, as both halves of a quadrant gate do.
    """
    levels = np.clip(positions * _LEVELS, 0, _LEVELS - 1).astype(np.int16)
    sample_count = int(samples.max()) + 1
    nodes: list[Node] = []
    cuts: list[Cut] = []
    queue: list[tuple[float, int, Cut, _Events]] = []

    def add(events: Integers) -> None:
        nodes.append(Node(events))
        present = np.bincount(labels[events]) > 0
        if present.sum() > 1:
            classes = (present.cumsum() - 1)[labels[events]]
            own = _Events(levels.take(events, axis=1), classes, samples[events], present.sum())
            cut = own.best_cut(sample_count)
            heapq.heappush(queue, (-own.gain(cut), len(nodes) - 1, cut, own))

    add(np.arange(len(labels)))
    while queue and len(nodes) < 2 * _MOST_LEAVES - 1:
        loss, number, new, own = heapq.heappop(queue)
        gains = [*map(own.gain, cuts), -loss - _THRESHOLD_COST * sample_count]
        if max(gains) > _BRANCH_COST:
            node = nodes[number]
            node.cut, node.low = int(np.argmax(gains)), len(nodes)
            if node.cut == len(cuts):
                cuts.append(new)
            below = own.below(cuts[node.cut])
            add(node.events[below])
            add(node.events[~below])
    return nodes, cuts


@dataclass(frozen=True)
class _Events:
    """Those of one node, with their classes numbered anew."""

    levels: Array
    classes: Integers
    samples: Integers
    class_count: int

    def below(self, cut: Cut) -> Mask:
        below: Mask = self.levels[cut.feature] < (cut.places * _LEVELS)[self.samples]
        return below

    def gain(self, cut: Cut) -> float:
        sides = self._sides(cut)
        return float(_entropy(sides.sum(axis=0)) - _entropy(sides).sum())

    def best_cut(self, sample_count: int) -> Cut:
        tried = [
            self._refined(Cut(feature, np.full(sample_count, place), feature))
            for feature, place in self._shared_thresholds()
        ]
        best, second, *_ = sorted(tried, key=self.gain, reverse=True)
        return best._replace(companion=second.feature)

    def _shared_thresholds(self) -> list[tuple[int, float]]:
        """The best few features, each with its best place if all samples had to share it."""
        step, count, entropies = len(self.classes) // _SCREENING_EVENTS + 1, self.class_count, []
        for row in self.levels[:, ::step]:
            cells = np.bincount(self.classes[::step] * _LEVELS + row, minlength=count * _LEVELS)
            below = cells.reshape(count, _LEVELS).cumsum(axis=1, dtype=np.float32).T
            entropies.append(_entropy(below) + _entropy(below[-1] - below))
        found = []
        for feature in np.argsort(np.min(entropies, axis=1), kind="stable")[:_FINALISTS]:
            ties = np.flatnonzero(entropies[feature] == entropies[feature].min())
            found.append((int(feature), (ties[len(ties) // 2] + 1) / _LEVELS))
        return found

    def _refined(self, cut: Cut) -> Cut:
        """By turns: which classes lie on which side, and where each sample parts them best."""
        places = np.arange(1, _LEVELS + 1) / _LEVELS
        cells = self.samples * _LEVELS + self.levels[cut.feature]
        for _ in range(_ROUNDS):
            sides = self._sides(cut) + 0.5
            low, high = np.log(sides / sides.sum(axis=1, keepdims=True))
            odds = np.bincount(cells, (low - high)[self.classes], len(cut.places) * _LEVELS)
            strayed = (places - np.median(cut.places)) / _STRAYING
            fits = odds.reshape(-1, _LEVELS).cumsum(axis=1) - strayed**2 / 2
            cut = cut._replace(places=places[fits.argmax(axis=1)])
        return cut

    def _sides(self, cut: Cut) -> Array:
        cells = ~self.below(cut) * self.class_count + self.classes
        return np.bincount(cells, minlength=2 * self.class_count).reshape(2, -1)


def _entropy(counts: Array) -> Floats:
    """In nats, summed over the events that are counted along the last axis."""
    counts = counts + 1e-12
    return np.asarray(-(counts * np.log(counts / counts.sum(axis=-1, keepdims=True))).sum(axis=-1))
