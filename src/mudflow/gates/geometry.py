"""Questions about shapes that need no events."""

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.gates.gating import Gate
from mudflow.gates.shapes import Polygon, Rectangle, Shape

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
