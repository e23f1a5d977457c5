"""Two-channel dot plots, with a colour per set of events."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.plots.chart import HEADER, Chart, Dots, Panel, Ruler, Text, key_line
from mudflow.preprocess.scales import Scale

_MOST_COLUMNS, _FEWEST_COLUMNS = 5, 3
_SIDE_INCHES, _MARGIN_INCHES, _LINE_INCHES, _KEY_INCHES = 2.0, 0.75, 0.15, 0.25


class Layer(NamedTuple):
    """`points` is `(events, 2)`, on the axes' scales."""

    points: Floats
    colour: str


class DotPlot(NamedTuple):
    """`heading` has a text per line. Later layers lie on top."""

    heading: Sequence[str]
    titles: Sequence[str]
    scales: Sequence[Scale]
    layers: Sequence[Layer]


def dot_panel(
    left: float, top: float, side: float, x: PlotAxis, y: PlotAxis, layers: Sequence[Layer]
) -> Panel:
    """Events off the scale pile up on its edge."""
    marks = [
        Dots(
            np.clip(points, (x.low, y.low), (x.high, y.high)),
            colour,
            float(np.interp(len(points), [20, 400, 3000], [2, 1.2, 0.8])),
        )
        for points, colour in layers
    ]
    return Panel(left, top, side, side, Ruler.of(x), Ruler.of(y), marks)


def dot_plot_grid(
    plots: Sequence[DotPlot], title: str, caption: str, key: Mapping[str, str] | None = None
) -> Chart:
    """Each plot's range holds all of its layers. `key` names colours."""
    rows = math.ceil(len(plots) / _MOST_COLUMNS)
    columns = max(math.ceil(len(plots) / rows), _FEWEST_COLUMNS)
    across = _SIDE_INCHES + _MARGIN_INCHES
    down = across + _LINE_INCHES * max(len(plot.heading) - 1 for plot in plots)
    width, height = across * columns + 0.1, HEADER + down * rows + _KEY_INCHES * bool(key)
    panels, texts = [], key_line(key or {}, width / 2, height - 0.16)
    for place, plot in enumerate(plots):
        row, column = divmod(place, columns)
        left, top = across * column + 0.62, HEADER + down * (row + 1) - 0.47 - _SIDE_INCHES
        x, y = (
            PlotAxis(name, scale, *room_for(layer.points[:, at] for layer in plot.layers))
            for at, (name, scale) in enumerate(zip(plot.titles, plot.scales, strict=True))
        )
        panels.append(dot_panel(left, top, _SIDE_INCHES, x, y, plot.layers))
        lines = enumerate(reversed(plot.heading))
        texts += [Text(left, top - 0.12 - _LINE_INCHES * up, line) for up, line in lines]
    return Chart(title, caption, width, height, panels, texts)
