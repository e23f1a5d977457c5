"""Claiming a result folder, and its `run.json`."""

import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numba
import numpy as np
from filelock import FileLock, Timeout

from mudflow.core.errors import InputError, OutputError
from mudflow.core.files import PARTIAL_SUFFIX, atomic_path, check_free
from mudflow.core.text import listed
from mudflow.core.version import __version__

RESULT_FORMAT = 2
RUN_FILE = "run.json"
REPORT_FILE = "report.html"
STAGING_FOLDER = ".staging"
_SAMPLES = b',\n "samples": ['
_LOCK_FILE = ".mudflow.lock"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", _LOCK_FILE, STAGING_FOLDER}
# These work round a file that is open. Every other command replaces its folder's results whole.
_ADDING = ("gate", "demo")


def read_run(folder: Path) -> dict[str, Any]:
    """The `run.json` of a folder that mudflow made, without its list of samples."""
    try:
        # As `write_run` lays it out, the long list comes last, and need not be parsed.
        head, cut, _ = (folder / RUN_FILE).read_bytes().partition(_SAMPLES + b'\n  {"')
        run = msgspec.json.decode(head + b"}" * bool(cut), type=dict[str, Any])
        run.pop("samples", None)
    except (OSError, ValueError, msgspec.DecodeError):
        run = {}
    if run.get("program") != "mudflow":
        raise InputError(f"{folder} is not a mudflow result folder: it has no {RUN_FILE} of ours.")
    if run.get("format") not in range(1, RESULT_FORMAT + 1):
        raise OutputError(f"{folder} was written by a newer mudflow. Upgrade, or use a new folder.")
    return run


def check_folder(folder: Path, command: str) -> dict[str, Any]:
    """Refuse a folder that holds anything but this command's results, or results that could only
    be replaced in part. Returns their run, if any."""
    try:
        names = [entry.name for entry in folder.iterdir()] if folder.exists() else []
    except OSError as error:
        raise OutputError(
            f"Cannot use {folder} for results: {error.strerror}. Give a new or empty folder."
        ) from error
    names = sorted(name for name in names if not _is_litter(name))
    if not names:
        return {}
    try:
        run = read_run(folder)
    except InputError:
        raise OutputError(
            f"{folder} holds files that mudflow did not write ({listed(names, 3)}), so nothing "
            "was changed. Give a new or empty folder."
        ) from None
    if run.get("command") != command:
        raise OutputError(
            f"{folder} holds the results of `mudflow {run.get('command')}`, so nothing was "
            "changed. Give a new or empty folder."
        )
    if command not in _ADDING:
        ours = {RUN_FILE, REPORT_FILE, *run.get("files", ())}
        check_free(folder / name for name in names if name in ours or name.endswith(".csv"))
        check_free([*folder.glob("figures/*"), *folder.glob("events/*")])
    return run


def _is_litter(name: str) -> bool:
    return name in _LITTER or name.startswith(("._", "~$")) or name.endswith(PARTIAL_SUFFIX)


@contextmanager
def claim_folder(folder: Path, command: str) -> Iterator[dict[str, Any]]:
    """Hold the folder against other runs, and yield its earlier run, if any."""
    check_folder(folder, command)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / _LOCK_FILE).acquire(timeout=0)
    except Timeout:
        raise OutputError(f"Another mudflow run is writing to {folder}. Wait for it.") from None
    except OSError as error:
        raise OutputError(f"Cannot write to {folder}: {error.strerror}. Give another.") from error
    with held:
        earlier = check_folder(folder, command)
        _remove_partial_files(folder)
        if not earlier:
            # Written first, so that an interrupted run's folder is still known to be ours.
            write_run(folder, command, {})
        try:
            yield earlier
        except BaseException:
            if not earlier and all(
                p.name == RUN_FILE or _is_litter(p.name) for p in folder.iterdir()
            ):
                (folder / RUN_FILE).unlink()
            raise


def _remove_partial_files(folder: Path) -> None:
    """What a killed run was in the middle of writing."""
    for pattern in (f".*{PARTIAL_SUFFIX}", f"*/.*{PARTIAL_SUFFIX}"):
        for path in folder.glob(pattern):
            with suppress(OSError):
                path.unlink()


def write_run(
    folder: Path, command: str, details: Mapping[str, Any], samples: Iterable[object] | None = None
) -> None:
    """`samples` are written one at a time, a line each."""
    versions = {
        "mudflow": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "numba": numba.__version__,
    }
    run = {"program": "mudflow", "format": RESULT_FORMAT, "command": command, "versions": versions}
    head = msgspec.json.format(msgspec.json.encode({**run, **details}), indent=1)
    with atomic_path(folder / RUN_FILE) as partial, partial.open("wb") as file:
        file.write(head.removesuffix(b"\n}"))
        if samples is not None:
            file.write(_SAMPLES)
            for number, sample in enumerate(samples):
                file.write(b"," * bool(number) + b"\n  " + msgspec.json.encode(sample))
            file.write(b"\n ]")
        file.write(b"\n}\n")
