"""What every kind of export offers."""

from abc import ABC, abstractmethod
from pathlib import Path

from mudflow.core.tables import write_csv
from mudflow.core.text import safe_file_name, unused_name
from mudflow.export.ledger import Ledger
from mudflow.export.scheme import GatingScheme
from mudflow.model.result import Result


class Export(ABC):
    """Writes into `folder` and nowhere else. `finish` writes the ledger's rows as `table`."""

    table: str | None = None
    nests = False  # whether its format needs every population's parent

    def __init__(self, folder: Path, scheme: GatingScheme, made_with: str) -> None:
        self.folder, self.scheme = folder, scheme
        self.ledger = Ledger.read(folder, made_with)
        self.notes: list[str] = []
        self.agreement: dict[str, float] = {}
        self._stems: dict[str, set[str]] = {}
        self._table_path = self.claim(self.table, ".csv") if self.table else None

    @abstractmethod
    def add(self, result: Result) -> list[Path]:
        """Write one sample's files, and return them."""

    def holds(self, name: str) -> bool:
        """Whether the sample's files from an earlier run are all still there."""
        known = self.ledger.samples.get(name)
        return known is not None and all((self.folder / file).exists() for file in known.files)

    def drop(self, name: str) -> None:
        """Take a sample out, since its result has changed or gone."""
        for file in self.ledger.samples[name].files:
            (self.folder / Path(file).name).unlink(missing_ok=True)
        self.ledger.forget(name)

    def finish(self) -> list[Path]:
        rows = self.ledger.table()
        return [write_csv(self._table_path, rows)] if self._table_path and rows else []

    def claim(self, name: str, suffix: str) -> Path:
        """A file in the folder that this export has not used yet, whatever `name` holds."""
        taken = self._stems.setdefault(suffix, set())
        stem = unused_name(safe_file_name(name), taken)
        taken.add(stem.casefold())
        return self.folder / (stem + suffix)
