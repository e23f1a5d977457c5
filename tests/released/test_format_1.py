"""Models and result folders that 0.1.0 stored still open whole, and give what they gave then.

Only the public API and the command are used. Never write the archive again to make these pass.
"""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from support.recount import held_by
from typer.testing import CliRunner

import mudflow
from mudflow.cli import build_app

DONORS = "donor_05", "donor_06"
CLASSIFIERS = "auto_labels", "mlp", "lda", "cart", "forest", "xgboost", "correction", "finding"
DRAWN_GATES = "auto_drawn", "correction_drawn", "finding_drawn"
# Another processor rounds differently, which can move an event that lies on a border.
BORDERLINE_EVENTS = 2


def run(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def gate_with(model, study):
    files = [*(study / "new" / f"{name}.fcs" for name in DONORS), study / "usual.fcs"]
    results = [model.gate(file, compensation="acquisition") for file in files]
    events = pd.concat([result.to_frame() for result in results], ignore_index=True)
    return events, [result.review.verdict for result in results]


def assert_gates_as_then(study, name):
    events, verdicts = gate_with(mudflow.load_model(study / "models" / f"{name}.mudflow"), study)
    then = pd.read_parquet(study / "expected" / f"{name}.parquet")
    labels = then.columns.drop("confidence")
    assert (events[labels] != then[labels]).any(axis=1).sum() <= BORDERLINE_EVENTS
    assert (np.abs(events.confidence - then.confidence) > 1e-3).sum() <= BORDERLINE_EVENTS
    assert verdicts == json.loads((study / "expected" / "verdicts.json").read_text())[name]


def assert_holds(now, then):
    """Later releases may add columns."""
    pd.testing.assert_frame_equal(
        now[then.columns], then, check_dtype=False, check_categorical=False, rtol=1e-5
    )


def stored_events(folder, name, kind="events"):
    return pd.read_parquet(folder / kind / f"{name}.parquet").astype({"population": str})


def signed_off(folder):
    results = mudflow.open_results(folder)
    edits = [(e.population, e.remove, e.reviewer, e.time) for e in results.edits("donor_05")]
    review = pd.read_csv(folder / "review.csv").set_index("sample").loc["donor_05"]
    return edits, review[["corrections", "approval", "approved_by", "approved_at"]].tolist()


def gate_again(study, folder, model, *options):
    done = run(
        *("gate", study / "models" / f"{model}.mudflow", study / "new", "-o", study / folder),
        *("--samples", study / "samples.csv", "--assay", study / "assay.toml", "--no-report"),
        *options,
    )
    assert done.exit_code == 3  # for the empty file


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_gates_as_it_did(study, name):
    assert_gates_as_then(study, name)


@pytest.mark.parametrize("name", DRAWN_GATES)
def test_drawn_gates_migrate_to_the_placement_engine(study, name):
    model = mudflow.load_model(study / "models" / f"{name}.mudflow")
    then = pd.read_parquet(study / "expected" / f"{name}.parquet")
    events = gate_with(model, study)[0]
    for population in then.columns.drop(["population", "confidence"]):
        now, before = events[population], then[population]
        assert (now & before).sum() / (now | before).sum() > 0.97, population
    placed = model.gate(study / "new" / "donor_05.fcs").gates
    assert placed["T cells"].shape != model.gates["T cells"].shape
    assert ("CD4 T cells" in placed) == (name != "correction_drawn")


@pytest.mark.parametrize("name", CLASSIFIERS + DRAWN_GATES)
def test_a_model_loses_nothing_by_being_saved_again(study, name):
    model = mudflow.load_model(study / "models" / f"{name}.mudflow")
    model.save(study / "again.mudflow")
    events, verdicts = gate_with(mudflow.load_model(study / "again.mudflow"), study)
    before = gate_with(model, study)
    assert events.equals(before[0])
    assert verdicts == before[1]


@pytest.mark.parametrize("folder", ["gate", "gate_drawn"])
def test_a_gated_folder_opens_whole(study, folder):
    folder = study / folder
    results = mudflow.open_results(folder)
    assert results.finished
    assert tuple(results.records) == DONORS
    assert "it is empty" in results.failures["empty"]
    opened = [results.result(name) for name in DONORS]
    assert_holds(opened[0].to_frame(), stored_events(folder, "donor_05", "corrections"))
    for name in DONORS:
        assert_holds(results.result(name, corrected=False).to_frame(), stored_events(folder, name))

    statistics = pd.concat([each.statistics for each in opened], ignore_index=True)
    then = pd.read_csv(folder / "statistics.csv", dtype={"ALC": str}).fillna({"parent": ""})
    assert_holds(statistics, then.drop(columns="automatic_count"))
    assert [each.review.verdict for each in opened] == ["review", "review"]
    assert "CD4 count is low" in opened[1].review.reasons[-1].text
    measures = pd.read_csv(folder / "assay.csv")
    for each, (_, rows) in zip(opened, measures.groupby("sample"), strict=True):
        values = [each.assay.measure(measure).value for measure in rows.measure]
        assert values == pytest.approx(rows.value.tolist())

    edits = [(e.population[-1], e.remove, e.reviewer) for e in results.edits("donor_05")]
    assert edits == [("CD4 T cells", True, "AB"), ("CD8 T cells", False, "AB")]
    assert results.approval("donor_05").reviewer == "CD"
    assert results.approval("donor_06") is None


@pytest.mark.parametrize("folder", ["gate", "gate_drawn"])
def test_stored_corrections_can_be_undone(study, folder):
    results = mudflow.open_results(study / folder)
    automatic = stored_events(study / folder, "donor_05")
    results.undo("donor_05")
    assert_holds(results.undo("donor_05").to_frame(), automatic)
    assert signed_off(study / folder)[1][:2] == [0, "stale"]


@pytest.mark.parametrize("folder", ["gate", "gate_drawn"])
def test_a_gated_folder_is_exported_and_reported(study, folder):
    then = stored_events(study / folder, "donor_05", "corrections")
    assert not run("export", study / folder, "csv").exit_code
    [exported] = (study / folder / "csv").glob("donor_05*.csv")
    flags = pd.read_csv(exported)["CD4 T cells"]
    assert flags.tolist() == then["Time/Lymphocytes/T cells/CD4 T cells"].tolist()
    assert "CD4:CD8" in (study / folder / "report.html").read_text(encoding="utf-8")


def assert_gating_again_keeps_all(study, folder, model, options):
    before = signed_off(study / folder)
    corrected = stored_events(study / folder, "donor_05", "corrections").drop(columns="confidence")
    measures = pd.read_csv(study / folder / "assay.csv")
    gate_again(study, folder, model, *options)
    assert before[1][:3] == [2, "approved", "CD"]
    assert signed_off(study / folder) == before
    assert_holds(mudflow.open_results(study / folder).result("donor_05").to_frame(), corrected)
    now = pd.read_csv(study / folder / "assay.csv")
    assert_holds(now[now["sample"] == "donor_05"], measures[measures["sample"] == "donor_05"])


# The second changes no label, but it is another setting, so every sample is gated anew.
AGAIN = pytest.mark.parametrize("options", [(), ("--min-confidence", 0.001)], ids=["same", "anew"])


@AGAIN
def test_gating_again_keeps_corrections_and_approval(study, options):
    assert_gating_again_keeps_all(study, "gate", "mlp", options)


def test_an_unchanged_run_of_drawn_gates_keeps_corrections_and_approval(study):
    assert_gating_again_keeps_all(study, "gate_drawn", "auto_drawn", ())


def test_gates_placed_anew_keep_the_corrections_and_ask_for_approval_again(study):
    edits, _ = signed_off(study / "gate_drawn")
    gate_again(study, "gate_drawn", "auto_drawn", "--min-confidence", 0.001)
    assert signed_off(study / "gate_drawn")[0] == edits
    assert signed_off(study / "gate_drawn")[1][:3] == [2, "stale", "CD"]


@pytest.mark.parametrize(
    ("learned", "folder", "names", "population"),
    [
        ("correction", "gate", None, "Time/Lymphocytes/T cells/CD4 T cells"),
        ("finding", "discover", {1: "NK cells"}, "Time/Lymphocytes/NK cells"),
    ],
)
def test_a_stored_folder_teaches_a_stored_model(study, learned, folder, names, population):
    model = mudflow.load_model(study / "models" / "mlp.mudflow")
    now = gate_with(mudflow.retrain(model, study / folder, names=names), study)[0][population]
    then = pd.read_parquet(study / "expected" / f"{learned}.parquet")[population]
    assert (now & then).sum() / (now | then).sum() > 0.95


def test_a_discovery_opens_whole(study):
    results = mudflow.open_results(study / "discover")
    assert tuple(results.records) == DONORS
    for name in DONORS:
        then = stored_events(study / "discover", name)
        found = ["umap_1", "umap_2", "cluster", "status", "rank"]
        assert_holds(results.result(name).to_frame(), then.drop(columns=found))


def test_a_discovery_and_a_clustering_match_as_they_did(study):
    assert not run("match", study / "discover", study / "cluster", "-o", study / "m.csv").exit_code
    assert_holds(pd.read_csv(study / "m.csv"), pd.read_csv(study / "expected" / "matches.csv"))


@pytest.mark.parametrize("command", ["discover", "cluster"])
def test_a_pooled_folder_can_be_made_again(study, command):
    first = [study / "models" / "mlp.mudflow"] if command == "discover" else ["--clusters", 6]
    files = [study / "new" / f"{name}.fcs" for name in DONORS]
    arguments = command, *first, "-o", study / command, "--no-report"
    with pytest.raises(mudflow.MudflowError, match="donor_06"):
        run(*arguments, files[0])
    assert not run(*arguments, *files).exit_code
    assert tuple(mudflow.open_results(study / command).records) == DONORS


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_reading_a_folder_does_not_rewrite_it(study):
    before, results = contents(study / "gate"), mudflow.open_results(study / "gate")
    assert results.result("donor_05").counts
    assert results.review.approval.tolist() == ["approved", "", ""]
    assert len(results.history("donor_05").acts) == 3
    assert len(results.statistics) == 2 * len(results.model.tree)
    assert contents(study / "gate") == before


def test_a_change_to_one_sample_keeps_the_work_on_another_through_anonymising(study):
    before = signed_off(study / "gate")
    mudflow.open_results(study / "gate").approve("donor_06", "EF")
    assert signed_off(study / "gate") == before
    with (study / "new" / "donor_05.fcs").open("ab") as file:
        file.write(b"00000000")
    mudflow.gate_files(None, None, study / "gate", report=False)
    assert signed_off(study / "gate") == before


def test_corrections_of_a_file_that_had_changed_apply_when_it_comes_back(study):
    """0.1.0 left them in `corrections/`, with no record."""
    edits = signed_off(study / "gate")[0]
    (study / "gate" / ".samples" / "donor_05.json").unlink()
    mudflow.open_results(study / "gate").approve("donor_06", "EF")
    gate_again(study, "gate", "mlp")
    assert signed_off(study / "gate")[0] == edits


def test_stored_results_have_the_gates_that_made_them(study):
    results = mudflow.open_results(study / "gate_drawn")
    assert any(record.corrections for record in results.records.values())
    for _ in ("as stored", "once migrated"):
        for name, corrected in itertools.product(DONORS, (False, True)):
            result = results.result(name, corrected=corrected)
            assert ("CD4 T cells" in result.gates) == (name != "donor_05" or not corrected)
            for path, gate in result.gates.items():
                wrong = held_by(gate, result, path) != result.mask(path)
                assert wrong.sum() <= BORDERLINE_EVENTS
        results.approve("donor_06", "EF")
    table = pd.read_csv(study / "gate_drawn" / "gates.csv")
    assert len(table) == 2 * len(results.model.gates)
    assert table.doubt.isna().all()
