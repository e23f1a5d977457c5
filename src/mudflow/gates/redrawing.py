"""The same gate on other scales, for a program that neither has our scales nor piles events up."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats, Mask
from mudflow.core.limits import MAX_VERTICES
from mudflow.gates.gating import UNBOUNDED, Gate
from mudflow.gates.geometry import coordinates, moved
from mudflow.gates.off_scale import clipped, pushed_out
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle, Shape
from mudflow.preprocess.scales import Linear, Log, Scale, positions

# Shares of an axis by which an edge may stray: from a quarter of a pixel to single precision.
_STRAYS = (1e-3, 2.5e-4, 6e-5, 1.5e-5, 4e-6, 1e-6)
_MOST_HALVINGS = 16
# A share of the values' range that is well above what any program's rounding moves them by.
_CLEARANCE = 1e-5
_BEYOND = 0.25  # of the range: how far past the outermost event an off-scale part reaches
_ALONG_AN_EDGE = np.array([[0.25], [0.5], [0.75]])


def redrawn(gate: Gate, scales: Sequence[Scale], values: Floats) -> Gate:
    """A gate on `scales` that selects the same of these events, `(axes, events)` and unscaled.

    It keeps its kind of shape where it can, and gains no more corners than the events call for.
    Only an ellipsoid that no polygon can stand for still has `bounds`.
    """
    axes = tuple(replace(axis, scale=scale) for axis, scale in zip(gate.axes, scales, strict=True))
    move = _Move(gate, scales, values)
    if isinstance(gate.shape, Rectangle):
        return Gate(axes, move.rectangle(gate.shape), gate.inside)
    if isinstance(gate.shape, Ellipsoid) and not has_outline(gate.shape):
        bounds = tuple(
            (move.end(axis, low), move.end(axis, high))
            for axis, (low, high) in enumerate(gate.bounds)
        )
        return Gate(axes, move.ellipsoid(gate.shape), gate.inside, bounds)
    wanted: Mask = replace(gate, inside=True).contains(move.before)
    tried: list[tuple[int, Shape]] = []
    for shape in move.candidates(gate.shape):
        tried.append((int(np.count_nonzero(shape.contains(move.after) != wanted)), shape))
        if not tried[-1][0]:
            break
    return Gate(axes, min(tried, key=lambda each: each[0])[1], gate.inside)


def _outline(ellipse: Ellipsoid, corners: int) -> Polygon:
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    matrix = np.linalg.inv(ellipse.covariance)
    stretch = np.linalg.cholesky(np.linalg.inv((matrix + matrix.T) / 2) * ellipse.distance_square)
    return _polygon((stretch @ [np.cos(angles), np.sin(angles)]).T + ellipse.mean)


def has_outline(shape: Ellipsoid) -> bool:
    matrix = np.array(shape.covariance)
    closed = shape.distance_square > 0 and np.linalg.eigvalsh(matrix + matrix.T)[0] > 0
    return shape.dimensions == 2 and bool(closed)


def _polygon(corners: Floats) -> Polygon:
    return Polygon(tuple(map(tuple, corners.tolist())))


def _converted(places: Floats, source: Scale, target: Scale) -> Floats:
    if source == target:
        return places
    return np.asarray(target.forward(source.inverse(places)), np.float64)


class _Move:
    """`before` and `after` are the events on the two sets of scales."""

    def __init__(self, gate: Gate, scales: Sequence[Scale], values: Floats) -> None:
        self.sources, self.targets = [axis.scale for axis in gate.axes], list(scales)
        self.before, self.after = (
            np.array([s.forward(row) for s, row in zip(each, values, strict=True)], np.float32)
            for each in (self.sources, self.targets)
        )
        self.piles = np.array(gate.bounds or [UNBOUNDED] * len(scales), float)
        self.piles = np.where(np.isnan(self.piles), [-np.inf, np.inf], self.piles)
        for pile, scale in zip(self.piles, self.sources, strict=True):
            if isinstance(scale, Log):
                pile[0] = max(pile[0], *positions(scale, [0]))

    def end(self, axis: int, position: float | None) -> float | None:
        if position is None:
            return None
        return float(_converted(np.array([position]), self.sources[axis], self.targets[axis])[0])

    def rectangle(self, shape: Rectangle) -> Rectangle:
        lows, highs = [], []
        for axis, (low, high) in enumerate(zip(shape.low, shape.high, strict=True)):
            bottom, top = self.piles[axis]
            if (low is not None and low > top) or (high is not None and high <= bottom):
                low = high = high if low is None else low
            else:
                low = None if low is None or low <= bottom else low
                high = None if high is None or high > top else high
            lows.append(self.end(axis, self._clear(axis, low)))
            highs.append(self.end(axis, self._clear(axis, high)))
        return Rectangle(tuple(lows), tuple(highs))

    def _clear(self, axis: int, end: float | None) -> float | None:
        """Off any event that it touches: whole numbers and zeros come in piles, which rounding
        would put on either side."""
        if end is None:
            return None
        row = self.before[axis][np.isfinite(self.before[axis])]
        below = float(row.max(initial=-np.inf, where=row < end))
        above = float(row.min(initial=np.inf, where=row >= end))
        room = min(_CLEARANCE * float(np.abs(row).max(initial=abs(end))), (above - below) / 2)
        return min(max(end, below + room), above - room)

    def ellipsoid(self, shape: Ellipsoid) -> Shape:
        """Exact where the scales differ only by a gain and an offset."""
        return moved(shape, *self._lines(shape))

    def _lines(self, shape: Ellipsoid) -> tuple[Floats, Floats]:
        lines = []
        for axis, (low, high) in enumerate(coordinates(shape)):
            before = np.linspace(low, high if high > low else low + 1, 17)
            after = _converted(before, self.sources[axis], self.targets[axis])
            same = self.sources[axis] == self.targets[axis]
            lines.append((1.0, 0.0) if same else np.polyfit(before, after, 1))
        gains, offsets = np.array(lines).T
        return gains, offsets

    def candidates(self, shape: Polygon | Ellipsoid) -> Iterator[Shape]:
        """Ever closer, and with ever more corners."""
        if isinstance(shape, Ellipsoid) and self._is_nearly_straight(shape):
            yield self.ellipsoid(shape)
        for step, stray in enumerate(_STRAYS):
            drawn = shape if isinstance(shape, Polygon) else _outline(shape, 32 << step)
            corners = clipped(np.array(drawn.vertices, float), self.piles)
            if len(corners) < 3:
                yield Rectangle((0.0, 0.0), (0.0, 0.0))
                return
            corners = self._subdivided(corners, stray)
            holds = partial(_holds, drawn)
            corners = pushed_out(corners, self._across(corners), self.piles, self._far(), holds)
            if len(corners) > MAX_VERTICES and step:
                return
            yield _polygon(corners)

    def _is_nearly_straight(self, shape: Ellipsoid) -> bool:
        corners = np.array(_outline(shape, 32).vertices)
        (gains, offsets), there = self._lines(shape), self._across(corners)
        distances = np.abs(corners * gains + offsets - there)
        return bool(
            (gains > 0).all() and (distances <= _STRAYS[0] * _spans(there, self.targets)).all()
        )

    def _across(self, corners: Floats, *, back: bool = False) -> Floats:
        scales = (self.targets, self.sources) if back else (self.sources, self.targets)
        return np.column_stack(list(map(_converted, corners.T, *scales)))

    def _subdivided(self, corners: Floats, stray: float) -> Floats:
        """An edge that is straight on one scale is bent on another."""
        spans = _spans(corners, self.sources)
        for _ in range(_MOST_HALVINGS):
            ends, there = np.roll(corners, -1, axis=0), self._across(corners)
            probes = there + _ALONG_AN_EDGE[:, None] * (np.roll(there, -1, axis=0) - there)
            offsets = self._across(probes.reshape(-1, 2), back=True).reshape(probes.shape) - corners
            (x, y), (dx, dy) = np.moveaxis(offsets / spans, -1, 0), ((ends - corners) / spans).T
            bent = np.abs(x * dy - y * dx).max(axis=0) > stray * np.hypot(dx, dy)
            if not (at := np.flatnonzero(bent & (dx != 0) & (dy != 0))).size:
                break
            corners = np.insert(corners, at + 1, (corners[at] + ends[at]) / 2, axis=0)
        return corners

    def _far(self) -> Floats:
        """For each axis, a place below and a place above every event and pile."""
        far = []
        for axis, row in enumerate(self.after):
            piles = [self.end(axis, pile) for pile in self.piles[axis] if np.isfinite(pile)]
            finite = row[np.isfinite(row)]
            ends = [0.0, 1.0, finite.min(initial=0), finite.max(initial=1)]
            low, *_, high = sorted(map(float, chain(ends, filter(None, piles))))
            far.append([low - _BEYOND * (high - low), high + _BEYOND * (high - low)])
        return np.array(far)


def _spans(corners: Floats, scales: Sequence[Scale]) -> Floats:
    """The length of each axis. One without a scale has only the shape to go by."""
    sizes = np.ptp(corners, axis=0)
    return np.where([scale == Linear() for scale in scales] & (sizes > 0), sizes, 1.0)


def _holds(shape: Polygon, point: Floats) -> bool:
    return bool(shape.contains(point.astype(np.float32)[:, None])[0])
