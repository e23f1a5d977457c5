"""A panel file: a row per channel, with its marker, its role and its scale."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from mudflow.core.channels import Use, name_key
from mudflow.core.errors import InputError
from mudflow.core.text import parse_number
from mudflow.formats import tables_dialect as dialect
from mudflow.preprocess.channel_sheet import ChannelRow, ChannelSheet

Meaning = TypeVar("Meaning")

# Besides our own names, those of CATALYST's panel tables and of FCS.
_COLUMNS = {
    "channel": ("channel", "fcscolname", "detector", "parameter", "pnn"),
    "marker": ("marker", "antigen", "pns"),
    "role": ("role", "markerclass"),
    "scale": ("scale", "transform"),
    "cofactor": ("cofactor",),
}
_USES = {"type": Use.TYPE, "state": Use.STATE, "ignore": Use.IGNORE, "none": Use.IGNORE}
_SCALES = {name: name for name in ("linear", "log", "logicle", "biex", "arcsinh", "none")} | {
    "auto": "",
    "lin": "linear",
    "biexponential": "biex",
    "asinh": "arcsinh",
}
_EMPTY = ("", "-", "na", "n/a", "#n/a", "nan", "null")
_LARGEST_COFACTOR = 1e9


def read_panel(given: Any) -> ChannelSheet:
    """From a CSV, TSV or Excel file, or a DataFrame. None gives an empty one."""
    if given is None or isinstance(given, ChannelSheet):
        return given or ChannelSheet()
    if isinstance(given, str | os.PathLike):
        from mudflow.formats.sample_sheet import read_table

        source = Path(given).name
        names, rows = read_table(Path(given), _COLUMNS["channel"])
    elif hasattr(given, "itertuples"):
        source, names = "The panel", list(map(str, given.columns))
        cells = given.astype("string").fillna("").itertuples(index=False)
        rows = [dialect.Row(at, [c.strip() for c in row]) for at, row in enumerate(cells, 2)]
    else:
        raise InputError(f"Cannot read a panel from a {type(given).__name__}. Give a file.")
    places = _places(names, source)
    found: dict[str, ChannelRow] = {}
    for line, cells in rows:
        filled = {
            key: cells[at] for key, at in places.items() if cells[at].casefold() not in _EMPTY
        }
        if not filled.keys() - {"channel"}:
            continue
        try:
            row = _row(filled)
        except ValueError as fault:
            raise InputError(f"{source}, line {line}: {fault}.") from None
        if found.setdefault(row.channel, row) != row:
            raise InputError(f"{source}, line {line}: {row.channel} has a row already. Keep one.")
    if not found:
        raise InputError(f"{source} says nothing about any channel. Fill in its rows.")
    return ChannelSheet(tuple(found.values()))


def _places(names: list[str], source: str) -> dict[str, int]:
    keys = list(map(name_key, names))
    places = {}
    for column, spellings in _COLUMNS.items():
        if key := next((key for key in spellings if key in keys), None):
            if keys.count(key) > 1:
                raise InputError(f"{source} has two columns called {key}. Keep one.")
            places[column] = keys.index(key)
    if "channel" not in places or len(places) < 2:
        raise InputError(
            f"{source} needs the column channel, and any of marker, role, scale and cofactor. "
            f"It has: {', '.join(names)}."
        )
    return places


def _row(cells: Mapping[str, str]) -> ChannelRow:
    if "channel" not in cells:
        raise ValueError("the channel is empty. Name it")
    use, scale = _chosen(cells, "role", _USES), _chosen(cells, "scale", _SCALES)
    cofactor = _cofactor(cells["cofactor"]) if "cofactor" in cells else None
    if cofactor and scale and scale != "arcsinh":
        raise ValueError(f"a {scale} scale has no cofactor. Empty that cell, or choose arcsinh")
    scale = "arcsinh" if cofactor else scale or ""
    return ChannelRow(cells["channel"], cells.get("marker", ""), use, scale, cofactor)


def _chosen(cells: Mapping[str, str], column: str, words: Mapping[str, Meaning]) -> Meaning | None:
    if column not in cells:
        return None
    if (word := name_key(cells[column])) not in words:
        choices = ", ".join(filter(None, dict.fromkeys(map(str, words.values()))))
        raise ValueError(f"there is no {column} {cells[column]!r}. Choose from: {choices}")
    return words[word]


def _cofactor(text: str) -> float:
    if re.fullmatch(dialect.DOUBTFUL_NUMBER, text):
        raise ValueError(f"the cofactor {text} could be a decimal or thousands. Write it plainly")
    spaced = re.match(dialect.SPACED_THOUSANDS, text)
    number = parse_number(re.sub(dialect.GROUP_MARK, "", text) if spaced else text)
    if number is None or not 1 / _LARGEST_COFACTOR < number < _LARGEST_COFACTOR:
        raise ValueError(f"the cofactor is {text!r}. Give a number above 0, such as 5 or 150")
    return number
