"""Manual and predicted gating side by side, as in Rothwell's Figure 7."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mudflow.core.short_names import shortened
from mudflow.core.tree import path_text
from mudflow.evaluation.steps import GatingStep, Side
from mudflow.plots.dots import Layer, draw_dots
from mudflow.plots.drawing import TEXT_SIZE, key_dot, literal, new_figure
from mudflow.plots.style import INK, REST, colour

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
    for axes, side, title in (
        (manual, step.manual, "Manual"),
        (predicted, step.predicted, "Predicted"),
    ):
        draw_dots(axes, step.axes[0], step.axes[1], _layers(side))
        axes.set_title(title, size=TEXT_SIZE + 1, color=INK, loc="left")
    predicted.set_ylabel("")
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


def _layers(side: Side) -> list[Layer]:
    """The smallest population goes on top."""
    largest_first = np.argsort(np.negative(side.percents), kind="stable")
    return [Layer(side.rest.T, REST), *(Layer(side.dots[i].T, colour(i)) for i in largest_first)]
