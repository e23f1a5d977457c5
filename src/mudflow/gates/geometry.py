"""Questions about shapes that need no events."""

from typing import Any

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.gates.gating import Gate
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle, Shape

_PROBES = 20_000
# Gates drawn edge to edge by hand overlap in a sliver that nobody meant.
_SLIVER = 0.02


def coordinates(shape: Shape) -> list[list[float]]:
    """For each axis, the places where the shape has a corner or an end."""
    if isinstance(shape, Rectangle):
        ends = zip(shape.low, shape.high, strict=True)
        return [[end for end in pair if end is not None] for pair in ends]
    if isinstance(shape, Polygon):
        return [list(values) for values in zip(*shape.vertices, strict=True)]
    radii = np.sqrt(np.diag(shape.covariance) * shape.distance_square).tolist()
    return [[mean - radius, mean + radius] for mean, radius in zip(shape.mean, radii, strict=True)]


def drawn_apart(first: Gate, second: Gate) -> bool:
    """Whether no event could be in both gates, as their shapes alone show."""
    axes = list(dict.fromkeys(first.axes + second.axes))
    random = np.random.default_rng(0)
    probes: Floats = np.empty((len(axes), _PROBES), np.float32)
    for row, axis in zip(probes, axes, strict=True):
        places = [
            place
            for gate in (first, second)
            for own, ends in zip(gate.axes, coordinates(gate.shape), strict=True)
            if own == axis
            for place in ends
        ] or [0.0]
        margin = (max(places) - min(places)) / 4 or max(abs(places[0]), 1.0)
        row[:] = random.uniform(min(places) - margin, max(places) + margin, _PROBES)
    ours, theirs = (
        gate.contains(probes[[axes.index(axis) for axis in gate.axes]]) for gate in (first, second)
    )
    return bool((ours & theirs).sum() <= _SLIVER * min(ours.sum(), theirs.sum()))


def moved(shape: Shape, gains: Floats, offsets: Floats) -> Shape:
    """The shape after each axis becomes `value * gain + offset`. Gains are positive."""
    if isinstance(shape, Rectangle):
        low, high = (
            tuple(
                None if end is None else float(end * gain + offset)
                for end, gain, offset in zip(ends, gains, offsets, strict=True)
            )
            for ends in (shape.low, shape.high)
        )
        return Rectangle(low, high)
    if isinstance(shape, Polygon):
        return Polygon(_nested(np.array(shape.vertices) * gains + offsets))
    mean, covariance = shape.mean * gains + offsets, shape.covariance * np.outer(gains, gains)
    return Ellipsoid(_nested(mean), _nested(covariance), shape.distance_square)


def ring(shape: Shape, ellipse_corners: int = 48) -> Floats:
    """`(2, corners)` round a shape on one or two axes. Open sides lie at infinity."""
    if isinstance(shape, Polygon):
        return np.array(shape.vertices).T
    if isinstance(shape, Ellipsoid) and shape.dimensions == 2:
        covariance = np.array(shape.covariance)
        stretch = np.linalg.cholesky((covariance + covariance.T) / 2) * shape.distance_square**0.5
        angles = np.linspace(0, 2 * np.pi, ellipse_corners, endpoint=False)
        return np.asarray(
            stretch @ [np.cos(angles), np.sin(angles)] + np.array(shape.mean)[:, None]
        )
    low, high = (
        (shape.low, shape.high)
        if isinstance(shape, Rectangle)
        else zip(*coordinates(shape), strict=True)
    )
    left, bottom = (-np.inf if end is None else end for end in (*low, None)[:2])
    right, top = (np.inf if end is None else end for end in (*high, None)[:2])
    return np.array([[left, right, right, left], [bottom, bottom, top, top]])


def _nested(values: Floats) -> Any:
    """As tuples of floats."""
    return tuple(map(_nested, values)) if values.ndim else float(values)
