"""FLOCK 2 (Qian et al. 2010): centres from dense grid cells, split and merged at the valleys.

`bins` per channel, and the `density` of events that makes a cell dense, follow FLOCK's rules
unless given. Unlike the original, the grid goes below 6 bins if nearly every event would have its
own cell, only the 128 largest centres are kept, and the valley test takes at least 100 neighbours:
with fewer, chance often puts a valley through a population.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common, Count
from mudflow.clustering.methods.grid import Cells, occupied_cells
from mudflow.clustering.methods.kmeans import centres_of, k_means, labelled, members
from mudflow.clustering.methods.scaling import unit_range
from mudflow.core.arrays import Floats, Integers
from mudflow.numerics.neighbours import NeighbourIndex

MOST_EVENTS = 200_000
FEWEST_BINS, MOST_BINS = 6, 50
MOST_CENTRES = 128
ROUNDS = 10
STEADY_NEIGHBOURS = 100  # with fewer, chance alone often puts a valley through one population
_MOST_REGIONS = 3_000


class Settings(Common, frozen=True):
    bins: Annotated[int, Meta(ge=2, le=256)] | None = None
    density: Count | None = None


def cluster(points: Floats, settings: Settings) -> Clusters:
    unit = unit_range(points)
    scores = (unit - unit.mean(axis=0)) / unit.std(axis=0)
    bins = settings.bins or _bins(unit)
    cells = occupied_cells(unit, bins)
    density = min(settings.density or _density(cells.counts), cells.counts.max())
    groups = _chained(unit, _dense_regions(cells, density), bins)
    for _ in range(ROUNDS):
        groups = members(NeighbourIndex(centres_of(scores, groups)).search(scores, 1)[0][:, 0])
    groups = [part for events in groups for part in _split(scores, events)]
    note = f"The grid had {bins} bins per channel, and a dense cell at least {density} events."
    return Clusters(labelled(_merged(scores, groups)), (note,))


def _bins(unit: Floats) -> int:
    """The last grid before the occupied cells per bin fall, or nearly every event has its own."""
    best = 0.0
    for bins in range(FEWEST_BINS, MOST_BINS + 1):
        cells = len(occupied_cells(unit, bins).counts)
        if cells / bins < best or cells >= 0.95 * len(unit):
            bins -= 1
            break
        best = cells / bins
    while bins > 2 and len(occupied_cells(unit, bins).counts) >= 0.95 * len(unit):
        bins -= 1  # with many channels, even the coarsest of FLOCK's grids has no dense cell
    return bins


def _density(counts: Integers) -> int:
    """Where the histogram of the cells' counts bends most."""
    bends = np.diff(np.bincount(counts, minlength=5), 2)[2:]
    return 3 + int(bends.argmax()) if bends.max() > 0 else 3


def _dense_regions(cells: Cells, density: int) -> list[Integers]:
    """The events of each set of dense cells that share faces, the largest first."""
    dense = cells.counts >= density
    tree = KDTree(cells.places[dense])
    faces = tree.sparse_distance_matrix(tree, 1, p=1, output_type="coo_matrix")
    region = np.full(len(dense), -1)
    region[dense] = connected_components(faces, directed=False)[1]
    regions = members(region[cells.of_event])[not dense.all() :]
    return sorted(regions, key=len, reverse=True)[:_MOST_REGIONS]


def _chained(unit: Floats, regions: list[Integers], bins: int) -> list[Integers]:
    """Join regions whose centres are within ever more bins, until few enough remain."""
    most = min(2 ** unit.shape[1], MOST_CENTRES)
    if len(regions) > most:
        tree = hierarchy.linkage(centres_of(unit, regions) * bins, "single", "chebyshev")
        for reach in np.arange(1.2, 5, 0.1):
            if (chains := hierarchy.fcluster(tree, reach, "distance")).max() <= most:
                break
        regions = [np.concatenate([regions[i] for i in chain]) for chain in members(chains)]
    return sorted(regions, key=len, reverse=True)[:MOST_CENTRES]


def has_valley(one: Floats, other: Floats, few_channels: bool) -> bool:
    """Whether the two groups are sparser somewhere between their centres than at both."""
    both = np.concatenate([one, other])
    smaller = min(len(one), len(other))
    k = int(np.sqrt(smaller) * (np.e if few_channels else 1))
    k = min(max(k, min(smaller, STEADY_NEIGHBOURS)), len(both))
    probes = np.linspace(one.mean(axis=0), other.mean(axis=0), 5)
    sparsity = np.partition(cdist(probes, both, "sqeuclidean"), k - 1)[:, :k].mean(axis=1)
    return bool(sparsity[1:-1].max() > sparsity[[0, -1]].max())


def _split(scores: Floats, events: Integers) -> list[Integers]:
    own = scores[events]
    own = (own - own.min(axis=0)) / np.maximum(np.ptp(own, axis=0), 1e-30)
    own = own[:, np.argsort(-own.var(axis=0), kind="stable")[:3]]
    second = k_means(own, 2, 1, 0) == 1
    if second.any() and has_valley(own[~second], own[second], few_channels=True):
        return [events[~second], events[second]]
    return [events]


def _merged(scores: Floats, groups: list[Integers]) -> list[Integers]:
    """Merge the nearest pair with no valley between them, for as long as there is one."""
    values = [scores[events] for events in groups]
    centres = centres_of(scores, groups)
    lows = np.array([own.min(axis=0) for own in values])
    highs = np.array([own.max(axis=0) for own in values])
    alive = np.ones(len(groups), bool)
    untested = cdist(centres, centres) + np.diag(np.full(len(groups), np.inf))
    while alive.sum() > 2 and np.isfinite(untested.min()):
        i, j = divmod(int(untested.argmin()), len(groups))
        untested[i, j] = untested[j, i] = np.inf
        low, high = np.minimum(lows[i], lows[j]), np.maximum(highs[i], highs[j])
        contrast = np.abs(centres[i] - centres[j]) / np.maximum(high - low, 1e-30)
        channels = np.argsort(-contrast, kind="stable")[:3]
        if has_valley(values[i][:, channels], values[j][:, channels], scores.shape[1] <= 3):
            continue
        groups[i] = np.concatenate([groups[i], groups[j]])
        values[i], lows[i], highs[i], alive[j] = scores[groups[i]], low, high, False
        centres[i] = values[i].mean(axis=0)
        untested[i] = untested[:, i] = np.where(alive, cdist(centres[[i]], centres)[0], np.inf)
        untested[i, i] = untested[j] = untested[:, j] = np.inf
    return [groups[i] for i in np.flatnonzero(alive)]
