"""A random forest, as in Rothwell et al. (2022)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.contract import Classifier, Settings, TrainingSet
from mudflow.classify.trees import Tree, TreeEnsemble
from mudflow.classify.weighting import event_weights
from mudflow.core.arrays import Array, Floats
from mudflow.core.parallel import map_threads

TREES = 100


@dataclass(frozen=True, eq=False)
class Forest(Classifier):
    """Fully grown trees, each on a bootstrap of the events and a few features per split."""

    trees: TreeEnsemble

    @classmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self:
        from sklearn.tree import DecisionTreeClassifier

        weights = event_weights(training, settings)
        count = len(weights)

        # Recent scikit-learn forests draw events by their weight. Where large classes were
        # thinned, and so weigh more, that would leave most of a rare class out of every tree.
        def one_tree(random: np.random.Generator) -> dict[str, Array]:
            draws = np.bincount(random.integers(count, size=count), minlength=count)
            seed = int(random.integers(2**32))
            tree = DecisionTreeClassifier(max_features="sqrt", random_state=seed)
            tree.fit(training.features, training.labels, sample_weight=weights * draws)
            return Tree.from_scikit_learn(tree).packed()

        packed = map_threads(one_tree, np.random.default_rng(settings.seed).spawn(TREES))
        return cls(TreeEnsemble.join(packed, training.features.shape[1], training.class_count))

    def probabilities(self, features: Floats) -> Floats:
        votes = self.trees.totals(features)
        votes /= len(self.trees)
        return votes

    def to_arrays(self) -> dict[str, Array]:
        return self.trees.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(TreeEnsemble(arrays))
