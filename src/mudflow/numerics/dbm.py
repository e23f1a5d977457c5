"""DBM: density-based merging in two dimensions (Walther et al. 2009, Meehan et al. 2019)."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.numerics.points import as_points

NODES = 256
PADDING = 0.15
FEW_EVENTS = 5_000
# The authors' code asks for 4.3, but squares it on any plot that extends past 1, as UMAP does.
PUBLISHED_MULTIPLIER = 4.3**2
_STEPS = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j])
_TOUCHING = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Detail:
    """`bandwidth` is a percentage of the axis range, or 0 to derive it from the events' spread.

    Background is where the density is under `multiplier` standard errors or, without a
    multiplier, the `thinnest` share of the events.
    """

    bandwidth: float
    multiplier: float | None = PUBLISHED_MULTIPLIER
    thinnest: float = 0.0
    slope_test: bool = False


DETAILS = {
    "most high": Detail(0.95, None, 0.001),
    "very high": Detail(1.5, None, 0.001),
    "high": Detail(1.6),
    "medium": Detail(2.3),
    "low": Detail(3.2),
    "very low": Detail(4.0, None, 0.01, slope_test=True),
    "adaptive": Detail(0.0, 4.3),
}


def dbm(points: ArrayLike, *, detail: str = "high", multiplier: float | None = None) -> Integers:
    """Cluster points in a plane by the peaks of their density.

    Parameters
    ----------
    points : array of shape (events, 2)
        The events.
    detail : str
        A key of `DETAILS`. MUDflow uses "high".
    multiplier : float, optional
        Background is where the density is under this many standard errors, so a cluster needs about
        `multiplier ** 2` events. By default the level's own rule: 18.49 for "high".

    Returns
    -------
    ndarray
        (events,) clusters, numbered from 1 by falling size. Background is 0.
    """
    plane = as_points(points, "points", np.float64)
    if plane.shape[1] != 2:
        raise InputError(f"DBM needs two columns, not {plane.shape[1]}. Use `embed` first.")
    if detail not in DETAILS:
        raise InputError(
            f"No detail level is called {detail!r}. Choose from: {', '.join(DETAILS)}."
        )
    if multiplier is not None and not multiplier >= 0:
        raise InputError(f"The multiplier must be zero or more, not {multiplier}.")
    if len(plane) < 2:
        return np.zeros(len(plane), np.int32)
    level = DETAILS[detail]
    grid = _Grid(plane, level.bandwidth)
    foreground = grid.foreground(level.multiplier if multiplier is None else multiplier, level)
    if not grid.weights[foreground].any():
        return np.zeros(len(plane), np.int32)
    return numbered_by_size(_node_clusters(grid, foreground, level.slope_test)[grid.nearest])


def numbered_by_size(clusters: Integers) -> Integers:
    """Renumber from 1, the largest cluster first. 0 stays 0."""
    sizes = np.bincount(clusters, minlength=1)
    numbers = np.zeros(len(sizes), np.int32)
    numbers[1 + np.argsort(-sizes[1:], kind="stable")] = np.arange(1, len(sizes))
    return numbers[clusters]


class _Grid:
    """A kernel density estimate. All lengths are in grid steps."""

    def __init__(self, plane: Floats, percent: float) -> None:
        self.events = len(plane)
        centred = plane - plane.mean(axis=0)
        low, high = centred.min(axis=0) * (1 + PADDING), centred.max(axis=0) * (1 + PADDING)
        self.spacing = np.where(high > low, high - low, 1.0) / (NODES - 1)
        position = np.clip((centred - low) / self.spacing, 0, NODES - 1)
        self.nearest = np.rint(position).astype(np.intp) @ (NODES, 1)
        self.weights = _linear_bins(position)
        if percent:
            widening = max(1.0, FEW_EVENTS / self.events) ** (1 / 6)
            self.bandwidth = np.full(2, percent / 100 * (NODES - 1) * widening)
        else:
            self.bandwidth = np.maximum(position.std(axis=0, ddof=1) * self.events ** (-1 / 6), 0.5)
        self.density = self.smoothed(1, (0, 0))
        self.error = self.standard_error(self.smoothed(2, (0, 0)) - self.density**2)

    def smoothed(self, power: int, slopes: tuple[int, int]) -> Floats:
        """The events' mean of kernel ** power, times (-offset / bandwidth²) ** slope per axis."""
        from scipy import ndimage

        surface = self.weights / self.events
        for axis, (width, slope) in enumerate(zip(self.bandwidth, slopes, strict=True)):
            reach = min(int(4 * width), NODES - 1)
            offsets = np.arange(-reach, reach + 1)
            bell = np.exp(-0.5 * (offsets / width) ** 2) / (width * np.sqrt(2 * np.pi))
            taps = bell**power * (-offsets / width**2) ** slope
            surface = ndimage.convolve1d(surface, taps, axis, mode="constant")
        return surface

    def standard_error(self, variance: Floats) -> Floats:
        return np.sqrt(np.maximum(variance, 0) / (self.events - 1))

    def foreground(self, multiplier: float | None, level: Detail) -> Mask:
        if multiplier is not None:
            return self.density > multiplier * self.error
        order = np.argsort(-self.density, axis=None, kind="stable")
        mass = np.cumsum(self.weights.ravel()[order])
        last = order[np.searchsorted(mass, (1 - level.thinnest) * mass[-1])]
        return np.asarray(self.density >= self.density.ravel()[last])

    def critical_value(self, foreground: Mask) -> float:
        volume = 2 * np.pi * self.events * self.bandwidth.prod() * self.density[foreground].sum()
        tests = foreground.sum() * self.weights[foreground].sum() / volume
        return NormalDist().inv_cdf(0.95 ** (1 / max(tests, 1.0)))


def _linear_bins(position: Floats) -> Floats:
    corner = np.minimum(position.astype(np.intp), NODES - 2)
    weights = np.zeros(NODES * NODES)
    for step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        node = corner + step
        share = (1 - np.abs(position - node)).prod(axis=1)
        weights += np.bincount(node @ (NODES, 1), share, NODES * NODES)
    return weights.reshape(NODES, NODES)


def _pointers(grid: _Grid, foreground: Mask, critical: float) -> Integers:
    """Each node's uphill neighbour as a flat index, or its own where the slope is too slight."""
    padded = np.pad(grid.density, 1, constant_values=-np.inf)
    lengths = np.hypot(*_STEPS.T)
    rises = np.array([padded[1 + i :, 1 + j :][:NODES, :NODES] - grid.density for i, j in _STEPS])
    rises /= lengths[:, None, None]
    winner = rises.argmax(axis=0)
    u, v = np.moveaxis((_STEPS / lengths[:, None])[winner], -1, 0)
    along, across = grid.smoothed(1, (1, 0)), grid.smoothed(1, (0, 1))
    slope = u * along + v * across
    needed: Floats | float = 0.0
    if critical:
        second = u * u * grid.smoothed(2, (2, 0)) + v * v * grid.smoothed(2, (0, 2))
        second += 2 * u * v * grid.smoothed(2, (1, 1))
        needed = critical * grid.standard_error(second - slope**2)
    climbs = foreground & (rises.max(axis=0) > 0) & (slope > needed)
    return np.arange(NODES * NODES) + np.where(climbs, _STEPS[winner] @ (NODES, 1), 0).ravel()


def _node_clusters(grid: _Grid, foreground: Mask, slope_test: bool) -> Integers:
    critical = grid.critical_value(foreground)
    pointer = _pointers(grid, foreground, critical if slope_test else 0.0)
    links = pointer != np.arange(len(pointer))
    pointed_to = np.bincount(pointer[links], minlength=len(pointer)) > 0
    resting = foreground.ravel() & ~links
    roots = resting & pointed_to & (grid.density >= critical * grid.error).ravel()
    ids = np.where(roots, np.cumsum(roots), 0)
    free = resting & ~pointed_to
    while _merge_roots(grid, pointer, ids, free):
        pass
    from scipy import ndimage

    # Touching roots share an id by now, so this gives each piece of an id a number of its own.
    pieces, _ = ndimage.label(ids.reshape(NODES, NODES) > 0, _TOUCHING)
    for _ in range(len(pointer).bit_length()):
        pointer = pointer[pointer]
    return np.asarray(pieces.ravel()[pointer])


def _around(node: int) -> list[int]:
    row, column = divmod(node, NODES)
    return [
        i * NODES + j
        for i in range(max(row - 1, 0), min(row + 2, NODES))
        for j in range(max(column - 1, 0), min(column + 2, NODES))
    ]


def _merge_roots(grid: _Grid, pointer: Integers, ids: Integers, free: Mask) -> bool:
    """One pass, in place: each root takes in the level ground around it. True if any node moved."""
    density, error = grid.density.ravel(), grid.error.ravel()
    roots = np.flatnonzero(ids)
    was_root = ids > 0
    for root in roots[np.argsort(-density[roots], kind="stable")].tolist():
        if not ids[root]:
            continue
        plateau, touching = [root], set()
        for node in plateau:
            for other in _around(node):
                if ids[other]:
                    touching.add(other)
                elif free[other] and density[other] + error[other] > density[root] - error[root]:
                    free[other] = False
                    plateau.append(other)
        top = max(sorted(touching), key=density.__getitem__)
        members = [*plateau, *touching]
        higher = [n for n in _around(top) if pointer[n] != n and density[n] > density[top]]
        target = pointer[max(higher, key=density.__getitem__)] if higher else top
        if target in members:
            ids[members] = ids[top]
        else:
            pointer[members], ids[members] = target, 0
    return not np.array_equal(was_root, ids > 0)
