"""Opening a result folder without following it out of the app's folder."""

from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from mudflow.app.catalogue import walk
from mudflow.app.root import OutsideError, Root
from mudflow.app.workspaces import check_workspace
from mudflow.core.errors import InputError
from mudflow.core.text import stays_in_folder
from mudflow.export import EXPORTS
from mudflow.export.ledger import Ledger
from mudflow.result_store.folder import REPORT_FILE
from mudflow.result_store.records import Record, read_records
from mudflow.runs.result_folder import ResultFolder


def open_folder(root: Root, given: str) -> ResultFolder:
    return ResultFolder(root.sealed(given))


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


def describe_files(root: Root, given: str) -> dict[str, Any]:
    """Its exports, then its tables. An export comes whole, since a workspace needs its files."""
    results = open_folder(root, given)
    folder, outdated = results.folder, results.outdated_exports if results.command == "gate" else ()
    paths = [
        *folder.glob("xlsx/[!.~]*.xlsx"),
        *(folder / kind for kind in EXPORTS if kind != "xlsx"),
    ]
    files = [
        {
            "name": (own := path.relative_to(folder)).as_posix(),
            "time": path.stat().st_mtime,
            "archive": path.is_dir(),
            "outdated": own.parts[0] in outdated,
        }
        for path in filter(Path.exists, [*paths, *sorted(folder.glob("[!.~]*.csv"))])
    ]
    return {"files": files, "location": str(folder)}


def zipped(root: Root, folder: Path) -> IO[bytes]:
    """In a temporary file, and not compressed: FCS files are large, and shrink little."""
    file = TemporaryFile()  # noqa: SIM115
    with ZipFile(file, "w", strict_timestamps=False) as archive:
        for _, entries, _ in walk(root, folder):
            for entry in entries:
                archive.write(entry.path, Path(entry).relative_to(folder.parent))
    file.seek(0)
    return file


def current_report(root: Root, given: str) -> Path:
    """A correction or an approval removes the report, so it may have to be written first."""
    folder = root.sealed(given)
    if not (folder / REPORT_FILE).is_file():
        check_records(root, folder)
    return ResultFolder(folder).write_report()
