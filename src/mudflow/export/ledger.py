"""What an export's folder already holds, so that a later batch adds to it."""

from contextlib import suppress
from pathlib import Path

import msgspec

from mudflow.core.files import atomic_path
from mudflow.core.tables import Cell
from mudflow.formats.read import natural_order

_FILE = ".exported.json"


class Placement(msgspec.Struct):
    """A sample's ID in an exported workspace, and its name in the user's, if it came from one."""

    sample_id: str
    original_name: str | None = None


class WorkspaceRecord(msgspec.Struct):
    original: str | None
    sha256: str = ""
    samples: dict[str, Placement] = {}


class Exported(msgspec.Struct):
    """A sample's own files. `stamp` stands for all that they were made from."""

    stamp: str
    files: list[str]


class Ledger(msgspec.Struct):
    """`rows` has each sample's part of the export's table. `workspaces` go by file name."""

    made_with: str
    rows: dict[str, list[dict[str, Cell]]] = {}
    workspaces: dict[str, WorkspaceRecord] = {}
    samples: dict[str, Exported] = {}

    @classmethod
    def read(cls, folder: Path, made_with: str | None = None) -> "Ledger":
        """Samples that were not gated with `made_with` are forgotten."""
        ledger = cls(made_with or "")
        with suppress(OSError, msgspec.DecodeError):
            ledger = msgspec.json.decode((folder / _FILE).read_bytes(), type=cls)
        if made_with is not None and ledger.made_with != made_with:
            ledger.made_with, ledger.rows = made_with, {}
            for workspace in ledger.workspaces.values():
                workspace.samples = {}
        return ledger

    def write(self, folder: Path) -> None:
        with atomic_path(folder / _FILE) as partial:
            partial.write_bytes(msgspec.json.encode(self))

    def forget(self, name: str) -> None:
        self.rows.pop(name, None)
        self.samples.pop(name, None)

    def by_sample(self) -> list[list[dict[str, Cell]]]:
        return [self.rows[name] for name in sorted(self.rows, key=natural_order)]

    def table(self) -> list[dict[str, Cell]]:
        return [row for rows in self.by_sample() for row in rows]
