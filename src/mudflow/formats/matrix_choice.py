"""What `--compensation` and `--channel-map` may be given."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.core.errors import CompensationError, InputError
from mudflow.core.sample import Spillover
from mudflow.formats.read import FCS_SUFFIXES, WORKSPACE_SUFFIX, read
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
    if path.suffix.lower() == WORKSPACE_SUFFIX:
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
    table = read(path)
    values = table.to_numpy().astype(np.float64)
    if values.shape[1] == len(values) + 1:  # the rows are numbered
        values = values[:, 1:]
    names = tuple(channel.detector for channel in table.channels[-len(values) :])
    square = values.shape[0] == values.shape[1] and np.isfinite(values).all()
    for unit in (1, 100):
        if square and np.allclose(np.diag(values), unit, rtol=0.01):
            return Spillover(names, names, tuple(map(tuple, (values / unit).tolist())))
    raise CompensationError(
        f"--compensation: {path.name} is not a spillover matrix. It needs a column per detector, "
        "a row per dye in the same order, and 1 or 100 all along its diagonal."
    )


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
