"""Putting a job's outputs back as they were, when it is cancelled."""

import os
import shutil
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mudflow.core.files import PARTIAL_SUFFIX


class Snapshot:
    """mudflow replaces files and never rewrites them, so hard links keep the earlier contents."""

    def __init__(self, outputs: Sequence[Path]) -> None:
        self._new_folders = [folder for path in outputs for folder in _missing_parents(path)]
        self._partials = {path.parent: _partials(path.parent) for path in outputs}
        self._kept: dict[Path, Path | None] = {}
        try:
            for path in outputs:
                kept = path.with_name(f".{uuid.uuid4().hex}.before") if path.exists() else None
                self._kept[path] = kept
                if kept and path.is_dir():
                    shutil.copytree(path, kept, symlinks=True, copy_function=_link)
                elif kept:
                    _link(str(path), str(kept))
        except OSError:
            self.discard()
            raise

    def restore(self) -> None:
        for path, kept in self._kept.items():
            _remove(path)
            if kept:
                kept.rename(path)
        for folder, earlier in self._partials.items():
            for partial in _partials(folder) - earlier:
                _remove(partial)
        for folder in self._new_folders:
            with suppress(OSError):
                folder.rmdir()

    def discard(self) -> None:
        for kept in filter(None, self._kept.values()):
            _remove(kept)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _missing_parents(path: Path) -> list[Path]:
    return [folder for folder in path.parents if not folder.exists()]


def _partials(folder: Path) -> set[Path]:
    return set(folder.glob(f".*{PARTIAL_SUFFIX}"))
