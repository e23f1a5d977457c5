"""What differs between Linux, macOS, Windows, and Windows Python under Wine."""

import ctypes
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from mudflow.core import files

WINDOWS = os.name == "nt"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")


def link(path, target):
    """Make a symbolic link, or skip the test where there can be none."""
    if WINE:
        pytest.skip("Wine makes no symbolic links")
    try:
        path.symlink_to(target, target_is_directory=Path(target).is_dir())
    except OSError:
        if not WINDOWS:
            raise
        pytest.skip("Windows makes symbolic links only for administrators, or in Developer Mode")


@contextmanager
def held_open(path):
    """As by Excel. On Windows the file really is held. Elsewhere the refusals are imitated."""
    with open(path, "rb") as held, pytest.MonkeyPatch.context() as patch:  # noqa: PTH123
        patch.setattr(files, "_WAITS", ())
        for name in () if WINDOWS else ("replace", "rename", "unlink"):
            patch.setattr(os, name, _refusing(getattr(os, name), os.fstat(held.fileno())))
        yield


def _refusing(call, held):
    def guarded(*paths, **options):
        for path in paths:
            try:
                same = os.path.samestat(os.lstat(path, dir_fd=options.get("dir_fd")), held)
            except OSError:
                continue
            if same:
                error = PermissionError(13, "Sharing violation", os.fspath(path))
                error.winerror = 32
                raise error
        return call(*paths, **options)

    return guarded
