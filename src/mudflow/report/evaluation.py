"""The report of an evaluation."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mudflow.core.short_names import short_names
from mudflow.evaluation import findings
from mudflow.plots.chart_png import Picture, paint_all
from mudflow.report.gating import settings_rows
from mudflow.report.page import write_page
from mudflow.report.training import WEAK_F1

if TYPE_CHECKING:
    from mudflow.evaluation.outcome import Evaluation


def write_evaluation_report(
    path: Path | str, evaluation: Evaluation, pictures: Mapping[str, Picture] | None = None
) -> Path:
    """`pictures` spares drawing the figures again."""
    from mudflow.evaluation.figures import draw_figures

    best = evaluation.featured
    others = {
        f"{kind}_{method}"
        for method in evaluation.summary["method"]
        for kind in ("confusion", "frequencies")
        if method != best
    }
    if pictures is None:
        pictures = paint_all(dict(draw_figures(evaluation, [best])))
    return write_page(
        path,
        "evaluation.html",
        **evaluation_summary(evaluation),
        pictures={name: picture for name, picture in pictures.items() if name not in others},
        samples=evaluation.samples[evaluation.samples["method"] == best].to_dict("records"),
        settings=settings_rows(evaluation.settings),
        inputs=[(each["file"], each["sha256"]) for each in evaluation.input_hashes()["inputs"]],
    )


def evaluation_summary(evaluation: Evaluation) -> dict[str, Any]:
    """What both the report and a notebook show of an evaluation."""
    best, names = evaluation.featured, short_names(evaluation.paths)
    limits = evaluation.frequencies.query("percent_of == 'parent'").drop(columns="samples")
    table = evaluation.populations.merge(limits, "left", ["method", "population"])
    scored = {row["population"]: row for row in table[table["method"] == best].to_dict("records")}
    lines = [
        findings.verdict(evaluation),
        evaluation.advice,
        findings.weighting_effect(evaluation),
        *findings.left_out_notes(evaluation, names),
    ]
    return {
        "evaluation": evaluation,
        "best": best,
        "names": names,
        "methods": evaluation.summary.to_dict("records"),
        "scored": scored,
        "caveat": " ".join(findings.caveats(evaluation)),
        "conclusions": list(filter(None, lines)),
        "weak_f1": WEAK_F1,
    }
