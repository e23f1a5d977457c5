"""A `Chart` as a Matplotlib figure, with an `Axes` for each panel."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from mudflow.plots.chart import (
    HEADER,
    KEY_DOT,
    KEY_INDENT,
    Bar,
    Cells,
    Chart,
    Dots,
    Line,
    Markers,
    Panel,
    Ruler,
    Text,
)
from mudflow.plots.drawing import literal, new_figure, tidy


def as_figure(chart: Chart) -> Figure:
    width, height = chart.size
    figure = new_figure(width, height - HEADER, chart.title, chart.caption)
    figure.set_layout_engine("none")
    for panel in chart.panels:
        corner = panel.left / width, 1 - (panel.top + panel.height) / height
        _draw(figure.add_axes((*corner, panel.width / width, panel.height / height)), panel)
    for text in chart.texts:
        up = 1 - text.y / height
        figure.text(text.x / width, up, literal(text.text), **_look(text))
        if text.dot:
            across = (text.x - KEY_INDENT + KEY_DOT / 144) / width
            figure.add_artist(Line2D([across], [up], color=text.dot, marker=text.shape, ms=KEY_DOT))
    return figure


def _draw(axes: Axes, panel: Panel) -> None:
    x, y = panel.x, panel.y
    for mark in panel.marks:
        match mark:
            case Dots(points, colour, size):
                axes.plot(*points.T, "o", color=colour, ms=size, mew=0, zorder=0, rasterized=True)
            case Markers(points, colour, size, shape, opacity):
                axes.plot(*points.T, shape, color=colour, ms=size, mew=0, alpha=opacity)
            case Line(points, colour, size):
                axes.plot(*points.T, color=colour, lw=size)
            case Bar(across, up, colour):
                axes.fill_between(across, *up, color=colour, lw=0)
            case Cells(colours):
                extent = x.low, x.high, y.low, y.high
                axes.imshow(colours, aspect="auto", extent=extent, interpolation="nearest")
            case Text():
                halo = [withStroke(linewidth=2.2, foreground="white")]
                axes.text(mark.x, mark.y, literal(mark.text), path_effects=halo, **_look(mark))
    tidy(axes, x.title, y.title, grid=panel.grid)
    _set_ticks(axes.xaxis, x)
    _set_ticks(axes.yaxis, y)
    axes.set(xlim=(x.low, x.high), ylim=(y.low, y.high))


def _set_ticks(axis: Axis, ruler: Ruler) -> None:
    major, minor = ([t for t in ruler.ticks if t.major == wanted] for wanted in (True, False))
    labels = [
        rf"$\mathdefault{{{t.text}^{{{t.power}}}}}$" if t.power else literal(t.text) for t in major
    ]
    span = ruler.high - ruler.low
    axis.set_ticks([ruler.low + span * t.place for t in major], labels, rotation=90 * ruler.upright)
    axis.set_ticks([ruler.low + span * t.place for t in minor], minor=True)


def _look(text: Text) -> dict[str, Any]:
    return {
        "size": text.size,
        "color": text.colour,
        "weight": "bold" if text.bold else "normal",
        "ha": ("left", "center", "right")[round(2 * text.align)],
        "va": "center",
    }
