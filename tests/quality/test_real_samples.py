"""Verdicts on real tubes, from three training samples. `benchmarks/verdicts.py` has many more."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mudflow
from mudflow.plots.rendering import sample_plots
from mudflow.plots.style import UNUSUAL

DONORS = 5, 20, 24, 10, 25
# The least share of the tube, and a marker that the plots of its blasts show.
BLASTS = {
    1: (0.8, "SSC_A low"),
    2: (0.5, "CD7"),
    7: (0.08, "CD34 bright"),
    9: (0.7, "CD34 bright"),
    10: (0.3, "SSC_A low"),
    14: (0.7, "CD34+"),
    26: (0.9, "CD34-"),
    27: (0.3, "CD45 dim"),
}


def of_donors(folder, donors):
    files = [folder / f"DONOR_{number}.parquet" for number in donors]
    return mudflow.train(mudflow.read_study(files, gates=folder / "gates.xml"), check=False)


def technical(result):
    return [each for each in result.review.reasons if each.kind == "technical"]


@pytest.fixture(scope="module")
def marrow(shared_data):
    return shared_data / "marrow"


@pytest.fixture(scope="module")
def marrow_model(marrow):
    return of_donors(marrow, DONORS[:3])


@pytest.mark.parametrize("patient", BLASTS)
def test_leukaemia_leads_the_verdict_and_is_no_broken_channel(marrow, marrow_model, patient):
    result = marrow_model.gate(marrow / f"PATIENT_{patient}.parquet")
    first, (share, marker) = result.review.reasons[0], BLASTS[patient]
    assert first.check == "unseen_cloud"
    assert marker in first.text
    assert result.checked.unusual[0].share > share
    assert not technical(result)


def test_donors_pass_when_left_out(marrow):
    models = {one: of_donors(marrow, [d for d in DONORS if d != one]) for one in DONORS}
    reviews = [model.gate(marrow / f"DONOR_{one}.parquet").review for one, model in models.items()]
    assert sum(each.verdict == "pass" for each in reviews) >= 4


@pytest.mark.parametrize("patient", [1, 9, 26])
def test_a_few_normal_cells_show_a_fault_in_a_tube_of_blasts(marrow, marrow_model, patient):
    tube = pd.read_parquet(marrow / f"PATIENT_{patient}.parquet")
    dark = np.resize(tube.CD16_FITC.nsmallest(3_000), len(tube))
    for check, changes in {
        "dead_channel": {"CD16_FITC": dark},
        "swapped_channels": {"CD16_FITC": tube.CD7_PE, "CD7_PE": tube.CD16_FITC},
        "shifted_channel": {"CD45_KrO": (tube.CD45_KrO + 550).clip(0, 4095)},
    }.items():
        result = marrow_model.gate(tube.assign(**changes))
        assert [each.check for each in technical(result)] == [check]
        assert all(name in technical(result)[0].text for name in changes)
        assert result.review.reasons[0].check == "unseen_cloud"


def test_the_blasts_are_shown_in_their_own_colour(marrow, marrow_model):
    def unusual(name):
        plots = sample_plots(marrow_model.gate(marrow / f"{name}.parquet")).rendered
        return [each for each in plots if each.kind == "unusual"]

    plots = unusual("PATIENT_26")
    assert "CD45_KrO" in {axis.title for plot in plots for axis in (plot.x, plot.y)}
    assert plots[0].populations[0].colour == UNUSUAL
    assert plots[0].percent(plots[0].populations[0]) > 90
    assert not unusual("DONOR_10")


def test_untouched_tubes_seldom_get_a_technical_reason(shared_data):
    studies = [mudflow.read_study(shared_data / "studies" / name) for name in ("covid", "spectral")]
    for folder in (shared_data / "placement" / name for name in ("hipc", "tissues")):
        plan = json.loads((folder / "tasks.json").read_text())
        studies.append(mudflow.read_study(folder / plan["workspace"]).subset(plan["samples"]))
    found = []
    for study in studies:
        names = np.random.default_rng(0).permutation([each.name for each in study.samples])
        model = mudflow.train(study.subset(names[:3]), check=False)
        for each in study.subset(names[3:]).samples:
            result = model.gate(each.sample, compensation=each.gating.spillover)
            found.append({reason.check for reason in technical(result)})
    assert np.mean([bool(checks) for checks in found]) <= 0.1
    assert not set().union(*found) & {"dead_channel", "swapped_channels"}


@pytest.mark.parametrize(
    ("name", "at", "detector", "gain", "population"),
    [("spectral", -2, "BV750-A", 1.4, "CD8+/TNFa-IFNg+"), ("covid", -1, "BV480-A", 0.7, "CD19")],
)
def test_a_mild_gain_that_changes_a_count_is_followed_or_flagged(
    shared_data, name, at, detector, gain, population
):
    study = mudflow.read_study(shared_data / "studies" / name)
    model = mudflow.train(replace(study, samples=study.samples[:-2]), check=False)
    sample = study.samples[at].sample
    values = sample.to_numpy().copy()
    values[:, [channel.detector for channel in sample.channels].index(detector)] *= gain
    before = model.gate(sample)
    after = model.gate(replace(sample, read_rows=lambda start, stop: values[start:stop]))
    is_followed = after.mask(population).sum() == pytest.approx(before.mask(population).sum(), 0.2)
    assert not technical(before)
    assert is_followed or any(detector in each.text for each in technical(after))
