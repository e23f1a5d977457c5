"""The last touch: what a person does with a gate's sides once the gate is about right.

They ease a side into a valley, as flowDensity does (Malek et al. 2015), and they leave a side
alone where moving it would hardly show. Every move is one rising function of the place along the
axis, so that sides which touched still touch and none passes another.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.compiled import fast_kernel
from mudflow.placement.densities import BIN_WIDTH, BINS, CENTRES, blurred, to_bins

# Sides this close, about a bin, were meant as one line.
SAME_LINE = 0.012
# A side that leans more than this runs along no valley that one axis would show.
_UPRIGHT = 0.3
# In bins: a valley is where the density, seen closely, lies below that of its surroundings.
_CLOSELY, _SURROUNDINGS = 2.0, 6.0
# A dip counts little once its sides are under this share of the highest peak.
_FOOTHILLS = 0.2
# A place half as dense as its surroundings is 2 to this power times as likely to get the side.
_VALLEY_PULL = 4
# A move shows if it sweeps this share of the plot's events, or goes this far.
_VISIBLE_SHARE, _VISIBLE_DISTANCE = 0.006, 0.03
# No side is surer of its place than a third of a bin.
_LEAST_VARIANCE = 1e-5
_FIRST_CENTRE = float(CENTRES[0])


class _Line(NamedTuple):
    """A side, or several that were meant as one. It crosses the bins from `low` to `high`."""

    place: float
    before: float
    variance: float
    lean: float
    low: int
    high: int


def settled(
    usual: Floats,
    voted: Floats,
    variances: Floats,
    across: Floats,
    sides: Sequence[Sequence[int]],
    counts: Floats,
) -> Floats:
    """The handles' final positions on one axis. All must be finite.

    `usual` is where the lab has them, `voted` where the warps put them, and `across` their
    positions on the other axis. `counts` is the parent's histogram, with this axis last.
    """
    lines = list(map(_joined, _in_line(_crossing(usual, voted, variances, across, sides))))
    if not lines:
        return in_order(voted, usual)
    curves = np.array([counts[line.low : line.high + 1].sum(axis=0) for line in lines])
    table, found = np.array(lines), np.empty((2, len(lines)))
    close, around = blurred(curves, _CLOSELY), blurred(curves, _SURROUNDINGS)
    _ease(table, curves, close, around, around.max(axis=1), max(float(counts.sum()), 1.0), found)
    pulls, visible = (np.interp(voted, table[:, 0], each) for each in found)
    return in_order(usual + (voted + pulls - usual) * visible, usual)


def in_order(positions: Floats, usual: Floats) -> Floats:
    """Handles that have passed each other meet halfway. Those that were level stay level."""
    order = usual.argsort(kind="stable")
    levels = usual[order]
    moved = positions[order[levels.searchsorted(levels)]]
    ordered = np.maximum.accumulate(moved) + np.minimum.accumulate(moved[::-1])[::-1]
    return np.asarray(ordered[levels.searchsorted(usual)] / 2)


def _crossing(
    usual: Floats, voted: Floats, variances: Floats, across: Floats, sides: Sequence[Sequence[int]]
) -> Iterator[_Line]:
    """The sides that lie on the plot, and run more across this axis than along it."""
    across = np.minimum(np.maximum(across, 0), 1)
    before, place, variance, reach, bins = (
        each.tolist() for each in (usual, voted, variances, across, to_bins(across))
    )
    for a, b, c, d in sides:
        lean = abs(place[b] - place[a]) / (abs(reach[d] - reach[c]) + 1e-9)
        if lean <= 1 and 0 < (middle := (place[a] + place[b]) / 2) < 1:
            means = (before[a] + before[b]) / 2, (variance[a] + variance[b]) / 2
            yield _Line(middle, *means, lean, min(bins[c], bins[d]), max(bins[c], bins[d]))


def _in_line(sides: Iterator[_Line]) -> list[list[_Line]]:
    groups: list[list[_Line]] = []
    for side in sorted(sides):
        if not groups or side.place - groups[-1][-1].place > SAME_LINE:
            groups.append([])
        groups[-1].append(side)
    return groups


def _joined(sides: list[_Line]) -> _Line:
    places, befores, variances, leans, lows, highs = zip(*sides, strict=True)
    place, before, variance = (sum(each) / len(sides) for each in (places, befores, variances))
    return _Line(place, before, variance, min(leans), min(lows), max(highs))


@fast_kernel
def _ease(
    lines: Floats,
    curves: Floats,
    close: Floats,
    around: Floats,
    peaks: Floats,
    events: float,
    out: Floats,
) -> None:
    """Each line's pull toward a valley, which goes farther the less sure the line is of its place.
    Then how much its move shows, from 0 for one that nobody would make, to 1."""
    for at in range(len(lines)):
        place, before, variance = lines[at, 0], lines[at, 1], lines[at, 2] + _LEAST_VARIANCE
        floor, pull = _FOOTHILLS * peaks[at] + 1, 0.0
        if lines[at, 3] < _UPRIGHT:
            priors = chances = expected = pulled = 0.0
            for cell in range(BINS):
                gap = _FIRST_CENTRE + cell * BIN_WIDTH - place
                prior = math.exp(-0.5 * gap * gap / variance)
                chance = (
                    prior * ((around[at, cell] + floor) / (close[at, cell] + floor)) ** _VALLEY_PULL
                )
                priors, expected = priors + prior, expected + prior * gap
                chances, pulled = chances + chance, pulled + chance * gap
            pull = pulled / chances - expected / priors
        swept = 0.0
        for cell in range(BINS):
            start = (before - _FIRST_CENTRE) / BIN_WIDTH + 0.5 - cell
            end = start + (place + pull - before) / BIN_WIDTH
            swept += (min(max(end, 0.0), 1.0) - min(max(start, 0.0), 1.0)) * curves[at, cell]
        share, distance = (
            swept / events / _VISIBLE_SHARE,
            (place + pull - before) / _VISIBLE_DISTANCE,
        )
        evidence = share * share + distance * distance
        out[0, at], out[1, at] = pull, evidence * evidence / (1 + evidence * evidence)
