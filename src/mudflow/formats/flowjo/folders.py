"""Where the files that a workspace names may be now."""

import os
import re
import unicodedata
from collections import deque
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from mudflow.core.drives import on_known_share

MAX_FOLDERS = 5_000
MAX_FOLDER_DEPTH = 6


def folded(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def uri_parts(uri: str) -> list[str]:
    """The folders and the file name, whichever system the workspace was saved on."""
    return [part for part in re.split(r"[/\\]", _uri_path(uri)) if part not in ("", ".")]


def shared_ending(uri: str, path: Path) -> int:
    """How many folders, counted back from the file, the URI and the path have in common."""
    endings = [
        [folded(p) for p in parts[-2::-1]] for parts in (uri_parts(uri), path.absolute().parts)
    ]
    pairs = list(zip(*endings, strict=False))
    return next((i for i, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))


def _uri_path(uri: str) -> str:
    return unquote(re.sub(r"^file:(//(localhost)?(?=/))?", "", uri, flags=re.IGNORECASE))


class Surroundings:
    """The workspace's folder and those beneath it."""

    def __init__(self, workspace: Path) -> None:
        self.folder = workspace.parent

    def at_uri(self, uri: str) -> list[Path]:
        """The file that the URI names, if it is here. No share is contacted but the workspace's
        own, and those that have a drive letter."""
        text = _uri_path(uri)
        elsewhere = re.match(r"[/\\]{2}|/?[/\\]\?|\w{2,}:", text)
        if elsewhere and not on_known_share(Path(text), self.folder.absolute()):
            return []
        path = self.folder / re.sub(r"^/(?=[A-Za-z]:)", "", text)
        with suppress(OSError, ValueError):
            if path.is_file():
                return [path]
        return []

    @cached_property
    def files(self) -> list[Path]:
        """Nearest first, without hidden ones."""
        files = []
        pending = deque([(self.folder, 0)])
        for _ in range(MAX_FOLDERS):
            if not pending:
                break
            folder, depth = pending.popleft()
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    if entry.name.startswith("."):
                        continue
                    if entry.is_file():
                        files.append(folder / entry.name)
                    elif entry.is_dir() and depth < MAX_FOLDER_DEPTH:
                        pending.append((folder / entry.name, depth + 1))
        return files

    def named_by(self, uri: str) -> list[Path]:
        """Files with the URI's file name."""
        name = folded("".join(uri_parts(uri)[-1:]))
        return self.at_uri(uri) or self._by_name.get(name, [])

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name: dict[str, list[Path]] = {}
        for path in self.files:
            by_name.setdefault(folded(path.name), []).append(path)
        return by_name
