from dataclasses import replace

import numpy as np
import pytest
import xgboost
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support.training import clouds, training_set

from mudflow.classify import classifier_type
from mudflow.classify import xgboost as boosting
from mudflow.classify.cart import Cart
from mudflow.classify.contract import Settings
from mudflow.classify.lda import Lda
from mudflow.classify.rules import gating_tree
from mudflow.classify.scores import softmax


@pytest.fixture
def few_rounds(monkeypatch):
    monkeypatch.setattr(boosting, "ROUNDS", 8)


def test_weighted_lda_is_scikit_learns_on_repeated_events():
    training = clouds(20_000, distance=1.5)
    repeats = np.array([1, 4, 2])[training.labels]
    ours = Lda.fit(replace(training, weights=repeats.astype(np.float32)), Settings())
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(
        np.repeat(training.features.astype(float), repeats, 0), np.repeat(training.labels, repeats)
    )
    events = training.features[:500]
    np.testing.assert_allclose(ours.probabilities(events), theirs.predict_proba(events), atol=1e-5)


@pytest.mark.parametrize("method", ["lda", "cart", "forest", "xgboost"])
def test_class_weighting_evens_out_classes_that_cannot_be_told_apart(method):
    labels = np.tile([0] * 9 + [1], 100)
    training = training_set(np.arange(1000)[:, None] // 500, labels)
    for class_weights, expected in ((False, 0.1), (True, 0.5)):
        model = classifier_type(method).fit(training, Settings(class_weights=class_weights))
        assert model.probabilities(training.features)[:, 1] == pytest.approx(expected, abs=0.02)


@pytest.mark.usefixtures("few_rounds")
@pytest.mark.parametrize("classes", [2, 3])
def test_boosting_is_xgboosts_own(classes):
    training = clouds(classes=classes, distance=2)
    options = {"max_depth": 3, "learning_rate": 0.1}
    if classes == 2:
        options |= {"objective": "binary:logistic", "base_score": 0.5}
    else:
        options |= {"objective": "multi:softprob", "base_score": 0, "num_class": classes}
    events = xgboost.DMatrix(training.features, training.labels)
    expected = xgboost.train(options | {"nthread": 1}, events, 8).predict(events)
    booster = boosting.boost(training, training.weights, boosting.Parameters(max_depth=3))
    ours = softmax(boosting.ensemble_of(booster, classes).totals(training.features))
    np.testing.assert_allclose(ours[:, 1] if classes == 2 else ours, expected, atol=1e-4)


@pytest.mark.usefixtures("few_rounds")
def test_boosted_margins_match_exactly_on_thresholds():
    training = clouds(distance=1)
    booster = boosting.boost(training, training.weights, boosting.Parameters())
    # XGBoost's thresholds are values of training events.
    events = np.vstack([training.features, np.nextafter(training.features, -np.inf)])
    expected = booster.predict(xgboost.DMatrix(events), output_margin=True)
    np.testing.assert_array_equal(boosting.ensemble_of(booster, 3).totals(events), expected)


@pytest.mark.usefixtures("few_rounds")
def test_the_search_is_seeded_and_tells_its_choice(monkeypatch):
    monkeypatch.setattr(boosting, "SEARCH_DRAWS", 3)
    monkeypatch.setattr(boosting, "SEARCH_EVENTS_PER_CLASS", 150)
    first, again, other = (
        boosting.Xgboost.fit(clouds(distance=1.5), Settings(tune=True, seed=seed))
        for seed in (1, 1, 2)
    )
    np.testing.assert_equal(first.to_arrays(), again.to_arrays())
    assert not np.array_equal(first.search[:, :4], other.search[:, :4])
    assert first.search[0, :4].tolist() == [7, 0.1, 0, 1]
    # The best possible is 0.77, and scoring on training events would give more.
    assert ((first.search[:, 4] > 0.6) & (first.search[:, 4] < 0.8)).all()
    depth, rate = max(first.search, key=lambda row: row[4])[:2]
    (note,) = boosting.Xgboost.from_arrays(first.to_arrays()).notes
    assert f"max_depth {depth:g}, learning_rate {rate:g}" in note


def test_search_folds_keep_samples_whole_unless_there_is_one():
    samples = np.repeat([0, 1, 2, 4, 5, 7, 8], 10)
    folds = boosting.search_folds(samples, np.random.default_rng(0))
    assert set(folds) == set(range(5))
    assert len(set(zip(samples, folds, strict=True))) == 7
    alone = boosting.search_folds(np.full(100, 3), np.random.default_rng(0))
    assert np.bincount(alone).tolist() == [20] * 5


def lymphocyte_rules(**options):
    features = [[2, 1]] * 60 + [[4, 1]] * 30 + [[4, 3]] * 10
    labels = [0] * 60 + [1] * 30 + [2] * 10
    cart = Cart.fit(training_set(features, labels, [2] * 100), Settings())
    rules = Cart.from_arrays(cart.to_arrays()).rules
    inverses = [lambda scaled: 10**scaled, lambda scaled: scaled / 8]
    return gating_tree(rules, ["CD3", "CD4"], inverses, ["B", "CD8 T", "CD4 T"], **options)


def test_rules_are_in_markers_and_the_users_units():
    assert lymphocyte_rules().splitlines() == [
        "All events",
        "|- CD3 <= 1,000: B (100.0% of 120 events)",
        "`- CD3 > 1,000",
        "   |- CD4 <= 0.25: CD8 T (100.0% of 60 events)",
        "   `- CD4 > 0.25: CD4 T (100.0% of 20 events)",
        "These rules alone label 100.0% of the training events correctly.",
    ]


def test_shortened_rules_say_what_they_miss():
    assert lymphocyte_rules(splits=1).splitlines()[2:] == [
        "`- CD3 > 1,000: CD8 T (75.0% of 80 events)",
        "These rules alone label 90.0% of the training events correctly.",
        "Only rules further down the tree find: CD4 T.",
    ]
