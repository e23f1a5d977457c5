"""One way in for every kind of event file, and the search for such files in folders."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.core.errors import InputError
from mudflow.core.membership import Labels
from mudflow.core.sample import Sample
from mudflow.formats.fcs import read_fcs
from mudflow.formats.tables import read_table

FCS_SUFFIXES = (".fcs", ".lmd")
EVENT_SUFFIXES = (*FCS_SUFFIXES, ".csv", ".tsv", ".parquet", ".h5ad")
WORKSPACE_SUFFIX = ".wsp"


def read(source: Any, *, name: str | None = None) -> Sample:
    """Read one sample from a file, a DataFrame or an AnnData."""
    if isinstance(source, str | Path):
        path = Path(source)
        is_fcs = path.suffix.lower() in FCS_SUFFIXES
        source = read_fcs(path) if is_fcs else read_table(path, path.stem)[0]
    elif not isinstance(source, Sample):
        source = read_table(source, "sample")[0]
    return source if name is None else replace(source, name=name)


def read_labelled(source: Any, label_column: str) -> tuple[Sample, Labels]:
    if isinstance(source, str | Path) and Path(source).suffix.lower() not in FCS_SUFFIXES:
        return read_table(Path(source), Path(source).stem, label_column)
    if not isinstance(source, str | Path | Sample):
        return read_table(source, "sample", label_column)
    sample = read(source)
    column = [channel.name for channel in sample.channels].index(label_column)
    values, codes = np.unique(sample.to_numpy()[:, column], return_inverse=True)
    return replace(
        sample,
        channels=sample.channels[:column] + sample.channels[column + 1 :],
        read_rows=lambda start, stop: np.delete(sample.read_rows(start, stop), column, axis=1),
    ), Labels(tuple(f"{value:g}" for value in values), codes)


def find_files(inputs: Sequence[Path]) -> list[Path]:
    """Expand folders into their event files and workspaces. Each file is listed once."""
    found: dict[Path, Path] = {}
    for given in map(Path, inputs):
        try:
            if not given.exists():
                raise InputError(f"{given} does not exist. Check the path.")
            files = list(_walk(given, set())) if given.is_dir() else [given]
        except OSError as error:
            raise InputError(
                f"Cannot look in {error.filename or given}: {error.strerror}. "
                "Check the path and its permissions."
            ) from error
        if not files:
            raise InputError(
                f"The folder {given} holds no {', '.join(EVENT_SUFFIXES)} or {WORKSPACE_SUFFIX} "
                "file. Give the folder that holds the samples."
            )
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `tube 2` before `Tube 10`."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir(), key=lambda entry: natural_order(entry.name)):
        if entry.name.startswith((".", "~$")):
            continue
        if entry.is_dir():
            if entry.resolve() not in visited and not (entry / "run.json").exists():
                yield from _walk(entry, visited)
        elif entry.suffix.lower() in (*EVENT_SUFFIXES, WORKSPACE_SUFFIX):
            yield entry
