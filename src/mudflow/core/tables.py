"""CSV tables that a spreadsheet opens without running anything in them."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from mudflow.core.files import atomic_path

Cell = str | int | float | None
Row = Mapping[str, Cell]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[+-](\d+([.,]\d+)?)?")


def as_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from taking a name for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def write_csv(path: Path, rows: Iterable[Row], columns: Iterable[str] = ()) -> Path:
    """Columns come in the order first seen, after `columns`. None and NaN are left empty."""
    table = list(rows)
    return stream_csv(path, lambda: table, columns)


def stream_csv(path: Path, rows: Callable[[], Iterable[Row]], columns: Iterable[str]) -> Path:
    """`write_csv` for more rows than should be held at once. They are gone through twice."""
    header: dict[str, Cell] = dict.fromkeys(columns)
    for row in rows():
        header |= row
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(as_text, header))
        writer.writerows([_spelt(row.get(name)) for name in header] for row in rows())
    return path


def _spelt(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return as_text(cell)
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.9g}"
    return cell
