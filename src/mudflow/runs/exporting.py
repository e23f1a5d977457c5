"""Exporting a result folder's samples, with their corrections and approvals."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mudflow.core.progress import Progress
from mudflow.core.text import unique_names
from mudflow.export import Exporter
from mudflow.model.model import Model
from mudflow.result_store.records import Record, read_records
from mudflow.result_store.review_table import SIGN_OFF_COLUMNS, sign_off_cells
from mudflow.result_store.stored import Stored
from mudflow.signoff.store import read_approval
from mudflow.study.sources import Source


def export_stored(
    exporter: Exporter,
    model: Model,
    folder: Path,
    names: Sequence[str],
    source_of: Callable[[Record], Source],
    channel_map: Mapping[str, str],
    progress: Progress,
) -> list[Path]:
    """Bring the exports of these samples up to date, and return every file that they have."""
    if not exporter.kinds:
        return []
    records, stamps, written = read_records(folder), export_stamps(folder), []
    exporter.keep_only(stamps)
    for done, name in enumerate(names):
        progress("Exporting", done, len(names))
        if (files := exporter.files_of(name)) is not None:
            written += files
            continue
        record = records[name]
        sign_off = _sign_off(folder, record)
        result = Stored(folder, record, channel_map).result(model, source_of(record))
        result = replace(result, sign_off=sign_off).knowing(record.statistics, record.review)
        written += exporter.add(result, stamps[name])
    written += exporter.finish()
    progress("Exporting", len(names), len(names))
    return written


def export_stamps(folder: Path) -> dict[str, str]:
    """For each sample, a text that changes whenever its exports would."""
    return {name: _stamp(folder, record) for name, record in read_records(folder).items()}


def _stamp(folder: Path, record: Record) -> str:
    parts = record.recipe, record.labels, record.input, record.workspace, _sign_off(folder, record)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _sign_off(folder: Path, record: Record) -> dict[str, str]:
    approval = read_approval(folder, record.name, record.labels)
    if not (approval or record.edits):
        return {}
    cells = sign_off_cells(len(record.edits), approval)
    return dict(zip(unique_names(SIGN_OFF_COLUMNS, record.info), cells, strict=True))
