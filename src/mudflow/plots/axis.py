"""An axis as it is shown: its range, and ticks in the channel's own units."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.quantiles import row_quantiles
from mudflow.preprocess.scales import Linear, Log, Scale

_LABEL_GAP = 0.105
_TICK_GAP = 0.006
_POWERS = range(12, -4, -1)


class PlotAxis(msgspec.Struct, frozen=True):
    """`low` and `high` are positions on the scale."""

    title: str
    scale: Scale
    low: float
    high: float

    def places(self, scaled: Floats) -> Floats:
        """From 0 to 1 along the axis."""
        return (scaled - self.low) / (self.high - self.low)


class Tick(NamedTuple):
    """`place` runs from 0 to 1. The label is `text`, with `power` as its superscript."""

    place: float
    value: float
    major: bool = False
    text: str = ""
    power: str = ""


def room_for(clouds: Iterable[Floats]) -> tuple[float, float]:
    """A range that holds nearly all of each cloud, however small."""
    seen = (cloud[None] for cloud in clouds if np.isfinite(cloud).any())
    ends = [row_quantiles(cloud, [0.002, 0.998]) for cloud in seen] or [np.arange(2.0)]
    low, high = float(np.min(ends)), float(np.max(ends))
    margin = 0.05 * (high - low) or max(0.5, abs(high) / 2)
    return low - margin, high + margin


@lru_cache(maxsize=1024)
def ticks(axis: PlotAxis) -> tuple[Tick, ...]:
    """Zero, decades and the eight steps between them; round numbers where those would be few."""
    if not isinstance(axis.scale, Linear):
        found = _decade_ticks(axis)
        if sum(bool(tick.text) for tick in found) >= 3:
            return found
    return _round_ticks(axis)


def round_step(span: float, most: float) -> float:
    """The least of 1, 2, 5, 10... that cuts `span` into at most `most` parts."""
    unit = 10.0 ** math.floor(math.log10(span / most))
    return next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= most * 1.001)


def _decade_ticks(axis: PlotAxis) -> tuple[Tick, ...]:
    decades = [sign * 10.0**power for power in _POWERS for sign in (1, -1)]
    kept: list[Tick] = []
    for place, value in _on_axis(axis, [0.0, *decades]):
        if all(abs(place - tick.place) > 2 * _TICK_GAP for tick in kept):
            clear = all(abs(place - tick.place) > _LABEL_GAP for tick in kept if tick.text)
            kept.append(Tick(place, value, True, *(_decade_label(value) if clear else ())))
    steps = [decade * step for decade in decades for step in range(2, 10)]
    majors = {tick.value for tick in kept}
    minors = [Tick(*each) for each in _on_axis(axis, steps) if each[1] not in majors]
    # The linear stretch around zero would otherwise fill with the steps of every small decade.
    values = np.array([tick.value for tick in minors])
    above = np.copysign(10 ** np.ceil(np.log10(np.abs(values))), values)
    starts, ends = (axis.places(axis.scale.forward(each)) for each in (above / 10, above))
    return tuple(sorted([*kept, *compress(minors, np.abs(ends - starts) > 8 * _TICK_GAP)]))


def _decade_label(value: float) -> tuple[str, str]:
    if value == 0:
        return "0", ""
    return _signed("-10" if value < 0 else "10"), _signed(f"{math.log10(abs(value)):.0f}")


def _round_ticks(axis: PlotAxis) -> tuple[Tick, ...]:
    with np.errstate(all="ignore"):
        ends = axis.scale.inverse(np.array([axis.low, axis.high]))
    low, high = np.clip(ends, -1e30, 1e30).tolist()
    if not high > low:
        return ()
    step = round_step(high - low, 5.5)
    parts = 4 if f"{step:e}".startswith("2") else 5
    first, last = math.ceil(low / step * parts - 1e-6), math.floor(high / step * parts + 1e-6)
    values = {number * step / parts: number % parts == 0 for number in range(first, last + 1)}
    kept: list[Tick] = []
    for place, value in _on_axis(axis, list(values)):
        clear = all(abs(place - tick.place) > _LABEL_GAP for tick in kept if tick.text)
        label = _round_label(value) if values[value] and clear else ""
        kept.append(Tick(place, value, values[value], label))
    return tuple(kept)


def _round_label(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "K")):
        if abs(value) >= size:
            return _signed(f"{value / size:g}{suffix}")
    return _signed(f"{value:g}")


def _signed(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")


def _on_axis(axis: PlotAxis, values: list[float]) -> list[tuple[float, float]]:
    wanted = np.array(values)
    with np.errstate(all="ignore"):
        scaled = axis.scale.forward(wanted)
        # A log scale puts everything below its end in one place.
        true = np.isclose(axis.scale.inverse(scaled.astype(float)), wanted, rtol=0.01, atol=0)
    if 0 in values:
        true[values.index(0)] = not isinstance(axis.scale, Log)
    places = axis.places(scaled)
    true &= (places > -1e-3) & (places < 1.001)
    return list(zip(np.clip(places[true], 0, 1).tolist(), wanted[true].tolist(), strict=True))
