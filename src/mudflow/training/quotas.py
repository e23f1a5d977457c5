"""Sharing a bounded number of events between a study's samples and classes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.parallel import tiles
from mudflow.core.sampling import kept_shares

# A sample's own clouds and drift cannot be told from fewer events.
_FEWEST_PER_SAMPLE = 1_000
# The part of the budget that is set aside for rare classes is one in this many.
_RARE_PART = 8
_TILE_EVENTS = 1 << 20


@dataclass(frozen=True)
class Draw:
    """Some of one sample's events, with their classes and how many events each stands for."""

    events: Integers
    labels: Integers
    weights: Floats
    rare_only: bool = False


def thin(classes: Integers, most: int, random: np.random.Generator) -> Draw:
    """Cut the largest classes down to one size, so that about `most` events remain.

    Events of class -1 are left out.
    """
    return _drawn(classes, _even_shares(classes, most, 0), random)


@dataclass(frozen=True)
class Quota:
    """How one decision's events are drawn.

    In a large study only the `chosen` samples give events, `most` each, and so stand for `factors`
    times as many. A class that they lack is `rare`, and is drawn wherever it occurs. No class
    keeps less than its share in `floors`.
    """

    chosen: Mask
    most: int
    holds_rare: Mask
    rare: Mask
    floors: Floats
    factors: Floats

    @classmethod
    def of(cls, counts: Integers, budget: int) -> "Quota":
        """`counts` is `(samples, classes)`."""
        sizes, chosen = counts.sum(axis=1), np.ones(len(counts), bool)
        givers = np.flatnonzero(sizes)
        typical = min(_FEWEST_PER_SAMPLE, sizes.sum() // max(len(givers), 1) + 1)
        if len(givers) > (wanted := budget // typical):
            chosen[:] = False
            chosen[givers[np.linspace(0, len(givers) - 1, wanted).round().astype(int)]] = True
        totals, within = counts.sum(axis=0), counts[chosen].sum(axis=0)
        fewest = budget / _RARE_PART / counts.shape[1]
        rare = (within < fewest) & (within < totals)
        drawn_from = np.maximum(np.where(rare, totals, within), 1)
        factors = np.maximum(totals / drawn_from, 1)
        floors, holds_rare = np.minimum(fewest / drawn_from, 1), counts[:, rare].sum(axis=1) > 0
        return cls(chosen, budget // chosen.sum(), holds_rare, rare, floors, factors)

    def draw(
        self, sample: int, classify: Callable[[], Integers], random: np.random.Generator
    ) -> Draw:
        """`classify` gives each event's class. Those of class -1 are left out."""
        gives = self.chosen[sample] or self.holds_rare[sample]
        classes, shares = classify() if gives else np.empty(0, np.int16), self.rare * self.floors
        if self.chosen[sample]:
            shares = np.maximum(_even_shares(classes, self.most, len(shares)), self.floors)
        draw = _drawn(classes, shares, random)
        weights = draw.weights * self.factors.astype(np.float32)[draw.labels]
        return Draw(draw.events, draw.labels, weights, rare_only=not self.chosen[sample])


def _even_shares(classes: Integers, most: int, class_count: int) -> Floats:
    count = max(class_count, classes.max(initial=-1) + 1)
    parts = (classes[tile] + 1 for tile in tiles(len(classes), _TILE_EVENTS))
    sizes = np.sum([np.bincount(part, minlength=count + 1) for part in parts], axis=0)[1:]
    return kept_shares(sizes, most)


def _drawn(classes: Integers, shares: Floats, random: np.random.Generator) -> Draw:
    parts = []
    for tile in tiles(len(classes), _TILE_EVENTS):
        own = classes[tile]
        events = np.flatnonzero(own >= 0)
        if shares.min(initial=1) < 1:
            events = events[random.random(len(events)) < shares[own[events]]]
        parts.append(events + tile.start)
    events = np.concatenate(parts)
    labels = classes[events].astype(np.int32)
    return Draw(events, labels, (1 / shares[labels]).astype(np.float32))
