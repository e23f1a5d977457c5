"""Each objection to a finding, beside the nearest case that is a population after all."""

from types import SimpleNamespace

import numpy as np
import pytest

from mudflow.core.channels import parse_channel
from mudflow.discovery.set_aside import PILE, TAIL, UNSTAINED, Suspect

CHANNELS = [parse_channel(f"FL{n}-A", marker) for n, marker in enumerate(["CD45", "CD3", "CD19"])]
TOP = 20.0


def cloud(count, centre, seed):
    return np.random.default_rng(seed).normal(centre, 1, (count, 3))


def objection(own, known, *, levels=(1, 1, 1), is_absent=False):
    values = np.concatenate([own, known])
    pool = SimpleNamespace(
        scaled=values,
        events=SimpleNamespace(values=values),
        view=SimpleNamespace(channels=CHANNELS),
        ends=np.array([[-TOP] * 3, [TOP] * 3]),
    )
    known_levels = np.array([[1.0, 1, 0], [1, 0, 1]])
    rows, contrast = np.arange(len(own)), np.zeros(3)
    suspect = Suspect(pool, rows, np.array(levels, float), known_levels, known, contrast, is_absent)
    return suspect.objection()


@pytest.mark.parametrize(("cd19", "expected"), [(0, PILE), (8, "")])
def test_events_at_a_channels_end_are_a_pile_unless_another_stain_sets_them_apart(cd19, expected):
    own = cloud(300, (0, 0, cd19), 1)
    own[:, 1] = TOP
    assert objection(own, cloud(3000, 0, 2), is_absent=True) == expected


def test_an_end_where_many_other_events_lie_is_no_pile():
    own, known = cloud(300, 0, 1), cloud(3000, 0, 2)
    own[:, 1] = known[:600, 1] = -TOP
    assert objection(own, known, is_absent=True) == ""


def test_a_slope_cut_off_a_population_is_its_tail_and_a_peak_beside_it_is_not():
    whole = cloud(20_000, 0, 1)
    beyond = whole[:, 1] > 1.8
    assert objection(whole[beyond], whole[~beyond]) == TAIL
    assert objection(cloud(800, (0, 6, 0), 2), whole) == ""


@pytest.mark.parametrize(
    ("levels", "expected"), [((0.6, 0, 0), UNSTAINED), ((1, 0, 0), ""), ((0.6, 1, 0), "")]
)
def test_events_with_only_a_faded_common_marker_are_unstained(levels, expected):
    assert objection(cloud(300, 8, 1), cloud(3000, 0, 2), levels=levels) == expected
