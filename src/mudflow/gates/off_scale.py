"""A polygon for off-scale events where they are, from one that gates them piled on an axis's end.

Corners are `(corners, 2)`. `piles` has the two ends of each axis, infinite where nothing piles up.
"""

from collections.abc import Callable

import numpy as np

from mudflow.core.arrays import Floats


def clipped(corners: Floats, piles: Floats) -> Floats:
    """The part between the ends, by Sutherland and Hodgman's method."""
    for (axis, side), end in np.ndenumerate(piles):
        within = corners[:, axis] <= end if side else corners[:, axis] >= end
        kept = []
        for at, corner in enumerate(corners):
            last = corners[at - 1]
            if within[at] != within[at - 1] and end not in (last[axis], corner[axis]):
                kept.append(last + (corner - last) * (end - last[axis]) / (corner - last)[axis])
                kept[-1][axis] = end
            if within[at]:
                kept.append(corner)
        corners = np.array(kept).reshape(-1, 2)
    return _distinct(corners)


def pushed_out(
    corners: Floats, placed: Floats, piles: Floats, far: Floats, holds: Callable[[Floats], bool]
) -> Floats:
    """`placed`, the clipped corners on other scales, with each edge along an end moved to `far`.

    `holds` says whether the polygon holds the pile at a corner of the plot.
    """
    at_end = corners[:, :, None] == piles
    outward = np.where(at_end[:, :, 0], far[:, 0], np.where(at_end[:, :, 1], far[:, 1], placed))
    along = (at_end & np.roll(at_end, -1, axis=0)).any(axis=2)
    found, rounded = [], set()
    for at, (corner, own, out) in enumerate(zip(corners, placed, outward, strict=True)):
        arriving, leaving = along[at - 1], along[at]
        between = []
        if at_end[at].any(axis=1).all():
            between = [own]
            if tuple(corner) not in rounded and holds(corner):
                rounded.add(tuple(corner))
                between = [np.array([out[0], own[1]]), out, np.array([own[0], out[1]])]
                if arriving[1] or (leaving[0] and not arriving[0]):
                    between.reverse()
        found += [np.where(arriving, out, own), *between, np.where(leaving, out, own)]
    points = _distinct(np.array(found))
    in_line = (points == np.roll(points, 1, axis=0)) & (points == np.roll(points, -1, axis=0))
    points = points[~in_line.any(axis=1)]
    return points if len(points) >= 3 else placed


def _distinct(corners: Floats) -> Floats:
    distinct: Floats = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
    return distinct
