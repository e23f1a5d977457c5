"""Plots that a reviewer asks for: any two channels, the same in training, and a drawn selection."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mudflow.assay.outcome import Plot
from mudflow.core.arrays import Mask
from mudflow.core.channels import Role
from mudflow.core.errors import InputError
from mudflow.core.parallel import tiles
from mudflow.core.tree import PopulationPath
from mudflow.gates.shapes import Polygon
from mudflow.plots import rendering
from mudflow.plots.layout import layout_of
from mudflow.plots.outlines import Line
from mudflow.plots.rendering import RenderedPlot, View
from mudflow.preprocess.auto_scale import choose_scales
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.panel import unmixed_channels

if TYPE_CHECKING:
    from mudflow.model.result import Result


class Choice(NamedTuple):
    """An axis that a sample can be plotted on. Samples share a `key`, however they name it."""

    key: str
    title: str
    axis: Axis


def axis_choices(result: Result) -> list[Choice]:
    """The model's axes, then the sample's other channels."""
    model, prepared = rendering.model_of(result), result.prepared
    choices = [
        Choice(f"model-{at}", shown.title, prepared.own_axis(axis))
        for at, (axis, shown) in enumerate(
            zip(model.panel.axes, layout_of(model).axes, strict=True)
        )
        if axis.detector in prepared.matched
    ]
    known = {choice.axis.detector for choice in choices if not choice.axis.ratio}
    every = unmixed_channels(result.sample, result.spillover)
    others = [channel for channel in every if channel.detector not in known]
    # Scales are judged with all the channels in view. A spectral dye is in no column of the file.
    own = [c.detector for c in every if c in result.sample.channels and c.role != Role.TIME]
    unscaled = any(channel.stained for channel in others) and result.sample.event_count
    scales = dict(zip(own, choose_scales([result.sample], own), strict=True)) if unscaled else {}
    for channel in others:
        axis = Axis(channel.detector, channel.stained or channel.compensated)
        if channel.stained and channel.detector in scales:
            axis = Axis(axis.detector, True, scales[channel.detector])
        choices.append(Choice(f"file-{channel.detector}", channel.title, axis))
    return choices


def free_view(result: Result, parent: PopulationPath, x: Choice, y: Choice) -> View:
    """A population's events, coloured by its children. A gate drawn on these axes is outlined."""
    title = parent[-1] if parent else rendering.ALL_EVENTS
    children = result.tree.children(parent)
    plot = Plot(title, (parent,), x.axis, y.axis, x.title, y.title, children)
    return replace(rendering.asked_view(result, plot), outlines=dict(_outlines(result, plot)))


def _outlines(result: Result, plot: Plot) -> Iterator[tuple[PopulationPath, Line]]:
    for view in rendering.gating_views(result):
        if view.parents == plot.parents and set(view.axes) == {plot.x, plot.y}:
            turned = view.axes[0] != plot.x
            for path, line in view.outlines.items():
                yield path, tuple((b, a) for a, b in line) if turned else line


def training_twin(
    result: Result, view: View, rendered: RenderedPlot, sample: int | None, pixels: int
) -> RenderedPlot | None:
    """`rendered` as one training sample has it, or all of them. None if the model lacks an axis."""
    model, prepared = rendering.model_of(result), result.prepared
    columns = {
        prepared.own_axis(axis): at
        for at, axis in enumerate(model.panel.axes[: model.reference.values.shape[1]])
        if axis.detector in prepared.matched
    }
    if not set(view.axes) <= columns.keys():
        return None
    # The sample's outlines may have moved, and the training events keep their manual labels.
    same_frame = replace(view, shown_as=(rendered.x, rendered.y), outlines={})
    pair = columns[view.axes[0]], columns[view.axes[1]]
    return rendering.training_plot(model, same_frame, pair, pixels, sample)


def events_within(result: Result, view: View, corners: Sequence[tuple[float, float]]) -> Mask:
    """The plot's events, drawn or not, inside a polygon whose corners are places on it.

    Events off the scale count where they are shown: on its edge.
    """
    try:
        polygon = Polygon(tuple(corners))
    except ValueError as fault:
        raise InputError(f"Cannot use this outline: {fault}. Draw it again.") from None
    x, y = view.shown_as
    if not (x.high > x.low and y.high > y.low):
        (rendered,) = rendering.draw(result, [view])
        x, y = rendered.x, rendered.y
    projection = Projection(result.sample, view.axes, result.spillover)
    inside = np.zeros(result.sample.event_count, bool)
    for tile in tiles(len(inside)):
        across, up = projection.scaled(result.sample.read_rows(tile.start, tile.stop))
        inside[tile] = polygon.contains(np.clip([x.places(across), y.places(up)], 0, 1))
    if all(view.parents):
        inside &= np.logical_or.reduce([result.mask(path) for path in view.parents])
    return inside
