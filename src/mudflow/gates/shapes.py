"""Gate geometry. Points are `(axes, events)`, on the gate's scales."""

import msgspec
import numpy as np

from mudflow.core.arrays import Floats, Mask


class Rectangle(msgspec.Struct, frozen=True, tag="rectangle"):
    """`low <= value < high` on each axis. `None` is an open side."""

    low: tuple[float | None, ...]
    high: tuple[float | None, ...]

    def contains(self, points: Floats) -> Mask:
        inside = np.ones(points.shape[1], bool)
        for values, low, high in zip(points, self.low, self.high, strict=True):
            if low is not None:
                inside &= values >= low
            if high is not None:
                inside &= values < high
        return inside


Shape = Rectangle
