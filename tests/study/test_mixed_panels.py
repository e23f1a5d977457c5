"""Samples that were not all stained alike."""

import re

import numpy as np
import pandas as pd
import pytest
from support import tubes
from support.gate_files import range_gate, scale, workspace_sample, write_tube, write_workspace

import mudflow
from mudflow.core.errors import ChannelError, InputError
from mudflow.formats.panel_file import read_panel
from mudflow.model.inputs import Input, shared_view
from mudflow.plots.rendering import gating_views
from mudflow.study.sources import Source

FULL = {"A-A": "CD19", "B-A": "CD3", "C-A": "CD4"}
# No CD19, CD4 on another detector, and CD45 where CD4 was.
OTHER = {"B-A": "CD3", "C-A": "CD45", "D-A": "CD4"}
KINDS = np.arange(2000) % 4
POSITIVE = {"CD19": KINDS == 0, "CD3": KINDS > 1, "CD4": KINDS == 3, "CD45": KINDS >= 0}
EXPORTS = ["flowjo", "flowjo-polygons", "gatingml", "fcs", "csv", "xlsx"]
T, CD4 = ("non-B", "T"), ("non-B", "T", "CD4")


def tube(path, stains, *, named=True):
    random = np.random.default_rng(list(path.name.encode()))
    columns = {
        detector: random.normal(0, 80, len(KINDS))
        + 9000 * POSITIVE.get(marker.split("-")[0], KINDS == 1)
        for detector, marker in stains.items()
    }
    markers = {f"$P{n}S": marker for n, marker in enumerate(stains.values(), 1) if named}
    return write_tube(path, columns, markers)


def study_of(folder, *panels, unnamed=(), **options):
    entries = []
    for number, stains in enumerate(panels):
        on = {marker.split("-")[0]: detector for detector, marker in stains.items()}
        gates = [range_gate("T", on["CD3"], 2000, below=[range_gate("CD4", on["CD4"], 2000)])]
        if "CD19" in on:
            gates = [
                range_gate("B", on["CD19"], 2000),
                range_gate("non-B", on["CD19"], None, 2000, below=gates),
            ]
        keywords = tube(folder / f"{number}.fcs", stains, named=number not in unnamed)
        scales = [scale("logicle", name, T=262144, W=0.5, M=4.5, A=0) for name in stains]
        entries.append(
            workspace_sample(f"{number}.fcs", keywords, gates, number=number, scales=scales)
        )
    return mudflow.read_study(write_workspace(folder / "w.wsp", *entries), **options)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    study = study_of(folder, OTHER, FULL, FULL, FULL, unnamed=[1])
    return folder, study, mudflow.train(study, check=False)


def test_the_samples_share_one_tree_and_a_skipped_gate_is_unknown(mixed):
    _, study, model = mixed
    assert set(study.tree) == {("B",), ("non-B",), T, CD4}
    manual = study.membership(study.samples[0])
    assert set(manual.unavailable) == {("B",), ("non-B",)}
    assert np.array_equal(manual.masks[CD4], POSITIVE["CD4"])
    assert {each.path: each.training_events for each in model.populations}[T] == 4000


@pytest.mark.parametrize("method", ["auto", "lda", "template"])
def test_a_sample_loses_only_the_gates_whose_stain_it_lacks(mixed, method):
    folder, study, _ = mixed
    result = mudflow.train(study, method, check=False).gate(folder / "0.fcs")
    assert result.counts == {(): 2000, T: 1000, CD4: 500}
    assert result.statistics["count"].isna().sum() == 2
    assert set(result.population) == {"ungated", "non-B/T", "non-B/T/CD4"}
    with pytest.raises(InputError, match="B is not available"):
        result.mask("B")


@pytest.mark.parametrize("name", ["1.fcs", "2.fcs"])
def test_a_whole_panel_gets_every_gate_with_or_without_marker_names(mixed, name):
    folder, _, model = mixed
    expected = {(): 2000, ("B",): 500, ("non-B",): 1500, T: 1000, CD4: 500}
    assert model.gate(folder / name).counts == expected


def test_a_gate_is_skipped_only_if_the_lab_skipped_it(tmp_path):
    model = mudflow.train(study_of(tmp_path, FULL))
    tube(tmp_path / "no_cd4.fcs", {"A-A": "CD19", "B-A": "CD3"})
    result = model.gate(tmp_path / "no_cd4.fcs")
    assert result.counts == {(): 2000, ("B",): 500, ("non-B",): 1500, T: 1000}
    assert "lacks CD4 (C-A). Not available: non-B/T/CD4" in result.notes[0]
    tube(tmp_path / "no_cd19.fcs", OTHER)
    with pytest.raises(ChannelError, match=r"CD19 \(A-A\) is missing"):
        model.gate(tmp_path / "no_cd19.fcs")


def test_another_stain_in_a_gated_ones_place_has_to_be_confirmed(mixed, tmp_path):
    tube(path := tmp_path / "a.fcs", FULL | {"C-A": "CD56"})
    with pytest.raises(ChannelError, match="C-A carries CD56, not CD4"):
        mixed[2].gate(path)
    panel = pd.DataFrame({"channel": ["C-A"], "marker": ["CD56"]})
    assert [*mixed[2].gate(path, panel=panel).membership.unavailable] == [CD4]


def test_a_stain_that_shares_its_detector_in_some_samples_is_one_stain(tmp_path):
    model = mudflow.train(study_of(tmp_path, FULL, FULL | {"C-A": "CD4-IgM"}), check=False)
    assert model.gate(tmp_path / "1.fcs").counts[CD4] == 500


def test_a_result_folder_keeps_a_panel_and_reopens_a_sample_that_lacks_a_stain(mixed, tmp_path):
    folder, _, model = mixed
    tube(tmp_path / "new.fcs", OTHER, named=False)
    (tmp_path / "p.csv").write_text("channel,marker\nC-A,CD45\nD-A,CD4\n")
    mudflow.gate_files(model, folder / "2.fcs", tmp_path / "r", report=False)
    run = mudflow.gate_files(model, tmp_path / "new.fcs", tmp_path / "r", panel=tmp_path / "p.csv")
    assert not run.failures
    run = mudflow.gate_files(model, None, tmp_path / "r", report=False, export=EXPORTS)
    assert (run.reused, run.failures) == (2, {})
    table = pd.read_csv(tmp_path / "r/statistics.csv").set_index(["population", "sample"])["count"]
    assert table["non-B/T/CD4"].tolist() == [500, 500]
    assert table["B"].isna().to_dict() == {"2": False, "new": True}


def test_a_manual_gate_stays_on_its_detector_though_the_model_has_another_stain_there(
    mixed, tmp_path
):
    on_cd45 = [range_gate("T", "C-A", 2000)]
    scales = [scale("logicle", "C-A", T=262144, W=0.5, M=4.5, A=0)]
    entry = workspace_sample("a.fcs", tube(tmp_path / "a.fcs", OTHER), on_cd45, scales=scales)
    [each] = mudflow.read_study(write_workspace(tmp_path / "w.wsp", entry)).samples
    result = mixed[2].gate(each.source, keep_manual=True)
    assert result.counts[T] == 2000
    assert result.with_gates({"T": result.gates[T]}).counts[T] == 2000
    assert gating_views(result)[0].title == "All events"


def test_discovery_leaves_out_a_stain_that_some_samples_lack_or_that_is_ignored(mixed):
    folder, _, model = mixed
    inputs = [Input(Source.of(folder / name), {}) for name in ("2.fcs", "0.fcs")]
    assert {channel.marker for channel in shared_view(model, inputs).channels} == {"CD3", "CD4"}
    panel = read_panel(pd.DataFrame({"channel": ["CD4"], "role": ["ignore"]}))
    view = shared_view(model, [Input(inputs[1].source, {"panel": panel})])
    assert {channel.marker for channel in view.channels} == {"CD3", "CD45"}


def test_all_fourteen_tissues_train_together_and_are_gated(shared_data):
    study = mudflow.read_study(shared_data / "placement/tissues/workspace.wsp")
    model = mudflow.train(study, check=False)
    assert len(study.samples) == 14
    for each in study.samples[-5:]:
        result, manual = model.gate(each.source), study.membership(each).masks
        lacks_cd19 = each.name.startswith(("390", "403"))
        assert (("B cells",) in result.membership.unavailable) == lacks_cd19
        cd4 = "non-B", "T cells", "CD4"
        assert result.counts[cd4] == pytest.approx(manual[cd4].sum(), rel=0.05, abs=10)


def test_a_sample_that_the_others_model_cannot_gate_costs_no_other_its_score(tmp_path):
    samples = [tubes.tube(seed=n, events=600) for n in range(5)]
    samples[4] = tubes.tube(seed=4, events=600, markers=("CD14", "CD19"))
    gates = [tubes.GATES] * 5
    gates[4] = {("Monocytes",): tubes.GATES["T",]}
    study = mudflow.read_study(tubes.workspace(tmp_path, samples, gates=gates))
    found = mudflow.evaluate(study, methods=["template"], folds=2, examples=False)
    assert set(found.scores.query("scored")["sample"]) == {"tube0", "tube1", "tube2", "tube3"}
    assert re.search(r"Not scored at all, .*: tube4\. .*CD3", " ".join(str(found).split()))
    checked = mudflow.train(study, "template")
    assert {each.path: each.held_out_f1 for each in checked.populations}["T",] > 0.99
