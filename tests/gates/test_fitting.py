import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from mudflow.gates.fitting import fit_outlines

POINTS = np.random.default_rng(0).random((4, 20_000), np.float32)
EVERYONE = np.ones(POINTS.shape[1], bool)


def agreement(points, wanted):
    outlines = fit_outlines(points, EVERYONE, wanted)
    found = np.all([outline.contains(points) for outline in outlines], axis=0)
    return 2 * (found & wanted).sum() / (found.sum() + wanted.sum())


@pytest.mark.parametrize(
    ("corners", "least"),
    [
        ([(0.2, 0.3), (0.7, 0.3), (0.7, 0.9), (0.2, 0.9)], 0.995),
        ([(0.1, 0.1), (0.9, 0.83), (0.9, 0.88), (0.1, 0.12)], 0.98),
        ([(0.1, 0.2), (0.8, 0.1), (0.9, 0.6), (0.5, 0.9), (0.2, 0.7)], 0.99),
        ([(0.1, 0.1), (0.9, 0.1), (0.9, 0.4), (0.4, 0.4), (0.4, 0.9), (0.1, 0.9)], 0.95),
    ],
    ids=["rectangle", "sliver", "pentagon", "dented"],
)
def test_a_drawn_gate_is_found_again(corners, least):
    assert agreement(POINTS[:2], Path(corners).contains_points(POINTS[:2].T)) > least


def test_a_range_and_an_outside_gate():
    assert agreement(POINTS[:1], (POINTS[0] > 0.3) & (POINTS[0] < 0.31)) == 1
    assert agreement(POINTS[:2], np.hypot(*(POINTS[:2] - 0.5)) > 0.35) > 0.98


def test_a_population_on_three_markers_takes_several_gates():
    assert agreement(POINTS, (POINTS[0] > 0.5) & (POINTS[1] < 0.4) & (POINTS[3] > 0.7)) > 0.99


@given(st.integers(1, 3), st.integers(0, 12), st.integers(0, 1_000))
def test_ties_gaps_and_empty_populations_still_give_a_gate(axes, events, seed):
    random = np.random.default_rng(seed)
    points = random.choice([0, 0.5, 1, np.nan], (axes, events)).astype(np.float32)
    parent, wanted = random.random((2, events)) < [[0.8], [0.4]]
    outlines = fit_outlines(points, parent, wanted)
    found = parent & np.all([outline.contains(points) for outline in outlines], axis=0)
    reachable = wanted & parent & np.isfinite(points).all(axis=0)
    assert (found & reachable).any() == reachable.any()
    if not reachable.any():
        assert not found[np.isfinite(points).all(axis=0)].any()


def test_a_rare_population_is_not_given_up_for_one_pure_event():
    wanted = (POINTS > 0.83).all(axis=0)
    assert 8 < wanted.sum() < 30
    assert agreement(POINTS, wanted) > 0.9
