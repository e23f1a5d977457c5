"""PhenoGraph (Levine et al. 2015): Louvain communities of a graph of shared neighbours.

Its settings are `neighbours` (30), `resolution` (1; higher gives more clusters) and `restarts` (1).
Communities of up to 10 events are noise, and large populations are often cut into pieces. For
speed, neighbours are approximate, and Louvain is not restarted until 20 runs bring no gain:
restarts matched manual gates no better.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy import sparse

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common, Count, Positive
from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel
from mudflow.core.parallel import map_threads, tiles
from mudflow.numerics.louvain import contracted, louvain
from mudflow.numerics.neighbours import NeighbourIndex

MOST_EVENTS = 1_000_000
LARGEST_OUTLIER = 10
_PROBES = 32


class Settings(Common, frozen=True):
    neighbours: Annotated[int, Meta(ge=2, le=200)] = 30
    resolution: Positive = 1.0
    restarts: Count = 1


def cluster(points: Floats, settings: Settings) -> Clusters:
    index = NeighbourIndex(points, settings.seed)
    nearest = index.among_themselves(settings.neighbours, _PROBES)[0]
    place = np.empty(len(points), np.int32)  # neighbours are then near in memory too
    place[index.order] = np.arange(len(points))
    graph = jaccard_graph(place[nearest[index.order]])

    def attempt(restart: int) -> tuple[float, Integers]:
        seed = settings.seed * settings.restarts + restart
        found = louvain(graph, settings.resolution, seed, thorough=True)
        return modularity(graph, found, settings.resolution), found

    labels = max(map_threads(attempt, range(settings.restarts)), key=lambda pair: pair[0])[1]
    return Clusters(np.where(np.bincount(labels)[labels] > LARGEST_OUTLIER, labels, -1)[place])


def jaccard_graph(nearest: Integers) -> sparse.csr_array:
    """Edges to each event's neighbours, weighted by the share of neighbours that both have."""
    count, k = nearest.shape
    halves = np.empty(nearest.shape, np.float32)
    map_threads(lambda rows: _halved_jaccard(nearest, rows.start, rows.stop, halves), tiles(count))
    starts = np.arange(0, count * k + 1, k, dtype=np.int32)
    directed = sparse.csr_array((halves.ravel(), nearest.ravel(), starts), (count, count))
    return directed + directed.T.tocsr()


def modularity(graph: sparse.csr_array, communities: Integers, resolution: float) -> float:
    between = contracted(graph, communities).astype(float)
    total = max(between.sum(), 1e-30)
    return float(between.trace() / total - resolution * ((between.sum(axis=1) / total) ** 2).sum())


@kernel
def _halved_jaccard(nearest: Integers, first: int, last: int, halves: Floats) -> None:
    k = nearest.shape[1]
    marked = np.zeros(len(nearest), np.uint8)
    for event in range(first, last):
        for rank in range(k):
            marked[nearest[event, rank]] = 1
        for rank in range(k):
            other, shared = nearest[event, rank], 0
            for theirs in range(k):
                shared += marked[np.uint32(nearest[other, theirs])]
            halves[event, rank] = 0.5 * shared / (2 * k - shared)
        for rank in range(k):
            marked[nearest[event, rank]] = 0
