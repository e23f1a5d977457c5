"""What `--compensation` and `--channel-map` may be given."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.core.errors import CompensationError, InputError
from mudflow.core.sample import Sample, Spillover
from mudflow.core.text import counted
from mudflow.formats.read import FCS_SUFFIXES, is_workspace, read
from mudflow.preprocess.compensation import CompensationChoice, same_matrix


def read_compensation(given: Any) -> CompensationChoice | None:
    """A matrix, one of the words that choose a matrix, or a file that holds one."""
    if given is None or isinstance(given, Spillover):
        return given
    words: tuple[CompensationChoice, ...] = ("acquisition", "training", "none")
    for word in words:
        if isinstance(given, str) and given.casefold() == word:
            return word
    if not isinstance(given, str | os.PathLike) or not (path := Path(given)).is_file():
        raise CompensationError(
            f"--compensation: {given} is not a file. Give 'acquisition', 'training', 'none', or "
            "a CSV, FCS or workspace file that holds a matrix."
        )
    if is_workspace(path):
        from mudflow.formats.flowjo.read import read_workspace

        matrices = [each.gating.spillover for each in read_workspace(path).samples]
    elif path.suffix.lower() in FCS_SUFFIXES:
        matrices = [read(path).spillover]
    else:
        matrices = [_read_matrix_table(path)]
    found = [matrix for matrix in matrices if matrix]
    if not found or not all(same_matrix(found[0], other) for other in found):
        raise CompensationError(
            f"--compensation: {path.name} holds {'several matrices' if found else 'no matrix'} "
            "to use. Export the right one as a CSV file, and give that."
        )
    return found[0]


def _read_matrix_table(path: Path) -> Spillover:
    def fault(what: str) -> CompensationError:
        return CompensationError(
            f"--compensation: {path.name} is not a spillover matrix: {what}. It needs a column per "
            "detector and a row per dye, which has 1 or 100 under its own detector."
        )

    table = read(path)
    names = tuple(channel.detector for channel in table.channels)
    count = table.event_count
    if len(names) == count + 1 and _numbers_the_rows(table):
        names = names[1:]
    if len(names) != count:
        raise fault(
            f"it has {counted(count, 'row')} and {counted(len(names), 'column')} of numbers"
        )
    values = table.to_numpy()[:, -count:].astype(np.float64)
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise fault(f"row {row + 1} has no number under {names[column]}")
    for unit in (1, 100):
        own = np.isclose(values, unit, rtol=0.01)
        # Rows in another order than the columns are known by where their 1 is.
        shuffled = (own.sum(axis=0) == 1).all() and (own.sum(axis=1) == 1).all()
        if shuffled or own.diagonal().all():
            ordered = values[own.argmax(axis=0)] if shuffled else values
            return Spillover(names, names, tuple(map(tuple, (ordered / unit).tolist())))
    diagonal = values.diagonal()
    row = int(np.abs(diagonal - (100 if np.median(diagonal) > 10 else 1)).argmax())
    raise fault(f"row {row + 1} has {diagonal[row]:g} under {names[row]}")


def _numbers_the_rows(table: Sample) -> bool:
    first = table.to_numpy()[:, 0]
    return len(first) > 1 and first[0] in (0, 1) and bool((np.diff(first) == 1).all())


def read_channel_map(entries: Sequence[str]) -> dict[str, str]:
    """Each entry is `NEEDED=FOUND`, or several of those with commas between them."""
    channel_map = {}
    for entry in entries:
        for pair in entry.split(",") if entry.count("=") > 1 else [entry]:
            needed, _, found = (part.strip() for part in pair.partition("="))
            if not needed or not found:
                raise InputError(
                    f"--channel-map: cannot read {pair!r}. Write the model's channel, then the "
                    "file's: --channel-map 'FITC-A=BB515-A'."
                )
            channel_map[needed] = found
    return channel_map
