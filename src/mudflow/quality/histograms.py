"""Each channel's histogram within each cluster of cells, and the gain that best explains it.

The clusters are a naive Bayes mixture, fitted by classification EM (Celeux and Govaert 1992). A
channel is judged cluster by cluster, with events assigned by all of their other channels, so that
a sample's composition does not count against it. Histograms are compared by Bhattacharyya's
coefficient (1943).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.quality.space import BIN_LEVELS, BINS, BINS_PER_LEVEL, LOWEST_LEVEL, Signal

CLUSTERS = 24
LOG_GAINS = np.linspace(-2.5, 2.5, 51)
UNCHANGED = len(LOG_GAINS) // 2
_STRAY_SHARE = 0.01
_NARROWEST = 0.4


@dataclass(frozen=True)
class ReferenceHistograms:
    """`costs` is `(signals, bins, clusters)`: the negative log of a bin's chance in a cluster."""

    costs: Floats

    @classmethod
    def fit(cls, bins: Integers) -> ReferenceHistograms:
        """`bins` is `(signals, events)`."""
        clusters = _split(bins.astype(np.float32))
        for _ in range(2):
            clusters = cls._of(bins, clusters).total_costs(bins).argmin(axis=1)
        return cls._of(bins, clusters)

    @classmethod
    def _of(cls, bins: Integers, clusters: Integers) -> ReferenceHistograms:
        counts = _smoothed(np.array([_count(clusters, row) for row in bins]), 4)
        chances = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1e-9)
        costs = -np.log(chances + _STRAY_SHARE / BINS)
        return cls(np.ascontiguousarray(costs.transpose(0, 2, 1), np.float32))

    @cached_property
    def widths(self) -> Floats:
        """Each signal's usual spread in a cluster, in levels, and no less than most signals'."""
        chances = np.maximum(np.exp(-self.costs) - _STRAY_SHARE / BINS, 0)
        means, squares = ((chances * BIN_LEVELS[:, None] ** n).sum(axis=1) for n in (1, 2))
        spreads = np.sqrt(np.maximum(squares - means**2, 0).mean(axis=1))
        widths: Floats = np.maximum(spreads, max(np.median(spreads), _NARROWEST))
        return widths

    def total_costs(self, bins: Integers) -> Floats:
        """`(events, clusters)`."""
        total = np.zeros((bins.shape[1], CLUSTERS), np.float32)
        for costs, row in zip(self.costs, bins, strict=True):
            total += costs.take(row, axis=0)
        return total

    def histograms(self, bins: Integers) -> Floats:
        """`(signals, clusters, bins)`, with each event's cluster told from the other signals."""
        total = self.total_costs(bins)
        return np.array(
            [
                _count((total - costs.take(row, axis=0)).argmin(axis=1), row)
                for costs, row in zip(self.costs, bins, strict=True)
            ]
        )


@dataclass(frozen=True)
class GainFit:
    """`overlaps` is `(signals, LOG_GAINS)`: from 0 to 1, how well each gain explains a channel."""

    overlaps: Floats

    @classmethod
    def of(cls, signals: Sequence[Signal], found: Floats, usual: Floats) -> GainFit:
        """Bhattacharyya's coefficient of two sets of histograms, averaged over the clusters."""
        sizes, usual_sizes = found.sum(axis=2), usual.sum(axis=2)
        shares = [each / np.maximum(each.sum(axis=1)[:, None], 1) for each in (sizes, usual_sizes)]
        weights = np.sqrt(np.minimum(*shares))
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        found, usual = _shares(found), _shares(usual)
        # Whole numbers, which every BLAS multiplies exactly, whatever its threads.
        ours = np.rint(8192 * np.sqrt(found) * weights[..., None])
        products = ours.transpose(0, 2, 1) @ np.rint(1024 * np.sqrt(usual)) / (8192 * 1024)
        blind = np.array([signal.blind_bins for signal in signals])
        overlaps = np.empty((len(signals), len(LOG_GAINS)))
        for stained, signal in {signal.stained: signal for signal in signals}.items():
            rows = [at for at, each in enumerate(signals) if each.stained == stained]
            overlaps[rows] = _along_gains(products[rows], signal, blind[rows])
        for at in map(int, np.flatnonzero(blind)):
            overlaps[at] += _in_pile(signals[at], found[at], usual[at], weights[at])
        return cls(overlaps)

    @cached_property
    def log_gains(self) -> Floats:
        """The best gains. Of equally good ones, the smallest change."""
        gains: Floats = LOG_GAINS[(self.overlaps - 1e-3 * np.abs(LOG_GAINS)).argmax(axis=1)]
        return gains

    @property
    def as_found(self) -> Floats:
        return self.overlaps[:, UNCHANGED]

    @property
    def at_best(self) -> Floats:
        best: Floats = self.overlaps.max(axis=1)
        return best


def _along_gains(products: Floats, signal: Signal, blind: Integers) -> Floats:
    """Sum `(signals, found bins, usual bins)` along the curve on which each gain pairs the bins.

    Each side is moved halfway, so that brighter and dimmer are judged alike.
    """
    ends = [signal.amplified(BIN_LEVELS[None], side * LOG_GAINS[:, None] / 2) for side in (1, -1)]
    found, usual = ((end - LOWEST_LEVEL) * BINS_PER_LEVEL - 0.5 for end in ends)
    lengths = np.sqrt(np.gradient(found, axis=1) * np.gradient(usual, axis=1))
    total = np.zeros((len(products), *lengths.shape), np.float32)
    for rows, row_share in _neighbours(found):
        for columns, column_share in _neighbours(usual):
            shares = (row_share * column_share * lengths).astype(np.float32)
            total += products.reshape(len(products), -1).take(rows * BINS + columns, 1) * shares
    if blind.any():
        lowest, step = np.minimum(found, usual) + 0.5, np.gradient(np.minimum(found, usual), axis=1)
        total *= np.clip((lowest - blind[:, None, None]) / step + 0.5, 0, 1)
    overlaps: Floats = total.sum(axis=2)
    return overlaps


def _in_pile(signal: Signal, found: Floats, usual: Floats, weights: Floats) -> Floats:
    """The overlap below the edge of a pile, which counts as one bin on both sides."""
    edge = np.array(LOWEST_LEVEL + signal.blind_bins / BINS_PER_LEVEL)
    product = np.ones((CLUSTERS, len(LOG_GAINS)))
    for shares, side in ((found, 1), (usual, -1)):
        edges = signal.amplified(edge, np.maximum(side * LOG_GAINS, 0))
        below = shares.cumsum(axis=1)
        product *= sum(
            below[:, at] * share
            for at, share in _neighbours((edges - LOWEST_LEVEL) * BINS_PER_LEVEL - 1)
        )
    overlaps: Floats = (np.sqrt(product) * weights[:, None]).sum(axis=0)
    return overlaps


def _neighbours(positions: Floats) -> list[tuple[Integers, Floats]]:
    """The bins on either side of each position, and their weights for interpolating."""
    below = np.clip(np.floor(positions), 0, BINS - 2).astype(np.intp)
    return [(at, np.maximum(1 - np.abs(positions - at), 0)) for at in (below, below + 1)]


def _shares(histograms: Floats) -> Floats:
    smooth = _smoothed(histograms, 2)
    shares: Floats = smooth / np.maximum(smooth.sum(axis=2, keepdims=True), 1e-9)
    return shares


def _count(clusters: Integers, bins: Integers) -> Floats:
    counts = np.bincount(clusters * BINS + bins, minlength=CLUSTERS * BINS)
    return counts.reshape(CLUSTERS, BINS).astype(np.float32)


def _smoothed(counts: Floats, passes: int) -> Floats:
    for _ in range(passes):
        sides = counts / 4
        counts = counts / 2
        counts[..., 1:] += sides[..., :-1]
        counts[..., :-1] += sides[..., 1:]
    return counts


def _split(points: Floats) -> Integers:
    """First clusters: keep cutting the most scattered one in two, across its widest signal."""

    def scatter(events: Integers) -> Floats:
        spread: Floats = points[:, events].var(axis=1) * np.sqrt(len(events))
        return spread

    groups = [np.arange(points.shape[1])]
    scatters = [scatter(groups[0])]
    while len(groups) < CLUSTERS and max(map(np.max, scatters)) > 0:
        widest = int(np.argmax([each.max() for each in scatters]))
        events = groups.pop(widest)
        values = points[scatters.pop(widest).argmax(), events]
        cut = values.mean()
        for _ in range(4):
            cut = (values[values <= cut].mean() + values[values > cut].mean()) / 2
        groups += [events[values <= cut], events[values > cut]]
        scatters += map(scatter, groups[-2:])
    clusters = np.empty(points.shape[1], np.intp)
    for cluster, events in enumerate(groups):
        clusters[events] = cluster
    return clusters
