"""`auto` on drawn gates: it follows clouds as the lab did, and never erases biology."""

import numpy as np
import pytest
from support.tubes import CD19, signals, tube

import mudflow
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gate, Gating
from mudflow.gates.shapes import Polygon
from mudflow.model.scores import compare, mean_f1
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear
from mudflow.simulate import InstrumentDrift, draw_gates, simulate_tube
from mudflow.study.sources import Source
from mudflow.study.study import Study, StudySample


def mean_error(model, study, **options):
    scores = [
        score
        for each in study.samples
        for score in compare(study.membership(each), model.gate(each.source, **options))
        if score.manual >= 200
    ]
    return 1 - np.mean(list(mean_f1(scores).values()))


def test_half_the_error_of_a_copied_template_where_gates_were_adjusted(demo, demo_model):
    template = mudflow.train(mudflow.read_study(demo.workspace), "template", check=False)
    truth = mudflow.read_study(demo.truth_workspace)
    assert mean_error(demo_model, truth) < mean_error(template, truth) / 2
    assert mean_error(demo_model, truth) < mean_error(demo_model, truth, adapt=False)


def test_an_exact_template_is_kept(shared_data):
    study = mudflow.read_study(shared_data / "studies" / "covid")
    names = [each.name for each in study.samples]
    errors = [
        mean_error(mudflow.train(study.subset(set(names) - set(test))), study.subset(test))
        for test in (names[fold::3] for fold in range(3))
    ]
    assert np.mean(errors) < 0.005


@pytest.mark.parametrize(
    "biology",
    [
        {"abundance": {"B": 0, "plasmablast": 0}},
        {"abundance": {"naive CD8 T": 0, "memory CD8 T": 0}},
        {"abundance": {"NK": 10}},
        {"abundance": {"B": 80}},
        {"stimulated": False},
    ],
    ids=str,
)
def test_frequencies_stay_right_whatever_the_composition(demo_model, biology):
    sample = simulate_tube(9, events=20_000, **biology).sample
    gating = draw_gates(9, events=20_000)
    manual, result = apply_gating(sample, gating).masks, demo_model.gate(sample)
    steady = manual["Time",]
    for path, mask in manual.items():
        found = (result.mask(path) & steady).sum()
        assert found == pytest.approx(mask.sum(), rel=0.06, abs=25), path


def test_a_gain_change_is_followed_unless_adapting_is_off(demo_model):
    drift = InstrumentDrift(gain={"CD45RA": 0.4})
    usual, dim = (simulate_tube(9, events=20_000, drift=d).sample for d in (None, drift))
    expected = demo_model.gate(usual).mask("CD4 T cells/Naive").sum()
    adapted, fixed = (demo_model.gate(dim, adapt=adapt) for adapt in (True, False))
    errors = [abs(result.mask("CD4 T cells/Naive").sum() - expected) for result in (adapted, fixed)]
    assert errors[0] < errors[1] / 2
    assert not fixed.corrections


def test_off_scale_events_stay_in_a_gate_that_reaches_the_axis_end():
    sample, square = tube(), Polygon(((0.5, 0.0), (1.01, 0.0), (1.01, 1.0), (0.5, 1.0)))
    short = Axis("FITC-A", True, Linear(0, 10_000))
    gating = Gating({("T",): Gate((short, CD19), square, True, ((0, 1), (0, 1)))}, sample.spillover)
    gated = StudySample(Source.of(sample), sample, lambda: apply_gating(sample, gating), gating)
    found = mudflow.train(Study((gated,), gating.tree)).gate(sample).mask("T")
    assert np.array_equal(found, signals()[1] == 0)
