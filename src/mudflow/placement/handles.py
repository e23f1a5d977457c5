"""Relating the handles of several gates: their sides, and the same gate in another drawing."""

from collections.abc import Sequence

import msgspec
import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.channels import name_key
from mudflow.gates.gating import Gate
from mudflow.gates.geometry import ring
from mudflow.gates.handles import dragged, handles_of
from mudflow.gates.shapes import Ellipsoid, Polygon, Shape
from mudflow.preprocess.axes import Axis

# Vertices that lie this close, as a share of the shape's size, are taken for the same vertex.
_SAME_VERTEX = 0.15
# Enough for a triangle in a circle. An outline that needs more crosses itself.
_MOST_GROWTH = 1.6


def sides_of(shapes: Sequence[Shape]) -> Integers:
    """`(4, sides)`, as indices into all the shapes' handles.

    The first two give a side's ends along any one axis, and the last two its ends across it.
    """
    sides, first = [], 0
    for shape in shapes:
        count = len(shape.vertices) if isinstance(shape, Polygon) else 2
        own = np.arange(count)
        before = np.roll(own, 1)
        ends = [before, own] * 2 if isinstance(shape, Polygon) else [own, own, [0, 0], [1, 1]]
        sides.append(np.array(ends) + first)
        first += count
    return np.concatenate(sides, axis=1)


def matching_handles(usual: Shape, other: Shape) -> Floats:
    """Where the handles of `usual` lie on another drawing of the gate, of any kind of shape."""
    ours, theirs = handles_of(usual), handles_of(other)
    box = np.column_stack([theirs.min(axis=1), theirs.max(axis=1)])
    if not isinstance(usual, Polygon):
        return np.where(np.isfinite(ours) & np.isfinite(box), box, ours)
    low, high = ours.min(axis=1, keepdims=True), ours.max(axis=1, keepdims=True)
    box = np.where(np.isfinite(box), box, np.hstack([low, high]))
    size = np.maximum(np.ptp(box, axis=1, keepdims=True), 1e-30)
    # Both drawings are laid on the unit square, so that only their forms differ.
    ours = (ours - low) / np.maximum(high - low, 1e-30)
    theirs = (
        ring(other if isinstance(other, Polygon) else dragged(other, box)) - box[:, :1]
    ) / size
    if ours.shape == theirs.shape:
        # People start a polygon at any corner, and go round it either way.
        start = np.linalg.norm(theirs - ours[:, :1], axis=0).argmin()
        steps = np.arange(ours.shape[1])
        for order in (steps, (start + steps) % len(steps), start - steps):
            if np.linalg.norm(theirs[:, order] - ours, axis=0).mean() < _SAME_VERTEX:
                return np.asarray(theirs[:, order] * size + box[:, :1])
    laid = _nearest_on(theirs, ours)
    # Vertices on another outline cut its corners, which would shrink the gate with each example.
    middle = laid.mean(axis=1, keepdims=True)
    growth = np.clip(
        np.sqrt(_area(theirs) / max(_area(laid), 1e-9)), 1 / _MOST_GROWTH, _MOST_GROWTH
    )
    return np.asarray((middle + growth * (laid - middle)) * size + box[:, :1])


def _area(outline: Floats) -> float:
    x, y = outline
    return float(abs((x * np.roll(y, -1) - y * np.roll(x, -1)).sum()) / 2)


def _nearest_on(outline: Floats, points: Floats) -> Floats:
    steps = np.roll(outline, -1, axis=1) - outline
    lengths = np.maximum(np.square(steps).sum(axis=0), 1e-30)
    nearest = np.empty_like(points)
    for at, point in enumerate(points.T[:, :, None]):
        feet = outline + steps * np.clip(((point - outline) * steps).sum(axis=0) / lengths, 0, 1)
        nearest[:, at] = feet[:, np.square(feet - point).sum(axis=0).argmin()]
    return nearest


def on_axes(gate: Gate, axes: Sequence[Axis]) -> Shape | None:
    """The gate's shape on other scales of its channels, in any order. None on other channels.

    Handles keep their values, so a slanted side bends a little where the scales differ.
    """
    ours, theirs = (
        [(name_key(axis.detector), axis.ratio) for axis in each] for each in (gate.axes, axes)
    )
    if len(ours) != len(theirs) or set(ours) != set(theirs):
        return None
    order = list(range(len(ours))) if ours == theirs else list(map(ours.index, theirs))
    shape, handles = gate.shape, handles_of(gate.shape)[order]
    if isinstance(shape, Ellipsoid):
        covariance = np.array(shape.covariance)[np.ix_(order, order)].tolist()
        shape = msgspec.structs.replace(shape, covariance=tuple(map(tuple, covariance)))
    for row, at, axis in zip(handles, order, axes, strict=True):
        if (scale := gate.axes[at].scale) != axis.scale:
            closed = np.isfinite(row)
            row[closed] = axis.scale.forward(scale.inverse(row[closed]))
    return dragged(shape, handles)
