"""A sample's edits and approval, and the two files that show those in force.

The history is the truth. In format 1 the two files were, so they stand in for it there.
"""

from pathlib import Path
from typing import TypeVar

import msgspec

from mudflow.core.files import atomic_path, remove_file
from mudflow.result_store.records import EDITS_FOLDER, Record
from mudflow.signoff.history import (
    Act,
    Approval,
    History,
    RowEdit,
    history_path,
    read_history,
    unreadable,
)

Content = TypeVar("Content")


class EditFile(msgspec.Struct):
    sha256: str
    edits: list[RowEdit]


def edits_path(folder: Path, name: str, sha256: str) -> Path:
    return folder / EDITS_FOLDER / f"{name}.{sha256[:12]}.json"


def approval_path(folder: Path, name: str) -> Path:
    return folder / "approvals" / f"{name}.json"


def history_of(folder: Path, record: Record) -> History:
    if record.format > 1 or history_path(folder, record.key).exists():
        return read_history(folder, record.key)
    stored = read_file(edits_path(folder, record.name, record.input.sha256), EditFile)
    acts: list[Act] = list(stored.edits) if stored else []
    if approval := read_file(approval_path(folder, record.name), Approval):
        shown = record.shown if approval.labels == record.labels else ""
        acts.append(msgspec.structs.replace(approval, shown=shown))
    return History.of(acts)


def approval_of(folder: Path, record: Record) -> Approval | None:
    return history_of(folder, record).approval_of(record.shown)


def write_sign_off(folder: Path, record: Record, history: History) -> None:
    name, sha256 = record.name, record.input.sha256
    rows = [edit for edit in history.edits if isinstance(edit, RowEdit)]
    _write(edits_path(folder, name, sha256), rows and EditFile(sha256, rows))
    _write(approval_path(folder, name), history.approval)


def read_file(path: Path, kind: type[Content]) -> Content | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise unreadable(path, error) from error


def _write(path: Path, content: object) -> None:
    if not content:
        remove_file(path)
        return
    with atomic_path(path) as partial:
        partial.write_bytes(msgspec.json.encode(content))
