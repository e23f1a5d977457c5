"""One run of `gate`: survey the inputs, gate what is new or changed, then write the summaries."""

import hashlib
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec

from mudflow.assay import load_assay
from mudflow.core.errors import InputError
from mudflow.core.files import file_hash, make_folder
from mudflow.core.parallel import thread_count
from mudflow.core.progress import Progress, map_tracked, silent
from mudflow.core.tree import PopulationTree
from mudflow.core.workers import Workers, check_jobs, open_workers
from mudflow.export import Exporter, check_exports, outdated_exports
from mudflow.export.scheme import GatingScheme
from mudflow.formats.matrix_choice import read_compensation
from mudflow.model.model import Model, check_confidence
from mudflow.result_store.fingerprints import Fingerprint, KnownInputs
from mudflow.result_store.folder import STAGING_FOLDER, check_folder, claim_folder, write_run
from mudflow.result_store.records import (
    Record,
    adopt,
    forget,
    read_failures,
    read_records,
    write_record,
)
from mudflow.result_store.writing import (
    describe_model,
    drop_summary,
    keep_model,
    open_model,
    write_summary,
)
from mudflow.runs.exporting import export_stamps, export_stored
from mudflow.runs.gate_plan import RunPlan, plan_run
from mudflow.runs.gate_task import FileTask, Job, fatal_reason, gate_file, survey_file
from mudflow.runs.reporting import write_report
from mudflow.study.failures import Failure
from mudflow.study.sources import PathLike, Source, find_sources, read_sheet

COMMAND = "gate"
# A process takes about as long to start as this many small files take to gate.
_FILES_PER_JOB = 16
# By default, the files that are being gated at one time add up to no more than this.
_MOST_BYTES_AT_ONCE = 4_000_000_000


@dataclass
class GatingRun:
    """`names` are this run's samples that have a result, `reused` of them from an earlier run.
    `failures` has a message for each of the others."""

    folder: Path
    tree: PopulationTree
    names: list[str] = field(default_factory=list)
    reused: int = 0
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    exported: list[Path] = field(default_factory=list)

    def each_record(self) -> Iterator[Record]:
        return map(read_records(self.folder).__getitem__, self.names)

    @cached_property
    def records(self) -> list[Record]:
        return list(self.each_record())


def gate_files(
    model: Model | PathLike,
    inputs: Any,
    output: PathLike,
    *,
    samples: PathLike | None = None,
    group: str | None = None,
    channel_map: Mapping[str, str] | None = None,
    compensation: Any = None,
    min_confidence: float = 0.0,
    adapt: bool = True,
    assay: Any = None,
    export: Sequence[str] = (),
    report: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> GatingRun:
    """Gate files, folders or a workspace's samples, and write a result folder.

    A file that cannot be gated does not stop the others. What an earlier run put in the folder
    stays, and is redone only if its input, the model or the settings have changed.

    Parameters
    ----------
    samples : a sample sheet.
    jobs : how many files to gate at once. By default, as many as are worth starting.
    scheduler : the address of a Dask cluster to gate on.

    The other options are `Model.gate`'s.
    """
    folder = Path(output)
    check_folder(folder, COMMAND)
    check_jobs(jobs, scheduler)
    check_confidence(min_confidence)
    kinds = check_exports(export)
    opened, model_hash = open_model(model)
    sheet = read_sheet(samples)
    sources, notes = find_sources(inputs, group=group, ignore=(samples, compensation), damaged=True)
    sources = [source.absolute() for source in sources]
    options: dict[str, Any] = {
        "channel_map": dict(channel_map or {}),
        "compensation": read_compensation(compensation),
        "min_confidence": float(min_confidence),
        "adapt": adapt,
    }
    if assay is not None:
        options["assay"] = load_assay(assay)
        options["assay"].check(opened)
    made_with = hashlib.sha256(msgspec.json.encode([model_hash, options])).hexdigest()
    about = {
        "model": describe_model(opened, model_hash),
        "settings": options,
        "made_with": made_with,
    }
    run = GatingRun(folder, opened.tree, notes=notes)

    with claim_folder(folder, COMMAND) as before, _staging(folder) as staging:
        exporter = Exporter(folder, kinds, GatingScheme.of(opened), made_with)
        exporter.check_inputs(path for each in sources for path in (each.path, each.workspace))
        known, earlier = KnownInputs(folder), _earlier_records(folder, run.notes)
        surveyed = _survey(sources, known, scheduler, progress)
        job = Job(folder.absolute(), staging, opened, options, made_with, report)
        plan = plan_run(job, sources, surveyed, earlier, sheet)
        run.reused = len(plan.samples) - sum(len(task.samples) for task in plan.tasks)
        # Failures of files that this run was not given still stand.
        given = {source.real_path for source in sources}
        standing = [
            each
            for each in read_failures(before)
            if each.path and each.path not in given and Path(each.path).exists()
        ]

        @cache
        def begin() -> None:
            if before.get("made_with") != made_with:
                drop_summary(folder)
            write_run(folder, COMMAND, {"finished": False, **about, "failed": standing})
            keep_model(folder, model, model_hash)
            known.save(sources, {i: f for i, f in enumerate(surveyed) if not isinstance(f, str)})

        count = 1 if scheduler else jobs or _worthwhile_jobs(plan.tasks)
        with open_workers(min(count, max(len(plan.tasks), 1)), scheduler) as workers:
            failures = plan.failures + _gate(workers, job, plan, earlier, begin, progress)
        failed = {each.name for each in failures}
        run.names = [name for name in plan.samples if name not in failed]
        if not run.names and (not earlier or before.get("made_with") != made_with):
            reasons = dict.fromkeys(each.reason for each in failures)
            raise InputError("\n".join(list(reasons)[:5]))

        begin()
        kept = {name for name in failed if _still_holds(earlier.get(name), made_with)}
        run.failures = [
            each.reason + " Its earlier result is kept." * (each.name in kept) for each in failures
        ]
        failures = [each for each in failures if each.name not in kept]
        _tidy(folder, plan, failed - kept, kept, made_with)
        taken = {*failed, *read_records(folder)}
        standing = [each for each in standing if each.name not in taken]
        write_summary(folder, COMMAND, about, sorted(standing + failures, key=Failure.order))
        if report:
            progress("Writing the report", 0, 1)
            write_report(folder, opened)
            progress("Writing the report", 1, 1)
        run.exported = export_stored(
            exporter, opened, folder, run.names, _opener(plan), options["channel_map"], progress
        )
        run.notes += exporter.notes
        for kind in outdated_exports(folder, lambda: export_stamps(folder)):
            run.notes.append(f"{folder / kind} is out of date. Add --export {kind} to renew it.")
        run.notes += plan.notes + [note for each in run.each_record() for note in each.notes]
    return run


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    shared = folder.absolute() / STAGING_FOLDER
    shutil.rmtree(shared, ignore_errors=True)
    try:
        yield make_folder(shared / uuid.uuid4().hex)
    finally:
        shutil.rmtree(shared, ignore_errors=True)


def _earlier_records(folder: Path, notes: list[str]) -> dict[str, Record]:
    earlier, records = {}, read_records(folder)
    for name in records:
        try:
            earlier[name] = records[name].brief()
        except InputError:
            notes.append(f"The earlier result of {name} was damaged, and has been removed.")
            forget(folder, name)
    return earlier


def _survey(
    sources: Sequence[Source], known: KnownInputs, scheduler: str | None, progress: Progress
) -> list[Fingerprint | str]:
    found: dict[int, Fingerprint | str] = {
        at: seen for at, source in enumerate(sources) if (seen := known.get(source))
    }
    new, task = [each for each in enumerate(sources) if each[0] not in found], "Reading the files"
    if not scheduler:
        outcomes = map_tracked(lambda each: survey_file(None, each), new, task, progress)
        found |= {at: outcome for (at, _), outcome in zip(new, outcomes, strict=True)}
    elif new:
        with open_workers(scheduler=scheduler) as workers:
            progress(task, len(found), len(sources))
            for (at, _), outcome in workers.run(
                survey_file, None, new, lambda e: fatal_reason(e[1])
            ):
                found[at] = outcome
                progress(task, len(found), len(sources))
    return [found[at] for at in range(len(sources))]


def _worthwhile_jobs(tasks: Sequence[FileTask]) -> int:
    """A few large files are gated one at a time, each on every thread."""
    largest = 1
    for task in tasks:
        if task.source.path is None:
            return 1
        with suppress(OSError):
            largest = max(largest, task.source.path.stat().st_size)
    return max(1, min(thread_count(), len(tasks) // _FILES_PER_JOB, _MOST_BYTES_AT_ONCE // largest))


def _gate(
    workers: Workers,
    job: Job,
    plan: RunPlan,
    earlier: Mapping[str, Record],
    begin: Callable[[], None],
    progress: Progress,
) -> list[Failure]:
    """Each sample is moved into the folder as it finishes, so an interrupted run keeps it."""

    def fatal(task: FileTask) -> list[Path | str]:
        return [fatal_reason(task.source)] * len(task.samples)

    failures = []
    progress("Gating", 0, len(plan.tasks))
    for done, (task, outcomes) in enumerate(workers.run(gate_file, job, plan.tasks, fatal), 1):
        for wanted, outcome in zip(task.samples, outcomes, strict=True):
            if isinstance(outcome, str):
                failures.append(
                    Failure(wanted.name, outcome, wanted.identity.path, {**wanted.info})
                )
                continue
            begin()
            if wanted.name in earlier:
                drop_summary(job.folder)
            adopt(job.folder, outcome, wanted.name)
        progress("Gating", done, len(plan.tasks))
    return sorted(failures, key=Failure.order)


def _still_holds(record: Record | None, made_with: str) -> bool:
    """A lost connection or a slip in a sample sheet must not cost a good result."""
    if record is None or record.made_with != made_with or record.input.path is None:
        return False
    try:
        return file_hash(Path(record.input.path)) == record.input.sha256
    except InputError:
        return True


def _tidy(folder: Path, plan: RunPlan, failed: set[str], kept: set[str], made_with: str) -> None:
    """Drop results that no longer hold, and follow the files that have moved."""
    gone = failed | (plan.displaced - plan.samples.keys() - kept)
    for name, record in read_records(folder).items():
        if name in gone or record.made_with != made_with:
            drop_summary(folder)
            forget(folder, name)
        elif name in plan.samples and name not in kept:
            source, wanted = plan.samples[name]
            place = wanted.identity, source.real_workspace
            if (record.input, record.workspace) != place:
                write_record(folder, record.moved(*place))


def _opener(plan: RunPlan) -> Callable[[Record], Source]:
    parts: dict[int, list[Source]] = {}

    def open_sample(record: Record) -> Source:
        source, wanted = plan.samples[record.name]
        if id(source) not in parts:
            parts.clear()
            parts[id(source)] = [part for part, _ in source.split()]
        return replace(parts[id(source)][wanted.part], name=record.name)

    return open_sample
