"""Putting a job's outputs back as they were, when it is cancelled."""

import filecmp
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from mudflow.core.errors import OutputError
from mudflow.core.files import PARTIAL_SUFFIX, move_file, remove_file, temporary_name


class Snapshot:
    """mudflow replaces files and never rewrites them, so hard links keep the earlier contents."""

    def __init__(self, outputs: Sequence[Path]) -> None:
        self._new_folders = [folder for path in outputs for folder in _missing_parents(path)]
        self._partials = {path.parent: _partials(path.parent) for path in outputs}
        self._kept = {path: path.with_name(f".{temporary_name()}.before") for path in outputs}
        try:
            for path, kept in self._kept.items():
                if path.is_dir():
                    shutil.copytree(path, kept, symlinks=True, copy_function=partial(_keep, path))
                elif path.exists():
                    shutil.copy2(path, kept)
        except OSError:
            self.discard()
            raise

    def restore(self) -> None:
        """File by file, so that one which is open in another program holds up no other."""
        problems = [each for path, kept in self._kept.items() for each in _put_back(kept, path)]
        for folder, earlier in self._partials.items():
            for unfinished in _partials(folder) - earlier:
                _remove(unfinished)
        for folder in self._new_folders:
            with suppress(OSError):
                folder.rmdir()
        if problems:
            raise OutputError(" ".join([*problems, "All else is as it was."]))
        self.discard()

    def discard(self) -> None:
        for kept in self._kept.values():
            _remove(kept)


def _put_back(kept: Path, path: Path) -> list[str]:
    """Returns what could not be done."""
    folders = [each for each in (kept, path) if each.is_dir() and not each.is_symlink()]
    if folders:
        names = sorted({entry.name for folder in folders for entry in folder.iterdir()})
        problems = [each for name in names for each in _put_back(kept / name, path / name)]
        if not kept.exists():
            with suppress(OSError):
                path.rmdir()
        return problems
    try:
        if not os.path.lexists(kept):
            remove_file(path)
        elif not (path.is_file() and kept.is_file() and filecmp.cmp(kept, path)):
            move_file(kept, path)
    except OutputError as error:
        return [f"{error.message} The earlier one is {kept}." if kept.exists() else error.message]
    return []


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def _keep(folder: Path, source: str, target: str) -> None:
    """The tables at the top are copied: on Windows, opening one would hold its link too."""
    if Path(source).parent != folder:
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target)


def _missing_parents(path: Path) -> list[Path]:
    return [folder for folder in path.parents if not folder.exists()]


def _partials(folder: Path) -> set[Path]:
    return set(folder.glob(f".*{PARTIAL_SUFFIX}"))
