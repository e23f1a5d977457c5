"""Several samples on one plot: histograms, and dot plots of two channels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from scipy import ndimage

from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.core.sample import take_rows
from mudflow.core.sampling import random_events
from mudflow.core.short_names import shortened
from mudflow.core.text import listed
from mudflow.model.result import Result
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.plots.drawing import (
    ROW_INCHES,
    add_side_key,
    distinct_colours,
    literal,
    new_figure,
    set_ticks,
    tidy,
)
from mudflow.plots.rendering import ALL_EVENTS
from mudflow.plots.wording import sample_labels
from mudflow.preprocess.axes import Axis, Projection
from mudflow.report.asking import Population, asked_axis, available

_MOST_EVENTS, _MOST_DOTS = 50_000, 60_000
_BINS = 256
_NARROWEST_BLUR_BINS = 1.5


class Clouds(NamedTuple):
    """`values` has each sample's `(axes, events)`, and `groups` what colours it."""

    title: str
    axes: list[PlotAxis]
    labels: list[str]
    groups: list[str]
    values: list[Floats]

    @property
    def colours(self) -> dict[str, str]:
        groups = dict.fromkeys(self.groups)
        return dict(zip(groups, distinct_colours(len(groups)), strict=True))


def histogram(
    results: Result | Iterable[Result],
    x: str,
    *,
    parent: Population | None = None,
    by: str | None = None,
    offset: bool = False,
) -> Figure:
    """One channel's distribution in each sample, scaled to its mode.

    Parameters
    ----------
    results : Result or iterable of Result
        Such as `ResultFolder.each_result()`.
    x : str
        A marker or a detector.
    parent : str, optional
        The population whose events are shown. By default, all events.
    by : str, optional
        Colour by this column of the sample sheet, in place of by sample.
    offset : bool
        Give each sample a line of its own, in place of overlaying them.

    Examples
    --------
    >>> figure = mudflow.figures.histogram(results.each_result(), "CD3", parent="T", by="group")
    """
    clouds = _clouds(results, [x], parent, by)
    (axis,), count, colours = clouds.axes, len(clouds.values), clouds.colours
    height = max(2.8, 0.8 + 1.5 * ROW_INCHES * count * offset)
    figure = new_figure(6 if offset else 5.2, height, clouds.title, "Each is scaled to its mode.")
    axes, edges = figure.subplots(), np.linspace(axis.low, axis.high, _BINS + 1)
    middles, order = (edges[1:] + edges[:-1]) / 2, list(colours)
    rows = sorted(range(count), key=lambda at: order.index(clouds.groups[at]))
    for row, at in enumerate(rows):
        curve, shade = _curve(clouds.values[at][0], edges), colours[clouds.groups[at]]
        base, curve = (-row, 1.4 * curve) if offset else (0, 100 * curve)
        axes.fill_between(
            middles, base, base + curve, color=shade, lw=0, alpha=0.3 if offset else 0.4 / count
        )
        axes.plot(middles, base + curve, color=shade, lw=1)
    set_ticks(axes.xaxis, axis)
    axes.set(xlim=(axis.low, axis.high), ylim=(0.9 - count, 1.5) if offset else (0, 104))
    if offset:
        axes.set_yticks(
            -np.arange(count), [literal(shortened(clouds.labels[at], 24)) for at in rows]
        )
    tidy(axes, axis.title, "" if offset else "% of mode")
    if by or (count > 1 and not offset):
        add_side_key(axes, colours)
    return figure


def overlay(
    results: Result | Iterable[Result],
    x: str,
    y: str,
    *,
    parent: Population | None = None,
    by: str | None = None,
) -> Figure:
    """Several samples' events on one dot plot, in random order so that none hides another.

    Parameters
    ----------
    results : Result or iterable of Result
        Such as `ResultFolder.each_result()`.
    x, y : str
        A marker or a detector.
    parent : str, optional
        The population whose events are shown. By default, all events.
    by : str, optional
        Colour by this column of the sample sheet, in place of by sample.
    """
    clouds = _clouds(results, [x, y], parent, by)
    most, colours = _MOST_DOTS // len(clouds.values) or 1, clouds.colours
    shown = [each[:, random_events(each.shape[1], most)] for each in clouds.values]
    shades = to_rgba_array([colours[group] for group in clouds.groups])
    shades = np.repeat(shades, [each.shape[1] for each in shown], axis=0)
    order = np.random.default_rng(0).permutation(len(shades))
    figure = new_figure(5.4, 3.9, clouds.title, f"Up to {most:,} events a sample.")
    axes, (across, up) = figure.subplots(), clouds.axes
    # Events off the scale pile up on its edge, as on a cytometer.
    points = np.clip(np.hstack(shown).T[order], (across.low, up.low), (across.high, up.high))
    axes.scatter(points[:, 0], points[:, 1], 1.2, shades[order], lw=0, rasterized=True)
    set_ticks(axes.xaxis, across)
    set_ticks(axes.yaxis, up)
    axes.set(xlim=(across.low, across.high), ylim=(up.low, up.high), box_aspect=1)
    tidy(axes, across.title, up.title)
    add_side_key(axes, colours)
    return figure


def _curve(values: Floats, edges: Floats) -> Floats:
    """Smoothed more where there are few events."""
    counts = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0].astype(float)
    if not counts.any():
        return counts
    spread = np.ptp(np.percentile(values, [25, 75])) / (edges[1] - edges[0])
    blur = np.clip(0.25 * spread * len(values) ** -0.2, _NARROWEST_BLUR_BINS, _BINS)
    smooth: Floats = ndimage.gaussian_filter1d(counts, blur, mode="constant")
    return np.asarray(smooth / smooth.max())


def _clouds(
    results: Result | Iterable[Result],
    names: Sequence[str],
    parent: Population | None,
    by: str | None,
) -> Clouds:
    """Every sample is on the first one's scales. Each result is let go once it is read."""
    first: list[tuple[Axis, str]] = []
    samples, groups, values, title = [], [], [], ALL_EVENTS
    for result in [results] if isinstance(results, Result) else results:
        own = [asked_axis(result, name) for name in names]
        first = first or own
        pairs = zip(own, first, strict=True)
        axes = [
            msgspec.structs.replace(axis, scale=shared.scale) for (axis, _), (shared, _) in pairs
        ]
        if by and by not in result.source.info:
            columns = listed(result.source.info) or "none"
            raise InputError(f"{result.name} has no {by!r} in the sample sheet. It has: {columns}.")
        title = ALL_EVENTS if parent is None else available(result, parent)[-1]
        events = np.flatnonzero(result.analysed if parent is None else result.mask(parent))
        rows = take_rows(result.sample, events[random_events(len(events), _MOST_EVENTS)])
        scaled = Projection(result.sample, axes, result.spillover).scaled(rows)
        samples.append(result.name)
        groups.append(result.source.info[by] if by else "")
        values.append(scaled[:, np.isfinite(scaled).all(axis=0)])
    if not values:
        raise InputError("There are no results to draw.")
    shown = [
        PlotAxis(label, axis.scale, *room_for(each[at] for each in values))
        for at, (axis, label) in enumerate(first)
    ]
    labels = list(sample_labels(samples))
    return Clouds(title, shown, labels, groups if by else labels, values)
