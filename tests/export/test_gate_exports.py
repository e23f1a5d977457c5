"""`gatingml` and `flowjo-polygons` hold the result's own gates."""

from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest
from support.exports import (
    automatic,
    counts_of,
    export,
    exporter_of,
    flowkit_gatingml_counts,
    manual,
    own_counts,
    own_gatingml_masks,
    own_masks,
)
from support.recount import flowkit_results
from support.tubes import CD3, GATES, TIME, box, clogged, tube, workspace

import mudflow
from mudflow.core.sample import Spillover
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.gates.apply import apply_gating
from mudflow.gates.geometry import moved
from mudflow.gates.shapes import Rectangle
from mudflow.simulate.manual_gates import draw_gates
from mudflow.study.inspection import inspect_files

KINDS = "gatingml,flowjo-polygons"


def check_recounts(folder, result):
    """Our reader finds the very events, and FlowKit the counts to within two."""
    masks, file = dict(result.membership.masks), result.sample.path
    if result.steady_gate:
        masks = {("Steady", *path): mask for path, mask in {(): result.analysed, **masks}.items()}
    xml = folder / "gatingml" / f"{result.name}.xml"
    np.testing.assert_equal(dict(own_gatingml_masks(xml, result.sample)), masks)
    assert flowkit_gatingml_counts(xml, file) == pytest.approx(counts_of(masks), abs=2)
    ((wsp, entry, sample),) = [
        (wsp, entry, sample)
        for wsp in (folder / "flowjo-polygons").glob("*.wsp")
        for entry, sample in locate_samples(read_workspace(wsp)).found
        if sample.path.samefile(file)
    ]
    np.testing.assert_equal(automatic(apply_gating(sample, entry.gating).masks), masks)
    peer = flowkit_results(wsp, {entry.name: file})[entry.name]
    counts = {p: peer.get_gate_count(p[-1], ("root", *p[:-1])) for p in entry.gating.definitions}
    assert automatic(counts) == pytest.approx(counts_of(masks), abs=2)
    return automatic(entry.gating.definitions)


def test_long_names_get_files_that_fit_a_windows_path(tmp_path, two_colours, monkeypatch):
    monkeypatch.setattr("mudflow.core.files._LONGEST_PATH", longest := len(str(tmp_path)) + 80)
    names = [f"{'a' * 33}{n}{'z' * 33}" for n in range(2)]
    for seed, name in enumerate(names):
        write_fcs(tmp_path / "in" / f"{name}.fcs", tube(seed=seed, events=300))
    kinds = "gatingml,flowjo,flowjo-csv,fcs,csv"
    results, exporter = export(tmp_path / "out", kinds, two_colours, [tmp_path / "in"])
    assert [len(exporter.files_of(name)) for name in names] == [5, 5]
    assert max(len(str(path)) for path in (tmp_path / "out").rglob("*")) <= longest
    monkeypatch.undo()
    found, _ = inspect_files([tmp_path / "in"], gates=tmp_path / "out" / "gatingml")
    assert [{c.path: c.count for c in each.counts} for each in found] == [
        counts_of(result.membership.masks) for result in results
    ]


def test_placed_gates_are_written_as_they_are(tmp_path, study, placing):
    inputs = [study.workspace, study.training_files[0], study.new_files[0]]
    results, exporter = export(tmp_path, KINDS, placing, inputs)
    assert set(exporter.agreement.values()) == {1}
    for result in results:
        written = check_recounts(tmp_path, result)
        assert len(result.gates) > 20
        assert all(type(written[p].shape) is type(g.shape) for p, g in result.gates.items())


@pytest.mark.parametrize(
    "top",
    [None, box((TIME, 0.05, None)), box((TIME, 0.05, None), (CD3, 0.2, 2))],
    ids=["dropped", "range", "with another axis"],
)
def test_the_stretches_that_time_gates_cut_stay_cut(tmp_path, top):
    gates = {("Time",): top} | {("Time", *p): g for p, g in GATES.items()} if top else GATES
    study = mudflow.read_study(workspace(tmp_path / "in", [tube(seed=1)], gates=[gates]))
    file = write_fcs(tmp_path / "clogged.fcs", clogged((20, 30), (60, 66))[0]).path
    options = {"export": [KINDS], "report": False, "drop_unsteady": True}
    mudflow.gate_files(mudflow.train(study, check=False), file, tmp_path / "r", **options)
    result = mudflow.open_results(tmp_path / "r").result("clogged")
    assert result.percent_cut > 5
    check_recounts(tmp_path / "r", result)


def test_an_edited_gate_reaches_the_exports_and_so_does_its_undoing(tmp_path, study, placing):
    mudflow.gate_files(placing, study.new_files[0], tmp_path, export=[KINDS], report=False)
    results = mudflow.open_results(tmp_path)
    before = results.result("donor_03")
    gate = before.gates["Lymphocytes"]
    shifted = msgspec.structs.replace(gate, shape=moved(gate.shape, np.ones(2), np.full(2, 0.04)))
    results.set_gate("donor_03", "Lymphocytes", shifted, reviewer="AB")
    edited = results.result("donor_03")
    assert edited.mask("T cells").sum() < before.mask("T cells").sum() - 20
    assert results.outdated_exports == ["flowjo-polygons", "gatingml"]
    results.export(KINDS)
    check_recounts(tmp_path, edited)
    results.undo("donor_03")
    results.export(KINDS)
    check_recounts(tmp_path, before)


def test_only_a_population_with_corrected_rows_is_fitted(tmp_path, study, placing):
    mudflow.gate_files(placing, study.new_files[0], tmp_path, report=False)
    results = mudflow.open_results(tmp_path)
    before = results.result("donor_03")
    results.export(KINDS)
    check_recounts(tmp_path, before)
    results.correct(
        "donor_03", np.flatnonzero(before.mask("NK cells"))[::2], "NK cells", remove=True
    )
    results.export(KINDS)
    for kind in KINDS.split(","):
        table = pd.read_csv(tmp_path / kind / "agreement.csv").set_index("population")
        (inexact,) = table.index[table["f1"] < 1]
        assert inexact.endswith("/NK cells")
        assert table.loc[inexact, "count"] == before.mask("NK cells").sum() // 2


def test_a_classifiers_populations_get_fitted_gates(tmp_path, table, table_model):
    (result,), _ = export(tmp_path, "gatingml", table_model, table)
    masks = own_gatingml_masks(tmp_path / "gatingml" / "=cells.xml", result.sample)
    assert counts_of(result.membership.masks).items() <= counts_of(masks).items()
    assert set(pd.read_csv(tmp_path / "gatingml" / "agreement.csv")["f1"]) == {1}


def test_a_sample_gated_with_another_matrix_leaves_the_labs_workspace(tmp_path, study, placing):
    own = mudflow.read(study.training_files[0]).spillover
    rows = 1.2 * np.array(own.coefficients) - 0.2 * np.eye(len(own.dyes))
    matrix = Spillover(own.dyes, own.detectors, tuple(map(tuple, rows.tolist())))
    inputs = [study.workspace, study.training_files[0]]
    mudflow.gate_files(placing, inputs, tmp_path, compensation=matrix, export=[KINDS], report=False)
    check_recounts(tmp_path, mudflow.open_results(tmp_path).result("donor_01"))


def test_labels_stay_exact_when_an_edited_gate_overlaps_its_neighbour(tmp_path, study, placing):
    result = placing.gate(study.new_files[0])
    wider = {
        path: msgspec.structs.replace(gate, shape=Rectangle((None,), (None,)))
        for path, gate in result.gates.items()
        if path[-2:] == ("CD4 T cells", "Naive")
    }
    edited, exporter = result.with_gates(wider), exporter_of(tmp_path, "flowjo", placing)
    assert (edited.mask("CD4 T cells/Naive") & edited.mask("CD4 T cells/Memory")).any()
    exporter.add(edited)
    (masks,) = own_masks(exporter.finish()[0]).values()
    np.testing.assert_equal(automatic(masks), dict(edited.membership.masks))


def test_gates_fit_a_file_with_gains(tmp_path, study, placing):
    """FlowJo plots stored values, which a gain multiplies."""
    sample = mudflow.read(study.new_files[0])
    gains = {f"$P{n}G": str(n / 2) for n in range(1, 12)}
    gained = write_fcs(tmp_path / "a.fcs", replace(sample, keywords={**sample.keywords, **gains}))
    writer, gating = WorkspaceWriter(tmp_path / "g.wsp"), draw_gates(3, events=6_000)
    writer.add_sample(gained, gating)
    drawn = counts_of(apply_gating(sample, gating).masks)
    assert own_counts(writer.save())["a.fcs"] == pytest.approx(drawn, abs=1)
    (result,), _ = export(tmp_path / "r", "flowjo,flowjo-polygons", placing, writer.path)
    for kind in ("flowjo", "flowjo-polygons"):
        (counts,) = own_counts(tmp_path / "r" / kind / "g.wsp").values()
        assert automatic(counts) == counts_of(result.membership.masks)
        assert manual(counts) == pytest.approx(drawn, abs=1)


@pytest.mark.parametrize(
    "name",
    ["placement/hipc", "placement/tissues", "studies/spectral", "studies/covid", "studies/mouse"],
)
def test_public_studies_are_recounted(tmp_path, shared_data, name):
    (wsp,) = (shared_data / name).glob("*.wsp")
    files = [sample.path for _, sample in locate_samples(read_workspace(wsp)).found]
    model = mudflow.train(mudflow.read_study([wsp, files[0]]), check=False)
    (result,), _ = export(tmp_path, KINDS, model, [wsp, files[:2][-1]])
    check_recounts(tmp_path, result)
