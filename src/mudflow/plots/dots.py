"""Two-channel dot plots, with a colour per set of events."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mudflow.core.arrays import Floats
from mudflow.core.short_names import shortened
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.plots.drawing import TEXT_SIZE, add_key, literal, new_figure, set_ticks, tidy
from mudflow.plots.style import INK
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


def draw_dots(axes: Axes, x: PlotAxis, y: PlotAxis, layers: Sequence[Layer]) -> None:
    """Events off the scale pile up on its edge."""
    for points, colour in layers:
        across, up = np.clip(points, (x.low, y.low), (x.high, y.high)).T
        size = np.interp(len(points), [20, 400, 3000], [2, 1.3, 0.9])
        axes.plot(across, up, "o", color=colour, ms=size, mew=0, alpha=0.8, rasterized=True)
    set_ticks(axes.xaxis, x)
    set_ticks(axes.yaxis, y)
    axes.set(xlim=(x.low, x.high), ylim=(y.low, y.high))
    tidy(axes, shortened(x.title, 30), shortened(y.title, 30))
    axes.tick_params(labelsize=TEXT_SIZE)


def dot_plot_grid(
    plots: Sequence[DotPlot], title: str, caption: str, key: Mapping[str, str] | None = None
) -> Figure:
    """Each plot's range holds all of its layers. `key` names colours."""
    rows = math.ceil(len(plots) / _MOST_COLUMNS)
    columns = max(math.ceil(len(plots) / rows), _FEWEST_COLUMNS)
    across, foot = _SIDE_INCHES + _MARGIN_INCHES, _KEY_INCHES if key else 0
    down = across + _LINE_INCHES * max(len(plot.heading) - 1 for plot in plots)
    figure = new_figure(across * columns + 0.1, down * rows + foot, title, caption)
    # Placed by hand, in inches: automatic layout of so many plots is slow.
    figure.set_layout_engine("none")
    width, height = figure.get_size_inches()
    for place, plot in enumerate(plots):
        row, column = divmod(place, columns)
        left, bottom = across * column + 0.62, down * (rows - 1 - row) + foot + 0.47
        box = left / width, bottom / height, _SIDE_INCHES / width, _SIDE_INCHES / height
        x, y = (
            PlotAxis(name, scale, *room_for(layer.points[:, at] for layer in plot.layers))
            for at, (name, scale) in enumerate(zip(plot.titles, plot.scales, strict=True))
        )
        draw_dots(axes := figure.add_axes(box), x, y, plot.layers)
        axes.set_title("\n".join(map(literal, plot.heading)), size=TEXT_SIZE, color=INK, loc="left")
    if key:
        add_key(figure, key)
    return figure
