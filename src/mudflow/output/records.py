"""What a result folder remembers about each sample, and the name that each one goes by."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import msgspec

from mudflow.assay.outcome import AssayOutcome
from mudflow.core.errors import OutputError
from mudflow.core.files import atomic_path
from mudflow.core.sample import Spillover
from mudflow.core.text import safe_file_name, unused_name
from mudflow.output.tables import Cell
from mudflow.results import AppliedCorrection
from mudflow.review.verdict import Review

_RECORDS = ".samples"


class Identity(msgspec.Struct, frozen=True):
    """A sample is known by the hash of its file. `stem` is what it would like to be called."""

    stem: str
    path: str | None
    sha256: str


class Record(msgspec.Struct, frozen=True):
    """`made_with` is a hash of the model and the settings."""

    name: str
    input: Identity
    made_with: str
    events: int
    compensation: str
    matrix: Spillover | None
    corrections: tuple[AppliedCorrection, ...]
    notes: tuple[str, ...]
    statistics: list[dict[str, Cell]]
    review: Review = Review()
    info: dict[str, str] = {}
    assay: AssayOutcome | None = None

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
        }


def event_table_path(folder: Path, name: str) -> Path:
    return folder / "events" / f"{name}.parquet"


def read_records(folder: Path) -> dict[str, Record]:
    records = {}
    for path in sorted((folder / _RECORDS).glob("*.json")):
        try:
            records[path.stem] = msgspec.json.decode(path.read_bytes(), type=Record)
        except (OSError, msgspec.DecodeError) as error:
            raise OutputError(f"{path} is damaged ({error}). Use a new result folder.") from error
    return records


def write_record(folder: Path, record: Record) -> None:
    with atomic_path(folder / _RECORDS / f"{record.name}.json") as partial:
        partial.write_bytes(msgspec.json.encode(record))


def plots_path(folder: Path, name: str) -> Path:
    """Kept so that a later run's report can show this sample without gating it again."""
    return folder / _RECORDS / f"{name}.plots"


def forget(folder: Path, name: str) -> None:
    plots_path(folder, name).unlink(missing_ok=True)
    (folder / _RECORDS / f"{name}.json").unlink(missing_ok=True)
    event_table_path(folder, name).unlink(missing_ok=True)


class Namer:
    """Gives samples their names. A name once given stays with its sample."""

    def __init__(self, earlier: Iterable[Record] = (), hashes: Collection[str] = ()) -> None:
        """`hashes` are those of all the files in this run."""
        self._unclaimed = {record.name: record.input for record in earlier}
        self._taken = {name.casefold() for name in self._unclaimed}
        self._hashes = hashes

    def name(self, new: Identity) -> str:
        def moved(old: Identity) -> bool:
            return old.sha256 == new.sha256 and not (old.path and Path(old.path).exists())

        def rewritten(old: Identity) -> bool:
            return (old.path, old.stem) == (new.path, new.stem) and old.sha256 not in self._hashes

        for is_same in (
            lambda old: old == new,
            lambda old: (old.sha256, old.stem) == (new.sha256, new.stem),
            moved,
            rewritten,
        ):
            for name, old in self._unclaimed.items():
                if is_same(old):
                    del self._unclaimed[name]
                    return name
        name = unused_name(safe_file_name(new.stem), self._taken)
        self._taken.add(name.casefold())
        return name
