"""The report of a model's training: what it was taught, and how well it learned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from mudflow.core.files import file_hash
from mudflow.plots.frequencies import percents_of_parent, spreads
from mudflow.plots.rendering import training_plots
from mudflow.predict.steps import Combined, Drawn, Learned, Timed, decided_by
from mudflow.report.gating import settings_rows
from mudflow.report.page import write_page
from mudflow.report.sections import channel_rows
from mudflow.study.inspection import Inspection, inspect_study

if TYPE_CHECKING:
    from mudflow.core.tree import PopulationPath
    from mudflow.model.model import Model
    from mudflow.study.study import Study

WEAK_F1 = 0.9


class Taught(NamedTuple):
    """A training sample. It is `flagged` if our counts of its gates are not FlowJo's."""

    name: str
    flagged: bool
    inspection: Inspection


def write_training_report(
    path: Path | str, study: Study, model: Model, counts: Sequence[Inspection] | None = None
) -> Path:
    """`counts` spares counting the manual gates again, if `inspect_study` has already run."""
    from mudflow.result_store.writing import open_model
    from mudflow.training.fit import held_out_names

    inspected = list(inspect_study(study) if counts is None else counts)
    table = [
        [each.sample.event_count, *(-1 if c.count is None else c.count for c in each.counts)]
        for each in inspected
    ]
    percents = percents_of_parent(study.tree, table).tolist()
    sources = [each.source for each in study.samples]
    files = dict.fromkeys(file for each in sources for file in (each.workspace, each.path) if file)
    summary = model_summary(model)
    return write_page(
        path,
        "training.html",
        **summary,
        samples=[
            Taught(each.source.name, any(count.disagrees for count in each.counts), each)
            for each in inspected
        ],
        held_out=held_out_names(study) if summary["scores"] else [],
        spreads=[replace(spread, training=None) for spread in spreads(model, percents)],
        notes=[*study.notes, *model.notes],
        settings=settings_rows(msgspec.structs.asdict(model.settings)),
        model_hash=open_model(model)[1],
        inputs=[(file.name, file_hash(file)) for file in files if file.is_file()],
    )


def model_summary(model: Model) -> dict[str, Any]:
    """What both the report and a notebook show of a model."""
    plots = training_plots(model)
    scores = (each.held_out_f1 for each in model.populations)
    return {
        "model": model,
        "plots": plots,
        "colours": {
            each.path: each.colour for rendered in plots.rendered for each in rendered.populations
        },
        "deciders": _deciders(model),
        "channels": channel_rows(model),
        "scores": [score for score in scores if score is not None],
        "weak_f1": WEAK_F1,
    }


def _deciders(model: Model) -> dict[PopulationPath, str]:
    """How each population is gated on a new sample."""
    fixed = {
        Timed: "Time gate: its limits in time are found for each run",
        Drawn: "The drawn gate, unchanged",
        Combined: "Computed from other populations",
    }
    ways: dict[PopulationPath, str] = {}
    plots = model.sequence.placer.plot_of if model.sequence.placer else {}
    for position, step in enumerate(model.sequence.steps):
        if isinstance(step, Learned):
            decider = model.sequence.deciders[position]
            learned = f"Learned ({decider.method})"
            way = "The drawn gate, then the learned corrections" if step.revises else learned
        elif isinstance(step, Drawn) and (plot := plots.get(step.path)):
            way = (
                "The lab's template, moved only if the instrument changes"
                if plot.is_template
                else "The drawn gate, placed on each sample"
            )
        else:
            way = fixed[type(step)]
        ways |= dict.fromkeys(decided_by(step), way)
    return ways
