"""UMAP's weighted graph of neighbours, and its guidance by labels (McInnes et al. 2018)."""

import numpy as np
from scipy import sparse

from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import fast_kernel, kernel
from mudflow.core.parallel import map_threads, tiles

BETWEEN_LABELS = np.float32(np.exp(-5.0))
WITH_UNKNOWN = np.float32(np.exp(-1.0))
_LIGHTEST = np.float32(1e-12)  # keeps every edge, and so every row, in the matrix


def fuzzy_graph(neighbours: Integers, distances: Floats) -> sparse.csr_array:
    """The symmetric graph over events, from the nearest others of each."""
    count, k = neighbours.shape
    weights = np.empty_like(distances)
    map_threads(lambda rows: _directed_weights(distances[rows], weights[rows]), tiles(count))
    starts = np.arange(0, count * k + 1, k, dtype=np.int32 if count * k < 2**31 else np.int64)
    directed = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (count, count))
    # The union a + b - ab, as a sum of logarithms, takes one sparse operation in place of three.
    np.log1p(-np.clip(directed.data, _LIGHTEST, 1 - 1e-7), out=directed.data)
    graph = directed + directed.T.tocsr()
    graph.data = -np.expm1(graph.data)
    return graph


def guide_graph(graph: sparse.csr_array, labels: Integers) -> None:
    """Weaken the edges between different labels, in place. The label -1 is unknown."""
    heaviest = np.zeros(len(labels), np.float32)
    _guide(graph.indptr, graph.indices, graph.data, labels.astype(np.int32), heaviest)


@fast_kernel
def _directed_weights(distances: Floats, weights: Floats) -> None:
    """exp(-rate * distance beyond the nearest), at the rate that makes a row sum to log2(k)."""
    k = distances.shape[1]
    wanted = np.float32(np.log2(k + 1))
    for event in range(len(distances)):
        nearest = np.float32(0)
        for rank in range(k):
            if not nearest:
                nearest = distances[event, rank]
        rate = np.float32(0)
        for _ in range(24):  # Newton's method on the logarithm of the sum, which is convex
            mass = moment = np.float32(0)
            for rank in range(k):
                beyond = max(distances[event, rank] - nearest, np.float32(0))
                weight = np.exp(-rate * beyond)
                weights[event, rank] = weight
                mass += weight
                moment += weight * beyond
            if mass < wanted * np.float32(1.001) or moment <= np.float32(1e-6) * nearest:
                break
            rate += np.log(mass / wanted) * mass / moment


@kernel
def _guide(
    starts: Integers, others: Integers, weights: Floats, labels: Integers, heaviest: Floats
) -> None:
    for event in range(len(labels)):
        for edge in range(starts[event], starts[event + 1]):
            if labels[event] < 0 or labels[others[edge]] < 0:
                weights[edge] *= WITH_UNKNOWN
            elif labels[event] != labels[others[edge]]:
                weights[edge] *= BETWEEN_LABELS
            heaviest[event] = max(heaviest[event], weights[edge])
    for event in range(len(labels)):
        for edge in range(starts[event], starts[event + 1]):
            here, there = weights[edge] / heaviest[event], weights[edge] / heaviest[others[edge]]
            weights[edge] = here + there - here * there
