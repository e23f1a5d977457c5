"""Clusters on a two-dimensional embedding."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from scipy import ndimage

from mudflow.core.arrays import Floats
from mudflow.plots.drawing import TEXT_SIZE, add_key, literal, new_figure, tidy
from mudflow.plots.style import INK

_MOST_DOTS = 120_000
_DRAWN_WHOLE = 1_000  # events; a cluster of no more is never thinned
_TURNS = 4  # clusters are drawn in turns, so that one does not hide another that it overlaps
_GRID, _BLUR_CELLS = 300, 2.5
_OUTLINED = 0.9  # of a cluster's events


class EmbeddedCluster(NamedTuple):
    """One cluster's places, `(events, 2)`, and its look. `outline` is a colour, if it has one.

    A `prominent` one lies on top, and has a bold label.
    """

    points: Floats
    colour: str
    label: str = ""
    outline: str = ""
    prominent: bool = False


def embedding_figure(
    clusters: Sequence[EmbeddedCluster],
    method: str,
    title: str,
    caption: str,
    key: Mapping[str, str] | None = None,
) -> Figure:
    """Earlier clusters have the first pick of room for their labels. `key` names colours."""
    figure = new_figure(8, 7.6, title, caption)
    axes = figure.subplots()
    plane = np.concatenate([cluster.points for cluster in clusters])
    low, high = np.quantile(plane, [0.0001, 0.9999], axis=0)
    margin = 0.06 * (high - low) + 1e-9
    limits = np.column_stack([low - margin, high + margin])
    every = -(-len(plane) // _MOST_DOTS)
    size = np.interp(len(plane), [1_000, 20_000, 60_000], [3, 1.4, 0.9])
    for turn in range(_TURNS):
        for cluster in clusters:
            shown = cluster.points[:: every if len(cluster.points) > _DRAWN_WHOLE else 1]
            x, y = shown[turn::_TURNS].T
            layer = 1.5 if cluster.prominent else 1
            axes.plot(
                x, y, "o", color=cluster.colour, ms=size, mew=0, zorder=layer, rasterized=True
            )
    taken: list[Floats] = []
    for cluster in clusters:
        if cluster.label:
            _label(axes, cluster, _outline(axes, cluster, limits), limits, taken)
    tidy(axes, f"{method} 1", f"{method} 2")
    axes.set(xlim=limits[0], ylim=limits[1], xticks=[], yticks=[])
    if key:
        add_key(figure, key)
    return figure


def _outline(axes: Axes, cluster: EmbeddedCluster, limits: Floats) -> Floats:
    """Draw the contour, if there is to be one, and return the densest place."""
    inside = np.clip(cluster.points, *limits.T)
    counts, *edges = np.histogram2d(inside[:, 0], inside[:, 1], _GRID, limits)
    density = ndimage.gaussian_filter(counts, _BLUR_CELLS)
    x, y = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    if cluster.outline:
        level = np.quantile(
            density[counts > 0], 1 - _OUTLINED, weights=counts[counts > 0], method="inverted_cdf"
        )
        levels = [min(level, density.max() / 3)]
        axes.contour(x, y, density.T, levels, colors=cluster.outline, linewidths=0.6)
    row, column = divmod(int(density.argmax()), _GRID)
    return np.array([x[row], y[column]])


def _label(
    axes: Axes, cluster: EmbeddedCluster, peak: Floats, limits: Floats, taken: list[Floats]
) -> None:
    """Name a cluster just above its peak, or as near to there as earlier names allow."""
    span = limits[:, 1] - limits[:, 0]
    half = np.array([0.0045 * len(cluster.label) + 0.004, 0.009]) * span
    peak = np.clip(peak, limits[:, 0] + half, limits[:, 1] - half)
    places = (peak + (0, step * 0.02) * span for step in (1, -1, 2, -2, 3, -3))
    free = (p for p in places if all((np.abs(p - box[0]) > half + box[1]).any() for box in taken))
    if (place := next(free, None)) is not None:
        taken.append(np.array([place, half]))
        look = (
            {"size": TEXT_SIZE + 2, "weight": "bold"} if cluster.prominent else {"size": TEXT_SIZE}
        )
        halo = [withStroke(linewidth=2.2, foreground="white")]
        (x, y), text = place, literal(cluster.label)
        axes.text(x, y, text, look, color=INK, ha="center", va="center", path_effects=halo)
