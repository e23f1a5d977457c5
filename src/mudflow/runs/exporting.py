"""Exporting a result folder's samples, with their corrections and approvals."""

import hashlib
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from pathlib import Path

from mudflow.core.errors import InputError, MudflowError
from mudflow.core.progress import Progress
from mudflow.core.text import counted, unique_names
from mudflow.export import Exporter, exports_in, mark_outdated, outdated_exports
from mudflow.export.ledger import Ledger
from mudflow.export.scheme import GatingScheme
from mudflow.model.model import Model
from mudflow.result_store.folder import read_run
from mudflow.result_store.records import Record, read_failures, read_records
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
    if not (exporter.kinds or exports_in(folder)):
        return []
    records, stamps = read_records(folder), export_stamps(folder)
    left_out = {each.name: each.reason for each in read_failures(read_run(folder))}
    left_out = {name: why for name, why in left_out.items() if name not in records}
    inputs = [Path(p) for r in records.values() for p in (r.input.path, r.workspace) if p]
    exporter.check_inputs(inputs)
    for kind in exports_in(folder):
        if kind not in exporter.kinds:
            notes += _drop_departed(folder, kind, model, records.keys(), inputs, left_out)
    described, written = cache(lambda: _in_workspaces(records)), list[Path]()
    # What an export has once held stays in it, whichever samples this run was given.
    names = [*dict.fromkeys([*names, *filter(exporter.names.__contains__, records)])]
    exporter.keep_only(stamps)
    for done, name in enumerate(names if exporter.kinds else ()):
        progress("Exporting", done, len(names))
        if (files := exporter.files_of(name)) is not None:
            written += files
            continue
        record = records[name]
        stored = Stored(folder, record)
        try:
            source = at_hand(record) or stored.source()
            if record.workspace and not source.entry:
                source = described().get((record.input.path, record.input.stem), source)
            result = stored.result(model, source)
        except InputError as error:
            notes.append(f"{name} was not exported. {error.message}")
            left_out[name] = error.message
            continue
        result = replace(result, sign_off=_sign_off(folder, record))
        written += exporter.add(result.knowing(record.statistics, record.review), stamps[name])
    if exporter.kinds:
        written += exporter.finish(left_out)
        notes += exporter.notes
        progress("Exporting", len(names), len(names))
    mark_outdated(folder, outdated_exports(folder, lambda: stamps))
    return written


def _drop_departed(
    folder: Path,
    kind: str,
    model: Model,
    names: Set[str],
    inputs: Sequence[Path],
    left_out: Mapping[str, str],
) -> list[str]:
    """A name that has left the folder leaves its exports too, even those that are not renewed."""
    ledger = Ledger.read(folder / kind)
    if not (departed := ledger.samples.keys() - names):
        return []
    try:
        exporter = Exporter(folder, kind, GatingScheme.of(model), ledger.made_with)
        exporter.check_inputs(inputs)
        exporter.keep_only({n: each.stamp for n, each in ledger.samples.items() if n in names})
        exporter.finish(left_out)
    except MudflowError as error:
        return [f"{folder / kind} still holds samples that are no longer results. {error.message}"]
    return [
        f"{folder / kind} has lost {counted(len(departed), 'sample')} that the results no longer "
        "have under that name.",
        *exporter.notes,
    ]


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
    parts = (
        *result,
        record.input.path,
        record.input.sha256,
        record.workspace,
        _sign_off(folder, record),
    )
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _sign_off(folder: Path, record: Record) -> dict[str, str]:
    approval = approval_of(folder, record)
    if not (approval or record.edits):
        return {}
    cells = sign_off_cells(len(record.edits), approval)
    return dict(zip(unique_names(SIGN_OFF_COLUMNS, record.info), cells, strict=True))
