"""An evaluation's figures."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from mudflow.core.short_names import short_names, shortened
from mudflow.core.tree import path_text
from mudflow.evaluation.figures import scores
from mudflow.evaluation.figures.gating import side_by_side
from mudflow.plots.chart import Chart

if TYPE_CHECKING:
    from mudflow.evaluation.outcome import Evaluation

_MOST_NAMED = 80


def draw_figures(evaluation: Evaluation, detailed: Collection[str]) -> Iterator[tuple[str, Chart]]:
    """Each figure with its name, one at a time. The `detailed` methods get two of their own."""
    summary, populations = evaluation.summary, evaluation.populations
    methods, names = list(summary["method"]), short_names(evaluation.paths)
    caption = f"{evaluation.plan.description}."
    if evaluation.matching:
        caption += " Clusters were matched using the manual labels."
    yield "f1_boxes", scores.box_plots(populations, methods, caption)
    yield "f1_against_size", scores.against_size(populations, methods, names, caption)
    yield "time_against_f1", scores.against_time(summary, caption)
    if len(evaluation.calibration):
        yield "calibration", scores.reliability(evaluation.calibration, summary, caption)
    if len(evaluation.learning_curve):
        yield "learning_curve", scores.learning_curve(evaluation.learning_curve, caption)
    if len(names) > _MOST_NAMED:
        weakest = populations.groupby("population")["mean_f1"].mean().nsmallest(_MOST_NAMED)
        hidden = names.keys() - set(weakest.index)
        caption += f" The {len(weakest)} weakest populations."
    else:
        hidden = set()
    shown = {path: name for path, name in names.items() if path not in hidden}
    yield "f1_by_population", scores.by_population(populations, methods, shown, caption)
    compared, limits = evaluation.scores.query("compared"), evaluation.frequencies
    for method in filter(detailed.__contains__, methods):
        counts = evaluation.confusion_matrix(method)
        shares = counts.div(counts.sum(axis=1), axis=0)
        shares = shares.drop(index=list(hidden), columns=list(hidden), errors="ignore")
        if shares.size:
            yield f"confusion_{method}", scores.confusion_matrix(shares, method, shown, caption)
        own = (table[table["method"] == method] for table in (compared, limits))
        yield f"frequencies_{method}", scores.frequencies(next(own), next(own), shown, caption)
    for kind, example in evaluation.examples.items():
        title = f"Manual and predicted gating: {shortened(example.sample, 50)}"
        which = "Part of the ONE sample" if evaluation.plan.within_sample else f"The {kind} sample"
        about = (
            f"{which}, held out from {example.method}: mean F1 {example.mean_f1:.3f}. "
            "Percentages are of the parent, manual then predicted. Large populations are thinned."
        )
        steps = [s for s in example.steps if not hidden.issuperset(map(path_text, s.populations))]
        if steps:
            yield f"gating_{kind}", side_by_side(steps, names, title, about)
