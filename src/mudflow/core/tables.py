"""CSV tables that a spreadsheet opens without running anything in them."""

import csv
import math
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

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
    header = list(dict.fromkeys(chain(columns, *table)))
    return write_lines(path, header, (line + b"\n" for line in csv_lines(table, header)))


def csv_lines(rows: Iterable[Row], header: Sequence[str]) -> list[bytes]:
    """A line for each row, without its end."""
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\n")
    writer.writerows([_spelt(row.get(name)) for name in header] for row in rows)
    return [line[:-1].encode() for line in lines]


def write_lines(path: Path, header: Sequence[str], blocks: Iterable[bytes]) -> Path:
    """Excel needs a byte-order mark to read anything but ASCII. Some scripts trip over one, so a
    table that Excel reads rightly without it gets none."""
    (first,) = csv_lines([{name: name for name in header}], header)
    parts = [first + b"\n", *blocks]
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.writelines(parts if all(map(bytes.isascii, parts)) else [BOM_UTF8, *parts])
    return path


def _spelt(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return as_text(cell)
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.9g}"
    return cell
