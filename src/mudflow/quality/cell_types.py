"""The kinds of cell that training had, and finding them again in a tube as its internal controls.

They are the classes of a naive Bayes mixture, fitted by classification EM (Celeux and Govaert
1992), and need not be populations that anyone gated. To judge a channel, events are typed by all
their *other* channels, and those that fit no type are set aside. So neither a tube's composition
nor its abnormal cells count against the channel.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.compiled import kernel
from mudflow.numerics.simd import LANES, add, least, load, minimum, splat, store, subtract
from mudflow.quality.space import BIN_LEVELS, BINS

TYPES = 2 * LANES
# Costs are whole numbers, in these steps of a nat, with the type's number in the lowest bits.
# One minimum then finds both the best type and its cost. A float32 holds their sums exactly.
_STEPS = 16 * TYPES
# Of a type's events, the share that may lie anywhere. It caps what one odd channel can cost.
_STRAY_SHARE = 0.01
# A control fits its type no worse than this many standard deviations of the type's own events.
_CONTROL_DEVIATIONS = 2.0
# In levels: about the counting noise of a negative peak. No channel is taken to be sharper.
_NARROWEST = 0.4


@dataclass(frozen=True)
class CellTypes:
    """`costs` is `(signals, bins, types)`: the negative log of a bin's chance in a type.

    A signal that does not tell types apart costs nothing.
    """

    costs: Floats

    @classmethod
    def fit(cls, bins: Integers, telling: Mask) -> CellTypes:
        """`bins` is `(signals, events)`."""
        types = _split(bins.astype(np.float32) * telling[:, None])
        for _ in range(2):
            types = cls._of(bins, types, telling).typed(bins)[0]
        return cls._of(bins, types, telling)

    @classmethod
    def _of(cls, bins: Integers, types: Integers, telling: Mask) -> CellTypes:
        counts = [np.bincount(row * np.intp(TYPES) + types, None, BINS * TYPES) for row in bins]
        chances = smoothed_shares(np.reshape(counts, (-1, BINS, TYPES)).astype(np.float32), 4)
        return cls(-np.log(chances + _STRAY_SHARE / BINS) * telling[:, None, None])

    def typed(self, bins: Integers) -> tuple[Integers, Floats]:
        """Each event's type, and by how many nats it fits too badly to be a control."""
        packed = self._totals(bins).min(axis=1).astype(np.int32)
        types = packed % TYPES
        return types, (packed - self._limits[-1, types]) / _STEPS

    def controls(self, bins: Integers) -> Floats:
        """`(signals, bins, types)`: each signal's histogram in each type's control cells."""
        counts = np.zeros(self.costs.shape, np.float32)
        costs, totals = self._packed.ravel(), self._totals(bins).ravel()
        _count_controls(bins, costs, totals, self._limits, counts.ravel())
        return counts

    def swap_savings(self, bins: Integers, pairs: Integers) -> Floats:
        """Nats per event that exchanging each pair of signals would save."""
        totals, best = self._totals(bins), np.empty((len(pairs), bins.shape[1]))
        _cheapest_swapped(bins, self._packed.ravel(), totals.ravel(), pairs, best)
        return np.asarray((totals.min(axis=1) - best).sum(axis=1) / (_STEPS * bins.shape[1]))

    def _totals(self, bins: Integers) -> Floats:
        """`(events, types)`: what each type would cost, with its number in the lowest bits."""
        totals = np.empty((bins.shape[1], TYPES), np.float32)
        _add_up(bins, self._packed.ravel(), np.arange(TYPES, dtype=np.float32), totals.ravel())
        return totals

    @cached_property
    def widths(self) -> Floats:
        """Each signal's usual spread in a type, in levels, and no less than most signals'."""
        spreads = np.sqrt(self._moments(BIN_LEVELS[:, None])[1].mean(axis=1))
        telling = self.costs.any(axis=(1, 2))
        least = max(np.median(spreads[telling]) if telling.any() else 0, _NARROWEST)
        return np.where(telling, np.maximum(spreads, least), np.inf)

    @cached_property
    def _packed(self) -> Floats:
        packed: Floats = np.rint(self.costs * (_STEPS // TYPES)).astype(np.float32) * TYPES
        return packed

    @cached_property
    def _limits(self) -> Integers:
        """`(signals + 1, types)`: a control's highest cost without each signal, then with all."""
        means, variances = (
            each.sum(axis=0) - np.pad(each, ((0, 1), (0, 0))) for each in self._moments(self.costs)
        )
        limits = means + _CONTROL_DEVIATIONS * np.sqrt(np.maximum(variances, 0))
        return np.asarray(limits * _STEPS + TYPES, np.int32)

    def _moments(self, values: Floats) -> tuple[Floats, Floats]:
        chances = np.maximum(np.exp(-self.costs) - _STRAY_SHARE / BINS, 0)
        means, squares = ((chances * values**power).sum(axis=1) for power in (1, 2))
        return means, np.maximum(squares - means**2, 0)


def smoothed_shares(counts: Floats, passes: int) -> Floats:
    """`(signals, bins, types)` histograms, smoothed binomially, that each sum to 1 or to 0."""
    for _ in range(passes):
        sides = counts / 4
        counts = counts / 2
        counts[:, 1:] += sides[:, :-1]
        counts[:, :-1] += sides[:, 1:]
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9))


# In these kernels `costs` and `totals` are flat, and the types fill two vectors.
@kernel
def _add_up(bins: Integers, costs: Floats, numbers: Floats, totals: Floats) -> None:
    for event in range(bins.shape[1]):
        first, second = load(numbers, 0), load(numbers, LANES)
        for signal in range(len(bins)):
            at = (signal * BINS + bins[signal, event]) * TYPES
            first, second = add(first, load(costs, at)), add(second, load(costs, at + LANES))
        store(totals, event * TYPES, first)
        store(totals, event * TYPES + LANES, second)


@kernel
def _count_controls(
    bins: Integers, costs: Floats, totals: Floats, limits: Integers, counts: Floats
) -> None:
    for event in range(bins.shape[1]):
        first, second = load(totals, event * TYPES), load(totals, event * TYPES + LANES)
        for signal in range(len(bins)):
            at = (signal * BINS + bins[signal, event]) * TYPES
            lows = minimum(
                subtract(first, load(costs, at)), subtract(second, load(costs, at + LANES))
            )
            best = np.int32(least(lows))
            found = np.uint64(best & (TYPES - 1))
            counts[np.uint64(at) + found] += np.float32(best <= limits[signal, found])


@kernel
def _cheapest_swapped(
    bins: Integers, costs: Floats, totals: Floats, pairs: Integers, out: Floats
) -> None:
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0] * BINS * TYPES, pairs[pair, 1] * BINS * TYPES
        for event in range(bins.shape[1]):
            x, y = bins[pairs[pair, 0], event] * TYPES, bins[pairs[pair, 1], event] * TYPES
            best = splat(np.inf)
            for lane in range(0, TYPES, LANES):
                swapped = add(load(costs, a + y + lane), load(costs, b + x + lane))
                found = add(load(costs, a + x + lane), load(costs, b + y + lane))
                total = load(totals, event * TYPES + lane)
                best = minimum(best, add(total, subtract(swapped, found)))
            out[pair, event] = least(best)


def _split(points: Floats) -> Integers:
    """First types: keep cutting the most scattered one in two, across its widest signal."""

    def scatter(events: Integers) -> Floats:
        spread: Floats = points[:, events].var(axis=1) * np.sqrt(len(events))
        return spread

    groups = [np.arange(points.shape[1])]
    scatters = [scatter(groups[0])]
    while len(groups) < TYPES and max(map(np.max, scatters)) > 0:
        widest = int(np.argmax([each.max() for each in scatters]))
        events = groups.pop(widest)
        values = points[scatters.pop(widest).argmax(), events]
        cut = values.mean()
        for _ in range(4):
            cut = (values[values <= cut].mean() + values[values > cut].mean()) / 2
        groups += [events[values <= cut], events[values > cut]]
        scatters += map(scatter, groups[-2:])
    types = np.empty(points.shape[1], np.intp)
    for kind, events in enumerate(groups):
        types[events] = kind
    return types
