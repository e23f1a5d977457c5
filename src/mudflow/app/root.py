"""The folder that the app was started on. Every path from a page or a file is checked here."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mudflow.app.wording import for_page
from mudflow.core.drives import by_drive_letter
from mudflow.core.errors import InputError
from mudflow.core.text import is_device
from mudflow.formats.read import natural_order

_ADVICE = "Copy it into that folder, or start `mudflow app` on a folder that holds both."


class OutsideError(InputError):
    """A path leads out of the app's folder."""


class Root:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(os.path.realpath(folder))
        if not self.folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the one that holds your files.")

    def holds(self, path: Path | str) -> bool:
        try:
            # By spelling first, since even looking up another machine's share would contact it.
            spelt = by_drive_letter(Path(os.path.normpath(self.folder / path)))
            within = spelt.relative_to(by_drive_letter(self.folder))
            return (
                "\0" not in str(path)
                and not any(map(is_device, within.parts))
                and Path(os.path.realpath(self.folder / path)).is_relative_to(self.folder)
            )
        except (OSError, ValueError):
            return False

    def path(self, given: Path | str, what: str = "") -> Path:
        """Where `given` really is, with its links followed. `what` names it in a refusal."""
        if not self.holds(given):
            raise OutsideError(
                f"{what or given} lies outside {self.folder.name}, the folder that this app "
                f"may use. {_ADVICE}"
            )
        return Path(os.path.realpath(self.folder / given))

    def name(self, path: Path) -> str:
        """How the page and the commands spell a path."""
        return path.relative_to(self.folder).as_posix()

    def plain(self, message: str) -> str:
        """A message with its paths spelt from this folder."""
        return message.replace(f"{self.folder}{os.sep}", "")

    def for_page(self, message: str) -> str:
        return for_page(self.plain(message))

    def entries(self, folder: Path) -> list[os.DirEntry[str]]:
        """What a folder shows: nothing hidden, and no link that leads outside."""
        shown = (
            entry
            for entry in _scan(folder)
            if not entry.name.startswith((".", "~$"))
            if not _is_link(entry) or self.holds(entry.path)
            # A name that is not valid Unicode cannot be sent to the page and back.
            if entry.name.encode(errors="replace").decode() == entry.name
        )
        return sorted(shown, key=lambda entry: natural_order(entry.name))

    def links_out(self, folder: Path, *, hidden: bool) -> Iterator[Path]:
        """The links at any depth of a folder that lead outside."""
        pending, seen = deque([folder]), {str(folder)}
        while pending:
            for entry in _scan(pending.popleft()):
                plain_file = entry.is_file(follow_symlinks=False)
                if plain_file or (entry.name.startswith(".") and not hidden):
                    continue
                if _is_link(entry) and not self.holds(entry.path):
                    yield Path(entry.path)
                elif is_folder(entry) and (real := os.path.realpath(entry)) not in seen:
                    seen.add(real)
                    pending.append(Path(real))

    def sealed(self, given: Path | str) -> Path:
        """A folder that mudflow reads and writes throughout, so no link in it may lead outside."""
        folder = self.path(given)
        for link in self.links_out(folder, hidden=True):
            self.path(link, f"The target of the link {self.name(link)}")
        return folder


def _scan(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _is_link(entry: os.DirEntry[str]) -> bool:
    # A Windows junction is a folder that does not call itself a link.
    return entry.is_symlink() or (os.name == "nt" and entry.is_dir())


def is_folder(entry: os.DirEntry[str]) -> bool:
    """False for a link that goes round in a circle."""
    with suppress(OSError):
        return entry.is_dir()
    return False
