import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import typer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from support.training import clouds
from typer.testing import CliRunner

from mudflow import MudflowError, read_study
from mudflow.cli.evaluate import evaluate as command
from mudflow.core.membership import Membership
from mudflow.core.short_names import short_names
from mudflow.evaluation import figures, learning, tables
from mudflow.evaluation.run import evaluate
from mudflow.simulate import write_demo_study

MARKERS = ["CD3", "CD4", "CD8", "CD19"]
NAMES = np.array(["ungated", "=T", r"$\nosuch{B}$"])
QUICK = {"learning_curve": False}


def tube(seed, count=400, shift=0.0):
    training = clouds(count, distance=3, seed=seed)
    return pd.DataFrame(training.features + shift, columns=MARKERS).assign(
        label=NAMES[training.labels]
    )


def study_of(folder, tubes, sheet=None):
    (folder / "tubes").mkdir()
    for name, events in tubes.items():
        events.to_parquet(folder / "tubes" / f"{name}.parquet")
    if sheet:
        pd.DataFrame({"file": list(tubes), **sheet}).to_csv(folder / "sheet.csv", index=False)
    samples = folder / "sheet.csv" if sheet else None
    return read_study(folder / "tubes", label_column="label", scale="none", samples=samples)


@pytest.fixture(scope="module")
def tubes():
    drifted = tube(3, shift=np.float32([0, -2, 0, 0]))
    return {"a": tube(0), "b": tube(1), "c": tube(2), "drifted": drifted}


@pytest.fixture(scope="module")
def study(tmp_path_factory, tubes):
    sheet = {"Site": ["x", "x", "y", "Y "], "day": ["1"] * 4, "lot": ["1", "2", "", "2"]}
    return study_of(tmp_path_factory.mktemp("study"), tubes, sheet)


@pytest.fixture(scope="module")
def evaluation(study):
    return evaluate(study, ["cart", "lda"], compare_weighting=True)


def test_scores_are_those_of_a_model_that_never_saw_the_sample(evaluation, tubes):
    pooled = 0
    for name, test in tubes.items():
        rest = pd.concat(events for other, events in tubes.items() if other != name)
        model = LinearDiscriminantAnalysis(solver="lsqr").fit(rest[MARKERS], rest["label"])
        truth, found = test["label"], model.predict(test[MARKERS])
        ours = evaluation.scores.query("method == 'lda' and sample == @name")
        ours = ours.set_index("population").loc[NAMES[1:]]
        expected = precision_recall_fscore_support(truth, found, labels=NAMES[1:])
        np.testing.assert_allclose(ours[["precision", "recall", "f1", "manual_count"]].T, expected)
        percents = [100 * (found == label).mean() for label in NAMES[1:]]
        np.testing.assert_allclose(ours["predicted_percent_of_total"], percents)
        pooled += confusion_matrix(truth, found, labels=NAMES)
    np.testing.assert_array_equal(evaluation.confusion_matrix("lda").loc[NAMES, NAMES], pooled)


def test_a_drifted_sample_is_named_and_its_bias_has_the_right_sign(evaluation):
    assert evaluation.best.startswith("lda")
    assert f"Worst samples ({evaluation.best})\n  drifted: " in str(evaluation)
    limits = evaluation.frequencies.query("method == 'lda' and population == '=T'")
    assert (limits["bias"] < -1).all()


def test_a_tree_that_is_always_sure_is_miscalibrated_by_its_error_rate(evaluation):
    counts = evaluation.confusion_matrix("cart").to_numpy()
    errors = evaluation.summary.set_index("method")["calibration_error"]
    assert errors["cart"] == pytest.approx(1 - counts.trace() / counts.sum())


def test_the_anova_is_over_every_method_weighting_and_fold(evaluation):
    assert evaluation.anova["effect"].tolist() == ["method", "weighting", "interaction"]
    assert (evaluation.anova["residual_df"] == 2 * 2 * 3).all()
    assert evaluation.learning_curve["training_samples"].tolist() == [1, 3]


def test_the_same_seed_gives_the_same_scores(study):
    first, again = (evaluate(study, "cart", folds=2, seed=3, **QUICK) for _ in range(2))
    pd.testing.assert_frame_equal(first.scores, again.scores)


def folds_of(evaluation):
    return sorted(evaluation.samples.groupby("fold")["sample"].agg(sorted))


def test_groups_stay_whole(study):
    grouped = evaluate(study, "lda", group_by="site", **QUICK)
    assert folds_of(grouped) == [["a", "b"], ["c", "drifted"]]


def test_a_donors_samples_stay_together_unless_told_otherwise(tmp_path, tubes):
    study = study_of(tmp_path, tubes, {"Donor ID": ["1", "2", "1", "2"]})
    assert folds_of(evaluate(study, "lda", **QUICK)) == [["a", "c"], ["b", "drifted"]]
    assert len(folds_of(evaluate(study, "lda", group_by="sample", **QUICK))) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_by": "centre"}, "Choose from: Site, day, lot"),
        ({"group_by": "day"}, "same day"),
        ({"group_by": "lot"}, "no lot for c"),
        ({"folds": 1}, "2 or more"),
        ({"methods": "lda,svm"}, "no method 'svm'"),
        ({"methods": "template"}, "needs drawn gates"),
        ({"methods": "lda", "tune": True}, "xgboost only"),
    ],
)
def test_bad_options_are_explained(study, options, message):
    with pytest.raises(MudflowError, match=message):
        evaluate(study, **options)


def test_one_sample_is_split_without_leaking_and_says_so(tmp_path):
    noise = tube(0, 900).assign(label=tube(1, 900)["label"])
    evaluation = evaluate(study_of(tmp_path, {"only": noise}), "cart")
    # A tree that had seen these events would score 1. Guessing scores a third.
    assert evaluation.summary["mean_f1"][0] < 0.45
    assert evaluation.confusion["events"].sum() == 900
    assert "ONE sample" in str(evaluation)
    assert "optimistic" in str(evaluation)


def test_what_is_unknown_is_neither_right_nor_wrong(tmp_path):
    """One population exists in one sample only. Half of another sample has no labels."""
    first, second = tube(0), tube(1)
    first.loc[:29, ["CD19", "label"]] = 9, "new"
    second.loc[200:, "label"] = None
    study = study_of(tmp_path, {"a": first, "b": second, "c": tube(2)})
    evaluation = evaluate(study, "lda", **QUICK)
    scores = evaluation.scores.set_index(["sample", "population"])
    assert scores.loc[("a", "new"), "unavailable"].startswith("not learned")
    assert scores.loc[("a", "new"), ["f1", "predicted_count"]].isna().all()
    assert "new" not in evaluation.populations["population"].tolist()
    assert "Not scored in 1 test sample: new" in str(evaluation)
    assert scores.loc[("b", "=T"), "precision"] > 0.85
    assert evaluation.confusion["events"].sum() == 370 + 200 + 400


def test_a_method_gains_nothing_by_declining_a_hard_population():
    rows = [("tries", "easy", 0.9, ""), ("tries", "hard", 0.3, "")]
    rows += [("declines", "easy", 0.8, ""), ("declines", "hard", np.nan, "not learned")]
    scores = pd.DataFrame(rows, columns=["method", "population", "f1", "unavailable"])
    scores = tables.mark_scored(scores.assign(sample="a", manual_count=50, predicted_count=50))
    assert tables.mean_f1(scores, ["method"]).to_dict() == {"tries": 0.9, "declines": 0.8}


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([0.06, 0.07, 0.08], "would probably help"),
        ([0.001, -0.001, 0], "unlikely"),
        ([0.1, -0.1, 0.03], "not clear"),
    ],
)
def test_advice_follows_the_last_step_of_the_curve(gains, expected):
    rows = [
        {"training_samples": size, "sample": sample, "f1": f1}
        for sample, gain in enumerate(gains)
        for size, f1 in ((1, 0.2), (2, 0.8), (4, 0.8 + gain))
    ]
    scores = pd.DataFrame(rows).assign(population="B", unavailable="")
    assert expected in learning.advice(
        scores.assign(manual_count=50, predicted_count=50), {"B": "B"}
    )


def test_a_workspace_with_overlapping_gates_and_a_gate_that_one_sample_lacks(tmp_path):
    study = read_study(write_demo_study(tmp_path, donors=3, new_donors=1, events=3000).workspace)
    lacking, *others = study.samples
    missing, cycling = study.tree.find("Monocytes"), study.tree.find("CD4 T cells/IFNg+")
    masks = {path: mask for path, mask in lacking.labelled().masks.items() if path != missing}
    lacking = replace(lacking, labelled=lambda: Membership(masks))
    evaluation = evaluate(replace(study, samples=(*others, lacking)), "template,lda", **QUICK)
    scores = evaluation.scores.set_index(["sample", "population", "method"]).sort_index()
    assert scores.loc[(lacking.name, "/".join(missing)), "f1"].isna().all()
    counts = scores.loc[(lacking.name, "/".join(cycling)), "manual_count"]
    assert counts.tolist() == [masks[cycling].sum()] * 2
    summary = evaluation.summary.set_index("method")
    assert 0.8 < summary["mean_f1"]["template"] < 1
    assert np.isnan(summary["calibration_error"]["template"])
    # The simulated operator always trims the start, which is too mild a fault to be cut.
    assert scores.loc[(lacking.name, "Time"), "f1"].between(0.95, 0.99).all()


def test_short_names_tell_populations_apart():
    paths = [("T",), ("T", "CD4"), ("T", "CD4", "Naive"), ("T", "CD8"), ("T", "CD8", "Naive")]
    assert list(short_names(paths).values()) == ["T", "CD4", "CD4/Naive", "CD8", "CD8/Naive"]
    assert len(set(short_names([(f"{'x' * 50}{n}{'x' * 50}",) for n in range(3)]).values())) == 3


def test_the_command_writes_a_folder_that_a_rerun_replaces(study, tmp_path, monkeypatch):
    app = typer.Typer()
    app.command()(command)
    inputs = [
        str(study.samples[0].source.path.parent),
        "--label-column",
        "label",
        "--scale",
        "none",
    ]
    options = ["--methods", "lda", "--folds", "2", "--figure-format", "svg", "-o", str(tmp_path)]
    done = CliRunner().invoke(app, inputs + options, catch_exceptions=False)
    assert (tmp_path / "summary.txt").read_text() in done.output
    assert set(pd.read_csv(tmp_path / "populations.csv")["population"]) == {"'=T", NAMES[2]}
    assert "nosuch{B}" in (tmp_path / "figures" / "confusion_lda.svg").read_text()
    assert len(json.loads((tmp_path / "run.json").read_text())["inputs"]) == 4
    assert (tmp_path / "learning_curve.csv").exists()

    (tmp_path / "figures" / "mine.svg").write_text("kept")
    monkeypatch.setattr(figures, "draw_figures", lambda *_: [])
    evaluate(study, "lda", folds=2, **QUICK).save(tmp_path)
    assert not (tmp_path / "learning_curve.csv").exists()
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.svg"]


def test_figures_of_a_very_large_tree_name_only_the_weakest(study, monkeypatch):
    monkeypatch.setattr(figures, "_MOST_NAMED", 1)
    drawn = evaluate(study, "lda", folds=2, **QUICK).figures()
    for name, expected in (("f1_by_population", ["=T"]), ("confusion_lda", ["=T", "ungated"])):
        assert [label.get_text() for label in drawn[name].axes[0].get_yticklabels()] == expected


def test_a_strangers_folder_is_refused(evaluation, tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(MudflowError, match="did not write"):
        evaluation.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
