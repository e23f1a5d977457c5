"""Communities of a weighted graph, by the Louvain method (Blondel et al. 2008)."""

from __future__ import annotations

import numpy as np
import scipy  # its parts load when they are first used

from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel

_MOST_SWEEPS, _MOST_THOROUGH_SWEEPS = 8, 100
_RUN = 16


def louvain(
    graph: scipy.sparse.csr_array, resolution: float = 1.0, seed: int = 0, *, thorough: bool = False
) -> Integers:
    """Each node's community, counting from 0. A higher `resolution` gives more, smaller ones.

    A `thorough` search goes on until no node moves. To afford that, it visits runs of consecutive
    nodes, and returns only to those with a neighbour that has moved.
    """
    random = np.random.default_rng(seed)
    communities: Integers = np.arange(graph.shape[0])
    while True:
        count = graph.shape[0]
        degrees = graph.sum(axis=1).astype(float)
        moved = np.arange(count, dtype=np.int32)
        edges = graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False)
        weights = graph.data.astype(np.float32, copy=False)
        price = resolution / max(degrees.sum(), 1e-30)
        run = _RUN if thorough and count > _RUN**3 else 1
        order = (random.permutation(-(-count // run))[:, None] * run + np.arange(run)).ravel()
        _move_nodes(*edges, weights, degrees, price, order[order < count], thorough, moved)
        kept, merged = np.unique(moved, return_inverse=True)
        if len(kept) == count:
            return communities
        communities, graph = merged[communities], contracted(graph, merged)


def contracted(graph: scipy.sparse.csr_array, groups: Integers) -> scipy.sparse.csr_array:
    """The graph over groups of nodes: the weights between two groups add up."""
    count = len(groups)
    members = scipy.sparse.csr_array((np.ones(count, np.float32), groups, np.arange(count + 1)))
    return members.T.tocsr() @ graph @ members


@kernel
def _move_nodes(
    starts: Integers,
    others: Integers,
    weights: Floats,
    degrees: Floats,
    price: float,
    order: Integers,
    thorough: bool,
    communities: Integers,
) -> None:
    """Move each node to the neighbouring community that raises modularity most, until few move."""
    totals = degrees.copy()
    ties = np.zeros(len(order))
    met = np.empty(len(order) + 1, np.uint32)  # the communities around one node
    settled = np.zeros(len(order), np.bool_)
    for _ in range(_MOST_THOROUGH_SWEEPS if thorough else _MOST_SWEEPS):
        moves = 0
        for node in order:
            if settled[node]:
                continue
            settled[node] = thorough
            home = best = np.uint32(communities[node])
            count = np.uint64(0)
            for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                if others[edge] != node:
                    met[count] = community = np.uint32(communities[np.uint32(others[edge])])
                    before = ties[community]
                    ties[community] = before + weights[edge]
                    count += np.uint64(before == 0 and weights[edge] > 0)
            totals[home] -= degrees[node]
            cost = price * degrees[node]
            best_gain = ties[home] - cost * totals[home]
            for place in range(count):
                community = met[place]
                gain = ties[community] - cost * totals[community]
                if gain > best_gain:
                    best, best_gain = community, gain
                ties[community] = 0.0
            totals[best] += degrees[node]
            communities[node] = best
            moves += best != home
            if thorough and best != home:
                for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                    other = np.uint32(others[edge])
                    settled[other] &= communities[other] == best
        if moves <= (0 if thorough else len(order) // 50):
            break
