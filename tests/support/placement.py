"""The public studies in which people moved the gates, and scoring a model on them."""

import json
import zlib
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

import mudflow
from mudflow.core.tree import path_text

FEWEST_SCORED_EVENTS = 20


class Score(NamedTuple):
    sample: str
    population: str
    f1: float
    doubt: float | None
    manual: int


class PlacementStudy:
    """`splits` has, for each task, the sets of samples to train on. The others are scored."""

    def __init__(self, folder):
        plan = json.loads((folder / "tasks.json").read_text())
        self.splits = plan["splits"]
        self.study = mudflow.read_study(folder / plan["workspace"]).subset(plan["samples"])
        self.truth = {
            name: pd.read_parquet(folder / "truth" / f"{name}.parquet") for name in plan["samples"]
        }
        self._models = {}

    def model(self, training, method="auto"):
        if (key := (tuple(training), method)) not in self._models:
            self._models[key] = mudflow.train(self.study.subset(training), method, check=False)
        return self._models[key]

    def scores(self, training, method="auto", drift=None, every=1):
        model, scores = self.model(training, method), []
        for each in [each for each in self.study.samples if each.name not in training][::every]:
            result = model.gate(each.sample, adapt=not drift)
            if drift:
                result = model.gate(drifted(result, drift))
            for path, placement in result.placements.items():
                if (manual := self.truth[each.name].get(path_text(path))) is None:
                    continue
                manual, found = manual.to_numpy(), result.mask(path)
                if max(manual.sum(), found.sum()) >= FEWEST_SCORED_EVENTS:
                    f1 = 2 * (manual & found).sum() / (manual.sum() + found.sum())
                    scores.append(
                        Score(each.name, path_text(path), f1, placement.doubt, manual.sum())
                    )
        return scores

    def task(self, task, method="auto", drift=None):
        return [s for training in self.splits[task] for s in self.scores(training, method, drift)]


def mean_f1(scores):
    """Over the samples, and then over the populations."""
    by_population = defaultdict(list)
    for score in scores:
        by_population[score.population].append(score.f1)
    return float(np.mean([np.mean(each) for each in by_population.values()]))


def error_in_doubtful_fifth(scores):
    errors = np.array([1 - s.f1 for s in sorted(scores, key=lambda score: -score.doubt)])
    return errors[: len(errors) // 5].sum() / errors.sum()


def drifted(result, kind):
    """The sample with a third of its gated stains changed after compensation, or with "all".

    A "gain" is threefold, up or down. An "offset" lifts zero by a tenth to a fifth of the axis.
    """
    sample, random = result.sample, np.random.default_rng(zlib.crc32(result.name.encode()))
    rows, matrix = sample.to_numpy().astype(float), result.spillover
    names = [channel.detector for channel in sample.channels]
    mixed = [names.index(name) for name in matrix.detectors] if matrix else []
    if any(sample.channels[at].compensated for at in mixed):
        mixed = []
    spill = np.array(matrix.coefficients) if mixed else np.eye(0)
    rows[:, mixed] = rows[:, mixed] @ np.linalg.inv(spill)
    panel = result.model.panel
    stains = {
        result.prepared.own_axis(axis).detector: axis.scale
        for axis in panel.gated_axes
        if panel.channel_of(axis).stained
    }
    for name in random.permutation(list(stains))[: None if kind == "all" else len(stains) // 3]:
        scale, values = stains[name], rows[:, names.index(name)]
        if kind == "offset" or (kind == "all" and random.random() < 1 / 3):
            values += scale.inverse(scale.forward(np.zeros(1)) + random.uniform(0.1, 0.2))
        else:
            values *= random.choice([3, 1 / 3])
    rows[:, mixed] = rows[:, mixed] @ spill
    changed = rows.astype(np.float32)
    return replace(sample, read_rows=lambda start, stop: changed[start:stop])
