"""MUDflow's own search: DBM on the embedding, then QFMatch against the classifier's labels."""

from typing import Any

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.errors import InputError
from mudflow.discovery.groups import Group, Status
from mudflow.numerics.dbm import dbm
from mudflow.numerics.merging import members
from mudflow.numerics.qfmatch import qfmatch


def published_groups(
    values: Floats, labels: Integers, plane: Floats, detail: str, multiplier: float | None
) -> list[Group]:
    """A cluster matched alone is known, several matched together are subpopulations, and one
    matched to nothing is new. `labels` are 0 for background."""
    clusters = dbm(plane, detail=detail, multiplier=multiplier)
    statuses: dict[Any, Status] = {0: Status.BACKGROUND}
    for match in qfmatch(values, labels, clusters).matches:
        status = Status.KNOWN if len(match.test) == 1 else Status.SUBPOPULATION
        statuses |= dict.fromkeys(match.test, status)
    return [Group(rows, statuses.get(clusters[rows[0]], Status.NEW)) for rows in members(clusters)]


def phate_plane(values: Floats, seed: int) -> Floats:
    """PHATE with its own defaults, which the paper compares UMAP with."""
    import phate

    try:
        plane = phate.PHATE(random_state=seed, n_jobs=1, verbose=0).fit_transform(values)
    except ValueError as error:
        raise InputError(f"PHATE cannot embed these events ({error}). Use umap.") from error
    return np.asarray(plane - plane.mean(axis=0), np.float32)
