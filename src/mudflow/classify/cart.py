"""One fully grown classification tree, as in Rothwell et al. (2022)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mudflow.classify.contract import Classifier, Settings, TrainingSet
from mudflow.classify.rules import TopRules
from mudflow.classify.trees import Tree, TreeEnsemble
from mudflow.classify.weighting import event_weights
from mudflow.core.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Cart(Classifier):
    """Gini splits, no depth limit and no pruning, so nearly every probability is 0 or 1."""

    tree: TreeEnsemble
    rules: TopRules

    @classmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self:
        weights = event_weights(training, settings)
        estimator = grow(training, weights, np.random.default_rng(settings.seed))
        packed = Tree.from_scikit_learn(estimator).packed()
        return cls(
            TreeEnsemble.join([packed], training.features.shape[1], training.class_count),
            TopRules.from_scikit_learn(estimator, training),
        )

    def probabilities(self, features: Floats) -> Floats:
        return self.tree.totals(features)

    def to_arrays(self) -> dict[str, Array]:
        return self.tree.arrays() | self.rules.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        tree = TreeEnsemble(arrays)
        return cls(tree, TopRules.from_arrays(arrays, tree.feature_count, tree.output_count))


def grow(
    training: TrainingSet,
    weights: Floats,
    random: np.random.Generator,
    features_per_split: str | None = None,
) -> Any:
    """A fitted scikit-learn tree."""
    from sklearn.tree import DecisionTreeClassifier

    estimator = DecisionTreeClassifier(
        max_features=features_per_split, random_state=int(random.integers(2**32))
    )
    return estimator.fit(training.features, training.labels, sample_weight=weights)
