"""How likely the lab would have put an event on the other side of a placed gate."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.compiled import fast_kernel, kernel_floats
from mudflow.gates.geometry import ring
from mudflow.gates.handles import handles_of
from mudflow.gates.shapes import Polygon, Rectangle, Shape

_ELLIPSE_SIDES = 16
# Stands for an open side's infinite length, in standard deviations.
_ENDLESS = 1e9


@dataclass(frozen=True)
class Margins:
    """A row of `sides` is a straight stretch of a gate's outline, in units of its uncertainty.

    It holds a start, the reciprocal of the uncertainty on each axis, a direction, and how far
    the stretch runs back and forth. A gate on more than two axes is judged by its first two.
    """

    sides: Floats

    @classmethod
    def of(cls, shape: Shape, spreads: Floats) -> Self:
        """`spreads` are the standard deviations of the shape's handles."""
        sharpness = 1 / np.maximum(spreads[[0, min(1, len(spreads) - 1)]], 1e-12)
        if isinstance(shape, Rectangle):
            return cls(_box_sides(handles_of(shape)[:2], sharpness))
        if not isinstance(shape, Polygon):
            if shape.dimensions != 2:
                return cls(_box_sides(handles_of(shape)[:2], sharpness))
            sharpness = sharpness.min(axis=1, keepdims=True).repeat(_ELLIPSE_SIDES, axis=1)
        starts = ring(shape, _ELLIPSE_SIDES)
        following = np.arange(1 - starts.shape[1], 1)
        sharpness = 2 / (1 / sharpness + 1 / sharpness[:, following])
        steps = (starts[:, following] - starts) * sharpness
        lengths = np.maximum(np.hypot(steps[:1], steps[1:]), 1e-12)
        rows = np.concatenate([starts, sharpness, steps / lengths, 0 * lengths, lengths])
        return cls(np.ascontiguousarray(rows.T, np.float32))

    def flip_chances(self, scaled: Floats) -> Floats:
        """From 0.5 on the outline to 0 far from it, for finite `(axes, events)`."""
        points = kernel_floats(scaled[:2])
        chances = np.empty(points.shape[1], np.float32)
        _flip_chances(points[0], points[-1], self.sides, chances)
        return chances


def _box_sides(box: Floats, sharpness: Floats) -> Floats:
    spans, sharp, rows = [*box.tolist(), [-math.inf, math.inf]], sharpness.tolist(), []
    for axis, end in product((0, 1), repeat=2):
        if math.isfinite(place := spans[axis][end]):
            span = spans[1 - axis]
            closed = next((at for at in (0, 1) if math.isfinite(span[at])), None)
            origin, along = 0.0 if closed is None else span[closed], sharp[1 - axis][closed or 0]
            reach = (min(max((each - origin) * along, -_ENDLESS), _ENDLESS) for each in span)
            order = -1 if axis else 1
            start, own = (place, origin)[::order], (sharp[axis][end], along)[::order]
            rows.append([*start, *own, axis, 1 - axis, *reach])
    return np.array(rows, np.float32).reshape(-1, 8)


@fast_kernel
def _flip_chances(x: Floats, y: Floats, sides: Floats, out: Floats) -> None:
    """A polynomial that is near the normal tail, and is exactly 0 from three units on."""
    limit = np.float32(9)
    for i in range(len(x)):
        out[i] = limit
    for at in range(len(sides)):
        x0, y0, x_sharpness, y_sharpness = sides[at, 0], sides[at, 1], sides[at, 2], sides[at, 3]
        x_step, y_step, back, forth = sides[at, 4], sides[at, 5], sides[at, 6], sides[at, 7]
        for i in range(len(x)):
            u, v = (x[i] - x0) * x_sharpness, (y[i] - y0) * y_sharpness
            along = min(max(u * x_step + v * y_step, back), forth)
            u, v = u - along * x_step, v - along * y_step
            out[i] = min(out[i], u * u + v * v)
    for i in range(len(x)):
        nearness = np.float32(1) - out[i] / limit
        nearness *= nearness
        out[i] = np.float32(0.5) * nearness * nearness
