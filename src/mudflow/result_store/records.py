"""What a result folder remembers about each sample, and the name that each one goes by."""

import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from mudflow.assay.outcome import AssayOutcome
from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path, make_folder, write_error
from mudflow.core.sample import Spillover
from mudflow.core.tables import Cell
from mudflow.core.text import safe_file_name, unused_name
from mudflow.core.verdict import Review
from mudflow.formats.read import natural_order
from mudflow.model.result import AppliedDriftCorrection
from mudflow.signoff.store import EDITS_FOLDER, EditNote
from mudflow.study.failures import Failure

RECORDS_FOLDER = ".samples"


class Identity(msgspec.Struct, frozen=True):
    """A sample is known by the hash of its file. `stem` is what it would like to be called."""

    stem: str
    path: str | None
    sha256: str


class Record(msgspec.Struct, frozen=True):
    """One sample's result, after any `edits` by hand. `automatic` is then the one before them.

    `made_with` is a hash of the model and the settings, `recipe` of all that the automatic result
    depends on, and `labels` of the input and each event's populations.
    """

    name: str
    input: Identity
    made_with: str
    events: int
    compensation: str
    matrix: Spillover | None
    corrections: tuple[AppliedDriftCorrection, ...]
    notes: tuple[str, ...]
    statistics: list[dict[str, Cell]]
    review: Review = Review()
    info: dict[str, str] = {}
    assay: AssayOutcome | None = None
    workspace: str | None = None
    recipe: str = ""
    labels: str = ""
    table_bytes: int = 0
    edits: tuple[EditNote, ...] = ()
    edits_hash: str = ""
    automatic: "Record | None" = None

    def brief(self) -> "Record":
        """Without its large parts, for when a whole cohort's are held."""
        return msgspec.structs.replace(
            self, matrix=None, corrections=(), statistics=[], assay=None, automatic=None
        )

    def moved(self, identity: Identity, workspace: str | None) -> "Record":
        automatic = self.automatic and self.automatic.moved(identity, workspace)
        return msgspec.structs.replace(
            self, input=identity, workspace=workspace, automatic=automatic
        )

    def summary(self) -> dict[str, Any]:
        """Its entry in `run.json`."""
        return {
            "name": self.name,
            "path": self.input.path,
            "sha256": self.input.sha256,
            "events": self.events,
            "compensation": {"source": self.compensation, "matrix": self.matrix},
            "corrections": self.corrections,
            "notes": self.notes,
            "verdict": self.review.verdict,
            "reasons": self.review.reasons,
            "edits": self.edits,
        }


def read_failures(run: Mapping[str, Any]) -> list[Failure]:
    return msgspec.convert(run.get("failed", []), list[Failure])


def event_table_path(folder: Path, name: str) -> Path:
    return folder / "events" / f"{name}.parquet"


def edited_table_path(folder: Path, name: str) -> Path:
    return folder / EDITS_FOLDER / f"{name}.parquet"


def plots_path(folder: Path, name: str) -> Path:
    """Kept so that a later run's report can show this sample without gating it again."""
    return folder / RECORDS_FOLDER / f"{name}.plots"


def model_copy_path(folder: Path) -> Path:
    return folder / RECORDS_FOLDER / "model.mudflow"


def _record_path(folder: Path, name: str) -> Path:
    return folder / RECORDS_FOLDER / f"{name}.json"


# The record vouches for the others, so it is the last to come and the first to go.
_SAMPLE_FILES = (event_table_path, edited_table_path, plots_path, _record_path)


class _Records(Mapping[str, Record]):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def _names(self) -> list[str]:
        files = (self._folder / RECORDS_FOLDER).glob("*.json")
        return sorted((file.stem for file in files), key=natural_order)

    def __getitem__(self, name: str) -> Record:
        if name not in self:
            raise KeyError(name)
        path = _record_path(self._folder, name)
        try:
            return msgspec.json.decode(path.read_bytes(), type=Record)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"{path} is damaged ({error}). Make the result again.") from error

    def __contains__(self, name: object) -> bool:
        plain = isinstance(name, str) and Path(name).name == name
        return plain and os.path.isfile(_record_path(self._folder, str(name)))  # noqa: PTH113

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def read_records(folder: Path) -> Mapping[str, Record]:
    """In natural order. Each is read when it is asked for, so a large cohort takes no memory."""
    return _Records(folder)


def write_record(folder: Path, record: Record) -> None:
    with atomic_path(_record_path(folder, record.name)) as partial:
        partial.write_bytes(msgspec.json.encode(record))


def forget(folder: Path, name: str) -> None:
    for located in reversed(_SAMPLE_FILES):
        located(folder, name).unlink(missing_ok=True)


def adopt(folder: Path, stage: Path, name: str) -> None:
    """Move a sample's files from a staging folder, in place of any that it had."""
    forget(folder, name)
    for located in _SAMPLE_FILES:
        if (staged := located(stage, name)).exists():
            target = located(folder, name)
            make_folder(target.parent)
            try:
                staged.replace(target)
            except OSError as error:
                raise write_error(target, error) from error
    shutil.rmtree(stage, ignore_errors=True)


class Namer:
    """Gives samples their names. A name once given stays with its sample."""

    def __init__(
        self,
        earlier: Iterable[Record] = (),
        hashes: Collection[str] = (),
        displaced: Collection[str] = (),
    ) -> None:
        """`hashes` are those of all the files in this run. `displaced` names the earlier samples
        whose path now holds something else."""
        self._unclaimed = {record.name: record.input for record in earlier}
        self._taken = {name.casefold() for name in self._unclaimed}
        self._hashes = hashes
        self._displaced = {self._unclaimed[name] for name in displaced}
        self._alike: dict[str, list[str]] = defaultdict(list)
        for name, old in self._unclaimed.items():
            for key in {old.sha256, old.path or old.stem}:
                self._alike[key].append(name)

    def name(self, new: Identity) -> str:
        def moved(old: Identity) -> bool:
            there = old not in self._displaced and old.path and Path(old.path).exists()
            return old.sha256 == new.sha256 and not there

        def rewritten(old: Identity) -> bool:
            return (old.path, old.stem) == (new.path, new.stem) and old.sha256 not in self._hashes

        alike: list[str] = [
            *self._alike.get(new.sha256, ()),
            *self._alike.get(new.path or new.stem, ()),
        ]
        for is_same in (
            lambda old: old == new,
            lambda old: (old.sha256, old.stem) == (new.sha256, new.stem),
            moved,
            rewritten,
        ):
            for name in alike:
                if name in self._unclaimed and is_same(self._unclaimed[name]):
                    del self._unclaimed[name]
                    return name
        name = unused_name(safe_file_name(new.stem), self._taken)
        self._taken.add(name.casefold())
        return name
