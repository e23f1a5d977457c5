"""Checks on the plain arrays that `embed`, `dbm` and `qfmatch` are given."""

import numpy as np
from numpy.typing import ArrayLike

from mudflow.core.arrays import Array, Floats, Integers
from mudflow.core.errors import InputError

LARGEST_VALUE = 1e15  # squared distances must fit in float32


def as_points(values: ArrayLike, name: str, dtype: type = np.float32) -> Floats:
    """`values` as a C-ordered, finite `(events, channels)` array."""
    try:
        with np.errstate(over="ignore"):
            points: Floats = np.asarray(values, dtype, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers ({error}).") from error
    if points.ndim != 2 or not points.shape[1]:
        raise InputError(
            f"{name} needs a row per event and a column per channel, but has shape {points.shape}."
        )
    if points.size and not -LARGEST_VALUE < points.min() <= points.max() < LARGEST_VALUE:
        rows = np.flatnonzero(~(np.abs(points) < LARGEST_VALUE).all(axis=1))
        raise InputError(
            f"{name} has NaN, infinite or enormous values in {len(rows):,} rows, "
            f"first in row {rows[0]}. Leave those rows out."
        )
    return points


def as_codes(labels: ArrayLike, events: int, name: str) -> tuple[Array, Integers]:
    """The distinct labels, and each event's index into them: -1 where its label is missing."""
    given = np.asarray(labels)
    if given.shape != (events,):
        raise InputError(
            f"{name} needs a label for each of the {events:,} events, not shape {given.shape}."
        )
    if given.dtype.kind in "biuU":
        return np.unique(given, return_inverse=True)
    import pandas as pd

    codes, names = pd.factorize(given, sort=True)
    return np.asarray(names), codes
