"""The lymphoid tube, against the true cell types of simulated patients."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mudflow
from mudflow.assay.mixture import find_clouds
from mudflow.core.sample import Sample
from mudflow.formats.fcs_write import write_fcs
from mudflow.simulate.lst import simulate_lst
from mudflow.simulate.lst_panel import CLONES

DIM = "lambda dim CD5+ clone"


def f1(truth, found):
    return 2 * (truth & found).sum() / (truth.sum() + found.sum())


def flagged(outcome):
    return [cloud for cloud in outcome.clouds if cloud.flagged]


def with_values(sample, values):
    return Sample.from_array("changed", sample.channels, values, spillover=sample.spillover)


def variant(clone, share, **markers):
    return replace(CLONES[clone], share=share, markers={**CLONES[clone].markers, **markers})


@pytest.mark.parametrize("donor", [21, 22, 23])
def test_a_healthy_tube_has_no_flag_and_no_all_clear(lst, lst_model, donor):
    tube = simulate_lst(donor)
    _, outcome = lst.apply(lst_model.gate(tube.sample))
    assert not outcome.reasons
    for name, top, bottom in (("Kappa:lambda", "kappa", "lambda"), ("CD4:CD8", "CD4 T", "CD8 T")):
        truth = tube.of_type(top).sum() / tube.of_type(bottom).sum()
        assert outcome.measure(name).value == pytest.approx(truth, rel=0.05)
    assert any("does not exclude a clone" in text for text in outcome.statements)
    plot = outcome.plots[0]
    assert (plot.x.detector, plot.y.detector, plot.parents[0][-1]) == ("PE-A", "FITC-A", "B cells")


def test_a_dim_clone_is_called_whole(lst, lst_model):
    tube = simulate_lst(24, DIM, events=15_000)
    plain = lst_model.gate(tube.sample)
    before = plain.mask("Kappa").copy()
    result, outcome = lst.apply(plain)
    assert f1(tube.of_type("kappa"), before) < 0.7
    assert min(f1(tube.of_type(chain), result.mask(chain)) for chain in ("kappa", "lambda")) > 0.97
    assert np.array_equal(plain.mask("Kappa"), before)
    assert "called by cloud" in result.notes[-1]
    [cloud] = flagged(outcome)
    assert cloud.phenotype.startswith("restricted to lambda, dim light chain, CD5+")
    assert outcome.measure("CD5+ B cells, of B cells").status == "high"
    assert outcome == lst.apply(lst_model.gate(tube.sample))[1]


def test_a_small_clone_is_flagged_within_a_normal_ratio(lst, lst_model):
    tube = simulate_lst(25, "lambda small clone")
    _, outcome = lst.apply(lst_model.gate(tube.sample))
    assert outcome.measure("Kappa:lambda").status == "within range"
    [cloud] = flagged(outcome)
    assert cloud.light_chain == "lambda"
    assert cloud.events == pytest.approx(tube.of_type("clone").sum(), rel=0.15)


def test_relabelling_can_be_turned_off(assay_file, lst_model):
    plain = lst_model.gate(simulate_lst(24, DIM, events=8_000).sample)
    result, outcome = assay_file('extends = "lst"\nlight_chains.relabel = false').apply(plain)
    assert result is plain
    assert flagged(outcome)


def test_a_clone_without_light_chain_gives_no_ratio(lst, lst_model):
    clone = variant(DIM, 0.2, **{"Lambda+CD8": (220, 0.6)})
    _, outcome = lst.apply(lst_model.gate(simulate_lst(26, clone, events=15_000).sample))
    assert outcome.measure("Kappa:lambda").value is None
    assert "absent light chain" in flagged(outcome)[0].phenotype


def test_a_clone_cut_by_the_lymphocyte_gate_is_made_whole(lst, lst_model):
    tube = simulate_lst(27, variant("kappa bright clone", 0.05, CD45=(2_200, 0.3)), events=20_000)
    plain = lst_model.gate(tube.sample)
    result, _ = lst.apply(plain)
    assert f1(tube.of_type("kappa", "clone"), plain.mask("Kappa")) < 0.85
    assert f1(tube.of_type("kappa", "clone"), result.mask("Kappa")) > 0.97
    masks = result.membership.masks
    assert not any((masks[path] & ~masks[path[:-1]]).any() for path in result.tree if path[1:])


def test_a_clone_wholly_outside_the_gates_is_flagged_but_not_moved(lst, lst_model):
    clone = replace(variant("kappa bright clone", 0.02), side=(90_000, 0.15))
    tube = simulate_lst(28, clone, events=20_000)
    result, outcome = lst.apply(lst_model.gate(tube.sample))
    assert "100% outside" in flagged(outcome)[0].phenotype
    assert not (result.mask("B cells") & tube.of_type("clone")).any()


def test_sticky_monocytes_are_not_taken_for_b_cells(lst, lst_model):
    tube = simulate_lst(30, events=20_000)
    values, matrix = tube.sample.to_numpy().copy(), np.array(tube.sample.spillover.coefficients)
    # Lambda, CD19 and CD20, each a few times the monocytes' usual background.
    values[tube.of_type("monocyte"), 3:11] += np.array([1_200, 0, 0, 800, 0, 0, 600, 0]) @ matrix
    plain = lst_model.gate(with_values(tube.sample, values))
    assert np.array_equal(lst.apply(plain)[0].mask("B cells"), plain.mask("B cells"))


@pytest.mark.parametrize("kept", [0, 12])
def test_too_few_b_cells_ask_for_review(lst, lst_model, kept):
    tube = simulate_lst(29, events=8_000)
    events = ~tube.of_type(" B") | (np.cumsum(tube.of_type(" B")) <= kept)
    sample = with_values(tube.sample, tube.sample.to_numpy()[events])
    _, outcome = lst.apply(lst_model.gate(sample))
    assert outcome.measure("Kappa:lambda").status == "not quantifiable"
    assert {reason.kind for reason in outcome.reasons} == {"technical"}


def test_flat_labels_with_swapped_columns(lst, shared_data):
    folder = shared_data / "benchmark" / "lst_simulated"
    training = [folder / f"tube{number}_HD.parquet" for number in ("01", "09", "14", "29")]
    model = mudflow.train(mudflow.read_study(training, label_column="label", scale="none"), "mlp")
    _, swapped = lst.apply(model.gate(folder / "tube17_HD.parquet"))
    assert {reason.check for reason in swapped.reasons} == {"internal_control"}
    assert swapped.measure("Kappa:lambda").value is None

    patient = pd.read_parquet(folder / "tube22_MCL.parquet")
    result, outcome = lst.apply(model.gate(patient.drop(columns="label")))
    assert f1((patient.label == "Lambda B cell").to_numpy(), result.mask("Lambda B cell")) > 0.93
    assert "CD5+" in flagged(outcome)[0].phenotype
    assert sum(result.membership.masks[path] for path in result.tree).max() == 1


@given(st.integers(0, 1_000), st.integers(60, 600), st.integers(3, 8))
def test_separate_clouds_are_found_whatever_their_units(seed, size, width):
    random = np.random.default_rng(seed)
    truth = np.repeat([0, 1], [1_000, size])
    values = random.normal(size=(len(truth), width))
    values[:, -1] += 8 * truth
    clouds = find_clouds(values * random.lognormal(0, 3, width), np.ones(len(truth)), 20)
    assert (clouds == truth).mean() > 0.97


@pytest.mark.parametrize("donor", [101, 102])
def test_normal_lambda_cells_beside_a_kappa_clone_are_no_clone(lst, lst_model, donor):
    _, outcome = lst.apply(lst_model.gate(simulate_lst(donor, "kappa bright clone").sample))
    assert [cloud.light_chain for cloud in flagged(outcome)] == ["kappa"]
    b_cells = outcome.measure("B cells, of lymphocytes")
    (reason,) = (each for each in outcome.reasons if each.text.startswith(b_cells.name))
    assert f"expected {b_cells.range_text}, reviewed if over 40%" in reason.text


def test_flags_and_clouds_follow_a_corrected_light_chain(lst_model, tmp_path):
    tube = simulate_lst(24, DIM, events=10_000)
    write_fcs(tmp_path / "tube.fcs", tube.sample)
    mudflow.gate_files(lst_model, tmp_path / "tube.fcs", tmp_path / "r", assay="lst", report=False)
    results = mudflow.open_results(tmp_path / "r")
    assert flagged(results.result("tube").assay)[0].light_chain == "lambda"
    results.correct("tube", tube.of_type("clone"), "Kappa", reviewer="AB")
    result = mudflow.open_results(tmp_path / "r").result("tube")
    [cloud] = flagged(result.assay)
    assert result.assay.measure("Kappa:lambda").status == "high"
    assert cloud.light_chain == "kappa"
    texts = " ".join(each.text for each in result.review.reasons)
    assert "restricted to kappa" in texts
    assert "restricted to lambda" not in texts


def test_a_light_chain_gate_that_a_person_set_is_not_overruled(lst_model):
    sample = simulate_lst(24, DIM, events=10_000).sample
    plain = lst_model.gate(sample)
    swapped = {"Kappa": plain.gates["Lambda"], "Lambda": plain.gates["Kappa"]}
    result = lst_model.gate(sample, gates=swapped, assay="lst")
    assert np.array_equal(result.mask("Kappa"), plain.mask("Lambda"))
    assert "called by hand" in flagged(result.assay)[0].phenotype
