"""AnnData from results, and the figures that go with it."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from support import tubes

import mudflow
from mudflow.formats.fcs_write import write_fcs
from mudflow.model import annotated
from mudflow.plots.style import colour


@pytest.fixture(scope="module")
def adata(experiment):
    return experiment.to_anndata(events=100)


def test_a_folder_is_one_anndata_with_its_sheet_and_its_counts(experiment):
    whole = experiment.to_anndata(umap=False)
    assert whole.obs_names.is_unique
    assert not whole.obsm
    counts = experiment.statistics.query("population == 'B'").groupby("group")["count"].sum()
    assert whole.obs.groupby("group", observed=True)["B"].sum().to_dict() == counts.to_dict()


def test_events_past_the_limit_lie_with_their_own_kind(experiment, monkeypatch):
    monkeypatch.setattr(annotated, "MOST_EMBEDDED", 300)
    one = experiment.result("ann_drug").to_anndata()
    plane, kinds = one.obsm["X_umap"], one.obs["population"].to_numpy()
    names = np.unique(kinds)
    centres = np.array([np.median(plane[kinds == name], axis=0) for name in names])
    nearest = np.linalg.norm(plane[:, None] - centres, axis=2).argmin(axis=1)
    assert (names[nearest] == kinds).mean() > 0.95


def test_a_discovery_and_its_folder_keep_their_embedding_and_findings_are_compared(tmp_path):
    gates = {("T",): tubes.GATES["T",]}
    model = mudflow.train(
        mudflow.read_study(tubes.workspace(tmp_path, [tubes.tube()], gates=gates)),
        "template",
        check=False,
    )
    files = [tmp_path / "new" / f"tube{seed}.fcs" for seed in (0, 2, 4, 6)]
    for seed, file in zip((0, 2, 4, 6), files, strict=True):
        write_fcs(file, tubes.tube(0.0, seed=seed))
    found = model.discover(files, max_events=1500)
    found.save(tmp_path / "found", report=False)
    direct, stored = found.to_anndata(), mudflow.open_results(tmp_path / "found").to_anndata()
    for each in (direct, stored):
        assert np.array_equal(each.obsm["X_umap"], found.to_frame()[["umap_1", "umap_2"]])
        assert each.obs["status"].tolist() == found.to_frame()["status"].tolist()
    sheet = pd.DataFrame({"arm": list("aabb")}, list(found.samples))
    table = mudflow.compare(tmp_path / "found", "arm", samples=sheet).table.set_index("measure")
    finding = table[table.population.str.contains("Finding.*CD19\\+")]
    truth = 100 * np.mean([tubes.signals(seed=seed)[1] == 1 for seed in (4, 6)])
    assert finding.group_median["percent_of_parent"] == pytest.approx(truth, abs=0.3)
    assert finding.group_median["median CD19 (PE-A)"] == pytest.approx(20_000, rel=0.1)


def test_histograms_put_the_treated_samples_higher(experiment):
    axes = mudflow.figures.histogram(experiment.each_result(), "CD3", parent="T", by="group").axes[
        0
    ]
    curves = [line for line in axes.lines if line.get_linestyle() == "-"]
    modes = [line.get_xdata()[line.get_ydata().argmax()] for line in curves]
    assert [text.get_text() for text in axes.get_legend().texts] == ["drug", "vehicle"]
    assert min(modes[:4]) > max(modes[4:])


def test_an_overlay_has_each_samples_events_in_its_colour(experiment):
    results = [experiment.result(name) for name in ("ann_vehicle", "ann_drug")]
    (dots,) = mudflow.figures.overlay(results, "CD3", "CD19", parent="B").axes[0].collections
    shades = list(map(to_hex, dots.get_facecolors()))
    assert [shades.count(colour(at)) for at in (0, 1)] == [r.mask("B").sum() for r in results]


def test_a_umap_is_split_by_group_on_one_colour_scale(adata):
    plots = mudflow.figures.umap(adata, "CD3", split="group").axes
    assert [axes.get_title("left") for axes in plots] == ["CD3: drug", "CD3: vehicle"]
    drug, vehicle = (axes.collections[0] for axes in plots)
    assert drug.get_clim() == vehicle.get_clim()
    own = adata[adata.obs["group"] == "drug", "CD3"].layers["scaled"]
    assert sorted(drug.get_array()) == sorted(own.ravel())
    with pytest.raises(mudflow.InputError, match="Markers: CD3, CD19"):
        mudflow.figures.umap(adata, "CD4")
