"""Corrections and approvals on disk. They are people's work, so no run changes or removes them."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from mudflow.core.errors import OutputError
from mudflow.core.files import atomic_path
from mudflow.core.tree import UNGATED, PopulationPath, path_text

EDITS_FOLDER = "corrections"
Content = TypeVar("Content")


class EditNote(msgspec.Struct, frozen=True):
    """`count` events were put into `population`, or taken out of it. The empty path is ungated."""

    population: PopulationPath
    remove: bool
    count: int
    reviewer: str
    time: str

    @property
    def action(self) -> str:
        target = path_text(self.population) or UNGATED
        return f"taken out of {target}" if self.remove else f"put into {target}"


class Edit(EditNote, frozen=True):
    """`events` are row numbers of the input, from 0."""

    events: list[int]

    def note(self) -> EditNote:
        return EditNote(self.population, self.remove, self.count, self.reviewer, self.time)


class Approval(msgspec.Struct, frozen=True, omit_defaults=True):
    """`labels` is the hash of what was approved. It is `stale` once the labels differ."""

    reviewer: str
    time: str
    labels: str
    stale: bool = False


class _EditFile(msgspec.Struct):
    sha256: str
    edits: Sequence[Edit]


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def edits_path(folder: Path, name: str, sha256: str) -> Path:
    """Row numbers mean nothing in another file, so each version of an input has its own."""
    return folder / EDITS_FOLDER / f"{name}.{sha256[:12]}.json"


def read_edits(folder: Path, name: str, sha256: str) -> list[Edit]:
    stored = _read(edits_path(folder, name, sha256), _EditFile)
    return list(stored.edits) if stored else []


def write_edits(folder: Path, name: str, sha256: str, edits: Sequence[Edit]) -> None:
    _write(edits_path(folder, name, sha256), _EditFile(sha256, edits) if edits else None)


def edits_hash(edits: Sequence[Edit]) -> str:
    return hashlib.sha256(msgspec.json.encode(edits)).hexdigest() if edits else ""


def read_approval(folder: Path, name: str, labels: str) -> Approval | None:
    approval = _read(_approval_path(folder, name), Approval)
    return approval and msgspec.structs.replace(approval, stale=approval.labels != labels)


def write_approval(folder: Path, name: str, approval: Approval | None) -> None:
    _write(_approval_path(folder, name), approval)


def _approval_path(folder: Path, name: str) -> Path:
    return folder / "approvals" / f"{name}.json"


def _read(path: Path, kind: type[Content]) -> Content | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise OutputError(
            f"Cannot read {path} ({error}). Restore it from a backup, or move it away."
        ) from error


def _write(path: Path, content: object) -> None:
    if content is None:
        path.unlink(missing_ok=True)
        return
    with atomic_path(path) as partial:
        partial.write_bytes(msgspec.json.encode(content))
