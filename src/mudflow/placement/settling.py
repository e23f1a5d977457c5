"""The last touch: what a person does with a gate's sides once the gate is about right.

They ease a side into a valley, as flowDensity does (Malek et al. 2015), and they leave a side
alone where moving it would hardly show. Every move is one rising function of the place along the
axis, so that sides which touched still touch and none passes another.
"""

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.placement.densities import BIN_WIDTH, BINS, CENTRES, EDGES, blurred, to_bins

# Sides this close, about a bin, were meant as one line.
SAME_LINE = 0.012
# A side that leans more than this runs along no valley that one axis would show.
_UPRIGHT = 0.3
# In bins: a valley is where the density, seen closely, lies below that of its surroundings.
_CLOSELY, _SURROUNDINGS = 2.0, 6.0
# A dip counts little once its sides are under this share of the highest peak.
_FOOTHILLS = 0.2
# A place half as dense as its surroundings is 2 to this power times as likely to get the side.
_VALLEY_PULL = 4.0
# A move shows if it sweeps this share of the plot's events, or goes this far.
_VISIBLE_SHARE, _VISIBLE_DISTANCE = 0.006, 0.03
# No side is surer of its place than a third of a bin.
_LEAST_VARIANCE = 1e-5


def settled(
    usual: Floats, voted: Floats, variances: Floats, across: Floats, sides: Integers, counts: Floats
) -> Floats:
    """The handles' final positions on one axis. All must be finite.

    `usual` is where the lab has them, `voted` where the warps put them, and `across` their
    positions on the other axis. `counts` is the parent's histogram, this axis first.
    """
    ends, spans = sides[:2], np.sort(np.clip(across[sides[2:]], 0, 1), axis=0)
    places = voted[ends].mean(axis=0)
    leans = np.abs(np.diff(voted[ends], axis=0)[0]) / (spans[1] - spans[0] + 1e-9)
    chosen = np.flatnonzero((leans <= 1) & (places > 0) & (places < 1))
    if not len(chosen):
        return in_order(voted, usual)
    chosen = chosen[np.argsort(places[chosen], kind="stable")]
    starts = np.flatnonzero(np.diff(places[chosen], prepend=-1) > SAME_LINE)
    sizes = np.diff(starts, append=len(chosen))

    def per_line(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values[ends].mean(axis=0)[chosen], starts) / sizes)

    lines, before = per_line(voted), per_line(usual)
    low = to_bins(np.minimum.reduceat(spans[0, chosen], starts))
    high = to_bins(np.maximum.reduceat(spans[1, chosen], starts))
    crossed = (np.arange(BINS) >= low[:, None]) & (np.arange(BINS) <= high[:, None])
    curves = np.einsum("ij,lj->li", counts, crossed.astype(np.float32))
    pulls = _valley_pulls(lines, per_line(variances), curves)
    pulls *= np.minimum.reduceat(leans[chosen], starts) < _UPRIGHT
    visible = _visibility(before, lines + pulls, curves / max(counts.sum(), 1))
    moves = (voted + np.interp(voted, lines, pulls) - usual) * np.interp(voted, lines, visible)
    return in_order(usual + moves, usual)


def in_order(positions: Floats, usual: Floats) -> Floats:
    """Handles that have passed each other meet halfway. Those that were level stay level."""
    _, first, levels = np.unique(usual, return_index=True, return_inverse=True)
    moved = positions[first]
    ordered = np.maximum.accumulate(moved) + np.minimum.accumulate(moved[::-1])[::-1]
    return np.asarray(ordered[levels] / 2)


def _valley_pulls(lines: Floats, variances: Floats, curves: Floats) -> Floats:
    """The less sure a line is of its place, the farther it may go for a valley."""
    close, around = blurred(curves, _CLOSELY), blurred(curves, _SURROUNDINGS)
    floor = _FOOTHILLS * around.max(axis=1, keepdims=True) + 1
    gaps = CENTRES - lines[:, None]
    prior = np.exp(-0.5 * gaps**2 / (variances[:, None] + _LEAST_VARIANCE))
    chances = prior * ((around + floor) / (close + floor)) ** _VALLEY_PULL
    means = [(each * gaps).sum(axis=1) / each.sum(axis=1) for each in (chances, prior)]
    return np.asarray(means[0] - means[1])


def _visibility(before: Floats, after: Floats, shares: Floats) -> Floats:
    """From 0 for a move that nobody would make, to 1."""
    passed = [np.clip((each[:, None] - EDGES[:-1]) / BIN_WIDTH, 0, 1) for each in (before, after)]
    swept = ((passed[1] - passed[0]) * shares).sum(axis=1)
    evidence = (swept / _VISIBLE_SHARE) ** 2 + ((after - before) / _VISIBLE_DISTANCE) ** 2
    return np.asarray(evidence**2 / (1 + evidence**2))
