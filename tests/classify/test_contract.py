"""What every method must do. Fits are shared between tests, since they take most of the time."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.training import clouds, training_set

from mudflow.classify import METHODS, classifier_type
from mudflow.classify.contract import Settings

pytestmark = pytest.mark.parametrize("method", METHODS)


def awkward(training):
    """Channels on very different scales, then a constant one and a duplicate."""
    features = training.features * [1, 1e4, 1e-2, 1] + [0, 1e5, 0, 0]
    features = np.column_stack([features, np.full(len(features), 7), features[:, 0]])
    return replace(training, features=features.astype(np.float32))


TRAINING = awkward(clouds())
UNSEEN = awkward(clouds(seed=1))


def fit(method, training, threads=1):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUDFLOW_THREADS", str(threads))
        return classifier_type(method).fit(training, Settings(seed=5))


@cache
def fitted(method):
    return fit(method, TRAINING)


def test_labels_unseen_events(method):
    probabilities = fitted(method).probabilities(UNSEEN.features)
    assert probabilities.dtype == np.float32
    assert probabilities.shape == (len(UNSEEN.labels), 3)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert (probabilities.argmax(axis=1) == UNSEEN.labels).mean() > 0.98


def test_an_event_does_not_depend_on_its_tile(method):
    probabilities = fitted(method).probabilities
    whole = probabilities(UNSEEN.features)
    np.testing.assert_array_equal(probabilities(np.asfortranarray(UNSEEN.features)), whole)
    for part in (slice(0, 0), slice(5, 6), slice(3, 800, 7)):
        np.testing.assert_allclose(probabilities(UNSEEN.features[part]), whole[part], atol=1e-6)


def test_far_off_events_get_probabilities(method):
    far = np.array([[1e9] * 6, [-1e9] * 6, [1e9, -1e9] * 3], np.float32)
    np.testing.assert_allclose(fitted(method).probabilities(far).sum(axis=1), 1, atol=1e-5)


def test_same_seed_gives_the_same_model_on_more_threads(method):
    copy = replace(TRAINING, features=TRAINING.features.copy(), weights=TRAINING.weights.copy())
    np.testing.assert_equal(fit(method, copy, threads=3).to_arrays(), fitted(method).to_arrays())
    np.testing.assert_equal(vars(copy), vars(awkward(clouds())))


def test_adapting_to_a_sample_like_the_training_ones_keeps_it_right(method):
    before = fitted(method).probabilities(UNSEEN.features)
    adapted = fitted(method).adapted(UNSEEN.features)
    assert (adapted.probabilities(UNSEEN.features).argmax(axis=1) == UNSEEN.labels).mean() > 0.98
    np.testing.assert_array_equal(fitted(method).probabilities(UNSEEN.features), before)


def test_weights_stand_for_events(method):
    """Two classes on the same spot. The one thinned to a third of the rows is really 3 in 4."""
    labels = np.tile([0, 0, 1], 200)
    features = np.repeat(np.arange(200) % 4, 3)[:, None]
    training = training_set(features, labels, np.where(labels, 6, 1))
    assert (fit(method, training).probabilities(training.features)[:, 1] > 0.55).all()


@pytest.fixture(scope="module")
def reloaded(tmp_path_factory):
    """Every method's answers, from saved arrays, in a process that cannot import the fitters."""
    folder = tmp_path_factory.mktemp("models")
    for method in METHODS:
        np.savez(folder / f"{method}.npz", **fitted(method).to_arrays())
    np.save(folder / "events.npy", UNSEEN.features)
    script = """
import sys
import numpy as np
sys.modules.update(dict.fromkeys(["sklearn", "xgboost", "pandas", "matplotlib"]))
from mudflow.classify import METHODS, classifier_type
for method in METHODS:
    model = classifier_type(method).from_arrays(dict(np.load(f"{method}.npz", allow_pickle=False)))
    np.save(f"{method}.npy", model.probabilities(np.load("events.npy")))
"""
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    return {method: np.load(folder / f"{method}.npy") for method in METHODS}


def test_saved_arrays_predict_alike_without_the_training_libraries(method, reloaded):
    np.testing.assert_array_equal(reloaded[method], fitted(method).probabilities(UNSEEN.features))


def cut(array):
    return np.atleast_1d(array)[:-1]


def reshaped(array):
    return array[None]


def out_of_bounds(array):
    return np.full_like(array, np.iinfo(array.dtype).max) if array.dtype.kind in "iu" else array


@pytest.mark.parametrize("damage", [cut, reshaped, out_of_bounds])
def test_damaged_arrays_are_refused_or_harmless(method, damage):
    """Kernels do not check bounds, so what slips through here can crash the process."""
    arrays = fitted(method).to_arrays()
    for name, array in arrays.items():
        try:
            model = classifier_type(method).from_arrays({**arrays, name: damage(array)})
            probabilities = model.probabilities(UNSEEN.features)
        except (ValueError, KeyError):
            continue
        assert probabilities.shape == (len(UNSEEN.labels), 3), name


def test_missing_arrays_are_refused(method):
    with pytest.raises((ValueError, KeyError)):
        classifier_type(method).from_arrays({})
