"""Groups of cells that lie where training had next to none, whatever name they were given.

The tube is cut into small clusters by k-means. In a ball round each, the tube's share of events is
held against training's: an estimate of their density ratio. Distance alone would not do, because
leukaemic blasts can lie right on top of the few normal ones.
Points are whole numbers, which every BLAS multiplies exactly, whatever its threads.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.compiled import kernel
from mudflow.quality.limits import upper_limit

SURVEY_EVENTS = 4_000
STEPS_PER_WIDTH = 4
_MIDDLE_LEVEL = 3
# Half start from events taken at random, and half from the twelfth that fit their type worst.
_CLUSTERS, _ODD_PART, _ROUNDS = 64, 12, 3
# Fewer events than this are strays.
_FEWEST_MEMBERS = 10
# Added to a ball's squared radius, in widths. A donor may differ by two widths in two channels.
_SLACK = 8
_LEAST_SHARE = 0.01
# The log ratio in the most enriched hundredth of a healthy tube: its usual size, and its spread.
_PRIOR_ENRICHMENT, _PRIOR_SPREAD = 1.5, 0.6
# A group takes in the clusters beside it that are at least tenfold enriched.
_FLANK = np.log(10)
_MOST_GROUPS = 2


def to_points(levels: Floats, widths: Floats) -> Floats:
    """`(events, signals)`, in steps of a cell type's usual width."""
    steps = (levels.T - _MIDDLE_LEVEL) * (STEPS_PER_WIDTH / widths).astype(np.float32)
    return np.ascontiguousarray(np.clip(np.rint(steps), -127, 127), np.float32)


def point_levels(points: Floats, widths: Floats) -> Floats:
    """The inverse of `to_points`, for signals of finite width."""
    return np.asarray(points * np.nan_to_num(widths, posinf=0) / STEPS_PER_WIDTH + _MIDDLE_LEVEL)


@dataclass(frozen=True)
class Survey:
    """A tube's clusters. `nearest` is each point's place in `centres`.

    `reaches` are the balls' squared radii, and `shares` how much of the tube each ball holds.
    """

    points: Floats
    centres: Floats
    nearest: Integers
    reaches: Floats
    shares: Floats

    @classmethod
    def of(cls, points: Floats, oddness: Floats) -> Survey:
        """The points must be in random order."""
        odd = np.flatnonzero(oddness >= np.quantile(oddness, 1 - 1 / _ODD_PART))
        half = min(_CLUSTERS, len(points) // (2 * _FEWEST_MEMBERS)) // 2 or 1
        centres = points[np.union1d(np.arange(half), odd[:half])]
        for _ in range(_ROUNDS):
            costs = points @ (-2 * centres.T)
            costs += _squares(centres)
            nearest = costs.argmin(axis=1)
            centres = _means(points, nearest, len(centres))
        sizes = np.maximum(np.bincount(nearest, minlength=len(centres)), 1)
        radii = np.bincount(nearest, _squares(points - centres[nearest]), len(centres)) / sizes
        reaches = radii + _SLACK * STEPS_PER_WIDTH**2
        held = _within(centres, reaches, points)
        shares = held / len(points) * (held >= _FEWEST_MEMBERS)
        return cls(points, centres, nearest, reaches, shares)

    def enrichment(self, known: Floats) -> float:
        """The log density ratio that a hundredth of the tube exceeds."""
        return float(np.quantile(self._log_ratios(known)[self.nearest], 1 - _LEAST_SHARE))

    def novel_groups(self, known: Floats, usual: Floats) -> list[Mask]:
        """Each group's points, the largest first. `usual` has training's own `enrichment`s."""
        ratios, limit = (
            self._log_ratios(known),
            upper_limit(usual, _PRIOR_ENRICHMENT, _PRIOR_SPREAD),
        )
        if not (new := ratios > limit).any():
            return []
        apart = np.square(self.centres[:, None] - self.centres).sum(axis=2)
        touching = apart <= self.reaches[:, None] + self.reaches
        left, groups = new | (ratios > _FLANK), []
        while (seeds := np.flatnonzero(left & new)).size:
            parts = np.arange(len(left)) == seeds[0]
            while (more := touching[parts].any(axis=0) & left & ~parts).any():
                parts |= more
            left &= ~parts
            members = parts[self.nearest]
            if members.mean() >= _LEAST_SHARE:
                groups.append(members)
        return sorted(groups, key=lambda members: -members.sum())[:_MOST_GROUPS]

    def _log_ratios(self, known: Floats) -> Floats:
        usual = (_within(self.centres, self.reaches, known) + 1) / len(known)
        return np.asarray(np.log(np.maximum(self.shares / usual, 1)))


def _squares(points: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", points, points))


def _within(centres: Floats, reaches: Floats, points: Floats) -> Integers:
    bounds = (reaches - _squares(centres)).astype(np.float32)
    counts = np.zeros(len(bounds), np.int64)
    _count_within(centres @ points.T, _squares(points), bounds, counts)
    return counts


@kernel
def _count_within(products: Floats, squares: Floats, bounds: Floats, counts: Integers) -> None:
    for centre in range(len(bounds)):
        row, bound, count = products[centre], bounds[centre], 0
        for point in range(len(squares)):
            count += squares[point] - row[point] - row[point] <= bound
        counts[centre] = count


def _means(points: Floats, clusters: Integers, count: int) -> Floats:
    sums = np.zeros((count, points.shape[1]), np.float32)
    _add_up(points, clusters, sums)
    sizes = np.bincount(clusters, minlength=count).clip(1).astype(np.float32)
    return np.asarray(np.rint(sums / sizes[:, None]))


@kernel
def _add_up(points: Floats, clusters: Integers, sums: Floats) -> None:
    for event in range(len(points)):
        for signal in range(points.shape[1]):
            sums[clusters[event], signal] += points[event, signal]
