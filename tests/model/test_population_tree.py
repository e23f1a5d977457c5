"""Membership per node, overlapping gates, and what is unknown rather than negative."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tubes import (
    CD3,
    CD19,
    CUT,
    GATES,
    SCALE,
    box,
    labelled_table,
    signals,
    tube,
    workspace,
)

import mudflow
from mudflow.core.errors import InputError
from mudflow.gates.gating import Boolean, Operand
from mudflow.model.scores import compare
from mudflow.predict.steps import Drawn, Learned
from mudflow.training.quotas import thin

BRIGHT = float(SCALE.forward(np.array([20_000.0]))[0])


def trained(folder, gates, method, tubes=None, **options):
    study = mudflow.read_study(workspace(folder, tubes or [tube(seed=1)], gates=gates), **options)
    return mudflow.train(study, method, check=False)


@pytest.mark.parametrize("method", ["auto", "mlp", "cart"])
def test_overlapping_and_boolean_gates_keep_their_own_counts(tmp_path, method):
    gates = {
        ("CD3+",): box((CD3, CUT, None)),
        ("CD19-",): box((CD19, None, CUT)),
        ("CD3+", "bright"): box((CD3, BRIGHT, None)),
        ("neither",): Boolean("and", (Operand(("CD3+",), True), Operand(("CD19-",)))),
    }
    result = trained(tmp_path, gates, method).gate(tube())
    values, kinds = signals()
    assert (result.mask("CD3+") == (kinds == 0)).mean() > 0.999
    assert (result.mask("CD19-") == (kinds != 1)).mean() > 0.999
    assert (result.mask("bright") == (values[:, 0] > 20_000)).mean() > 0.99
    assert np.array_equal(result.mask("neither"), result.mask("CD19-") & ~result.mask("CD3+"))
    # The deepest population names an event, and the first in the tree wins a tie.
    assert set(result.population[result.mask("CD3+")]) == {"CD3+", "CD3+/bright"}
    assert set(result.population[result.mask("neither")]) == {"CD19-"}


def test_a_sample_that_lacks_a_gate_is_not_a_negative_example(tmp_path):
    only_t = {("T",): GATES["T",]}
    tubes = [tube(seed=seed) for seed in (1, 2, 3)]
    result = trained(tmp_path, [GATES, only_t, only_t], "cart", tubes).gate(tube())
    assert (result.mask("B") == (signals()[1] == 1)).mean() > 0.999


def test_too_few_events_fall_back_on_the_drawn_gate(tmp_path):
    model = trained(tmp_path, GATES | {("DP",): box((CD3, CUT, None), (CD19, CUT, None))}, "lda")
    assert [step.path for step in model.sequence.steps if isinstance(step, Drawn)] == [("DP",)]
    assert "Too few events" in model.notes[0]
    result = model.gate(tube(0.3), compensation="none")
    assert result.mask("DP").sum() > 900
    assert not (result.mask("DP") & result.mask("T")).any()


def test_without_a_gate_too_few_events_are_not_a_zero():
    table = labelled_table()
    table.loc[:1, "label"] = "rare"
    result = mudflow.train(mudflow.read_study(table, label_column="label"), "lda").gate(table)
    assert result.statistics.set_index("population")["count"].isna().to_dict() == {
        "B": False,
        "rare": True,
        "T": False,
    }
    assert result.to_frame()["rare"].isna().all()
    with pytest.raises(InputError, match="too few training events"):
        result.mask("rare")


def test_a_model_without_background_rejects_unfamiliar_events():
    table = labelled_table()
    study = mudflow.read_study(table[table.label != "ungated"], label_column="label")
    new = labelled_table(seed=5)
    assert (mudflow.train(study, "mlp").gate(new).population == new.label).mean() > 0.9


def test_labels_come_back_as_written():
    names = ("CD4/CD8 =1+1", "confidence", "ungated")
    table = labelled_table(names=names)
    result = mudflow.train(mudflow.read_study(table, label_column="label"), "lda").gate(table)
    assert (result.population == table.label).mean() > 0.99
    assert list(result.to_frame()) == ["population", "confidence", names[0], "confidence_2"]


@pytest.mark.parametrize(("background", "kept"), [("ungated", 0), (None, 1)])
def test_empty_labels_are_background_only_if_nothing_else_is(background, kept):
    table = labelled_table(names=("T", None, background))
    model = mudflow.train(mudflow.read_study(table, label_column="label"), "lda")
    [step] = model.sequence.steps
    assert step.classes == (("T",), None)
    note = mudflow.read_study(table, label_column="label").notes[0]
    assert ("taken as background" in note) == kept


def test_a_tree_file_gives_labels_their_parents(tmp_path):
    (tmp_path / "tree.csv").write_text("population,parent\nT,Lymphocytes\nB,Lymphocytes\n")
    table = labelled_table()
    study = mudflow.read_study(table, label_column="label", tree=tmp_path / "tree.csv")
    result = mudflow.train(study, "cart").gate(table)
    assert np.array_equal(result.mask("Lymphocytes"), table.label != "ungated")
    assert set(result.population) == {"Lymphocytes/T", "Lymphocytes/B", "ungated"}


@pytest.mark.parametrize("method", ["auto", "cart"])
def test_root_and_populations_give_one_level_of_leaves(demo, method):
    chosen = {"root": "Live", "populations": ["B cells", "CD4 T cells/Naive", "CD8 T cells/Naive"]}
    model = mudflow.train(mudflow.read_study(demo.workspace, **chosen), method, check=False)
    live = model.tree.find("Live")
    assert [path[-1] for path in model.tree.children(live)] == chosen["populations"]
    if method == "cart":
        last = model.sequence.steps[-1]
        assert isinstance(last, Learned)
        assert last.classes == (*model.tree.children(live), None)
    truth = mudflow.read_study(demo.truth_workspace, **chosen)
    first = truth.samples[0]
    assert min(s.f1 for s in compare(truth.membership(first), model.gate(first.source))) > 0.9


def test_children_lie_within_parents_and_medians_are_exact(demo, demo_model):
    result = demo_model.gate(demo.new_files[0])
    for path in result.tree:
        assert len(path) == 1 or not (result.mask(path) & ~result.mask(path[:-1])).any()
    sample, row = result.sample, result.statistics.set_index("population")
    raw = sample.to_frame()[list(sample.spillover.detectors)].to_numpy(float)
    cd3 = (raw @ np.linalg.inv(sample.spillover.coefficients))[
        :, sample.spillover.dyes.index("BV421-A")
    ]
    for name in ("T cells", "B cells", "Time"):
        found = row.loc["/".join(result.tree.find(name)), "median CD3 (BV421-A)"]
        assert found == pytest.approx(np.median(cd3[result.mask(name)]), rel=1e-5)


def test_doubtful_events_are_unassigned_but_stay_in_their_parents(demo, demo_model):
    plain, strict = (demo_model.gate(demo.new_files[0], min_confidence=p) for p in (0, 0.99))
    doubtful = strict.population == "unassigned"
    assert doubtful.any()
    assert np.array_equal(doubtful, strict.confidence < 0.99)
    assert np.array_equal(strict.population[~doubtful], plain.population[~doubtful])
    assert (doubtful & strict.mask("Live")).any()


def test_missing_values_cost_only_their_own_events():
    table = labelled_table()
    table.loc[:9, "CD3"] = np.nan
    model = mudflow.train(mudflow.read_study(table, label_column="label"), "lda")
    result = model.gate(table)
    assert "Left out 10 events" in model.notes[0]
    assert np.flatnonzero(result.population == "unassigned").tolist() == list(range(10))
    assert "10 events with missing values" in result.notes[0]
    with pytest.raises(InputError, match=r"only missing values.*CD3"):
        model.gate(table.assign(CD3=np.nan))


@given(st.lists(st.integers(0, 4000), min_size=1, max_size=6), st.integers(500, 3000))
def test_thinning_is_bounded_keeps_small_classes_and_weighs_the_rest(sizes, most):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    draw = thin(classes, most, np.random.default_rng(0))
    assert len(draw.events) <= most + 5 * most**0.5
    for label, size in enumerate(sizes):
        kept = draw.weights[draw.labels == label]
        assert len(kept) == size or size > most / len(sizes)
        assert kept.sum() == pytest.approx(size, rel=0.5)
