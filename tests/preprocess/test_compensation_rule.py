"""Each case of the rule that picks a new file's matrix. A wrong matrix loses the T cells."""

from dataclasses import replace

import numpy as np
import pytest
from support.tubes import exported, gates_rightly, matrix, signals, tube, workspace

import mudflow
from mudflow.core.errors import CompensationError
from mudflow.formats.fcs_write import write_fcs
from mudflow.study.sources import find_sources


def trained(folder, tubes, used=...):
    return mudflow.train(mudflow.read_study(workspace(folder, tubes, used)), check=False)


@pytest.fixture(scope="module")
def by_acquisition(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("own"), [tube(0.3, seed=1), tube(0.25, seed=2)])


@pytest.fixture(scope="module")
def by_edited(tmp_path_factory):
    tubes = [tube(0.3, matrix(0.05), seed=seed) for seed in (1, 2)]
    return trained(tmp_path_factory.mktemp("edited"), tubes, matrix(0.3))


def test_a_wrong_matrix_would_show(by_acquisition):
    assert not gates_rightly(by_acquisition.gate(tube(0.5, matrix(0.3))))


def test_the_files_own_matrix_is_used_if_training_used_theirs(by_acquisition):
    result = by_acquisition.gate(tube(0.6))
    assert gates_rightly(result)
    assert result.spillover == matrix(0.6)


def test_a_file_without_a_matrix_is_refused_then(by_acquisition):
    with pytest.raises(CompensationError, match=r"tube0.*no acquisition matrix.*`compensation`"):
        by_acquisition.gate(tube(0.3, None))


def test_the_edited_matrix_is_used_on_files_acquired_alike(by_edited):
    assert gates_rightly(by_edited.gate(tube(0.3, matrix(0.05))))


def test_another_acquisition_matrix_then_needs_a_choice(by_edited):
    with pytest.raises(CompensationError, match=r"edited.*not acquired with the same"):
        by_edited.gate(tube(0.6))
    assert gates_rightly(by_edited.gate(tube(0.6), compensation="acquisition"))
    assert gates_rightly(by_edited.gate(tube(0.3, matrix(0.6)), compensation="training"))


def test_several_edits_of_one_matrix_need_a_choice(tmp_path):
    workspaces = [
        workspace(
            tmp_path, [tube(spill, matrix(0.05), seed=seed)], matrix(spill), name=f"{seed}.wsp"
        )
        for seed, spill in ((1, 0.3), (2, 0.4))
    ]
    model = mudflow.train(mudflow.read_study(workspaces))
    with pytest.raises(CompensationError, match="several edited"):
        model.gate(tube(0.3, matrix(0.05)))


def test_the_files_workspace_comes_next_to_first(by_edited, tmp_path):
    [source], _ = find_sources(workspace(tmp_path, [tube(0.6, matrix(0.05))], matrix(0.6)))
    assert gates_rightly(by_edited.gate(source))
    assert by_edited.gate(source, compensation="training").spillover.coefficients[0][1] == 0.3


@pytest.mark.parametrize("kind", ["csv", "percent", "fcs", "wsp"])
def test_a_matrix_in_a_file_overrides_all(by_acquisition, tmp_path, kind):
    path = tmp_path / "matrix.csv"
    path.write_text(",FITC-A :: CD3,PE-A :: CD19\nFITC-A,1,0.6\nPE-A,0.02,1\n")
    if kind == "percent":
        path.write_text("FITC-A;PE-A\n100;60\n2;100\n")
    elif kind == "fcs":
        path = write_fcs(tmp_path / "beads.fcs", tube(0.6)).path
    elif kind == "wsp":
        path = workspace(tmp_path, [tube(0.6)])
    assert gates_rightly(by_acquisition.gate(tube(0.6, matrix(0.1)), compensation=path))


def test_compensated_exports_are_not_compensated_again(by_acquisition, by_edited):
    with_stale_matrix = replace(mudflow.read(exported()), spillover=matrix(0.9))
    for model in (by_acquisition, by_edited):
        assert gates_rightly(model.gate(exported()))
        medians = model.gate(with_stale_matrix).statistics.set_index("population")
        values, kinds = signals()
        expected = np.median(values[kinds == 0, 1])
        assert medians.loc["T", "median CD19 (PE-A)"] == pytest.approx(expected, abs=0.01)


def test_a_model_from_compensated_exports_gates_raw_files():
    table = exported(1).assign(label=np.array(["T", "B", "ungated"])[signals(seed=1)[1]])
    model = mudflow.train(mudflow.read_study(table, label_column="label"), "lda")
    assert gates_rightly(model.gate(tube(0.6)))


def test_plain_tables_do_not_say_whether_to_compensate():
    table = exported(1).set_axis(["FITC-A", "PE-A"], axis=1)
    table["label"] = np.array(["T", "B", "ungated"])[signals(seed=1)[1]]
    model = mudflow.train(mudflow.read_study(table, label_column="label"), "lda")
    with pytest.raises(CompensationError, match="did not say"):
        model.gate(tube(0.6))
    assert gates_rightly(model.gate(tube(0.6), compensation="acquisition"))
    assert gates_rightly(model.gate(exported()))
