"""Guided and plain UMAP (McInnes et al. 2018), with MUDflow's settings."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mudflow.core.arrays import Floats, Integers
from mudflow.core.errors import InputError
from mudflow.core.parallel import map_threads
from mudflow.numerics.neighbours import NeighbourIndex
from mudflow.numerics.points import as_codes, as_points
from mudflow.numerics.umap_graph import fuzzy_graph, guide_graph
from mudflow.numerics.umap_layout import lay_out

NEIGHBOURS = 15
FEW_EVENTS = 10_000
_START_EVENTS = 10_000
_SMOOTHING_ROUNDS = 10


def embed(
    X: ArrayLike,
    guide: ArrayLike | None = None,
    seed: int = 0,
    *,
    neighbours: int = NEIGHBOURS,
    epochs: int | None = None,
) -> Floats:
    """Place events in a plane with UMAP. The result is the same on any number of threads.

    Parameters
    ----------
    X : array of shape (events, channels)
        Compensated and scaled. Distances are Euclidean, on `X` as it is.
    guide : array, optional
        A label per event. Events with different labels are drawn apart. Background is a label like
        any other; -1 or a missing value means unknown.
    neighbours : int
        How many events make a neighbourhood, the event itself included.
    epochs : int, optional
        By default 500 up to 10,000 events, and 200 above.

    Returns
    -------
    ndarray
        (events, 2) float32, centred on zero.
    """
    points = as_points(X, "X")
    if neighbours < 2 or seed < 0 or (epochs is not None and epochs < 1):
        raise InputError(
            "`neighbours` must be at least 2, `epochs` at least 1 and `seed` at least 0."
        )
    labels = None
    if guide is not None:
        names, labels = as_codes(guide, len(points), "guide")
        labels[np.isin(labels, [i for i, name in enumerate(names.tolist()) if name == -1])] = -1
    return NeighbourGraph(NeighbourIndex(points, seed), neighbours).embedded(labels, seed, epochs)


class NeighbourGraph:
    """The half of an embedding that needs no guide. It serves for one embedding."""

    def __init__(self, index: NeighbourIndex, neighbours: int = NEIGHBOURS) -> None:
        self._order = order = index.order  # neighbours are then near in memory too
        if len(order) < 2:
            return
        nearest, distances = index.among_themselves(neighbours - 1)
        self._place = np.empty(len(order), np.int32)
        self._place[order] = np.arange(len(order))
        self._graph = fuzzy_graph(self._place[nearest[order]], distances[order])
        self._plane = _principal_plane(index.points)[order]

    def embedded(self, labels: Integers | None, seed: int, epochs: int | None = None) -> Floats:
        """As `embed`. The label -1 is unknown."""
        if (count := len(self._order)) < 2:
            return np.zeros((count, 2), np.float32)
        if labels is not None:
            guide_graph(self._graph, labels[self._order])
        epochs = epochs or (500 if count <= FEW_EVENTS else 200)
        return lay_out(self._graph, _start(self._plane, self._graph), epochs, seed)[self._place]


def _principal_plane(points: Floats) -> Floats:
    """The first two principal components. `einsum` adds in one order, which BLAS may not."""
    some = points[:: -(-len(points) // _START_EVENTS)].astype(float)
    centre = some.mean(axis=0)
    _, directions = np.linalg.eigh(np.einsum("ea,eb->ab", some - centre, some - centre))
    leading = directions[:, [-1, -min(2, points.shape[1])]]
    plane = np.einsum("ea,ca->ec", points, np.ascontiguousarray(leading.T, np.float32))
    return np.asarray(plane - np.median(plane, axis=0))


def _start(plane: Floats, graph: sparse.csr_array) -> Floats:
    """Average positions over the graph a few times: a step towards UMAP's spectral start."""
    degrees = graph.sum(axis=1)

    def smoothed(coordinate: Floats) -> Floats:
        for _ in range(_SMOOTHING_ROUNDS):
            coordinate = graph @ coordinate / degrees
        return coordinate

    return np.column_stack(map_threads(smoothed, plane.T))
