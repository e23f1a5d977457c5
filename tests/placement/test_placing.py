"""The placement engine on simulated plots, whose axes run from 0 to 1,000."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mudflow
from mudflow.core.channels import Channel
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gate, Gating
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle
from mudflow.placement.handles import matching_handles
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Arcsinh, Linear
from mudflow.study.sources import Source
from mudflow.study.study import Study, StudySample
from mudflow.training.examples import with_gated_examples

NAMES = "CD3", "CD19", "CD56"
X, Y, Z = (Axis(name, False, Linear(0, 1000)) for name in NAMES)
T, B, NK = (650, 250, 250), (250, 650, 250), (250, 250, 650)
USUAL = {T: 3000, B: 1500, NK: 1500}


def cells(populations=USUAL, shift=0, spread=40, seed=0):
    random = np.random.default_rng(seed)
    parts = [random.normal(centre, spread, (size, 3)) for centre, size in populations.items()]
    return random.permutation(np.concatenate(parts)) + shift


def tube(values):
    channels = tuple(Channel(name, name) for name in NAMES)
    return Sample.from_array("tube", channels, np.asarray(values, np.float32))


def above(edge, axes=(X, Y), **options):
    return {("T",): Gate(axes, Rectangle((edge, None), (None, None)), **options)}


def trained(*examples):
    samples = []
    for number, (values, gates) in enumerate(examples):
        sample, gating = tube(values), Gating(gates)
        labelled = apply_gating(sample, gating)
        samples.append(
            StudySample(Source(f"s{number}", sample), sample, lambda m=labelled: m, gating)
        )
    return mudflow.train(Study(tuple(samples), samples[0].gating.tree), check=False)


def edge(model, values, **options):
    return model.gate(tube(values), **options).gates["T"].corners[0, 0]


@pytest.fixture(scope="module")
def model():
    return trained((cells(), above(0.45)))


@pytest.fixture(scope="module")
def every_shape():
    quadrants = {
        (f"Q{x}{y}",): Gate(
            (X, Y),
            Rectangle(
                (0.45 if x else None, 0.4 if y else None), (None if x else 0.45, None if y else 0.4)
            ),
        )
        for x in (0, 1)
        for y in (0, 1)
    }
    others = {
        ("left",): Gate((X, Z), Polygon(((0, 0), (0.4, 0), (0.5, 0.5), (0.45, 1), (0, 1)))),
        ("right",): Gate((Z, X), Polygon(((0, 0.4), (0.5, 0.5), (1, 0.45), (1, 1), (0, 1)))),
        ("left", "round"): Gate((Y, Z), Ellipsoid((0.65, 0.25), ((0.01, 0.002), (0.002, 0.01)))),
        ("left", "range"): Gate((Z,), Rectangle((0.5,), (0.8,))),
        ("left", "box"): Gate(
            (X, Y, Z), Rectangle((0.1, 0.1, 0.5), (0.4, 0.4, None)), inside=False
        ),
    }
    return trained((cells(), quadrants | others))


@given(
    st.lists(st.integers(-150, 150), min_size=3, max_size=3),
    st.lists(st.sampled_from([0, 3, 200, 3000]), min_size=3, max_size=3),
    st.integers(10, 90),
)
def test_any_tube_gets_the_labs_kinds_of_shape_and_their_exact_counts(
    every_shape, shift, sizes, spread
):
    sample = tube(cells(dict(zip((T, B, NK), sizes, strict=True)), np.array(shift), spread))
    result = every_shape.gate(sample)
    gates, recounted = result.gates, apply_gating(sample, Gating(dict(result.gates))).masks
    for path, usual in every_shape.gates.items():
        assert type(gates[path].shape) is type(usual.shape)
        assert (np.isinf(gates[path].corners) == np.isinf(usual.corners)).all()
        assert np.array_equal(result.mask(path), recounted[path])
        assert 0 <= result.placements[path].doubt < 1
    assert gates["Q00"].shape.high == gates["Q11"].shape.low
    assert sum(result.counts[f"Q{x}{y}",] for x in (0, 1) for y in (0, 1)) == sample.event_count
    assert np.array_equal(gates["left"].corners[1:4], gates["right"].corners[:3, ::-1])


def test_every_shape_follows_its_cells(every_shape):
    before, after = (every_shape.gate(tube(cells(shift=by, seed=1))).counts for by in (0, 90))
    assert after == pytest.approx(before, rel=0.03, abs=15)


@pytest.mark.parametrize("populations", [{B: 1500, NK: 1500}, {T: 100, B: 6000}, {T: 6000}])
def test_a_change_of_composition_moves_nothing(model, populations):
    assert edge(model, cells(populations, seed=1)) == pytest.approx(450, abs=25)


def test_a_few_events_are_weak_evidence(model):
    assert edge(model, cells({T: 4, B: 2, NK: 2}, shift=70)) < 465
    assert edge(model, cells(shift=70)) == pytest.approx(520, abs=12)
    assert edge(model, cells(shift=70), adapt=False) == pytest.approx(450)


def test_a_small_parent_takes_its_shift_from_the_whole_tube():
    rare = (650, 250, 900)
    gates = {("rare",): Gate((Z,), Rectangle((0.83,), (None,))), ("rare", "T"): above(0.45)["T",]}
    model = trained((cells({**USUAL, rare: 10}), gates))
    assert edge(model, cells({**USUAL, rare: 10}, shift=(70, 0, 0), seed=1)) > 495


def test_the_likest_example_has_most_of_the_vote():
    other = {(720, 250, 250): 3000, (250, 500, 250): 1500, (250, 250, 800): 1500}
    model = trained((cells(), above(0.42)), (cells(other), above(0.55)))
    assert edge(model, cells(seed=1)) == pytest.approx(420, abs=15)
    assert edge(model, cells(other, seed=1)) == pytest.approx(550, abs=15)


def test_examples_that_disagree_leave_it_to_the_valley():
    wide = {"spread": 75}
    model = trained(
        *((cells(seed=n, **wide), above(at)) for n, at in enumerate((0.31, 0.41, 0.45)))
    )
    assert edge(model, cells(seed=9, **wide)) > 410  # their mean is 390, and the valley at 450


def test_a_move_that_would_not_show_is_not_made(model):
    assert edge(model, cells(shift=24, seed=1)) == pytest.approx(450, abs=8)


@pytest.mark.parametrize("gain", [3, 1 / 3])
def test_a_template_is_kept_until_the_instrument_plainly_changes(gain):
    gates = above(0.45, bounds=((0, 1), (0, 1)))
    model = trained((cells(), gates), (cells(seed=1), gates))
    mild = model.gate(tube(cells(shift=(40, 0, 0), seed=2)))
    assert mild.gates["T"] == model.gates["T"]
    assert not mild.corrections
    changed = model.gate(tube(cells(seed=2) * (gain, 1, 1)))
    assert changed.counts["T",] == pytest.approx(3000, abs=5)
    [correction] = changed.corrections
    assert (correction.channel, correction.gain) == ("CD3", pytest.approx(1 / gain, rel=0.1))


def test_a_tube_of_negative_cells_is_not_taken_for_a_dim_instrument():
    model = trained((cells({T: 5000, B: 300}), above(0.45)))
    result = model.gate(tube(cells({B: 5000}, seed=1)))
    assert result.counts["T",] == 0


def test_a_crowd_of_abnormal_cells_does_not_drag_the_gate():
    model = trained((cells(), above(0.54)))
    blasts = {(490, 330, 330): 20_000, T: 400, B: 200, NK: 200}
    assert edge(model, cells(blasts, spread=40, seed=1)) > 520


def test_a_side_stays_clear_of_a_pile_at_zero():
    def counts(values):
        return np.sinh(np.maximum(values - 250, 0) / 100)

    x, y = (Axis(name, False, Arcsinh(1.0, -1, 9)) for name in NAMES[:2])
    gates = {("T",): Gate((x, y), Rectangle((0.3, 0.1), (0.8, 0.3)))}
    model = trained((counts(cells()), gates))
    raised = counts(cells(shift=(0, 60, 0), seed=1))
    assert model.gate(tube(raised)).counts["T",] == pytest.approx(3000, abs=15)


def test_gates_on_raw_values_are_placed_on_a_log_like_scale():
    def raw(values):
        return 100 * np.sinh((values - 250) / 70)

    axes = Axis("CD3"), Axis("CD19")
    model = trained((raw(cells()), above(400.0, axes)))
    result = model.gate(tube(raw(cells(shift=(70, 0, 0), seed=1))))
    assert result.gates["T"].corners[0, 0] == pytest.approx(
        raw(250 + 70 * np.arcsinh(4) + 70), rel=0.3
    )


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 3, 0, 1], [1, 0, 3, 2]])
def test_a_polygon_is_matched_wherever_its_drawing_starts(order):
    corners = np.array([(0, 0), (1, 0.1), (0.9, 1), (0.1, 0.8)])
    usual, other = (Polygon(tuple(map(tuple, each))) for each in (corners, corners[order] + 2))
    assert pytest.approx(corners + 2) == matching_handles(usual, other).T


def test_a_rectangle_can_be_an_example_for_a_polygon():
    usual = Polygon(((0, 0), (1, 0), (1, 1), (0.5, 1), (0, 1)))
    expected = np.array([(2, 1), (4, 1), (4, 2), (3, 2), (2, 2)])
    assert pytest.approx(expected) == matching_handles(usual, Rectangle((2, 1), (4, 2))).T


def test_a_polygon_that_was_drawn_anew_is_not_taken_for_a_smaller_one():
    def round_one(corners, turn):
        angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + turn
        return Polygon(
            tuple(zip(0.65 + 0.06 * np.cos(angles), 0.25 + 0.06 * np.sin(angles), strict=True))
        )

    drawings = [round_one(5, 0), round_one(12, 0.2), round_one(9, 0.4), round_one(14, 0.1)]
    examples = [(cells(seed=n), {("T",): Gate((X, Y), each)}) for n, each in enumerate(drawings)]
    new = tube(cells(seed=9))
    manual = [apply_gating(new, Gating(gates)).masks["T",].sum() for _, gates in examples]
    assert trained(*examples).gate(new).counts["T",] == pytest.approx(np.mean(manual), rel=0.05)


def test_a_gate_through_the_cells_is_doubtful_and_its_child_needs_no_look(tmp_path):
    gates = above(0.73) | {("T", "all"): Gate((Z,), Rectangle((0.0,), (None,)))}
    gates["B",] = Gate((Y, Z), Rectangle((0.45, None), (None, None)))
    model = trained((cells(spread=30), gates), (cells(seed=1, spread=30), gates | above(0.66)))
    result = model.gate(tube(cells(seed=2, spread=30)))
    doubts = {path[-1]: each.doubt for path, each in result.placements.items()}
    assert doubts["all"] >= doubts["T"] > 0.25 > 0.01 > doubts["B"]
    assert result.confidence.min() == pytest.approx(0.5, abs=0.02)
    [reason] = (each.text for each in result.review.reasons if each.check == "doubtful_gate")
    assert "T (doubt" in reason
    assert "all" not in reason
    mudflow.gate_files(model, result.sample, tmp_path)
    assert (tmp_path / "report.html").read_text("utf-8").count('data-plot="doubtful"') == 1

    edited = result.with_gates(
        {"T": result.gates["T"].with_corners([(450, -np.inf), (np.inf,) * 2])}
    )
    assert edited.counts["T", "all"] == 3000
    assert edited.placements["T", "all"].doubt < 0.01


def test_an_edit_becomes_an_example_and_replaces_the_same_tubes_earlier_one(model):
    other = {(720, 250, 250): 3000, (250, 500, 250): 1500, (250, 250, 800): 1500}
    for place in (0.4, 0.58):
        edited = model.gate(tube(cells(other)), gates={"T": above(place)["T",]})
        model = with_gated_examples(model, [(edited, [("T",)])])
        assert edge(model, cells(other, seed=1)) == pytest.approx(1000 * place, abs=20)
    assert edge(model, cells(seed=1)) == pytest.approx(450, abs=15)


@pytest.mark.parametrize("corners", [[(1, 2)], [(5, 1), (2, 3)], [(1, 2, 3)] * 2, "wide"])
def test_corners_that_make_no_gate_are_explained(model, corners):
    with pytest.raises(InputError, match="do not make the gate rectangle on CD3, CD19"):
        model.gates["T"].with_corners(corners)
