import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from mudflow.classify.contract import TrainingSet
from mudflow.classify.gini import grow_tree
from mudflow.classify.trees import TreeEnsemble


@given(st.integers(0, 2**31), st.integers(1, 30), st.integers(1, 3), st.sampled_from([0, 1, 4]))
def test_every_split_is_as_good_as_scikit_learns(seed, count, width, decimals):
    random = np.random.default_rng(seed)
    features = random.normal(size=(count, width)).round(decimals).astype(np.float32)
    labels = random.integers(2, size=count) + (features[:, 0] > 0)
    weights = random.uniform(0.5, 20, count)
    tree, held = grow_tree(TrainingSet(features, labels, labels, weights, 3), weights, seed)
    impurity = held.sum(axis=1) * (1 - (tree.values**2).sum(axis=1))
    waiting = [(0, np.arange(count))]
    for node, rows in waiting:
        stump = DecisionTreeClassifier(max_depth=1).fit(features[rows], labels[rows], weights[rows])
        theirs = stump.tree_.impurity * stump.tree_.weighted_n_node_samples
        assert np.isclose(impurity[node], theirs[0])
        assert (tree.left[node] < 0) == (len(theirs) == 1)
        if len(theirs) > 1:
            left, right = tree.left[node], tree.right[node]
            assert np.isclose(impurity[left] + impurity[right], theirs[1:].sum())
            values = features[rows, tree.feature[node]].astype(float)
            below = values <= tree.threshold[node]
            assert tree.threshold[node] == (values[below].max() + values[~below].min()) / 2
            waiting += [(left, rows[below]), (right, rows[~below])]
    whole = DecisionTreeClassifier().fit(features, labels, weights)
    ours = TreeEnsemble.join([tree.packed()], width, 3).totals(features)
    np.testing.assert_allclose(ours[:, whole.classes_], whole.predict_proba(features), atol=1e-6)
