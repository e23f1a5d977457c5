"""Edits that are shapes."""

import shutil

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from support import tubes
from support.mixtures import f1
from support.pages import parsed, text
from support.recount import held_by

import mudflow
from mudflow.core.errors import InputError
from mudflow.formats.fcs_write import write_fcs
from mudflow.gates.geometry import moved
from mudflow.preprocess.axes import Axis
from mudflow.simulate.lst import write_lst_study

NAME, OTHER = "donor_05", "donor_06"


@pytest.fixture(scope="module")
def gated(demo, demo_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    mudflow.gate_files(demo_model, demo.new_files, folder, report=False)
    return folder


@pytest.fixture
def results(gated, tmp_path):
    return mudflow.open_results(shutil.copytree(gated, tmp_path / "out"))


def shifted(gate, by):
    size = len(gate.axes)
    return replace(gate, shape=moved(gate.shape, np.ones(size), np.full(size, by)))


def assert_exact(result):
    for path, gate in result.gates.items():
        assert np.array_equal(result.mask(path), held_by(gate, result, path)), path


def sources(results, name=NAME):
    table = pd.read_csv(results.folder / "gates.csv").query("sample == @name")
    return dict(zip(table.population.str.rpartition("/")[2], table.source, strict=True))


def test_a_set_gate_is_recounted_respected_and_restored(results):
    before = results.result(NAME)
    child, parent = (shifted(before.gates[name], 0.1) for name in ("CD4 T cells", "T cells"))
    results.set_gate([NAME, OTHER], "CD4 T cells", child, reviewer="AB")
    once = results.result(NAME)
    assert once.mask("CD4 T cells/Naive").sum() != before.mask("CD4 T cells/Naive").sum()
    results.set_gate(NAME, "T cells", parent)
    results.approve(NAME, "AB")
    after = mudflow.open_results(results.folder).result(NAME)
    path = after.tree.find
    assert dict(after.gates) == {
        **before.gates,
        path("CD4 T cells"): child,
        path("T cells"): parent,
    }
    assert_exact(after)
    assert results.result(OTHER).gates["CD4 T cells"] == child
    assert [k for k, v in sources(results).items() if v != "placed"] == ["T cells", "CD4 T cells"]
    assert results.gates.query("population != 'Time'").doubt.between(0, 1).all()
    assert results.result(NAME, corrected=False).gates == before.gates
    assert "Gate set for Time/" in text(parsed(results.write_report()))

    assert results.undo(NAME).counts == once.counts
    assert results.redo(NAME).counts == after.counts
    results.set_gates(NAME, {"T cells": None, "CD4 T cells": None})
    assert results.result(NAME).counts == before.counts
    assert set(sources(results).values()) == {"placed"}
    assert results.undo(NAME).counts == after.counts


def test_row_edits_go_on_top_of_the_samples_own_gates(results):
    before = results.result(NAME)
    naive = shifted(before.gates["CD4 T cells/Naive"], 0.15)
    results.set_gate(NAME, "CD4 T cells/Naive", naive)
    rows = np.flatnonzero(before.mask("CD8 T cells"))[:200]
    results.correct(NAME, rows, "CD4 T cells")
    results.set_gate(NAME, "Lymphocytes", shifted(before.gates["Lymphocytes"], 0.01))
    after = results.result(NAME)
    assert after.mask("CD4 T cells")[rows].all()
    assert after.gates["CD4 T cells/Naive"] == naive
    assert "CD4 T cells" not in after.gates
    assert sources(results)["CD4 T cells"] == "edited"
    assert_exact(after)

    results.set_gate(NAME, "CD4 T cells", before.gates["CD4 T cells"])
    assert not results.result(NAME).mask("CD4 T cells")[rows].any()
    assert results.undo(NAME).counts == after.counts


def test_a_gate_that_cannot_be_set_changes_no_sample(results):
    gate = results.result(NAME).gates["T cells"]
    astray = replace(gate, axes=tuple(Axis("Nothing-A") for _ in gate.axes))
    for samples, population, shape, message in [
        ([NAME, "nobody"], "T cells", gate, "no sample 'nobody'"),
        (NAME, "CD4 T cells/IFNg+ and TNFa+", gate, "Boolean"),
        (NAME, "T cells", gate.shape, "Expected a gate"),
        (NAME, "T cells", astray, "Nothing-A"),
    ]:
        with pytest.raises(InputError, match=message):
            results.set_gate(samples, population, shape)
    assert results.history(NAME).acts == []


def test_it_waits_out_a_model_that_lacks_its_population(small_model, files, tmp_path):
    only_b = tubes.workspace(tmp_path / "lab", [tubes.tube()], gates={("B",): tubes.GATES["B",]})
    classifier = mudflow.train(
        mudflow.read_study(tubes.workspace(tmp_path / "lda", [tubes.tube()])), "lda"
    )
    mudflow.gate_files(small_model, files[0], tmp_path / "out", report=False)
    results = mudflow.open_results(tmp_path / "out")
    results.set_gate("t1", "T", tubes.t_gate(20_000))
    count = results.result("t1").counts["T",]
    run = mudflow.gate_files(
        mudflow.train(mudflow.read_study(only_b)), None, results.folder, report=False
    )
    assert "set for T is not applied" in run.notes[-1]
    mudflow.gate_files(classifier, None, results.folder, report=False)
    assert results.result("t1").counts["T",] == count
    taught = mudflow.retrain(classifier, results.folder).gate(files[1])
    assert f1(held_by(tubes.t_gate(20_000), taught, ("T",)), taught.mask("T")) > 0.95


def test_a_folder_remembers_to_keep_manual_gates(small_model, other_model, files, tmp_path):
    own = {("T",): tubes.t_gate(25_000)}
    workspace = tubes.workspace(tmp_path / "lab", [tubes.tube(seed=9)], gates=own)
    mudflow.gate_files(small_model, workspace, tmp_path / "out", keep_manual=True, report=False)
    workspace.unlink()
    mudflow.gate_files(other_model, files[0], tmp_path / "out", report=False)
    results = mudflow.open_results(tmp_path / "out")
    assert sources(results, "tube9") == {"T": "manual", "B": "placed"}
    assert sources(results, "t1") == {"T": "placed", "B": "placed"}
    result = results.result("tube9")
    assert f1(held_by(own["T",], result, ("T",)), result.mask("T")) > 0.999
    mudflow.gate_files(None, None, results.folder, keep_manual=False, report=False)
    assert sources(results, "tube9")["T"] == "placed"


def test_retraining_places_gates_as_they_were_set_or_approved(small_model, other_model, tmp_path):
    model, wanted = mudflow.load_model(small_model), tubes.t_gate(20_000)
    files = [write_fcs(tmp_path / f"t{n}.fcs", tubes.tube(seed=n)).path for n in range(1, 6)]
    for folder, gating in (("set", small_model), ("approved", other_model)):
        names = mudflow.gate_files(gating, files[1:], tmp_path / folder, report=False).names
        results = mudflow.open_results(tmp_path / folder)
        if folder == "set":
            results.set_gate(names, "T", wanted)
        for name in names if folder == "approved" else ():
            results.approve(name, "AB")
        before, after = model.gate(files[0]), mudflow.retrain(model, results.folder).gate(files[0])
        then, now = (each.gates["T"].shape.low[0] for each in (before, after))
        # Four of the five examples have the edge there.
        assert 0.7 < (now - then) / (wanted.shape.low[0] - then) <= 1
        assert np.array_equal(held_by(after.gates["T"], after, ("T",)), after.mask("T"))


def test_light_chains_are_called_again_unless_their_own_gate_is_set(tmp_path):
    study = write_lst_study(tmp_path / "lst", events=12_000)
    model = mudflow.train(mudflow.read_study(study.workspace), "template", check=False)
    run = mudflow.gate_files(model, study.new_files, tmp_path / "out", assay="lst", report=False)
    results = mudflow.open_results(tmp_path / "out")
    kappa = next(path for path in model.tree if "kappa" in path[-1].lower())
    plain = {file.stem: model.gate(file) for file in study.new_files}
    name = next(n for n in run.names if results.result(n).counts[kappa] != plain[n].counts[kappa])
    called, above = results.result(name).counts, kappa[:-2]
    results.set_gate(name, above, plain[name].gates[above])
    assert results.result(name).counts == called
    results.set_gate(name, kappa, plain[name].gates[kappa])
    assert results.result(name).counts[kappa] == plain[name].counts[kappa]
