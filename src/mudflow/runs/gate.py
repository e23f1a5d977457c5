"""One run of `gate`: survey the inputs, gate what is new or changed, then write the summaries."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mudflow.core.errors import InputError, OutdatedTableError
from mudflow.core.parallel import thread_count
from mudflow.core.progress import Progress, silent
from mudflow.core.text import listed
from mudflow.core.tree import PopulationTree
from mudflow.core.workers import check_jobs, open_workers
from mudflow.export import Exporter, check_exports, outdated_exports
from mudflow.export.scheme import GatingScheme
from mudflow.formats.read import natural_order
from mudflow.model.model import Model
from mudflow.preprocess.panel import Panel
from mudflow.result_store.folder import check_folder, write_run
from mudflow.result_store.place import note_place
from mudflow.result_store.records import Record, read_records, readable_records
from mudflow.result_store.register import Register, read_register, write_register
from mudflow.result_store.sample_files import adopt, forget, staging
from mudflow.result_store.summary import drop_summary, write_summary
from mudflow.result_store.upkeep import COMMAND, changing
from mudflow.result_store.writing import keep_model
from mudflow.runs import gate_plan
from mudflow.runs.export_task import AtHand
from mudflow.runs.exporting import export_stamps, export_stored
from mudflow.runs.gate_changes import Changes, standing_notes
from mudflow.runs.gate_members import Member, recognise
from mudflow.runs.gate_rows import give_rows
from mudflow.runs.gate_settings import Settings, reading_choices, settings_for, shared_choices
from mudflow.runs.gate_survey import Survey
from mudflow.runs.gate_task import FileTask, Job, fatal_reason, gate_file
from mudflow.runs.reporting import write_report
from mudflow.signoff.history import history_path
from mudflow.study.failures import Failure
from mudflow.study.sheet_rows import read_sheet
from mudflow.study.sources import (
    PathLike,
    Source,
    as_list,
    find_sources,
    one_per_sample,
    readable_channels,
)

if TYPE_CHECKING:
    from mudflow.formats.sample_sheet import SampleSheet

# A process takes about as long to start as this many small files take to gate.
_FILES_PER_JOB = 16
# By default, the files that are being gated at one time add up to no more than this.
_MOST_BYTES_AT_ONCE = 4_000_000_000


@dataclass
class GatingRun:
    """`names` are this run's samples that have a result, `reused` of them from an earlier run.
    `failures` says why each of the others has none, by its name. `changes` are those to the whole
    folder.
    """

    folder: Path
    tree: PopulationTree
    names: list[str] = field(default_factory=list)
    reused: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    exported: list[Path] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)
    panel: Panel | None = None

    def each_record(self) -> Iterator[Record]:
        """The `records`, read one at a time."""
        return map(read_records(self.folder).__getitem__, self.names)

    @cached_property
    def records(self) -> list[Record]:
        """The statistics, verdict and input of each of the `names`."""
        return list(self.each_record())


def gate_files(
    model: Model | PathLike | None,
    inputs: Any,
    output: PathLike,
    *,
    samples: PathLike | None = None,
    group: str | None = None,
    exclude: Sequence[str] = (),
    pattern: str | None = None,
    channel_map: Mapping[str, str] | None = None,
    compensation: Any = None,
    panel: Any = None,
    min_confidence: float | None = None,
    adapt: bool | None = None,
    drop_unsteady: bool | None = None,
    assay: Any = None,
    keep_manual: bool | None = None,
    export: Sequence[str] = (),
    report: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> GatingRun:
    """Gate files, folders or a workspace's samples, and write a result folder.

    A file that cannot be gated does not stop the others. The folder remembers its model, inputs
    and options, and None stands for those. Another model gates all its samples again.

    The other options are `Model.gate`'s.

    Parameters
    ----------
    samples : path, optional
        A sample sheet, or "none" to drop the folder's.
    exclude : list of str, optional
        Samples to leave out of this run. Wildcards are allowed.
    pattern : str, optional
        How the names of per-population files read. Each sample's files are gated as one.
    compensation, panel, assay
        As for `Model.gate`. "auto" and "none" drop the folder's.
    jobs : int, optional
        How many files to gate at once. By default, as many as are worth starting.
    scheduler : str, optional
        The address of a Dask cluster to gate on.

    Returns
    -------
    GatingRun

    Examples
    --------
    >>> run = mudflow.gate_files(model, "tubes/ann_drug.fcs", "cohort", report=False)
    >>> run.names, run.failures
    (['ann_drug'], {})
    """
    folder = Path(output)
    before = check_folder(folder, COMMAND)
    if not before and inputs is None:
        raise InputError(f"{folder} has no samples to gate again. Name some files or a folder.")
    check_jobs(jobs, scheduler)
    shared = shared_choices(
        assay=assay,
        min_confidence=min_confidence,
        adapt=adapt,
        drop_unsteady=drop_unsteady,
        keep_manual=keep_manual,
    )
    reading = reading_choices(samples, channel_map, compensation, panel)
    sheet = read_sheet(samples) if reading.get("sheet") else None
    asked = Asked(reading, sheet, as_list(exclude), check_exports(export), report, jobs, scheduler)
    settings, sources, notes = settings_for(folder, before, model, shared), None, list[str]()
    if inputs is not None:
        sheets = {each.reading.sheet for each in read_register(folder, before).entries}
        sources, notes = find_sources(
            inputs,
            group=group,
            workspaces=pattern is None,
            ignore=(samples, compensation, panel, *sheets),
            damaged=True,
        )
        sources = [
            each.absolute() for each in (one_per_sample(sources, pattern) if pattern else sources)
        ]
        if described := reading.get("panel"):
            notes += described.check(readable_channels(sources))
    with changing(folder) as now:
        if now.get("made_with") != before.get("made_with"):  # another run came between
            settings = settings_for(folder, now, model, shared)
        run = bring_up_to_date(folder, now, settings, sources, asked, progress)
    run.notes[:0] = notes
    return run


@dataclass(frozen=True)
class Asked:
    """What a run was asked to do. `reading` has the fields of `Reading` that the user set."""

    reading: Mapping[str, Any] = field(default_factory=dict)
    sheet: "SampleSheet | None" = None
    exclude: Sequence[str] = ()
    exports: Sequence[str] = ()
    report: bool = False
    jobs: int | None = None
    scheduler: str | None = None


def bring_up_to_date(
    folder: Path,
    before: Mapping[str, Any],
    settings: Settings,
    sources: Sequence[Source] | None,
    asked: Asked,
    progress: Progress,
) -> GatingRun:
    """Add `sources` to a folder that is being held. None stands for all the files that it has."""
    model, made_with = settings.model, settings.made_with
    run = GatingRun(folder, model.tree, panel=model.panel)
    exporter = Exporter(folder, asked.exports, GatingScheme.of(model), made_with)
    exporter.check_inputs(path for each in sources or () for path in (each.path, each.workspace))
    register, earlier = read_register(folder, before), _earlier_records(folder, run.notes)
    survey = Survey(folder, asked.exclude)
    survey.run(sources, register.entries, asked.scheduler, progress)
    members = _members(folder, register, survey, earlier, asked, run.notes)
    usual = msgspec.structs.replace(register.reading, **asked.reading)
    about, anew = settings.about(usual), before.get("made_with") != made_with

    with staging(folder) as stage:
        options = msgspec.structs.asdict(settings.shared)
        job = Job(folder.absolute(), stage, model, options, made_with, asked.report)
        gate_plan.refuse_to_mix(job, members, earlier)
        tasks, begun = gate_plan.tasks_for(job, members, earlier, retry=anew), False

        def begin() -> None:
            """Nothing changes until some sample has shown that the run can work."""
            nonlocal begun
            if not begun:
                begun = True
                if anew:
                    drop_summary(folder)
                write_run(
                    folder, COMMAND, {"finished": False, **about, "failed": _failures(members)}
                )
                keep_model(folder, settings.origin, settings.model_hash)
                note_place(folder)
                write_register(folder, Register(usual, [each.entry for each in members]))
                survey.save()
                gate_plan.refile(job, members, earlier)

        reasons = _gate(job, tasks, asked, earlier, begin, progress)
        reasons |= {
            m.entry.name: m.found.problem
            for m in members
            if m.present and m.found and m.found.problem
        }
        if not begun and reasons and (anew or not earlier):
            raise InputError("\n".join(list(dict.fromkeys(reasons.values()))[:5]))
        begin()
    gated = {wanted.entry.name for task in tasks for wanted in task.samples}
    run.failures = _settle_failures(job, members, earlier, gated, reasons)
    run.names = [
        m.entry.name for m in members if m.given and m.present and m.entry.name not in reasons
    ]
    run.reused = len(set(run.names) - gated)
    write_register(folder, Register(usual, [each.entry for each in members]))

    in_use = None
    try:
        write_summary(folder, COMMAND, about, _failures(members), gated)
    except OutdatedTableError as error:
        in_use = error
    if asked.report:
        progress("Writing the report", 0, 1)
        write_report(folder, model)
        progress("Writing the report", 1, 1)
    # Another model has outdated the exports of all samples, whichever were given.
    names = list(read_records(folder)) if anew and earlier else run.names
    run.exported = export_stored(
        exporter, model, folder, names, progress, run.notes, _at_hand(members), asked.jobs
    )
    after = {record.key: record.brief() for record in readable_records(folder)}
    run.changes = Changes.of(folder, members, earlier, after)
    run.changes.outdated_exports = outdated_exports(folder, lambda: export_stamps(folder))
    run.notes += [*run.changes.notes(folder), *standing_notes(members, whole=sources is None)]
    ours = set(run.names)
    run.notes += [note for each in after.values() if each.name in ours for note in each.notes]
    if in_use:
        raise OutdatedTableError(
            "\n".join([str(in_use), *run.changes.notes(folder), *run.failures.values()])
        )
    return run


def _earlier_records(folder: Path, notes: list[str]) -> dict[str, Record]:
    earlier = {record.key: record.brief() for record in readable_records(folder)}
    for name in read_records(folder).keys() - {record.name for record in earlier.values()}:
        notes.append(f"The earlier result of {name} was damaged, and has been removed.")
        forget(folder, name)
    return earlier


def _members(
    folder: Path,
    register: Register,
    survey: Survey,
    earlier: Mapping[str, Record],
    asked: Asked,
    notes: list[str],
) -> list[Member]:
    """The folder's samples, each with its name, the user's choices and its row of the sheet."""
    usual = register.reading
    members = recognise(
        register.entries,
        survey.found,
        usual,
        earlier,
        lambda entry: history_path(folder, entry.key).exists(),
    )
    if survey.unused:
        notes.append(f"--exclude: no sample is called {listed(survey.unused)}.")
    if asked.exclude and not any(each.given for each in members):
        raise InputError("--exclude leaves out every sample.")
    for each in members:
        if each.given:
            sheet = each.entry.reading.sheet or usual.sheet
            reading = msgspec.structs.replace(
                each.entry.reading, **{"sheet": sheet, **asked.reading}
            )
            each.update(reading=reading)
            if "sheet" in asked.reading and not reading.sheet:
                each.update(row="", info={})
    give_rows(members, asked.sheet, notes)
    return members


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
    job: Job,
    tasks: Sequence[FileTask],
    asked: Asked,
    earlier: Mapping[str, Record],
    begin: Callable[[], None],
    progress: Progress,
) -> dict[str, str]:
    """Returns why samples failed, by their names. Each of the others is moved into the folder as
    it finishes, so an interrupted run keeps it."""

    def fatal(task: FileTask) -> list[Path | str]:
        return [fatal_reason(task.source)] * len(task.samples)

    reasons, count = {}, 1 if asked.scheduler else asked.jobs or _worthwhile_jobs(tasks)
    with open_workers(min(count, max(len(tasks), 1)), asked.scheduler) as workers:
        progress("Gating", 0, len(tasks))
        for done, (task, outcomes) in enumerate(workers.run(gate_file, job, tasks, fatal), 1):
            for wanted, outcome in zip(task.samples, outcomes, strict=True):
                if isinstance(outcome, str):
                    reasons[wanted.entry.name] = outcome
                    continue
                begin()
                if wanted.entry.key in earlier:
                    drop_summary(job.folder)
                adopt(job.folder, outcome, wanted.entry.name)
            progress("Gating", done, len(tasks))
    return reasons


def _settle_failures(
    job: Job,
    members: Sequence[Member],
    earlier: Mapping[str, Record],
    gated: Collection[str],
    reasons: Mapping[str, str],
) -> dict[str, str]:
    """Note each failure in its entry, unless an earlier result stands. Returns the messages."""
    messages = {}
    for member in sorted(members, key=lambda each: natural_order(each.entry.name)):
        name = member.entry.name
        if name not in reasons:
            if name in gated:
                member.update(failure="")
            continue
        kept = gate_plan.still_holds(job, earlier.get(member.entry.key), member)
        member.update(failure="" if kept else reasons[name])
        if not kept and member.entry.key in earlier:
            drop_summary(job.folder)
            forget(job.folder, name)
        if member.given or name in gated:
            messages[name] = reasons[name] + " Its earlier result is kept." * kept
    return messages


def _failures(members: Sequence[Member]) -> list[Failure]:
    failed = (each.entry.as_failure() for each in members if each.present and each.entry.failure)
    return sorted(failed, key=Failure.order)


def _at_hand(members: Sequence[Member]) -> dict[str, AtHand]:
    return {
        each.entry.key: AtHand(found.source, found.part, id(found.source))
        for each in members
        if each.readable and (found := each.found)
    }
