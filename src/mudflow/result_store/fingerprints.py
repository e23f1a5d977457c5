"""Knowing an input by its content, without reading an unchanged file again on every run."""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from mudflow.core.files import atomic_path, changed_ns, file_hash
from mudflow.core.parallel import meanwhile, tiles
from mudflow.core.sample import Sample
from mudflow.formats.fcs import stored_rows
from mudflow.formats.read import stored_samples
from mudflow.result_store.place import RECORDS_FOLDER
from mudflow.result_store.records import Identity
from mudflow.study.sources import Source

_FILE = "inputs.cache"
# A file written more recently could change again within one tick of a coarse file system clock.
_SETTLED_NANOSECONDS = 3_000_000_000


class Fingerprint(msgspec.Struct, frozen=True):
    """`events` has a hash for each sample in the file, and `parts` their names if there are
    several. The file is taken to be unchanged while its `status` is: its size, inode, and times of
    modification and of change."""

    sha256: str
    events: tuple[str, ...]
    parts: tuple[str, ...] = ()
    status: tuple[int, ...] = ()

    def identities(self, source: Source) -> list[Identity]:
        pieces = tuple(str(piece.resolve()) for piece in source.pieces)
        return [
            Identity(stem, source.real_path, self.sha256, events, pieces)
            for stem, events in zip(self.parts or [source.name], self.events, strict=True)
        ]


def events_hash(sample: Sample) -> str:
    """The same whatever the keywords say, and in whichever number type the file was saved."""
    digest, rows = hashlib.sha256(str(sample.event_count).encode()), stored_rows(sample)
    for tile in tiles(sample.event_count):
        with np.errstate(over="ignore"):
            digest.update(np.ascontiguousarray(rows(tile.start, tile.stop), "<f4").data)
    return digest.hexdigest()


def content_hash(source: Source) -> str:
    if source.pieces:
        return hashlib.sha256("".join(map(file_hash, source.pieces)).encode()).hexdigest()
    if source.path:
        return file_hash(source.path)
    sample, digest = source.read(), hashlib.sha256()
    for tile in tiles(sample.event_count):
        digest.update(sample.read_rows(tile.start, tile.stop).tobytes())
    return digest.hexdigest()


def identify(source: Source) -> Identity:
    """For a source that is one sample."""
    return Identity(source.name, source.real_path, content_hash(source), events_hash(source.read()))


def fingerprint(source: Source) -> Fingerprint:
    status, whole = _status(source), list[str]()
    with meanwhile(lambda: whole.append(content_hash(source))):
        parts = stored_samples(source.read() if source.pieces else source.origin)
        events = tuple(map(events_hash, parts))
    return Fingerprint(whole[0], events, tuple(p.name for p in parts) if parts[1:] else (), status)


def _status(source: Source) -> tuple[int, ...]:
    each = [file_status(path) for path in source.pieces or [source.path]]
    return sum(each, ()) if all(each) else ()


def file_status(path: Path | None) -> tuple[int, ...]:
    """Empty if it cannot be relied on."""
    with suppress(OSError):
        if path and time.time_ns() - (changed := changed_ns(path)) > _SETTLED_NANOSECONDS:
            found = path.stat()
            return found.st_size, found.st_ino, found.st_mtime_ns, changed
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
        return known if known and known.status == _status(source) != () else None

    def save(self, found: Iterable[tuple[Source, Fingerprint]]) -> None:
        """Files that are no longer inputs are dropped, and their names with them."""
        self._known = {_key(source): each for source, each in found if each.status}
        with atomic_path(self._file) as partial:
            partial.write_bytes(msgspec.json.encode(self._known))


def source_of(identity: Identity) -> Source | None:
    """Whatever is now where the sample's file was, if anything."""
    pieces = tuple(map(Path, identity.pieces))
    if identity.path is None or not all(map(os.path.isfile, pieces or [identity.path])):
        return None
    return Source(identity.stem, Path(identity.path), Path(identity.path), pieces=pieces)


def _key(source: Source) -> str:
    """A tube that has been read stands for itself, and not for its plate."""
    return ascii([str(source.path), "" if isinstance(source.origin, Path) else source.name])
