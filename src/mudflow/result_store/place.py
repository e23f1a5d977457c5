"""Finding a folder's inputs after it has been moved together with them."""

import ntpath
import os
import posixpath
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mudflow.core.files import atomic_path

RECORDS_FOLDER = ".samples"
_FILE = "place.txt"

Locate = Callable[[str], str]


def locator(folder: Path) -> Locate | None:
    """Where a stored path leads now. None unless the folder has moved since it was written."""
    then, now = _noted(folder), str(folder.resolve())
    if then in ("", now):
        return None
    spelling = posixpath if then.startswith("/") else ntpath

    def locate(path: str) -> str:
        with suppress(ValueError):  # on another drive
            steps = spelling.relpath(path, then).split(spelling.sep)
            alongside = os.path.normpath(Path(now, *steps))
            if os.path.exists(alongside) or not os.path.exists(path):  # noqa: PTH110 - never raises
                return alongside
        return path

    return locate


def note_place(folder: Path) -> None:
    if _noted(folder) != str(here := folder.resolve()):
        with atomic_path(folder / RECORDS_FOLDER / _FILE) as partial:
            partial.write_bytes(os.fsencode(here))


def _noted(folder: Path) -> str:
    with suppress(OSError):
        return os.fsdecode((folder / RECORDS_FOLDER / _FILE).read_bytes())
    return ""
