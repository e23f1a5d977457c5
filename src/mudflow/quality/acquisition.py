"""Acquisition stability: stretches of a run with another event rate or other signals, as in a clog.

flowAI (Monaco et al. 2016) checks the same two things. Here the test is a scan statistic over
windows of three widths, and each is held against the same window of the training runs, so that
an unsteady start which they all had is no fault.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.verdict import Reason
from mudflow.quality.space import Signal

_SLICES = 100
_WIDTHS = np.array([3, 8, 24])  # of the stretches, in slices
_SIGNAL, _DIP, _CRAWL = range(3)
UNSTEADINESS_SHAPE = 3, len(_WIDTHS), _SLICES
_LEAST_LIMITS = 0.25, 0.45, 1.4  # in standard deviations, then as log ratios of rates
_START_UP, _START_UP_ALLOWANCE = 5, 0.35
_SIDE = 15
_FEWEST_EVENTS, _FEWEST_TICKS = 500, 200
_CHANCE = 3.5  # standard errors, taken off every departure


@dataclass(frozen=True)
class Stretch:
    """Some slices of a run. `change` is the move of a `signal`, or else a ratio of rates."""

    start: int
    stop: int
    change: float
    signal: int | None


@dataclass(frozen=True)
class Stability:
    """`slices` has each event's hundredth of the run.

    `unsteadiness` and `changes` are `(measures, widths, first slices)`, and `movers` has the
    signal that moved most in each stretch.
    """

    slices: Integers
    unsteadiness: Floats
    changes: Floats
    movers: Integers

    @classmethod
    def of(cls, time: Floats | None, levels: Floats) -> "Stability | None":
        if time is None or len(time) < _FEWEST_EVENTS:
            return None
        # A few stray stamps must not stretch the run.
        first, last = np.quantile(time, [0.001, 0.999])
        if last <= first:
            return None
        slices = np.clip((time - first) / (last - first) * _SLICES, 0, _SLICES - 1).astype(np.intp)
        counts = np.bincount(slices, minlength=_SLICES)
        sizes, changes = np.zeros((2, *UNSTEADINESS_SHAPE))
        sizes[_SIGNAL], changes[_SIGNAL], movers = _signal_moves(slices, counts, levels)
        # A coarse clock leaves slices empty, however steady the flow.
        if len(np.unique(time)) >= _FEWEST_TICKS:
            sizes[_DIP:], changes[_DIP:] = _rate_changes(counts)
        # The shorter a stretch, the less it matters.
        sizes *= np.sqrt(np.minimum(_WIDTHS / _WIDTHS[1], 1))[:, None]
        sizes *= np.arange(_SLICES) + _WIDTHS[:, None] <= _SLICES
        return cls(slices, np.maximum(sizes, 0).astype(np.float32), changes, movers)

    def faults(self, usual: Floats) -> list[Stretch]:
        """The worst stretch by signal and by rate. One clog among `usual` excuses no other."""
        limits = np.zeros(UNSTEADINESS_SHAPE) + np.reshape(_LEAST_LIMITS, (-1, 1, 1))
        limits[..., :_START_UP] += _START_UP_ALLOWANCE
        if len(usual):
            padded = np.pad(usual, [(0, 0)] * 3 + [(2, 2)])
            nearby = np.sort(sliding_window_view(padded, 5, axis=-1).max(axis=-1), axis=0)
            limits += 1.25 * nearby[(len(usual) - 1) // 2]
        found = []
        for first, last in ((_SIGNAL, _SIGNAL), (_DIP, _CRAWL)):
            excess = (self.unsteadiness - limits)[first : last + 1]
            if excess.max() > 0:
                measure, width, start = map(int, np.unravel_index(excess.argmax(), excess.shape))
                change = float(self.changes[first + measure, width, start])
                mover = int(self.movers[width, start]) if first == _SIGNAL else None
                found.append(Stretch(start, start + int(_WIDTHS[width]), change, mover))
        return found

    def during(self, stretches: Sequence[Stretch]) -> Mask:
        """The events in and just around these stretches."""
        inside = np.zeros(_SLICES, bool)
        for each in stretches:
            inside[max(each.start - 3, 0) : each.stop + 3] = True
        return inside[self.slices]


def clog_reason(faults: Sequence[Stretch], signals: Sequence[Signal]) -> Reason:
    def told(each: Stretch) -> str:
        span = f"from about {each.start}% to {each.stop}% of the run"
        if each.signal is not None:
            way = "higher" if each.change > 0 else "lower"
            return f"{signals[each.signal].title} reads {way} {span}"
        if each.change > 1:
            return f"the event rate rises {each.change:.1f}-fold {span}"
        return f"the event rate falls by {1 - each.change:.0%} {span}"

    found = ", and ".join(map(told, faults))
    return Reason("technical", "clog", f"A clog or unstable flow, still in the counts: {found}.")


def _sums(values: Floats | Integers, starts: Integers, stops: Integers) -> Floats:
    """Sums over slices, within the run."""
    totals = np.insert(np.cumsum(values, axis=-1, dtype=np.float64), 0, 0, axis=-1)
    return totals[..., np.clip(stops, 0, _SLICES)] - totals[..., np.clip(starts, 0, _SLICES)]


def _stretches() -> tuple[Integers, Integers]:
    starts = np.tile(np.arange(_SLICES), (len(_WIDTHS), 1))
    return starts, starts + _WIDTHS[:, None]


def _signal_moves(
    slices: Integers, counts: Integers, levels: Floats
) -> tuple[Floats, Floats, Integers]:
    """Per stretch: its largest move beyond chance, that move, and the signal that made it."""
    spreads = np.maximum(levels.std(axis=1), 0.05)[:, None]
    sums = np.array([np.bincount(slices, row, _SLICES) for row in levels]) / spreads
    typical = np.median(np.repeat(sums / np.maximum(counts, 1), -(-counts // 8), axis=1), axis=1)
    sizes = np.maximum(_sums(counts, *_stretches()), 1)
    moves = _sums(sums - typical[:, None] * counts, *_stretches()) / sizes
    movers = np.abs(moves).argmax(axis=0)
    largest = np.take_along_axis(moves, movers[None], 0)[0]
    return np.abs(largest) - _CHANCE / np.sqrt(sizes), largest, movers


def _rate_changes(counts: Integers) -> tuple[Floats, Floats]:
    """Log ratios beyond chance, and ratios: of a dip or surge, then of a crawl.

    Rates often step or tail off, so a dip has to differ from both of its sides. A crawl is held
    against the rate at which most events came, and has to be far slower.
    """
    starts, stops = _stretches()
    found, widths = _sums(counts, starts, stops), stops - starts
    sides = [(starts - _SIDE, starts), (stops, stops + _SIDE)]
    lengths = np.array([_sums(np.ones(_SLICES), *side) for side in sides])
    around = np.array([_sums(counts, *side) for side in sides]) / np.maximum(lengths, 1) * widths
    beside = np.where(lengths.min(axis=0) > 1, np.clip(found, *np.sort(around, axis=0)), found)
    typical = np.median(np.repeat(counts, counts)) * widths
    expected = np.array([beside, np.maximum(typical, found)])
    ratios = (found + 1) / (expected + 1)
    chance = _CHANCE / np.sqrt(np.maximum(found, expected) + 1)
    return np.abs(np.log(ratios)) - chance, ratios
