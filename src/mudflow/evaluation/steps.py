"""The plots of a sample's gating sequence, manual and predicted, as points ready to draw."""

import math
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.tree import PopulationPath
from mudflow.evaluation.comparison import Comparison
from mudflow.model.model import Model
from mudflow.plots.axis import PlotAxis
from mudflow.plots.layout import layout_of

_MOST_POINTS = 4_000


@dataclass(frozen=True)
class Side:
    """`(2, points)` for each population, and for the `rest` of their parent."""

    dots: list[Floats]
    rest: Floats
    percents: list[float]


@dataclass(frozen=True)
class GatingStep:
    """Siblings that are shown on the same two axes."""

    populations: list[PopulationPath]
    axes: list[PlotAxis]
    manual: Side
    predicted: Side


def gating_steps(comparison: Comparison, model: Model) -> list[GatingStep]:
    """The plots that a report of this model has, for the populations that were compared."""
    values = comparison.values
    finite = np.isfinite(values).all(axis=0)
    # One order for both sides, so that they differ only where the labels do.
    order = np.random.default_rng(0).permutation(values.shape[1])

    def points(mask: Mask) -> Floats:
        return values[:, order[(mask & finite)[order]][:_MOST_POINTS]]

    def side(index: int, paths: list[PopulationPath], pair: list[int]) -> Side:
        known = comparison.known(paths[0])
        parent, *masks = (comparison.masks(p, known)[index] for p in (paths[0][:-1], *paths))
        rest = parent & ~np.logical_or.reduce(masks)
        percents = [100 * mask.sum() / parent.sum() if parent.any() else math.nan for mask in masks]
        return Side([points(mask)[pair] for mask in masks], points(rest)[pair], percents)

    layout = layout_of(model)
    return [
        GatingStep(
            paths,
            [layout.axes[axis] for axis in step.pair],
            side(0, paths, list(step.pair)),
            side(1, paths, list(step.pair)),
        )
        for step in layout.steps
        if (paths := [path for path in step.populations if path in comparison.available])
    ]
