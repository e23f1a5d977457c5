import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial import KDTree

from mudflow.core.errors import InputError
from mudflow.numerics.neighbours import NeighbourIndex, nearest_neighbours
from mudflow.numerics.umap import embed
from mudflow.numerics.umap_graph import fuzzy_graph, guide_graph


def mixture(count, channels=8, groups=6, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(groups, size=count)
    points = random.normal(0, 6, (groups, channels))[labels] + random.normal(size=(count, channels))
    return points.astype(np.float32), labels


def shared(first, second):
    return (first[:, :, None] == second[:, None, :]).any(axis=2).mean()


def exact(points, k):
    return KDTree(points).query(points, k + 1)[1][:, 1:]


def agreement(plane, labels):
    return (labels[exact(plane, 10)] == labels[:, None]).mean()


@given(st.integers(2, 200), st.integers(1, 40), st.integers(1, 20))
def test_small_sets_are_searched_exactly(count, channels, k):
    points, _ = mixture(count, channels)
    found, distances = nearest_neighbours(points, k)
    expected = KDTree(points).query(points, min(k + 1, count))[0][:, 1:]
    assert distances == pytest.approx(expected, abs=1e-4)
    assert distances == pytest.approx(np.linalg.norm(points[found] - points[:, None], axis=2), 1e-4)


def test_large_sets_give_nearly_all_true_neighbours():
    points, _ = mixture(80_000)
    index = NeighbourIndex(points)
    truth = KDTree(points).query(points[:500], 15)[1]
    assert shared(truth[:, 1:], index.among_themselves(14)[0][:500]) > 0.93
    assert shared(truth, index.search(points[:500], 15)[0]) > 0.93


def test_more_neighbours_than_the_probed_cells_hold():
    points, _ = mixture(3_000)
    found, distances = NeighbourIndex(points).search(points[:20] + 30, 3_000, probes=1)
    assert (np.sort(found) == np.arange(3_000)).all()
    assert (np.diff(distances) >= 0).all()


def test_identical_events_are_each_others_neighbours():
    points = np.repeat(np.eye(3, dtype=np.float32), 4_000, axis=0)
    found, distances = nearest_neighbours(points, 5)
    assert not distances.any()
    assert (found != np.arange(12_000)[:, None]).all()


def test_the_graph_follows_the_published_formulas():
    points, labels = mixture(120, groups=1)
    labels = np.arange(120) % 3 - 1
    found, distances = nearest_neighbours(points, 14)
    directed = np.zeros((120, 120))
    for event, beyond in enumerate(distances - distances[:, :1]):
        scale = brentq(lambda s, b=beyond: np.exp(-b / s).sum() - np.log2(15), 1e-4, 1e3)
        directed[event, found[event]] = np.exp(-beyond / scale)
    union = directed + directed.T - directed * directed.T
    graph = fuzzy_graph(found, distances)
    assert graph.toarray() == pytest.approx(union, abs=3e-3)
    unknown = (labels[:, None] < 0) | (labels < 0)
    union *= np.exp(np.where(unknown, -1, -5.0 * (labels[:, None] != labels)))
    union /= union.max(axis=1, keepdims=True)
    guide_graph(graph, labels)
    assert graph.toarray() == pytest.approx(union + union.T - union * union.T, abs=5e-3)


def test_disconnected_groups_stay_apart_and_keep_their_neighbours():
    points, labels = mixture(6_000, channels=4)
    plane = embed(points)
    assert agreement(plane, labels) > 0.99
    assert shared(exact(points, 15), exact(plane, 150)) > 0.8


def test_a_guide_parts_labels_that_the_data_do_not():
    points, _ = mixture(3_000, groups=1)
    labels = np.where(points[:, 0] > np.median(points[:, 0]), "high", "low")
    assert agreement(embed(points, labels), labels) > 0.99 > agreement(embed(points), labels)


def test_missing_labels_are_unknown():
    points, labels = mixture(300)
    named = pd.Series(labels.astype(str)).mask(labels == 0)
    assert np.array_equal(embed(points, named), embed(points, labels - 1))


def test_only_the_seed_changes_the_result(monkeypatch):
    points, labels = mixture(40_000)
    planes = []
    for threads, seed in (("1", 0), ("3", 0), ("1", 1)):
        monkeypatch.setenv("MUDFLOW_THREADS", threads)
        planes.append(embed(points, labels, seed, epochs=10))
    assert np.array_equal(planes[0], planes[1])
    assert not np.array_equal(planes[0], planes[2])


@given(
    st.integers(0, 20), st.integers(1, 3), st.sampled_from([1, 40]), st.sampled_from([0, 1, 1e9])
)
def test_tiny_constant_and_repeated_input(count, channels, copies, scale):
    points = np.repeat(mixture(count, channels)[0], copies, axis=0) * scale
    plane = embed(np.column_stack([points, np.ones(len(points))]), epochs=20)
    assert plane.shape == (count * copies, 2)
    assert (np.abs(plane) < 1e3).all()


@pytest.mark.parametrize(
    ("points", "guide", "message"),
    [
        ([[0, np.inf]], None, "infinite"),
        ([["a"]], None, "only numbers"),
        ([1, 2], None, "a row per event"),
        ([[1], [2]], [1], "each of the 2 events"),
    ],
)
def test_bad_input_is_explained(points, guide, message):
    with pytest.raises(InputError, match=message):
        embed(points, guide)
