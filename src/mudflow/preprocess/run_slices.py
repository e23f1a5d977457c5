"""A run in slices of about equally many events: when each came, and how its signals ranked.

Ranks need neither a scale nor a matrix, so raw, compensated and mass data are treated alike.
"""

from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.channels import Channel, Role
from mudflow.core.compiled import kernel
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.sample import Sample, take_rows

_MOST_SLICES = 256  # a cut is then exact to 0.4% of the events
_SLICE_EVENTS = 40  # at least, so that a slice's mean is about normal
_FEWEST_SLICES = 8  # with fewer, nothing says what is usual for the run
_PILOT_PER_SLICE = 4  # evenly spaced events, which place the slices' edges and the quantiles
# An event's rank is how many of these quantiles it exceeds. Four keep 96% of a full rank's power.
_QUANTILES = np.array([0.2, 0.4, 0.6, 0.8])
_RANK_SPREAD = np.sqrt(2)  # of a rank that is even over 0 to 4
# In shuffled rows the clock steps back half of the time. One that wraps does so far less often.
_MOST_WRAPS = 0.1
_BLOCK_EVENTS = 32  # ranked in one loop, which is then long enough to vectorise
_TILES_AT_ONCE = 64  # bounds the memory for partial sums


@dataclass(frozen=True)
class RunSlices:
    """The slices of one run, in order. None is empty, and a tick of the clock is never split.

    Attributes
    ----------
    clock : the column of the stamps.
    ranks : `(slices, signals)` mean ranks, in standard deviations of one event's.
    pilot : `(events, signals)` the same for some single events.
    first, last : each slice's first and last time stamps.
    laps : `(2, slices)` how often the clock had wrapped by those two stamps.
    elapsed : the time from the run's start to each slice's start, and to the run's end.
    """

    clock: int
    signals: tuple[Channel, ...]
    counts: Floats
    ranks: Floats
    pilot: Floats
    first: Floats
    last: Floats
    laps: Integers
    elapsed: Floats


def slice_run(sample: Sample) -> RunSlices | None:
    """None if the sample is tiny or no clock runs. Of several clocks, the finest is used."""
    channels = sample.channels
    clocks = [at for at, channel in enumerate(channels) if channel.role == Role.TIME]
    wanted = min(sample.event_count // _SLICE_EVENTS, _MOST_SLICES)
    if not clocks or wanted < _FEWEST_SLICES:
        return None
    events = np.linspace(0, sample.event_count - 1, wanted * _PILOT_PER_SLICE).astype(np.int64)
    pilot = take_rows(sample, events)
    column = max(clocks, key=lambda at: _merit(pilot[:, at])) if clocks[1:] else clocks[0]
    stamped = np.isfinite(pilot[:, column])
    events, pilot = events[stamped], pilot[stamped]
    if len(events) < _FEWEST_SLICES:
        return None
    stamps = pilot[:, column].astype(np.float64)
    wraps = _wraps(stamps)
    # Where the clock wraps, only the order of the rows says when an event came.
    order = events.astype(np.float64) if wraps.any() else np.sort(stamps)
    edges = np.unique(order[::_PILOT_PER_SLICE])[1:]
    if len(edges) + 1 < _FEWEST_SLICES:
        return None
    quantiles = np.sort(pilot.T)[:, (_QUANTILES * len(pilot)).astype(int)].T.copy()
    counts, sums, first, last = _totals(sample, column, bool(wraps.any()), edges, quantiles)

    signals = [at for at, c in enumerate(channels) if c.stained or c.role == Role.SCATTER]
    ranks = (pilot[:, signals] > quantiles[:, None, signals]).sum(axis=0, dtype=np.float32)
    # Ties, such as a mass channel's zeros, widen the ranks. A narrow spread must not magnify noise.
    spreads = np.maximum(ranks.std(axis=0), _RANK_SPREAD)
    falls = np.concatenate([[0], last[:-1] - first[1:]]), first - last
    laps: Integers = np.zeros((2, len(counts)), np.int64)
    if wraps.any():
        laps = np.cumsum(np.transpose(falls) > np.ptp(stamps) / 2, dtype=np.int64).reshape(-1, 2).T
    starts = first + laps[0] * np.ptp(stamps)
    # Stray stamps at either end must not stretch the run, so the end slices take their neighbours'.
    durations = np.maximum(np.diff(starts)[1:], 0)
    ends = durations[[0, -1]] / counts[[1, -2]] * counts[[0, -1]]
    return RunSlices(
        column,
        tuple(channels[at] for at in signals),
        counts,
        sums[:, signals] / counts[:, None] / spreads,
        ranks / spreads,
        first,
        last,
        laps,
        np.cumsum(np.concatenate([[0], ends[:1], durations, ends[1:]])),
    )


def _wraps(stamps: Floats) -> Integers:
    """Flags the steps at which the clock starts again, as a full counter does."""
    falls = np.diff(stamps) < -np.ptp(stamps) / 2
    return np.asarray(falls & (np.mean(np.diff(stamps) < 0) < _MOST_WRAPS))


def _merit(stamps: Floats) -> tuple[bool, int]:
    """Some instruments split the time over a fine word that wraps and a coarse one."""
    stamps = stamps[np.isfinite(stamps)]
    ticks = len(np.unique(stamps))
    return ticks >= _FEWEST_SLICES and not _wraps(stamps).any(), ticks


def _totals(
    sample: Sample, clock: int, by_row: bool, edges: Floats, quantiles: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Per slice: its events, the exact sums of their ranks, and its first and last stamps."""
    size, repeated = len(edges) + 1, np.tile(quantiles, _BLOCK_EVENTS)

    def blank() -> tuple[Floats, Floats]:
        return np.zeros((size, len(sample.channels) + 1)), np.full((2, size), np.nan)

    def tally(tile: slice) -> tuple[Floats, Floats]:
        rows = np.ascontiguousarray(sample.read_rows(tile.start, tile.stop)).view()
        rows.flags.writeable = False  # or Numba would compile a second time
        sums, stamps = blank()
        ranks = np.empty(rows.shape, np.uint8)
        _rank(rows.reshape(-1), repeated, ranks.reshape(-1))
        _tally(rows, clock, tile.start if by_row else -1, edges, ranks, sums, stamps)
        return sums, stamps

    sums, (first, last) = blank()
    pieces = tiles(sample.event_count)
    for some in tiles(len(pieces), _TILES_AT_ONCE):
        for more, (early, late) in map_threads(tally, pieces[some]):
            sums += more
            if by_row:
                first = np.where(np.isnan(first), early, first)
                last = np.where(np.isnan(late), last, late)
            else:
                first, last = np.fmin(first, early), np.fmax(last, late)
    return sums[:, -1], sums[:, :-1], first, last


@kernel
def _rank(values: Floats, quantiles: Floats, ranks: Integers) -> None:
    """The rows laid end to end, and the four quantiles repeated for a block of them."""
    block = quantiles.shape[1]
    first, second, third, fourth = quantiles[0], quantiles[1], quantiles[2], quantiles[3]
    for start in range(0, len(values), block):
        some, out = values[start : start + block], ranks[start : start + block]
        for at in range(len(some)):
            value = some[at]
            below = np.uint8(value > first[at]) + np.uint8(value > second[at])
            out[at] = below + np.uint8(value > third[at]) + np.uint8(value > fourth[at])


@kernel
def _tally(
    rows: Floats,
    clock: int,
    first_row: int,
    edges: Floats,
    ranks: Integers,
    sums: Floats,
    stamps: Floats,
) -> None:
    """`edges` are stamps or, unless `first_row` is -1, row numbers."""
    width = rows.shape[1]
    totals = np.zeros((len(sums), width), np.int32)
    at = 0
    for event in range(len(rows)):
        stamp = rows[event, clock]
        if not np.isfinite(stamp):
            continue
        place = np.float64(stamp if first_row < 0 else first_row + event)
        if (at > 0 and place < edges[at - 1]) or (at < len(edges) and place >= edges[at]):
            at, above = 0, len(edges)
            while at < above:
                middle = (at + above) // 2
                at, above = (middle + 1, above) if place >= edges[middle] else (at, middle)
        if sums[at, width] == 0 or (first_row < 0 and stamp < stamps[0, at]):
            stamps[0, at] = stamp
        if sums[at, width] == 0 or first_row >= 0 or stamp > stamps[1, at]:
            stamps[1, at] = stamp
        sums[at, width] += 1
        for column in range(width):
            totals[at, column] += ranks[event, column]
    for at in range(len(sums)):
        for column in range(width):
            sums[at, column] = totals[at, column]
