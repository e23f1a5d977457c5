"""FlowSOM (Van Gassen et al. 2015): a self-organising map, grouped into consensus metaclusters.

`side` (10) nodes lie along each side of the map, which trains for `passes` (10) steps an event.
Unlike the original it stops at 5 million steps, and leaves empty nodes out of the metaclusters,
where they would use up clusters. The `flowsom` package's `fit_predict` skips the resampling of
nodes, and this does not.
"""

from importlib import import_module
from typing import Annotated

import numpy as np
import scipy  # its parts load when they are first used
from msgspec import Meta

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common, Count
from mudflow.clustering.methods.counting import MOST_CLUSTERS, count_clusters
from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel
from mudflow.core.errors import InputError
from mudflow.core.parallel import meanwhile, tiles
from mudflow.numerics.matmul import aligned_zeros
from mudflow.numerics.neighbours import NeighbourIndex
from mudflow.numerics.simd import (
    LANES,
    broadcast,
    load,
    multiply_add,
    splat,
    store,
    subtract,
    where_positive,
)

MOST_EVENTS = None
MOST_STEPS = 5_000_000
FIRST_RATE, LAST_RATE = 0.05, 0.01
RESAMPLES, RESAMPLED_SHARE = 100, 0.9
_STEPS_AT_ONCE = 1 << 17
_FAR = 1e18  # where the codes that only fill the last vector lie


class Settings(Common, frozen=True):
    side: Annotated[int, Meta(ge=2, le=32)] = 10
    passes: Count = 10


def cluster(points: Floats, settings: Settings) -> Clusters:
    if (settings.clusters or 0) > settings.side**2:
        raise InputError(
            f"A map of {settings.side} by {settings.side} cannot give {settings.clusters} "
            "clusters. Ask for fewer, or raise the setting `side`."
        )
    random = np.random.default_rng(settings.seed)
    notes = []
    if (steps := settings.passes * len(points)) > MOST_STEPS:
        steps = MOST_STEPS
        notes.append(
            f"The map was trained on a subsample of {steps:,} random draws. "
            "Every event then went to its nearest node."
        )
    # Loading SciPy takes about as long as the map, which can use only one core.
    with meanwhile(lambda: import_module("scipy.cluster.hierarchy")):
        codes = train_map(points, settings.side, steps, random)
    nearest = NeighbourIndex(codes).search(points, 1)[0][:, 0]
    # Codes that are stranded between populations hold no event, and would use up metaclusters.
    used = np.bincount(nearest, minlength=len(codes)) > 0
    codes, nearest = codes[used], (np.cumsum(used) - 1)[nearest]
    if len(codes) < 2:
        return Clusters(nearest)
    if (count := settings.clusters) is None:
        counts = range(1, min(MOST_CLUSTERS, len(codes)) + 1)
        tree = scipy.cluster.hierarchy.average(codes)
        count, note = count_clusters(points, nearest, [_cut(tree, k) for k in counts])
        notes.append(note)
    return Clusters(metaclusters(codes, count, random)[nearest], tuple(notes))


def train_map(points: Floats, side: int, steps: int, random: np.random.Generator) -> Floats:
    """The `(side * side, channels)` codes, row by row of the map."""
    nodes, channels = side * side, points.shape[1]
    width = -(-nodes // LANES) * LANES
    grid = np.indices((side, side)).reshape(2, -1).T
    apart = np.full((nodes, width), np.inf, np.float32)
    apart[:, :nodes] = np.abs(grid[:, None] - grid).max(axis=2)
    radius = float(np.quantile(apart[:, :nodes], 0.67))
    codes = aligned_zeros(channels * width)
    by_channel = codes.reshape(channels, width)
    by_channel[:] = _FAR
    by_channel[:, :nodes] = random.choice(points, nodes, replace=len(points) < nodes).T
    squares = aligned_zeros(width)
    for tile in tiles(steps, _STEPS_AT_ONCE):
        drawn = points.take(random.integers(len(points), size=tile.stop - tile.start), axis=0)
        _learn(drawn.ravel(), tile.start, steps, radius, apart.ravel(), codes, squares)
    return by_channel[:, :nodes].T.copy()


@kernel
def _learn(
    drawn: Floats,
    first: int,
    steps: int,
    radius: float,
    apart: Floats,
    codes: Floats,
    squares: Floats,
) -> None:
    """Kohonen's online rule, for the steps from `first`. `codes` are laid out by channel."""
    width = len(squares)
    channels = len(codes) // width
    ranks = squares.view(np.int32)  # ordered as the floats are, and their minimum vectorises
    for step in range(len(drawn) // channels):
        event = step * channels
        for block in range(0, width, LANES):
            sums = splat(0.0)
            for channel in range(channels):
                gap = subtract(
                    broadcast(drawn, event + channel), load(codes, channel * width + block)
                )
                sums = multiply_add(gap, gap, sums)
            store(squares, block, sums)
        least = np.int64(2**62)
        for node in range(width):
            least = min(least, np.int64(ranks[node]) << 16 | node)
        winner = least & 0xFFFF
        done = (first + step) / steps
        reach = np.floor(radius * (1 - done))
        rate = splat(FIRST_RATE + (LAST_RATE - FIRST_RATE) * done)
        for block in range(0, width, LANES):
            within = subtract(splat(reach + 0.5), load(apart, winner * width + block))
            rates = where_positive(within, rate)
            for channel in range(channels):
                code = load(codes, channel * width + block)
                gap = subtract(broadcast(drawn, event + channel), code)
                store(codes, channel * width + block, multiply_add(rates, gap, code))


def metaclusters(codes: Floats, count: int, random: np.random.Generator) -> Integers:
    """Group the codes by how often average linkage joins them in random subsets."""
    size = int(RESAMPLED_SHARE * len(codes))
    if size <= count:
        return _cut(scipy.cluster.hierarchy.average(codes), count)
    together, present = np.zeros((2, len(codes), len(codes)), np.int32)
    for _ in range(RESAMPLES):
        subset = random.permutation(len(codes))[:size]
        groups = np.zeros(len(codes), int)
        groups[subset] = _cut(scipy.cluster.hierarchy.average(codes[subset]), count)
        both = np.outer(groups > 0, groups > 0)
        present += both
        together += both & (groups[:, None] == groups)
    disagreement = scipy.spatial.distance.squareform(
        1 - together / np.maximum(present, 1), checks=False
    )
    return _cut(scipy.cluster.hierarchy.average(disagreement), count)


def _cut(tree: Floats, count: int) -> Integers:
    """Clusters numbered from 1. Ranks replace the heights, whose ties would give too few."""
    ranked = tree.copy()
    ranked[:, 2] = np.arange(1, len(tree) + 1)
    return np.asarray(scipy.cluster.hierarchy.fcluster(ranked, len(tree) + 1 - count, "distance"))
