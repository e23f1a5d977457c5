"""One sample's part of a page."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mudflow.core.sample import Spillover
from mudflow.core.short_names import shortened
from mudflow.core.tables import Cell
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.plots.rendering import SamplePlots
from mudflow.plots.wording import FEWEST_TO_QUANTIFY

if TYPE_CHECKING:
    from mudflow.model.model import Model

_MEDIAN = "median "
_METAL_FIRST = re.compile(r"(\d{2,3}[A-Z][a-z]?|[A-Z][a-z]\d{3}(?:Di)?)_(.+)")
# In CSS pixels, to fit a printed page.
_TABLE_WIDTH, _COUNTS_WIDTH, _LETTER_WIDTH, _INDENT_WIDTH, _CELL_PADDING = 900, 170, 6.6, 11, 9
_MATRIX_SOURCES = {
    "acquisition": "The file's own acquisition matrix",
    "workspace": "The matrix in the sample's workspace",
    "training": "The lab's edited matrix, as in training",
    "--compensation": "The matrix chosen for this run",
}


class Row(NamedTuple):
    """A line of the population tree. `colour` is the population's on the plots."""

    path: PopulationPath
    colour: str
    events: int | None
    of_parent: float | None
    of_total: float | None
    medians: list[Any]

    @property
    def too_few(self) -> bool:
        return self.events is not None and self.events < FEWEST_TO_QUANTIFY


class Stain(NamedTuple):
    """The heading of a column of medians."""

    marker: str
    detector: str

    @classmethod
    def of(cls, title: str) -> Stain:
        marker, _, detector = title.partition(" (")
        marker, detector = (marker, detector[:-1]) if detector.endswith(")") else (title, "")
        if not detector and (metal := _METAL_FIRST.fullmatch(title)):
            detector, marker = metal.groups()
        return cls(shortened(marker, 14), shortened(detector, 24))

    @property
    def width(self) -> float:
        """A detector's name wraps."""
        unbroken = max(map(len, re.split("[ -]", self.detector)))
        return _CELL_PADDING + _LETTER_WIDTH * max(6, 1.15 * len(self.marker), 1.05 * unbroken)


@dataclass(frozen=True)
class Statistics:
    """`groups` deals the `stains` into tables that each fit a page. The first has the counts."""

    rows: list[Row]
    stains: list[Stain]
    groups: list[list[int]]
    decimals: int

    @classmethod
    def of(
        cls,
        tree: PopulationTree,
        lines: Sequence[Mapping[str, Any]],
        plots: SamplePlots,
        sheet_columns: Mapping[str, Cell],
    ) -> Statistics:
        columns = [c for c in lines[0] if c.startswith(_MEDIAN) and c not in sheet_columns]
        gates = (rendered for rendered in plots.rendered if rendered.kind != "assay")
        colours = {shown.path: shown.colour for rendered in gates for shown in rendered.populations}
        rows = [
            Row(
                path,
                colours.get(path, ""),
                line["count"],
                line["percent_of_parent"],
                line["percent_of_total"],
                [line[column] for column in columns],
            )
            for path, line in zip(tree, lines, strict=True)
        ]
        stains = [Stain.of(column.removeprefix(_MEDIAN)) for column in columns]
        in_detector_units = any(abs(median or 0) >= 100 for row in rows for median in row.medians)
        return cls(rows, stains, _grouped(stains, tree), 0 if in_detector_units else 2)


def _grouped(stains: Sequence[Stain], tree: PopulationTree) -> list[list[int]]:
    names = max(_INDENT_WIDTH * len(p) + _LETTER_WIDTH * len(shortened(p[-1])) for p in tree)
    room = max(_TABLE_WIDTH - names - _CELL_PADDING, _TABLE_WIDTH / 3)
    widths = np.array([_COUNTS_WIDTH, *(stain.width for stain in stains)])
    # A cut falls within a column, so several tables each need the room of one to spare.
    count = 1 if widths.sum() <= room else math.ceil(widths.sum() / (room - widths[1:].max()))
    table = ((widths.cumsum() - widths / 2) / widths.sum() * count).astype(int)[1:]
    return [np.flatnonzero(table == number).tolist() for number in range(count)]


def compensation_text(source: str, matrix: Spillover | None) -> str:
    if matrix is None:
        return "No matrix was applied: the values are used as the file has them."
    origin = _MATRIX_SOURCES.get(source, source)
    if matrix.dyes != matrix.detectors:
        return f"{origin}, unmixing {len(matrix.dyes)} dyes from {len(matrix.detectors)} detectors."
    spill = np.abs(np.array(matrix.coefficients) - np.eye(len(matrix.dyes)))
    if not spill.any():
        return f"{origin}, which has no spillover and so changes nothing."
    dye, detector = divmod(int(spill.argmax()), len(spill))
    return (
        f"{origin}, of {len(spill)} dyes. The largest spillover is "
        f"{matrix.coefficients[dye][detector]:.1%}, from {matrix.dyes[dye]} into "
        f"{matrix.detectors[detector]}."
    )


def channel_rows(model: Model) -> list[tuple[str, bool, str]]:
    """Each gated axis: its channel, whether it is compensated, and its scale."""
    panel = model.panel
    return [(panel.channel_of(a).title, a.compensated, str(a.scale)) for a in panel.gated_axes]
