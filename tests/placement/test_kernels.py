"""The kernels of placing, each against a plain way to the same answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mudflow.placement.densities import BIN_WIDTH, BINS, CENTRES, histograms_of, profiles
from mudflow.placement.resemblance import _nearest
from mudflow.placement.settling import in_order, settled
from mudflow.placement.warping import warp

SEEDS = st.integers(0, 2**16)


@given(SEEDS, st.integers(1, 5), st.integers(1, 40), st.integers(1, 70))
def test_the_nearest_events_are_those_of_a_full_search(seed, axes, ours, theirs):
    random = np.random.default_rng(seed)
    example, sample = random.integers(-3, 4, (axes, ours)), random.integers(-3, 4, (axes, theirs))
    squares = cdist(example.T, sample.T, "sqeuclidean")
    forth, back, owners = _nearest(example.astype(float), sample.astype(float))
    assert forth.tolist() == squares.min(axis=1).tolist()
    assert back.tolist() == squares.min(axis=0).tolist()
    assert owners.tolist() == squares.argmin(axis=0).tolist()


@given(SEEDS, st.integers(2, 3), st.booleans())
def test_histograms_have_each_axis_last_and_sum_to_their_events(seed, axes, weighted):
    random = np.random.default_rng(seed)
    bins, parent = random.integers(0, BINS, (axes, 300), np.uint8), random.random(300) < 0.3
    weights = random.uniform(1, 9, 300) if weighted else np.ones(300)
    found = histograms_of(bins, parent, weights if weighted else None)
    for axis in range(axes):
        for counts, kept in zip(found[axis], (parent, slice(None)), strict=True):
            expected, own = np.zeros((BINS, BINS)), weights[kept] / weights[kept].mean()
            np.add.at(expected, (bins[(axis + 1) % axes, kept], bins[axis, kept]), own)
            np.testing.assert_allclose(counts, expected, rtol=1e-4)


def peaks(*places):
    return sum(1e3 * np.exp(-0.5 * ((CENTRES - at) / 0.03) ** 2) for at in places)


def test_each_example_and_axis_is_warped_by_its_own_shift():
    shifts = np.array([[0, 3], [-4, 5], [6, -2]]) * BIN_WIDTH
    places = np.array([0.3, 0.6])
    known = profiles(np.array([[[peaks(at)] for at in places - own] for own in shifts]))
    found = warp(known, profiles(np.array([[peaks(at)] for at in places])), np.ones((3, 2, 2)))
    at_peaks = np.take_along_axis(found.shifts, CENTRES.searchsorted(places - shifts)[..., None], 2)
    assert at_peaks[..., 0] == pytest.approx(shifts, abs=BIN_WIDTH / 2)


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(0, 1)), min_size=1, max_size=12))
def test_handles_keep_their_order_and_level_ones_stay_level(handles):
    usual, moved = np.array(handles).T
    found = in_order(moved, usual)
    assert ((found[:, None] <= found) | (usual[:, None] > usual)).all()
    assert in_order(usual / 7, usual).tolist() == (usual / 7).tolist()


def test_an_unsure_side_eases_into_the_valley_and_a_sure_one_stays():
    counts = np.tile(peaks(0.44, 0.56), (BINS, 1)).astype(np.float32)
    usual, voted, sides = np.array([0.45, 50]), np.array([0.48, 50]), [[0, 0, 0, 1], [1, 1, 0, 1]]
    unsure, sure = (
        settled(usual, voted, np.full(2, spread**2), np.array([0.0, 1.0]), sides, counts)[0]
        for spread in (0.03, 0.0)
    )
    assert 0.49 < unsure < 0.5
    assert sure == pytest.approx(0.48, abs=0.005)
