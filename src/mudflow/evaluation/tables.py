"""From a score per method, sample and population to the tables that the papers report."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mudflow.classify import DEFAULT_METHOD
from mudflow.clustering.methods import CLUSTER_METHODS
from mudflow.evaluation.agreement import bland_altman
from mudflow.model.scores import FEWEST_SCORED_EVENTS
from mudflow.training.fit import TEMPLATE

FAILING_F1 = 0.5


def over_repeats(scores: pd.DataFrame) -> pd.DataFrame:
    """A row per method, sample and population: the mean of its repeats."""
    keys = ["method", "fold", "sample", "population"]
    how = dict.fromkeys(scores.columns.drop([*keys, "repeat"]), "mean")
    how |= {"merged_with": "max", "unavailable": "first"}
    return scores.groupby(keys, sort=False).agg(how).reset_index()


def repeat_table(every_repeat: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """The mean F1 of each repeat, for the methods that had several."""
    repeated = every_repeat[every_repeat.groupby("method")["repeat"].transform("max") > 1]
    repeated = repeated.merge(scores[["method", "sample", "population", "scored"]])
    return mean_f1(repeated, ["method", "repeat"]).rename("mean_f1").reset_index()


def mark_scored(scores: pd.DataFrame) -> pd.DataFrame:
    """Add `compared` and `scored`, which say what goes into the averages.

    A sample's population is compared only if it is available to every method, so that none gains
    by declining a hard one. Its F1 is scored if either side has enough events for it to mean much.
    """
    available = scores["unavailable"] == ""
    compared = available.groupby([scores["sample"], scores["population"]]).transform("all")
    events = scores[["manual_count", "predicted_count"]].astype(float).max(axis=1)
    return scores.assign(compared=compared, scored=compared & (events >= FEWEST_SCORED_EVENTS))


def mean_f1(scores: pd.DataFrame, by: list[str]) -> "pd.Series[float]":
    """The mean over populations of each one's mean over samples."""
    per_population = scores[scores["scored"]].groupby([*by, "population"], sort=False)["f1"].mean()
    return per_population.groupby(by, sort=False).mean()


def population_table(scores: pd.DataFrame) -> pd.DataFrame:
    keys = ["method", "population"]
    table = (
        scores[scores["scored"]]
        .groupby(keys, sort=False)
        .agg(
            samples=("sample", "size"),
            mean_events=("manual_count", "mean"),
            percent_of_total=("manual_percent_of_total", "mean"),
            mean_f1=("f1", "mean"),
            median_f1=("f1", "median"),
            lowest_f1=("f1", "min"),
            mean_precision=("precision", "mean"),
            mean_recall=("recall", "mean"),
            mean_central_similarity=("central_similarity", "mean"),
            median_central_similarity=("central_similarity", "median"),
        )
    )
    return table.reset_index()


def frequency_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Bland-Altman agreement of the percentages, in percentage points."""
    rows = []
    compared = scores[scores["compared"]]
    percents = {
        base: compared[[f"manual_percent_of_{base}", f"predicted_percent_of_{base}"]].to_numpy()
        for base in ("parent", "total")
    }
    groups = compared.groupby(["method", "population"], sort=False).indices
    for own in sorted(groups.values(), key=lambda places: int(places[0])):
        keys = compared["method"].iloc[own[0]], compared["population"].iloc[own[0]]
        for base, values in percents.items():
            manual, predicted = pairs = values[own][~np.isnan(values[own]).any(axis=1)].T
            means = pairs.mean(axis=1) if pairs.size else (np.nan, np.nan)
            rows.append((*keys, base, len(manual), *means, *bland_altman(manual, predicted)))
    columns = ["method", "population", "percent_of", "samples", "manual", "predicted"]
    return pd.DataFrame(rows, columns=[*columns, "bias", "lower_limit", "upper_limit"])


def sample_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's samples, worst first."""
    ranked = scores[scores["scored"]].sort_values("f1", kind="stable")
    table = ranked.groupby(["method", "sample"]).agg(
        fold=("fold", "first"),
        mean_f1=("f1", "mean"),
        weakest_population=("population", "first"),
        its_f1=("f1", "first"),
    )
    return table.reset_index().sort_values(["method", "mean_f1"], ignore_index=True)


def method_table(
    populations: pd.DataFrame, times: pd.DataFrame, repeats: pd.DataFrame, leaves: Collection[str]
) -> pd.DataFrame:
    """MUDflow's Table 2 over the populations' means, with Rothwell's times. The best is first."""
    table = populations.groupby("method", sort=False).agg(
        populations=("population", "size"),
        mean_f1=("mean_f1", "mean"),
        median_f1=("mean_f1", "median"),
        mean_precision=("mean_precision", "mean"),
        mean_recall=("mean_recall", "mean"),
        mean_central_similarity=("mean_central_similarity", "mean"),
        median_central_similarity=("mean_central_similarity", "median"),
    )
    ends = populations[populations["population"].isin(leaves)].groupby("method")["mean_f1"]
    table["leaf_mean_f1"], table["leaf_median_f1"] = ends.mean(), ends.median()
    table["repeats"] = times.groupby("method")["repeat"].max()
    table["mean_f1_sd"] = repeats.groupby("method")["mean_f1"].std()
    # The median, as the first fold also pays for imports and compiling.
    seconds = times.groupby("method")[["training_seconds", "seconds_per_sample"]].median()
    return table.join(seconds).sort_values("mean_f1", ascending=False, kind="stable").reset_index()


def best_classifier(summary: pd.DataFrame) -> str:
    """The template or a clustering method only if there is nothing else."""
    methods = list(map(str, summary["method"]))
    return next((m for m in methods if m not in (TEMPLATE, *CLUSTER_METHODS)), methods[0])


def featured_method(summary: pd.DataFrame) -> str:
    """The one that is shown in detail: what `train` uses unasked, if it was compared."""
    return DEFAULT_METHOD if DEFAULT_METHOD in set(summary["method"]) else best_classifier(summary)


def difficulty_table(populations: pd.DataFrame) -> pd.DataFrame:
    """MUDflow's Table 3: how low F1 goes, and how small the populations are that fail."""
    rows = []
    for method, part in populations.groupby("method", sort=False):
        worst, smallest = (
            part.iloc[int(np.argmin(part[column]))] for column in ("mean_f1", "percent_of_total")
        )
        failing = part.loc[part["mean_f1"] < FAILING_F1, "percent_of_total"]
        rows.append(
            {
                "method": method,
                "worst_population": worst["population"],
                "worst_f1": worst["mean_f1"],
                "populations_under_half": len(failing),
                "their_median_percent": failing.median(),
                "smallest_population": smallest["population"],
                "smallest_percent": smallest["percent_of_total"],
                "smallest_f1": smallest["mean_f1"],
            }
        )
    return pd.DataFrame(rows)
