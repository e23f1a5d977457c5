"""Deciding each sample's name, and whether the folder already has its result."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from mudflow.core.errors import InputError, OutputError
from mudflow.core.text import counted, listed
from mudflow.core.version import __version__
from mudflow.result_store.fingerprints import Fingerprint
from mudflow.result_store.records import (
    Identity,
    Namer,
    Record,
    edited_table_path,
    event_table_path,
    plots_path,
)
from mudflow.runs.gate_task import FileTask, Job, Wanted
from mudflow.signoff.store import edits_hash, read_edits
from mudflow.study.failures import Failure, explain
from mudflow.study.sources import Source, with_sheet_row

if TYPE_CHECKING:
    from mudflow.formats.sample_sheet import SampleSheet


@dataclass
class RunPlan:
    """`samples` has every readable sample of the run, in order. `tasks` are those still to gate.
    `displaced` are earlier samples whose path now holds something else."""

    samples: dict[str, tuple[Source, Wanted]] = field(default_factory=dict)
    tasks: list[FileTask] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    displaced: set[str] = field(default_factory=set)


def plan_run(
    job: Job,
    sources: Sequence[Source],
    surveyed: Sequence[Fingerprint | str],
    earlier: Mapping[str, Record],
    sheet: "SampleSheet | None",
) -> RunPlan:
    """Names are given here, in the order of the inputs, so that no worker's speed decides one."""
    prints = [each if isinstance(each, Fingerprint) else Fingerprint("") for each in surveyed]
    hashes = {each.sha256 for each in prints}
    now_at = {s.real_path: each.sha256 for s, each in zip(sources, prints, strict=True) if s.path}
    _refuse_to_mix(job, earlier, {*hashes, *now_at})
    plan = RunPlan(
        displaced={
            name
            for name, record in earlier.items()
            if now_at.get(record.input.path, record.input.sha256) != record.input.sha256
        }
    )
    namer = Namer(earlier.values(), hashes, plan.displaced)
    for source, found, known in zip(sources, surveyed, prints, strict=True):
        outdated = []
        for part, stem in enumerate(known.parts or [source.name]):
            identity = Identity(stem, source.real_path, known.sha256)
            name, reason, info = namer.name(identity), found if isinstance(found, str) else "", {}
            try:
                info = dict(with_sheet_row(replace(source, name=stem), sheet, plan.notes).info)
            except InputError as error:
                reason = reason or explain(source, error)
            if reason:
                plan.failures.append(Failure(name, reason, identity.path, info))
                continue
            if name in earlier and earlier[name].input.stem != stem:
                plan.notes.append(
                    f"{source.file_name} is the sample that this folder calls {name}."
                )
            wanted = Wanted(name, part, identity, info, _recipe(job, source, identity, info))
            plan.samples[name] = source, wanted
            if name not in earlier or not _is_current(job, earlier[name], wanted):
                outdated.append(wanted)
        if outdated:
            plan.tasks.append(FileTask(source, tuple(outdated)))
    return plan


def _recipe(job: Job, source: Source, identity: Identity, info: Mapping[str, str]) -> str:
    """A hash of everything that a sample's automatic result depends on."""
    parts = [__version__, job.made_with, identity.sha256, source.own_matrix, list(info.items())]
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


def _is_current(job: Job, record: Record, wanted: Wanted) -> bool:
    folder, name = job.folder, wanted.name
    return (
        record.recipe == wanted.recipe
        and record.edits_hash == edits_hash(read_edits(folder, name, wanted.identity.sha256))
        and _size(event_table_path(folder, name)) == record.table_bytes
        and (not record.edits or edited_table_path(folder, name).exists())
        and (not job.plots or plots_path(folder, name).exists())
    )


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return -1


def _refuse_to_mix(job: Job, earlier: Mapping[str, Record], given: set[str | None]) -> None:
    stranded = [
        name
        for name, record in earlier.items()
        if record.made_with != job.made_with
        and given.isdisjoint({record.input.sha256, record.input.path})
    ]
    if stranded:
        raise OutputError(
            f"{job.folder} holds {counted(len(stranded), 'sample')} gated with another model or "
            f"other settings ({listed(stranded, 3)}), so nothing was changed. Gate those again "
            "too, or give a new folder."
        )
