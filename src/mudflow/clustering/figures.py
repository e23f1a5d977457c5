"""The figures of a clustering: a map, a marker heat map, and a plot of each cluster."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from scipy.cluster.hierarchy import leaves_list, linkage

from mudflow.clustering.describe import Cluster
from mudflow.clustering.outcome import Clustering
from mudflow.clustering.phenotype import marker_names
from mudflow.core.sampling import random_events, spaced
from mudflow.core.short_names import shortened
from mudflow.core.text import counted
from mudflow.numerics.umap import embed
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.plots.drawing import (
    ROW_INCHES,
    TEXT_SIZE,
    literal,
    name_rows,
    new_figure,
    set_ticks,
    tidy,
)
from mudflow.plots.style import COLOURS, INK

_PALE = "#d3d6db"
_MORE_COLOURS = (
    "#b5bd00",
    "#e7298a",
    *(to_hex(colormaps["tab20b"](at)) for at in (0, 4, 12, 2, 10, 14, 18, 6, 8, 16)),
)
_MAPPED_EVENTS, _FEWEST_MAPPED = 20_000, 30
_MOST_ROWS, _MOST_PLOTS, _PLOTS_PER_ROW = 60, 20, 5


def shade(number: int) -> str:
    shades = (*COLOURS, *_MORE_COLOURS)
    return shades[(number - 1) % len(shades)] if number else _PALE


def draw_figures(found: Clustering) -> dict[str, Figure]:
    if not found.clusters:
        return {}
    return {"map": _map(found), "markers": _markers(found), "clusters": _plots(found)}


def _map(found: Clustering) -> Figure:
    """Unguided, so that it shows where the method has cut through a cloud or joined two."""
    numbers, seed = found.partition.numbers, found.settings["seed"]
    few = (np.flatnonzero(numbers == each.number) for each in found.clusters[:_MOST_ROWS])
    drawn = [random_events(len(numbers), _MAPPED_EVENTS), *(spaced(f, _FEWEST_MAPPED) for f in few)]
    events = np.random.default_rng(0).permutation(np.unique(np.concatenate(drawn)))
    plane, numbers = embed(found.partition.points[events], seed=seed, epochs=200), numbers[events]
    caption = f"A UMAP of {counted(len(events), 'event')}, made without their clusters."
    figure = new_figure(8, 6.6, "Map", caption + " Grey is in no cluster." * (0 in numbers))
    axes = figure.subplots()
    size = np.interp(len(events), [1_000, _MAPPED_EVENTS], [9, 2])
    shades = list(map(shade, numbers.tolist()))
    axes.scatter(plane[:, 0], plane[:, 1], size, shades, lw=0, rasterized=True)
    halo = [withStroke(linewidth=2.4, foreground="white")]
    for each in found.clusters[:_MOST_ROWS]:
        # A cluster can lie in several islands, so its middle may be empty. Its medoid is not.
        own = spaced(plane[numbers == each.number], 300)
        x, y = own[np.sqrt(np.abs(own[:, None] - own).sum(axis=2)).sum(axis=1).argmin()]
        look = {"size": TEXT_SIZE + 1.5, "weight": "bold", "color": INK}
        axes.text(x, y, str(each.number), look, ha="center", va="center", path_effects=halo)
    tidy(axes, "UMAP 1", "UMAP 2")
    axes.set(xticks=[], yticks=[])
    return figure


def _markers(found: Clustering) -> Figure:
    shown = found.clusters[:_MOST_ROWS]
    levels = np.array([each.levels for each in shown])
    order = leaves_list(linkage(levels, "average", optimal_ordering=True)) if shown[1:] else [0]
    names = marker_names(found.reader.channels)
    caption = "Medians, from unstained (0) to brightest (1). Similar clusters are adjacent."
    height = 1.1 + ROW_INCHES * max(len(shown), 6)
    width = max(0.26 * len(names), 4)
    figure = new_figure(width + 3.4, height, _titled("Markers", shown, found), caption)
    axes, sizes = figure.subplots(1, 2, sharey=True, width_ratios=[width, 1.3])
    image = axes.imshow(levels[order], "viridis", vmin=0, vmax=1, aspect="auto")
    tidy(axes)
    axes.set_xticks(range(len(names)), [literal(shortened(n, 18)) for n in names], rotation=90)
    percents = 100 * found.counts.sum(axis=0)[order] / found.event_count
    sizes.barh(range(len(shown)), percents, 0.7, color=[shade(shown[at].number) for at in order])
    tidy(sizes, "% of events", grid="x")
    sizes.tick_params(axis="y", length=0)
    name_rows(axes, [shown[at].name for at in order])
    figure.colorbar(image, ax=sizes, shrink=0.5, ticks=[0, 1]).ax.tick_params(labelsize=TEXT_SIZE)
    return figure


def _plots(found: Clustering) -> Figure:
    shown, partition, reader = found.clusters[:_MOST_PLOTS], found.partition, found.reader
    columns = min(_PLOTS_PER_ROW, max(len(shown), 3))
    rows = math.ceil(len(shown) / columns)
    caption = "Each over the other events, on the two channels that show it best."
    figure = new_figure(2.35 * columns, 2.45 * rows, _titled("Clusters", shown, found), caption)
    # Placed by hand, in inches: automatic layout of so many plots is slow.
    figure.set_layout_engine("none")
    width, height = figure.get_size_inches()
    for place, each in enumerate(shown):
        row, column = divmod(place, columns)
        left, bottom = 2.35 * column + 0.58, 2.45 * (rows - 1 - row) + 0.47
        axes = figure.add_axes((left / width, bottom / height, 1.65 / width, 1.6 / height))
        values = partition.scaled[:, list(each.axes)]
        clouds = spaced(values, 8_000), spaced(values[partition.numbers == each.number], 2_500)
        limits = np.array([room_for(cloud[:, at] for cloud in clouds) for at in (0, 1)])
        for cloud, colour in zip(clouds, (_PALE, shade(each.number)), strict=True):
            size = 0.9 if len(cloud) > 500 else 1.8
            points = np.clip(cloud, *limits.T).T
            axes.plot(*points, "o", color=colour, ms=size, mew=0, rasterized=True)
        for axis, at, span in zip((axes.xaxis, axes.yaxis), each.axes, limits, strict=True):
            set_ticks(axis, PlotAxis("", reader.axes[at].scale, *span.tolist()))
        x, y = (shortened(reader.channels[at].title, 26) for at in each.axes)
        tidy(axes, x, y, each.name)
        axes.tick_params(labelsize=TEXT_SIZE - 1)
        axes.set(xlim=limits[0], ylim=limits[1])
    return figure


def _titled(title: str, shown: tuple[Cluster, ...], found: Clustering) -> str:
    return title + (f": the {len(shown)} largest" if len(shown) < len(found.clusters) else "")
