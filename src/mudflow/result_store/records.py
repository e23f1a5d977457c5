"""What a result folder holds about each sample's result."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import msgspec
from msgspec.structs import replace

from mudflow.assay.outcome import AssayOutcome
from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path
from mudflow.core.sample import Spillover
from mudflow.core.tables import Cell
from mudflow.core.tree import PopulationPath
from mudflow.core.verdict import Reason, Review
from mudflow.formats.read import natural_order
from mudflow.model.gates import Placement
from mudflow.model.result import AppliedDriftCorrection
from mudflow.preprocess.channel_sheet import ChannelSheet
from mudflow.result_store.place import RECORDS_FOLDER, Locate, locator
from mudflow.signoff.history import EditNote
from mudflow.study.failures import Failure

EDITS_FOLDER = "corrections"
DUPLICATE = "duplicate"


class Identity(msgspec.Struct, frozen=True):
    """A sample is known by `events`, their hash. `sha256` is that of its file, keywords and all.

    `stem` is what it would like to be called. `pieces` are its files, if one per population.
    """

    stem: str
    path: str | None
    sha256: str
    events: str = ""
    pieces: tuple[str, ...] = ()

    def located(self, locate: Locate) -> "Identity":
        pieces = tuple(map(locate, self.pieces))
        return replace(self, path=self.path and locate(self.path), pieces=pieces)


class Record(msgspec.Struct, frozen=True):
    """One sample's result, after any `edits` by hand. `automatic` is then the one before them.

    `key` finds its history. `made_with` is a hash of the model and the folder's settings, `recipe`
    of all that the automatic result depends on but the `version` of mudflow, `labels` of the
    events and their populations, and `shown` of all that an approval covers.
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
    format: int = 1
    key: str = ""
    version: str = ""
    shown: str = ""
    channel_map: dict[str, str] | None = None
    panel: ChannelSheet | None = None
    placements: tuple[tuple[PopulationPath, Placement], ...] = ()
    percent_cut: float = 0.0

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[0-9a-f-]*", self.key or self.input.sha256):
            raise ValueError("its key is not a hash")

    @property
    def duplicate(self) -> Reason | None:
        """The part of its verdict that comes from the other samples."""
        return next((each for each in self.review.reasons if each.check == DUPLICATE), None)

    def brief(self) -> "Record":
        """Without its large parts, for when a whole cohort's are held."""
        return replace(
            self,
            matrix=None,
            corrections=(),
            statistics=[],
            assay=None,
            automatic=None,
            placements=(),
        )

    def changed(self, **fields: Any) -> "Record":
        """With fields that the automatic result shares."""
        return replace(
            self, automatic=self.automatic and self.automatic.changed(**fields), **fields
        )

    def moved(self, identity: Identity, workspace: str | None) -> "Record":
        return self.changed(input=identity, workspace=workspace)

    def refiled(
        self, name: str, identity: Identity, workspace: str | None, duplicate: Reason | None
    ) -> "Record":
        """The same result for a file that was renamed, moved or copied. No old name is left."""
        old, new = (PurePath(each.path or "").name for each in (self.input, identity))

        def reworded(note: str) -> str:
            if note.startswith(f"{self.name}: "):
                note = name + note.removeprefix(self.name)
            return note.replace(old, new or name) if old else note

        return replace(
            self,
            name=name,
            input=identity,
            workspace=workspace,
            review=with_duplicate(self.review, duplicate),
            notes=tuple(map(reworded, self.notes)),
            statistics=[{**row, "sample": name} for row in self.statistics],
            automatic=self.automatic
            and self.automatic.refiled(name, identity, workspace, duplicate),
        )

    def sealed(self) -> "Record":
        """With `shown` up to date. Wording is left out of it, so that a release may improve it."""
        assay = self.assay or AssayOutcome("")
        parts = (
            self.labels,
            self.matrix,
            sorted({(each.kind, each.check) for each in self.review.reasons}),
            [replace(each, detail="") for each in assay.measures],
            [replace(each, phenotype="") for each in assay.clouds],
            sorted((column, cell) for column, cell in self.info.items() if cell),
        )
        return replace(self, shown=hashlib.sha256(msgspec.json.encode(parts)).hexdigest())

    def summary(self) -> dict[str, Any]:
        """Its entry in `run.json`."""
        return {
            "name": self.name,
            "path": self.input.path,
            "sha256": self.input.sha256,
            "key": self.key,
            "events": self.events,
            "percent_cut_as_unsteady": self.percent_cut,
            "compensation": {"source": self.compensation, "matrix": self.matrix},
            "corrections": self.corrections,
            "notes": self.notes,
            "verdict": self.review.verdict,
            "reasons": self.review.reasons,
            "edits": self.edits,
        }


def with_duplicate(review: Review, duplicate: Reason | None) -> Review:
    own = tuple(each for each in review.reasons if each.check != DUPLICATE)
    return replace(review, reasons=(*own, duplicate) if duplicate else own)


def format_1_key(name: str, sha256: str) -> str:
    """Format 1 knew a sample by its name and the hash of its whole file."""
    return f"{sha256}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"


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


def record_path(folder: Path, name: str) -> Path:
    return folder / RECORDS_FOLDER / f"{name}.json"


class _Records(Mapping[str, Record]):
    def __init__(self, folder: Path, kind: type[Record]) -> None:
        self._folder, self._kind = folder, kind

    @cached_property
    def _names(self) -> list[str]:
        # macOS keeps a `._` file beside each one, on drives that are not its own.
        files = (self._folder / RECORDS_FOLDER).glob("[!.]*.json")
        return sorted((file.stem for file in files), key=natural_order)

    @cached_property
    def _locate(self) -> Locate | None:
        return locator(self._folder)

    def __getitem__(self, name: str) -> Record:
        if name not in self:
            raise KeyError(name)
        path = record_path(self._folder, name)
        try:
            record = msgspec.json.decode(path.read_bytes(), type=self._kind)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"{path} is damaged ({error}). Make the result again.") from error
        if record.format == 1:
            record = record.changed(key=format_1_key(name, record.input.sha256)).sealed()
        if locate := self._locate:
            workspace = record.workspace and locate(record.workspace)
            record = record.moved(record.input.located(locate), workspace)
        return record

    def __contains__(self, name: object) -> bool:
        plain = isinstance(name, str) and Path(name).name == name
        return plain and os.path.isfile(record_path(self._folder, str(name)))  # noqa: PTH113

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def read_records(folder: Path, kind: type[Record] = Record) -> Mapping[str, Record]:
    """In natural order. Each is read when it is asked for, so a large cohort takes no memory."""
    return _Records(folder, kind)


def readable_records(folder: Path) -> Iterator[Record]:
    """Those that are not damaged."""
    records = read_records(folder)
    for name in records:
        with suppress(InputError):
            yield records[name]


def write_record(folder: Path, record: Record) -> Record:
    record = record.sealed()
    with atomic_path(record_path(folder, record.name)) as partial:
        partial.write_bytes(msgspec.json.encode(record))
    return record
