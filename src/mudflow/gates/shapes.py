"""Gate geometry. Points are `(axes, events)`, on the gate's scales. NaN is inside no shape."""

import math
from collections.abc import Iterable
from itertools import chain

import msgspec
import numpy as np

from mudflow.core.arrays import Array, Floats, Mask
from mudflow.core.compiled import kernel, kernel_floats
from mudflow.core.limits import MAX_DIMENSIONS, MAX_VERTICES


def require_finite(numbers: Iterable[float | None]) -> None:
    """Raise `ValueError` unless every number fits a float32."""
    if not all(number is None or math.fabs(number) < 3.4e38 for number in numbers):
        raise ValueError("a coordinate is not a finite number")


class Rectangle(msgspec.Struct, frozen=True, tag="rectangle"):
    """`low <= value < high` on each axis. `None` is an open side, which stops short of +inf."""

    low: tuple[float | None, ...]
    high: tuple[float | None, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.low) == len(self.high) <= MAX_DIMENSIONS:
            raise ValueError(f"a rectangle needs both ends on each of 1 to {MAX_DIMENSIONS} axes")
        require_finite(self.low + self.high)

    @property
    def dimensions(self) -> int:
        return len(self.low)

    def contains(self, points: Floats) -> Mask:
        inside = np.ones(points.shape[1], bool)
        for values, low, high in zip(points, self.low, self.high, strict=True):
            inside &= values >= (-np.inf if low is None else low)
            inside &= values < (np.inf if high is None else high)
        return inside


class Polygon(msgspec.Struct, frozen=True, tag="polygon"):
    """Closed automatically. Edges are inside, and the even-odd rule decides where they cross."""

    vertices: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        if not 3 <= len(self.vertices) <= MAX_VERTICES:
            raise ValueError(
                f"a polygon needs 3 to {MAX_VERTICES:,} vertices, not {len(self.vertices):,}"
            )
        if any(len(vertex) != 2 for vertex in self.vertices):
            raise ValueError("a polygon's vertices need two coordinates each")
        require_finite(chain.from_iterable(self.vertices))

    @property
    def dimensions(self) -> int:
        return 2

    def contains(self, points: Floats) -> Mask:
        x, y = kernel_floats(points)
        # Rounded as the events are, so that an event on a vertex is exactly on it.
        vertices = np.array(self.vertices, np.float32).astype(np.float64)
        flags = np.zeros(len(x), np.uint8)
        _cross_edges(x, y, vertices, flags)
        return np.not_equal(flags, 0)


@kernel
def _cross_edges(x: Floats, y: Floats, vertices: Floats, flags: Array) -> None:
    """Bit 0 of each flag is the parity of the edges to its right; bit 1 means on an edge."""
    for edge in range(len(vertices)):
        x0, y0 = vertices[edge - 1, 0], vertices[edge - 1, 1]
        x1, y1 = vertices[edge, 0], vertices[edge, 1]
        if y0 > y1:
            x0, y0, x1, y1 = x1, y1, x0, y0
        left, right = min(x0, x1), max(x0, x1)
        for i in range(len(x)):
            side = (x1 - x0) * (y[i] - y0) - (y1 - y0) * (x[i] - x0)
            crosses = (y0 <= y[i]) & (y[i] < y1) & (side > 0)
            touches = (side == 0) & (y0 <= y[i]) & (y[i] <= y1) & (left <= x[i]) & (x[i] <= right)
            flags[i] = (flags[i] ^ np.uint8(crosses)) | (np.uint8(touches) << 1)


class Ellipsoid(msgspec.Struct, frozen=True, tag="ellipsoid"):
    """Points whose squared Mahalanobis distance from `mean` is at most `distance_square`.

    Gating-ML's compliance suite applies that formula to any matrix that has an inverse.
    """

    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]
    distance_square: float = 1.0

    def __post_init__(self) -> None:
        size = len(self.mean)
        if not 1 <= size <= MAX_DIMENSIONS or [len(r) for r in self.covariance] != [size] * size:
            raise ValueError("an ellipsoid needs a square covariance matrix that fits its centre")
        require_finite(chain(self.mean, *self.covariance, [self.distance_square]))
        matrix = np.array(self.covariance)
        if self.distance_square < 0 or (np.diag(matrix) <= 1e-60).any():
            raise ValueError("the ellipsoid is flat, or its covariance matrix is not valid")
        spreads = np.sqrt(np.diag(matrix))
        if np.linalg.matrix_rank(matrix / np.outer(spreads, spreads)) < size:
            raise ValueError("the ellipsoid is flat")

    @property
    def is_closed(self) -> bool:
        """False where the matrix is not positive definite, and so describes a hyperboloid."""
        matrix = np.array(self.covariance)
        return bool(np.linalg.eigvalsh(matrix + matrix.T)[0] > 0)

    @property
    def dimensions(self) -> int:
        return len(self.mean)

    def contains(self, points: Floats) -> Mask:
        offsets = points - np.array(self.mean)[:, None]
        distances = np.zeros(points.shape[1])
        with np.errstate(all="ignore"):
            for (i, j), weight in np.ndenumerate(np.linalg.inv(self.covariance)):
                distances += weight * offsets[i] * offsets[j]
        return distances <= self.distance_square


Shape = Rectangle | Polygon | Ellipsoid
