"""Gradient-boosted trees, with the random search of Rothwell et al. (2022)."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from mudflow.classify.contract import Classifier, Settings, TrainingSet
from mudflow.classify.scores import softmax
from mudflow.classify.trees import Tree, TreeEnsemble
from mudflow.classify.weighting import event_weights
from mudflow.core.arrays import Array, Floats, Integers
from mudflow.core.errors import InputError
from mudflow.core.parallel import thread_count

ROUNDS = 200
SEARCH_DRAWS = 10
SEARCH_FOLDS = 5
SEARCH_EVENTS_PER_CLASS = 5_000
_GRADIENT_STEP = np.float32(2**-20)


class Parameters(NamedTuple):
    """Under XGBoost's own names."""

    max_depth: int = 7
    learning_rate: float = 0.1
    gamma: float = 0.0
    reg_lambda: float = 1.0

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:g}" for name, value in self._asdict().items())


@dataclass(frozen=True, eq=False)
class Xgboost(Classifier):
    """`search` has a row per candidate tried: its `Parameters`, then its mean held-out F1."""

    trees: TreeEnsemble
    search: Floats

    @classmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self:
        parameters = Parameters()
        search: Floats = np.empty((0, len(parameters) + 1))
        if settings.tune:
            search = _random_search(training, settings)
            parameters = _best(search)
        booster = boost(training, event_weights(training, settings), parameters)
        return cls(ensemble_of(booster, training.class_count), search)

    @property
    def notes(self) -> tuple[str, ...]:
        if not len(self.search):
            return ()
        return (
            f"Tuning chose {_best(self.search)}: mean F1 {self.search[:, -1].max():.3f} "
            f"in the search, against {self.search[0, -1]:.3f} with the defaults.",
        )

    def probabilities(self, features: Floats) -> Floats:
        return softmax(self.trees.totals(features))

    def to_arrays(self) -> dict[str, Array]:
        return self.trees.arrays() | {"search": self.search}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        search = arrays["search"].astype(np.float64)
        if search.shape[1:] != (len(Parameters._fields) + 1,) or not np.isfinite(search).all():
            raise ValueError("the record of the random search is damaged")
        return cls(TreeEnsemble(arrays), search)


def boost(training: TrainingSet, weights: Floats, parameters: Parameters) -> Any:
    """An `xgboost.Booster` that minimises log-loss. With two classes it scores only the second."""
    try:
        import xgboost
    except ValueError as error:  # its own XGBoostError, which cannot be imported to be named
        raise InputError(
            "XGBoost could not load its library. On a Mac it needs OpenMP: run `brew install "
            "libomp`. On Windows it needs Microsoft's Visual C++ Redistributable. Every other "
            "method works without it, and so does gating with a model that XGBoost trained."
        ) from error

    classes, events = training.class_count, np.arange(len(weights))
    outputs = 1 if classes == 2 else classes
    steps = (weights / _GRADIENT_STEP).astype(np.float32)[:, None]

    # XGBoost's own softmax and logistic objectives, rounded to a grid. Sums over the grid are
    # exact, so the trees do not depend on how threads share out the events.
    def derivatives(margins: Floats, _: object) -> tuple[Floats, Floats]:
        scores = np.zeros((classes, len(events)), np.float32).T
        scores[:, -outputs:] = margins.reshape(-1, outputs)
        chances = softmax(scores)
        curvature = (chances * (1 - chances))[:, -outputs:] * (1 if classes == 2 else 2)
        chances[events, training.labels] -= 1
        return (
            np.rint(chances[:, -outputs:] * steps) * _GRADIENT_STEP,
            np.ceil(curvature * steps) * _GRADIENT_STEP,
        )

    options = {"num_class": outputs, "base_score": 0, "tree_method": "hist"}
    # Bin edges follow the events as given, so that a rare class keeps its share of them.
    events_binned = xgboost.QuantileDMatrix(training.features, nthread=thread_count())
    return xgboost.train(
        {**options, **parameters._asdict(), "nthread": thread_count()}
        | {"objective": "multi:softprob" if outputs > 1 else "reg:squarederror"},
        events_binned,
        ROUNDS,
        obj=derivatives,
    )


def ensemble_of(booster: Any, class_count: int) -> TreeEnsemble:
    """The margins of a booster whose base score is 0."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    packed = []
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        # At a leaf this is its value. Elsewhere XGBoost goes left if strictly below it.
        conditions = np.array(tree["split_conditions"], np.float32)
        left, right, feature = (
            np.array(tree[name]) for name in ("left_children", "right_children", "split_indices")
        )
        threshold = np.nextafter(conditions, np.float32(-np.inf))
        label = 1 if class_count == 2 else output
        packed.append(Tree(left, right, feature, threshold, conditions[:, None], label).packed())
    return TreeEnsemble.join(packed, booster.num_features(), class_count)


def _best(search: Floats) -> Parameters:
    depth, *others = search[search[:, -1].argmax(), :-1].tolist()
    return Parameters(int(depth), *others)


def _random_search(training: TrainingSet, settings: Settings) -> Floats:
    """Rothwell's ranges. The defaults compete too, and win a tie, as every draw can be worse."""
    from sklearn.metrics import f1_score

    random = np.random.default_rng(settings.seed)
    candidates = [Parameters()] + [
        Parameters(
            max_depth=int(random.integers(5, 14)),
            learning_rate=int(random.integers(1, 100)) / 1000,
            gamma=int(random.integers(1, 100)) / 1000,
            reg_lambda=int(random.integers(100)),
        )
        for _ in range(SEARCH_DRAWS)
    ]
    subset = _thinned(training, random)
    weights = event_weights(subset, settings)
    folds = search_folds(subset.samples, random)
    predicted = np.empty((len(candidates), len(folds)), np.int64)
    for fold in np.unique(folds):
        seen, held_out = _rows(subset, folds != fold), folds == fold
        for labels, parameters in zip(predicted, candidates, strict=True):
            trees = ensemble_of(boost(seen, weights[~held_out], parameters), subset.class_count)
            labels[held_out] = trees.totals(subset.features[held_out]).argmax(axis=1)
    scored = [label for label in range(subset.class_count) if label != subset.background]
    options = {"labels": scored, "average": "macro", "sample_weight": subset.weights}
    scores = [f1_score(subset.labels, labels, **options) for labels in predicted]
    return np.column_stack([candidates, scores])


def search_folds(samples: Integers, random: np.random.Generator) -> Integers:
    """Each event's fold. Samples stay whole, unless there is only one."""
    _, units = np.unique(samples, return_inverse=True)
    if not units.any():
        units = np.arange(len(samples))
    folds: Integers = random.permutation(units.max() + 1)[units] % SEARCH_FOLDS
    return folds


def _thinned(training: TrainingSet, random: np.random.Generator) -> TrainingSet:
    """The search fits dozens of models, so large classes are represented by a part."""
    shares = np.minimum(1, SEARCH_EVENTS_PER_CLASS / np.bincount(training.labels))[training.labels]
    reweighted = replace(training, weights=(training.weights / shares).astype(np.float32))
    return _rows(reweighted, random.random(len(shares)) < shares)


def _rows(training: TrainingSet, rows: Array) -> TrainingSet:
    return replace(
        training,
        features=training.features[rows],
        labels=training.labels[rows],
        samples=training.samples[rows],
        weights=training.weights[rows],
    )
