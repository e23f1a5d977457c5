"""Which files of an export's folder may be replaced or removed.

Only those that are exactly as an export left them, and that no workspace of the user's needs.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

import msgspec

from mudflow.core.errors import InputError
from mudflow.core.files import file_hash, is_in_use, write_error
from mudflow.core.text import listed, stays_in_folder
from mudflow.export.ledger import LEDGER_FILE, Ledger, Written
from mudflow.formats.flowjo.folders import folded, uri_parts
from mudflow.formats.xml import read_xml

# The files of a run that has not finished, which must not pass for the user's if it never does.
_JOURNAL_FILE = ".exporting.jsonl"
_USERS_OWN = "was changed or put there by someone else"
_OPEN = "is open in another program"


class Custody:
    def __init__(self, folder: Path, ledger: Ledger, unhashed: Iterable[str]) -> None:
        """`unhashed` are the files of a format-1 export that nobody has changed since."""
        self.folder = folder
        if ledger.files is None:
            ledger.files = {name: Written(r.sha256) for name, r in ledger.workspaces.items()}
            for name in filter(stays_in_folder, unhashed):
                with suppress(InputError):
                    ledger.files[name] = Written(file_hash(folder / name))
        self.interrupted: dict[str, Written] = {}
        with suppress(OSError, msgspec.DecodeError):
            for line in (folder / _JOURNAL_FILE).read_bytes().splitlines():
                self.interrupted |= msgspec.json.decode(line, type=dict[str, Written])
        known = (ledger.files | self.interrupted).items()
        self.files = ledger.files = {name: each for name, each in known if stays_in_folder(name)}
        self._kept: dict[str, dict[str, None]] = {}
        self._claimed: set[str] = set()

    def claim(self, stem: str, suffix: str, reserved: Collection[str], new: Written) -> Path:
        """The first of `stem`, `stem_2`... that can be written. `reserved` names are folded."""
        names = (f"{stem}{f'_{number}' if number > 1 else ''}{suffix}" for number in count(1))
        for name in names:
            if folded(name) in reserved or folded(name) in self._claimed:
                continue
            if not (reason := self._obstacle(self._spellings.get(folded(name), name), new)):
                break
            self._kept.setdefault(reason, {})[name] = None
        self._claimed.add(folded(name))
        if (earlier := self._spellings.get(folded(name), name)) != name:
            # Windows would keep the old spelling, and then take it for a file to sweep away.
            self._remove(earlier)
        return self.folder / name

    def record(self, path: Path, about: Written, sha256: str) -> None:
        self.files[path.name] = msgspec.structs.replace(about, sha256=sha256)
        try:
            with (self.folder / _JOURNAL_FILE).open("ab") as journal:
                journal.write(msgspec.json.encode({path.name: self.files[path.name]}) + b"\n")
        except OSError as error:
            raise write_error(self.folder / _JOURNAL_FILE, error) from error

    def sweep(self, ledger: Ledger, in_use: Collection[str]) -> None:
        """Remove the files that are no longer part of the export, and save the ledger."""
        labels = {
            name: {self.files[file].labels for file in sample.files if file in self.files}
            for name, sample in ledger.samples.items()
        }
        for name, known in list(self.files.items()):
            superseded = known.labels and known.labels not in labels.get(
                known.sample or "", {known.labels}
            )
            if name in in_use or (superseded and (self.folder / name).exists()):
                continue
            if reason := self._obstacle(name, Written("")):
                self._kept.setdefault(reason, {})[name] = None
                if reason == _USERS_OWN:
                    del self.files[name]
            else:
                self._remove(name)
        if ledger.samples or self.folder.is_dir():
            ledger.write(self.folder)
            (self.folder / _JOURNAL_FILE).unlink(missing_ok=True)

    def is_as_written(self, name: str) -> bool:
        with suppress(InputError):
            return name in self.files and file_hash(self.folder / name) == self.files[name].sha256
        return False

    @property
    def notes(self) -> list[str]:
        return [
            f"In {self.folder}, {listed(names)} {reason}, so it is kept as it is, and not renewed."
            if len(names) == 1
            else f"In {self.folder}, each of {listed(names)} {reason}, so they are kept as they "
            "are, and not renewed."
            for reason, names in self._kept.items()
        ]

    def _remove(self, name: str) -> None:
        try:
            (self.folder / name).unlink(missing_ok=True)
        except OSError:
            self._kept.setdefault(_OPEN, {})[name] = None
        else:
            self.files.pop(name, None)

    def _obstacle(self, name: str, new: Written) -> str | None:
        if (self.folder / name).exists():
            if reason := self._others(name):
                return reason
        elif not new.labels:  # a workspace that has lost its file must not find other labels there
            return None
        known = self.files.get(name, Written(""))
        if new.stamp and (known.sample, known.stamp) == (new.sample, new.stamp):
            return None  # it will get the same content
        if workspace := self._needed.get(folded(name)):
            return f"is needed by {workspace}"
        if known.labels and new.labels and known.labels != new.labels:
            return "has other labels, which a workspace saved elsewhere may rely on"
        return None

    def _others(self, name: str) -> str | None:
        """Why a file is not ours to touch."""
        if name in self.files and is_in_use(self.folder / name):
            return _OPEN
        return None if self.is_as_written(name) else _USERS_OWN

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {folded(path.name): path.name for path in self.folder.glob("*")}

    @cached_property
    def _needed(self) -> dict[str, str]:
        """The files that the user's workspaces in the result folder name, by their folded names."""
        needed: dict[str, str] = {}
        for workspace in (*self.folder.rglob("*"), *self.folder.parent.glob("*")):
            ours = workspace.parent == self.folder
            if workspace.suffix.casefold() != ".wsp" or workspace.name.startswith("."):
                continue
            if not ours or self._others(workspace.name):
                needed |= dict.fromkeys(self._named_by(workspace), workspace.name)
        return needed

    def _named_by(self, workspace: Path) -> list[str]:
        try:
            uris = [e.get("uri") or e.get("importFile") for e in read_xml(workspace).iter()]
        except InputError:  # it may need any of them
            return [folded(name) for name, known in self.files.items() if known.labels]
        named = [parts for uri in uris if uri and (parts := list(map(folded, uri_parts(uri))))]
        return [parts[-1] for parts in named if parts[-2:-1] in ([], [folded(self.folder.name)])]


def unchanged_since_export(folder: Path, names: Iterable[str]) -> list[str]:
    """For format 1, which kept no hashes but wrote its ledger last."""
    found = []
    for name in names:
        with suppress(OSError):
            if (folder / name).stat().st_mtime <= (folder / LEDGER_FILE).stat().st_mtime:
                found.append(name)
    return found
