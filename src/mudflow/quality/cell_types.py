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
from mudflow.quality.space import BIN_LEVELS, BINS

TYPES = 32
# Costs are whole numbers, in these steps of a nat, with the type's number in the lowest bits.
# One integer minimum then finds both the best type and its cost.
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
        packed = _totals(bins, self._packed).min(axis=1)
        types = packed % TYPES
        return types, (packed - self._limits[-1, types]) / _STEPS

    def controls(self, bins: Integers) -> Floats:
        """`(signals, bins, types)`: each signal's histogram in each type's control cells."""
        counts = np.zeros(self.costs.shape, np.float32)
        _count_controls(bins, self._packed, _totals(bins, self._packed), self._limits, counts)
        return counts

    def swap_savings(self, bins: Integers, pairs: Integers) -> Floats:
        """Nats per event that exchanging each pair of signals would save."""
        totals, best = _totals(bins, self._packed), np.empty((len(pairs), bins.shape[1]), np.int32)
        _cheapest_swapped(bins, self._packed, totals, pairs, best)
        return np.asarray((totals.min(axis=1) - best).sum(axis=1) / (_STEPS * bins.shape[1]))

    @cached_property
    def widths(self) -> Floats:
        """Each signal's usual spread in a type, in levels, and no less than most signals'."""
        spreads = np.sqrt(self._moments(BIN_LEVELS[:, None])[1].mean(axis=1))
        telling = self.costs.any(axis=(1, 2))
        least = max(np.median(spreads[telling]) if telling.any() else 0, _NARROWEST)
        return np.where(telling, np.maximum(spreads, least), np.inf)

    @cached_property
    def _packed(self) -> Integers:
        packed: Integers = np.rint(self.costs * (_STEPS // TYPES)).astype(np.int32) * TYPES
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


def _totals(bins: Integers, costs: Integers) -> Integers:
    """`(events, types)`: what each type would cost, with its number in the lowest bits."""
    totals = np.tile(np.arange(TYPES, dtype=np.int32), (bins.shape[1], 1))
    _add_up(bins, costs, totals)
    return totals


# These kernels take the number of types from their arrays. LLVM unrolls a loop of known length,
# and does not vectorise it.
@kernel
def _add_up(bins: Integers, costs: Integers, totals: Integers) -> None:
    for event in range(len(totals)):
        for signal in range(len(bins)):
            at = bins[signal, event]
            for kind in range(totals.shape[1]):
                totals[event, kind] += costs[signal, at, kind]


@kernel
def _count_controls(
    bins: Integers, costs: Integers, totals: Integers, limits: Integers, counts: Floats
) -> None:
    for signal in range(len(bins)):
        for event in range(len(totals)):
            at, best = bins[signal, event], np.int32(2**30)
            for kind in range(totals.shape[1]):
                best = min(best, np.int32(totals[event, kind] - costs[signal, at, kind]))
            found = np.uint32(best % TYPES)
            counts[signal, at, found] += np.float32(best <= limits[signal, found])


@kernel
def _cheapest_swapped(
    bins: Integers, costs: Integers, totals: Integers, pairs: Integers, out: Integers
) -> None:
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        for event in range(len(totals)):
            x, y, best = bins[a, event], bins[b, event], np.int32(2**30)
            for k in range(totals.shape[1]):
                change = costs[a, y, k] + costs[b, x, k] - costs[a, x, k] - costs[b, y, k]
                best = min(best, np.int32(totals[event, k] + change))
            out[pair, event] = best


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
