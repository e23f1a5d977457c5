"""Gates that were moved for each sample, recovered from labels and placed on new samples."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from support.training import training_set

from mudflow.classify.auto import Auto
from mudflow.classify.auto.cut_search import find_cuts
from mudflow.classify.auto.placed_tree import PlacedTree
from mudflow.classify.contract import Settings


def quadrants(random, thresholds, count=3000):
    positions = random.random((3, count))
    return positions, (positions[0] > thresholds[0]) + 2 * (positions[2] > thresholds[1])


@pytest.mark.parametrize("seed", range(3))
def test_each_samples_own_dividers_are_found_once(seed):
    random = np.random.default_rng(seed)
    thresholds = random.uniform(0.4, 0.6, (4, 2))
    positions, labels = map(
        np.hstack, zip(*(quadrants(random, t) for t in thresholds), strict=True)
    )
    _, cuts = find_cuts(positions, labels, np.repeat(np.arange(4), 3000))
    main = sorted(cuts[:2], key=lambda cut: cut.feature)
    assert [cut.feature for cut in main] == [0, 2]
    np.testing.assert_allclose([cut.places for cut in main], thresholds.T, atol=0.004)


def moved_by_hand(random, count=4000):
    """Two simulated clouds and a cut through the first, which goes where that cloud does."""
    x = random.normal(size=(3, count))
    x[0] += 6 * (random.random(count) < 0.4)
    labels = (x[0] > 0.5) + (x[0] > 3).astype(int)
    x[0] += random.normal(0, 0.5)
    return x.astype(np.float32), labels


@cache
def tree():
    random = np.random.default_rng(0)
    return PlacedTree.fit([moved_by_hand(random) for _ in range(4)], 3)


def answers(model, events):
    return model.probabilities(events, model.placed(events))


def test_a_cut_follows_its_cloud_and_survives_storing():
    events, labels = moved_by_hand(np.random.default_rng(1))
    events[0] += 0.6
    found = answers(tree(), events)
    assert (found.argmax(axis=0) == labels).mean() > 0.96
    np.testing.assert_allclose(found.sum(axis=0), 1, atol=1e-5)
    again = PlacedTree.from_arrays(tree().to_arrays(), 3, 3)
    np.testing.assert_array_equal(answers(again, events), found)


def test_only_a_tree_that_gives_back_its_labels_is_faithful():
    random = np.random.default_rng(2)
    events, labels = moved_by_hand(random)
    noisy = np.where(random.random(len(labels)) < 0.2, random.permutation(labels), labels)
    assert tree().is_faithful
    assert not PlacedTree.fit([(events, noisy)], 3).is_faithful


@pytest.mark.parametrize("name", ["nodes", "plots", "counts", "ranges", "examples_0/examples"])
def test_a_damaged_tree_is_refused(name):
    arrays = tree().to_arrays()
    damaged = arrays[name] + 99 if arrays[name].dtype.kind == "i" else arrays[name][:-1]
    with pytest.raises(ValueError, match=r"fit|damaged|not there"):
        PlacedTree.from_arrays(arrays | {name: damaged}, 3, 3)


def test_placing_recovered_gates_beats_the_fixed_network_on_hipc(shared_data):
    files = sorted((shared_data / "benchmark" / "hipc").glob("*.parquet"))
    tables = [pd.read_parquet(file).head(8000) for file in files]
    names = np.unique(tables[0].label.to_numpy(str))
    samples = [
        (t.drop(columns="label").to_numpy(np.float32), names.searchsorted(t.label.to_numpy(str)))
        for t in tables
    ]
    known = [sample for at, sample in enumerate(samples) if at % 3]
    training = training_set(*map(np.concatenate, zip(*known, strict=True)), samples=len(known))
    auto = Auto.from_arrays(Auto.fit(training, Settings()).to_arrays())
    assert any("recovered" in note for note in auto.notes)

    def mean_f1(adapt):
        scores = []
        for features, labels in samples[::3]:
            found = (auto.adapted(features) if adapt else auto).probabilities(features).argmax(1)
            hits, true, called = (
                np.bincount(each, minlength=len(names))
                for each in (labels[found == labels], labels, found)
            )
            scores += list(2 * hits[true >= 10] / (true + called)[true >= 10])
        return np.mean(scores)

    assert mean_f1(adapt=True) > max(0.91, mean_f1(adapt=False) + 0.03)
