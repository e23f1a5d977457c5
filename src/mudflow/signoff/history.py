"""What people did to a sample, with who and when. Entries are only ever added."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from mudflow.core.errors import InputError, OutputError
from mudflow.core.files import atomic_path
from mudflow.core.text import counted, listed
from mudflow.core.tree import UNGATED, PopulationPath, Renaming, path_text
from mudflow.gates.gating import Gate

HISTORY_FOLDER = "history"
_LONGEST_NAME = 200


class _Change(msgspec.Struct, frozen=True):
    population: PopulationPath
    remove: bool
    count: int
    reviewer: str
    time: str

    @property
    def action(self) -> str:
        target = path_text(self.population) or UNGATED
        return f"taken out of {target}" if self.remove else f"put into {target}"


class EditNote(_Change, frozen=True, omit_defaults=True):
    """An edit without its rows or shapes. If `gates` were set, `remove` says that they were
    restored, and `population` is the first of them."""

    gates: tuple[PopulationPath, ...] = ()

    @property
    def text(self) -> str:
        if not self.gates:
            return f"{counted(self.count, 'chosen event')} {self.action}"
        done = "Automatic gate restored" if self.remove else "Gate set"
        return f"{done} for {listed(map(path_text, self.gates))}"


class RowEdit(_Change, frozen=True, tag="correct"):
    """`count` events were put into `population`, or taken out of it. The empty path is ungated.

    `events` are row numbers of the input, from 0.
    """

    events: list[int]

    def note(self) -> EditNote:
        return EditNote(self.population, self.remove, self.count, self.reviewer, self.time)


class Signed(msgspec.Struct, frozen=True):
    reviewer: str
    time: str


class GateEdit(Signed, frozen=True, tag="set gates"):
    """Shapes on the sample's own axes, by population. None restores the automatic gate."""

    gates: tuple[tuple[PopulationPath, Gate | None], ...]

    def note(self) -> EditNote:
        paths, restored = tuple(dict(self.gates)), not any(gate for _, gate in self.gates)
        return EditNote(paths[0], restored, 0, self.reviewer, self.time, paths)


Edit = RowEdit | GateEdit


class Undo(Signed, frozen=True, tag="undo"):
    """Takes back the last edit that is in force."""


class Redo(Signed, frozen=True, tag="redo"):
    """Puts back the edit that was last undone."""


class Approval(Signed, frozen=True, tag="approve", omit_defaults=True):
    """`labels` and `shown` are the record's hashes. It is `stale` while `shown` differs."""

    labels: str
    shown: str = ""
    stale: bool = False


class ApprovalWithdrawn(Signed, frozen=True, tag="withdraw approval"):
    pass


class SampleWithdrawn(Signed, frozen=True, tag="withdraw sample"):
    pass


class SampleReadmitted(Signed, frozen=True, tag="readmit sample"):
    pass


class PopulationRenamed(Signed, frozen=True, tag="rename population"):
    """Earlier edits follow the population. Without a `name` it was deleted, and they lapse."""

    population: PopulationPath
    name: str | None

    def applied(self, edits: Sequence[Edit]) -> list[Edit]:
        renaming, kept = Renaming(self.population, self.name), list[Edit]()
        for edit in edits:
            if isinstance(edit, GateEdit):
                gates = tuple((new, gate) for old, gate in edit.gates if (new := renaming(old)))
                kept += [msgspec.structs.replace(edit, gates=gates)] if gates else []
            elif (path := renaming(edit.population)) is not None:
                kept.append(msgspec.structs.replace(edit, population=path))
            elif not edit.remove and self.population[:-1]:  # the events joined its parent too
                kept.append(msgspec.structs.replace(edit, population=self.population[:-1]))
        return kept


Act = (
    Edit
    | Undo
    | Redo
    | Approval
    | ApprovalWithdrawn
    | SampleWithdrawn
    | SampleReadmitted
    | PopulationRenamed
)


@dataclass
class History:
    """`acts` are all that was done, oldest first. The other fields are what they add up to."""

    acts: list[Act] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    undone: list[Edit] = field(default_factory=list)
    approval: Approval | None = None

    @classmethod
    def of(cls, acts: Sequence[Act]) -> "History":
        history = cls(list(acts))
        for act in acts:
            if isinstance(act, Edit):
                history.edits.append(act)
                history.undone.clear()
            elif isinstance(act, Undo) and history.edits:
                history.undone.append(history.edits.pop())
            elif isinstance(act, Redo) and history.undone:
                history.edits.append(history.undone.pop())
            elif isinstance(act, PopulationRenamed):
                history.edits, history.undone = map(act.applied, (history.edits, history.undone))
            elif isinstance(act, Approval | ApprovalWithdrawn):
                history.approval = act if isinstance(act, Approval) else None
        return history

    def approval_of(self, shown: str) -> Approval | None:
        """The last approval, judged against what the sample shows now."""
        last = self.approval
        return last and msgspec.structs.replace(last, stale=last.shown != shown)


def in_force(edits: Sequence[Edit]) -> tuple[dict[PopulationPath, Gate], list[RowEdit]]:
    """The gates that are set, and the row edits that go on top of them.

    A gate that is set is the last word on its population, so earlier row edits of that yield to it.
    """
    shapes: dict[PopulationPath, tuple[int, Gate | None]] = {}
    for at, edit in enumerate(edits):
        if isinstance(edit, GateEdit):
            shapes |= {path: (at, gate) for path, gate in edit.gates}
    gates = {path: gate for path, (_, gate) in shapes.items() if gate}
    rows = [
        edit
        for at, edit in enumerate(edits)
        if isinstance(edit, RowEdit)
        if edit.population not in gates or at > shapes[edit.population][0]
    ]
    return gates, rows


def signature(reviewer: str) -> tuple[str, str]:
    """Who, and when."""
    if len(name := " ".join(reviewer.split())) > _LONGEST_NAME:
        raise InputError(f"A reviewer's name can have {_LONGEST_NAME} characters at most.")
    return name, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def edits_hash(edits: Sequence[Edit]) -> str:
    return hashlib.sha256(msgspec.json.encode(edits)).hexdigest() if edits else ""


def history_path(folder: Path, key: str) -> Path:
    """Named after the sample's events, so that no rename moves it and it names no patient."""
    events, dash, copy = key.partition("-")
    return folder / HISTORY_FOLDER / f"{events[:16]}{dash}{copy}.jsonl"


def read_history(folder: Path, key: str) -> History:
    path = history_path(folder, key)
    try:
        return History.of(_DECODER.decode_lines(_content(path)))
    except (OSError, msgspec.DecodeError) as error:
        raise unreadable(path, error) from error


def append(folder: Path, key: str, *acts: Act) -> None:
    """The file is replaced whole, so that a crash cannot leave half a line."""
    path = history_path(folder, key)
    with atomic_path(path) as partial:
        partial.write_bytes(_content(path) + msgspec.json.Encoder().encode_lines(acts))


def unreadable(path: Path, error: Exception) -> OutputError:
    return OutputError(f"Cannot read {path} ({error}). Restore it from a backup, or move it away.")


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


_DECODER = msgspec.json.Decoder(Act)
