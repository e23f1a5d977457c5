from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mudflow.core.errors import InputError
from mudflow.numerics.qfmatch import qfmatch
from mudflow.numerics.quadratic_form import QuadraticForm, adaptive_bins

seeds = st.integers(0, 10_000)


def blobs(seed, centres, size=600):
    labels = np.repeat(np.arange(1, len(centres) + 1), size)
    noise = np.random.default_rng(seed).normal(size=(len(labels), len(centres[0])))
    return np.array(centres)[labels - 1] + noise, labels


def pairs(matching):
    return {(match.reference, match.test) for match in matching.matches}


def test_the_worked_case():
    form = QuadraticForm(np.array([[0.0], [1.0], [3.0]]), np.array([[1, 1, 0], [0, 1, 1]]))
    assert form.dissimilarity([0], [1]) == pytest.approx(0.7071, abs=1e-4)


def test_one_occupied_bin_is_no_difference():
    form = QuadraticForm(np.array([[0.0], [1.0]]), np.array([[3, 0], [5, 0]]))
    assert form.dissimilarity([0], [1]) == 0


@given(seeds)
def test_unions_agree_with_the_definition(seed):
    random = np.random.default_rng(seed)
    centres = random.normal(size=(300, 3))
    counts = random.poisson(0.2, (3, 300))
    merged = counts[1] + counts[2]
    used = (counts[0] + merged) > 0
    delta = (counts[0] / counts[0].sum() - merged / merged.sum())[used]
    distances = cdist(centres[used], centres[used])
    expected = np.sqrt(delta @ (1 - distances / distances.max()) @ delta)
    assert QuadraticForm(centres, counts).dissimilarity([0], [1, 2]) == pytest.approx(expected)


def test_bins_are_even_and_split_the_widest_channel():
    points = np.random.default_rng(0).random((1_000, 2)) * (1e-6, 1)
    bins, centres = adaptive_bins(points, 13)
    assert set(np.bincount(bins)) == {15, 16}
    assert (np.diff(bins[np.argsort(points[:, 1])]) >= 0).all()
    assert centres[5] == pytest.approx(points[bins == 5].mean(axis=0))


def test_populations_are_aligned_across_samples():
    X, reference = blobs(0, [(0, 0), (9, 0), (0, 9), (30, 30)])
    other, test = blobs(1, [(0.5, 9), (0, 0.5), (-30, 9), (9, 1)], 400)
    matching = qfmatch(X, reference, test, test_X=other)
    assert pairs(matching) == {((1,), (2,)), ((2,), (4,)), ((3,), (1,))}
    assert (matching.unmatched_reference, matching.unmatched_test) == ((4,), (3,))
    assert min(match.similarity for match in matching.matches) > 0.7


@pytest.mark.parametrize("mode", ["f1", "qf"])
def test_merging_on_one_side_or_both(mode):
    X, truth = blobs(0, [(0, 0), (12, 0)])
    upper = X[:, 1] > 0
    reference = np.where(truth == 1, "T", np.where(upper, "B up", "B down"))
    test = np.where(truth == 2, 3, 1 + upper)
    both = qfmatch(X, reference, test, mode=mode)
    assert pairs(both) == {(("T",), (1, 2)), (("B down", "B up"), (3,))}
    assert max(match.cost for match in both.matches) < 1e-6
    one = qfmatch(X, reference, test, mode=mode, many_to_many=False)
    assert (("T",), (1, 2)) in pairs(one)
    assert len(one.unmatched_reference) == 1


def test_background_and_strangers_are_not_matched():
    X = np.random.default_rng(0).normal(size=(90, 2))
    matching = qfmatch(X, np.repeat(["a", "b", "ungated"], 30), np.repeat([1, 0, 2], 30))
    assert pairs(matching) == {(("a",), (1,))}
    assert (matching.unmatched_reference, matching.unmatched_test) == (("b",), (2,))


def test_linear_scatter_does_not_drown_the_stains():
    X, labels = blobs(0, [(0, 0), (0, 3.5)])
    other = X.copy()
    X[:, 0] = X[:, 0] * 2e3 + 5e4 + 2e3 * labels
    other[:, 0] = other[:, 0] * 2e3 + 5e4 + 2e3 * (3 - labels)
    assert pairs(qfmatch(X, labels, labels, test_X=other)) == {((1,), (1,)), ((2,), (2,))}


@given(seeds)
def test_f1_mode_finds_the_best_of_all_unions(seed):
    random = np.random.default_rng(seed)
    test = random.integers(1, 7, 300)
    inside = random.random(300) < random.random(7)[test]
    unions = (np.isin(test, u) for size in range(1, 7) for u in combinations(range(1, 7), size))
    best = max(2 * (inside & union).sum() / (inside.sum() + union.sum()) for union in unions)
    [match] = qfmatch(np.zeros((300, 1)), inside.astype(int), test).matches
    assert match.similarity == pytest.approx(best)


def test_nothing_to_match():
    assert qfmatch(np.zeros((0, 2)), [], []).matches == ()
    assert qfmatch([[1.0]], [1], [2], mode="qf").matches[0].cost == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_X": np.zeros((2, 3))}, "same channels"),
        ({"test_X": np.zeros((2, 2)), "mode": "f1"}, "same events"),
        ({"test_X": np.zeros((5, 2))}, "each of the 5 events"),
        ({"mode": "best"}, "Choose from"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        qfmatch(np.zeros((2, 2)), [1, 2], [1, 2], **options)
