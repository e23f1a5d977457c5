"""QFMatch's distance: a quadratic form over adaptive bins (Orlova et al. 2018)."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from mudflow.core.arrays import Floats, Integers
from mudflow.core.parallel import map_threads, tiles

MOST_BINS = 4_096  # the form costs their square


def adaptive_bins(points: Floats, fewest: int) -> tuple[Integers, Floats]:
    """Halve every bin on its most variable channel while each half keeps `fewest` events.

    Returns each event's bin, and the bins' centres.
    """
    count, halvings = len(points), 0
    while -(-count // 2**halvings) / 2 >= max(fewest, 1) and 2**halvings < MOST_BINS:
        halvings += 1
    columns = np.ascontiguousarray(points.T, np.float32)
    found = list(_halved(columns, np.arange(count), halvings))
    bins = np.empty(count, np.intp)
    for index, (rows, _) in enumerate(found):
        bins[rows] = index
    return bins, np.array([centre for _, centre in found])


def _halved(columns: Floats, rows: Integers, halvings: int) -> Iterator[tuple[Integers, Floats]]:
    """Depth first, so that a bin soon fits the processor's cache."""
    if len(rows) and not halvings:
        yield rows, columns.mean(axis=1, dtype=float)
    elif len(rows):
        order, middle = _stable_order(columns[columns.var(axis=1).argmax()]), (len(rows) + 1) // 2
        for half in (order[:middle], order[middle:]):
            yield from _halved(columns.take(half, axis=1), rows[half], halvings - 1)


def _stable_order(values: Floats) -> Integers:
    """As a stable `argsort`, which NumPy does not vectorise: each key ends in its own place."""
    bits = (values + np.float32(0)).view(np.int32)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(values))
    keys.sort()
    return np.asarray(keys & 0xFFFFFFFF)


class QuadraticForm:
    """Dissimilarities between unions of populations, given their `(populations, bins)` counts.

    The form is bilinear, so one pass over the pairs of bins serves every union.
    """

    def __init__(self, centres: Floats, counts: Integers) -> None:
        occupied = [np.flatnonzero(row) for row in counts]

        def from_bins(rows: slice) -> tuple[Floats, Floats]:
            distances = cdist(centres, centres[rows])
            sums = [
                (distances[b] * n[b, None]).sum(0) for n, b in zip(counts, occupied, strict=True)
            ]
            return np.array(sums), np.array([distances[b].max(axis=0) for b in occupied])

        sums, farthest = map(
            np.hstack, zip(*map_threads(from_bins, tiles(len(centres), 256)), strict=True)
        )
        self._sizes = counts.sum(axis=1)
        self._distance_sums = np.einsum("ab,cb->ac", sums, counts)
        self._farthest = np.array([farthest[:, bins].max(axis=1) for bins in occupied])

    def dissimilarity(self, first: Sequence[int], second: Sequence[int]) -> float:
        """From 0, for the same histogram, to the square root of 2."""
        both = np.ix_([*first, *second], [*first, *second])
        farthest = self._farthest[both].max()
        if not farthest:
            return 0.0
        shares = [1 / self._sizes[list(first)].sum(), -1 / self._sizes[list(second)].sum()]
        signed = np.repeat(shares, [len(first), len(second)])
        square = -(np.outer(signed, signed) * self._distance_sums[both]).sum() / farthest
        return float(np.sqrt(max(square, 0.0)))
