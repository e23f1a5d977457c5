"""The F1 score of two sets of events, from their counts."""

from typing import overload

import numpy as np

from mudflow.core.arrays import Array, Floats


@overload
def f1_score(shared: int, first: int, second: int, *, empty: float) -> float: ...
@overload
def f1_score(shared: Array, first: Array, second: Array, *, empty: float) -> Floats: ...
def f1_score(
    shared: int | Array, first: int | Array, second: int | Array, *, empty: float
) -> float | Floats:
    """`shared` events are in both sets. `empty` is the score where neither has any."""
    total = np.add(first, second)
    scores = np.where(total > 0, 2 * shared / np.where(total > 0, total, 1), empty)
    return scores if scores.ndim else float(scores)
