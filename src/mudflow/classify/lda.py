"""Linear discriminant analysis, as Abdelaal et al. (2019) applied it to cytometry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.contract import Classifier, Settings, TrainingSet
from mudflow.classify.scores import softmax
from mudflow.classify.weighting import event_weights
from mudflow.core.arrays import Array, Floats
from mudflow.core.compiled import kernel
from mudflow.core.parallel import map_threads, tiles

# A share of each feature's variance. It keeps constant and duplicated channels solvable.
_RIDGE = 1e-8


@dataclass(frozen=True, eq=False)
class Lda(Classifier):
    """Gaussian classes with one pooled covariance, and priors equal to their frequencies.

    This is scikit-learn's default model, fitted here because that one takes no event weights.
    """

    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self:
        features, labels = training.features, training.labels
        weights = event_weights(training, settings)
        weights /= weights.sum()
        priors = np.bincount(labels, weights)
        means = np.array([np.bincount(labels, weights * column) / priors for column in features.T])

        def scatter(tile: slice) -> Floats:
            residuals = features[tile].T - means[:, labels[tile]]
            # Not a BLAS product, whose sums depend on its thread count.
            product: Floats = np.einsum("ie,je->ij", residuals * weights[tile], residuals)
            return product

        covariance = np.sum(map_threads(scatter, tiles(len(labels))), axis=0)
        centre = means @ priors
        means -= centre[:, None]
        variance = covariance.diagonal() + means**2 @ priors
        varies = features.min(axis=0) < features.max(axis=0)
        ridge = np.diag(np.where(varies, _RIDGE * variance, 1))
        slopes = np.linalg.solve(covariance + ridge, means * varies[:, None]).T.copy()
        intercepts = np.log(priors) - (slopes * (means.T / 2 + centre)).sum(axis=1)
        return cls(slopes, intercepts)

    def probabilities(self, features: Floats) -> Floats:
        if features.shape[1:] != self.slopes.shape[1:]:
            raise ValueError(f"expected {self.slopes.shape[1]} features, not {features.shape[1:]}")
        scores = np.empty((len(self.slopes), len(features)))
        columns = np.require(features.T, np.float32, ["C", "W"])
        _score(columns, self.slopes, self.intercepts, scores)
        return softmax(scores.T).astype(np.float32)

    def to_arrays(self) -> dict[str, Array]:
        return {"slopes": self.slopes, "intercepts": self.intercepts}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        slopes, intercepts = (
            np.array(arrays[name], np.float64, order="C") for name in ("slopes", "intercepts")
        )
        if slopes.ndim != 2 or not slopes.size or intercepts.shape != slopes.shape[:1]:
            raise ValueError("the discriminants' slopes and intercepts do not fit together")
        if not (np.isfinite(slopes).all() and np.isfinite(intercepts).all()):
            raise ValueError("a discriminant is not finite")
        return cls(slopes, intercepts)


@kernel
def _score(columns: Array, slopes: Array, intercepts: Array, scores: Array) -> None:
    for label in range(len(slopes)):
        for event in range(columns.shape[1]):
            scores[label, event] = intercepts[label]
        for feature in range(len(columns)):
            slope = slopes[label, feature]
            for event in range(columns.shape[1]):
                scores[label, event] += slope * columns[feature, event]
