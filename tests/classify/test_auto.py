"""`auto` on simulated samples whose gates, drift and frequencies are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.training import training_set

from mudflow.classify.auto import Auto
from mudflow.classify.auto.fitting import thinned
from mudflow.classify.auto.outline_search import find_outlines
from mudflow.classify.contract import Settings, drift_corrected

CENTRES = np.array([[0, 0, 0, 0], [5, 0, 0, 5], [0, 5, 0, 5], [5, 5, 5, 0], [5, 0, 3.5, 5]])
USUAL = np.array([0.4, 0.3, 0.2, 0.08, 0.02])


def tube(random, shares=USUAL, count=6000):
    """Five clouds. The last is a rare one that touches the second."""
    labels = random.choice(len(CENTRES), count, p=shares / shares.sum())
    return (CENTRES[labels] + random.normal(size=(count, 4))).astype(np.float32), labels


def fit(samples):
    features, labels = map(np.concatenate, zip(*samples, strict=True))
    return Auto.fit(training_set(features, labels, samples=len(samples)), Settings())


@cache
def model(kind):
    """Trained on one sample, on steady ones, or on drifting ones whose labels move with them."""
    random = np.random.default_rng(0)
    samples = [tube(random) for _ in range(1 if kind == "one" else 6)]
    if kind == "drifting":
        samples = [(x + random.normal(0, 0.9, 4), labels) for x, labels in samples]
    return fit(samples)


def labelled(classifier, features):
    return classifier.adapted(features).probabilities(features).argmax(axis=1)


def shares(labels):
    return np.bincount(labels, minlength=len(CENTRES)) / len(labels)


KINDS = ["one", "steady", "drifting"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("population", range(len(CENTRES)))
@pytest.mark.parametrize("change", ["absent", "tenfold", "dominant", "alone"])
def test_a_change_of_composition_is_not_corrected_away(kind, population, change):
    wanted, usual = USUAL.copy(), USUAL[population]
    wanted[population] = {"absent": 0, "tenfold": 10 * usual, "dominant": 4 - 4 * usual}.get(
        change, 1e9
    )
    features, labels = tube(np.random.default_rng(1), wanted)
    adapted = model(kind).adapted(features)
    found = adapted.probabilities(features).argmax(axis=1)
    # The rare cloud overlaps its neighbour, so even the ideal fixed boundary loses a part of it.
    unadapted = model(kind).probabilities(features).argmax(axis=1)
    error, floor = (np.abs(shares(each) - shares(labels)).max() for each in (found, unadapted))
    assert error < (floor + 0.02 if population == 4 else 0.015)
    if kind != "drifting":
        assert np.abs(drift_corrected(CENTRES, adapted.corrections) - CENTRES).max() < 0.5


def stimulated(random, responding, shift=0.0):
    """One lineage marker, and a cytokine that a threshold cuts."""
    features = random.normal(size=(6000, 3))
    features[:, 0] += 5 * (random.random(6000) < 0.6)
    features[:, 1] += (random.random(6000) < responding) * random.gamma(4, 1.2, 6000)
    return (features + shift).astype(np.float32), (features[:, 1] > 2.8).astype(int)


@pytest.mark.parametrize("drift", [0, 0.6])
@pytest.mark.parametrize("trained_on", [(0.01, 0.01), (0.0, 0.3)])
def test_stimulated_and_unstimulated_samples_keep_their_frequencies(trained_on, drift):
    random = np.random.default_rng(2)
    auto = fit(
        [stimulated(random, p, random.normal(0, drift, 3)) for p in np.repeat(trained_on, 3)]
    )
    for responding in (0, 0.05, 0.3, 0.5, 0.8, 0.95):
        features, labels = stimulated(random, responding)
        assert labelled(auto, features).mean() == pytest.approx(labels.mean(), rel=0.1, abs=0.003)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mix", [USUAL, USUAL * [1, 1, 1, 46, 1]], ids=["usual", "clone"])
def test_new_drift_is_undone_and_reported_in_the_given_units(kind, mix):
    features, labels = tube(np.random.default_rng(3), mix)
    moved = (features * [1.2, 1, 0.85, 1] + [1.2, -1.8, 0, 1.5]).astype(np.float32)
    adapted = model(kind).adapted(moved)
    assert (adapted.probabilities(moved).argmax(axis=1) == labels).mean() > 0.97
    # Drifting training samples agree on a home of their own, a little off the simulated one.
    restored = np.abs(drift_corrected(moved, adapted.corrections) - features).mean()
    assert restored < (0.5 if kind == "drifting" else 0.2)


def test_gates_follow_the_events_only_if_they_did_in_training():
    random = np.random.default_rng(4)

    def sample(follows):
        features, shift = tube(random)[0], random.normal(0, 0.6, 4)
        cut = features if follows else features + shift
        return (features + shift).astype(np.float32), (cut[:, 0] > 5) + 2 * (cut[:, 1] > 0.3)

    for follows in (False, True):
        auto = fit([sample(follows) for _ in range(6)])
        unseen = [sample(follows) for _ in range(5)]
        error = np.median([(labelled(auto, x) != y).mean() for x, y in unseen])
        fixed = np.median([(auto.probabilities(x).argmax(axis=1) != y).mean() for x, y in unseen])
        assert error < (fixed / 2 if follows else 0.002)
        assert any("drift" in note for note in auto.notes) == follows


def test_a_dim_clone_is_labelled_as_one_cloud():
    random = np.random.default_rng(5)

    def sample(side, brightness):
        clone = random.normal(size=(2000, 3)) + np.array([6, side * brightness, 0])
        features = np.r_[random.normal(size=(3000, 3)), clone].astype(np.float32)
        return features, np.repeat([0, 1 + (side > 0)], [3000, 2000])

    auto = fit([sample(side, 1.2) for side in (-1, -1, 1, 1) * 2])
    features, labels = sample(1, 1.2)
    alone = (auto.probabilities(features).argmax(axis=1) == labels)[3000:].mean()
    assert alone < 0.92
    assert (labelled(auto, features) == labels)[3000:].mean() > alone + 0.05


def drawn(random, count):
    """A slanted parent gate, then quadrants, of which one holds a handful of events."""
    x = random.normal(size=(count, 8))
    labels = 1 + (x[:, 2] > 0.2) + 2 * (x[:, 3] > 2.7)
    return x.astype(np.float32), np.where(x[:, 0] + 0.6 * x[:, 1] < 0.7, labels, 0)


def test_drawn_gates_are_recovered_even_for_a_handful_of_events():
    random = np.random.default_rng(6)
    training = replace(training_set(*drawn(random, 12_000)), background=0)
    assert np.bincount(training.labels)[4] < 20
    features, labels = drawn(random, 200_000)
    found = Auto.fit(training, Settings()).probabilities(features).argmax(axis=1)
    for label, least in ((1, 0.997), (2, 0.997), (3, 0.9), (4, 0.9)):
        true, called = labels == label, found == label
        assert 2 * (true & called).sum() / (true.sum() + called.sum()) > least


def test_labels_that_no_gate_explains_get_no_outline():
    random = np.random.default_rng(7)
    training = training_set(random.normal(size=(3000, 4)), random.integers(2, size=3000))
    assert not len(find_outlines(training, 0).edges)


def test_confidence_matches_accuracy_when_labels_are_noisy():
    random = np.random.default_rng(8)

    def sample():
        features, labels = tube(random)
        return features, np.where(random.random(6000) < 0.15, random.integers(5, size=6000), labels)

    auto, (features, labels) = fit([sample() for _ in range(4)]), sample()
    probabilities = auto.adapted(features).probabilities(features)
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    gaps = np.bincount((confidence * 10).astype(int), confidence - right)
    assert np.abs(gaps).sum() / len(labels) < 0.03


@pytest.mark.parametrize("count", [0, 1, 50])
def test_a_tiny_summary_changes_nothing(count):
    features = tube(np.random.default_rng(9))[0]
    adapted = model("drifting").adapted(features[:count] + 2)
    assert adapted.corrections == ()
    expected = model("drifting").probabilities(features)
    np.testing.assert_array_equal(adapted.probabilities(features), expected)


def test_thinning_keeps_rare_classes_whole_and_totals_right():
    labels = np.repeat([0, 1, 2], [40_000, 9_000, 30])
    fewer = thinned(training_set(np.zeros((len(labels), 1)), labels), seed=0, most=5_000)
    assert len(fewer.labels) == pytest.approx(5_000, rel=0.05)
    assert (fewer.labels == 2).sum() == 30
    np.testing.assert_allclose(np.bincount(fewer.labels, fewer.weights), [40_000, 9_000, 30], 0.06)


@pytest.mark.filterwarnings("error")
@settings(max_examples=12)
@given(
    counts=st.lists(st.sampled_from([1, 2, 7, 400]), min_size=2, max_size=4),
    width=st.sampled_from([1, 2, 13, 50]),
    samples=st.sampled_from([1, 2, 5]),
    noise=st.sampled_from([0, 1]),
    unit=st.sampled_from([1e-6, 1, 1e7]),
)
def test_small_and_degenerate_problems(counts, width, samples, noise, unit):
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat(np.arange(len(counts)), counts))
    features = noise * random.normal(size=(len(labels), width))
    features[:, 0] += 20 * labels
    training = training_set(features * unit, labels, samples=min(samples, len(labels)))
    auto = Auto.from_arrays(Auto.fit(training, Settings()).to_arrays())
    assert (labelled(auto, training.features) == labels).mean() > 0.9
    for summary in (np.zeros((500, width)), np.full((500, width), 3e38)):
        probabilities = auto.adapted(summary.astype(np.float32)).probabilities(training.features)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
