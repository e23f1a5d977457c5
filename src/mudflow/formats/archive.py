"""Archival Cytometry Standard (.acs) files: a zip of FCS files and their workspace."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from mudflow.core.errors import InputError
from mudflow.core.limits import MAX_ARCHIVE_FILES

_KEPT = (".fcs", ".lmd", ".wsp", ".xml", ".csv")
_PIECE_BYTES = 1 << 20


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".acs" and path.is_file()


def unpacked(archive: Path) -> Path:
    """The folder beside the archive that holds its files.

    Results and exported workspaces point to their FCS files, so those need a lasting place. This
    one is as private as the archive is. Nothing in it is ever replaced.
    """
    folder = archive.with_name(f"{archive.stem}_acs")
    try:
        with zipfile.ZipFile(archive) as content:
            members = _members(content, archive)
            if not folder.exists():
                _extract(content, members, folder)
            elif not all(_is_copy(folder / each.filename, each) for each in members):
                raise InputError(
                    f"{folder} is there already, and differs from {archive.name}. Give that "
                    "folder in place of the archive, or move it away."
                )
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            f"{archive.name} is damaged, encrypted or not an ACS archive. Save or copy it again."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot unpack {archive.name} into {folder}: {error.strerror or error}. Copy it to a "
            "folder that you can write to."
        ) from None
    return folder


def _members(content: zipfile.ZipFile, archive: Path) -> list[zipfile.ZipInfo]:
    members = [each for each in content.infolist() if each.filename.lower().endswith(_KEPT)]
    paths = [PurePosixPath(each.filename.replace("\\", "/")) for each in members]
    if not 0 < len(members) <= MAX_ARCHIVE_FILES or any(".." in path.parts for path in paths):
        raise InputError(
            f"{archive.name} should hold 1 to {MAX_ARCHIVE_FILES:,} FCS files and workspaces, and "
            "no path that leads out of it. Save it again."
        )
    for member, path in zip(members, paths, strict=True):
        member.filename = str(path).lstrip("/")
    return members


def _extract(content: zipfile.ZipFile, members: list[zipfile.ZipInfo], folder: Path) -> None:
    if (size := sum(each.file_size for each in members)) > shutil.disk_usage(folder.parent).free:
        raise OSError(f"it needs {size / 2**20:,.0f} MB, and the disk has less")
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
        content.extractall(Path(staging, "files"), members)
        Path(staging, "files").rename(folder)


def _is_copy(path: Path, member: zipfile.ZipInfo) -> bool:
    if not path.is_file() or path.stat().st_size != member.file_size:
        return False
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            checksum = zlib.crc32(piece, checksum)
    return checksum == member.CRC
