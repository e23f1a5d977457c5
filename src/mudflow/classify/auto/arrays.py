"""Array conventions of this package.

`Columns` hold a row per feature or class and a column per event, in C order and float32. Features
are standardised: one unit is the spread of a typical population within one sample.
"""

from collections.abc import Mapping

import numpy as np

from mudflow.core.arrays import Array, Floats
from mudflow.core.compiled import fast_kernel

Columns = Floats


def as_columns(values: Array) -> Columns:
    return np.require(values, np.float32, ["C", "W"])


def normalised(odds: Columns) -> Columns:
    """Scale each event's column to sum to one, in place."""
    odds /= odds.sum(axis=0)
    return odds


def product(left: Floats, right: Columns) -> Columns:
    """`left @ right` on the calling thread, which a BLAS library does not promise."""
    result = np.zeros((len(left), right.shape[1]), np.float32)
    _add_product(as_columns(left), as_columns(right), result)
    return result


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}_{name}": values for name, values in arrays.items()}


def unprefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    start = f"{prefix}_"
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}


def checked(arrays: Mapping[str, Array], name: str, *shape: int) -> Floats:
    """A stored array as float32, provided that it is finite and has this shape."""
    values = np.array(arrays[name], np.float32)
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"the array {name!r} does not fit the others")
    return values


@fast_kernel
def _add_product(left: Floats, right: Columns, result: Columns) -> None:
    for row in range(left.shape[0]):
        for inner in range(left.shape[1]):
            factor = left[row, inner]
            for event in range(right.shape[1]):
                result[row, event] += factor * right[inner, event]
