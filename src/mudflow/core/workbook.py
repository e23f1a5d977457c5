"""Excel sheets in which text stays text."""

import math
from collections.abc import Sequence
from typing import Any

from mudflow.core.tables import Cell, Row


def write_sheet(book: Any, title: str, rows: Sequence[Row], decimals: str = "0.00#") -> None:
    sheet = book.add_worksheet(title)
    heading = book.add_format({"bold": True, "text_wrap": True, "valign": "bottom", "bottom": 1})
    as_text, decimal = (
        book.add_format({"num_format": "@"}),
        book.add_format({"num_format": decimals}),
    )
    # The fullest row leads, so that columns which only some samples have keep their place.
    names = list(dict.fromkeys(name for row in (max(rows, key=len), *rows) for name in row))
    for column, name in enumerate(names):
        cells: list[Cell] = [row.get(name) for row in rows]
        longest = max((len(cell) for cell in cells if isinstance(cell, str)), default=0)
        sheet.set_column(column, column, min(max(longest + 2, len(name) // 4 + 12), 80))
        write_text(sheet, 0, column, name, heading)
        for line, cell in enumerate(cells, 1):
            if isinstance(cell, str):
                write_text(sheet, line, column, cell, as_text)
            elif cell is not None and math.isfinite(cell):
                sheet.write_number(line, column, cell, decimal if isinstance(cell, float) else None)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(rows), len(names) - 1)


def write_text(sheet: Any, line: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a text for markup of its own, unless it comes in pieces.
        sheet.write_rich_string(line, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(line, column, text, style)
