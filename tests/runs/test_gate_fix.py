"""One fix for many samples, and changing a finished cohort's tree."""

import numpy as np
import pytest
from support import tubes

import mudflow
from mudflow.core.sample import Sample
from mudflow.formats.fcs_write import write_fcs

BRIGHTER = 2.5


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    workspace = tubes.workspace(tmp_path_factory.mktemp("tubes"), [tubes.tube(0)])
    return mudflow.train(mudflow.read_study(workspace), check=False)


@pytest.fixture
def results(tmp_path, model):
    """A reviewer has kept the brighter half of tube1's T cells. Those of tube2 are brighter."""
    for seed in range(1, 5):
        tube = tubes.tube(0, seed=seed)
        rows = tube.to_numpy() * np.float32([BRIGHTER if seed == 2 else 1, 1, 1])
        sample = Sample.from_array(tube.name, tube.channels, rows, spillover=tube.spillover)
        write_fcs(tmp_path / "new" / f"{tube.name}.fcs", sample)
    mudflow.gate_files(model, tmp_path / "new", tmp_path / "results", report=False)
    results = mudflow.open_results(tmp_path / "results")
    results.set_gate("tube1", "T", tubes.t_gate(20_000), reviewer="AB")
    return results


def kept(proposal):
    return proposal.after["T",] / proposal.before["T",]


def test_an_exact_fix_keeps_its_place_and_an_adapted_one_follows_the_cells(results):
    exact, adapted = (mudflow.GateFix(results, "tube1", "T", how) for how in ("exact", "adapted"))
    assert exact.proposal("tube2").gates["T",] == results.result("tube1").gates["T",]
    assert kept(exact.proposal("tube2")) > 0.98
    assert kept(adapted.proposal("tube2")) == pytest.approx(0.5, abs=0.12)
    assert results.edits("tube2") == []


def test_placing_again_takes_the_edit_as_an_example(results):
    placed = mudflow.GateFix(results, "tube1", "T", "learned").proposal("tube3").gates["T",]
    assert 1.5 * results.result("tube3").gates["T",].corners[0, 0] < placed.corners[0, 0] < 20_000


def test_a_fix_leaves_what_is_approved_or_edited_and_does_as_previewed(results):
    results.approve("tube3", "CD")
    results.set_gate("tube4", "T", tubes.t_gate(15_000), reviewer="CD")
    before = {name: results.result(name).counts for name in results.records}
    fix = mudflow.GateFix(results, "tube1", "T")
    preview = fix.proposal("tube2").after
    fix.apply(reviewer="AB")
    assert preview != before["tube2"]
    assert {n: results.result(n).counts for n in results.records} == before | {"tube2": preview}
    assert not results.approval("tube3").stale
    assert "tube2,T,edited" in (results.folder / "gates.csv").read_text()
    assert results.undo("tube2").counts == before["tube2"]


def test_edits_follow_a_cohort_whose_gates_are_added_renamed_and_deleted(results):
    before = {name: results.result(name).counts["T",] for name in results.records}
    mudflow.add_gates(results, "tube1", {("T", "Bright"): tubes.t_gate(27_000)})
    mudflow.rename_population(results, "T", "T cells", reviewer="AB")
    mudflow.rename_population(results, "B", None, reviewer="AB")
    assert list(results.model.tree) == [("T cells",), ("T cells", "Bright")]
    assert {name: results.result(name).counts["T cells",] for name in before} == before
    bright = tubes.signals(seed=3)[0][:, 0] > 27_000
    assert np.array_equal(results.result("tube3").mask("Bright"), bright)
    assert results.undo("tube1").counts["T cells",] > 1.8 * before["tube1"]


def test_a_name_that_a_sibling_has_is_refused_and_nothing_changes(results):
    with pytest.raises(mudflow.MudflowError, match="here already"):
        mudflow.rename_population(results, "T", "b")
    assert len(results.history("tube1").acts) == 1
