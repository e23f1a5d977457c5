"""Ward's agglomeration as in Rclusterpp: from the clusters' centres, with no table of distances.

It has no settings, and departs from the original only by scaling and subsampling.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common
from mudflow.clustering.methods.counting import MOST_CLUSTERS, count_clusters
from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel

MOST_EVENTS = 40_000

Settings = Common


def cluster(points: Floats, settings: Settings) -> Clusters:
    count = len(points)
    table = np.vstack([points.T, np.ones(count), np.arange(count)]).astype(np.float32, order="C")
    pairs, costs = np.empty((count - 1, 2), np.int32), np.empty(count - 1, np.float32)
    _agglomerate(table, pairs, costs, *np.empty((2, count), np.float32))
    pairs = pairs[np.argsort(costs, kind="stable")]
    finest = min(settings.clusters or MOST_CLUSTERS, count)
    leaves = _joined(pairs[: count - finest], count)
    if settings.clusters:
        return Clusters(leaves)
    last = leaves[pairs[count - finest :]]
    cuts = [_joined(last[: finest - k], finest) for k in range(1, finest + 1)]
    chosen, note = count_clusters(points, leaves, cuts)
    return Clusters(cuts[chosen - 1][leaves], (note,))


def _joined(pairs: Integers, count: int) -> Integers:
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


@kernel
def _agglomerate(
    table: Floats, pairs: Integers, costs: Floats, links: Floats, scratch: Floats
) -> None:
    """Follow nearest neighbours until two are each other's, and merge them (Murtagh 1983).

    A column of `table` is a cluster: its centre, its size and one of its events. The chain is
    the first `depth` columns, and `links` holds the cost of each one's merge with the one before.
    """
    channels, left, depth = len(table) - 2, table.shape[1], 0
    sizes, events = table[channels], table[channels + 1]
    links[0] = np.inf
    while left > 1:
        depth = max(depth, 1)
        top, rest = depth - 1, left - depth
        for other in range(rest):
            scratch[other] = 0
        for channel in range(channels):
            own, others = table[channel, top], table[channel, depth:]
            for other in range(rest):
                gap = others[other] - own
                scratch[other] += gap * gap
        own, others = sizes[top], sizes[depth:]
        for other in range(rest):
            scratch[other] *= own * others[other] / (own + others[other])
        ranks = scratch.view(np.int32)  # ordered as the floats are, and their minimum vectorises
        least = np.int64(2**62)
        for other in range(rest):
            least = min(least, np.int64(ranks[other]) << 30 | other)
        nearest = least & (2**30 - 1)
        if rest and (not top or scratch[nearest] < links[top]):
            links[depth] = scratch[nearest]
            for row in range(len(table)):
                table[row, depth], table[row, depth + nearest] = (
                    table[row, depth + nearest],
                    table[row, depth],
                )
            depth += 1
            continue
        merge = table.shape[1] - left
        pairs[merge, 0], pairs[merge, 1], costs[merge] = events[top - 1], events[top], links[top]
        sizes[top - 1] += sizes[top]
        for channel in range(channels):
            gap = table[channel, top] - table[channel, top - 1]
            table[channel, top - 1] += gap * sizes[top] / sizes[top - 1]
        left, depth = left - 1, depth - 2
        for row in range(len(table)):
            table[row, top] = table[row, left]
