"""The plots of a sample's gating sequence, manual and predicted, as points ready to draw."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.tree import PopulationPath
from mudflow.evaluation.comparison import Comparison
from mudflow.model import Model
from mudflow.preprocess.scales import Scale

_MOST_POINTS = 4_000
_MOST_PER_PLOT = 6
_BINS = 12


@dataclass(frozen=True)
class Side:
    """`(2, points)` for each population, and for the `rest` of their parent."""

    clouds: list[Floats]
    rest: Floats
    percents: list[float]


@dataclass(frozen=True)
class GatingStep:
    """Siblings that are shown on the same two axes."""

    populations: list[PopulationPath]
    titles: list[str]
    scales: list[Scale]
    manual: Side
    predicted: Side


def gating_steps(comparison: Comparison, model: Model) -> list[GatingStep]:
    """On the axes that each gate was drawn on, or else on those that show it best."""
    values, axes = comparison.values, comparison.axes
    finite = np.isfinite(values).all(axis=0)
    # One order for both sides, so that they differ only where the labels do.
    order = np.random.default_rng(0).permutation(values.shape[1])

    def points(mask: Mask) -> Floats:
        return values[:, order[(mask & finite)[order]][:_MOST_POINTS]]

    drawn = {population.path: population.plot_axes for population in model.populations}
    plots = defaultdict(list)
    for path in comparison.available:
        # A gate on one channel borrows a second from the nearest gate above it.
        lineage = (path[:depth] for depth in range(len(path), 0, -1)) if drawn[path] else ()
        pair = list(dict.fromkeys(axis for node in lineage for axis in drawn[node]))[:2]
        if len(pair) < 2:
            inside = np.logical_or(*comparison.masks(path, comparison.known(path)))
            parent = comparison.masks(path[:-1], comparison.known(path))[0]
            if not inside.any():
                continue
            pair = separating_axes(points(inside), points(parent & ~inside), pair)
        plots[path[:-1], tuple(pair)].append(path)

    def side(index: int, paths: list[PopulationPath], pair: list[int]) -> Side:
        known = comparison.known(paths[0])
        parent, *masks = (comparison.masks(p, known)[index] for p in (paths[0][:-1], *paths))
        rest = parent & ~np.logical_or.reduce(masks)
        percents = [100 * mask.sum() / parent.sum() if parent.any() else math.nan for mask in masks]
        return Side([points(mask)[pair] for mask in masks], points(rest)[pair], percents)

    return [
        GatingStep(
            some := paths[start : start + _MOST_PER_PLOT],
            [model.panel.channel_of(axes[axis]).title for axis in shown],
            [axes[axis].scale for axis in shown],
            side(0, some, list(shown)),
            side(1, some, list(shown)),
        )
        for (_, shown), paths in plots.items()
        for start in range(0, len(paths), _MOST_PER_PLOT)
    ]


def separating_axes(inside: Floats, outside: Floats, given: Sequence[int] = ()) -> list[int]:
    """Two axes on which the two sets of points overlap little, chosen one after the other."""
    both, count = np.concatenate([inside, outside], axis=1), inside.shape[1]
    if len(both) < 2 or not both.size:
        return [0, len(both) - 1]
    edges = np.linspace(np.percentile(both, 1, 1), np.percentile(both, 99, 1), _BINS - 1, axis=1)
    bins = [np.digitize(row, its_edges) for row, its_edges in zip(both, edges, strict=True)]

    def overlap(cells: Integers) -> float:
        sides = [np.bincount(part, minlength=_BINS**2) for part in (cells[:count], cells[count:])]
        return float(np.sqrt(sides[0] * sides[1]).sum())

    first = given[0] if given else min(range(len(both)), key=lambda axis: overlap(bins[axis]))
    others = (axis for axis in range(len(both)) if axis != first)
    pair = [first, min(others, key=lambda axis: overlap(bins[first] * _BINS + bins[axis]))]
    return pair if given else sorted(pair)
