"""One sample's part of a page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mudflow.core.sample import Spillover
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.output.tables import Cell
from mudflow.report.panels import SamplePlots
from mudflow.report.wording import FEWEST_TO_QUANTIFY

if TYPE_CHECKING:
    from mudflow.model import Model

_MEDIAN = "median "
_MOST_MEDIANS = 14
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


@dataclass(frozen=True)
class Statistics:
    """`stains` has a marker and a detector for each median. `groups` cuts them to a page's width."""

    rows: list[Row]
    stains: list[tuple[str, str]]
    groups: list[range]

    @classmethod
    def of(
        cls,
        tree: PopulationTree,
        lines: Sequence[Mapping[str, Any]],
        plots: SamplePlots,
        sheet_columns: Mapping[str, Cell],
    ) -> Statistics:
        columns = [c for c in lines[0] if c.startswith(_MEDIAN) and c not in sheet_columns]
        gates = (panel for panel in plots.panels if panel.kind == "gate")
        colours = {shown.path: shown.colour for panel in gates for shown in panel.populations}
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
        parts = -(-len(columns) // _MOST_MEDIANS)
        ends = [-(-len(columns) * part // max(parts, 1)) for part in range(parts + 1)]
        groups = list(map(range, ends, ends[1:]))
        return cls(rows, [_stain(column.removeprefix(_MEDIAN)) for column in columns], groups)


def _stain(title: str) -> tuple[str, str]:
    marker, _, detector = title.partition(" (")
    return (marker, detector[:-1]) if detector.endswith(")") else (title, "")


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
