"""Manual and predicted gating side by side, as in Rothwell's Figure 7."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from mudflow.core.arrays import Floats
from mudflow.core.tree import path_text
from mudflow.evaluation.figures.style import (
    TEXT_SIZE,
    colour,
    literal,
    new_figure,
    tidy,
)
from mudflow.evaluation.names import shortened
from mudflow.evaluation.steps import GatingStep, Side
from mudflow.preprocess.scales import Linear, Scale

_STEPS_PER_ROW = 3
_REST = "#b8b8b8"
_TICK_GAP = 0.15


def side_by_side(
    steps: Sequence[GatingStep], names: Mapping[str, str], title: str, caption: str
) -> Figure:
    columns = min(_STEPS_PER_ROW, max(2, math.ceil(math.sqrt(len(steps) / 2))))
    rows = [steps[start : start + columns] for start in range(0, len(steps), columns)]
    # Placed by hand, in inches: automatic layout of so many plots is slow, and squeezes them.
    heights = [2.85 + 0.16 * max(len(step.populations) for step in row) for row in rows]
    figure = new_figure(4.7 * columns, sum(heights), title, caption)
    figure.set_layout_engine("none")
    width, height = figure.get_size_inches()
    for row, row_steps in enumerate(rows):
        bottom = sum(heights[row:]) - 2.2
        for column, step in enumerate(row_steps):
            left = 4.7 * column + 0.65
            manual, predicted = (
                figure.add_axes((x / width, bottom / height, 1.8 / width, 1.8 / height))
                for x in (left, left + 2)
            )
            _draw_step(manual, predicted, step, names)
    return figure


def _draw_step(manual: Axes, predicted: Axes, step: GatingStep, names: Mapping[str, str]) -> None:
    clouds = [*step.manual.clouds, step.manual.rest, *step.predicted.clouds]
    limits = [_limits([cloud[axis] for cloud in clouds if cloud.size]) for axis in (0, 1)]
    x, y = (shortened(title, 30) for title in step.titles)
    for axes, side, title in (
        (manual, step.manual, "Manual"),
        (predicted, step.predicted, "Predicted"),
    ):
        _draw_side(axes, side, limits)
        for axis, scale, span in zip((axes.xaxis, axes.yaxis), step.scales, limits, strict=True):
            _tick_in_own_units(axis, scale, *span)
        axes.set(xlim=limits[0], ylim=limits[1])
        tidy(axes, x, y if axes is manual else "", title)
        axes.tick_params(labelsize=TEXT_SIZE - 1)
    predicted.tick_params(labelleft=False)
    parent = names.get(path_text(step.populations[0][:-1]), "all events")
    heading = {"size": TEXT_SIZE + 1, "weight": "bold"}
    manual.text(0, 1.14, literal(f"Within {parent}"), heading, transform=manual.transAxes)
    labels = [
        literal(f"{shortened(path[-1])}: {by_hand:.3g}% and {found:.3g}%".replace("nan%", "none"))
        for path, by_hand, found in zip(
            step.populations, step.manual.percents, step.predicted.percents, strict=True
        )
    ]
    dots = [Line2D([], [], color=colour(i), marker="o", ms=4, lw=0) for i in range(len(labels))]
    look = {"fontsize": TEXT_SIZE, "frameon": False, "handletextpad": 0, "labelspacing": 0.3}
    manual.legend(dots, labels, loc="upper left", bbox_to_anchor=(-0.12, -0.2), **look)


def _draw_side(axes: Axes, side: Side, limits: Sequence[tuple[float, float]]) -> None:
    """The smallest population goes on top. Events off the scale pile up on its edge."""
    largest_first = np.argsort(np.negative(side.percents), kind="stable")
    layers = [(side.rest, _REST), *((side.clouds[i], colour(i)) for i in largest_first)]
    for points, shade in layers:
        x, y = (np.clip(values, *span) for values, span in zip(points, limits, strict=True))
        size = np.interp(len(x), [20, 400, 3000], [2, 1.3, 0.9])
        axes.plot(x, y, "o", color=shade, ms=size, mew=0, alpha=0.8, rasterized=True)


def _limits(clouds: Sequence[Floats]) -> tuple[float, float]:
    """Room for nearly all of each population, however small."""
    ends = np.array([np.percentile(cloud, [0.2, 99.8]) for cloud in clouds] or [np.arange(2.0)])
    low, high = ends.min(), ends.max()
    margin = 0.05 * (high - low) or 0.5
    return float(low - margin), float(high + margin)


def _tick_in_own_units(axis: Axis, scale: Scale, low: float, high: float) -> None:
    """Round numbers on a linear scale. Otherwise zero and powers of ten first, as room allows."""
    if isinstance(scale, Linear):
        ends = scale.inverse(np.array([low, high]))
        rounds = [np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*ends))]
    else:
        decades = np.outer(10.0 ** np.arange(9, -3, -1), [1, -1]).ravel()
        rounds = [np.append(0, decades), 5 * decades, 2 * decades]
    ticks: dict[float, float] = {}
    for values in rounds:
        with np.errstate(all="ignore"):
            places = scale.forward(values)
            # A scale that is clamped puts everything beyond its ends in one place.
            true = np.isclose(scale.inverse(places), values, rtol=0.01, atol=1e-3)
        for place, value in zip(places[true], values[true], strict=True):
            clear = all(abs(place - other) > _TICK_GAP * (high - low) for other in ticks)
            if 0.03 < (place - low) / (high - low) < 0.97 and clear:
                ticks[place] = value
        if len(ticks) > 2:
            break
    spell = EngFormatter(sep="", usetex=False, useMathText=False).format_eng
    axis.set_ticks(list(ticks), [spell(v) if abs(v) >= 1 else f"{v:.3g}" for v in ticks.values()])
