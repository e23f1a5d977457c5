"""Network shares on Windows, which go by two names: `\\\\server\\share` and a drive letter.

`Path.resolve` gives the first, while people, and the workspaces that they save, use the second.
"""

import ctypes
import sys
from pathlib import PurePath
from string import ascii_uppercase
from typing import TypeVar

Spelt = TypeVar("Spelt", bound=PurePath)

_LONGEST_SHARE = 1024


def by_drive_letter(path: Spelt) -> Spelt:
    """The path as File Explorer shows it. It is unchanged unless it lies on a mapped share."""
    if _is_shared(path):
        for letter, share in mapped_drives().items():
            if path.is_relative_to(share):
                return type(path)(f"{letter}\\", path.relative_to(share))
    return path


def on_known_share(path: PurePath, visited: PurePath) -> bool:
    """Whether it lies on a share that is mapped, or on the same one as `visited`.

    Looking up any other would send the user's sign-in to whichever server the path names.
    """
    same = path.drive.casefold() == visited.drive.casefold()
    return _is_shared(path) and (same or not _is_shared(by_drive_letter(path)))


def _is_shared(path: PurePath) -> bool:
    return path.drive.startswith("\\\\")


def mapped_drives() -> dict[str, str]:
    """Each letter's share, from this computer's own list. No server is asked."""
    drives: dict[str, str] = {}
    if sys.platform == "win32":
        look_up, share = (
            ctypes.WinDLL("mpr").WNetGetConnectionW,
            ctypes.create_unicode_buffer(_LONGEST_SHARE),
        )
        for letter in ascii_uppercase:
            if not look_up(f"{letter}:", share, ctypes.byref(ctypes.c_ulong(_LONGEST_SHARE))):
                drives[f"{letter}:"] = share.value
    return drives
