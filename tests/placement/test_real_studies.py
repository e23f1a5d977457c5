"""Figures on public studies, on part of the splits that `benchmarks/placing.py` runs in full."""

from dataclasses import replace

import numpy as np
import pytest
from support.placement import PlacementStudy, error_in_doubtful_fifth, mean_f1

import mudflow


@pytest.fixture(scope="module")
def studies(shared_data):
    names = "hipc", "tissues", "spectral"
    return {name: PlacementStudy(shared_data / "placement" / name) for name in names}


@pytest.mark.parametrize(
    ("name", "task", "least"),
    [
        ("hipc", "one", 0.865),
        ("hipc", "three", 0.912),
        ("hipc", "most", 0.941),
        ("tissues", "one", 0.91),
        ("tissues", "three", 0.922),
        ("spectral", "one", 0.974),
        ("spectral", "three", 0.979),
    ],
)
def test_gates_are_placed_near_the_labs_own(studies, name, task, least):
    study = studies[name]
    scores = [score for training in study.splits[task][:2] for score in study.scores(training)]
    assert mean_f1(scores) >= least
    assert name == "spectral" or error_in_doubtful_fifth(scores) > 0.35


@pytest.mark.parametrize("name", ["hipc", "tissues", "spectral"])
def test_a_changed_instrument_is_followed(studies, name):
    study = studies[name]
    ours, template = (
        study.scores(study.splits["three"][0], method, drift="all", every=2)
        for method in ("auto", "template")
    )
    assert mean_f1(ours) > max(mean_f1(template) + 0.3, 0.8)


@pytest.mark.parametrize("name", ["hipc", "tissues"])
def test_a_tube_of_one_population_is_not_taken_for_a_changed_instrument(studies, name):
    study = studies[name]
    model = study.model(training := study.splits["three"][0])
    others = (each for each in study.study.samples if each.name not in training)
    each = max(others, key=lambda each: each.sample.event_count)
    large = [mask for _, mask in study.truth[each.name].items() if 0.1 < mask.mean() < 0.5]
    assert len(large) >= 3
    for mask in large:
        rows = each.sample.to_numpy()[mask]
        pure = replace(each.sample, event_count=len(rows), read_rows=lambda a, b, r=rows: r[a:b])
        assert not model.gate(pure).corrections, mask.name


def test_a_population_that_grows_to_most_of_the_tube_keeps_its_gate(studies):
    study, random = studies["hipc"], np.random.default_rng(0)
    model = study.model(training := study.splits["three"][0])
    sample = next(each.sample for each in study.study.samples if each.name not in training)
    usual = model.gate(sample)
    for name in ("CD4/Activated", "CD8/Central Memory"):
        inside = usual.mask(name)
        events = np.r_[
            random.choice(np.flatnonzero(inside), 8000), random.choice(len(inside), 2000)
        ]
        rows = sample.to_numpy()[events]
        grown = replace(sample, event_count=len(rows), read_rows=lambda a, b, r=rows: r[a:b])
        assert np.mean(model.gate(grown).mask(name) == inside[events]) > 0.9, name


@pytest.mark.parametrize("donors", [["DONOR_5"], ["DONOR_10"], ["DONOR_5", "DONOR_20", "DONOR_24"]])
def test_blasts_do_not_drag_the_normal_gates(shared_data, donors):
    folder = shared_data / "marrow"
    files = [folder / f"{name}.parquet" for name in donors]
    model = mudflow.train(mudflow.read_study(files, gates=folder / "gates.xml"), check=False)
    for patient in folder.glob("PATIENT*.parquet"):
        placed, drawn = (model.gate(patient, adapt=adapt) for adapt in (True, False))
        for name in ("Lymph", "Mono", "Gran"):
            gained = np.mean(placed.mask(name) & ~drawn.mask(name))
            assert gained < 0.06, (patient.name, name)
