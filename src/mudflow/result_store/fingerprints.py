"""Knowing an input by its content, without reading an unchanged file again on every run."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from mudflow.core.files import atomic_path, file_hash
from mudflow.core.parallel import tiles
from mudflow.formats.read import FCS_SUFFIXES
from mudflow.result_store.records import RECORDS_FOLDER, Identity
from mudflow.study.sources import Source

_FILE = "inputs.cache"
# A file written more recently could change again within one tick of a coarse file system clock.
_SETTLED_NANOSECONDS = 3_000_000_000


class Fingerprint(msgspec.Struct, frozen=True):
    """`parts` names the samples of a file that holds several. The file is taken to be unchanged
    while its `status` is: its size, inode, and times of modification and of change."""

    sha256: str
    parts: tuple[str, ...] = ()
    status: tuple[int, ...] = ()


def content_hash(source: Source) -> str:
    if source.path:
        return file_hash(source.path)
    sample, digest = source.read(), hashlib.sha256()
    for tile in tiles(sample.event_count):
        digest.update(sample.read_rows(tile.start, tile.stop).tobytes())
    return digest.hexdigest()


def identify(source: Source) -> Identity:
    return Identity(source.name, source.real_path, content_hash(source))


def fingerprint(source: Source) -> Fingerprint:
    status = file_status(source.path)
    one_table = source.path and source.path.suffix.lower() not in (*FCS_SUFFIXES, ".h5ad")
    names = () if one_table else tuple(part.name for part, _ in source.split())
    return Fingerprint(content_hash(source), names if names[1:] else (), status)


def file_status(path: Path | None) -> tuple[int, ...]:
    """Empty if it cannot be relied on."""
    with suppress(OSError):
        if path and time.time_ns() - (found := path.stat()).st_ctime_ns > _SETTLED_NANOSECONDS:
            return found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns
    return ()


class KnownInputs:
    """The fingerprints that a folder's earlier runs took."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / RECORDS_FOLDER / _FILE
        self._known: dict[str, Fingerprint] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._known = msgspec.json.decode(self._file.read_bytes(), type=dict[str, Fingerprint])

    def get(self, source: Source) -> Fingerprint | None:
        known = self._known.get(_key(source))
        return known if known and known.status == file_status(source.path) != () else None

    def save(self, sources: Sequence[Source], found: Mapping[int, Fingerprint]) -> None:
        self._known |= {_key(sources[at]): each for at, each in found.items() if each.status}
        with atomic_path(self._file) as partial:
            partial.write_bytes(msgspec.json.encode(self._known))


def _key(source: Source) -> str:
    """A tube that has been read stands for itself, and not for its plate."""
    return ascii([str(source.path), "" if isinstance(source.origin, Path) else source.name])
