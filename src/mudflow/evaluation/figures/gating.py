"""Manual and predicted gating side by side, as in Rothwell's Figure 7."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mudflow.core.short_names import shortened
from mudflow.core.tree import path_text
from mudflow.evaluation.steps import GatingStep, Side
from mudflow.plots.drawing import TEXT_SIZE, key_dot, literal, new_figure, set_ticks, tidy
from mudflow.plots.style import REST, colour

_STEPS_PER_ROW = 3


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
    limits = [(axis.low, axis.high) for axis in step.axes]
    x, y = (shortened(axis.title, 30) for axis in step.axes)
    for axes, side, title in (
        (manual, step.manual, "Manual"),
        (predicted, step.predicted, "Predicted"),
    ):
        _draw_side(axes, side, limits)
        set_ticks(axes.xaxis, step.axes[0])
        set_ticks(axes.yaxis, step.axes[1])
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
    dots = [key_dot(colour(i)) for i in range(len(labels))]
    look = {"fontsize": TEXT_SIZE, "frameon": False, "handletextpad": 0, "labelspacing": 0.3}
    manual.legend(dots, labels, loc="upper left", bbox_to_anchor=(-0.12, -0.2), **look)


def _draw_side(axes: Axes, side: Side, limits: Sequence[tuple[float, float]]) -> None:
    """The smallest population goes on top. Events off the scale pile up on its edge."""
    largest_first = np.argsort(np.negative(side.percents), kind="stable")
    layers = [(side.rest, REST), *((side.dots[i], colour(i)) for i in largest_first)]
    for points, shade in layers:
        x, y = (np.clip(values, *span) for values, span in zip(points, limits, strict=True))
        size = np.interp(len(x), [20, 400, 3000], [2, 1.3, 0.9])
        axes.plot(x, y, "o", color=shade, ms=size, mew=0, alpha=0.8, rasterized=True)
