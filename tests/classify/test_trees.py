import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from support.training import clouds

from mudflow.classify.trees import Tree, TreeEnsemble


def ensemble(estimators, features, classes):
    packed = [Tree.from_scikit_learn(estimator).packed() for estimator in estimators]
    return TreeEnsemble.join(packed, features, classes)


def around(thresholds, features, seed=0):
    """Events whose every value is on a threshold, or one float32 away."""
    on = np.asarray(thresholds, np.float32)
    values = np.concatenate([on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)])
    return np.random.default_rng(seed).choice(values, (3000, features))


@given(st.integers(0, 2**31), st.integers(1, 300), st.sampled_from([0, 1, 7]))
def test_one_tree_matches_scikit_learn_on_its_thresholds(seed, count, decimals):
    random = np.random.default_rng(seed)
    features = random.normal(size=(count, 2)).round(decimals).astype(np.float32)
    labels = np.arange(count) % 2 + (features[:, 0] > 0)
    estimator = DecisionTreeClassifier(random_state=0).fit(features, labels)
    events = around(estimator.tree_.threshold, 2)
    totals = ensemble([estimator], 2, estimator.n_classes_).totals(events)
    np.testing.assert_array_equal(totals, estimator.predict_proba(events).astype(np.float32))


def test_a_forest_matches_scikit_learn():
    training = clouds(distance=1)
    forest = RandomForestClassifier(7, min_samples_leaf=2, random_state=0)
    forest.fit(training.features, training.labels)
    events = around(np.concatenate([tree.tree_.threshold for tree in forest]), 4)
    totals = ensemble(forest, 4, 3).totals(events)
    np.testing.assert_allclose(totals / 7, forest.predict_proba(events), atol=1e-6)


@pytest.fixture
def stump():
    estimator = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
    return ensemble([estimator, estimator], 1, 2)


@pytest.mark.parametrize("lefts", [[1, 0, 2], [2, 1, 2], [3, 1, 2]], ids=["loop", "end", "next"])
def test_a_branch_that_loops_or_leaves_its_tree_is_refused(stump, lefts):
    with pytest.raises(ValueError, match="leads nowhere"):
        TreeEnsemble({**stump.arrays(), "lefts": np.array([*lefts, 1, 1, 2], np.uint32)})


def test_the_wrong_number_of_features_is_refused(stump):
    with pytest.raises(ValueError, match="expected 1 features"):
        stump.totals(np.zeros((4, 0), np.float32))
