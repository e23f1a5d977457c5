"""A heat map of clusters' markers, beside their sizes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mudflow.core.short_names import shortened
from mudflow.plots.axis import PlotAxis, Tick
from mudflow.plots.chart import HEADER, Bar, Cells, Chart, Line, Mark, Panel, Ruler, text_width
from mudflow.plots.style import VIRIDIS
from mudflow.preprocess.scales import Linear

MOST_ROWS = 60
_ROW_INCHES, _COLUMN_INCHES, _SIZES_INCHES = 0.21, 0.26, 1.3


class MarkerRow(NamedTuple):
    """`levels` run from 0 for unstained to 1 for the brightest cells."""

    name: str
    levels: Sequence[float]
    percent: float
    colour: str


def marker_heat_map(
    rows: Sequence[MarkerRow], markers: Sequence[str], title: str, order: str, divided_at: int = 0
) -> Chart:
    """`order` is a sentence on the rows' order. A gap comes before the row `divided_at`."""
    caption = f"Medians, from unstained (0) to brightest (1). {order}"
    count, names, columns = len(rows), [r.name for r in rows], [shortened(m, 18) for m in markers]
    left, top = 0.25 + max(map(text_width, names)), HEADER + 0.05
    width, height = max(_COLUMN_INCHES * len(markers), 4), _ROW_INCHES * max(count, 6)
    marks: list[Mark] = [Cells.of(np.array([row.levels for row in rows]), VIRIDIS)]
    if 0 < divided_at < count:
        marks.append(Line(np.array([[0, divided_at], [len(markers), divided_at]]), "white", 3))
    down = Ruler.rows(names)
    levels = Panel(left, top, width, height, Ruler.columns(columns), down, marks)

    percents = Ruler.of(
        PlotAxis("% of events", Linear(), 0, 1.05 * max(r.percent for r in rows) or 1)
    )
    percents = percents._replace(ticks=[tick for tick in percents.ticks if tick.major])
    bars = [Bar((0, r.percent), (at + 0.15, at + 0.85), r.colour) for at, r in enumerate(rows)]
    left += width + 0.2
    sizes = Panel(left, top, _SIZES_INCHES, height, percents, down._replace(ticks=()), bars, "x")
    key = colour_key(left + _SIZES_INCHES + 0.35, top + height / 4, height / 2, "", 1, VIRIDIS)
    foot = max(0.5, 0.25 + max(map(text_width, columns)))
    return Chart(title, caption, key.left + 0.3, top + height + foot, [levels, sizes, key])


def colour_key(
    left: float, top: float, height: float, title: str, most: int, scale: Sequence[str]
) -> Panel:
    ends = Ruler(title, 0, most, [Tick(end, end * most, True, str(end * most)) for end in (0, 1)])
    ramp = Cells.of(np.linspace(1, 0, 128)[:, None], scale)
    return Panel(left, top, 0.15, height, Ruler("", 0, 1), ends, [ramp])
