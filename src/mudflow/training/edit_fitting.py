"""Learning what sets edited events apart from those that were left alone."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mudflow.classify import DEFAULT_METHOD, classifier_type
from mudflow.classify.contract import Settings, TrainingSet
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.predict.learned_edits import LearnedEdit
from mudflow.training.edited_events import Lesson
from mudflow.training.plan import FEWEST_TO_LEARN
from mudflow.training.quotas import thin

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeClassifier

_TRIAL_EVENTS, _FOLDS, _LEAVES = 6_000, 3, 32
_CHANNELS_TRIED = 4
# Shares of the edited events. A channel is added only for a clear gain, since every later file
# must have it.
_CLEAR_GAIN, _MOST_WRONG, _NEGLIGIBLE = 0.1, 0.6, 0.05


@dataclass(frozen=True)
class Case:
    """The events that one decision gives one class, from every sample where it was edited.

    `labels` index `targets`: that class, then the others that some of its events should have.
    """

    values: Floats
    labels: Integers
    weights: Floats
    targets: Integers
    seed: int

    @property
    def moved(self) -> float:
        return float(self.weights[self.labels > 0].sum())

    def columns(self, own: Sequence[int]) -> list[int] | None:
        """The axes that show the edit, `own` first, or None if none do."""
        chosen = list(own)
        left = float(self.weights.sum() - np.bincount(self.labels, self.weights).max())
        error = self._error(chosen)
        if error > _CLEAR_GAIN * self.moved:
            importances = self._tree(self._usable, self._trial[0]).feature_importances_
            telling = [self._usable[at] for at in np.argsort(-importances, kind="stable")]
            more = [axis for axis in telling if axis not in chosen][:_CHANNELS_TRIED]
            # A polygon on two other channels may show in neither of them alone.
            options = [[axis] for axis in more] + [more[:2], more[:3], more]
            for extra in options:
                if (lower := self._error([*own, *extra])) < error - _CLEAR_GAIN * self.moved:
                    chosen, error = [*own, *extra], lower
        takes_all = self.moved > 0.5 * self.weights.sum() and left <= _NEGLIGIBLE * self.moved
        return chosen if takes_all or error <= _MOST_WRONG * min(self.moved, left) else None

    def fit(self, columns: Sequence[int]) -> LearnedEdit:
        features = self.values[:, columns]
        complete = np.isfinite(features).all(axis=1)
        present, labels = np.unique(self.labels[complete], return_inverse=True)
        source, targets = int(self.targets[0]), self.targets[present]
        if len(targets) == 1:
            return LearnedEdit(source, targets, None)
        training = TrainingSet(
            np.ascontiguousarray(features[complete]),
            labels.astype(np.int32),
            np.zeros(len(labels), np.int32),
            self.weights[complete],
            len(present),
        )
        fitted = classifier_type(DEFAULT_METHOD).fit(training, Settings(seed=self.seed))
        return LearnedEdit(source, targets, fitted)

    @cached_property
    def _usable(self) -> list[int]:
        return np.flatnonzero(np.isfinite(self.values).mean(axis=0) > 0.99).tolist()

    @cached_property
    def _trial(self) -> tuple[Integers, Floats]:
        draw = thin(self.labels, _TRIAL_EVENTS, np.random.default_rng(self.seed))
        weights = self.weights.copy()
        weights[draw.events] *= draw.weights
        return draw.events[np.argsort(draw.labels, kind="stable")], weights

    def _tree(self, columns: Sequence[int], events: Integers) -> "DecisionTreeClassifier":
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(max_leaf_nodes=_LEAVES, random_state=self.seed)
        return tree.fit(
            self.values[events][:, columns], self.labels[events], self._trial[1][events]
        )

    def _error(self, columns: Sequence[int]) -> float:
        """How many events a small tree on these axes gets wrong, if it has not seen them."""
        (events, weights), wrong = self._trial, 0.0
        for fold in range(_FOLDS):
            tested = events[fold::_FOLDS]
            tree = self._tree(columns, np.setdiff1d(events, tested))
            found = tree.predict(self.values[tested][:, columns])
            wrong += float(weights[tested][found != self.labels[tested]].sum())
        return wrong


def cases_of(lessons: Sequence[Lesson], seed: int) -> list[Case]:
    """A case for each class that lost enough of its events to learn from."""
    values, given, wanted, weights = (
        np.concatenate([getattr(each, field.name) for each in lessons]) for field in fields(Lesson)
    )
    cases = []
    for label in np.unique(given[given != wanted]):
        sizes = np.bincount(wanted[given == label])
        others = [other for other in np.flatnonzero(sizes >= FEWEST_TO_LEARN) if other != label]
        targets = np.array([label, *others])
        rows: Mask = (given == label) & np.isin(wanted, targets)
        if others:
            labels = (wanted[rows, None] == targets).argmax(axis=1)
            cases.append(Case(values[rows], labels, weights[rows], targets, seed))
    return cases
