"""Exporting a result folder's samples, with their corrections and approvals."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from mudflow.core.errors import InputError
from mudflow.core.progress import Progress
from mudflow.core.text import unique_names
from mudflow.export import Exporter
from mudflow.model.model import Model
from mudflow.result_store.records import Record, read_records
from mudflow.result_store.review_table import SIGN_OFF_COLUMNS, sign_off_cells
from mudflow.result_store.sign_off import approval_of
from mudflow.result_store.stored import Stored
from mudflow.study.sources import Source, find_sources


def export_stored(
    exporter: Exporter,
    model: Model,
    folder: Path,
    names: Sequence[str],
    progress: Progress,
    notes: list[str],
    at_hand: Callable[[Record], Source | None] = lambda _: None,
) -> list[Path]:
    """Bring the exports of these samples up to date, and return every file that they have.

    `at_hand` gives a sample's source if the caller has it, with its workspace's entry if any.
    """
    if not exporter.kinds:
        return []
    records, stamps, written = read_records(folder), export_stamps(folder), []
    described = cache(lambda: _in_workspaces(records))
    exporter.keep_only(stamps)
    for done, name in enumerate(names):
        progress("Exporting", done, len(names))
        if (files := exporter.files_of(name)) is not None:
            written += files
            continue
        record = records[name]
        sign_off = _sign_off(folder, record)
        stored = Stored(folder, record)
        try:
            source = at_hand(record) or stored.source()
        except InputError as error:
            notes.append(f"{name} was not exported. {error}")
            continue
        if record.workspace and not source.entry:
            source = described().get((record.input.path, record.input.stem), source)
        result = stored.result(model, source)
        result = replace(result, sign_off=sign_off).knowing(record.statistics, record.review)
        written += exporter.add(result, stamps[name])
    written += exporter.finish()
    notes += exporter.notes
    progress("Exporting", len(names), len(names))
    return written


def _in_workspaces(records: Mapping[str, Record]) -> dict[tuple[str | None, str], Source]:
    """The samples that came with a workspace, so that exports can extend a copy of it."""
    files: dict[str, dict[str, None]] = {}
    for record in records.values():
        if record.workspace and record.input.path and Path(record.input.path).exists():
            files.setdefault(record.workspace, {})[record.input.path] = None
    return {
        (str(source.path), source.name): source
        for workspace, paths in files.items()
        if Path(workspace).exists()
        for source in find_sources([workspace, *paths])[0]
    }


def export_stamps(folder: Path) -> dict[str, str]:
    """For each sample, a text that changes whenever its exports would."""
    return {name: _stamp(folder, record) for name, record in read_records(folder).items()}


def _stamp(folder: Path, record: Record) -> str:
    result = record.recipe, record.version, record.shown, record.edits_hash
    parts = *result, record.input.path, record.workspace, _sign_off(folder, record)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _sign_off(folder: Path, record: Record) -> dict[str, str]:
    approval = approval_of(folder, record)
    if not (approval or record.edits):
        return {}
    cells = sign_off_cells(len(record.edits), approval)
    return dict(zip(unique_names(SIGN_OFF_COLUMNS, record.info), cells, strict=True))
