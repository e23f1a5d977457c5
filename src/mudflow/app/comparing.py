"""The Compare page: a result folder's sample sheet, and what a comparison wrote.

Columns that were typed or loaded are kept in a file of their own, so that no approval goes stale.
"""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from mudflow.app.folders import open_folder
from mudflow.app.root import Root
from mudflow.comparison.design import Question, choice, design_of
from mudflow.comparison.sheet import read_sheet, sheet_of, spelt_as_in, taking_part
from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path, check_free
from mudflow.core.workbook import write_sheet
from mudflow.result_store.folder import REPORT_FILE, RUN_FILE, read_run
from mudflow.result_store.records import Record, read_records

# A workbook, since in a CSV file a group such as +LPS would have to be defused.
SHEET_FILE = "compare_sheet.xlsx"
_NAME_COLUMN = "file"
_LONGEST_CELL = 200
_saving = threading.Lock()


class Place(msgspec.Struct):
    path: str


class SheetEdit(Place):
    """New `cells` of one column, by sample. Or a `file`, whose columns replace their namesakes."""

    column: str = ""
    cells: dict[str, str] = {}
    file: str = ""


def offer_comparing(
    offer: Callable[..., None], root: Root, check_idle: Callable[[str], None]
) -> None:
    def edit(asked: SheetEdit) -> dict[str, Any]:
        check_idle(asked.path)
        with _saving:
            _save_edit(root, asked)
            return _describe_sheet(root, asked.path)

    offer("sheet", Place, lambda asked: _describe_sheet(root, asked.path))
    offer("edit_sheet", SheetEdit, edit)
    offer("comparison", Place, lambda asked: _describe_comparison(root, asked.path))


def own_sheet(root: Root, results: str) -> Path | None:
    path = root.path(f"{results}/{SHEET_FILE}")
    return path if path.is_file() else None


def cautions_about(root: Root, results: str, question: Question, exclude: list[str]) -> list[str]:
    """Raises `InputError` if the comparison would be refused."""
    from mudflow.comparison.cautions import cautions

    records, every = _rows(root, results)
    question = spelt_as_in(every, question)
    sheet, _ = taking_part(records, every, question, exclude)
    return list(cautions(design_of(sheet, question), sheet))


def _rows(root: Root, results: str) -> tuple[dict[str, Record], dict[str, dict[str, str]]]:
    every = read_records(open_folder(root, results).folder)
    records, own = {name: each.brief() for name, each in every.items()}, own_sheet(root, results)
    if not records:
        raise InputError(f"{results} holds no samples.")
    return records, sheet_of(records, read_sheet(own) if own else None)


def _columns(rows: dict[str, dict[str, str]]) -> list[str]:
    return list(dict.fromkeys(column for row in rows.values() for column in row))


def _describe_sheet(root: Root, results: str) -> dict[str, Any]:
    records, rows = _rows(root, results)
    # The folder's own columns keep their places when they are edited.
    columns = _columns({name: each.info | rows[name] for name, each in records.items()})
    columns = [column for column in columns if any(column in row for row in rows.values())]
    samples = [
        {"name": name, "cells": [row.get(column, "") for column in columns]}
        for name, row in rows.items()
    ]
    return {"columns": columns, "samples": samples}


def _save_edit(root: Root, edit: SheetEdit) -> None:
    import xlsxwriter

    (records, rows), own = _rows(root, edit.path), own_sheet(root, edit.path)
    changed = list(read_sheet(own).columns) if own else []
    if edit.file:
        given = read_sheet(root.path(edit.file))
        loaded, names = sheet_of(records, given), list(given.columns)
        rows = {name: row | {c: loaded[name][c] for c in names} for name, row in rows.items()}
    else:
        names = [choice(edit.column.strip(), _columns(rows)) or edit.column.strip()]
        if not edit.cells.keys() <= rows.keys():
            raise InputError("The samples have changed since this page was opened. Reload it.")
        if max(map(len, [*names, *edit.cells.values()])) > _LONGEST_CELL:
            raise InputError(f"A cell can hold up to {_LONGEST_CELL} characters.")
        for name, cell in edit.cells.items():
            rows[name][names[0]] = cell.strip()
    if any(not name or name_key(name) == _NAME_COLUMN for name in names):
        raise InputError(f"A column needs a name other than {_NAME_COLUMN}, such as group.")
    changed = [*(column for column in changed if not choice(column, names)), *names]
    changed.sort(key=[*_columns(rows), *names].index)
    # With an ending, the names are sure to be read back as the column of files.
    table = [
        {_NAME_COLUMN: f"{name}.fcs", **{c: row.get(c, "") for c in changed}}
        for name, row in rows.items()
    ]
    check_free([path := root.path(f"{edit.path}/{SHEET_FILE}")])
    with atomic_path(path) as partial, xlsxwriter.Workbook(partial, {"in_memory": True}) as book:
        write_sheet(book, "Samples", table)


def _describe_comparison(root: Root, given: str) -> dict[str, Any] | None:
    folder = root.path(given)
    if not (folder / RUN_FILE).is_file() or "summary" not in (run := read_run(root.sealed(given))):
        return None
    return dict(run["summary"]) | {
        "files": [name for name in run["files"] if root.path(folder / name).is_file()],
        "report": (folder / REPORT_FILE).is_file(),
        "time": (folder / RUN_FILE).stat().st_mtime,
    }
