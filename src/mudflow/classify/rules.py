"""The top of a CART tree, written out as a gating tree."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.classify.trees import Tree
from mudflow.core.arrays import Array, Floats, Integers

KEPT_SPLITS = 200
_SPLITS_PER_CLASS = 2


@dataclass(frozen=True, eq=False)
class TopRules:
    """The most useful splits first. Split `i` divides node `nodes[i]` into `2i + 1` and `2i + 2`.

    Node 0 is the root. `counts` is `(nodes, classes)`: training events, without class weighting.
    """

    nodes: Integers
    features: Integers
    thresholds: Floats
    counts: Floats

    @classmethod
    def of(cls, tree: Tree, held: Floats, training: TrainingSet) -> Self:
        """`held` is `(nodes, classes)`: the weights that the tree was grown on."""
        left, right, totals = tree.left, tree.right, held.sum(axis=1)
        impurity = totals - (held**2).sum(axis=1) / totals
        gain = impurity - impurity[left] - impurity[right]
        reached: list[int] = []
        frontier: list[tuple[float, int]] = []

        def reach(source: int) -> None:
            if left[source] >= 0:
                heapq.heappush(frontier, (-gain[source], len(reached)))
            reached.append(source)

        reach(0)
        nodes: list[int] = []
        while frontier and len(nodes) < KEPT_SPLITS:
            nodes.append(heapq.heappop(frontier)[1])
            reach(left[reached[nodes[-1]]])
            reach(right[reached[nodes[-1]]])
        sources = [reached[node] for node in nodes]
        unweighting = np.bincount(training.labels, training.weights, training.class_count) / held[0]
        return cls(
            np.array(nodes, np.int64),
            tree.feature[sources].astype(np.int64),
            tree.threshold[sources],
            held[reached] * unweighting,
        )

    def arrays(self) -> dict[str, Array]:
        return {
            "rule_nodes": self.nodes,
            "rule_features": self.features,
            "rule_thresholds": self.thresholds,
            "rule_counts": self.counts,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], feature_count: int, class_count: int) -> Self:
        nodes, features, thresholds, counts = (
            arrays[f"rule_{name}"] for name in ("nodes", "features", "thresholds", "counts")
        )
        if not (
            nodes.shape == features.shape == thresholds.shape == (nodes.size,)
            and nodes.dtype == features.dtype == np.int64
            and counts.shape == (2 * nodes.size + 1, class_count)
            and ((nodes >= 0) & (nodes <= 2 * np.arange(nodes.size))).all()
            and ((features >= 0) & (features < feature_count)).all()
        ):
            raise ValueError("the tree's top rules do not fit together")
        return cls(nodes, features, thresholds, counts)

    def deciding_splits(self, limit: int) -> dict[int, int]:
        """Node to split, for up to `limit` splits. One that changes no label below is left out."""
        majority = self.counts.argmax(axis=1)
        chosen: dict[int, int] = {}
        for split in range(len(self.nodes)):
            if (majority[2 * split + 1 : 2 * split + 3] == majority[self.nodes[split]]).all():
                continue
            needed, step = {}, split
            while step >= 0 and (node := int(self.nodes[step])) not in chosen:
                needed[node] = step
                step = (node - 1) // 2
            if len(chosen) + len(needed) > limit:
                break
            chosen |= needed
        return chosen


def gating_tree(
    rules: TopRules,
    feature_names: Sequence[str],
    inverse_scales: Sequence[Callable[[Floats], Floats]],
    class_names: Sequence[str],
    splits: int | None = None,
) -> str:
    """The `rules` of a `Cart` as plain text, with thresholds in the channels' own units.

    `inverse_scales` undo each feature's scale, and must be increasing. `splits` limits the length;
    the default is two per class.
    """
    chosen = rules.deciding_splits(splits or _SPLITS_PER_CLASS * len(class_names))
    ends: list[Floats] = []

    def lines(node: int, rule: str, lead: str, indent: str) -> Iterator[str]:
        counts = rules.counts[node]
        if node not in chosen:
            ends.append(counts)
            share = f"{_percent(counts.max() / counts.sum())} of {counts.sum():,.0f} events"
            yield f"{lead}{rule}: {class_names[counts.argmax()]} ({share})"
            return
        yield lead + rule
        split = chosen[node]
        name, inverse = feature_names[rules.features[split]], inverse_scales[rules.features[split]]
        value = _number(inverse(rules.thresholds[split : split + 1])[0])
        yield from lines(2 * split + 1, f"{name} <= {value}", indent + "|- ", indent + "|  ")
        yield from lines(2 * split + 2, f"{name} > {value}", indent + "`- ", indent + "   ")

    text = list(lines(0, "All events", "", ""))
    right = sum(counts.max() for counts in ends) / rules.counts[0].sum()
    text.append(f"These rules alone label {_percent(right)} of the training events correctly.")
    named = {counts.argmax() for counts in ends}
    if left_out := [name for label, name in enumerate(class_names) if label not in named]:
        text.append(f"Only rules further down the tree find: {'; '.join(left_out)}.")
    return "\n".join(text)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.4g}"


def _percent(share: float) -> str:
    """Never 100% unless it is."""
    return f"{share if share == 1 else min(share, 0.999):.1%}"
