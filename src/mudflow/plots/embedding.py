"""Clusters on a two-dimensional embedding."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator

from mudflow.core.arrays import Floats
from mudflow.plots.chart import HEADER, TEXT_SIZE, Chart, Dots, Line, Panel, Ruler, Text, key_line

_WIDTH, _HEIGHT = 8.0, 8.15
_MOST_DOTS = 120_000
_DRAWN_WHOLE = 1_000  # events; a cluster of no more is never thinned
_TURNS = 4  # clusters are drawn in turns, so that one does not hide another that it overlaps
_GRID, _BLUR_CELLS, _REACH_CELLS = 300, 2.5, 10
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


def embedding_chart(
    clusters: Sequence[EmbeddedCluster],
    method: str,
    title: str,
    caption: str,
    key: Mapping[str, str] | None = None,
) -> Chart:
    """Earlier clusters have the first pick of room for their labels. `key` names colours."""
    plane = np.concatenate([cluster.points for cluster in clusters])
    low, high = np.quantile(plane, [0.0001, 0.9999], axis=0)
    margin = 0.06 * (high - low) + 1e-9
    limits = np.column_stack([low - margin, high + margin])
    every = -(-len(plane) // _MOST_DOTS)
    size = float(np.interp(len(plane), [1_000, 20_000, 60_000], [3, 1.4, 0.9]))
    dots = [
        Dots(shown[turn::_TURNS], cluster.colour, size)
        for prominent in (False, True)
        for turn in range(_TURNS)
        for cluster in clusters
        if cluster.prominent == prominent
        for shown in [cluster.points[:: every if len(cluster.points) > _DRAWN_WHOLE else 1]]
    ]
    lines: list[Line] = []
    labels: list[Text] = []
    taken: list[Floats] = []
    for cluster in clusters:
        if cluster.label:
            outline, peak = _outline(cluster, limits)
            lines += outline
            labels += _label(cluster, peak, limits, taken)
    x, y = (Ruler(f"{method} {at + 1}", *limits[at]) for at in range(2))
    height = _HEIGHT - HEADER - (0.65 if key else 0.35)
    panel = Panel(0.3, HEADER + 0.05, _WIDTH - 0.4, height, x, y, [*dots, *lines, *labels])
    return Chart(
        title, caption, _WIDTH, _HEIGHT, [panel], key_line(key or {}, _WIDTH / 2, _HEIGHT - 0.16)
    )


def _outline(cluster: EmbeddedCluster, limits: Floats) -> tuple[list[Line], Floats]:
    """The contour, if there is to be one, and the densest place."""
    low, cell = limits[:, 0], (limits[:, 1] - limits[:, 0]) / _GRID
    across, up = np.clip((cluster.points - low) / cell, 0, _GRID - 1).astype(int).T
    # Only the part of the grid that the cluster reaches.
    first = np.array([across.min(), up.min()]) - _REACH_CELLS
    shape = np.array([across.max(), up.max()]) + _REACH_CELLS + 1 - first
    across, up = across - first[0], up - first[1]
    density = np.bincount(up * shape[0] + across, minlength=shape.prod()).astype(float)
    blur = np.exp(-0.5 * (np.arange(-_REACH_CELLS, _REACH_CELLS + 1) / _BLUR_CELLS) ** 2)
    for length in shape:  # the empty margins keep one row from spilling into the next
        density = np.convolve(density.ravel(), blur, "same").reshape(-1, length).T
    x, y = (low[at] + cell[at] * (first[at] + 0.5 + np.arange(shape[at])) for at in range(2))
    lines = []
    if cluster.outline:
        level = min(float(np.quantile(density[up, across], 1 - _OUTLINED)), density.max() / 3)
        loops = contour_generator(x, y, density).lines(level)
        lines = [Line(np.asarray(loop), cluster.outline) for loop in loops]
    row, column = divmod(int(density.argmax()), len(x))
    return lines, np.array([x[column], y[row]])


def _label(
    cluster: EmbeddedCluster, peak: Floats, limits: Floats, taken: list[Floats]
) -> list[Text]:
    """Name a cluster just above its peak, or as near to there as earlier names allow."""
    span = limits[:, 1] - limits[:, 0]
    half = np.array([0.0045 * len(cluster.label) + 0.004, 0.009]) * span
    peak = np.clip(peak, limits[:, 0] + half, limits[:, 1] - half)
    places = (peak + (0, step * 0.02) * span for step in (1, -1, 2, -2, 3, -3))
    free = (p for p in places if all((np.abs(p - box[0]) > half + box[1]).any() for box in taken))
    if (place := next(free, None)) is None:
        return []
    taken.append(np.array([place, half]))
    (x, y), bold = place, cluster.prominent
    return [Text(x, y, cluster.label, TEXT_SIZE + 2 * bold, 0.5, bold)]
