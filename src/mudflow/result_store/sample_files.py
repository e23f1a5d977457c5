"""Replacing, renaming and removing all the files of a sample, safely against a crash.

The record vouches for the other files, so it is the last to come and the first to go.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mudflow.core.errors import InputError
from mudflow.core.files import (
    atomic_path,
    check_free,
    make_folder,
    move_file,
    remove_file,
    temporary_name,
)
from mudflow.result_store.folder import STAGING_FOLDER
from mudflow.result_store.place import RECORDS_FOLDER
from mudflow.result_store.records import (
    Record,
    edited_table_path,
    event_table_path,
    plots_path,
    read_records,
    readable_records,
    record_path,
    write_record,
)
from mudflow.result_store.sign_off import approval_path, edits_path

_RENAMED = Path(RECORDS_FOLDER, "renamed")


def files_of(folder: Path, name: str, sha256: str) -> list[Path]:
    """The record is first."""
    named = (record_path, event_table_path, edited_table_path, plots_path, approval_path)
    return [*(located(folder, name) for located in named), edits_path(folder, name, sha256)]


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A new folder to work in. What a killed run's workers still write goes to another."""
    shared = folder.absolute() / STAGING_FOLDER
    shutil.rmtree(shared, ignore_errors=True)
    try:
        yield make_folder(shared / temporary_name())
    finally:
        shutil.rmtree(shared, ignore_errors=True)


def forget(folder: Path, name: str) -> None:
    """Remove a sample's result, or none of it if a file is in use. Its history stays."""
    sha256 = ""
    with suppress(KeyError, InputError):
        sha256 = read_records(folder)[name].input.sha256
    check_free(files := files_of(folder, name, sha256))
    for file in files:
        remove_file(file)


def adopt(folder: Path, stage: Path, name: str) -> None:
    """Move a sample's files from a staging folder, in place of any that it had."""
    forget(folder, name)
    _transfer(stage, folder, move_file)
    shutil.rmtree(stage, ignore_errors=True)


def rename(folder: Path, stage: Path, renamed: Iterable[tuple[str, Record]]) -> None:
    """Give each old name's files to its new record. Samples may swap names, so all are copied
    aside before any is removed."""
    for old, record in renamed:
        check_free(files := files_of(folder, old, record.input.sha256))
        targets = files_of(stage, record.name, record.input.sha256)
        for file, target in zip(files[1:], targets[1:], strict=True):
            if file.exists():
                _copy(file, target)
        write_record(stage, record)
    if stage.exists():
        move_file(stage, folder / _RENAMED)
        finish_renaming(folder)


def finish_renaming(folder: Path) -> None:
    """It can be repeated, if it was interrupted."""
    if not (stage := folder / _RENAMED).exists():
        return
    keys = {record.key for record in readable_records(stage)}
    for name in [record.name for record in readable_records(folder) if record.key in keys]:
        forget(folder, name)
    _transfer(stage, folder, _copy)
    move_file(stage, spent := folder / STAGING_FOLDER / temporary_name())
    shutil.rmtree(spent, ignore_errors=True)


def _transfer(stage: Path, folder: Path, how: Callable[[Path, Path], None]) -> None:
    records = set(stage.glob(f"{RECORDS_FOLDER}/*.json"))
    for file in sorted(stage.glob("*/[!.]*"), key=records.__contains__):
        how(file, folder / file.relative_to(stage))


def _copy(file: Path, target: Path) -> None:
    with atomic_path(target) as partial:
        shutil.copyfile(file, partial)
