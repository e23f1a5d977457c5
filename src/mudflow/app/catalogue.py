"""What lies in the app's folder: gates, models, results and event files."""

import os
import re
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mudflow.app.root import Root, is_folder
from mudflow.core.errors import InputError, MudflowError
from mudflow.formats.flowjo.folders import MAX_FOLDER_DEPTH, MAX_FOLDERS
from mudflow.formats.read import FCS_SUFFIXES
from mudflow.result_store.folder import REPORT_FILE, RUN_FILE, read_run
from mudflow.result_store.place import RECORDS_FOLDER
from mudflow.result_store.records import read_records
from mudflow.study.draft_folder import DRAFT_FILE

_LONGEST_SEARCH = 3.0
# Enough bytes to reach the first element of an XML file, past any licence.
_HEAD = 8192
_KINDS = {".wsp": "workspaces", ".mudflow": "models"}

Entries = list[os.DirEntry[str]]


def catalogue(root: Root, within: str) -> dict[str, Any]:
    """`complete` is False if the folder was too large to search to its end."""
    found: dict[str, list[dict[str, Any]]] = defaultdict(list)
    deadline, complete = time.monotonic() + _LONGEST_SEARCH, True
    for folder, entries, run in walk(root, _folder(root, within)):
        if run:
            found["results"].append(_result_entry(root, folder, run))
            continue
        files = [entry for entry in entries if not is_folder(entry)]
        if any(entry.name == DRAFT_FILE for entry in files):
            found["drafts"].append({"path": root.name(folder), "time": folder.stat().st_mtime})
            continue
        for entry in files:
            if Path(entry).is_file() and (kind := _kind_of(Path(entry))):
                found[kind].append({"path": root.name(Path(entry)), "time": entry.stat().st_mtime})
        if tubes := sum(entry.name.lower().endswith(FCS_SUFFIXES) for entry in files):
            gated = any(entry.name.lower().endswith(".wsp") for entry in files)
            found["folders"].append({"path": root.name(folder), "files": tubes, "gated": gated})
        if not (complete := time.monotonic() < deadline):
            break
    kinds = (*_KINDS.values(), "gate_files", "drafts", "results", "folders")
    return {"root": root.folder.name, "complete": complete, **{kind: found[kind] for kind in kinds}}


def listing(root: Root, within: str) -> dict[str, list[str]]:
    """One folder's own folders and files, for the page's file chooser."""
    entries = root.entries(_folder(root, within))
    return {
        "folders": [entry.name for entry in entries if is_folder(entry)],
        "files": [entry.name for entry in entries if not is_folder(entry)],
    }


def walk(root: Root, top: Path) -> Iterator[tuple[Path, Entries, dict[str, Any]]]:
    """Each folder, nearest first, with its `run.json`. A result folder is not looked into."""
    pending, seen = deque([(top, 0)]), {top}
    for _ in range(MAX_FOLDERS):
        if not pending:
            return
        folder, depth = pending.popleft()
        entries = root.entries(folder)
        run = _run_of(folder) if any(entry.name == RUN_FILE for entry in entries) else {}
        yield folder, entries, run
        if not run and depth < MAX_FOLDER_DEPTH:
            below = (root.path(entry.path) for entry in entries if is_folder(entry))
            for child in below:
                if child not in seen:
                    seen.add(child)
                    pending.append((child, depth + 1))


def _kind_of(file: Path) -> str | None:
    if file.suffix.lower() == ".xml":
        with suppress(OSError), file.open("rb") as opened:
            return "gate_files" if re.search(rb"<(\w+:)?Gating-ML\b", opened.read(_HEAD)) else None
    return _KINDS.get(file.suffix.lower())


def _folder(root: Root, given: str) -> Path:
    if not (folder := root.path(given)).is_dir():
        raise InputError(f"There is no folder {given}. It may have been moved or renamed.")
    return folder


def _run_of(folder: Path) -> dict[str, Any]:
    try:
        run = read_run(folder)
    except MudflowError:
        return {}
    return {} if run.get("command") == "demo" else run


def _result_entry(root: Root, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
    records = folder / RECORDS_FOLDER
    return {
        "path": root.name(folder),
        "time": (folder / RUN_FILE).stat().st_mtime,
        "command": str(run.get("command")),
        "samples": len(read_records(folder)) if root.holds(records) else 0,
        "report": root.holds(folder / REPORT_FILE) and (folder / REPORT_FILE).is_file(),
    }
