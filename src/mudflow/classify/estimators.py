"""MLPgater and `auto` as scikit-learn estimators over plain arrays."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from mudflow.classify import classifier_type
from mudflow.classify.contract import SUMMARY_EVENTS, Settings, TrainingSet
from mudflow.classify.labelling import most_likely
from mudflow.classify.mlp import DROPOUT
from mudflow.classify.network_training import Recipe, train_network
from mudflow.core.arrays import Array, Floats, Integers
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.sampling import random_events
from mudflow.core.tree import UNGATED


class MLPGater(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """MUDflow's network. `X` is `(events, channels)`, already compensated and scaled.

    Parameters
    ----------
    hidden : tuple of int
        The units of each hidden layer.
    steps : int
        Batches of 256 events to train on, however many events there are.
    dropout : float
        The share of the first hidden layer dropped in training.
    random_state : int
        The seed.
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
        """Learn the label `y` of each event."""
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
        """`(events, classes)`, in the order of `classes_`."""
        return self._by_tile(X, lambda probabilities: probabilities)

    def predict(self, X: Any) -> Array:
        """Each event's most likely label."""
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


class AutoGater(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`auto`, as it learns from labels. `X` is `(events, channels)`, compensated and scaled.

    It adapts to each sample, so give it whole samples: an event's label depends on the others.

    Parameters
    ----------
    adapt : bool
        False labels each event by itself.
    background : str or int
        The label, if `y` has it, of events that are in no population.
    random_state : int
        The seed.

    Examples
    --------
    >>> X, y = np.r_[np.zeros((50, 2)), np.ones((50, 2))], ["B"] * 50 + ["T"] * 50
    >>> mudflow.AutoGater().fit(X, y).predict([[0.9, 1.0]]).tolist()
    ['T']
    """

    def __init__(
        self, adapt: bool = True, background: Any = UNGATED, random_state: Any = 0
    ) -> None:
        self.adapt = adapt
        self.background = background
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the label `y` of each event. `groups` has its sample, if there are several."""
        features, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        samples, names = _samples(features, groups), self.classes_.tolist()
        order = np.argsort(samples, kind="stable")
        training = TrainingSet(
            *(features[order], labels[order].astype(np.int32), samples[order]),
            np.ones(len(y), np.float32),
            len(names),
            names.index(self.background) if self.background in names else None,
        )
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.classifier_ = classifier_type("auto").fit(training, Settings(seed=seed))
        return self

    def predict_proba(self, X: Any, groups: Any = None) -> Floats:
        """`(events, classes)`. `groups` has each event's sample, if there are several."""
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=np.float32)
        samples = _samples(features, groups)
        found = np.empty((len(features), len(self.classes_)), np.float32)
        for events in np.split(
            np.argsort(samples, kind="stable"), np.bincount(samples).cumsum()[:-1]
        ):
            own = features[events]
            summary = own[random_events(len(own), SUMMARY_EVENTS)]
            predictor = self.classifier_.adapted(summary) if self.adapt else self.classifier_
            parts = map_threads(predictor.probabilities, [own[tile] for tile in tiles(len(own))])
            found[events] = np.concatenate(parts)
        return found

    def predict(self, X: Any, groups: Any = None) -> Array:
        """Each event's most likely label. `groups` is as for `predict_proba`."""
        labels = self.predict_proba(X, groups).argmax(axis=1)
        predicted: Array = self.classes_.take(labels)
        return predicted


def _samples(features: Floats, groups: Any) -> Integers:
    if groups is None:
        return np.zeros(len(features), np.int32)
    check_consistent_length(features, groups)
    return np.asarray(np.unique(column_or_1d(groups), return_inverse=True)[1], np.int32)
