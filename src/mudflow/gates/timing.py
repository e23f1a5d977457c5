"""Gates with a Time axis: taking their limits in time off, and giving them new ones."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats
from mudflow.gates.gating import UNBOUNDED, Gate
from mudflow.gates.geometry import coordinates, ring
from mudflow.gates.shapes import Polygon, Rectangle, Shape
from mudflow.preprocess.axes import Axis

Span = tuple[float, float]
"""A range of a clock. An open end is infinite."""

_PROBES = 64
_BEYOND = 0.02  # of the events' range: how far past them a polygon's open side is drawn


def limits_on(gate: Gate, kept: Collection[int]) -> Gate | None:
    """The gate's limits on the `kept` axes alone. None if it has none."""
    rows, shape = sorted(kept), gate.shape
    if not rows:
        return None
    if isinstance(shape, Rectangle):
        low, high = (tuple(end[at] for at in rows) for end in (shape.low, shape.high))
    elif isinstance(shape, Polygon) and len(rows) == 1:
        low, high = zip(_usual_height(ring(shape)[[1 - rows[0], rows[0]]]), strict=True)
    else:
        ends = [coordinates(shape)[at] for at in rows]
        low, high = tuple(map(min, ends)), tuple(map(max, ends))
    if all(end is None for end in low + high):
        return None
    bounds = tuple(gate.bounds[at] for at in rows) if gate.bounds else ()
    return Gate(tuple(gate.axes[at] for at in rows), Rectangle(low, high), gate.inside, bounds)


def _usual_height(corners: Floats) -> Span:
    """The median bottom and top of a polygon, whose sides a hand never draws level."""
    (x, y), (next_x, next_y) = corners, np.roll(corners, -1, axis=1)
    probes = np.linspace(x.min(), x.max(), _PROBES + 2)[1:-1, None]
    crosses = (x <= probes) != (next_x <= probes)
    heights = y + (probes - x) * (next_y - y) / np.where(x == next_x, 1, next_x - x)
    bottoms = heights.min(axis=1, initial=np.inf, where=crosses)
    tops = heights.max(axis=1, initial=-np.inf, where=crosses)
    # Between two stretches, a polygon has no height.
    if not (wide := tops > bottoms).any():
        return float(y.min()), float(y.max())
    return float(np.median(bottoms[wide])), float(np.median(tops[wide]))


def between(gaps: Sequence[Span]) -> list[Span]:
    """All of the clock but these."""
    ends = [-np.inf, *np.ravel(gaps).tolist(), np.inf]
    return [(low, high) for low, high in zip(ends[::2], ends[1::2], strict=True) if low < high]


def time_gate(
    clock: Axis,
    spans: Sequence[Span],
    limits: Gate | None,
    spare: Axis | None,
    extremes: Callable[[Sequence[Axis]], Floats],
) -> Gate:
    """One shape for these `spans` of the `clock`, within the `limits` on other axes.

    Several spans make a polygon like a comb. Without limits, it lies along the `spare` axis.
    `extremes` gives the lowest and highest event on each axis, `(axes, 2)`.
    """
    if spans[1:] and not limits and spare:
        limits = Gate((spare,), Rectangle((None,), (None,)))
    start, stop = (spans[0][0], spans[-1][1]) if spans else (0.0, 0.0)
    low, high = (tuple(end if np.isfinite(end) else None for end in [own]) for own in (start, stop))
    if limits is None:
        return Gate((clock,), Rectangle(low, high))
    box = limits.shape
    assert isinstance(box, Rectangle)
    axes = (clock, *limits.axes)
    shape: Shape = Rectangle(low + box.low, high + box.high)
    if spans[1:] and len(axes) == 2:
        times, values = extremes(axes)
        if limits.bounds:
            values = np.clip(values, *limits.bounds[0])
        shape = _comb(np.clip(spans, *_widened(times)), box, values)
    return replace(
        limits, axes=axes, shape=shape, bounds=limits.bounds and (UNBOUNDED, *limits.bounds)
    )


def _comb(spans: Floats, box: Rectangle, values: Floats) -> Polygon:
    """Its back has no width, and lies past the events if either side does."""
    (low,), (high,), (bottom, top) = box.low, box.high, _widened(values)
    open_below = low is None or low <= values[0]
    open_above = high is None or high > values[1]
    if low is not None and not open_below:
        bottom = low
    if high is not None and not open_above:
        # A polygon holds its edges, and a rectangle not its upper ones.
        top = float(np.nextafter(np.float32(high), np.float32(-np.inf)))
    back, tips = (top, bottom) if open_above and not open_below else (bottom, top)
    teeth = (((a, back), (a, tips), (b, tips), (b, back)) for a, b in spans.tolist())
    return Polygon(tuple(corner for tooth in teeth for corner in tooth))


def _widened(ends: Floats) -> Span:
    low, high = ends.tolist()
    room = _BEYOND * (high - low or abs(high) or 1)
    return low - room, high + room
