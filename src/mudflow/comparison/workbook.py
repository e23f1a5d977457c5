"""`comparison.xlsx`: the tests, and the samples' values as Prism's tables hold them."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xlsxwriter

from mudflow.comparison import wording
from mudflow.comparison.outcome import Compared
from mudflow.core.tables import Cell, Row
from mudflow.core.workbook import write_sheet, write_text

# Past this, a sheet is slow to write and to open. The leading measures are kept.
MOST_VALUES = 30_000
_MOST_COLUMNS = 16_384


def workbook(compared: Compared) -> bytes:
    count = len(compared.source.lineage)
    best = list(dict.fromkeys(place.measure for place in compared.ranked))
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        write_sheet(book, "Comparison", compared.rows, "General")
        for title, own in (
            ("Prism frequencies", [each for each in best if each < count]),
            ("Prism medians", [each for each in best if each >= count]),
        ):
            if own:
                _write_tables(book, book.add_worksheet(title), compared, own)
        write_sheet(book, "Samples", sample_rows(compared))
        notes = [wording.methods(compared), *compared.warnings]
        wrapped, sheet = book.add_format({"text_wrap": True}), book.add_worksheet("Methods")
        sheet.set_column(0, 0, 120)
        for line, note in enumerate(notes):
            write_text(sheet, line, 0, note, wrapped)
    return content.getvalue()


def sample_rows(compared: Compared) -> list[Row]:
    design, flagged = compared.design, compared.flagged
    rows: list[Row] = [
        {
            "sample": name,
            "group": design.levels[design.groups[unit]],
            "donor": design.donors[unit] if design.question.donor else "",
            "status": "flagged" if name in flagged else "included",
            "approved": "yes" if compared.source.tubes[name].approved else "no",
            "reason": flagged.get(name, ""),
        }
        for name, unit in zip(design.samples, design.units, strict=True)
    ]
    blank: dict[str, Cell] = dict.fromkeys(rows[0], "")
    for status, reasons in (("left out", compared.left_out), ("failed", compared.failures)):
        rows += [{**blank, "sample": n, "status": status, "reason": r} for n, r in reasons.items()]
    return rows


def _write_tables(book: Any, sheet: Any, compared: Compared, best: Sequence[int]) -> None:
    """Side by side, a table for each measure. Groups make a Column table, with a row per donor if
    paired. A trend makes an XY table, with replicates side by side."""
    design, bold = compared.design, book.add_format({"bold": True})
    turns = np.zeros(len(design.groups), int)
    for level in range(len(design.levels)):
        turns[design.groups == level] = range((design.groups == level).sum())
    donors = sorted(set(design.donors)) if design.question.paired else []
    turns = design.terms.blocks if donors else turns
    lines, columns = (design.groups, turns) if design.trend else (turns, design.groups)
    heads = [*(donors or (f"Y{n + 1}" for n in range(turns.max() + 1)))]
    heads, side = (heads, design.question.by) if design.trend else ([*design.levels], "")
    pitch = len(heads) + 2
    kept = sorted(best[: min(MOST_VALUES // len(lines), _MOST_COLUMNS // pitch) or 1])
    cells = list(zip((lines + 3).tolist(), (columns + 1).tolist(), strict=True))
    for number, measure in enumerate(kept):
        left, about = number * pitch, compared.measures[measure]
        write_text(sheet, 0, left, compared.names[about.population], bold)
        write_text(sheet, 1, left, about.name, None)
        for at, head in enumerate([side, *heads]):
            write_text(sheet, 2, left + at, head, bold)
        for line, label in enumerate(design.levels if design.trend else donors, 3):
            if design.trend:
                sheet.write_number(line, left, float(label.replace(",", ".")))
            else:
                write_text(sheet, line, left, label, None)
        for (line, column), value in zip(cells, compared.values[measure].tolist(), strict=True):
            if math.isfinite(value):
                sheet.write_number(line, left + column, value)
    if len(kept) < len(best):
        note = f"These are the leading {len(kept)} of {len(best)}. statistics.csv has all."
        write_text(sheet, int(lines.max()) + 5, 0, note, None)
    sheet.set_column(0, len(kept) * pitch - 1, 12)
    sheet.freeze_panes(3, 0)
