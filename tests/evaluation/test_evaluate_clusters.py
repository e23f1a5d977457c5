import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import f1_score
from support.training import clouds

from mudflow import MudflowError, evaluate, read_study
from mudflow.evaluation.assignment import assign
from mudflow.evaluation.serialising import packed

MARKERS = ["CD3", "CD4", "CD8", "CD19"]
QUICK = {"learning_curve": False, "examples": False}


def tube(seed, names, distance=10.0, count=600):
    found = clouds(count, len(names), distance, seed)
    return pd.DataFrame(found.features, columns=MARKERS).assign(label=np.array(names)[found.labels])


def study_of(inputs):
    return read_study(inputs, label_column="label", scale="none")


def f1_of(evaluation):
    return evaluation.populations.set_index("population")["mean_f1"].to_dict()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_hungarian_assignment_has_the_largest_sum_of_f1(pairs):
    labels, numbers = np.array(pairs).T
    manual = [labels == label for label in (1, 2, 3)]

    def f1(place, number):
        found = numbers == number
        return 2 * (manual[place] & found).sum() / max(manual[place].sum() + found.sum(), 1)

    matches = assign(np.zeros((len(pairs), 1)), manual, numbers, "hungarian")
    best = max(sum(map(f1, range(3), order)) for order in permutations(range(4), 3))
    assert sum(f1(*ours, *theirs) for ours, theirs in matches) == pytest.approx(best)


def test_each_matching_forgives_what_it_should():
    """B is two clouds, and the gates of T cut one cloud in two at random."""
    events = tube(0, ["B", "B", "T1", "ungated"])
    events.loc[(events["label"] == "T1") & (events.index % 3 == 0), "label"] = "T2"
    study, scores = study_of([events, events]), {}
    for matching in ("hungarian", "one-to-many", "many-to-many"):
        found = evaluate(study, "ward", clusters=4, repeats=1, matching=matching)
        scores[matching] = f1_of(found)
    larger, smaller = events["label"].value_counts()[["T1", "T2"]]
    unsplit = {"T1": pytest.approx(2 * larger / (2 * larger + smaller)), "T2": 0}
    assert scores["hungarian"] == {"B": pytest.approx(2 / 3, abs=0.05), **unsplit}
    assert scores["one-to-many"] == {"B": 1, **unsplit}
    assert scores["many-to-many"] == {"B": 1, "T1": 1, "T2": 1}
    merged = found.scores.set_index("population").loc["T2"]
    assert (merged["merged_with"] == "T1").all()
    assert (merged["manual_count"] == (events["label"] == "T2").sum()).all()
    assert merged["predicted_count"].isna().all()
    summary = " ".join(str(found).split())
    assert "own manual labels" in summary
    assert "only as part of a union: T1, T2." in summary
    assert {"time_against_f1", "frequencies_ward"} <= found.figures().keys()


def test_repeats_differ_by_their_seed_and_give_the_spread():
    study = study_of([tube(seed, ["A", "B", "C"], distance=2.5) for seed in (0, 1)])
    found = evaluate(study, "lda,flowsom,cytometree", repeats=2, **QUICK)
    alone = [evaluate(study, "flowsom", repeats=1, seed=s).summary["mean_f1"][0] for s in (0, 1)]
    summary = found.summary.set_index("method")
    assert found.repeats["mean_f1"].tolist() == pytest.approx(alone)
    assert summary["mean_f1"]["flowsom"] == pytest.approx(np.mean(alone))
    assert summary["mean_f1_sd"]["flowsom"] == pytest.approx(np.std(alone, ddof=1))
    assert summary["mean_f1_sd"]["flowsom"] > 0
    assert summary["repeats"].to_dict() == {"lda": 1, "flowsom": 2, "cytometree": 1}
    assert found.confusion.groupby("method")["events"].sum().tolist() == [1_200] * 3
    assert found.best_classifier == "lda"
    assert "clusters, matched" in found._repr_html_()


def test_gated_only_drops_the_background_from_both_sides():
    tubes = [tube(seed, ["A", "B", "ungated"], distance=1.5) for seed in (0, 1)]
    found = evaluate(study_of(tubes), "lda,flowsom", gated_only=True, repeats=1, **QUICK)
    known, test = (events[events["label"] != "ungated"] for events in tubes)
    labels = LinearDiscriminantAnalysis().fit(known[MARKERS], known["label"]).predict(test[MARKERS])
    ours = found.scores.query("method == 'lda' and sample == 'sample_2'")["f1"]
    np.testing.assert_allclose(ours, f1_score(test["label"], labels, average=None), atol=0.01)
    assert (
        found.confusion.groupby("method")["events"].sum().tolist() == [len(known) + len(test)] * 2
    )
    assert "gated events only" in str(found)


def test_with_a_root_only_its_events_are_clustered_and_only_leaves_scored(demo):
    inputs = [demo.workspace, demo.training_files[0]]
    study = read_study(inputs, root="T cells", populations=["CD4 T cells", "CD8 T cells"])
    found = evaluate(study, "flowsom", repeats=1, folds=2)
    assert [path[-1] for path in found.paths] == ["CD4 T cells", "CD8 T cells"]
    assert min(f1_of(found).values()) > 0.9
    assert found.scores.groupby("sample")["predicted_percent_of_parent"].sum().max() <= 100.001
    assert "within its manual T cells gate" in " ".join(str(found).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "lda", "repeats": 2}, "clustering methods only"),
        ({"methods": "phenograph", "clusters": 2}, "applies to flowsom"),
        ({"methods": "flowsom", "matching": "best"}, "one of: hungarian"),
        ({"methods": "flowsom", "repeats": 0}, "from 1 to"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(MudflowError, match=message):
        evaluate(study_of(tube(0, ["A", "B"])), **options)


@pytest.fixture
def on_disk(tmp_path):
    for seed in range(3):
        events = tube(seed, [1, 2, 3], distance=3, count=2_000)
        events[["label", *MARKERS]].to_parquet(tmp_path / f"{seed}.parquet")
    return study_of(tmp_path)


def test_workers_read_the_events_themselves_and_notice_another_file(on_disk, demo):
    for study in (read_study(demo.workspace), on_disk):
        content, first = packed(study), study.samples[0]
        assert len(content) < sum(each.sample.to_numpy().nbytes for each in study.samples) / 3
        copy = pickle.loads(content).samples[0]
        np.testing.assert_array_equal(copy.sample.to_numpy(), first.sample.to_numpy())
        np.testing.assert_equal(dict(copy.labelled().masks), dict(first.labelled().masks))
    tube(9, [1, 2, 3], count=2_000).to_parquet(first.source.path)
    with pytest.raises(MudflowError, match="other events"):
        pickle.loads(content).samples[0].sample.to_numpy()
    first.source.path.unlink()
    with pytest.raises(MudflowError, match="cannot see"):
        pickle.loads(content).samples[0].sample.to_numpy()


def test_a_cluster_gives_the_same_evaluation(on_disk, dask_cluster):
    here, there = (
        evaluate(on_disk, "lda,flowsom", repeats=2, scheduler=scheduler)
        for scheduler in (None, dask_cluster.address)
    )
    for table in ("scores", "repeats", "confusion", "calibration", "learning_curve"):
        assert len(getattr(here, table))
        pd.testing.assert_frame_equal(getattr(here, table), getattr(there, table), check_exact=True)
    assert there.examples["worst"].steps[0].predicted.percents == (
        here.examples["worst"].steps[0].predicted.percents
    )
