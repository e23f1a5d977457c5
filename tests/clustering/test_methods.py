"""The contract that every clustering method keeps."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import adjusted_rand_score
from support.populations import separated
from threadpoolctl import threadpool_limits

from mudflow.clustering.methods import CLUSTER_METHODS, cluster_events
from mudflow.core.errors import InputError

every_method = pytest.mark.parametrize("method", CLUSTER_METHODS)
counted_methods = pytest.mark.parametrize(
    "method", [name for name, method in CLUSTER_METHODS.items() if method.takes_count]
)


def assert_numbered_by_size(labels, events):
    assert labels.dtype == np.int32
    assert labels.shape == (events,)
    assert (labels >= -1).all()
    sizes = np.bincount(labels[labels >= 0])
    assert sizes.all()
    assert (np.diff(sizes) <= 0).all()


@every_method
def test_recovers_separated_populations_beside_linear_scatter_and_a_constant(method):
    values, truth = separated(2_000, 8, 5)
    scatter = 50_000 + 30_000 * values[:, :1]
    values = np.hstack([scatter, values[:, 1:], np.full((len(values), 1), 7, np.float32)])
    before = values.copy()
    labels = cluster_events(values, method).labels
    assert adjusted_rand_score(truth, labels) > 0.95
    assert_numbered_by_size(labels, len(values))
    assert np.array_equal(values, before)


@every_method
def test_the_thread_count_changes_nothing(method, monkeypatch):
    values = np.random.default_rng(0).gamma(1, size=(2_500, 4))  # no clear answer to settle on
    found = []
    for threads in (1, 3):
        monkeypatch.setenv("MUDFLOW_THREADS", str(threads))
        seed = 5 if CLUSTER_METHODS[method].random else threads
        with threadpool_limits(threads):
            found.append(cluster_events(values, method, seed=seed))
    assert np.array_equal(found[0].labels, found[1].labels)
    assert found[0].notes == found[1].notes


@every_method
@pytest.mark.filterwarnings("error")
@settings(max_examples=8)
@given(
    arrays(
        np.float32,
        st.tuples(st.integers(0, 40), st.integers(1, 4)),
        elements=st.sampled_from([0, 1, 2.0**-70, 2e5]) | st.floats(-8, 8, width=32),
    )
)
def test_any_small_table_gets_labels(method, values):
    assert_numbered_by_size(cluster_events(values, method).labels, len(values))


@every_method
@pytest.mark.filterwarnings("error")
def test_two_events_repeated_many_times_stay_apart(method):
    values = np.tile(np.float32([[0, 1, 0], [3, 0, 2]]), (200, 1))
    labels = cluster_events(values, method).labels
    assert not set(labels[::2]) & set(labels[1::2]) - {-1}
    assert (labels >= 0).mean() > 0.9


@every_method
def test_two_peaks_in_one_channel_are_not_mixed(method):
    values, truth = separated(600, 1, 2)
    labels = cluster_events(values, method).labels
    assert not set(labels[truth == 0]) & set(labels[truth == 1]) - {-1}
    assert (labels >= 0).mean() > 0.9


@counted_methods
@pytest.mark.parametrize("count", [1, 7])
def test_gives_the_number_of_clusters_asked_for(method, count):
    labels = cluster_events(separated(600, 4, 3)[0], method, clusters=count).labels
    assert set(labels) == set(range(count))


@counted_methods
def test_says_when_there_are_too_few_events_for_the_number(method):
    found = cluster_events(np.eye(3), method, clusters=5)
    assert sorted(found.labels) == [0, 1, 2]
    assert "only 3 of the 5" in found.notes[-1]


def test_a_subsample_is_reported_and_the_other_events_follow_their_neighbours(monkeypatch):
    monkeypatch.setattr(import_module("mudflow.clustering.methods.ward"), "MOST_EVENTS", 300)
    values, truth = separated(2_000, 5, 4)
    found = cluster_events(values, "ward")
    assert "subsample of 300 of the 2,000 events" in found.notes[0]
    assert adjusted_rand_score(truth, found.labels) == 1


def test_without_rescaling_linear_scatter_swamps_the_stains():
    values, truth = separated(600, 4, 3)
    values = np.column_stack([values, np.random.default_rng(0).normal(9e4, 2e4, len(values))])
    for rescale, agreement in ((True, 1), (False, 0)):
        labels = cluster_events(values, "ward", clusters=3, rescale=rescale).labels
        assert adjusted_rand_score(truth, labels) == pytest.approx(agreement, abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "spade"}, "no clustering method 'spade'. Choose from: flowsom"),
        ({"method": "flock", "clusters": 3}, "by itself.*flowsom, flowmeans, ward"),
        ({"clusters": 0}, "`clusters`.*>= 1"),
        ({"seed": -1}, "`seed`.*>= 0"),
        ({"clusters": 101}, "raise the setting `side`"),
        ({"size": 5}, "no setting 'size'. Its settings are: rescale, side, passes"),
        ({"side": "wide"}, "`side`"),
        ({"method": "phenograph", "resolution": np.nan}, "`resolution`"),
        ({"method": "flowmeans", "clusters": 9, "start": 4}, "cannot merge 4 clusters into 9"),
        ({"method": "umap-dbm", "detail": "fine"}, "very high.*not 'fine'"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        cluster_events(np.eye(4), **options)


def test_missing_values_are_refused():
    with pytest.raises(InputError, match="first in row 1"):
        cluster_events(np.array([[0.0], [np.nan]]))


def test_listing_the_methods_loads_no_numpy():
    code = "import sys, mudflow.clustering.methods; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
