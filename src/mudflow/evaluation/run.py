"""Training each method on each fold, and testing it on the samples that it has not seen."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mudflow.classify import DEFAULT_METHOD, METHODS
from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.core.progress import Progress, silent
from mudflow.core.text import counted, unique_names
from mudflow.core.tree import UNASSIGNED, UNGATED, PopulationPath, path_text
from mudflow.evaluation import learning, tables
from mudflow.evaluation.agreement import calibration_error
from mudflow.evaluation.anova import weighting_anova
from mudflow.evaluation.comparison import UNASSIGNED_LABEL, UNGATED_LABEL, Comparison
from mudflow.evaluation.folds import Fold, Plan, Trial, plan_folds
from mudflow.evaluation.names import short_names
from mudflow.evaluation.outcome import Evaluation, Example
from mudflow.evaluation.steps import gating_steps
from mudflow.model import Model
from mudflow.predict.steps import Drawn
from mudflow.study import Study
from mudflow.training.fit import TEMPLATE, gate_known, train

WEIGHTED = "+weights"
_OWN_GATE = "with too few events to learn from, the model keeps this very sample's drawn gate"
_QUICK_METHODS = tuple(dict.fromkeys([DEFAULT_METHOD, "mlp", "lda", "cart"]))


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
    progress: Progress = silent,
) -> Evaluation:
    """Cross-validate methods on a study's manual gates.

    Parameters
    ----------
    methods : classifiers, "template" for the drawn gates copied unchanged, or "all". The default
        is the quick ones, with the template where there are drawn gates.
    folds : 5 by default, and never more than there are samples or groups.
    group_by : a sample-sheet column whose groups stay whole. By default a column such as `donor`
        is used if it repeats; "sample" switches that off.
    compare_weighting : run each classifier with and without class weights, and add the ANOVA.
    learning_curve : also train the best classifier on fewer samples.

    The other options are those of `train` and `Model.gate`.
    """
    plan = plan_folds(study, folds, group_by, seed)
    chosen = _chosen_methods(methods, study, plan)
    for option, value, method in (("tune", tune, "xgboost"), ("dropout", dropout, "mlp")):
        if value and method not in chosen:
            raise InputError(f"--{option} applies to {method} only. Add it to --methods.")
    weightings = (False, True) if compare_weighting else (class_weights,)
    entries = {
        method + WEIGHTED * weighted: {
            "method": method,
            "seed": seed,
            "class_weights": weighted,
            "tune": tune and method == "xgboost",
            "dropout": dropout if method == "mlp" else None,
            "rejection": rejection,
        }
        for method in chosen
        for weighted in ((False,) if method == TEMPLATE else weightings)
    }
    paths = [path for path in study.tree if not study.is_time_gate(path)]
    runs = _Runs(study, plan, paths, entries, adapt, progress)
    for label in entries:
        runs.cross_validate(label)

    scores = tables.mark_scored(pd.DataFrame(runs.scores))
    if not scores["scored"].any():
        reason = next(filter(None, scores["unavailable"]), "they have too few events")
        raise InputError(
            f"No population could be scored with every method: {reason}. "
            "Check the gates with `mudflow inspect`."
        )
    populations, times = tables.population_table(scores), pd.DataFrame(runs.times)
    summary = tables.method_table(populations, times, [*map(path_text, study.tree.leaves())])
    errors = {label: calibration_error(bins) for label, bins in runs.confidence.items()}
    summary["calibration_error"] = summary["method"].map(errors)
    best = tables.best_classifier(summary)
    curve, advice = pd.DataFrame(), ""
    if learning_curve and best != TEMPLATE and not plan.within_sample:
        curve, advice = runs.learning_curve(best, seed)
    samples = tables.sample_table(scores)
    compared = [method for method in chosen if method != TEMPLATE and compare_weighting]
    return Evaluation(
        plan=plan,
        paths=tuple(paths),
        settings={"methods": entries, "adapt": adapt, "seed": seed},
        scores=scores,
        summary=summary,
        populations=populations,
        samples=samples,
        times=times,
        confusion=runs.confusion_table(),
        calibration=runs.calibration_table(),
        learning_curve=curve,
        anova=_anova(scores, compared) if compared else pd.DataFrame(),
        advice=advice,
        examples=runs.examples(best, samples),
    )


def _chosen_methods(methods: Sequence[str] | str | None, study: Study, plan: Plan) -> list[str]:
    # One sample's gates copied onto that same sample are right by definition.
    template = [TEMPLATE] if study.has_gates and not plan.within_sample else []
    asked = methods.split(",") if isinstance(methods, str) else methods or ()
    names = [name.strip().lower() for name in asked if name.strip()] or [*_QUICK_METHODS, *template]
    if "all" in names:
        names = [*(name for name in names if name != "all"), *METHODS, *template]
    for name in names:
        if name == TEMPLATE and not template:
            raise InputError(
                "The template needs drawn gates and two samples or more. Leave it out."
            )
        if name not in (*METHODS, TEMPLATE):
            known = ", ".join([*METHODS, *template, "all"])
            raise InputError(f"There is no method {name!r}. Choose from: {known}.")
    return list(dict.fromkeys(names))


def _anova(scores: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    labels = [method + suffix for method in methods for suffix in ("", WEIGHTED)]
    by_fold = tables.mean_f1(scores, ["method", "fold"]).unstack().loc[labels].dropna(axis=1)
    if by_fold.shape[1] < 2:
        return pd.DataFrame()
    return weighting_anova(by_fold.to_numpy().reshape(len(methods), 2, -1))


@dataclass
class _Runs:
    """One model and one test sample are held at a time, and run alone so that times are true."""

    study: Study
    plan: Plan
    paths: list[PopulationPath]
    entries: dict[str, dict[str, Any]]
    adapt: bool
    progress: Progress
    scores: list[dict[str, Any]] = field(default_factory=list)
    times: list[dict[str, Any]] = field(default_factory=list)
    confusion: dict[str, Counter[tuple[int, int]]] = field(default_factory=dict)
    confidence: dict[str, Floats] = field(default_factory=dict)

    def cross_validate(self, label: str) -> None:
        confusion, bins = self.confusion.setdefault(label, Counter()), []
        for fold in self._tracked(f"Testing {label}"):
            start = time.perf_counter()
            model = self._train(label, fold.training)
            training_seconds, seconds = time.perf_counter() - start, []
            keys = {"method": label, "fold": fold.number}
            for trial in fold.trials:
                comparison, taken = self._test(model, trial)
                seconds.append(taken)
                self.scores += [keys | {"sample": trial.name} | r for r in comparison.score_rows()]
                confusion += comparison.confusion()
                bins.append(comparison.confidence_bins())
            self.times.append(
                keys
                | {
                    "training_samples": len(fold.training.samples),
                    "training_seconds": training_seconds,
                    "events_per_sample": np.mean([t.gated.sample.event_count for t in fold.trials]),
                    "seconds_per_sample": np.mean(seconds),
                    "training_notes": " ".join(model.notes),
                }
            )
        if label != TEMPLATE:
            self.confidence[label] = np.sum(bins, axis=0)

    def learning_curve(self, label: str, seed: int) -> tuple[pd.DataFrame, str]:
        available = [len(fold.training.samples) for fold in self.plan.folds]
        full = {"training_samples": float(np.mean(available))}
        rows = [row | full for row in self.scores if row["method"] == label]
        sizes = learning.curve_sizes(min(available))
        if not sizes:
            return pd.DataFrame(), (
                "There is no learning curve, as a fold has only one sample to train on. "
                "With a few more gated samples it can show whether more still help."
            )
        try:
            for size in sizes:
                rows += self._trained_on_fewer(label, size, seed)
        except InputError as error:
            return pd.DataFrame(), f"There is no learning curve. With fewer samples: {error}"
        scores = pd.DataFrame(rows)
        curve = learning.curve_table(scores)
        if len(curve) <= len(sizes):
            return pd.DataFrame(), "Gating more samples may help: fewer were too few to learn from."
        curve.insert(0, "method", label)
        return curve, learning.advice(scores, short_names(self.paths))

    def examples(self, label: str, samples: pd.DataFrame) -> dict[str, Example]:
        """A method's worst and middle sample. It is trained again, as forests are big to keep."""
        ranked = samples[samples["method"] == label].to_dict("records")
        rows = {"typical": ranked[len(ranked) // 2]}
        if len(ranked) > 1 and not self.plan.within_sample:
            rows["worst"] = ranked[0]
        examples = {}
        for fold in self._tracked("Preparing the gating plots"):
            if here := {kind: row for kind, row in rows.items() if row["fold"] == fold.number}:
                model = self._train(label, fold.training)
            for kind, row in here.items():
                trial = next(trial for trial in fold.trials if trial.name == row["sample"])
                steps = gating_steps(self._test(model, trial)[0], model)
                examples[kind] = Example(label, trial.name, row["mean_f1"], steps)
        return examples

    def confusion_table(self) -> pd.DataFrame:
        texts = unique_names(map(path_text, self.paths), (UNGATED, UNASSIGNED))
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

    def _trained_on_fewer(self, label: str, size: int, seed: int) -> Iterator[dict[str, Any]]:
        for fold in self._tracked(f"Learning curve, {counted(size, 'sample')}"):
            names = sorted(each.name for each in fold.training.samples)
            some = np.random.default_rng([seed, fold.number]).permutation(names)[:size]
            model = self._train(label, fold.training.subset(some.tolist()))
            for trial in fold.trials:
                keys = {"training_samples": size, "sample": trial.name}
                yield from (keys | r for r in self._test(model, trial)[0].score_rows(central=False))

    def _train(self, label: str, study: Study) -> Model:
        return train(study, check=False, **self.entries[label])

    def _test(self, model: Model, trial: Trial) -> tuple[Comparison, float]:
        gated = trial.gated
        start = time.perf_counter()
        result = gate_known(model, self.study, gated, adapt=self.adapt)
        seconds = time.perf_counter() - start
        everything = np.ones(gated.sample.event_count, bool)
        held_out = everything if trial.held_out is None else trial.held_out
        manual = self.study.membership(gated)
        own_gates = model.sequence.steps if self.plan.within_sample else ()
        excused = {step.path: _OWN_GATE for step in own_gates if isinstance(step, Drawn)}
        axes = model.panel.gated_axes
        return Comparison(manual, result, self.paths, axes, held_out, excused), seconds

    def _tracked(self, task: str) -> Iterator[Fold]:
        for done, fold in enumerate(self.plan.folds):
            self.progress(task, done, len(self.plan.folds))
            yield fold
        self.progress(task, len(self.plan.folds), len(self.plan.folds))
