"""FlowSOM (Van Gassen et al. 2015): a self-organising map, grouped into consensus metaclusters."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.scaling import comparable
from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import fast_kernel
from mudflow.discovery.neighbours import NeighbourIndex


def cluster(points: Floats, clusters: int | None, seed: int, side: int = 10) -> Clusters:
    random = np.random.default_rng(seed)
    points = comparable(points)
    codes = points[random.choice(len(points), side * side, replace=len(points) < side * side)]
    grid = np.indices((side, side)).reshape(2, -1).T
    apart = squareform(pdist(grid, "chebyshev"))
    draws = random.integers(len(points), size=min(10 * len(points), 1_000_000))
    _train(points, draws, apart, np.quantile(apart, 0.67), codes)
    nearest = NeighbourIndex(codes).search(points, 1)[0][:, 0]
    tree = hierarchy.average(codes)
    return Clusters(hierarchy.fcluster(tree, clusters or 10, "maxclust")[nearest])


@fast_kernel
def _train(points: Floats, draws: Integers, apart: Floats, radius: float, codes: Floats) -> None:
    for step in range(len(draws)):
        done, event = step / len(draws), points[draws[step]]
        best, least = 0, np.inf
        for code in range(len(codes)):
            square = 0.0
            for channel in range(len(event)):
                square += (event[channel] - codes[code, channel]) ** 2
            if square < least:
                best, least = code, square
        for code in range(len(codes)):
            if apart[best, code] <= radius * (1 - done):
                for channel in range(len(event)):
                    codes[code, channel] += (0.05 - 0.04 * done) * (
                        event[channel] - codes[code, channel]
                    )
