"""The figures of a discovery: the embedding, a marker heat map, and a plot of each finding."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from scipy import ndimage

from mudflow.clustering.phenotype import marker_names
from mudflow.core.arrays import Floats
from mudflow.core.sampling import spaced
from mudflow.core.short_names import shortened
from mudflow.core.text import counted
from mudflow.discovery.describe import DiscoveredCluster
from mudflow.discovery.groups import Status
from mudflow.discovery.outcome import SHOWN_FINDINGS, Discovery
from mudflow.numerics.merging import FEWEST_EVENTS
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
from mudflow.plots.style import GREY, INK, colour

_PALE = "#d0d0d0"
_KNOWN, _OTHER = "#b5cbdc", "#b09f86"
_FINDINGS = (*map(colour, (1, 2, 3, 4, 0, 6, 7)), "#b5bd00", "#e7298a", "#00bcd4")
_MOST_DOTS = 30_000
_MOST_ROWS, _MOST_LABELS = 60, 25
_GRID = 300
_OUTLINED = 0.9  # of a cluster's events


def draw_figures(found: Discovery) -> dict[str, Figure]:
    figures = {"embedding": embedding_figure(found), "markers": marker_figure(found)}
    return figures | ({"findings": findings_figure(found)} if found.findings else {})


def embedding_figure(found: Discovery) -> Figure:
    kind = found.settings["embedding"]
    guide = "the classifier's labels" if found.settings["published"] else "the clusters"
    title = {"guided": f"UMAP, guided by {guide}", "umap": "UMAP", "phate": "PHATE"}[kind]
    caption = (
        f"{counted(len(found.plane), 'event')} of {counted(len(found.samples), 'sample')}. "
        "Numbers are the findings' ranks. An outline holds nine in ten of a cluster's events."
    )
    figure = new_figure(8, 7.6, title, caption)
    axes = figure.subplots()
    low, high = np.quantile(found.plane, [0.0001, 0.9999], axis=0)
    margin = 0.06 * (high - low) + 1e-9
    limits = np.column_stack([low - margin, high + margin])
    every = -(-len(found.plane) // (4 * _MOST_DOTS))
    taken: list[Floats] = []
    size = 0.9 if len(found.plane) > 20_000 else 2
    for cluster in found.clusters:
        points = found.plane[found.numbers == cluster.number]
        shown = points[::every] if len(points) > 1_000 else points
        _dots(axes, shown, _shade(cluster), size, layer=1.5 if cluster.rank else 1)
        plain = cluster.status == Status.BACKGROUND and not cluster.looks_like
        if not plain and len(points) >= FEWEST_EVENTS and cluster.rank <= _MOST_LABELS:
            peak = _outline(axes, points, limits, INK if cluster.rank else GREY)
            _label(axes, cluster, peak, limits, taken)
    name = "PHATE" if kind == "phate" else "UMAP"
    tidy(axes, f"{name} 1", f"{name} 2")
    axes.set(xlim=limits[0], ylim=limits[1], xticks=[], yticks=[])
    shades = {str(each.rank): _shade(each) for each in found.findings[:SHOWN_FINDINGS]}
    shades |= {"other findings": _OTHER} if found.findings[SHOWN_FINDINGS:] else {}
    _legend(figure, shades | {"known": _KNOWN, "background": _PALE})
    return figure


def _shade(cluster: DiscoveredCluster) -> str:
    if cluster.rank:
        return _FINDINGS[cluster.rank - 1] if cluster.rank <= SHOWN_FINDINGS else _OTHER
    return _KNOWN if cluster.status == Status.KNOWN else _PALE


def _dots(axes: Axes, points: Floats, shade: str, size: float, layer: float = 1) -> None:
    axes.plot(*points.T, "o", color=shade, ms=size, mew=0, rasterized=True, zorder=layer)


def _legend(figure: Figure, shades: dict[str, str]) -> None:
    dots = [Line2D([], [], color=shade, marker="o", ms=5, lw=0) for shade in shades.values()]
    look = {
        "fontsize": TEXT_SIZE,
        "frameon": False,
        "handletextpad": 0,
        "columnspacing": 0.6,
        "ncols": len(shades),
    }
    figure.legend(dots, list(shades), loc="outside lower center", **look)


def _outline(axes: Axes, points: Floats, limits: Floats, shade: str) -> Floats:
    """Draw the contour, and return the densest place."""
    inside = np.clip(points, *limits.T)
    counts, *edges = np.histogram2d(inside[:, 0], inside[:, 1], _GRID, limits)
    density = ndimage.gaussian_filter(counts, 2.5)
    level = np.quantile(
        density[counts > 0], 1 - _OUTLINED, weights=counts[counts > 0], method="inverted_cdf"
    )
    x, y = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    axes.contour(x, y, density.T, [min(level, density.max() / 3)], colors=shade, linewidths=0.6)
    row, column = divmod(int(density.argmax()), _GRID)
    return np.array([x[row], y[column]])


def _label(
    axes: Axes, cluster: DiscoveredCluster, peak: Floats, limits: Floats, taken: list[Floats]
) -> None:
    """Name a cluster just above its peak, or as near to there as earlier names allow."""
    text = str(cluster.rank) if cluster.rank else shortened(cluster.name, 22)
    span = limits[:, 1] - limits[:, 0]
    half = np.array([0.0045 * len(text) + 0.004, 0.009]) * span
    peak = np.clip(peak, limits[:, 0] + half, limits[:, 1] - half)
    places = (peak + (0, step * 0.02) * span for step in (1, -1, 2, -2, 3, -3))
    free = (p for p in places if all((np.abs(p - box[0]) > half + box[1]).any() for box in taken))
    if (place := next(free, None)) is not None:
        taken.append(np.array([place, half]))
        look = {"size": TEXT_SIZE + 2, "weight": "bold"} if cluster.rank else {"size": TEXT_SIZE}
        halo = [withStroke(linewidth=2.2, foreground="white")]
        x, y = place
        axes.text(x, y, literal(text), look, color=INK, ha="center", va="center", path_effects=halo)


def marker_figure(found: Discovery) -> Figure:
    others = [each for each in found.clusters if each.status == Status.KNOWN or each.looks_like]
    others = [each for each in others if not each.rank]
    others = sorted(others, key=lambda each: bool(each.looks_like))[: _MOST_ROWS - SHOWN_FINDINGS]
    findings = found.findings[: min(_MOST_ROWS - len(others), _MOST_LABELS)]
    shown = [*findings, *others] or found.clusters
    names = marker_names(found.pool.view.channels)
    caption = (
        "Median per cluster, from unstained (0) to the brightest cells (1). Findings come first."
    )
    figure = new_figure(
        max(3.6 + 0.24 * len(names), 6), 1.2 + ROW_INCHES * max(len(shown), 6), "Markers", caption
    )
    axes = figure.subplots()
    image = axes.imshow([each.levels for each in shown], "viridis", vmin=0, vmax=1, aspect="auto")
    tidy(axes)
    name_rows(axes, [f"{shortened(each.name, 28)} ({each.events:,})" for each in shown])
    axes.set_xticks(
        range(len(names)), [literal(shortened(name, 18)) for name in names], rotation=90
    )
    if findings and others:
        axes.axhline(len(findings) - 0.5, color="white", linewidth=3)
    figure.colorbar(image, shrink=0.5, ticks=[0, 1]).ax.tick_params(labelsize=TEXT_SIZE)
    return figure


def findings_figure(found: Discovery) -> Figure:
    shown = found.findings[:SHOWN_FINDINGS]
    columns = 5 if len(shown) > 8 else min(max(len(shown), 2), 4 if len(shown) > 6 else 3)
    rows = math.ceil(len(shown) / columns)
    caption = "Each on the two channels that show it best, in compensated units."
    figure = new_figure(2.9 * columns, 3.0 * rows + 0.3, "Findings", caption)
    for place, finding in enumerate(shown, 1):
        _draw_finding(figure.add_subplot(rows, columns, place), found, finding)
    shades = {"finding": colour(1), "nearest known population": colour(0), "other events": _PALE}
    _legend(figure, shades)
    return figure


def _draw_finding(axes: Axes, found: Discovery, finding: DiscoveredCluster) -> None:
    pool, view = found.pool, found.pool.view
    values = pool.scaled[:, list(finding.axes)]
    inside = found.numbers == finding.number
    paths = view.model.tree.paths
    known = pool.masks[paths.index(finding.nearest)] & ~inside if finding.nearest else inside[:0]
    layers = [
        (spaced(values, _MOST_DOTS), _PALE),
        (spaced(values[np.flatnonzero(known)], _MOST_DOTS // 6), colour(0)),
        (spaced(values[inside], _MOST_DOTS // 6), colour(1)),
    ]
    limits = np.array([room_for(points[:, at] for points, _ in layers) for at in (0, 1)])
    for points, shade in layers:
        _dots(axes, np.clip(points, *limits.T), shade, 1.0 if len(points) > 500 else 2.0)
    x, y = (shortened(view.channels[column].title, 30) for column in finding.axes)
    for axis, column, span in zip((axes.xaxis, axes.yaxis), finding.axes, limits, strict=True):
        set_ticks(axis, PlotAxis("", view.axes[column].scale, *span.tolist()))
    tidy(axes, x, y)
    beside = f", beside {shortened(finding.nearest_name, 18)}" if finding.nearest else ""
    heading = f"{finding.rank}. {finding.phenotype}"
    heading = heading if len(heading) <= 32 else heading[:32].rsplit(" ", 1)[0] + " …"
    lines = heading, f"{counted(finding.events, 'event')}{beside}"
    axes.set_title("\n".join(map(literal, lines)), size=TEXT_SIZE, color=INK, loc="left")
    axes.set(xlim=limits[0], ylim=limits[1])
