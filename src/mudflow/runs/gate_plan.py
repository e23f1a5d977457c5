"""Which samples of a folder have to be gated, and what becomes of the results that it has."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from mudflow.core.errors import InputError, OutputError
from mudflow.core.text import counted, listed
from mudflow.core.version import __version__
from mudflow.formats.read import natural_order
from mudflow.result_store.fingerprints import content_hash
from mudflow.result_store.records import (
    Record,
    edited_table_path,
    event_table_path,
    plots_path,
    read_records,
    write_record,
)
from mudflow.result_store.sample_files import forget, rename
from mudflow.result_store.summary import drop_summary
from mudflow.runs.gate_members import Member
from mudflow.runs.gate_task import FileTask, Job, Wanted
from mudflow.signoff.history import edits_hash, history_path, read_history


def refuse_to_mix(job: Job, members: Sequence[Member], earlier: Mapping[str, Record]) -> None:
    """`earlier` goes by key, here and below."""
    stranded = [
        each.entry.name
        for each in members
        if each.present and not each.readable and each.entry.key in earlier
        if earlier[each.entry.key].made_with != job.made_with
    ]
    if stranded:
        raise OutputError(
            "Another model or other settings mean gating every sample again, but the files of "
            f"{counted(len(stranded), 'sample')} cannot be read where they were "
            f"({listed(stranded, 3)}), so nothing was changed. Give those files too, withdraw the "
            f"samples from {job.folder}, or give a new folder."
        )


def tasks_for(
    job: Job, members: Sequence[Member], earlier: Mapping[str, Record], *, retry: bool
) -> list[FileTask]:
    """With `retry`, files that failed before are tried again even if they were not given."""
    tasks: dict[int, FileTask] = {}
    late = _late(members) if job.plots else set()
    for each in members:
        found, entry = each.found, each.entry
        if not (each.present and found and each.readable) or (entry.failure and not retry):
            continue
        is_late = entry.name in late and found.source.path is not None
        if entry.key not in earlier or not _is_current(job, earlier[entry.key], each, is_late):
            task = tasks.setdefault(id(found.source), FileTask(found.source, []))
            task.samples.append(Wanted(entry, found.part, each.duplicate, is_late))
    return list(tasks.values())


def _late(members: Sequence[Member]) -> set[str]:
    from mudflow.report.gating import MOST_DETAILED

    names = sorted((each.entry.name for each in members if each.present), key=natural_order)
    return set(names[MOST_DETAILED:])


def _is_current(job: Job, record: Record, member: Member, late: bool) -> bool:
    """A new release, or a wish for plots, gates again only what the run was given.

    A new release alone is no reason to change what somebody has approved.
    """
    folder, name = job.folder, record.name
    history = read_history(folder, record.key)
    approval = history.approval_of(record.shown)
    outdated = record.version != __version__ and (approval is None or approval.stale)
    wanting = outdated or (job.plots and not late and not plots_path(folder, name).exists())
    return (
        record.recipe == member.entry.recipe(job.made_with)
        and not (wanting and member.given)
        and record.edits_hash == edits_hash(history.edits)
        and _size(event_table_path(folder, name)) == record.table_bytes
        and (not record.edits or edited_table_path(folder, name).exists())
    )


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return -1


def refile(job: Job, members: Sequence[Member], earlier: Mapping[str, Record]) -> None:
    """Drop the results of samples that have left, and follow the files that moved."""
    folder, records = job.folder, read_records(job.folder)
    staying = {each.entry.key: each for each in members if each.present}
    for key in earlier.keys() - staying.keys():
        drop_summary(folder)
        forget(folder, earlier[key].name)

    def renamed() -> Iterator[tuple[str, Record]]:
        for key in earlier.keys() & staying.keys():
            old, entry, duplicate = earlier[key], staying[key].entry, staying[key].duplicate
            # Until it has been gated again, it is the result of the file as that was.
            identity = replace(entry.input, sha256=old.input.sha256)
            filing = entry.name, identity, entry.workspace, duplicate
            if filing != (old.name, old.input, old.workspace, old.duplicate):
                drop_summary(folder)
                record = records[old.name].refiled(*filing)
                if record.name == old.name:
                    write_record(folder, record)
                else:
                    yield old.name, record

    rename(folder, job.staging / "renamed", renamed())


def still_holds(job: Job, record: Record | None, member: Member) -> bool:
    """Whether a sample that failed keeps its result. A lost connection must not cost one, and
    nothing but another model costs one that somebody has worked on."""
    if record is None or record.made_with != job.made_with or member.found is None:
        return False
    if history_path(job.folder, record.key).exists() or not member.given:
        return True
    try:
        return member.readable or content_hash(member.found.source) == record.input.sha256
    except InputError:
        return True
