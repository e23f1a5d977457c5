"""One predictor for every tree method. It needs neither scikit-learn nor XGBoost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mudflow.core.arrays import Array, Floats, Integers
from mudflow.core.compiled import kernel


@dataclass(frozen=True)
class Tree:
    """A fitted tree, an entry per node, with the root first and parents before their children.

    An event goes left if `value <= threshold`. `left` is negative at a leaf. A leaf adds its row
    of `values` to the ensemble's outputs, starting at `first_output`.
    """

    left: Integers
    right: Integers
    feature: Integers
    threshold: Floats
    values: Floats
    first_output: int = 0

    @classmethod
    def from_scikit_learn(cls, estimator: Any) -> Self:
        tree = estimator.tree_
        values = tree.value.reshape(tree.node_count, -1)
        return cls(tree.children_left, tree.children_right, tree.feature, tree.threshold, values)

    def packed(self) -> dict[str, Array]:
        """The nodes with siblings side by side, and only the leaf values that are not zero.

        A node's right child follows its left one. A leaf is its own left child.
        """
        splits = np.flatnonzero(self.left >= 0)
        order = np.append(0, np.column_stack([self.left[splits], self.right[splits]]))
        position = np.zeros(len(self.left), np.int64)
        position[order] = np.arange(len(order))
        leaf = self.left[order] < 0
        values = np.where(leaf[:, None], self.values[order], 0)
        voters, outputs = np.nonzero(values)
        return {
            "sizes": np.array([len(order)], np.uint32),
            "thresholds": _float32_at_most(np.where(leaf, 0, self.threshold[order])),
            "features": np.where(leaf, 0, self.feature[order]).astype(np.uint32),
            "lefts": position[np.where(leaf, order, self.left[order])].astype(np.uint32),
            "vote_counts": np.bincount(voters, minlength=len(order)).astype(np.uint32),
            "vote_outputs": (outputs + self.first_output).astype(np.uint32),
            "vote_values": values[voters, outputs].astype(np.float32),
        }


class TreeEnsemble:
    """Trees whose leaf values are summed. Build one with `join`, or from its own `arrays`."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        """Raises `ValueError` or `KeyError` unless every walk ends and stays within bounds."""
        self.feature_count, self.output_count = (int(size) for size in _indices(arrays["shape"]))
        sizes, features, lefts, vote_counts, self._vote_outputs = (
            _indices(arrays[name])
            for name in ("sizes", "features", "lefts", "vote_counts", "vote_outputs")
        )
        thresholds = np.ascontiguousarray(arrays["thresholds"], np.float32)
        self._vote_values = np.ascontiguousarray(arrays["vote_values"], np.float32)
        if not (
            sizes.size
            and sizes.all()
            and (sizes.sum(),) == thresholds.shape == features.shape == lefts.shape
            and lefts.shape == vote_counts.shape
            and (vote_counts.sum(),) == self._vote_outputs.shape == self._vote_values.shape
            and (features < self.feature_count).all()
            and (self._vote_outputs < self.output_count).all()
            and np.isfinite(self._vote_values).all()
        ):
            raise ValueError("the trees' arrays do not fit together")
        self._tree_starts, self._vote_starts = _starts(sizes), _starts(vote_counts)
        own = np.arange(len(lefts)) - np.repeat(self._tree_starts[:-1], sizes)
        leads_on = (lefts > own) & (lefts < np.repeat(sizes - 1, sizes))
        if not (leads_on | (lefts == own)).all():
            raise ValueError("a tree has a branch that leads nowhere")
        self._thresholds, self._features, self._lefts = thresholds, features, lefts

    @classmethod
    def join(
        cls, packed: Sequence[Mapping[str, Array]], feature_count: int, output_count: int
    ) -> Self:
        """An ensemble of trees, each as `Tree.packed` gives it."""
        arrays = {name: np.concatenate([tree[name] for tree in packed]) for name in packed[0]}
        return cls({**arrays, "shape": np.array([feature_count, output_count], np.uint32)})

    def __len__(self) -> int:
        return len(self._tree_starts) - 1

    def arrays(self) -> dict[str, Array]:
        return {
            "shape": np.array([self.feature_count, self.output_count], np.uint32),
            "sizes": np.diff(self._tree_starts),
            "thresholds": self._thresholds,
            "features": self._features,
            "lefts": self._lefts,
            "vote_counts": np.diff(self._vote_starts),
            "vote_outputs": self._vote_outputs,
            "vote_values": self._vote_values,
        }

    def totals(self, features: Floats) -> Floats:
        """`(events, outputs)` float32, column-major: the leaf values summed in tree order."""
        count = len(features)
        if features.shape != (count, self.feature_count):
            raise ValueError(f"expected {self.feature_count} features, not {features.shape[1:]}")
        totals = np.zeros((self.output_count, count), np.float32)
        _add_votes(
            np.require(features.T, np.float32, ["C", "W"]),
            self._tree_starts,
            self._thresholds,
            self._features,
            self._lefts,
            self._vote_starts,
            self._vote_outputs,
            self._vote_values,
            totals,
        )
        return totals.T


def _float32_at_most(thresholds: Floats) -> Floats:
    """Rounded down, since rounding up would send a float32 on the threshold the wrong way."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _indices(array: Array) -> Array:
    if array.ndim != 1 or array.dtype != np.uint32:
        raise ValueError("the trees' indices are not lists of unsigned 32-bit integers")
    return np.ascontiguousarray(array)


def _starts(counts: Array) -> Array:
    return np.append(0, np.cumsum(counts, dtype=np.int64)).astype(np.uint32)


@kernel
def _add_votes(
    columns: Array,
    tree_starts: Array,
    thresholds: Array,
    features: Array,
    lefts: Array,
    vote_starts: Array,
    vote_outputs: Array,
    vote_values: Array,
    totals: Array,
) -> None:
    """Gate as a person does: each node splits its whole list of events in two.

    Walking one event at a time stalls on every comparison. Here the channel and threshold stay
    fixed, no event waits for another, and there is no branch to mispredict: an event is written to
    both ends of the next list, and only one end advances. Unsigned indices spare Numba's test for
    negative ones.
    """
    count = np.uint64(columns.shape[1])
    one = np.uint64(1)
    lists = np.empty((2, count), np.uint32)
    # Waiting nodes hold different events, so there are never more of them than events.
    waiting = np.empty((count + one, 4), np.uint64)
    for tree in range(len(tree_starts) - 1):
        root = np.uint64(tree_starts[tree])
        for i in range(count):
            lists[0, i] = i
        node, start, stop, side = root, np.uint64(0), count, np.uint64(0)
        pending = np.intp(0)
        while True:
            left = root + lefts[node]
            if left != node:
                column, threshold = features[node], thresholds[node]
                other = one - side
                low, high = start, stop - one
                for i in range(start, stop):
                    event = lists[side, i]
                    lists[other, low] = event
                    lists[other, high] = event
                    above = np.uint64(columns[column, event] > threshold)
                    high -= above
                    low += one - above
                waiting[pending, 0] = left + one
                waiting[pending, 1] = low
                waiting[pending, 2] = stop
                waiting[pending, 3] = other
                pending += low < stop
                if start < low:
                    node, stop, side = left, low, other
                    continue
            else:
                for vote in range(vote_starts[node], vote_starts[node + one]):
                    output, value = vote_outputs[vote], vote_values[vote]
                    for i in range(start, stop):
                        totals[output, lists[side, i]] += value
            if pending == 0:
                break
            pending -= 1
            node, start = waiting[pending, 0], waiting[pending, 1]
            stop, side = waiting[pending, 2], waiting[pending, 3]
