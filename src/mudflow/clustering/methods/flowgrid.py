"""FlowGrid (Ye and Ho 2019): DBSCAN on the occupied cells of a grid.

A core cell has `cell_events` (4), and `neighbourhood_events` (40) within `radius`. The original's
`bins=14, radius=1.5` leaves nearly everything as noise from about eight channels on. So, unless
these are given, the grid that explains most variance is chosen of 18, which cuts up a sample of
one population. A cell that two clusters claim goes to the fuller core.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common, Count
from mudflow.clustering.methods.grid import Cells, occupied_cells
from mudflow.clustering.methods.scaling import unit_range
from mudflow.core.arrays import Floats, Integers

MOST_EVENTS = 100_000
BINS, RADII = (14, 12, 10, 8, 6, 5, 4, 3, 2), (1.5, 1.1)
CORE_PERCENTILE = 0.85
_TREE_CHANNELS = 8


class Settings(Common, frozen=True):
    bins: Annotated[int, Meta(ge=2, le=256)] | None = None
    radius: Annotated[float, Meta(ge=1, le=2.5)] | None = None
    cell_events: Count = 4
    neighbourhood_events: Count = 40


def cluster(points: Floats, settings: Settings) -> Clusters:
    """No one grid suits 3 channels and 30, so keep the one whose clusters explain most variance."""
    unit = unit_range(points)
    centred = points - points.mean(axis=0)

    def attempts(bins: int) -> list[Clusters]:
        cells = occupied_cells(unit, bins)
        return [
            Clusters(
                _grow(cells, radius, settings)[cells.of_event],
                (f"The grid had {bins} bins per channel, and the radius was {radius} bins.",),
            )
            for radius in ([settings.radius] if settings.radius else RADII)
        ]

    def explained(found: Clusters) -> float:
        sums = np.array([np.bincount(found.labels + 1, channel)[1:] for channel in centred.T])
        return float((sums**2 / np.maximum(np.bincount(found.labels + 1)[1:], 1)).sum())

    grids = [settings.bins] if settings.bins else BINS
    return max((found for bins in grids for found in attempts(bins)), key=explained)


def _grow(cells: Cells, radius: float, settings: Settings) -> Integers:
    """Each cell's cluster. Core cells join up, and claim the other cells within the radius."""
    labels = np.full(len(cells.counts), -1)
    full = np.flatnonzero(cells.counts >= settings.cell_events)
    if not len(full):
        return labels
    places = cells.places.astype(np.float32)
    algorithm = "kd_tree" if places.shape[1] <= _TREE_CHANNELS else "brute"
    search = NearestNeighbors(radius=radius + 1e-4, algorithm=algorithm).fit(places)
    near = search.radius_neighbors_graph(places[full])
    sizes, counts = np.diff(near.indptr), cells.counts[near.indices]
    own = np.repeat(cells.counts[full], sizes)
    # A count reaches the percentile exactly when this many neighbours hold no more than it.
    outranked = np.add.reduceat(counts <= own, near.indptr[:-1], dtype=int)
    core = outranked - 1 >= CORE_PERCENTILE * (sizes - 1)
    core &= np.add.reduceat(counts, near.indptr[:-1]) >= settings.neighbourhood_events
    near, cores = near[core], full[core]
    joined = connected_components(near[:, cores], directed=False)[1]
    for row in np.argsort(cells.counts[cores], kind="stable"):  # the fullest has the last word
        labels[near.indices[near.indptr[row] : near.indptr[row + 1]]] = joined[row]
    return labels
