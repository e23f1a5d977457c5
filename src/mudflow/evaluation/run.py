"""Training each method on each fold, and testing it on the samples that it has not seen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.progress import Progress, silent
from mudflow.core.short_names import short_names
from mudflow.core.text import listed, unique_names
from mudflow.core.tree import UNASSIGNED, UNGATED, path_text
from mudflow.core.workers import ThisProcess, Workers, open_workers
from mudflow.evaluation import learning, tables
from mudflow.evaluation.agreement import calibration_error
from mudflow.evaluation.anova import weighting_anova
from mudflow.evaluation.comparison import UNASSIGNED_LABEL, UNGATED_LABEL
from mudflow.evaluation.experiment import Experiment, FoldTask, Tested, run_task
from mudflow.evaluation.methods import (
    WEIGHTED,
    chosen_methods,
    classifier_entries,
    clustering_entries,
)
from mudflow.evaluation.outcome import Evaluation, Example
from mudflow.study.study import Study
from mudflow.training.fit import TEMPLATE


def evaluate(
    study: Study,
    methods: Sequence[str] | str | None = None,
    *,
    folds: int | None = None,
    group_by: str | None = None,
    seed: int = 0,
    class_weights: bool = False,
    compare_weighting: bool = False,
    tune: bool = False,
    dropout: float | None = None,
    rejection: float = 0.0,
    adapt: bool = True,
    learning_curve: bool = True,
    examples: bool = True,
    matching: str | None = None,
    repeats: int | None = None,
    clusters: int | None = None,
    gated_only: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Cross-validate methods on a study's manual gates.

    The other options are those of `train` and `Model.gate`.

    Parameters
    ----------
    methods : str or list of str, optional
        Classifiers, "template" for the drawn gates copied unchanged, or "all" of those; clustering
        methods, or "clustering" for all of them. The default is the quick classifiers, with the
        template where there are drawn gates.
    folds : int, optional
        5 by default, and never more than there are samples or groups.
    group_by : str, optional
        A sample-sheet column whose groups stay whole. By default a column such as `donor` is used
        if it repeats; "sample" switches that off.
    compare_weighting : bool
        Run each classifier with and without class weights, and add the ANOVA.
    learning_curve : bool
        Also train the best classifier on fewer samples.
    examples : bool
        Train the best classifier again, to plot its typical and its worst sample.
    matching : str, optional
        How clusters get the manual populations' names: "one-to-many" (the default), "many-to-many"
        or "hungarian".
    repeats : int, optional
        How often a clustering method that is random runs on each sample. 3 by default.
    clusters : int, optional
        How many to make. By default it follows from the number of populations.
    gated_only : bool
        Leave events that are in no leaf population out of training and testing.
    scheduler : str, optional
        The address of a Dask cluster whose workers see the same files.

    Returns
    -------
    Evaluation
    """
    if all(each.gating and each.gating.borrowed for each in study.samples):
        raise InputError(
            f"{listed((each.name for each in study.samples), 3)}: nobody gated these files, so "
            "there is nothing to score against. The gates were drawn on other files. Give the "
            "files that were gated, under the names that they had then."
        )
    # One sample's gates copied onto that same sample are right by definition.
    chosen = chosen_methods(methods, study.has_gates and len(study.samples) > 1)
    weightings = (False, True) if compare_weighting else (class_weights,)
    trained = classifier_entries(
        chosen, weightings, seed=seed, tune=tune, dropout=dropout, rejection=rejection
    )
    entries = trained | clustering_entries(chosen, matching, repeats, clusters)
    experiment = Experiment(study, entries, folds, group_by, seed, adapt, gated_only)
    plan = experiment.plan
    with open_workers(scheduler=scheduler) as workers:
        runs = _Runs(experiment, workers, progress)
        runs.cross_validate()
        every_repeat = pd.DataFrame(runs.scores)
        scores = tables.mark_scored(tables.over_repeats(every_repeat))
        if not scores["scored"].any():
            reason = next(filter(None, scores["unavailable"]), "they have too few events")
            raise InputError(
                f"No population could be scored with every method: {reason}. "
                "Check the gates with `mudflow inspect`."
            )
        populations, times = tables.population_table(scores), pd.DataFrame(runs.times)
        repeated = tables.repeat_table(every_repeat, scores)
        leaves = [*map(path_text, study.tree.leaves())]
        summary = tables.method_table(populations, times, repeated, leaves)
        errors = {label: calibration_error(bins) for label, bins in runs.confidence.items()}
        summary["calibration_error"] = summary["method"].map(errors).astype(float)
        best, samples = tables.featured_method(summary), tables.sample_table(scores)
        curve, advice = pd.DataFrame(), ""
        if learning_curve and best in trained and best != TEMPLATE and not plan.within_sample:
            curve, advice = runs.learning_curve(best)
        plots = runs.examples(best, samples) if examples and best in trained else {}
    compared = [m for m in chosen if m in trained and m != TEMPLATE and compare_weighting]
    return Evaluation(
        plan=replace(plan, description=plan.description + ", gated events only" * gated_only),
        paths=tuple(experiment.paths),
        settings={"methods": entries, "adapt": adapt, "gated_only": gated_only, "seed": seed},
        scores=scores,
        summary=summary,
        populations=populations,
        samples=samples,
        repeats=repeated,
        times=times,
        confusion=runs.confusion_table(),
        calibration=runs.calibration_table(),
        learning_curve=curve,
        anova=_anova(scores, compared) if compared else pd.DataFrame(),
        advice=advice,
        examples=plots,
        named=tuple(entries) if methods else (),
    )


def _anova(scores: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    labels = [method + suffix for method in methods for suffix in ("", WEIGHTED)]
    by_fold = tables.mean_f1(scores, ["method", "fold"]).unstack().loc[labels].dropna(axis=1)
    if by_fold.shape[1] < 2:
        return pd.DataFrame()
    return weighting_anova(by_fold.to_numpy().reshape(len(methods), 2, -1))


@dataclass
class _Runs:
    """Hands out tasks, and gathers their outcomes in the order of the tasks."""

    experiment: Experiment
    workers: Workers
    progress: Progress
    scores: list[dict[str, Any]] = field(default_factory=list)
    times: list[dict[str, Any]] = field(default_factory=list)
    confusion: dict[str, Counter[tuple[int, int]]] = field(default_factory=dict)
    confidence: dict[str, Floats] = field(default_factory=dict)

    def cross_validate(self) -> None:
        tasks = [
            FoldTask(label, fold.number, repeat)
            for label, entry in self.experiment.entries.items()
            for repeat in range(entry.get("repeats", 1))
            for fold in self.experiment.plan.folds
        ]
        for task, tested in self._run("Testing", tasks):
            self.scores += tested.scores
            self.times.append(tested.times)
            if task.repeat == 0:  # so that it counts each event once
                self.confusion.setdefault(task.label, Counter()).update(tested.confusion)
            for bins in tested.confidence:
                self.confidence[task.label] = self.confidence.get(task.label, 0) + bins

    def learning_curve(self, label: str) -> tuple[pd.DataFrame, str]:
        folds = self.experiment.plan.folds
        available = [len(fold.training.samples) for fold in folds]
        full = {"training_samples": float(np.mean(available))}
        rows = [row | full for row in self.scores if row["method"] == label]
        sizes = learning.curve_sizes(min(available))
        if not sizes:
            return pd.DataFrame(), (
                "There is no learning curve, as a fold has only one sample to train on. "
                "With a few more gated samples it can show whether more still help."
            )
        tasks = [FoldTask(label, fold.number, fewer=size) for size in sizes for fold in folds]
        try:
            for task, tested in self._run("Learning curve", tasks):
                rows += [row | {"training_samples": task.fewer} for row in tested.scores]
        except InputError as error:
            return (
                pd.DataFrame(),
                f"There is no learning curve. With fewer samples: {error.message}",
            )
        scores = pd.DataFrame(rows)
        curve = learning.curve_table(scores)
        if len(curve) <= len(sizes):
            return pd.DataFrame(), "Gating more samples may help: fewer were too few to learn from."
        curve.insert(0, "method", label)
        return curve, learning.advice(scores, short_names(self.experiment.paths))

    def examples(self, label: str, samples: pd.DataFrame) -> dict[str, Example]:
        """A method's worst and middle sample. It is trained again, as forests are big to keep."""
        ranked = samples[samples["method"] == label].to_dict("records")
        rows = {"typical": ranked[len(ranked) // 2]}
        if len(ranked) > 1 and not self.experiment.plan.within_sample:
            rows["worst"] = ranked[0]
        names = tuple(row["sample"] for row in rows.values())
        folds = sorted({int(row["fold"]) for row in rows.values()})
        done = self._run("Preparing the plots", [FoldTask(label, n, plotted=names) for n in folds])
        steps = {name: steps for _, tested in done for name, steps in tested.steps.items()}
        return {
            kind: Example(label, row["sample"], row["mean_f1"], steps[row["sample"]])
            for kind, row in rows.items()
        }

    def confusion_table(self) -> pd.DataFrame:
        texts = unique_names(map(path_text, self.experiment.paths), (UNGATED, UNASSIGNED))
        names = {UNGATED_LABEL: UNGATED, UNASSIGNED_LABEL: UNASSIGNED, **dict(enumerate(texts))}
        rows = [
            (label, names[manual], names[predicted], events)
            for label, counts in self.confusion.items()
            for (manual, predicted), events in sorted(counts.items())
        ]
        return pd.DataFrame(rows, columns=["method", "manual", "predicted", "events"])

    def calibration_table(self) -> pd.DataFrame:
        rows = [
            (label, int(events), confidence / events, right / events)
            for label, bins in self.confidence.items()
            for events, confidence, right in bins.T
            if events
        ]
        return pd.DataFrame(rows, columns=["method", "events", "confidence", "accuracy"])

    def _run(self, what: str, tasks: Sequence[FoldTask]) -> list[tuple[FoldTask, Tested]]:
        done: dict[FoldTask, Tested] = {}
        self.progress(what, 0, len(tasks))
        paired = isinstance(self.workers, ThisProcess) and all(task.fewer for task in tasks)
        outcomes = (
            self._in_pairs(tasks) if paired else self.workers.run(run_task, self.experiment, tasks)
        )
        for task, tested in outcomes:
            done[task] = tested
            self.progress(what, len(done), len(tasks))
        return [(task, done[task]) for task in tasks]

    def _in_pairs(self, tasks: Sequence[FoldTask]) -> Iterator[tuple[FoldTask, Tested]]:
        """The curve's tasks are not timed, and two of them hold no more samples than a fold."""
        for pair in tiles(len(tasks), 2):
            yield from zip(tasks[pair], map_threads(self.experiment.run, tasks[pair]), strict=True)
