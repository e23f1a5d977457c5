"""An evaluation in plain words."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from mudflow.core.short_names import short_names
from mudflow.core.text import counted, listed
from mudflow.evaluation.comparison import NOT_GATED
from mudflow.evaluation.methods import HUNGARIAN, MANY_TO_MANY, ONE_TO_MANY
from mudflow.model.scores import FEWEST_SCORED_EVENTS

if TYPE_CHECKING:
    from mudflow.evaluation.outcome import Evaluation

_WIDTH = 92
_WEAKEST, _WORST = 5, 3
_SIGNIFICANT = 0.05
_SMALLEST_LEAD = 0.002
ONE_SAMPLE = (
    "Training and test events come from the same tube, so these scores are optimistic: they say "
    "nothing about other donors, days or instruments. Gate more samples to measure that."
)
_MATCHED_BY = {
    HUNGARIAN: "Hungarian assignment, one cluster to a population",
    ONE_TO_MANY: "QFMatch, which may join several clusters into one population",
    MANY_TO_MANY: "QFMatch, which may also join populations and give them all the union's score",
}


def caveats(evaluation: Evaluation) -> Iterator[str]:
    """What a reader must know before comparing the figures."""
    if evaluation.plan.within_sample:
        yield ONE_SAMPLE
    if evaluation.matching:
        root = next(iter(evaluation.plan.folds[0].training.flattened), ())[:-1]
        within = f", within its manual {root[-1]} gate" if root else ""
        yield (
            f"Each sample was clustered alone{within}, with {listed(evaluation.clusterers, 9)}. "
            f"The clusters were then matched to that sample's own manual labels by "
            f"{_MATCHED_BY[evaluation.matching]}. A new sample has no such labels, so these "
            "scores flatter clustering."
        )
    if evaluation.settings["gated_only"]:
        yield (
            "Ungated events were left out of training and testing. A new sample still has them, "
            "so expect lower scores in use."
        )
    if evaluation.leaves_only:
        yield "Only the leaves of the tree are scored, for every method."


def findings(evaluation: Evaluation) -> str:
    names = short_names(evaluation.paths)
    caveat = " ".join(caveats(evaluation))
    parts = [
        _wrapped(f"Evaluated on {evaluation.plan.description}. {caveat}"),
        _methods(evaluation),
        _wrapped(verdict(evaluation)),
        _weakest(evaluation, names),
        _worst(evaluation, names),
        _wrapped(evaluation.advice),
        _wrapped(weighting_effect(evaluation)),
        "\n".join(map(_wrapped, left_out_notes(evaluation, names))),
    ]
    return "\n\n".join(filter(None, parts))


def _methods(evaluation: Evaluation) -> str:
    columns = {
        "mean_f1": "mean F1",
        **({"mean_f1_sd": "SD of repeats"} if len(evaluation.repeats) else {}),
        "median_f1": "median F1",
        "mean_central_similarity": "central sim.",
        "calibration_error": "calib. error",
        "training_seconds": "train s",
        "seconds_per_sample": "gate s",
    }
    rows = [
        [row["method"], *(_number(row[c], 1 if c == "training_seconds" else 3) for c in columns)]
        for row in evaluation.summary.to_dict("records")
    ]
    return _table(["method", *columns.values()], rows)


def verdict(evaluation: Evaluation) -> str:
    if len(evaluation.summary) < 2:
        return ""
    (best, second), (top, next_best) = (evaluation.summary[c][:2] for c in ("method", "mean_f1"))
    by_sample = evaluation.samples.pivot(index="sample", columns="method", values="mean_f1")
    leads = (by_sample[best] - by_sample[second]).dropna()
    what = f"{best} (the drawn gates, copied unchanged)" if best == "template" else best
    units = "folds" if evaluation.plan.within_sample else "samples"
    if top == next_best:
        return f"Best: {what} and {second} alike, with mean F1 {top:.3f}."
    verdict = (
        f"Best: {what}, with mean F1 {top:.3f} against {next_best:.3f} for {second}. "
        f"It is ahead in {(leads > 0).sum()} of {len(leads)} {units}"
    )
    clear = top - next_best >= _SMALLEST_LEAD and leads.mean() > 2 * leads.sem()
    return verdict + ("." if clear else ", but the lead is too small or uneven to rely on.")


def _weakest(evaluation: Evaluation, names: Mapping[str, str]) -> str:
    limits = evaluation.frequencies.query("percent_of == 'parent'")
    table = evaluation.populations.merge(limits[["method", "population", "bias"]])
    own = table[(table["method"] == evaluation.featured) & (table["mean_f1"] < 1)]
    rows = [
        [
            names[row["population"]],
            *(_number(row[c]) for c in ("mean_f1", "mean_precision", "mean_recall")),
            str(row["samples"]),
            f"{row['mean_events']:,.0f}",
            _number(row["bias"], 2, "+"),
        ]
        for row in own.nsmallest(_WEAKEST, "mean_f1").to_dict("records")
    ]
    header = ["F1", "precision", "recall", "tests", "events", "bias, % of parent"]
    return _table([f"Weakest populations ({evaluation.featured})", *header], rows)


def _worst(evaluation: Evaluation, names: Mapping[str, str]) -> str:
    samples = evaluation.samples
    own = samples[(samples["method"] == evaluation.featured) & (samples["mean_f1"] < 1)]
    lines = [
        f"{row['sample']}: mean F1 {row['mean_f1']:.3f}, "
        f"weakest on {names[row['weakest_population']]} ({row['its_f1']:.3f})"
        for row in own.head(_WORST).to_dict("records")
    ]
    if evaluation.plan.within_sample or not lines:
        return ""
    return "\n  ".join([f"Worst samples ({evaluation.featured})", *lines])


def weighting_effect(evaluation: Evaluation) -> str:
    if not len(evaluation.anova):
        return ""
    f1 = evaluation.summary.set_index("method")["mean_f1"]
    changes = [f1[label] - f1[label.split("+")[0]] for label in f1.index if "+" in label]
    tests = evaluation.anova.set_index("effect")
    real = tests["p_paired"]["weighting"] < _SIGNIFICANT
    effects = "; ".join(
        f"{effect} p = {_p(row['p'])}, paired {_p(row['p_paired'])}"
        for effect, row in tests.iterrows()
    )
    return (
        f"Class weighting changes mean F1 by {sum(changes) / len(changes):+.3f}, which is "
        f"{'unlikely to be' if real else 'within'} chance. ANOVA over folds: {effects}."
    )


def left_out_notes(evaluation: Evaluation, names: Mapping[str, str]) -> Iterator[str]:
    scores = evaluation.scores
    refused = scores["unavailable"].str.startswith(NOT_GATED)
    if refused.any():
        whole = listed(scores.loc[refused, "sample"].unique(), 4)
        why = scores.loc[refused, "unavailable"].iloc[0].removeprefix(f"{NOT_GATED}: ")
        yield f"Not scored at all, for lack of a stain that the fold's model needs: {whole}. {why}"
    missing = scores[(scores["unavailable"] != "") & ~refused].groupby("population", sort=False)
    each = missing.agg(samples=("sample", "nunique"), reason=("unavailable", "first"))
    for row in each.head(_WEAKEST).reset_index().to_dict("records"):
        samples = counted(row["samples"], "test sample")
        yield f"Not scored in {samples}: {names[row['population']]} ({row['reason'].rstrip('.')})."
    if len(each) > _WEAKEST:
        yield f"The table of scores lists {len(each) - _WEAKEST} more."
    joined = scores[scores["scored"] & (scores["merged_with"] != "")]
    for method, paths in joined.groupby("method", sort=False)["population"]:
        populations = listed((names[path] for path in paths.unique()), 4)
        yield f"With {method}, scored in some samples only as part of a union: {populations}."
    seen = scores.groupby("population", sort=False)[["compared", "scored"]].any()
    if len(tiny := seen.index[seen["compared"] & ~seen["scored"]]):
        populations = listed((names[path] for path in tiny), 4)
        yield f"Not scored, with under {FEWEST_SCORED_EVENTS} events in each test: {populations}."


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    cells = [header, *([f"  {name}", *rest] for name, *rest in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells
    )


def _number(value: float, places: int = 3, sign: str = "") -> str:
    return "-" if math.isnan(value) else f"{value:{sign}.{places}f}"


def _p(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.2g}"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False, break_long_words=False)
