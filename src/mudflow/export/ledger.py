"""What an export's folder already holds, so that a later batch adds to it."""

from contextlib import suppress
from pathlib import Path

import msgspec

from mudflow.core.files import atomic_path
from mudflow.core.tables import Cell
from mudflow.formats.read import natural_order

LEDGER_FILE = ".exported.json"


class Placement(msgspec.Struct):
    """A sample's ID in an exported workspace, and its identity in the user's, if any."""

    sample_id: str
    identity: str | None = None


class WorkspaceRecord(msgspec.Struct):
    original: str | None
    sha256: str = ""
    samples: dict[str, Placement] = {}


class Exported(msgspec.Struct):
    """A sample's own files. `stamp` stands for all that they were made from."""

    stamp: str
    files: list[str]


class Written(msgspec.Struct):
    """A file as an export left it. `labels` stands for what its label numbers mean, if it lies
    under a workspace."""

    sha256: str
    sample: str | None = None
    stamp: str = ""
    labels: str = ""


class Ledger(msgspec.Struct):
    """`rows` has each sample's part of the export's table. `workspaces` and `files` go by file
    name. Format 1 kept no `files`."""

    made_with: str
    rows: dict[str, list[dict[str, Cell]]] = {}
    workspaces: dict[str, WorkspaceRecord] = {}
    samples: dict[str, Exported] = {}
    files: dict[str, Written] | None = None

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((folder / LEDGER_FILE).read_bytes(), type=cls)
        return cls("")

    def write(self, folder: Path) -> None:
        with atomic_path(folder / LEDGER_FILE) as partial:
            partial.write_bytes(msgspec.json.encode(self))

    def forget(self, name: str) -> None:
        self.rows.pop(name, None)
        self.samples.pop(name, None)

    def by_sample(self) -> list[list[dict[str, Cell]]]:
        return [self.rows[name] for name in sorted(self.rows, key=natural_order)]

    def table(self) -> list[dict[str, Cell]]:
        return [row for rows in self.by_sample() for row in rows]
