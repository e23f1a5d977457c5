"""Clogs and unstable flow: stretches of a run with another event rate or other signals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.review.space import Signal
from mudflow.review.verdict import Reason

_SLICES = 100
_WINDOWS = (3, 8, 24)  # in slices
_START_UP = 5
_FEWEST_EVENTS = 500
_FEWEST_TICKS = 50
_CHANCE = 3.5  # standard errors, taken off every departure
_LEAST_LIMITS = 0.45, 0.25, 0.6, 1.4  # as in `Unsteadiness`


class Unsteadiness(NamedTuple):
    """The worst stretches: a rate's log ratio, or a signal's move in standard deviations.

    Most runs take a moment to settle, so their start is measured apart.
    """

    rate: float
    signal: float
    start_signal: float
    slowest_rate: float


@dataclass(frozen=True)
class Stretch:
    """Some slices of a run. `change` is a ratio of rates, or the move of a `signal`."""

    size: float = 0.0
    start: int = 0
    stop: int = 0
    change: float = 0.0
    signal: int | None = None


@dataclass(frozen=True)
class Flow:
    """`slices` has each event's hundredth of the run. `worst` is ordered as `Unsteadiness`."""

    slices: Integers
    worst: tuple[Stretch, ...]

    @classmethod
    def of(cls, time: Floats | None, levels: Floats) -> "Flow | None":
        if time is None or len(time) < _FEWEST_EVENTS or len(np.unique(time)) < _FEWEST_TICKS:
            return None
        # A few stray stamps must not stretch the run.
        first, last = np.quantile(time, [0.001, 0.999])
        if last <= first:
            return None
        slices = np.clip((time - first) / (last - first) * _SLICES, 0, _SLICES - 1).astype(np.intp)
        counts = np.bincount(slices, minlength=_SLICES)
        spreads = np.maximum(levels.std(axis=1), 0.05)[:, None]
        sums = np.array([np.bincount(slices, row, _SLICES) for row in levels]) / spreads
        rate, slowest_rate = _rate_changes(counts)
        return cls(slices, (rate, *_signal_changes(counts, sums), slowest_rate))

    @property
    def unsteadiness(self) -> Unsteadiness:
        return Unsteadiness(*(stretch.size for stretch in self.worst))

    def faults(self, usual: Floats) -> list[Stretch]:
        """`usual` has the training samples' unsteadiness. A clog among them excuses no other."""
        typical = np.median(usual, axis=0) if len(usual) else 0
        limits = np.array(_LEAST_LIMITS) + 1.25 * typical
        return [each for each, limit in zip(self.worst, limits, strict=True) if each.size > limit]

    def during(self, stretches: Sequence[Stretch]) -> Mask:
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

    one_of_each = {each.signal is None: each for each in reversed(faults)}
    found = " and ".join(map(told, one_of_each.values()))
    return Reason("technical", "clog", f"A clog or unstable flow: {found}, and was not cut out.")


def _windows(values: Floats | Integers, width: int) -> Floats:
    """Sums over every `width` slices in a row."""
    totals = np.insert(np.cumsum(values, axis=-1, dtype=np.float64), 0, 0, axis=-1)
    return totals[..., width:] - totals[..., :-width]


def _rate_changes(counts: Integers) -> tuple[Stretch, Stretch]:
    """The worst dip or surge, and the worst slow stretch anywhere.

    A dip is judged against both of its sides, since rates often step or tail off.
    """
    typical = float(np.median(np.repeat(counts, counts)))
    dips, slow = [Stretch()], [Stretch()]
    for width in _WINDOWS[:2]:
        found = _windows(counts, width)
        for start in range(_START_UP, _SLICES - width - 1):
            sides = counts[:start][-15:], counts[start + width :][:15]
            low, high = sorted(width * float(side.mean()) for side in sides)
            expected = min(max(found[start], low), high)
            dips.append(_rate_change(found[start], expected, start, width))
    start = int(found.argmin())
    slow.append(_rate_change(found[start], typical * width, start, width))
    return max(dips, key=_size), max(slow, key=_size)


def _rate_change(found: float, expected: float, start: int, width: int) -> Stretch:
    ratio = (found + 1) / (expected + 1)
    chance = _CHANCE / np.sqrt(max(found, expected, 1))
    # The shorter the stretch, the less it matters.
    size = (abs(np.log(ratio)) - chance) * np.sqrt(width / _WINDOWS[1])
    return Stretch(float(size), start, start + width, float(ratio))


def _signal_changes(counts: Integers, sums: Floats) -> tuple[Stretch, Stretch]:
    """The worst move of any signal after the start-up, and during it."""
    filled = counts > 0
    typical = np.median(np.repeat(sums[:, filled] / counts[filled], counts[filled] // 8 + 1, 1), 1)
    settled, starting = [Stretch()], [Stretch()]
    for width in _WINDOWS:
        sizes = _windows(counts, width)
        moves = (_windows(sums, width) - typical[:, None] * sizes) / np.maximum(sizes, 1)
        beyond = np.abs(moves) - _CHANCE / np.sqrt(np.maximum(sizes, 1))
        beyond *= np.sqrt(min(width / _WINDOWS[1], 1))
        for found, first, last in ((starting, 0, _START_UP), (settled, _START_UP, len(sizes))):
            signal, start = divmod(int(beyond[:, first:last].argmax()), last - first)
            start += first
            size, move = beyond[signal, start], moves[signal, start]
            found.append(Stretch(float(size), start, start + width, float(move), signal))
    return max(settled, key=_size), max(starting, key=_size)


def _size(stretch: Stretch) -> float:
    return stretch.size
