"""Quantiles of many rows at once."""

from collections.abc import Sequence

import numpy as np

from mudflow.core.arrays import Floats


def row_quantiles(values: Floats, shares: Sequence[float]) -> Floats:
    """`(shares, rows)`, of each row's finite values, or 0 if it has none.

    They are exactly those of `np.quantile` in float64, which takes several times as long: it
    leaves NumPy's vectorised sort.
    """
    if not values.shape[1]:
        return np.zeros((len(shares), len(values)))
    finite = np.isfinite(values)
    ordered = np.array(values if finite.all() else np.where(finite, values, np.inf), order="C")
    ordered.sort()
    last = np.count_nonzero(finite, axis=1) - 1
    ordered[last < 0] = 0
    places = np.multiply.outer(shares, last.clip(0))
    below, rows = places.astype(np.intp), np.arange(len(values))
    low, high = ordered[rows, [below, np.minimum(below + 1, last)]].astype(np.float64)
    past = places - below
    between = np.where(past < 0.5, low + (high - low) * past, high - (high - low) * (1 - past))
    return np.asarray(between)
