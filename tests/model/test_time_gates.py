"""A Time gate means the steady part of each run, within the lab's limits on its other axis."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.tubes import CD3, CD19, CUT, GATES, TIME, box, clogged, signals, tube, workspace

import mudflow
from mudflow.core.sample import Sample
from mudflow.formats.fcs_write import write_fcs
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Boolean, Gate, Gating, Operand
from mudflow.gates.shapes import Polygon, Rectangle
from mudflow.gates.timing import between, limits_on, time_gate
from mudflow.model.migration import time_step
from mudflow.model.scores import compare
from mudflow.plots.rendering import sample_plots
from mudflow.predict.steps import Timed
from mudflow.preprocess.axes import Axis

KINDS = signals()[1]
CLOGS = (20, 30), (60, 66)
SECONDS = Axis("Time")


def without(*names):
    return Boolean("and", tuple(Operand((name,), True) for name in names))


WAYS_TO_CUT = {
    "range": {("steady",): box((TIME, 0.05, None))},
    "not": {("clog",): box((TIME, 0.4, 0.5), (CD3, -1, 2)), ("steady",): without("clog")},
    "outside": {("steady",): replace(box((TIME, 0.4, 0.5)), inside=False)},
    "not of an or": {
        ("a",): box((TIME, 0.1, 0.2)),
        ("b",): box((TIME, 0.4, 0.5)),
        ("either",): Boolean("or", (Operand(("a",)), Operand(("b",)))),
        ("steady",): without("either"),
    },
    "or": {
        ("early",): box((TIME, None, 0.3)),
        ("late",): box((TIME, 0.4, None)),
        ("steady",): Boolean("or", (Operand(("early",)), Operand(("late",)))),
    },
}


def study_of(folder, top, tubes=None):
    tops = top if isinstance(top, list) else [top]
    gates = [each | {("steady", *path): gate for path, gate in GATES.items()} for each in tops]
    tubes = tubes or [tube(seed=seed + 1) for seed in range(len(gates))]
    return mudflow.read_study(workspace(folder, tubes, gates=gates))


def held_by(gate, result):
    return apply_gating(result.sample, Gating({("it",): gate}, result.spillover)).masks["it",]


def changed(sample, change, columns=slice(None)):
    rows = sample.to_numpy().copy()
    change(rows)
    channels = sample.channels[columns]
    return Sample.from_array(sample.name, channels, rows[:, columns], spillover=sample.spillover)


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    """Its Time gate also cuts the B cells."""
    top = {("steady",): box((TIME, 0.05, None), (CD19, None, CUT))}
    return mudflow.train(study_of(tmp_path_factory.mktemp("timed"), top))


@pytest.mark.parametrize("way", WAYS_TO_CUT)
def test_every_way_to_cut_a_clog_means_the_steady_part(tmp_path, way):
    mudflow.train(study_of(tmp_path, WAYS_TO_CUT[way])).save(tmp_path / "lab.mudflow")
    model = mudflow.load_model(tmp_path / "lab.mudflow")
    assert [channel.detector for channel in model.panel.gated_channels] == ["FITC-A", "PE-A"]
    clean = model.gate(tube())
    assert clean.mask("steady").all()
    assert (clean.percent_cut, clean.review.reasons) == (0, ())
    sample, during = clogged(*CLOGS)
    result = model.gate(sample)
    assert not (result.mask("steady") & during).any()
    assert result.mask("steady")[~during].mean() > 0.94
    assert result.percent_cut == pytest.approx(100 * np.mean(~result.mask("steady")))
    assert f"cut from the counts ({result.percent_cut:.1f}%" in result.review.reasons[0].text
    for path in (path for path in result.gates if len(path) == 1):
        assert (held_by(result.gates[path], result) == result.mask(path)).all()


@pytest.mark.parametrize("method", ["auto", "template", "lda"])
@pytest.mark.parametrize("drawn", ["rectangle", "polygon", "turned"])
def test_the_other_axis_still_cuts(tmp_path, method, drawn):
    corners = (0.05, -1), (1.1, -1), (1.1, CUT + 0.01), (0.05, CUT - 0.01)
    gate = {
        "rectangle": box((TIME, 0.05, None), (CD19, None, CUT)),
        "polygon": Gate((TIME, CD19), Polygon(corners)),
        "turned": Gate((CD19, TIME), Polygon(tuple((y, x) for x, y in corners))),
    }[drawn]
    model = mudflow.train(study_of(tmp_path, {("steady",): gate}), method)
    assert (model.gate(tube()).mask("steady") == (KINDS != 1)).mean() > 0.999


@pytest.mark.parametrize("method", ["auto", "lda"])
def test_the_other_axis_is_placed(tmp_path, method):
    def raised(by, seed=0):
        return changed(tube(seed=seed), lambda rows: np.add(rows[:, 1], by, out=rows[:, 1]))

    def top(by):
        limit = float(CD19.scale.forward(np.array([by + 1_000.0]))[0])
        return {("steady",): box((TIME, 0.05, None), (CD19, None, limit))}

    rises = 0, 1_500, 4_000
    tubes = [raised(by, seed) for seed, by in enumerate(rises, 1)]
    model = mudflow.train(study_of(tmp_path, list(map(top, rises)), tubes), method, check=False)
    for by in (0, 4_000):
        assert (model.gate(raised(by)).mask("steady") == (KINDS != 1)).mean() > 0.99


@pytest.mark.parametrize(
    ("clogs", "kind"), [([], Rectangle), ([(0, 9)], Rectangle), (CLOGS, Polygon)]
)
def test_the_gate_holds_exactly_the_counted_events_and_is_drawn(timed, clogs, kind):
    sample, during = clogged(*clogs)
    result = timed.gate(sample)
    assert isinstance(result.gates["steady"].shape, kind)
    assert (held_by(result.gates["steady"], result) == result.mask("steady")).all()
    assert (result.mask("steady") == (~during & (KINDS != 1))).mean() > 0.96
    plot = sample_plots(result).rendered[0]
    (shown,) = plot.populations
    assert (plot.kind, plot.y.title, shown.count) == (
        "time",
        "CD19 (PE-A)",
        result.counts["steady",],
    )
    assert len(shown.outline) == (12 if kind is Polygon else 4)


def test_the_gate_can_be_edited(timed):
    result = timed.gate(clogged(*CLOGS)[0])
    edited = result.with_gates({"steady": box((SECONDS, 50, None))})
    assert edited.counts["steady",] == 1_485
    assert 0 < edited.percent_cut < result.percent_cut
    assert "partly cut" in edited.review.reasons[0].text
    assert edited.with_gates({"steady": result.gates["steady"]}).counts == result.counts


@pytest.mark.parametrize("clock", ["missing", 0, np.nan])
def test_without_a_running_clock_only_the_other_axis_cuts(timed, clock):
    if clock == "missing":
        sample = changed(tube(), lambda _: None, slice(2))
    else:
        sample = changed(tube(), lambda rows: rows[:, -1].fill(clock))
    result = timed.gate(sample, drop_unsteady=True)
    assert (result.mask("steady") == (KINDS != 1)).mean() > 0.999
    assert (held_by(result.gates["steady"], result) == result.mask("steady")).all()


def test_held_out_f1_shows_the_gates_errors(tmp_path):
    study = study_of(tmp_path, [{("steady",): box((TIME, 0.495, None))}] * 3)
    model = mudflow.train(study)
    assert model.populations[0].held_out_f1 == pytest.approx(2 / 3, abs=0.01)
    assert "Time gate. The 4,500 events" in model.notes[0]


def test_what_the_other_axis_cut_is_scored_under_the_gate(tmp_path, two_colours):
    top = {("steady",): box((TIME, 0.2, None), (CD19, None, CUT))}
    study = study_of(tmp_path, top, [tube()])
    result = mudflow.train(study).gate(tube()).with_gates({"steady": box((SECONDS, 0, None))})
    scores = {s.path[-1]: s for s in compare(study.membership(study.samples[0]), result)}
    assert (scores["B"].manual, scores["B"].predicted) == (0, np.sum(KINDS == 1))
    assert scores["T"].f1 == 1


def test_a_short_window_gets_a_note(tmp_path):
    model = mudflow.train(study_of(tmp_path, {("steady",): box((TIME, 0.2, 0.3))}))
    assert "kinetic assay" in model.notes[1]


def test_a_released_model_that_negates_its_time_gate_marks_faults(tmp_path):
    model = mudflow.train(
        study_of(tmp_path, WAYS_TO_CUT["not"] | {("most",): box((TIME, 0.1, None))})
    )
    arrays = {"reference/weights": model.reference.weights}
    for name in ("clog", "most"):
        step = time_step(Timed((name,)), model.sequence.steps, model.populations, arrays)
        assert step.marks_faults == (name == "clog")


def test_drop_unsteady_puts_a_gate_above_every_population(two_colours):
    sample, during = clogged(*CLOGS)
    kept, result = two_colours.gate(sample), two_colours.gate(sample, drop_unsteady=True)
    assert "still in the counts" in kept.review.reasons[0].text
    assert (kept.percent_cut, "Steady" in kept.gates) == (0, False)
    steady = held_by(result.gates["Steady"], result)
    assert not (steady & during).any()
    assert (result.mask("T") == (kept.mask("T") & steady)).all()
    assert list(result.statistics.population) == ["T", "B"]
    assert result.statistics.percent_of_parent[0] == pytest.approx(
        100 * (KINDS[steady] == 0).mean()
    )
    run, gates = sample_plots(result).rendered
    assert (run.events, run.populations[0].count, gates.events) == (3_000, *[steady.sum()] * 2)

    assert not result.with_gates({"T": box((CD3, None, 2))}).mask("T")[~steady].any()
    opened = result.with_gates({"Steady": box((SECONDS, 0, None))})
    assert (opened.counts, opened.percent_cut) == (kept.counts, 0)


def test_drop_unsteady_adds_nothing_to_a_time_gate(timed):
    assert timed.gate(clogged(*CLOGS)[0], drop_unsteady=True).steady_gate is None


def test_a_folder_remembers_drop_unsteady(tmp_path, two_colours):
    sample, during = clogged(*CLOGS)
    file, folder = write_fcs(tmp_path / "a.fcs", sample).path, tmp_path / "results"

    def cut(model=None, inputs=None, **options):
        mudflow.gate_files(model, inputs, folder, **options)
        shares = list(pd.read_csv(folder / "review.csv").percent_cut_as_unsteady)
        assert list(mudflow.open_results(folder).review.percent_cut_as_unsteady) == shares
        return shares

    assert cut(two_colours, file, report=False) == [0]
    mudflow.ResultFolder(folder).correct("a", during, "T")
    (share,) = cut(drop_unsteady=True)
    assert share == pytest.approx(100 * during.mean(), abs=4)
    assert f"{share:.2f}% of the events were cut" in (folder / "report.html").read_text("utf-8")
    assert not mudflow.ResultFolder(folder).result("a").mask("T")[during].any()
    other = write_fcs(tmp_path / "b.fcs", clogged((80, 100), seed=1)[0]).path
    assert cut(None, other, report=False) == [share, pytest.approx(20, abs=2)]
    assert json.loads((folder / "run.json").read_text())["settings"]["drop_unsteady"]
    assert cut(drop_unsteady=False, report=False) == [0, 0]


@given(
    st.sets(st.integers(0, 18), max_size=8),
    st.sampled_from([None, -1, 0, 2.5]),
    st.sampled_from([None, 6, 9, 12]),
)
def test_one_shape_holds_any_stretches_within_any_limits(ends, low, high):
    points = np.mgrid[0:20, 0:10].reshape(2, -1).astype(np.float32)
    gaps = (np.array(sorted(ends)[: len(ends) // 2 * 2]) + 0.5).reshape(-1, 2).tolist()
    limits = box((CD3, low, high))
    gate = time_gate(SECONDS, between(gaps), limits, None, lambda _: np.array([[0, 19], [0, 9]]))
    steady = np.searchsorted(np.ravel(gaps), points[0]) % 2 == 0
    assert (gate.contains(points) == (steady & limits.contains(points[1:]))).all()
    if low == 2.5:
        assert limits_on(gate, [1]).shape.low == (2.5,)


@pytest.mark.parametrize("most", [500_000, 2_000])
def test_discovery_leaves_out_what_was_cut(timed, most):
    sample, during = clogged(*CLOGS)
    events = timed.discover(sample, max_events=most).result().to_frame()
    assert (events.cluster[during] == 0).all()
    assert events.umap_1[~during].notna().mean() > 0.94


def test_a_model_of_leaves_alone_cuts_and_shows_it(tmp_path):
    gates = WAYS_TO_CUT["range"] | {("steady", *path): gate for path, gate in GATES.items()}
    study = mudflow.read_study(workspace(tmp_path, [tube()], gates=gates), populations=["T", "B"])
    sample, during = clogged(*CLOGS)
    result = mudflow.train(study).gate(sample)
    assert result.cut[during].all()
    assert (result.mask("T") == ((KINDS == 0) & ~result.cut)).all()
    assert sample_plots(result).rendered[0].populations[0].count == np.sum(~result.cut)


def test_a_comb_lies_along_a_stain_that_the_sample_has(tmp_path):
    gates = {("T",): box((CD3, CUT, None)), ("B",): box((CD19, CUT, None))}
    model = mudflow.train(mudflow.read_study(workspace(tmp_path, [tube()], gates=gates)))
    sample, during = clogged(*CLOGS)
    lacking = Sample.from_array("lacking", sample.channels[1:], sample.to_numpy()[:, 1:])
    result = model.gate(lacking, drop_unsteady=True, compensation="none")
    assert [axis.detector for axis in result.gates["Steady"].axes] == ["Time", "PE-A"]
    assert (result.cut == during).mean() > 0.95
