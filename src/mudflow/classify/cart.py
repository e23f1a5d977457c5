"""One fully grown classification tree, as in Rothwell et al. (2022)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from mudflow.classify.contract import Classifier, Settings, TrainingSet
from mudflow.classify.gini import grow_tree
from mudflow.classify.rules import TopRules
from mudflow.classify.trees import TreeEnsemble
from mudflow.classify.weighting import event_weights
from mudflow.core.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Cart(Classifier):
    """Gini splits, no depth limit and no pruning, so nearly every probability is 0 or 1."""

    tree: TreeEnsemble
    rules: TopRules

    @classmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self:
        tree, held = grow_tree(training, event_weights(training, settings), settings.seed)
        return cls(
            TreeEnsemble.join([tree.packed()], training.features.shape[1], training.class_count),
            TopRules.of(tree, held, training),
        )

    def probabilities(self, features: Floats) -> Floats:
        return self.tree.totals(features)

    def to_arrays(self) -> dict[str, Array]:
        return self.tree.arrays() | self.rules.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        tree = TreeEnsemble(arrays)
        return cls(tree, TopRules.from_arrays(arrays, tree.feature_count, tree.output_count))
