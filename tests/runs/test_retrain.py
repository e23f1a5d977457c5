import numpy as np
import pytest
from support.mixtures import MARKERS, f1, table, trained, unlabelled
from typer.testing import CliRunner

import mudflow
from mudflow.cli import build_app
from mudflow.core.errors import InputError

SIZES = {"T": 900, "B": 500, "Mono": 300}


def gated(model, file, folder):
    mudflow.gate_files(model, file, folder, report=False)
    return mudflow.open_results(folder)


def marker(result, name):
    panel = result.model.panel
    axis = next(axis for axis in panel.axes if panel.channel_of(axis).marker == name)
    return result.prepared.projection((axis,)).scaled(result.sample.to_numpy())[0]


@pytest.mark.parametrize("method", ["auto", "template"])
def test_a_corrected_gate_leaves_its_drawn_shape(demo, demo_model, tmp_path, method):
    model = demo_model
    if method == "template":
        model = mudflow.train(mudflow.read_study(demo.workspace), method, check=False)
    first, second = demo.new_files
    results = gated(model, first, tmp_path / "results")

    def dim(result):
        values = marker(result, "HLA-DR")
        return result.mask("Monocytes") & (values < 0.6)

    results.correct(first.stem, dim(results.result(first.stem)), "Monocytes", remove=True)
    model.save(path := tmp_path / "lab.mudflow")
    command = ["train", "--from", path, "--add", results.folder, "-o", path]
    done = CliRunner().invoke(build_app(), list(map(str, command)), catch_exceptions=False)
    assert "also gates on HLA-DR" in " ".join(done.output.split())

    before, after = model.gate(second), mudflow.load_model(path).gate(second)
    truth = before.mask("Monocytes") & ~dim(before)
    assert f1(truth, before.mask("Monocytes")) < 0.96
    assert f1(truth, after.mask("Monocytes")) > 0.99
    for other in model.tree:
        assert other[-1] == "Monocytes" or np.array_equal(before.mask(other), after.mask(other))


@pytest.fixture
def lab(tmp_path):
    model = trained(tmp_path / "training", table(0, **SIZES), channels=MARKERS[:3])
    events = table(1, **SIZES, Treg=150, NK=100)
    unlabelled(events).to_parquet(tmp_path / "tube.parquet")
    return model, events.label.to_numpy(), gated(model, tmp_path / "tube.parquet", tmp_path / "out")


def test_corrections_of_labels_add_up(lab, tmp_path):
    model, labels, results = lab
    results.correct("tube", labels == "Treg", "ungated")
    once = mudflow.retrain(model, results.folder)
    results.correct("tube", labels == "NK", "Mono")
    mudflow.retrain(once, results.folder).save(tmp_path / "twice.mudflow")
    later = table(2, **SIZES, Treg=150, NK=100)
    found = mudflow.load_model(tmp_path / "twice.mudflow").gate(unlabelled(later)).population
    wanted = later.label.replace({"Treg": "ungated", "NK": "Mono"})
    assert (model.gate(unlabelled(later)).population == wanted).mean() < 0.9
    assert (found == wanted).mean() > 0.99


def test_what_cannot_be_learned_is_explained(lab, demo_model):
    model, labels, results = lab
    with pytest.raises(InputError, match="no corrections to learn"):
        mudflow.retrain(model, results.folder)
    for count, message in ((3, "needs 5 events"), (200, "no channel sets"), (650, "no channel")):
        results.correct("tube", np.flatnonzero(labels == "T")[:count], "B")
        with pytest.raises(InputError, match=message):
            mudflow.retrain(model, results.folder)
    with pytest.raises(InputError, match="put into B, which this model does not gate"):
        mudflow.retrain(demo_model, results.folder)
