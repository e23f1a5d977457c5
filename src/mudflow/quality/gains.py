"""The change of gain that best explains a channel in all of a tube's control cells at once.

Each cell type has about one vote, however many events it has. Histograms are compared by
Bhattacharyya's coefficient (1943), here called their overlap: 1 if they are the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.compiled import kernel
from mudflow.numerics.simd import LANES, load, maximum, multiply_add, root, splat, store, subtract
from mudflow.quality.cell_types import TYPES, smoothed_shares
from mudflow.quality.space import BINS, BINS_PER_LEVEL, LOWEST_LEVEL, Signal, to_bins

LOG_GAINS = np.linspace(-2.5, 2.5, 51)
_UNCHANGED = len(LOG_GAINS) // 2
# A type with this many control cells has half a vote.
_HALF_VOTE = 100
# A vote falls by this power of the type's best overlap at any gain. Cells that no gain can make
# look usual are not the cells that training had: at an overlap of 0.9 they count less than half.
_SHAPE_POWER = 8
_SMOOTHING_PASSES = 2


@dataclass(frozen=True)
class UsualHistograms:
    """`counts` is `CellTypes.controls` of the training samples."""

    signals: Sequence[Signal]
    counts: Floats

    @cached_property
    def below(self) -> Floats:
        """`(signals, bin edges, types)`: the share of a type that lies below each edge."""
        shares = smoothed_shares(self.counts, _SMOOTHING_PASSES)
        return np.pad(shares.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))

    @cached_property
    def sizes(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def _origins(self) -> Floats:
        """`(signals, gains, bin edges)`: where each edge lay before each gain, in bins."""
        edges = LOWEST_LEVEL + np.arange(BINS + 1) / BINS_PER_LEVEL
        origins = np.array([s.amplified(edges, -LOG_GAINS[:, None]) for s in self.signals])
        origins = (origins - LOWEST_LEVEL) * BINS_PER_LEVEL
        for own, signal in zip(origins, self.signals, strict=True):
            # No gain lifts events out of a pile, and none takes them below it.
            top = int(to_bins(np.array(signal.floor))) + _SMOOTHING_PASSES + 1
            own[:, top:] = np.maximum(own[:, top:], top)
            own[:, :top] = np.arange(top) * own[:, top, None] / top
            own[:, : max(top - 2 * _SMOOTHING_PASSES, 1)] = 0
        origins[..., -1] = BINS
        return np.asarray(np.clip(origins, 0, BINS - 1e-3), np.float32)

    def fit(self, controls: Floats) -> GainFit:
        roots = np.sqrt(smoothed_shares(controls, _SMOOTHING_PASSES))
        overlaps = np.empty((len(roots), len(LOG_GAINS), TYPES), np.float32)
        filled = np.asarray(roots.any(axis=2))
        _overlap(roots.ravel(), filled, self.below.ravel(), self._origins, overlaps.ravel())
        return GainFit(overlaps, np.minimum(controls.sum(axis=1), self.sizes))


@dataclass(frozen=True)
class GainFit:
    """`overlaps` is `(signals, LOG_GAINS, types)`, and `sizes` counts each type's controls."""

    overlaps: Floats
    sizes: Floats

    @cached_property
    def log_gains(self) -> Floats:
        """The best gains, between the steps that were tried."""
        around = np.clip(self._best[:, None] + np.arange(-1, 2), 0, len(LOG_GAINS) - 1)
        left, middle, right = np.take_along_axis(self._curves, around, 1).T
        offsets = (right - left) / np.maximum(2 * (2 * middle - left - right), 1e-6)
        step = LOG_GAINS[1] - LOG_GAINS[0]
        return np.asarray(LOG_GAINS[self._best] + step * np.clip(offsets, -0.5, 0.5))

    @cached_property
    def agreement(self) -> Floats:
        """1 if the best gain suits every type better than none, 0 if it harms as much as helps."""
        total = np.abs(self._benefits).sum(axis=1)
        return np.asarray(self._benefits.sum(axis=1) / np.maximum(total, 1e-9))

    @cached_property
    def support(self) -> Floats:
        """The share of the types, by their votes, that show the gain. Others may be blind to it."""
        gained = np.maximum(self._benefits, 0)
        spread = (gained**2 / np.maximum(self._votes, 1e-9)).sum(axis=1)
        return np.asarray(gained.sum(axis=1) ** 2 / np.maximum(spread, 1e-12))

    @cached_property
    def misfit(self) -> Floats:
        """Each signal's squared Hellinger distance from training, as it was found."""
        return self._misfit(self.overlaps[:, _UNCHANGED])

    @cached_property
    def misfit_at_best(self) -> Floats:
        return self._misfit(self._at_best)

    def _misfit(self, overlaps: Floats) -> Floats:
        return np.asarray(1 - (votes_of(self.sizes) * overlaps).sum(axis=1))

    @cached_property
    def _votes(self) -> Floats:
        return votes_of(self.sizes, self.overlaps.max(axis=1) ** _SHAPE_POWER)

    @cached_property
    def _curves(self) -> Floats:
        return np.asarray((self.overlaps * self._votes[:, None]).sum(axis=2))

    @cached_property
    def _best(self) -> Integers:
        """Of equally good gains, the smallest change."""
        return np.asarray((self._curves - 1e-3 * np.abs(LOG_GAINS)).argmax(axis=1))

    @cached_property
    def _at_best(self) -> Floats:
        return self.overlaps[np.arange(len(self.overlaps)), self._best]

    @cached_property
    def _benefits(self) -> Floats:
        return self._votes * (self._at_best - self.overlaps[:, _UNCHANGED])


def votes_cast(sizes: Floats) -> Floats:
    return np.asarray((sizes / (sizes + _HALF_VOTE)).sum(axis=1))


def votes_of(sizes: Floats, weights: Floats | float = 1) -> Floats:
    """Each type's share in the judgement of each signal."""
    votes = sizes / (sizes + _HALF_VOTE) * weights
    return np.asarray(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-30))


@kernel
def _overlap(roots: Floats, filled: Mask, below: Floats, origins: Floats, overlaps: Floats) -> None:
    """`roots`, `below` and `overlaps` are flat, with the types last."""
    gains, zero = origins.shape[1], splat(0.0)
    for signal in range(len(filled)):
        usual = signal * (BINS + 1) * TYPES
        for gain in range(gains):
            for lane in range(0, TYPES, LANES):
                total = zero
                for at in range(BINS):
                    if filled[signal, at]:
                        start, stop = origins[signal, gain, at], origins[signal, gain, at + 1]
                        a, b = usual + int(start) * TYPES + lane, usual + int(stop) * TYPES + lane
                        low, high = load(below, a), load(below, b)
                        rise = subtract(load(below, a + TYPES), low)
                        low = multiply_add(splat(start - np.floor(start)), rise, low)
                        rise = subtract(load(below, b + TYPES), high)
                        high = multiply_add(splat(stop - np.floor(stop)), rise, high)
                        found = load(roots, (signal * BINS + at) * TYPES + lane)
                        total = multiply_add(found, root(maximum(subtract(high, low), zero)), total)
                store(overlaps, (signal * gains + gain) * TYPES + lane, total)
