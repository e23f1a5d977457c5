"""The names that a user has typed for a discovery's findings, kept in its folder."""

import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path, file_hash

_FILE = "names.json"
_writing = threading.Lock()


class Naming(msgspec.Struct):
    path: str
    revision: str
    cluster: int
    name: str


def discovery_revision(folder: Path) -> str:
    """Another run into the folder gives the same numbers to other cells."""
    return file_hash(folder / "clusters.csv")


def check_same_discovery(folder: Path, revision: str) -> None:
    if revision != discovery_revision(folder):
        raise InputError(f"{folder} now holds another discovery. Reload the page to see it.")


def read_names(folder: Path) -> dict[int, str]:
    return _read(folder).get(discovery_revision(folder), {})


def save_name(folder: Path, naming: Naming) -> None:
    check_same_discovery(folder, naming.revision)
    with _writing, atomic_path(folder / _FILE) as partial:
        names = _read(folder)
        names.setdefault(naming.revision, {})[naming.cluster] = naming.name
        partial.write_bytes(msgspec.json.encode(names))


def _read(folder: Path) -> dict[str, dict[int, str]]:
    with suppress(FileNotFoundError):
        try:
            return msgspec.json.decode(
                (folder / _FILE).read_bytes(), type=dict[str, dict[int, str]]
            )
        except msgspec.DecodeError:
            raise InputError(f"{folder / _FILE} is damaged. Move it away.") from None
    return {}
