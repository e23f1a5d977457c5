"""Arrays that are needed again later, kept so that memory does not grow with their number.

The first few stay in memory. The others go to temporary files that have no name, so nothing is
left behind however the process ends.
"""

import os
import tempfile
import threading
import weakref
from contextlib import suppress
from typing import Any

import numpy as np

from mudflow.core.arrays import Array
from mudflow.core.errors import OutputError

MOST_HELD_BYTES = 96 << 20
# Arrays share a file, or a cohort would use up the open files. Its space is freed with the last.
_FILE_BYTES = 1 << 30

_lock = threading.RLock()
_held_bytes = 0
_newest: "weakref.ref[_File] | None" = None


class SpilledArray:
    """An array that must no longer be written to. Any thread may load its rows."""

    def __init__(self, array: Array) -> None:
        global _held_bytes
        self.shape, self.dtype = array.shape, array.dtype
        self._place: Array | tuple[_File, int]
        with _lock:
            if not array.size or _held_bytes + array.nbytes <= MOST_HELD_BYTES:
                _held_bytes += array.nbytes
                weakref.finalize(self, _release, array.nbytes)
                self._place = array
                return
        try:
            file = _file_with_room()
            self._place = file, file.append(np.ascontiguousarray(array))
        except OSError as error:
            raise OutputError(
                f"Cannot write a temporary file ({error.strerror or error}). Make room, or set "
                "TMPDIR to a folder on a larger disk."
            ) from error

    def __len__(self) -> int:
        return int(self.shape[0])

    def load(self, start: int = 0, stop: int | None = None) -> Array:
        if isinstance(self._place, np.ndarray):
            return self._place[start:stop]
        (file, offset), wanted = self._place, range(len(self))[start:stop]
        rows = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        if rows.size:
            file.read_into(rows, offset + wanted.start * rows.nbytes // len(rows))
        return rows

    def __reduce__(self) -> tuple[Any, ...]:
        return SpilledArray, (self.load(),)


class _File:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="mudflow-")  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._lock, self.owner, self.size = threading.Lock(), os.getpid(), 0

    def append(self, array: Array) -> int:
        with self._lock:
            offset = self._file.seek(self.size)
            self._file.write(array.data.cast("B"))
            self._file.flush()
            self.size += array.nbytes
        return offset

    def read_into(self, array: Array, offset: int) -> None:
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(array.data.cast("B"))


def _discard(file: Any) -> None:
    # On a full disk, closing tries once more to write what could not be written.
    with suppress(OSError):
        file.close()


def _file_with_room() -> _File:
    global _newest
    with _lock:
        file = _newest() if _newest else None
        if file is None or file.size >= _FILE_BYTES or file.owner != os.getpid():
            file = _File()
            _newest = weakref.ref(file)
        return file


def _release(size: int) -> None:
    global _held_bytes
    with _lock:
        _held_bytes -= size
