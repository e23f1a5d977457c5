"""Communities of a weighted graph, by the Louvain method (Blondel et al. 2008)."""

import numpy as np
from scipy import sparse

from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel

_MOST_SWEEPS = 8


def louvain(graph: sparse.csr_array, resolution: float = 1.0, seed: int = 0) -> Integers:
    """Each node's community, counting from 0. A higher `resolution` gives more, smaller ones."""
    random = np.random.default_rng(seed)
    communities: Integers = np.arange(graph.shape[0])
    while True:
        count = graph.shape[0]
        degrees = graph.sum(axis=1).astype(float)
        moved = np.arange(count, dtype=np.int32)
        edges = graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False)
        weights = graph.data.astype(np.float32, copy=False)
        price = resolution / max(degrees.sum(), 1e-30)
        _move_nodes(*edges, weights, degrees, price, random.permutation(count), moved)
        kept, merged = np.unique(moved, return_inverse=True)
        if len(kept) == count:
            return communities
        communities, graph = merged[communities], contracted(graph, merged)


def contracted(graph: sparse.csr_array, groups: Integers) -> sparse.csr_array:
    """The graph over groups of nodes: the weights between two groups add up."""
    count = len(groups)
    members = sparse.csr_array((np.ones(count, np.float32), groups, np.arange(count + 1)))
    return members.T.tocsr() @ graph @ members


@kernel
def _move_nodes(
    starts: Integers,
    others: Integers,
    weights: Floats,
    degrees: Floats,
    price: float,
    order: Integers,
    communities: Integers,
) -> None:
    """Move each node to the neighbouring community that raises modularity most, until few move."""
    totals = degrees.copy()
    ties = np.zeros(len(order))
    for _ in range(_MOST_SWEEPS):
        moves = 0
        for node in order:
            home = best = communities[node]
            for edge in range(starts[node], starts[node + 1]):
                if others[edge] != node:
                    ties[communities[others[edge]]] += weights[edge]
            totals[home] -= degrees[node]
            best_gain = ties[home] - price * degrees[node] * totals[home]
            for edge in range(starts[node], starts[node + 1]):
                community = communities[others[edge]]
                gain = ties[community] - price * degrees[node] * totals[community]
                if ties[community] and gain > best_gain:
                    best, best_gain = community, gain
                ties[community] = 0.0
            totals[best] += degrees[node]
            communities[node] = best
            moves += best != home
        if moves <= len(order) // 50:
            break
