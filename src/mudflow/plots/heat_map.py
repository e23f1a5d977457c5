"""A heat map of clusters' markers, beside their sizes."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from mudflow.core.short_names import shortened
from mudflow.plots.drawing import ROW_INCHES, TEXT_SIZE, literal, name_rows, new_figure, tidy

MOST_ROWS = 60


class MarkerRow(NamedTuple):
    """`levels` run from 0 for unstained to 1 for the brightest cells."""

    name: str
    levels: Sequence[float]
    percent: float
    colour: str


def marker_heat_map(
    rows: Sequence[MarkerRow], markers: Sequence[str], title: str, order: str, divided_at: int = 0
) -> Figure:
    """`order` is a sentence on the rows' order. A gap comes before the row `divided_at`."""
    caption = f"Medians, from unstained (0) to brightest (1). {order}"
    width = max(0.26 * len(markers), 4)
    figure = new_figure(width + 3.8, 1.2 + ROW_INCHES * max(len(rows), 6), title, caption)
    axes, sizes = figure.subplots(1, 2, sharey=True, width_ratios=[width, 1.3])
    image = axes.imshow([row.levels for row in rows], "viridis", vmin=0, vmax=1, aspect="auto")
    tidy(axes)
    axes.set_xticks(range(len(markers)), [literal(shortened(m, 18)) for m in markers], rotation=90)
    if 0 < divided_at < len(rows):
        axes.axhline(divided_at - 0.5, color="white", linewidth=3)
    colours = [row.colour for row in rows]
    sizes.barh(range(len(rows)), [row.percent for row in rows], 0.7, color=colours)
    tidy(sizes, "% of events", grid="x")
    sizes.tick_params(axis="y", length=0)
    name_rows(axes, [row.name for row in rows])
    figure.colorbar(image, ax=sizes, shrink=0.5, ticks=[0, 1]).ax.tick_params(labelsize=TEXT_SIZE)
    return figure
