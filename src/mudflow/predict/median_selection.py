"""Exact medians of a large sample in one pass over its file.

Some of the events give each median a narrow bracket. The pass counts the values outside it and
keeps only those within, among which the median is then found.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mudflow.core.arrays import Array, Floats, Integers, Mask
from mudflow.core.compiled import kernel
from mudflow.core.membership import PackedMasks
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.tree import PopulationPath

_BLOCKS, _BLOCK_EVENTS = 400, 128
_EVENTS_PER_BLOCK_EVENT = 50
# Standard errors of a sample median's rank. About one bracket in a million then misses.
_REACH = 5.0
_BELOW, _AT_LOW, _WITHIN, _AT_HIGH, _PRESENT = range(5)


def bracketed_medians(
    read: Callable[[slice], Floats], masks: PackedMasks, paths: Sequence[PopulationPath]
) -> tuple[Floats, Mask]:
    """`read` gives `(axes, events)`. Returns `(paths, axes)`, and where a bracket missed."""

    def flags(tile: slice) -> Mask:
        return np.array([masks.tile(path, tile) for path in paths])

    blocks = _blocks(masks.event_count)
    some = np.concatenate(map_threads(read, blocks), axis=1)
    members = np.concatenate(list(map(flags, blocks)), axis=1)
    low, high = np.stack(map_threads(lambda flag: _bracket(some[:, flag]), members), axis=1)

    def sift(tile: slice) -> tuple[Integers, Floats]:
        return _sift(read(tile), flags(tile), low, high)

    sifted = map_threads(sift, tiles(masks.event_count))
    counts = sum((tally for tally, _ in sifted), np.zeros((*low.shape, 5), np.int64))
    sizes = counts[..., _WITHIN].ravel()
    kept, ends = np.empty(sizes.sum(), np.float32), np.cumsum(sizes) - sizes
    while sifted:
        tally, values = sifted.pop()
        _deal(values, tally[..., _WITHIN].ravel(), kept, ends)

    def median(cell: int) -> float | None:
        at = np.unravel_index(cell, low.shape)
        return _select(kept[ends[cell] - sizes[cell] : ends[cell]], counts[at], low[at], high[at])

    found = np.array([median(cell) for cell in range(low.size)], object).reshape(low.shape)
    return found.astype(float), np.equal(found, np.array(None))


def _blocks(count: int) -> list[slice]:
    """Short runs from all through the file, which are far quicker to read than single events."""
    size = max(_BLOCK_EVENTS, count // (_BLOCKS * _EVENTS_PER_BLOCK_EVENT))
    starts = np.unique(np.linspace(0, max(count - size, 0), _BLOCKS).astype(int) // 8 * 8)
    return [slice(start, min(start + size, count)) for start in starts.tolist()]


def _bracket(values: Floats) -> Floats:
    """`(2, axes)`. With too few events it holds every value."""
    ordered = np.pad(np.sort(values), ((0, 0), (1, 1)))
    present = np.count_nonzero(~np.isnan(values), axis=1)
    axes, reach = np.arange(len(values)), _REACH * np.sqrt(present) / 2 + 1
    ordered[:, 0], ordered[axes, present + 1] = -np.inf, np.inf
    places = np.clip([present / 2 - reach, present / 2 + reach + 1], 0, present + 1).astype(int)
    return np.asarray(ordered[axes, places])


def _select(within: Floats, counts: Array, low: float, high: float) -> float | None:
    if not counts[_PRESENT]:
        return float("nan")
    below, first, last, above = np.cumsum(counts[:_PRESENT]).tolist()
    ranks = (counts[_PRESENT] - 1) // 2, counts[_PRESENT] // 2
    if ranks[0] < below or ranks[1] >= above:
        return None
    within.sort()
    ends = (
        low if rank < first else within[rank - first] if rank < last else high for rank in ranks
    )
    return sum(map(float, ends)) / 2


@kernel
def _sift(values: Floats, flags: Mask, low: Floats, high: Floats) -> tuple[Integers, Floats]:
    """Values at a bracket's ends are only counted: most of a mass cytometer's are exactly 0."""
    counts = np.zeros((len(flags), len(values), 5), np.int32)
    events = np.empty(flags.shape[1], np.uint32)
    taken = np.empty(flags.shape[1], np.float32)
    kept, size = np.empty(flags.shape[1], np.float32), 0
    for population in range(len(flags)):
        count = 0
        for event in range(flags.shape[1]):
            events[count] = event
            count += flags[population, event]
        for axis in range(len(values)):
            column, start, end = values[axis], low[population, axis], high[population, axis]
            for i in range(count):
                taken[i] = column[events[i]]
            below = at_low = at_high = present = 0
            for i in range(count):
                below += taken[i] < start
                at_low += taken[i] == start
                at_high += taken[i] == end
                present += taken[i] == taken[i]
            if size + count > len(kept):
                kept = np.concatenate((kept, kept))
            room, within = kept[size:], np.uint32(0)
            for i in range(count):
                room[within] = taken[i]
                within += np.uint32((taken[i] > start) & (taken[i] < end))
            size += int(within)
            tally = counts[population, axis]
            tally[_BELOW], tally[_AT_LOW], tally[_WITHIN] = below, at_low, within
            tally[_AT_HIGH], tally[_PRESENT] = at_high if end > start else 0, present
    return counts, kept[:size].copy()


@kernel
def _deal(values: Floats, sizes: Integers, kept: Floats, ends: Integers) -> None:
    source = 0
    for cell in range(len(sizes)):
        for _ in range(sizes[cell]):
            kept[ends[cell]] = values[source]
            ends[cell] += 1
            source += 1
