"""HTML for `_repr_html_`. It has no script, and its style reaches nothing around it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mudflow.plots.rendering import SamplePlots, sample_plots
from mudflow.report.evaluation import evaluation_summary
from mudflow.report.page import render
from mudflow.report.sections import Statistics
from mudflow.report.training import model_summary

if TYPE_CHECKING:
    from mudflow.evaluation.outcome import Evaluation
    from mudflow.model.model import Model
    from mudflow.model.result import Result
    from mudflow.study.study import Study


def result_html(result: Result) -> str:
    plots = sample_plots(result) if result.model else SamplePlots(())
    statistics = Statistics.of(result.tree, result.statistics_rows, plots, result.info)
    return render(
        "notebook.html",
        kind="result",
        result=result,
        plots=plots,
        statistics=statistics,
        assay=result.assay,
    )


def model_html(model: Model) -> str:
    return render("notebook.html", kind="model", **model_summary(model))


def study_html(study: Study) -> str:
    """It reads no events, so that showing a large study is instant."""
    titles = {c.detector: c.title for each in study.samples[:1] for c in each.sample.channels}
    return render("notebook.html", kind="study", study=study, titles=titles)


def evaluation_html(evaluation: Evaluation) -> str:
    return render("notebook.html", kind="evaluation", **evaluation_summary(evaluation))
