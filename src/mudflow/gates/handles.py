"""Shapes as handles: the points by which a person would drag them.

Handles are `(axes, handles)`. A polygon's are its vertices. A rectangle or an ellipsoid has two,
the low and the high corner of its box. An open side is infinite.
"""

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle, Shape


def can_be_dragged(shape: Shape) -> bool:
    return not isinstance(shape, Ellipsoid) or shape.is_closed


def handles_of(shape: Shape) -> Floats:
    if isinstance(shape, Polygon):
        return np.array(shape.vertices).T
    if isinstance(shape, Rectangle):
        ends = np.array([shape.low, shape.high], float).T
        return np.where(np.isnan(ends), [-np.inf, np.inf], ends)
    radii = np.sqrt(np.diag(shape.covariance) * shape.distance_square)
    return np.asarray(np.array(shape.mean)[:, None] + np.outer(radii, [-1, 1]))


def dragged(shape: Shape, handles: Floats) -> Shape:
    """The same kind of shape, with its handles there. An ellipsoid keeps its correlations."""
    if isinstance(shape, Polygon):
        return Polygon(tuple(map(tuple, handles.T.tolist())))
    if isinstance(shape, Rectangle):
        return Rectangle(
            *(tuple(x if np.isfinite(x) else None for x in end) for end in handles.T.tolist())
        )
    stretch = np.ptp(handles, axis=1) / np.maximum(np.ptp(handles_of(shape), axis=1), 1e-30)
    # A flat ellipsoid is not a valid one.
    stretch = np.maximum(stretch, 0.01)
    covariance = np.array(shape.covariance) * np.outer(stretch, stretch)
    mean = tuple(handles.mean(axis=1).tolist())
    return Ellipsoid(mean, tuple(map(tuple, covariance.tolist())), shape.distance_square)
