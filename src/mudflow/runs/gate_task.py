"""Gating one file. This is the same code in the main process, in a worker and on a cluster.

Results go into a staging folder that is new for each attempt. Only the run that holds the lock
moves them into place, so a worker that is late, repeated or orphaned can do no harm.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mudflow.core.errors import OutputError
from mudflow.core.files import temporary_name
from mudflow.core.sample import held
from mudflow.core.verdict import Reason
from mudflow.model.model import Model
from mudflow.result_store.register import Entry
from mudflow.result_store.sign_off import write_sign_off
from mudflow.result_store.writing import write_edited, write_result
from mudflow.signoff.history import read_history
from mudflow.study.failures import explain
from mudflow.study.sources import Source


@dataclass(frozen=True)
class Job:
    """What every file of a run shares. `options` are those of `Model.gate`."""

    folder: Path
    staging: Path
    model: Model
    options: Mapping[str, Any]
    made_with: str
    plots: bool


@dataclass(frozen=True)
class Wanted:
    """One sample of a file. `part` is its place there.

    A `late` one comes after as many samples as a report can show, so only a reason to look at it
    could bring it in.
    """

    entry: Entry
    part: int
    duplicate: Reason | None
    late: bool = False


@dataclass(frozen=True)
class FileTask:
    source: Source
    samples: list[Wanted]


def gate_file(job: Job, task: FileTask) -> list[Path | str]:
    """For each sample, the folder with its results or the reason why there are none."""
    if not job.staging.is_dir():
        raise OutputError(
            f"A worker cannot see {job.folder}. Workers need the inputs and the result folder "
            "at the same paths, on a shared file system."
        )
    outcomes: list[Path | str] = []
    parts: list[Source] = []
    for wanted in task.samples:
        stage = job.staging / temporary_name()
        try:
            parts = parts or [part for part, _ in task.source.split()]
            _gate_sample(job, parts[wanted.part], wanted, stage)
            outcomes.append(stage)
        except OutputError as error:
            raise OutputError(error.message.replace(str(stage), str(job.folder))) from error
        except Exception as error:
            outcomes.append(explain(task.source, error))
    return outcomes


def _gate_sample(job: Job, source: Source, wanted: Wanted, stage: Path) -> None:
    entry, reading = wanted.entry, wanted.entry.reading
    result = job.model.gate(
        replace(
            source,
            origin=held(source.read()),
            name=entry.name,
            info=entry.info,
            matrix=entry.matrix,
            gates=dict(entry.gates),
        ),
        channel_map=reading.channel_map,
        compensation=reading.compensation,
        panel=reading.panel,
        **job.options,
    )
    history = read_history(job.folder, entry.key)
    may_be_shown = not wanted.late or bool(wanted.duplicate or result.review.reasons)
    record = write_result(
        stage,
        result,
        entry.input,
        job.made_with,
        plots=job.plots and may_be_shown and not history.edits,
        entry=entry,
        duplicate=wanted.duplicate,
    )
    if history.edits:
        from mudflow.signoff.reassign import with_edits

        adapt, assay = job.options["adapt"], job.options["assay"]
        corrected = with_edits(result, history.edits, adapt=adapt, assay=assay)
        write_edited(stage, record, corrected, history.edits, plots=job.plots)
    write_sign_off(stage, record, history)


def fatal_reason(source: Source) -> str:
    return (
        f"{source.file_name} stopped its worker more than once, most likely for lack of memory. "
        "Gate it where there is more."
    )
