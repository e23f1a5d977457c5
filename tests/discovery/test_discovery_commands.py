import shutil

import numpy as np
import pandas as pd
import pytest
from support.mixtures import f1, table, trained, unlabelled
from typer.testing import CliRunner

import mudflow
from mudflow.cli import build_app
from mudflow.core.errors import InputError, OutputError
from mudflow.formats.gatingml import read_gatingml
from mudflow.gates.apply import apply_gating
from mudflow.simulate import simulate_tube
from mudflow.simulate.knockout import write_knockout_study

KNOWN = {"T": 1_500, "B": 1_000, "Mono": 600}


def run(*arguments):
    done = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    trained(folder / "training", table(0, **KNOWN)).save(folder / "lab.mudflow")
    (folder / "new").mkdir()
    for seed in (1, 2):
        unlabelled(table(seed, **KNOWN, NK=300)).to_parquet(folder / "new" / f"tube{seed}.parquet")
    run(
        "discover",
        folder / "lab.mudflow",
        folder / "new",
        "-o",
        folder / "found",
        "--export",
        "csv",
    )
    return folder


def test_the_result_folder(lab):
    events = pd.read_parquet(lab / "found" / "events" / "tube2.parquet")
    assert {"population", "confidence", "umap_1", "umap_2", "cluster", "status", "T"} < set(events)
    assert f1(table(2, **KNOWN, NK=300).label == "NK", events["rank"] == 1) > 0.98
    first = pd.read_csv(lab / "found" / "findings.csv").iloc[0]
    assert first["events in tube2"] == (events["rank"] == 1).sum()
    assert first["percent of tube2"] == pytest.approx(100 * (events["rank"] == 1).mean(), 0.001)
    assert (first.percent_in_training, "CD56 higher" in first.since_training) == (0, True)
    assert len(list((lab / "found" / "figures").glob("*.png"))) == 3
    key = pd.read_csv(lab / "found" / "csv" / "key.csv").set_index(["sample", "population"])
    assert key["count"]["tube2", "Finding 1"] == first["events in tube2"]


def test_a_rerun_does_not_drop_a_sample(lab):
    before = (lab / "found" / "findings.csv").read_bytes()
    with pytest.raises(OutputError, match="tube2"):
        run("discover", lab / "lab.mudflow", lab / "new" / "tube1.parquet", "-o", lab / "found")
    assert (lab / "found" / "findings.csv").read_bytes() == before


def test_a_named_finding_is_gated_from_then_on(lab, tmp_path):
    extend = "train", "--from", lab / "lab.mudflow", "--add", lab / "found"
    run(*extend, "--name", "1=NK cells", "-o", tmp_path / "new.mudflow")
    events = table(3, **KNOWN, NK=200)
    result = mudflow.load_model(tmp_path / "new.mudflow").gate(unlabelled(events))
    assert (result.population == events.label.replace("NK", "NK cells")).mean() > 0.998
    assert result.review.verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "which finding"),
        (["--name", "NK"], "cannot read 'NK'"),
        (["--name", "99=NK"], "no cluster 99"),
        (["--name", "1=B"], "already has B"),
        (["--name", "1=ungated"], "cannot be called"),
        (["--name", "1=NK", "--name", "1=X"], "two names"),
        (["--name", "1=NK", "--method", "cart"], "its own method"),
    ],
)
def test_a_wrong_name_is_explained(lab, tmp_path, options, message):
    extend = "train", "--from", lab / "lab.mudflow", "--add", lab / "found"
    with pytest.raises(InputError, match=message):
        run(*extend, *options, "-o", tmp_path / "new.mudflow")
    assert not (tmp_path / "new.mudflow").exists()


def test_match_on_the_same_and_on_other_samples(lab, tmp_path):
    run("gate", lab / "lab.mudflow", lab / "new", "-o", tmp_path / "same", "--no-report")
    unlabelled(table(5, T=500, B=900)).to_parquet(tmp_path / "other.parquet")
    run(
        "gate",
        lab / "lab.mudflow",
        tmp_path / "other.parquet",
        "-o",
        tmp_path / "other",
        "--no-report",
    )
    clusters = pd.read_csv(lab / "found" / "clusters.csv").query("status == 'known'")
    number_of = dict(zip(clusters.nearest_population, clusters.cluster, strict=True))
    for name, mode, populations in (("same", "f1", KNOWN), ("other", "qf", ("T", "B"))):
        run("match", tmp_path / name, lab / "found", "-o", tmp_path / "matches.csv")
        matches = pd.read_csv(tmp_path / "matches.csv")
        paired = matches.dropna(subset="similarity")
        assert dict(zip(paired.reference, paired.test, strict=True)) == {
            p: number_of[p] for p in populations
        }
        assert paired.similarity.min() > 0.85
        assert set(matches["mode"]) == {mode}
        assert 1 in set(matches.test[matches.reference.isna()])

    with pytest.raises(OutputError, match="no table of matches"):
        run("match", tmp_path / "other", lab / "found", "-o", tmp_path / "other.parquet")
    shutil.copy(lab / "new" / "tube1.parquet", tmp_path / "other.parquet")
    with pytest.raises(InputError, match=r"other\.parquet, which has changed"):
        run("match", tmp_path / "other", lab / "found")


@pytest.mark.parametrize("keep_events", [False, True])
def test_a_hidden_population_is_scored(tmp_path, keep_events):
    table(0, **KNOWN, NK=300, ungated=300).to_parquet(tmp_path / "tube.parquet")
    labels = "--label-column", "label", "--scale", "none", "--methods", "cart"
    hide = "--hide", "NK", *(["--keep-events"] if keep_events else [])
    run("evaluate", tmp_path / "tube.parquet", *labels, *hide, "-o", tmp_path / "out")
    scores = pd.read_csv(tmp_path / "out" / "discovery.csv")
    assert scores.events.sum() == 300
    assert min(scores.f1.min(), scores.central_similarity.min()) > 0.97


def test_the_knockout_experiment_on_raw_files(tmp_path):
    study = mudflow.read_study(write_knockout_study(tmp_path, events=6_000))
    model, tube = mudflow.train(study, "cart", check=False), simulate_tube(7, events=15_000)
    found = model.discover(tube.sample)
    [b_cells] = [f for f in found.findings[:4] if "CD19+" in f.phenotype]
    assert f1(tube.of_type("B"), found.to_frame()["rank"] == b_cells.rank) > 0.9
    assert b_cells.in_training == "no"

    other = simulate_tube(8, events=15_000)
    before, after = (m.gate(other.sample) for m in (model, found.learn({b_cells.number: "B"})))
    assert f1(other.of_type("B"), after.mask("B")) > 0.85
    assert all(np.array_equal(before.mask(path), after.mask(path)) for path in model.tree)


def test_a_named_finding_gets_gates_that_hold_it(lab, tmp_path):
    extend = "train", "--from", lab / "lab.mudflow", "--add", lab / "found", "--name", "1=NK"
    assert "NK, as 1 gate (F1" in run(*extend, "--as-gates", "-o", tmp_path / "nk.mudflow")
    events = table(3, **KNOWN, NK=200)
    result = mudflow.load_model(tmp_path / "nk.mudflow").gate(unlabelled(events))
    assert f1(events.label == "NK", result.mask("NK")) > 0.97
    assert "CD56" in {axis.detector for axis in result.gates["NK"].axes}
    gating = read_gatingml(tmp_path / "nk.mudflow.gates.xml").gating_for(result.sample)
    assert f1(result.mask("NK"), apply_gating(result.sample, gating).masks["NK",]) > 0.999


def test_named_clusters_make_a_first_model(lab, tmp_path):
    mudflow.cluster(lab / "new", "flowsom", clusters=4, scale="none").save(
        tmp_path / "c", report=False
    )
    output = tmp_path / "first.mudflow"
    run("train", "--add", tmp_path / "c", "--name", "1=T", "--name", "2,4=B and NK", "-o", output)
    events, names = table(3, **KNOWN, NK=200), {1: "T", 2: "B and NK", 4: "B and NK"}
    for model in (
        mudflow.load_model(output),
        mudflow.retrain(None, tmp_path / "c", names, as_gates=True),
    ):
        result = model.gate(unlabelled(events))
        assert f1(events.label == "T", result.mask("T")) > 0.98
        assert f1(events.label.isin(["B", "NK"]), result.mask("B and NK")) > 0.98
        assert min(each.f1 for each in model.suggested_gates.values()) > 0.98
    with pytest.raises(InputError, match="can only extend"):
        run("train", "--add", lab / "found", "--name", "1=NK", "-o", output)
