"""One method on one fold: the piece of work that runs the same here and on a cluster."""

from __future__ import annotations

import math
import pickle
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mudflow.clustering.methods import CLUSTER_METHODS
from mudflow.core.arrays import Floats
from mudflow.core.errors import ChannelError
from mudflow.core.tree import PopulationPath
from mudflow.evaluation.comparison import NOT_GATED, Comparison, unscored_row
from mudflow.evaluation.folds import (
    Fold,
    FoldPlan,
    Trial,
    labelled_once,
    plan_folds,
    without_ungated,
)
from mudflow.evaluation.methods import Entries
from mudflow.evaluation.steps import GatingStep, gating_steps
from mudflow.model.model import Model
from mudflow.predict.steps import Drawn
from mudflow.study.study import Study
from mudflow.training.fit import TEMPLATE, gate_known, train_to_score

if TYPE_CHECKING:
    from mudflow.evaluation.clusters import ClusterTester

_OWN_GATE = "with too few events to learn from, the model keeps this very sample's drawn gate"


class FoldTask(NamedTuple):
    """`fewer` trains on only so many of the fold's samples. `plotted` tests only these, and keeps
    their gating plots."""

    label: str
    fold: int
    repeat: int = 0
    fewer: int = 0
    plotted: tuple[str, ...] = ()


@dataclass
class Tested:
    """`confidence` has the bins of each test sample."""

    scores: list[dict[str, Any]] = field(default_factory=list)
    times: dict[str, Any] = field(default_factory=dict)
    confusion: Counter[tuple[int, int]] = field(default_factory=Counter)
    confidence: list[Floats] = field(default_factory=list)
    steps: dict[str, list[GatingStep]] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """One model and one test sample are held at a time, and run alone so that times are true."""

    whole_study: Study
    entries: Entries
    folds: int | None
    group_by: str | None
    seed: int
    adapt: bool
    gated_only: bool

    @cached_property
    def study(self) -> Study:
        study = self.whole_study
        return labelled_once(without_ungated(study) if self.gated_only else study)

    @cached_property
    def plan(self) -> FoldPlan:
        return plan_folds(self.study, self.folds, self.group_by, self.seed)

    @cached_property
    def paths(self) -> list[PopulationPath]:
        """Clusters are matched to leaves. And without ungated events, a parent means little."""
        study = self.whole_study
        leaves_only = self.gated_only or self.entries.keys() & CLUSTER_METHODS
        if not leaves_only:
            return list(study.tree)
        return [path for path in study.tree.leaves() if not study.is_time_gate(path)]

    def run(self, task: FoldTask) -> Tested:
        fold, tested = self.plan.folds[task.fold - 1], Tested()
        trials = [each for each in fold.trials if each.name in task.plotted or not task.plotted]
        start = time.perf_counter()
        model = None if task.label in CLUSTER_METHODS else self._train(task, fold)
        training_seconds = time.perf_counter() - start if model else math.nan
        keys = {"method": task.label, "fold": task.fold, "repeat": task.repeat + 1}
        seconds, notes = [], list(model.notes if model else ())
        for trial in trials:
            if model:
                try:
                    comparison, taken = self._test(model, trial)
                except ChannelError as error:
                    reason = f"{NOT_GATED}: {error.message.splitlines()[0]}"
                    blank = (unscored_row(path, reason) for path in self.paths)
                    tested.scores += [keys | {"sample": trial.name} | row for row in blank]
                    continue
            else:
                entry = self.entries[task.label]
                comparison, taken, said = self._tester.test(trial, task.label, entry, task.repeat)
                notes += said
            seconds.append(taken)
            if model and task.plotted:
                tested.steps[trial.name] = gating_steps(comparison, model)
                continue
            rows = comparison.score_rows(central=not task.fewer)
            tested.scores += [keys | {"sample": trial.name} | row for row in rows]
            tested.confusion += comparison.confusion()
            if model and task.label != TEMPLATE:
                tested.confidence.append(comparison.confidence_bins())
        tested.times = keys | {
            "training_samples": len(fold.training.samples) if model else 0,
            "training_seconds": training_seconds,
            "events_per_sample": np.mean([each.gated.sample.event_count for each in trials]),
            "seconds_per_sample": np.mean(seconds or math.nan),
            "notes": " ".join(dict.fromkeys(notes)),
        }
        return tested

    @cached_property
    def _tester(self) -> ClusterTester:
        from mudflow.evaluation.clusters import ClusterTester

        return ClusterTester(self.study, self.paths, self.seed)

    def _train(self, task: FoldTask, fold: Fold) -> Model:
        study = fold.training
        if task.fewer:
            names = sorted(each.name for each in study.samples)
            order = np.random.default_rng([self.seed, fold.number]).permutation(names)
            study = study.subset(order[: task.fewer].tolist())
        return train_to_score(study, **self.entries[task.label])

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

    def __reduce__(self) -> tuple[Callable[[bytes], Experiment], tuple[bytes]]:
        from mudflow.evaluation.serialising import packed

        return _unpacked, (packed([getattr(self, each.name) for each in fields(self)]),)


def _unpacked(content: bytes) -> Experiment:
    return Experiment(*pickle.loads(content))


def run_task(experiment: Experiment, task: FoldTask) -> Tested:
    return experiment.run(task)
