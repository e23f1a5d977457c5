"""The report's plots as Matplotlib figures."""

from __future__ import annotations

import io
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from PIL import Image

from mudflow.assay.outcome import Plot
from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.core.short_names import short_names, shortened
from mudflow.core.text import counted
from mudflow.core.tree import ROOT, PopulationPath, path_text
from mudflow.plots import rendering
from mudflow.plots.drawing import (
    ROW_INCHES,
    TEXT_SIZE,
    key_dot,
    literal,
    name_rows,
    new_figure,
    set_ticks,
    tidy,
)
from mudflow.plots.frequencies import spreads
from mudflow.plots.outlines import Line
from mudflow.plots.rendering import ALL_EVENTS, RenderedPlot
from mudflow.plots.style import FLAGGED, GREY, INK, TRAINING_BAND, colour
from mudflow.plots.wording import FEWEST_TO_QUANTIFY, percent, sample_labels
from mudflow.report.asking import Population, asked_axis, available
from mudflow.report.overlays import histogram, overlay
from mudflow.report.umaps import umap

if TYPE_CHECKING:
    from mudflow.model.result import Result

__all__ = [
    "frequency_figure",
    "gate_sheet",
    "gating_figure",
    "histogram",
    "overlay",
    "plot",
    "umap",
]

_PIXELS = 480
_SIDE_INCHES, _MARGIN_INCHES, _LINE_INCHES = 2.0, 0.8, 0.155
_MOST_COLUMNS = 5
_CAPTION = f"Percent of parent. \N{DAGGER} Under {FEWEST_TO_QUANTIFY} events."


def gating_figure(result: Result) -> Figure:
    """One sample's gating sequence: a plot per gate, on its parent's events."""
    shown = rendering.sample_plots(result, pixels=_PIXELS).rendered
    return _grid([(rendered.title, rendered) for rendered in shown], result.name, _CAPTION)


def plot(
    result: Result,
    x: str,
    y: str,
    *,
    parent: Population | None = None,
    populations: Iterable[Population] | str = (),
) -> Figure:
    """Any two channels of a sample, compensated and on the model's scales.

    Parameters
    ----------
    x, y : str
        A marker or a detector.
    parent : str, optional
        The population whose events are shown. By default, all events.
    populations : list of str, optional
        Those to colour. By default, the plot is in pseudocolour.

    Returns
    -------
    Figure
    """
    within = ROOT if parent is None else available(result, parent)
    wanted = [populations] if isinstance(populations, str) else populations
    (across, x_title), (up, y_title) = asked_axis(result, x), asked_axis(result, y)
    paths = tuple(available(result, each) for each in wanted)
    title = within[-1] if within else ALL_EVENTS
    view = rendering.asked_view(result, Plot(title, (within,), across, up, x_title, y_title, paths))
    (rendered,) = rendering.draw(result, [view], _PIXELS)
    caption = counted(rendered.events, "event")
    return _grid([(title, rendered)], shortened(result.name), caption, side=3.2)


def gate_sheet(results: Iterable[Result], population: Population) -> Figure:
    """One gate in every sample. `results` may be a generator: each is let go once it is drawn."""
    names, shown, path = [], [], ROOT
    for result in results:
        path = available(result, population)
        every = (*rendering.gating_views(result), *rendering.time_view(result))
        views = [view for view in every if path in view.colours]
        (rendered,) = rendering.draw(result, views or _no_plot(path), _PIXELS)
        names.append(result.name)
        shown.append(rendered)
    if not shown:
        raise InputError("There are no results to draw.")
    title = f"{path[-1]}, within {path[-2] if path[1:] else ALL_EVENTS.lower()}"
    headed = list(zip(sample_labels(names), shown, strict=True))
    return _grid(headed, shortened(title, 50), _CAPTION)


def frequency_figure(results: Iterable[Result]) -> Figure:
    """Every population's percent of parent, a dot per sample, beside its range in training."""
    percents, flagged, model = [], [], None
    for result in results:
        if model and result.tree.paths != model.tree.paths:
            raise InputError(f"{result.name} has other populations than the results before it.")
        model, counts = rendering.model_of(result), result.counts
        percents.append(
            [
                100 * counts[path] / counts[path[:-1]]
                if path in counts and counts.get(path[:-1])
                else None
                for path in model.tree
            ]
        )
        flagged.append(bool(result.review.reasons))
    if model is None:
        raise InputError("There are no results to draw.")
    rows = spreads(model, percents)
    height = 0.9 + ROW_INCHES * max(len(rows), 4)
    figure = new_figure(8, height, "Frequencies", f"{counted(len(percents), 'sample')}.")
    axes = figure.subplots()
    for row, spread in enumerate(rows):
        if spread.training:
            low, high = spread.training
            axes.barh(row, high - low, 0.8, low, color=TRAINING_BAND, edgecolor=TRAINING_BAND)
        dots = spread.dots()
        x, y = [dot.percent for dot in dots], [row + (dot.across - 0.5) / 2 for dot in dots]
        shades = [FLAGGED if flagged[dot.sample] else colour(0) for dot in dots]
        axes.scatter(x, y, 13, shades, alpha=0.8, lw=0, clip_on=False)
    axes.set_xscale("symlog", linthresh=0.1, linscale=0.5)
    axes.set_xticks([0, 0.1, 1, 10, 100], ["0", "0.1", "1", "10", "100"])
    axes.set_xlim(0, 100)
    name_rows(axes, list(short_names(model.tree).values()))
    tidy(axes, "% of parent", grid="x")
    keys = [key_dot(colour(0)), key_dot(FLAGGED), Patch(color=TRAINING_BAND)]
    labels = ["Pass", "Review", "Training samples"]
    look = {"fontsize": TEXT_SIZE, "frameon": False, "ncols": 3}
    axes.legend(keys, labels, loc="lower left", bbox_to_anchor=(0, 1), **look)
    return figure


def _grid(
    shown: Sequence[tuple[str, RenderedPlot]], title: str, caption: str, side: float = _SIDE_INCHES
) -> Figure:
    """Placed by hand, in inches: automatic layout of so many plots is slow, and squeezes them."""
    columns = min(len(shown), _MOST_COLUMNS, max(4, math.ceil(math.sqrt(len(shown))))) or 1
    rows = [shown[start : start + columns] for start in range(0, len(shown), columns)]
    pitch = side + _MARGIN_INCHES
    lines = (max(len(rendered.populations) for _, rendered in row) for row in rows)
    heights = [pitch + 0.1 + _LINE_INCHES * count for count in lines]
    figure = new_figure(pitch * columns + 0.2, sum(heights), title, caption)
    figure.set_layout_engine("none")
    width, height = figure.get_size_inches()
    for row, plots in enumerate(rows):
        bottom = sum(heights[row:]) - side - 0.28
        for column, (heading, rendered) in enumerate(plots):
            left = pitch * column + 0.7
            axes = figure.add_axes((left / width, bottom / height, side / width, side / height))
            _draw_plot(axes, rendered, heading, side)
    return figure


def _draw_plot(axes: Axes, rendered: RenderedPlot, heading: str, side: float) -> None:
    x, y = rendered.x, rendered.y
    picture = np.asarray(Image.open(io.BytesIO(rendered.png)).convert("RGB"))
    axes.imshow(picture, extent=(x.low, x.high, y.low, y.high), aspect="auto")

    def positions(line: Line) -> Floats:
        return np.add(np.multiply(line, (x.high - x.low, y.high - y.low)), (x.low, y.low))

    for each in rendered.populations:
        if each.outline:
            edge = each.colour if rendered.kind == "assay" else INK
            axes.add_patch(Polygon(positions(each.outline), fill=False, edgecolor=edge, lw=0.7))
    if rendered.rate:
        axes.plot(*positions(rendered.rate).T, color=INK, lw=0.7)
    set_ticks(axes.xaxis, x)
    set_ticks(axes.yaxis, y)
    axes.set(xlim=(x.low, x.high), ylim=(y.low, y.high))
    tidy(axes, shortened(x.title, 32), shortened(y.title, 32), shortened(heading, 30))
    axes.spines[:].set(visible=True, color=GREY)
    axes.tick_params(labelsize=TEXT_SIZE - 1)
    labels = [
        literal(f"{shortened(each.path[-1], 26)}: {percent(rendered.percent(each))}")
        + ("%" if rendered.events else "")
        + (" \N{DAGGER}" if each.count < FEWEST_TO_QUANTIFY else "")
        for each in rendered.populations
    ]
    if labels:
        dots = [key_dot(each.colour) for each in rendered.populations]
        look = {"fontsize": TEXT_SIZE, "frameon": False, "handletextpad": 0, "labelspacing": 0.3}
        corner = (-0.15 / side, -0.38 / side)
        axes.legend(dots, labels, loc="upper left", bbox_to_anchor=corner, **look)


def _no_plot(path: PopulationPath) -> list[rendering.View]:
    raise InputError(f"{path_text(path)} is a Time gate, and the sample has no Time channel.")
