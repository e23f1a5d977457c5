"""Simulated tubes with one known fault each: the verdict has to name it, and no other fault."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace as replace_fields
from scipy import stats
from support import tubes

import mudflow
from mudflow.core.sample import Sample
from mudflow.formats.fcs_write import write_fcs
from mudflow.model.result import AppliedDriftCorrection
from mudflow.quality.limits import BIOLOGY_ALARMS, student_quantile, upper_limit
from mudflow.simulate.events import InstrumentDrift, simulate_tube


def tube(donor=8, events=10_000, **options):
    return simulate_tube(donor, events=events, **options).sample


def column(sample, name):
    return next(at for at, c in enumerate(sample.channels) if name in (c.marker, c.name))


def holding(sample, values):
    return Sample.from_array(sample.name, sample.channels, values, spillover=sample.spillover)


def only_reason(result, check, *words):
    """A technical fault does not silence the biology, which may follow from it."""
    found = [r for r in result.review.reasons if r.kind == "technical" or r.check == check]
    assert len(found) == 1, result.review.reasons
    (reason,) = found
    assert (result.review.verdict, reason.check) == ("review", check), reason.text
    assert all(word in reason.text for word in words), reason.text
    return reason


@pytest.mark.parametrize("donor", [8, 9, 10, 11])
def test_an_ordinary_tube_passes_despite_its_unsteady_start(model, donor):
    assert model.gate(tube(donor)).review.reasons == ()


@pytest.mark.parametrize("events", [0, 1, 40, 250, 900])
def test_too_few_events(model, events):
    sample = tube()
    short = holding(sample, sample.to_numpy()[1_000 : 1_000 + events])
    assert only_reason(model.gate(short), "few_events", f"{events},").kind == "technical"


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(("kept", "gain", "words"), [(0.2, 1, "rate falls"), (1, 0.6, "lower")])
def test_a_clog_is_found_where_it_is(model, kept, gain, words, shuffled):
    sample, random = tube(), np.random.default_rng(0)
    values = sample.to_numpy().copy()
    during = np.abs(values[:, -1] / values[-1, -1] - 0.45) < 0.05
    values[during, :-1] *= gain
    values = values[~during | (random.random(len(values)) < kept)]
    faulted = holding(sample, random.permutation(values) if shuffled else values)
    only_reason(model.gate(faulted), "clog", words, "from about 4")


def test_a_clog_that_a_reviewer_has_removed_is_not_said_to_be_counted(tmp_path):
    model = mudflow.train(mudflow.read_study(tubes.workspace(tmp_path, [tubes.tube()])))
    rows = (sample := tubes.tube(seed=1, events=9_000)).to_numpy().copy()
    during = np.abs(rows[:, -1] - 45) < 6
    rows[during, :-1] = 0.5 * rows[during, :-1] - 500
    file = write_fcs(tmp_path / "clog.fcs", holding(sample, rows)).path
    mudflow.gate_files(model, file, tmp_path / "out", report=False)
    results = mudflow.open_results(tmp_path / "out")
    assert "still in the counts" in results.records["clog"].review.reasons[0].text
    results.correct("clog", np.abs(rows[:, -1] - 45) < 9, "ungated")
    assert any("outside all" in each.text for each in results.records["clog"].review.reasons)


def test_a_coarse_clock_is_no_clog(model):
    values = (sample := tube()).to_numpy().copy()
    values[:, -1] = np.floor(values[:, -1])
    assert model.gate(holding(sample, values)).review.verdict == "pass"


def test_a_long_bad_start_is_no_start_up(model):
    values = (sample := tube()).to_numpy().copy()
    values[:1_200, :-1] *= 0.6
    only_reason(model.gate(holding(sample, values)), "clog", "from about 0% to 12%")


@pytest.mark.parametrize(("first", "second"), [("CD4", "CD8"), ("CD3", "CD19"), ("CD14", "IFNg")])
def test_swapped_channels(model, first, second):
    values = (sample := tube()).to_numpy().copy()
    pair = [column(sample, first), column(sample, second)]
    values[:, pair] = values[:, pair[::-1]]
    only_reason(model.gate(holding(sample, values)), "swapped_channels", first, second)


@pytest.mark.parametrize("noise", [0, 38])
def test_a_dead_channel(model, noise):
    values = (sample := tube()).to_numpy().copy()
    values[:, column(sample, "CD8")] = np.random.default_rng(0).normal(0, noise, len(values))
    only_reason(model.gate(holding(sample, values)), "dead_channel", "CD8 (APC-Cy7-A)")


@pytest.mark.parametrize(("gain", "way"), [(3, "brighter"), (1 / 3, "dimmer")])
@pytest.mark.parametrize("marker", ["CD3", "CD4", "CD56"])
def test_a_change_of_gain_with_new_controls(model, marker, gain, way):
    result = model.gate(tube(drift=InstrumentDrift(gain={marker: gain})))
    assert only_reason(result, "shifted_channel", marker, way).text.count("fold") == 1


@pytest.mark.parametrize(("name", "gain"), [("CD4", 3), ("CD4", 1 / 3), ("SSC-A", 0.5)])
def test_a_change_of_gain_is_not_blamed_on_the_compensation_it_upsets(model, name, gain):
    values = (sample := tube()).to_numpy().copy()
    values[:, column(sample, name)] *= gain
    only_reason(model.gate(holding(sample, values)), "shifted_channel", name)


def test_missing_compensation(model):
    only_reason(model.gate(tube(), compensation="none"), "compensation", "missing")


def test_a_changed_matrix(model):
    sample = tube()
    rows = np.array(sample.spillover.coefficients)
    rows[0, 2] += 0.2
    matrix = replace_fields(sample.spillover, coefficients=tuple(map(tuple, rows.tolist())))
    result = model.gate(replace(sample, spillover=matrix))
    only_reason(result, "compensation", "changed", "CD3 (BV421-A) into CD4 (BV605-A)")


def test_spillover_that_the_matrix_does_not_cover(model):
    only_reason(model.gate(tube(drift=InstrumentDrift(spillover=1))), "compensation", "too weak")


def test_a_missing_population_is_biology_and_no_dead_channel(model):
    reasons = model.gate(tube(abundance={"B": 0, "plasmablast": 0})).review.reasons
    assert {reason.kind for reason in reasons} == {"biology"}
    assert any(reason.text.startswith("B cells is 0.") for reason in reasons)


def test_a_cloud_that_training_hardly_had(model):
    reason = model.gate(tube(abundance={"progenitor": 500})).review.reasons[0]
    assert (reason.kind, reason.check) == ("biology", "unseen_cloud")
    assert "more CD34" in reason.text


def test_many_doubtful_or_unassigned_events(model):
    result = model.gate(tube())
    some = np.arange(10_000) % 5 == 0
    unplaced = replace(model, sequence=replace(model.sequence, placer=None))
    unsure = replace(result, model=unplaced, confidence=np.where(some, 0.5, 1))
    only_reason(unsure, "doubtful", "20% of all")
    only_reason(replace(result, unassigned=some), "unassigned", "20%")


def test_only_a_large_correction_is_reported(model):
    def moved(offset):
        change = AppliedDriftCorrection(("T cells",), "CD3 (BV421-A)", 1.0, offset)
        return replace(model.gate(tube()), corrections=(change,))

    assert moved(-0.02).review.verdict == "pass"
    only_reason(moved(-0.2), "large_correction", "up in CD3")


@pytest.mark.parametrize("samples", [1, 2])
def test_one_or_two_training_samples_are_enough(study, samples):
    few = study.subset(each.name for each in study.samples[:samples])
    model = mudflow.train(few, check=False)
    assert sum(model.gate(tube(donor)).review.verdict == "pass" for donor in range(8, 14)) >= 3
    only_reason(model.gate(tube(drift=InstrumentDrift(gain={"CD3": 4}))), "shifted_channel", "CD3")


def cells(seed, count=6_000):
    """Arcsinh values of T and B cells. CD5 is on T cells alone, and CD10 on neither."""
    random = np.random.default_rng(seed)
    is_t = random.random(count) < 0.7
    bright = {"CD3": is_t, "CD19": ~is_t, "CD5": is_t, "CD10": np.zeros(count, bool)}
    frame = pd.DataFrame({k: random.normal(5.0 * on, 0.45) for k, on in bright.items()})
    return frame, np.where(is_t, "T cells", "B cells")


@pytest.fixture(scope="module")
def two_marker_model():
    frames = [frame.assign(label=labels) for frame, labels in map(cells, range(3))]
    study = mudflow.read_study(frames, label_column="label", channels=["CD3", "CD19"])
    return mudflow.train(study, "lda", check=False)


@pytest.mark.parametrize("stain", ["CD5", "CD10"])
@pytest.mark.parametrize("clone", [120, 1_200])
def test_abnormal_cells_under_a_normal_name_in_an_ungated_stain(two_marker_model, stain, clone):
    frame, labels = cells(9)
    assert two_marker_model.gate(frame).review.verdict == "pass"
    frame.loc[np.flatnonzero(labels == "B cells")[:clone], stain] += 4
    words = f"more {stain}", "counted as B cells"
    reason = only_reason(two_marker_model.gate(frame), "unseen_cloud", *words)
    assert float(reason.text.split()[0].strip("%")) == pytest.approx(clone / 60, rel=0.3)


def checks_of(model, frame):
    return {(each.kind, each.check) for each in model.gate(frame).review.reasons}


@pytest.mark.parametrize("fault", ["dead", "swapped"])
def test_a_technical_fault_does_not_hide_abnormal_cells(two_marker_model, fault):
    frame, labels = cells(9)
    frame.loc[np.flatnonzero(labels == "B cells")[:600], "CD10"] += 4
    if fault == "dead":
        frame["CD5"] = 0.0
    else:
        frame[["CD5", "CD19"]] = frame[["CD19", "CD5"]].to_numpy()
    unusual, technical, *_ = two_marker_model.gate(frame).review.reasons
    assert unusual.text.startswith(("9.", "10%", "11%"))
    assert "CD10+" in unusual.text
    assert technical.check.startswith(fault)


def test_a_stain_is_missing_if_its_control_cells_are_there(two_marker_model):
    frame, labels = cells(9)
    frame["CD3"] -= 5 * (labels == "T cells")
    only_reason(two_marker_model.gate(frame), "dead_channel", "CD3")


def test_a_stain_without_control_cells_may_be_missing_or_not(two_marker_model):
    frame, labels = cells(9)
    result = two_marker_model.gate(frame[labels == "T cells"])
    only_reason(result, "absent_marker", "CD19", "those cells or the stain")


def test_an_ungated_stain_that_moves_in_every_cell_is_no_technical_fault(two_marker_model):
    frame, _ = cells(9)
    frame["CD5"] = np.arcsinh(4 * np.sinh(frame["CD5"]))
    assert checks_of(two_marker_model, frame) == {("biology", "shifted_marker")}


def test_a_slight_shift_may_be_the_instrument_or_the_cells(two_marker_model):
    frame, _ = cells(9)
    frame["CD3"] = np.arcsinh(2.1 * np.sinh(frame["CD3"]))
    both = {("technical", "shifted_channel"), ("biology", "shifted_marker")}
    assert checks_of(two_marker_model, frame) == both


def test_a_state_marker_may_shift_freely(two_marker_model, tmp_path):
    (tmp_path / "panel.csv").write_text("channel,role\nCD5,state\nCD10,state\n")
    frames = [frame.assign(label=labels) for frame, labels in map(cells, range(3))]
    study = mudflow.read_study(frames, label_column="label", panel=tmp_path / "panel.csv")
    frame, labels = cells(9)
    frame["CD5"] = np.arcsinh(4 * np.sinh(frame["CD5"]))
    frame["CD10"] += 4 * (labels == "B cells")
    assert checks_of(two_marker_model, frame)
    assert not checks_of(mudflow.train(study, "lda", check=False), frame)


@pytest.mark.parametrize("freedom", [3, 6, 20])
@pytest.mark.parametrize("tail", [0.05, 0.01, 0.003])
def test_students_quantile(tail, freedom):
    exact = stats.t.isf(tail / 2, freedom)
    assert student_quantile(tail, freedom) == pytest.approx(exact, rel=0.07)


def test_limits_widen_with_few_samples_and_keep_their_false_alarm_rate():
    random, usual = np.random.default_rng(0), []
    for count in (1, 3, 16):
        limits = [upper_limit(random.normal(1, 0.5, count), 1, 0.5) for _ in range(200)]
        assert stats.norm.sf(limits, 1, 0.5).mean() < 1.2 * BIOLOGY_ALARMS
        usual.append(np.mean(limits))
    assert usual[0] > usual[1] > usual[2]


def test_an_ungated_stain_may_be_absent_or_empty(two_marker_model):
    frame, _ = cells(9)
    assert two_marker_model.gate(frame.drop(columns="CD5")).review.verdict == "pass"
    assert two_marker_model.gate(frame.assign(CD5=np.nan)).review.verdict == "pass"


@settings(max_examples=15)
@given(
    count=st.sampled_from([1, 199, 200, 230, 700]),
    odd=st.sampled_from([0.0, np.nan, np.inf, -1e30, 1e30, 7.0]),
    share=st.sampled_from([0.02, 0.4, 0.9]),
    name=st.sampled_from(["CD3", "CD5"]),
)
@pytest.mark.filterwarnings("error")
def test_odd_values_never_stop_a_review(two_marker_model, count, odd, share, name):
    frame, _ = cells(9, count)
    frame.loc[: int(share * count) - 1, name] = odd
    reasons = two_marker_model.gate(frame).review.reasons
    assert "few_events" in [each.check for each in reasons]
    assert not any("nan" in each.text or "inf" in each.text for each in reasons)
