"""How likely the lab would have put an event on the other side of a placed gate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.compiled import fast_kernel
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
        sharpness = 2 / (1 / sharpness + 1 / np.roll(sharpness, -1, axis=1))
        steps = (np.roll(starts, -1, axis=1) - starts) * sharpness
        lengths = np.maximum(np.linalg.norm(steps, axis=0), 1e-12)
        rows = np.vstack([starts, sharpness, steps / lengths, 0 * lengths, lengths])
        return cls(np.ascontiguousarray(rows.T, np.float32))

    def flip_chances(self, scaled: Floats) -> Floats:
        """From 0.5 on the outline to 0 far from it, for finite `(axes, events)`."""
        x, y = (
            np.require(scaled[at], np.float32, ["C", "W"]) for at in (0, min(1, len(scaled) - 1))
        )
        chances = np.empty(len(x), np.float32)
        _flip_chances(x, y, self.sides, chances)
        return chances


def _box_sides(box: Floats, sharpness: Floats) -> Floats:
    box = np.vstack([box, [-np.inf, np.inf]])[:2]
    rows = []
    for axis, end in np.argwhere(np.isfinite(box)):
        start, own, span = np.zeros(2), sharpness[:, end].copy(), box[1 - axis]
        start[axis], start[1 - axis] = box[axis, end], span[np.isfinite(span)][:1].sum()
        own[1 - axis] = sharpness[1 - axis, np.isfinite(span).argmax()]
        reach = np.clip((span - start[1 - axis]) * own[1 - axis], -_ENDLESS, _ENDLESS)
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
