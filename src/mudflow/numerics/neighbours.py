"""Approximate nearest neighbours, in time close to linear in the number of events.

An inverted file index (Sivic and Zisserman 2003): events are dealt into small k-means cells, and a
query scans the cells whose centres are nearest. Those centres are found by an index of the same
kind. Small sets are searched exactly.
"""

import numpy as np
import scipy  # its parts load when they are first used
from numba.cpython.unsafe.numbers import trailing_zeros

from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel
from mudflow.core.parallel import map_threads, tiles
from mudflow.numerics.matmul import aligned_zeros
from mudflow.numerics.simd import (
    LANES,
    broadcast,
    lanes_below,
    load,
    maximum,
    multiply_add,
    splat,
    store,
    subtract,
    total,
    where_positive,
)

CELL_EVENTS = 64
LARGEST_CELL = 4 * CELL_EVENTS  # identical events would otherwise fill one cell without limit
EXACT_EVENTS = 1_024
PROBES = 16
_QUERY_TILE = 2_048
_FEW_BLOCKS = 6


def nearest_neighbours(points: Floats, k: int, seed: int = 0) -> tuple[Integers, Floats]:
    """Each event's `k` nearest other events and their Euclidean distances, nearest first.

    `points` must be finite. Both results are `(events, min(k, events - 1))`.
    """
    return NeighbourIndex(points, seed).among_themselves(k)


class NeighbourIndex:
    """Finds the `points` nearest to any query. `order` lists them so that near ones are close."""

    def __init__(self, points: Floats, seed: int = 0) -> None:
        self.points = np.ascontiguousarray(points, np.float32)
        count, channels = self.points.shape
        self._centres: NeighbourIndex | None = None
        self.order: Integers = np.arange(count)
        sizes = np.array([count])
        if count > EXACT_EVENTS:
            self.order, sizes, centres = _cells(self.points, seed)
            self._centres = NeighbourIndex(centres, seed)
        self._first_blocks = np.append(0, np.cumsum(-(-sizes // LANES)))
        cell_starts = np.cumsum(sizes) - sizes
        slots = np.arange(count) + np.repeat(self._first_blocks[:-1] * LANES - cell_starts, sizes)
        self._events = np.full(self._first_blocks[-1] * LANES, -1, np.int32)
        self._events[slots] = self.order
        self._blocks = aligned_zeros(len(self._events) * channels)
        _pack(self.points, self._events, self._blocks)

    def among_themselves(self, k: int, probes: int = PROBES) -> tuple[Integers, Floats]:
        """As `nearest_neighbours`."""
        k = max(0, min(k, len(self.points) - 1))
        return self._in_tiles(self.points, self.order, k, probes, skip_self=True)

    def search(self, queries: Floats, k: int, probes: int = PROBES) -> tuple[Integers, Floats]:
        """The `k` nearest points to each query, and their distances. More `probes` miss fewer."""
        queries = np.ascontiguousarray(queries, np.float32)
        k = min(k, len(self.points))
        if self._centres is None or len(queries) <= _QUERY_TILE or not k:
            return self._in_tiles(queries, np.arange(len(queries)), k, probes)
        # Taken cell by cell, the queries find most of their points in the cache.
        parts = (queries[tile] for tile in tiles(len(queries), _QUERY_TILE))
        cells = np.concatenate(map_threads(lambda part: self._probed(part, k, probes), parts))
        return self._in_tiles(queries, np.argsort(cells[:, 0]), k, probes, cells)

    def _in_tiles(
        self,
        queries: Floats,
        order: Integers,
        k: int,
        probes: int,
        cells: Integers | None = None,
        skip_self: bool = False,
    ) -> tuple[Integers, Floats]:
        found = np.empty((len(queries), k), np.int32)
        distances = np.empty((len(queries), k), np.float32)

        def fill(tile: slice) -> None:
            rows = order[tile]
            skipped = rows if skip_self else np.full(len(rows), -1)
            own = queries.take(rows, axis=0)
            probed = self._probed(own, k, probes) if cells is None else cells.take(rows, axis=0)
            found[rows], squares = self._nearest(own, k, probed, skipped)
            distances[rows] = np.sqrt(squares)

        if k:
            map_threads(fill, tiles(len(queries), _QUERY_TILE))
        return found, distances

    def _probed(self, queries: Floats, k: int, probes: int) -> Integers:
        """The cells to scan for each query, nearest first."""
        if (centres := self._centres) is None:
            return np.zeros((len(queries), 1), np.int32)
        wanted = min(max(probes, k // 8), len(centres.points))
        above = centres._probed(queries, wanted, max(probes // 3, 1))
        return centres._nearest(queries, wanted, above, np.full(len(queries), -1))[0]

    def _nearest(
        self, queries: Floats, k: int, cells: Integers, skipped: Integers
    ) -> tuple[Integers, Floats]:
        found = np.empty((len(queries), k), np.int32)
        squares = np.full((len(queries), k), np.inf, np.float32)
        layout = self._blocks, self._first_blocks, self._events
        scratch = aligned_zeros(max(EXACT_EVENTS, LARGEST_CELL) + LANES)
        _scan(queries, cells, skipped, *layout, scratch, found, squares)
        short = np.isinf(squares[:, -1])
        if short.any() and self._centres is not None:  # their cells held fewer than k events
            more = self._probed(queries[short], k, 2 * cells.shape[1])
            found[short], squares[short] = self._nearest(queries[short], k, more, skipped[short])
        return found, squares


def _cells(points: Floats, seed: int) -> tuple[Integers, Integers, Floats]:
    """One round of k-means. Returns the events cell by cell, and the cells' sizes and centres."""
    random = np.random.default_rng(seed)
    centres = points[random.choice(len(points), len(points) // CELL_EVENTS, replace=False)]
    # A share of the events is enough to place the centres.
    for every, probes in ((4, 1), (1, 3)):
        index = NeighbourIndex(centres, seed)
        nearest = index.search(points[::every], 1, probes)[0][:, 0]
        cell = np.argsort(_tour(centres) if len(centres) <= EXACT_EVENTS else index.order)[nearest]
        order = np.argsort(cell, kind="stable") * every
        sizes = np.bincount(cell)
        rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        bounds = np.append(np.flatnonzero(rank % LARGEST_CELL == 0), len(order))
        centres = np.zeros((len(bounds) - 1, points.shape[1]), np.float32)
        _average(points, order, bounds, centres)
    return order, np.diff(bounds), centres


def _tour(centres: Floats) -> Integers:
    """An order in which near centres follow each other, so that their events share the cache."""
    return np.asarray(scipy.cluster.hierarchy.leaves_list(scipy.cluster.hierarchy.ward(centres)))


@kernel
def _average(points: Floats, order: Integers, bounds: Integers, centres: Floats) -> None:
    for cell in range(len(centres)):
        share = np.float32(1 / (bounds[cell + 1] - bounds[cell]))
        for position in range(bounds[cell], bounds[cell + 1]):
            for channel in range(points.shape[1]):
                centres[cell, channel] += share * points[order[position], channel]


@kernel
def _pack(points: Floats, events: Integers, blocks: Floats) -> None:
    """Lay events out in blocks, channel by channel. Empty slots are infinitely far away."""
    channels = points.shape[1]
    for slot in range(len(events)):
        start = slot // LANES * LANES * channels + slot % LANES
        for channel in range(channels):
            value = points[events[slot], channel] if events[slot] >= 0 else np.inf
            blocks[start + channel * LANES] = value


@kernel
def _bound(scratch: Floats, blocks: int, k: int) -> np.float32:
    """Just over the k-th least of the lanes' minima. It spares a long cell most insertions."""
    zero, one = splat(0.0), splat(1.0)
    negated = splat(-np.inf)
    for block in range(blocks):
        negated = maximum(negated, subtract(zero, load(scratch, block * LANES)))
    minima, spare = subtract(zero, negated), len(scratch) - LANES
    store(scratch, spare, minima)
    bound = np.float32(np.inf)
    for lane in range(LANES):
        above = scratch[spare + lane] * np.float32(1.0001) + np.float32(1e-30)
        enough = total(where_positive(subtract(splat(above), minima), one)) >= k
        bound = min(bound, above if enough else bound)
    return bound


@kernel
def _scan(
    queries: Floats,
    cells: Integers,
    skipped: Integers,
    blocks: Floats,
    first_blocks: Integers,
    events: Integers,
    scratch: Floats,
    found: Integers,
    squares: Floats,
) -> None:
    channels, last = queries.shape[1], np.uint64(found.shape[1] - 1)
    flat, one = queries.reshape(-1), np.uint64(1)
    stride = channels * LANES
    for query in range(len(queries)):
        worst = squares[query, last]
        for probe in range(cells.shape[1]):
            cell = cells[query, probe]
            first, count = first_blocks[cell], first_blocks[cell + 1] - first_blocks[cell]
            for block in range(count):
                sums, start = splat(0.0), (first + block) * stride
                for channel in range(channels):
                    value = broadcast(flat, query * channels + channel)
                    gap = subtract(value, load(blocks, start + channel * LANES))
                    sums = multiply_add(gap, gap, sums)
                store(scratch, block * LANES, sums)
            if count > _FEW_BLOCKS and not probe:
                worst = _bound(scratch, count, found.shape[1] + (skipped[query] >= 0))
            for block in range(count):
                nearer = lanes_below(load(scratch, block * LANES), splat(worst))
                while nearer:
                    slot = block * LANES + trailing_zeros(nearer)
                    nearer &= nearer - 1
                    square, event = (
                        scratch[np.uint64(slot)],
                        events[np.uint64(first * LANES + slot)],
                    )
                    if square < worst and event != skipped[query]:
                        place = last
                        while place and squares[query, place - one] > square:
                            squares[query, place] = squares[query, place - one]
                            found[query, place] = found[query, place - one]
                            place -= one
                        squares[query, place], found[query, place] = square, event
                        worst = min(worst, squares[query, last])
