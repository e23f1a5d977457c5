"""Small tables that people type: sample sheets, and the parents of flat labels."""

import datetime
import hashlib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from unicodedata import normalize

from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.limits import MAX_DEPTH, MAX_SHEET_BYTES, MAX_SHEET_CELLS
from mudflow.core.tree import PopulationPath
from mudflow.formats import tables_dialect as dialect
from mudflow.formats.read import EVENT_SUFFIXES
from mudflow.formats.tables_dialect import Row

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
# As `name_key` spells them, the likeliest first.
_FILE_COLUMNS = (
    *("file", "filename", "fcsfile", "fcsfilename", "fcs", "fil", "filepath", "path"),
    *("sample", "samplename", "sampleid", "name"),
)
_POPULATION_COLUMNS = ("population", "label", "child", "name")
_NO_PARENT = ("", "root", "/", "-", "na", "n/a", "none")


class SheetRow(NamedTuple):
    file: str
    values: dict[str, str]

    @property
    def digest(self) -> str:
        """Tells it from any other row, and from itself once edited, without naming anyone."""
        return hashlib.sha256(ascii((_parts(self.file), self.values)).encode()).hexdigest()[:16]

    def shared_folders(self, file_name: str | Path) -> int:
        """How many of the folders that it names lead down to this file."""
        pairs = zip(_parts(self.file)[-2::-1], _parts(str(file_name))[-2::-1], strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


@dataclass(frozen=True)
class SampleSheet:
    """`columns` are those to join to the results: all but `file_column`."""

    path: Path
    file_column: str
    columns: tuple[str, ...]
    rows: Mapping[str, tuple[SheetRow, ...]]

    def row_for(self, file_name: str | Path) -> dict[str, str] | None:
        row = self.find(file_name)
        return dict(row.values) if row else None

    def find(self, file_name: str | Path) -> SheetRow | None:
        """The row that names this file, with or without its extension.

        Where rows share a name, the folders in `file_name` or its extension decide.
        """
        named = self.rows.get(_stem_key(str(file_name)), ())
        found = [row for row in named if not self._elsewhere(row, file_name)]
        name = _parts(str(file_name))[-1]
        fits = [(row.shared_folders(file_name), _parts(row.file)[-1] == name) for row in found]
        if fits and fits.count(max(fits)) > 1:
            raise InputError(
                f"{self.path.name} has several rows for {Path(file_name).name}: "
                f"{', '.join(row.file for row in found)}. Give the files different names."
            )
        return found[fits.index(max(fits))] if found else None

    def _elsewhere(self, row: SheetRow, file_name: str | Path) -> bool:
        """Whether the row is about a file in another folder. If all rows name one folder, and the
        file is not there, the study has merely been moved."""
        folders = [part for part in _parts(row.file)[:-1] if part != ".."]
        depth = min(len(folders), len(_parts(str(file_name))) - 1)
        # A path from the root of another computer can agree only in its last folders.
        needed = min(depth, 1) if PureWindowsPath(row.file).root else depth
        if row.shared_folders(file_name) >= needed:
            return False
        there = self.path.parent / PureWindowsPath(row.file).as_posix()
        if os.path.isfile(there):  # noqa: PTH113 - unlike Path's, it never raises
            return there.resolve() != Path(file_name).resolve()
        return len(self._folders) > 1

    @cached_property
    def _folders(self) -> set[tuple[str, ...]]:
        return {_parts(row.file)[:-1] for rows in self.rows.values() for row in rows}


def read_sample_sheet(path: Path | str) -> SampleSheet:
    """Values stay text as it was typed."""
    path = Path(path)
    names, rows = read_table(path, _FILE_COLUMNS)
    with_files = [
        name
        for at, name in enumerate(names)
        if any(row.cells[at].casefold().endswith(EVENT_SUFFIXES) for row in rows)
    ]
    file_column = _named(with_files or names, _FILE_COLUMNS) or (with_files or names)[0]
    by_stem: dict[str, list[SheetRow]] = {}
    lines: dict[tuple[str, ...], int] = {}
    for line, cells in rows:
        values = dict(zip(names, cells, strict=True))
        if not (file := values.pop(file_column)):
            raise InputError(
                f"{path.name}, line {line}: the column {file_column!r} is empty. "
                "Name the file there, or remove the row."
            )
        parts, stem = _parts(file), _stem_key(file)
        bare = (*parts[:-1], stem)
        clashes = [(*parts[:-1], stem + end) for end in EVENT_SUFFIXES] if parts == bare else []
        if earlier := next((lines[key] for key in (parts, bare, *clashes) if key in lines), None):
            raise InputError(
                f"{path.name} lists {file} twice, on lines {earlier} and {line}. Keep one row."
            )
        lines[parts] = line
        by_stem.setdefault(stem, []).append(SheetRow(file, values))
    others = tuple(name for name in names if name != file_column)
    return SampleSheet(path, file_column, others, {k: tuple(v) for k, v in by_stem.items()})


def _parts(file: str) -> tuple[str, ...]:
    return PureWindowsPath(normalize("NFC", file).casefold()).parts or ("",)


def _stem_key(file: str) -> str:
    """Only a known extension goes, since names such as `day 1.5` hold dots."""
    name = _parts(file)[-1]
    return name.rpartition(".")[0] if name.endswith(EVENT_SUFFIXES) else name


def read_tree(path: Path | str) -> dict[str, PopulationPath]:
    """Each label's full path, from a table with the columns `population` and `parent`.

    A parent needs no row of its own.
    """
    path = Path(path)
    names, rows = read_table(path, ("parent",))
    child_column, parent_column = _named(names, _POPULATION_COLUMNS), _named(names, ("parent",))
    if not child_column or not parent_column:
        raise InputError(
            f"{path.name} needs the columns population and parent, but has: {', '.join(names)}."
        )
    pairs = [
        (r.cells[names.index(child_column)], r.cells[names.index(parent_column)]) for r in rows
    ]
    listed = {child for child, _ in pairs}
    if not listed:
        raise InputError(f"{path.name} lists no population. Add a row for each.")
    spellings: dict[str, str] = {}
    for name in [child for child, _ in pairs] + [parent for _, parent in pairs]:
        spellings.setdefault(_typing_key(name), name)
    parents: dict[str, str] = {}
    for row, (child, parent) in zip(rows, pairs, strict=True):
        if parent not in listed:
            parent = "" if parent.casefold() in _NO_PARENT else spellings[_typing_key(parent)]
        if not child:
            raise InputError(f"{path.name}, line {row.line}: the population is empty. Name it.")
        if parents.setdefault(child, parent) != parent:
            raise InputError(
                f"{path.name}, line {row.line}: {child!r} already has another parent. Keep one."
            )
    labels = dict.fromkeys([*parents, *filter(None, parents.values())])
    return {label: _lineage(label, parents, path.name) for label in labels}


def _typing_key(name: str) -> str:
    """Unlike `name_key`, this keeps CD4- apart from CD4."""
    return " ".join(normalize("NFKC", name).casefold().split()).rstrip(".")


def _lineage(label: str, parents: Mapping[str, str], source: str) -> PopulationPath:
    lineage = [label]
    while parent := parents.get(lineage[-1]):
        if parent in lineage:
            circle = " > ".join([parent, *reversed(lineage[lineage.index(parent) :])])
            raise InputError(f"{source} makes a population its own ancestor: {circle}. Correct it.")
        if len(lineage) == MAX_DEPTH:
            raise InputError(f"{source} is more than {MAX_DEPTH} levels deep. Flatten it.")
        lineage.append(parent)
    return tuple(reversed(lineage))


def _named(names: list[str], keys: Collection[str]) -> str | None:
    return next((name for key in keys for name in names if name_key(name) == key), None)


def read_table(path: Path, header_keys: Collection[str]) -> tuple[list[str], list[Row]]:
    """The column names, and the rows below them with a stripped cell for each."""
    rows = [Row(line, [cell.strip() for cell in cells]) for line, cells in _read_rows(path)]
    if not rows:
        raise InputError(f"{path.name} is empty. It needs a header, and a row for each entry.")
    filled = [sum(map(bool, row.cells)) for row in rows]
    half = max(filled) / 2
    full = [row for row, count in zip(rows, filled, strict=True) if count > half]
    header = next((row for row in full[:10] if _named(row.cells, header_keys)), full[0])
    if any(cell.casefold().endswith(EVENT_SUFFIXES) for cell in header.cells):
        raise InputError(
            f"{path.name} has no header: line {header.line} names a file. Add a first row such as "
            "file,donor,group."
        )
    body = [row for row in rows if row.line > header.line]
    for row in body:
        if any(row.cells[len(header.cells) :]):
            raise InputError(
                f"{path.name}, line {row.line}: there are more cells than the header has. "
                "Name the column, or put quotes around a value that holds the separator."
            )
        row.cells.extend([""] * (len(header.cells) - len(row.cells)))
    # R, pandas and FlowJo leave a column of names unnamed. It counts only if it names files.
    names = {
        at: name or "file"
        for at, name in enumerate(header.cells)
        if name or any(row.cells[at].casefold().endswith(EVENT_SUFFIXES) for row in body)
    }
    if len(set(names.values())) < len(names):
        raise InputError(
            f"{path.name}, line {header.line}: two columns have the same name. Rename one."
        )
    return list(names.values()), [Row(line, [cells[at] for at in names]) for line, cells in body]


def _read_rows(path: Path) -> list[Row]:
    with dialect.explained(path):
        if path.stat().st_size > MAX_SHEET_BYTES:
            raise InputError(
                f"{path.name} is over {MAX_SHEET_BYTES >> 20} MB, too large for a sheet with a row "
                "per sample or population. Check that it is the right file."
            )
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            return _read_workbook(path)
        separator = dialect.choose_separator(dialect.read_head(path))
        with path.open(encoding=dialect.ENCODING, newline="") as file:
            return list(dialect.split_rows(file, separator))


def _read_workbook(path: Path) -> list[Row]:
    """The first visible sheet that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for about in workbook.sheets_metadata:
                if about.visible != SheetVisibleEnum.Visible:
                    continue
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=True)
                if rows := _sheet_rows(sheet, path.name):
                    return rows
    except CalamineError:
        raise InputError(
            f"{path.name} is damaged, protected, or not a workbook. Save it again as xlsx or CSV."
        ) from None
    return []


def _sheet_rows(sheet: Any, source: str) -> list[Row]:
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_SHEET_CELLS:
        raise InputError(
            f"{source} spans more than {MAX_SHEET_CELLS:,} cells. Clear all but the table."
        )
    cells = [list(map(_typed, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A group's name is often one cell, merged down its samples' rows.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in cells[top + 1 : bottom + 1] if column <= last_column else ():
            row[column] = cells[top][column]
    return [Row(line, row) for line, row in enumerate(cells, 1) if "".join(row).strip()]


def _typed(value: object) -> str:
    """A workbook stores 7 as 7.0, and a date as its midnight."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)
