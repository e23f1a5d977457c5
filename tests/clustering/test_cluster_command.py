import json

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from support import mixtures
from support.pages import parsed, table_rows, text
from support.training import clouds
from typer.testing import CliRunner

import mudflow
from mudflow import MudflowError
from mudflow.cli import build_app
from mudflow.clustering import pipeline
from mudflow.clustering.partition import Partition
from mudflow.core.parallel import limited_threads
from mudflow.export import EXPORTS
from mudflow.simulate import simulate_tube

MARKERS = ["CD3", "<b>CD4", "CD8", "CD19"]


def tube(seed, count=900):
    found = clouds(count, distance=10, seed=seed)
    return pd.DataFrame(found.features, columns=MARKERS), found.labels


def run(*words, exit_code=0):
    done = CliRunner().invoke(build_app(), list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == exit_code, done.output
    return done.output


def test_samples_share_clusters_even_where_most_events_were_only_placed():
    (first, ours), (second, theirs) = tube(0, 3_000), tube(1, 200)
    second = second[MARKERS[::-1]].copy()
    second.loc[5, "CD8"] = np.nan
    found = mudflow.cluster([first, second], clusters=3, scale="none", max_events=1_000)
    assert [len(each.drawn) for each in found.members] == [800, 199]
    assert "999 of the 3,200 events" in " ".join(found.notes)
    events = found.to_frame()
    missing = events.iloc[3_005]
    assert (missing["cluster"], missing["population"]) == (0, "unassigned")
    truth = np.delete(np.concatenate([ours, theirs]), 3_005)
    assert adjusted_rand_score(truth, np.delete(events["cluster"], 3_005)) == 1
    table = found.table()
    assert sorted(table["events in sample"]) == sorted(np.bincount(ours))
    assert {words.split()[0] for words in table["phenotype"]} == {f"{m}+" for m in MARKERS[:3]}


def test_time_row_numbers_heights_and_linear_scatter_do_not_decide():
    events, truth = tube(0)
    noise = np.random.default_rng(0).normal(100_000, 10_000, len(events))
    events = events.assign(Time=np.arange(900.0), Event=np.arange(900), **{"FSC-A": noise})
    events["CD3-A"], events["CD3-H"] = events.pop("CD3"), noise / 10_000
    events["barcode"] = events.index % 2 * 50
    found = mudflow.cluster(
        anndata.AnnData(events.astype("f4").rename(str)), "ward", clusters=3, scale="none"
    )
    assert [channel.detector for channel in found.reader.channels] == [
        *MARKERS[1:],
        "FSC-A",
        "CD3-A",
    ]
    assert adjusted_rand_score(truth, found.result().cluster) == 1


def test_raw_events_are_compensated_and_scaled():
    simulated = simulate_tube(events=4_000)

    numbers = mudflow.cluster(simulated.sample, clusters=20).result().cluster
    b_cells = simulated.of_type("B")
    best = numbers == np.bincount(numbers[b_cells]).argmax()
    assert 2 * (best & b_cells).sum() / (best.sum() + b_cells.sum()) > 0.8
    result = mudflow.cluster(simulated.sample, channels=["CD3", "CD19"]).result()
    assert result.spillover == simulated.sample.spillover
    assert all(axis.compensated for axes in result.plot_axes.values() for axis in axes)


def test_a_workspace_gives_the_root_and_the_scales_and_every_export_holds_the_clusters(
    demo, tmp_path
):
    study = mudflow.read_study(demo.workspace)
    gated, root = study.samples[0], study.tree.find("CD4 T cells")
    inputs = demo.workspace, gated.source.path
    options = "--root", "CD4 T cells", "--clusters", 3, "--no-report"
    run("cluster", *inputs, *options, "--export", ",".join(EXPORTS), "-o", tmp_path)
    events = pd.read_parquet(tmp_path / "events" / f"{gated.name}.parquet")
    np.testing.assert_array_equal(events["cluster"] > 0, gated.labelled().masks[root])
    sizes = events["cluster"].value_counts()[[1, 2, 3]].tolist()
    statistics = pd.read_csv(tmp_path / "statistics.csv").tail(3)
    assert statistics["count"].tolist() == sizes
    assert statistics["percent_of_parent"].sum() == pytest.approx(100)
    assert pd.read_csv(tmp_path / "review.csv")["technical"].tolist() == ["unchecked"]
    recorded = json.loads((tmp_path / "run.json").read_text())
    assert [each["verdict"] for each in recorded["samples"]] == ["review"]
    assert all(any((tmp_path / kind).iterdir()) for kind in EXPORTS)

    exported = mudflow.read_study(next((tmp_path / "flowjo").glob("*.wsp")))
    masks = next(s for s in exported.samples if s.name == gated.name).labelled().masks
    assert [mask.sum() for path, mask in masks.items() if "Cluster" in path[-1]] == sizes
    stains = mudflow.cluster(list(inputs), clusters=2).result().stained_axes
    assert all(axis.scale == gated.gating.scales[axis.detector, True] for axis in stains)


def test_a_bad_file_is_reported_and_the_folder_can_be_rerun_and_matched(tmp_path):
    (tmp_path / "in").mkdir()
    for seed in (0, 1):
        tube(seed, 300)[0].to_parquet(tmp_path / "in" / f"tube{seed}.parquet")
    (tmp_path / "in" / "broken.fcs").write_bytes(b"not events")
    first, second = tmp_path / "first", tmp_path / "second"
    command = "cluster", tmp_path / "in", "--scale", "none"
    printed = run(*command, "--clusters", 3, "-o", first, exit_code=3)
    assert "broken.fcs" in printed.partition("Not clustered: ")[2]
    assert pd.read_csv(first / "review.csv")["verdict"].tolist() == ["review", "review", "failed"]
    page = parsed(first / "report.html")
    shown = [(row[1], row[2]) for row in table_rows(page.xpath("//table")[0])]
    clusters = pd.read_csv(first / "clusters.csv", dtype=str)
    assert shown == list(zip(clusters["phenotype"], clusters["events"], strict=True))
    assert len(page.xpath("//figure/img")) == 3
    assert "broken.fcs" in text(page)
    assert str(tmp_path) not in text(page)

    good = *command, "--exclude", "broken", "--no-report"
    run(*good, "--method", "phenograph", "--set", "resolution=0.05", "-o", second)
    run("match", first, second, "-o", tmp_path / "match.csv")
    assert pd.read_csv(tmp_path / "match.csv")["similarity"].tolist() == [1, 1, 1]

    run(*good, "--clusters", 2, "-o", first)
    assert set(pd.read_csv(first / "statistics.csv")["population"]) == {"Cluster 1", "Cluster 2"}
    assert not [*first.glob("figures/*"), *first.glob("*.html")]
    with pytest.raises(MudflowError, match=r"1 other sample \(tube1\)"):
        run(*good, "--exclude", "tube1", "-o", first)


def test_only_the_largest_clusters_are_kept(monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_CLUSTERS", 2)
    events, truth = tube(0)
    found = mudflow.cluster(events, "cytometree", scale="none")
    assert found.counts.tolist() == [sorted(np.bincount(truth))[:0:-1]]
    assert "The 2 largest are kept" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "kmeans"}, "Choose from: flowsom"),
        ({"method": "phenograph", "clusters": 3}, "by itself"),
        ({"clusters": 0}, "from 1 to"),
        ({"settings": {"sides": 3}}, "no setting 'sides'"),
        ({"settings": {"seed": 3}}, "own settings"),
        ({"root": "T cells"}, "needs gates"),
        ({"channels": ["CD99"]}, "no channel called 'CD99'"),
        ({"exclude": ["CD99"]}, "no channel called 'CD99'"),
        ({"exclude": MARKERS}, "no channel to cluster on"),
        ({"inputs": [tube(0)[0], tube(1)[0][MARKERS[:3]]]}, "lacks CD19"),
        ({"inputs": tube(0, 5)[0]}, "only 5 complete events"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(MudflowError, match=message):
        mudflow.cluster(**{"inputs": tube(0)[0], **options})


def test_a_failed_sample_is_named_apart_and_costs_no_earlier_result(tmp_path):
    files = [tmp_path / site / "tube.parquet" for site in "ab"]
    for seed, file in enumerate(files):
        file.parent.mkdir()
        mixtures.unlabelled(mixtures.table(seed, T=200, B=200)).to_parquet(file)
    mudflow.cluster(files, clusters=2).save(tmp_path / "out", report=False)
    files[1].write_bytes(b"cut short")
    found = mudflow.cluster(files, clusters=2)
    assert (found.samples, list(found.failures)) == (("tube",), ["tube_2"])
    with pytest.raises(mudflow.MudflowError, match="tube_2"):
        found.save(tmp_path / "out", report=False)


def test_saving_with_the_report_places_each_event_once(tmp_path, monkeypatch):
    placed, place = [], Partition.place
    monkeypatch.setattr(
        Partition, "place", lambda own, new: placed.append(len(new)) or place(own, new)
    )
    tube(0, 1_200)[0].to_csv(tmp_path / "tube.csv", index=False)
    found = mudflow.cluster(tmp_path / "tube.csv", clusters=3, scale="none", max_events=1_000)
    with limited_threads(1):
        found.save(tmp_path / "out")
    assert placed == [200]
    assert {p.stem for p in tmp_path.glob("out/figures/*")} == {"map", "markers", "clusters"}
