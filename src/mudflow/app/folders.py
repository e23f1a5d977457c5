"""Opening a result folder without following it out of the app's folder."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from mudflow.app.root import OutsideError, Root
from mudflow.app.workspaces import check_workspace
from mudflow.core.errors import InputError
from mudflow.core.text import stays_in_folder
from mudflow.export import EXPORTS
from mudflow.export.ledger import Ledger
from mudflow.result_store.folder import REPORT_FILE, read_run
from mudflow.result_store.records import Record, read_records
from mudflow.runs.result_folder import ResultFolder

_HANDED_ON = (".wsp", ".xlsx")


def open_folder(root: Root, given: str) -> ResultFolder:
    folder = root.sealed(given)
    return _opened(folder, str(read_run(folder).get("command")))


@lru_cache(maxsize=2)
def _opened(folder: Path, command: str) -> ResultFolder:
    """Kept, since it holds the model and the last sample."""
    return ResultFolder(folder)


def check_name(name: str, record: Record) -> None:
    """A sample's name becomes part of its files' paths."""
    if {record.name, (record.automatic or record).name} != {name} or not stays_in_folder(name):
        raise InputError(f"The record of {name} names another sample. Make the result again.")


def check_record(root: Root, name: str, record: Record) -> None:
    check_name(name, record)
    for path in filter(None, (record.input.path, (record.automatic or record).input.path)):
        if not root.holds(path):
            raise OutsideError(
                f"The file that {name} was gated from lies outside {root.folder.name}, the folder "
                "that this app may use. Put it there and gate it into these results again, or "
                "start `mudflow app` on a folder that holds both."
            )


def check_records(root: Root, folder: Path) -> None:
    """Before work that may read any file that a result folder names."""
    workspaces: set[str | None] = set()
    for name, record in read_records(folder).items():
        check_record(root, name, record)
        workspaces.add(record.workspace)
    for kind in EXPORTS:
        for name, exported in Ledger.read(folder / kind).workspaces.items():
            root.path(folder / kind / name, f"The exported workspace {Path(name).name}")
            workspaces.add(exported.original)
    for workspace in filter(None, workspaces):
        path = root.path(workspace, f"The workspace {Path(workspace).name} of {folder.name}")
        if path.is_file():
            check_workspace(root, path)


def describe_files(root: Root, given: str) -> list[dict[str, Any]]:
    """Its exports, then its tables. A workspace stays where it is, beside the files it needs."""
    results, files = open_folder(root, given), []
    outdated = results.outdated_exports

    def add(path: Path, *, stale: bool = False) -> None:
        name = path.relative_to(results.folder).as_posix()
        download = path.is_file() and path.suffix != ".wsp"
        time = path.stat().st_mtime
        files.append({"name": name, "time": time, "download": download, "outdated": stale})

    for folder in filter(Path.is_dir, (results.folder / kind for kind in EXPORTS)):
        main = [Path(entry) for entry in root.entries(folder) if entry.name.endswith(_HANDED_ON)]
        for path in main or [folder]:
            add(path, stale=folder.name in outdated)
    for table in sorted(results.folder.glob("*.csv")):
        add(table)
    return files


def current_report(root: Root, given: str) -> Path:
    """A correction or an approval removes the report, so it may have to be written first."""
    folder = root.sealed(given)
    if not (folder / REPORT_FILE).is_file():
        check_records(root, folder)
    return ResultFolder(folder).write_report()
