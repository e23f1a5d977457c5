import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mixtures import MARKERS, f1, table, trained, unlabelled
from typer.testing import CliRunner

from mudflow.cli import build_app
from mudflow.core.errors import InputError
from mudflow.discovery.reservoir import Held, Reservoir

KNOWN = {"T": 2_400, "B": 1_600, "Mono": 1_000}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("training"), table(0, **KNOWN), table(1, **KNOWN))


def test_a_rare_population_in_one_sample_of_many_is_the_only_finding(model):
    tubes = [table(seed, **KNOWN, NKT=40 * (seed == 9)) for seed in range(2, 22)]
    found = model.discover([unlabelled(tube) for tube in tubes], max_events=4_000)
    assert len(found.plane) <= 4_000  # of which an even draw would give it 2
    [finding] = found.findings
    assert (finding.status, finding.in_training) == ("new", "no")
    assert finding.counts[7] == finding.events
    assert f1(tubes[7].label == "NKT", found.placements[7].clusters == 1) > 0.97
    assert found.pool.events.count() == pytest.approx(found.event_count, rel=0.05)

    del tubes[7]
    assert not model.discover([unlabelled(tube) for tube in tubes], max_events=4_000).findings


def test_a_rare_group_inside_a_large_population_is_drawn_whole(tmp_path):
    """No gate uses its marker, so it is classed with the T cells, and that class is common."""
    model = trained(tmp_path, table(0, **KNOWN), table(1, **KNOWN), channels=MARKERS[:-1])
    tubes = [table(seed, **KNOWN, Treg=40 * (seed == 9)) for seed in range(2, 22)]
    found = model.discover([unlabelled(tube) for tube in tubes], max_events=4_000)
    rare = tubes[7].label == "Treg"
    assert found.result(7).mask("T")[rare].all()
    assert rare[found.pool.drawn[7].events].sum() == 40  # an even draw would give it 2
    assert f1(rare, found.result(7).to_frame()["rank"] == 1) > 0.97


@given(st.lists(st.integers(100, 9_000), min_size=3, max_size=30), st.integers(0, 99))
def test_the_draw_is_bounded_and_its_weights_give_the_true_counts(sizes, seed):
    random, reservoir = np.random.default_rng(seed), Reservoir(np.array(sizes), 2, 4_000, True)
    for sample, size in enumerate(sizes):
        classes = (np.arange(size) < 25 * (sample == 1)).astype(int)
        groups = [np.arange(50, 80)] if sample == 2 else []
        events, keys, numbers = reservoir.choose(classes, groups, random)
        reservoir.add(Held(events, keys, classes[events], numbers, events, events))
    held, weights = reservoir.drawn()
    assert len(weights) <= 4_000
    assert weights.sum() == pytest.approx(sum(sizes), rel=0.1)
    assert held[1].classes.sum() == 25
    assert np.count_nonzero(held[2].groups) == 30


def test_bad_files_do_not_stop_the_others(model, tmp_path):
    model.save(tmp_path / "lab.mudflow")
    (new := tmp_path / "new").mkdir()
    good = unlabelled(table(2, T=300, B=200, NK=100))
    good.to_parquet(new / "good.parquet")
    good[:0].to_parquet(new / "empty.parquet")
    good.drop(columns="CD3").to_parquet(new / "lacking.parquet")
    (10**good * 50).to_parquet(new / "a_raw.parquet")
    (new / "cut.fcs").write_bytes(b"FCS3.1")
    command = ["discover", tmp_path / "lab.mudflow", new, "-o", tmp_path / "out", "--no-report"]
    assert CliRunner().invoke(build_app(), list(map(str, command))).exit_code == 3
    review = pd.read_csv(tmp_path / "out" / "review.csv").set_index("sample")
    assert set(review.index[review.verdict == "failed"]) == {"a_raw", "cut", "lacking"}
    assert "CD3" in review.reasons["lacking"]
    assert review.verdict["empty"] == "review"
    assert pd.read_csv(tmp_path / "out" / "findings.csv").events[0] == pytest.approx(100, abs=2)
    with pytest.raises(InputError, match=r"cut\.fcs"):
        model.discover(new / "cut.fcs")
