"""Every sample that a `gate` folder was ever given, and how each is to be read.

The register says what the folder should hold, and the records what it does hold. A run first
brings the register up to date, and then the records into line with it.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from mudflow.core.files import atomic_path
from mudflow.core.sample import Spillover
from mudflow.core.tree import PopulationPath
from mudflow.formats.read import natural_order
from mudflow.gates.gating import Gate
from mudflow.preprocess.channel_sheet import ChannelSheet
from mudflow.preprocess.compensation import CompensationChoice
from mudflow.result_store.place import RECORDS_FOLDER, Locate, locator
from mudflow.result_store.records import Identity, Record, read_failures, readable_records
from mudflow.study.failures import Failure

_FILE = "register"


class Reading(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the user chose for a sample. Batches may differ in these, within one folder."""

    compensation: CompensationChoice | None = None
    channel_map: dict[str, str] = {}
    sheet: str | None = None
    panel: ChannelSheet | None = None

    def located(self, locate: Locate) -> "Reading":
        return replace(self, sheet=self.sheet and locate(self.sheet))


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """`key` is empty for a file that could never be read. `matrix` and `gates` are its workspace's.

    `info` is its row of the sample sheet, and `row` tells that row from any other. A sample that
    is `gone` has neither a file nor a result. It is listed so that it is known if it comes back.
    """

    key: str
    name: str
    input: Identity
    reading: Reading = Reading()
    workspace: str | None = None
    matrix: Spillover | None = None
    info: dict[str, str] = {}
    row: str = ""
    failure: str = ""
    state: Literal["present", "withdrawn", "gone"] = "present"
    gates: tuple[tuple[PopulationPath, Gate], ...] = ()

    def recipe(self, made_with: str) -> str:
        """A hash of everything that its automatic result depends on."""
        own = (
            self.matrix,
            self.gates,
            self.reading.compensation,
            self.reading.channel_map,
            *(self.reading.panel or ChannelSheet()).rows,
        )
        parts = made_with, self.input.sha256, own, list(self.info.items())
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()

    def as_gone(self) -> "Entry":
        identity = Identity("", None, self.input.sha256, self.input.events)
        return replace(self, name="", input=identity, info={}, failure="", state="gone")

    def as_failure(self) -> Failure:
        return Failure(self.name, self.failure, self.input.path, self.info)


class Register(msgspec.Struct):
    """`reading` is what a new sample gets, unless the run chooses otherwise."""

    reading: Reading
    entries: list[Entry]


def read_register(folder: Path, run: Mapping[str, Any]) -> Register:
    """Format 1 had none. It is then made from the records, as it is if it was damaged."""
    with suppress(OSError, msgspec.DecodeError):
        register = msgspec.json.decode(_path(folder).read_bytes(), type=Register)
        return _located(register, locate) if (locate := locator(folder)) else register
    reading = msgspec.convert(run.get("settings", {}), Reading)
    entries = [_entry_of(record, reading) for record in readable_records(folder)]
    for each in read_failures(run):
        identity = Identity(Path(each.path or each.name).stem, each.path, "")
        entries.append(Entry("", each.name, identity, reading, info=each.info, failure=each.reason))
    return Register(reading, entries)


def write_register(folder: Path, register: Register) -> None:
    entries = sorted(register.entries, key=lambda each: (natural_order(each.name), each.key))
    with atomic_path(_path(folder)) as partial:
        partial.write_bytes(msgspec.json.encode(Register(register.reading, entries)))


def _entry_of(record: Record, reading: Reading) -> Entry:
    if record.channel_map is not None:
        reading = replace(reading, channel_map=record.channel_map, panel=record.panel)
    matrix = record.matrix if record.compensation == "workspace" else None
    return Entry(
        record.key, record.name, record.input, reading, record.workspace, matrix, record.info
    )


def _located(register: Register, locate: Locate) -> Register:
    entries = [
        replace(
            each,
            input=each.input.located(locate),
            reading=each.reading.located(locate),
            workspace=each.workspace and locate(each.workspace),
        )
        for each in register.entries
    ]
    return Register(register.reading.located(locate), entries)


def _path(folder: Path) -> Path:
    return folder / RECORDS_FOLDER / _FILE
