"""What every kind of export offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mudflow.core.errors import OutputError
from mudflow.core.files import atomic_path, file_hash, fitting_stem, move_file
from mudflow.core.sample import Sample
from mudflow.core.tables import write_csv
from mudflow.export.custody import Custody, unchanged_since_export
from mudflow.export.drafts import Draft
from mudflow.export.labels import LabelChannels
from mudflow.export.ledger import Exported, Ledger, Written
from mudflow.export.scheme import GatingScheme
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.folders import folded
from mudflow.model.result import Result


class Export(ABC):
    """Writes into `folder` and nowhere else, and only to paths that `claim` gave.

    `write_shared` writes the ledger's rows as `table`.
    """

    table: str | None = None
    nests = False  # whether its format needs every population's parent

    def __init__(self, folder: Path, scheme: GatingScheme, made_with: str) -> None:
        self.folder, self.scheme = folder, scheme
        self.ledger = Ledger.read(folder)
        self.custody = Custody(folder, self.ledger, self.unchanged_format_1_files())
        self.notes: list[str] = []
        self.agreement: dict[str, float] = {}
        self.left_out: Mapping[str, str] = {}
        self.held_before = set(self.ledger.samples)
        self._writing = Written("")
        self._claims: dict[Path, Written] = {}
        self.drafted: Draft | None = None
        self._hashes: dict[Path, str] = {}
        self._reserved = {folded(f) for each in self.ledger.samples.values() for f in each.files}
        for name, known in list(self.ledger.samples.items()):
            redone = not self.custody.interrupted.keys().isdisjoint(known.files)
            if redone or self.ledger.made_with != made_with:
                self.drop(name)
        self.ledger.made_with = made_with

    @classmethod
    def shaped(cls, result: Result) -> Result:
        return result.as_drawn() if cls.nests else result

    @classmethod
    def draft(cls, result: Result, scheme: GatingScheme, stage: Path) -> Draft | None:
        """What `write_sample` will find in `drafted`."""
        return None

    @abstractmethod
    def write_sample(self, result: Result) -> list[Path]:
        """Write one sample's files, and return them."""

    def write_shared(self) -> list[Path]:
        """Write the files that cover all samples, and return them."""
        rows = self.ledger.table()
        return [write_csv(self.claim(self.table, ".csv"), rows)] if self.table and rows else []

    def add(self, result: Result, stamp: str, draft: Draft | None = None) -> list[Path]:
        self.drop(result.name)
        self.drafted = draft
        self._writing = Written("", result.name, stamp)
        try:
            files = self.write_sample(result)
        except BaseException:
            self.drop(result.name)
            self._claims = dict.fromkeys(self._claims, Written(""))  # old or new: not to be reused
            raise
        finally:
            self._writing, self.drafted = Written(""), None
            self._record_claims()
        self.ledger.samples[result.name] = Exported(stamp, [file.name for file in files])
        return files

    def finish(self, left_out: Mapping[str, str]) -> list[Path]:
        """`left_out` says why each of the folder's other samples is not here."""
        self.left_out = left_out
        try:
            shared = self.write_shared()
            if left_out:
                with atomic_path(listing := self.claim("left_out", ".txt")) as partial:
                    lines = (f"{name}: {' '.join(why.split())}\n" for name, why in left_out.items())
                    partial.write_text("".join(lines), "utf-8", errors="replace")
                shared.append(listing)
        finally:
            self._record_claims()
        own = {file for each in self.ledger.samples.values() for file in each.files}
        self.custody.sweep(self.ledger, own | {path.name for path in shared})
        self.notes[:0] = self.custody.notes
        return shared

    def holds(self, name: str) -> bool:
        """Whether the sample's files from an earlier run are all still there."""
        known = self.ledger.samples.get(name)
        return known is not None and all((self.folder / file).exists() for file in known.files)

    def drop(self, name: str) -> None:
        """Take a sample out, since its result has changed or gone. `finish` removes its files."""
        if known := self.ledger.samples.get(name):
            self._reserved -= set(map(folded, known.files))
        self.ledger.forget(name)

    def claim(self, name: str, suffix: str, labels: str = "") -> Path:
        """A path in the folder that may be written, whatever `name` holds."""
        about = Written("", self._writing.sample, self._writing.stamp, labels)
        stem = fitting_stem(self.folder, name)
        if about.sample is not None and (folded(stem), suffix) == (self.table, ".csv"):
            stem += "_2"
        path = self.custody.claim(stem, suffix, self._reserved, about)
        self._claims[path] = about
        return path

    def write_copy(self, path: Path, sample: Sample, labels: LabelChannels | None) -> Sample:
        """As an FCS file, at a path that was claimed."""
        if (draft := self.drafted) and (staged := draft.copy.path) and staged.name == path.name:
            with suppress(OutputError):  # the folder may be a link to another drive
                move_file(staged, path)
                self._hashes[path] = draft.sha256
                return replace(draft.copy, path=path)
        return write_fcs(path, sample, labels.columns if labels else None)

    def unchanged_format_1_files(self) -> list[str]:
        if self.ledger.files is not None:
            return []
        own = [file for each in self.ledger.samples.values() for file in each.files]
        return unchanged_since_export(self.folder, [*own, f"{self.table}.csv"])

    def _record_claims(self) -> None:
        while self._claims:
            path, about = self._claims.popitem()
            if path.is_file():
                self.custody.record(path, about, self._hashes.pop(path, "") or file_hash(path))
