"""MLPgater as a scikit-learn estimator over plain arrays."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mudflow.classify.contract import TrainingSet
from mudflow.classify.labelling import most_likely
from mudflow.classify.mlp import DROPOUT
from mudflow.classify.network_training import Recipe, train_network
from mudflow.core.arrays import Array, Floats
from mudflow.core.parallel import map_threads, tiles


class MLPGater(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """MUDflow's network. `X` is `(events, channels)`, already compensated and scaled.

    Parameters
    ----------
    hidden : the units of each hidden layer.
    steps : batches of 256 events to train on, however many events there are.
    dropout : the share of the first hidden layer dropped in training.
    random_state : the seed.
    """

    def __init__(
        self,
        hidden: tuple[int, ...] = Recipe.hidden,
        steps: int = Recipe.steps,
        dropout: float = DROPOUT,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.steps = steps
        self.dropout = dropout
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        if min(self.hidden, default=0) < 1 or self.steps < 1 or not 0 <= self.dropout < 1:
            raise ValueError("hidden sizes and steps must be positive, and dropout under 1")
        features, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        samples, weights = np.zeros(len(y), np.int32), np.ones(len(y), np.float32)
        training = TrainingSet(features, labels, samples, weights, len(self.classes_))
        recipe = Recipe(tuple(self.hidden), self.steps, dropout=self.dropout)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.network_ = train_network(training, recipe, seed)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return self._by_tile(X, lambda probabilities: probabilities)

    def predict(self, X: Any) -> Array:
        labels = self._by_tile(X, lambda probabilities: most_likely(probabilities)[0])
        predicted: Array = self.classes_.take(labels)
        return predicted

    def _by_tile(self, X: Any, finish: Any) -> Array:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite=False)

        def predict_tile(tile: slice) -> Any:
            # Checked here, where the tile is in the cache and the threads share the work.
            if not np.isfinite(features[tile]).all():
                raise ValueError("X contains NaN or infinity. Leave those events out.")
            return finish(self.network_.probabilities(features[tile]))

        return np.concatenate(map_threads(predict_tile, tiles(len(features))))
