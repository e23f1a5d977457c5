"""Exporting a result folder's samples, with their corrections and approvals."""

import hashlib
from collections import deque
from collections.abc import Generator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

from mudflow.core.errors import InputError, MudflowError
from mudflow.core.parallel import thread_count
from mudflow.core.progress import Progress
from mudflow.core.text import counted, unique_names
from mudflow.core.workers import open_workers
from mudflow.export import Exporter, exports_in, mark_outdated, outdated_exports
from mudflow.export.ledger import Ledger
from mudflow.export.scheme import GatingScheme
from mudflow.formats.read import FCS_SUFFIXES
from mudflow.model.model import Model
from mudflow.result_store.folder import read_run
from mudflow.result_store.records import Record, read_failures, read_records
from mudflow.result_store.review_table import SIGN_OFF_COLUMNS, sign_off_cells
from mudflow.result_store.sample_files import staging
from mudflow.result_store.sign_off import approval_of
from mudflow.runs.export_task import AtHand, ExportJob, ExportTask, Opened, open_for_export
from mudflow.study.sources import Source, find_sources

# A process takes about as long to start as this many samples take to open and copy.
_SAMPLES_PER_JOB = 32
# More could not be kept busy by the one process that fills the workspaces and tables.
_MOST_JOBS = 4


def export_stored(
    exporter: Exporter,
    model: Model,
    folder: Path,
    names: Sequence[str],
    progress: Progress,
    notes: list[str],
    at_hand: Mapping[str, AtHand] | None = None,
    jobs: int | None = None,
) -> list[Path]:
    """Bring the exports of these samples up to date, and return every file that they have.

    `at_hand` has the sources that the caller has, by the samples' keys, with their workspaces'
    entries if any. Workers open the samples and write their copies, and this process enters them.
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
    described, written = cache(lambda: _in_workspaces(records)), dict[str, list[Path]]()
    # What an export has once held stays in it, whichever samples this run was given.
    names = [*dict.fromkeys([*names, *filter(exporter.names.__contains__, records)])]
    exporter.keep_only(stamps)
    tasks, files, shared = [], [], []

    def leave_out(name: str, reason: str) -> None:
        notes.append(f"{name} was not exported. {reason}")
        left_out[name] = reason

    for name in names if exporter.kinds else ():
        if not (kinds := exporter.lacking(name)):
            written[name] = exporter.files_of(name)
            continue
        record, source = records[name], None
        known, found = record.input, (at_hand or {}).get(record.key)
        try:
            if record.workspace and not (found and found.source.entry):
                source = described().get((known.path, known.stem))
        except InputError as error:
            leave_out(name, error.message)
            continue
        tasks.append(ExportTask(name, kinds, found, source))
        files.append(None if known.pieces else known.path)
    with closing(_opened(folder, model, tasks, _worthwhile_jobs(files, jobs))) as outcomes:
        for done, (name, opened) in enumerate(outcomes, len(names) - len(tasks)):
            progress("Exporting", done, len(names))
            if isinstance(opened, str):
                leave_out(name, opened)
                continue
            record, own = records[name], model.for_sample(opened.result.prepared)
            result = replace(opened.result, model=own, sign_off=_sign_off(folder, record))
            result.knowing(record.statistics, record.review)
            written[name] = exporter.add(result, stamps[name], opened.drafts)
    if exporter.kinds:
        shared = exporter.finish(left_out)
        notes += exporter.notes
        progress("Exporting", len(names), len(names))
    mark_outdated(folder, outdated_exports(folder, lambda: stamps))
    return [path for name in names for path in written.get(name, ())] + shared


def _worthwhile_jobs(files: Sequence[str | None], asked: int | None) -> int:
    """Only an FCS file's events can stay behind when a worker hands a sample back."""
    if not all(file and Path(file).suffix.lower() in FCS_SUFFIXES for file in files):
        return 1
    return max(1, min(asked or thread_count(), _MOST_JOBS, len(files) // _SAMPLES_PER_JOB))


def _opened(
    folder: Path, model: Model, tasks: Sequence[ExportTask], jobs: int
) -> Generator[tuple[str, Opened | str]]:
    """In the order of the tasks, which a workspace keeps."""
    waiting, early = deque(task.name for task in tasks), {}
    with staging(folder) as stage, open_workers(jobs) as workers:
        job = ExportJob(folder.absolute(), stage, model)
        for task, outcome in workers.run(open_for_export, job, tasks, _fatal):
            early[task.name] = outcome
            while waiting and waiting[0] in early:
                yield waiting[0], early.pop(waiting.popleft())


def _fatal(_: ExportTask) -> Opened | str:
    return "It stopped its worker more than once, most likely for lack of memory."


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
