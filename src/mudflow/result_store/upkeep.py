"""Readying a `gate` folder for a change: after a crash, after a move, and from format 1.

Reading needs none of this, and so never writes. Each step can be repeated if it was interrupted.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mudflow.core.errors import InputError
from mudflow.core.files import remove_file
from mudflow.model.file import load_model
from mudflow.result_store.fingerprints import events_hash
from mudflow.result_store.folder import RESULT_FORMAT, claim_folder, read_run, write_run
from mudflow.result_store.format_1_gates import with_placements
from mudflow.result_store.place import locator, note_place
from mudflow.result_store.records import (
    EDITS_FOLDER,
    Identity,
    Record,
    format_1_key,
    model_copy_path,
    read_records,
    readable_records,
    write_record,
)
from mudflow.result_store.register import Entry, read_register, write_register
from mudflow.result_store.sample_files import finish_renaming
from mudflow.result_store.sign_off import EditFile, approval_path, history_of, read_file
from mudflow.result_store.stored import Stored
from mudflow.signoff.history import Act, Approval, append, edits_hash, history_path

COMMAND = "gate"


@contextmanager
def changing(folder: Path) -> Iterator[dict[str, Any]]:
    """Hold a `gate` folder against other runs, and yield its earlier run, if any."""
    with claim_folder(folder, COMMAND) as run:
        finish_renaming(folder)
        if locator(folder):
            write_register(folder, read_register(folder, run))
            for record in readable_records(folder):
                write_record(folder, record)
            note_place(folder)
        if run and run["format"] == 1:
            _migrate(folder, run)
            run = read_run(folder)
        yield run


def _migrate(folder: Path, run: dict[str, Any]) -> None:
    register, records = read_register(folder, run), read_records(folder)
    model = cache(lambda: load_model(model_copy_path(folder)))
    for at, entry in enumerate(register.entries):
        if entry.key and entry.state == "present" and (old := records[entry.name]).format == 1:
            if old.made_with == run.get("made_with"):  # or a change of model was interrupted
                old = with_placements(old, model())
            register.entries[at] = replace(entry, input=_migrate_sample(folder, old, entry))
    current = {record.key for record in readable_records(folder)}
    known, spent = {entry.key for entry in register.entries}, []
    # Format 1 kept the corrections of files that had changed, in case they came back.
    for file in (folder / EDITS_FOLDER).glob("[!.]*.*.json"):
        name, stored = file.stem.rpartition(".")[0], read_file(file, EditFile)
        if stored is None or (key := format_1_key(name, stored.sha256)) in current:
            continue
        approval = read_file(approval_path(folder, name), Approval)
        _begin_history(folder, key, [*stored.edits, *filter(None, [approval])])
        if key not in known:
            register.entries.append(Entry(key, "", Identity("", None, stored.sha256)).as_gone())
        spent.append(file)
    write_register(folder, register)
    for file in spent:
        remove_file(file)
    note_place(folder)
    samples = (record.summary() for record in readable_records(folder))
    write_run(folder, COMMAND, {**run, "format": RESULT_FORMAT}, samples)


def _migrate_sample(folder: Path, record: Record, entry: Entry) -> Identity:
    history, identity = history_of(folder, record), record.input
    if history.acts:
        _begin_history(folder, record.key, history.acts)
        with suppress(InputError):  # then it is known by its whole file, until that is seen again
            identity = replace(identity, events=events_hash(Stored(folder, record).source().read()))
    record = record.changed(
        format=RESULT_FORMAT,
        input=identity,
        recipe=entry.recipe(record.made_with),
        channel_map=entry.reading.channel_map,
        panel=entry.reading.panel,
    )
    if record.edits == tuple(edit.note() for edit in history.edits):
        record = replace(record, edits_hash=edits_hash(history.edits))
    write_record(folder, record)
    return identity


def _begin_history(folder: Path, key: str, acts: list[Act]) -> None:
    if not history_path(folder, key).exists():
        append(folder, key, *acts)
