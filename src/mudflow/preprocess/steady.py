"""The steady part of a run: all but the stretches in which its signals or its event rate depart.

flowAI (Monaco et al. 2016) checks the same two things. Here a scan statistic finds the stretch
whose signals depart most, and a change-point fit, of a step or a ramp, finds each of its ends.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.channels import Channel
from mudflow.core.compiled import kernel
from mudflow.core.parallel import limited_threads, thread_count
from mudflow.core.sample import Sample
from mudflow.preprocess.run_slices import RunSlices, slice_run

# Sound runs wander, so a departure has to be large as well as beyond chance.
_LEAST_SHIFT = 0.35  # of two signals' mean ranks, in standard deviations of one event's
# Fluidics move many signals. One that moves alone is mostly an empty detector's baseline.
_LEAST_LONE_SHIFT = 2 * _LEAST_SHIFT
_LEAST_OVERALL_SHIFT = 0.25  # of all signals' summed ranks, whose wanderings mostly cancel
_LEAST_RATE_CHANGE = np.log(2.5)
_CHANCE = 3.5  # standard errors, taken off every departure
_LONGEST_RATE_FAULT = 0.2  # of the events. A rate that lasts longer is the operator's setting.
_LEAST_STEADY = (
    0.5  # of the events. With less, nothing says which part of the run is the sound one.
)
_SHORTEST_STEADY = 0.02  # of the events. A lull between two faults belongs to them.
_WORTH_THREADS = 100_000  # events. For fewer, starting threads costs more than it saves.
_TRACED_SIGNALS = 16  # those that moved most place a stretch's ends
_RIDGE = 0.1  # keeps the weights of near copies, such as a pulse's area and height, small


@dataclass(frozen=True)
class Unsteady:
    """A stretch of a run, from `start` to `stop` as shares of its duration.

    It holds a `share` of the events. `change` is the move of the `signal` that moved most, in
    standard deviations, or without one the ratio of its event rate to the usual rate.
    """

    start: float
    stop: float
    share: float
    signal: Channel | None
    change: float


@dataclass(frozen=True)
class Steadiness:
    """What was found in one run. `clock` is a column, or None if the run could not be checked.

    `gaps` are the ranges of the clock to cut, in rising order. Their ends lie between stamps, or
    are infinite. They never take more than about half of the events.
    """

    clock: int | None = None
    unsteady: tuple[Unsteady, ...] = ()
    gaps: tuple[tuple[float, float], ...] = ()

    def keeps(self, stamps: Floats) -> Mask:
        return np.asarray(np.searchsorted(np.ravel(self.gaps), stamps, "right") % 2 == 0)

    def keeps_rows(self, rows: Floats) -> Mask:
        """The steady ones among some events, given as the sample has them."""
        return self.keeps(rows[:, self.clock]) if self.gaps else np.ones(len(rows), bool)


class _Fault(NamedTuple):
    start: int
    stop: int
    signal: Channel | None
    change: float


def find_steadiness(sample: Sample) -> Steadiness:
    """Look at all of a sample's events, in bounded memory."""
    with limited_threads(thread_count() if sample.event_count > _WORTH_THREADS else 1):
        run = slice_run(sample)
    if run is None:
        return Steadiness()
    faults = _signal_faults(run) + _rate_faults(run)
    times = run.elapsed / (run.elapsed[-1] or 1)
    unsteady = tuple(
        Unsteady(float(times[a]), float(times[b]), _share(run, slice(a, b)), signal, change)
        for a, b, signal, change in _joined(run, faults)
    )
    # The surest faults come first. As many are cut as leave most of the events.
    for count in range(len(faults), 0, -1):
        found = Steadiness(run.clock, unsteady, _gaps(run, _joined(run, faults[:count])))
        if _share(run, found.keeps(run.first)) >= _LEAST_STEADY:
            return found
    return Steadiness(run.clock, unsteady)


def _share(run: RunSlices, slices: slice | Mask) -> float:
    return float(run.counts[slices].sum() / run.counts.sum())


def _signal_faults(run: RunSlices) -> list[_Fault]:
    faults: list[_Fault] = []
    steady = np.ones(len(run.counts), bool)
    overall_spread = max(run.pilot.sum(axis=1).std(), np.sqrt(len(run.signals)))
    while run.signals and _share(run, steady) >= _LEAST_STEADY:
        moves = run.ranks - _median(run.ranks[steady], run.counts[steady])
        overall = moves.sum(axis=1) / overall_spread
        start, stop = _scan(moves, overall, run.counts, steady)
        if start == stop:
            break
        departure = np.average(moves[start:stop], 0, run.counts[start:stop])
        signal = int(np.abs(departure).argmax())
        start, stop = _extent(run, steady, start, stop)
        steady[start:stop] = False
        faults.append(_Fault(start, stop, run.signals[signal], float(departure[signal])))
    return faults


def _median(values: Floats, counts: Floats) -> Floats:
    """Over the events, since a coarse clock makes slices unequal."""
    totals = np.cumsum(counts)
    even = np.searchsorted(totals, (np.arange(len(counts)) + 0.5) * totals[-1] / len(counts))
    return np.asarray(np.sort(values[even].T)[..., len(counts) // 2])


@kernel
def _scan(moves: Floats, overall: Floats, counts: Floats, steady: Mask) -> tuple[int, int]:
    """The start and stop of the surest departure among the steady slices. Equal if there is none.

    `overall` is the move of all signals together. It shows a loss of sensitivity in mass
    cytometry, which has no scatter, and whose broad signals each move little.
    """
    size, signals = moves.shape
    sums, together = np.zeros((size + 1, signals)), np.zeros(size + 1)
    events, cut = np.zeros(size + 1), np.zeros(size + 1)
    for at in range(size):
        events[at + 1], cut[at + 1] = events[at] + counts[at], cut[at] + (not steady[at])
        together[at + 1] = together[at] + counts[at] * overall[at]
        for signal in range(signals):
            sums[at + 1, signal] = sums[at, signal] + counts[at] * moves[at, signal]
    best, found, width = 0.0, (0, 0), 1
    while width <= size // 2:
        for start in range(size - width + 1):
            stop = start + width
            if cut[stop] > cut[start]:
                continue
            count = events[stop] - events[start]
            root, most = np.sqrt(count), abs(together[stop] - together[start])
            least, moved = _LEAST_SHIFT * count + _CHANCE * root, 0
            large = most > _LEAST_OVERALL_SHIFT * count + _CHANCE * root
            for signal in range(signals):
                total = abs(sums[stop, signal] - sums[start, signal])
                moved, most = moved + (total > least), max(most, total)
            large = large or moved > 1 or most > _LEAST_LONE_SHIFT * count + _CHANCE * root
            if large and most > best * root:
                best, found = most / root, (start, stop)
        width *= 2
    return found


def _extent(run: RunSlices, steady: Mask, start: int, stop: int) -> tuple[int, int]:
    """Where the departure that was seen in these slices begins and ends."""
    middle, cut = (start + stop) // 2, np.flatnonzero(~steady)
    low, high = cut[cut < middle].max(initial=-1) + 1, cut[cut > middle].min(initial=len(steady))
    seen = slice(start, stop)
    # The usual level is known better once the first fit has set the flanks aside.
    for _ in range(2):
        others = steady.copy()
        others[start:stop] = False
        if not others.any():
            break
        moves = run.ranks - np.average(run.ranks[others], 0, run.counts[others])
        trace = _trace(run, moves, np.average(moves[seen], 0, run.counts[seen]))
        before, after = np.arange(middle, low - 1, -1), np.arange(middle, high)
        start = middle + 1 - _reach(trace[before], run.counts[before])
        stop = middle + _reach(trace[after], run.counts[after])
    return start, stop


def _trace(run: RunSlices, moves: Floats, departure: Floats) -> Floats:
    """Each slice on Fisher's discriminant between the departure and the usual events."""
    moved = np.argsort(-np.abs(departure), kind="stable")[:_TRACED_SIGNALS]
    events = run.pilot[:, moved] - run.pilot[:, moved].mean(axis=0)
    covariance = np.einsum("ei,ej->ij", events, events) / len(events)
    weights = np.linalg.solve(covariance + _RIDGE * np.eye(len(moved)), departure[moved])
    return np.asarray((moves[:, moved] * weights).sum(axis=1))


@kernel
def _reach(trace: Floats, counts: Floats) -> int:
    """How many slices a departure lasts, by least squares: a plateau, then a ramp down to zero."""
    size = len(trace)
    best, reach = 0.0, 1
    plateau_sum = plateau_count = 0.0
    for shoulder in range(size):
        plateau_sum += counts[shoulder] * trace[shoulder]
        plateau_count += counts[shoulder]
        # Moments of the ramp's slices, by their distance from the shoulder.
        sum0 = sum1 = count0 = count1 = count2 = 0.0
        for foot in range(shoulder + 1, size + 1):
            length = foot - shoulder
            fit = plateau_sum + sum0 - sum1 / length
            norm = plateau_count + count0 - 2 * count1 / length + count2 / length**2
            if fit > 0 and fit * fit > best * norm:
                best, reach = fit * fit / norm, foot
            if foot < size:
                count, total = counts[foot], counts[foot] * trace[foot]
                sum0, sum1 = sum0 + total, sum1 + total * length
                count0, count1 = count0 + count, count1 + count * length
                count2 += count * length**2
    return reach


def _rate_faults(run: RunSlices) -> list[_Fault]:
    waits = np.diff(run.elapsed) / run.counts
    if not (waits > 0).all():
        return []
    usual = _median(waits, run.counts)
    changes = np.log(usual / waits)
    # Some instruments stamp events in batches, which makes the rate rougher than chance would.
    roughness = float(np.median(np.abs(np.diff(changes))))
    faults = []
    for sign in (-1, 1):
        for start, stop in _spans(sign * changes > _LEAST_RATE_CHANGE / 2):
            count = run.counts[start:stop].sum()
            ratio = float(count * usual / (run.elapsed[stop] - run.elapsed[start]))
            error = max(count**-0.5, roughness / (stop - start) ** 0.5)
            large = abs(np.log(ratio)) - _CHANCE * error > _LEAST_RATE_CHANGE
            if large and _share(run, slice(start, stop)) <= _LONGEST_RATE_FAULT:
                faults.append(_Fault(start, stop, None, ratio))
    return faults


def _spans(flags: Mask) -> list[list[int]]:
    """The start and stop of each row of true flags."""
    padded = np.concatenate([[False], flags, [False]])
    spans: list[list[int]] = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
    return spans


def _joined(run: RunSlices, faults: list[_Fault]) -> list[_Fault]:
    """Faults that touch, or nearly do, become one. It is described by the first of them."""
    if not faults:
        return []
    cut = np.zeros(len(run.counts), bool)
    for fault in faults:
        cut[fault.start : fault.stop] = True
    for start, stop in _spans(~cut):
        cut[start:stop] = _share(run, slice(start, stop)) < _SHORTEST_STEADY
    return [
        next(each for each in faults if start <= each.start < stop)._replace(start=start, stop=stop)
        for start, stop in _spans(cut)
    ]


def _gaps(run: RunSlices, faults: list[_Fault]) -> tuple[tuple[float, float], ...]:
    """A gate sees only stamps. Where the clock wraps, a fault's stamps are cut from every lap."""
    between = np.where(run.laps[1, :-1] == run.laps[0, 1:], run.last[:-1] + run.first[1:], np.nan)
    edges = np.concatenate([[np.nan], between / 2, [np.nan]])
    wrapped = run.laps.any()
    ranges = []
    for start, stop, *_ in faults:
        low = -np.inf if np.isnan(edges[start]) else float(edges[start])
        high = np.inf if np.isnan(edges[stop]) else float(edges[stop])
        if wrapped and start == 0:
            low = float(np.nextafter(np.float32(run.first[0]), -np.inf))
        if wrapped and stop == len(run.counts):
            high = float(np.nextafter(np.float32(run.last[-1]), np.inf))
        laps = run.laps[1, stop - 1] - run.laps[0, start]
        if laps > 1:
            return ((-np.inf, np.inf),)
        ranges += [(low, np.inf), (-np.inf, high)] if laps else [(low, high)]
    gaps: list[tuple[float, float]] = []
    for low, high in sorted(ranges):
        if gaps and low <= gaps[-1][1]:
            low, high = gaps[-1][0], max(high, gaps.pop()[1])
        gaps.append((low, high))
    return tuple(gaps)
