"""Manual and predicted gating side by side, as in Rothwell's Figure 7."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mudflow.core.short_names import shortened
from mudflow.core.tree import path_text
from mudflow.evaluation.steps import GatingStep, Side
from mudflow.plots.chart import HEADER, KEY_INDENT, TEXT_SIZE, Chart, Panel, Text
from mudflow.plots.dot_panels import Layer, dot_panel
from mudflow.plots.style import REST, colour

_STEPS_PER_ROW = 3
_STEP_INCHES, _SIDE_INCHES, _PITCH_INCHES, _LINE_INCHES = 4.7, 1.8, 2.0, 0.16


def side_by_side(
    steps: Sequence[GatingStep], names: Mapping[str, str], title: str, caption: str
) -> Chart:
    columns = min(_STEPS_PER_ROW, max(2, math.ceil(math.sqrt(len(steps) / 2))))
    rows = [steps[start : start + columns] for start in range(0, len(steps), columns)]
    panels, texts, top = list[Panel](), list[Text](), HEADER
    for row in rows:
        for column, step in enumerate(row):
            corner = _STEP_INCHES * column + 0.65, top + 0.4
            panels += _panels(step, *corner)
            texts += _texts(step, names, *corner)
        top += 2.85 + _LINE_INCHES * max(len(step.populations) for step in row)
    return Chart(title, caption, _STEP_INCHES * columns, top, panels, texts)


def _panels(step: GatingStep, left: float, top: float) -> list[Panel]:
    x, y = step.axes
    manual = dot_panel(left, top, _SIDE_INCHES, x, y, _layers(step.manual))
    predicted = dot_panel(left + _PITCH_INCHES, top, _SIDE_INCHES, x, y, _layers(step.predicted))
    return [manual, predicted._replace(y=predicted.y.unlabelled())]


def _texts(step: GatingStep, names: Mapping[str, str], left: float, top: float) -> list[Text]:
    parent = names.get(path_text(step.populations[0][:-1]), "all events")
    labels = [
        f"{shortened(path[-1])}: {by_hand:.3g}% and {found:.3g}%".replace("nan%", "none")
        for path, by_hand, found in zip(
            step.populations, step.manual.percents, step.predicted.percents, strict=True
        )
    ]
    beneath = top + _SIDE_INCHES + 0.52
    return [
        Text(left, top - 0.29, f"Within {parent}", TEXT_SIZE + 1, bold=True),
        Text(left, top - 0.12, "Manual", TEXT_SIZE + 1),
        Text(left + _PITCH_INCHES, top - 0.12, "Predicted", TEXT_SIZE + 1),
        *(
            Text(left + KEY_INDENT, beneath + _LINE_INCHES * at, label, dot=colour(at))
            for at, label in enumerate(labels)
        ),
    ]


def _layers(side: Side) -> list[Layer]:
    """The smallest population goes on top."""
    largest_first = np.argsort(np.negative(side.percents), kind="stable")
    return [Layer(side.rest.T, REST), *(Layer(side.dots[i].T, colour(i)) for i in largest_first)]
