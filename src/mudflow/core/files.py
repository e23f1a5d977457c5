"""Writing a file so that it is either whole or absent."""

import ctypes
import hashlib
import math
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mudflow.core.errors import FileInUseError, InputError, OutputError
from mudflow.core.text import brief_file_name, safe_file_name

PARTIAL_SUFFIX = ".partial"
# Windows' "sharing violation", and "access denied", which it says of replacing an open file.
_IN_USE = (32, 5)
# Seconds. Virus scanners, OneDrive and the app's own pages hold a file for a moment only.
_WAITS = (0.02, 0.1, 0.3, 0.6)
# Windows' default. Even where Python is allowed more, other programs may not open the file.
_LONGEST_PATH = 259 if os.name == "nt" else math.inf
_LONGEST_ENDING = "_99.h5ad"
_NANOSECONDS_1601_TO_1970 = 11_644_473_600 * 10**9


def fitting_stem(folder: Path, name: str) -> str:
    """For a file in `folder` that is named after a sample: brief, if the path would be too long."""
    stem = safe_file_name(name)
    return brief_file_name(name) if _too_long(folder / (stem + _LONGEST_ENDING)) else stem


def _too_long(path: Path | str) -> bool:
    return len(os.path.abspath(path)) > _LONGEST_PATH  # noqa: PTH100 - as Windows counts, without ..


def temporary_name() -> str:
    """Short, since three may nest, and Windows allows a path only 260 characters by default."""
    return secrets.token_hex(5)


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a temporary path beside `target`, and rename it to `target` on success."""
    partial = target.with_name(f".{temporary_name()}{PARTIAL_SUFFIX}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        # Without this, a power cut can leave the new name on a file with nothing in it.
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        _patiently(lambda: partial.replace(target))
    except OSError as error:
        raise write_error(target, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(folder, error) from error
    return folder


def move_file(file: Path, target: Path) -> None:
    make_folder(target.parent)
    try:
        _patiently(lambda: file.replace(target))
    except OSError as error:
        raise write_error(target, error) from error


def remove_file(path: Path) -> None:
    try:
        _patiently(lambda: path.unlink(missing_ok=True))
    except OSError as error:
        raise write_error(path, error) from error


def check_free(paths: Iterable[Path]) -> None:
    """Before changing files that belong together."""
    for path in filter(is_in_use, paths):
        raise _in_use_error(path)


def is_in_use(path: Path) -> bool:
    """Windows cannot rename a file that another program holds, not even to its own name."""
    try:
        _patiently(lambda: path.replace(path))
    except OSError as error:
        return _says_in_use(error)
    return False


def _patiently(change: Callable[[], object]) -> object:
    for wait in _WAITS:
        try:
            return change()
        except OSError as error:
            if not _says_in_use(error):
                raise
        time.sleep(wait)
    return change()


def _says_in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _IN_USE


def _in_use_error(path: Path) -> FileInUseError:
    return FileInUseError(
        f"Cannot write {path}: it is open in another program, or read-only. Close it there."
    )


def write_error(target: Path, error: OSError) -> OutputError:
    if _says_in_use(error) and target.is_file():
        return _in_use_error(target)
    if isinstance(error, FileNotFoundError) and any(map(_too_long, (target, error.filename or ""))):
        return OutputError(
            f"Cannot write {target}: Windows allows a path only {_LONGEST_PATH} characters, and "
            "work in progress needs some of them. Choose a folder with a shorter path, or give "
            "the sample's file a shorter name."
        )
    return OutputError(
        f"Cannot write {target}: {error.strerror or error}. "
        "Check the folder's permissions and free space."
    )


def changed_ns(path: Path) -> int:
    """When anything about a file last changed. It moves even if the file's date is put back."""
    if sys.platform == "win32":  # where `st_ctime` is the time of creation
        import msvcrt

        basic_info = (ctypes.c_int64 * 5)()  # four times, in 100 ns since 1601, and attributes
        with path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ask = ctypes.WinDLL("kernel32").GetFileInformationByHandleEx
            if not ask(handle, 0, basic_info, ctypes.sizeof(basic_info)):
                raise ctypes.WinError()
        _, _, written, changed, _ = basic_info
        return 100 * int(changed or written) - _NANOSECONDS_1601_TO_1970  # FAT keeps no `changed`
    return path.stat().st_ctime_ns


def file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
