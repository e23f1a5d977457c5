"""Each population's frequency across samples, beside that in the training samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.plots.axis import round_step
from mudflow.predict.steps import time_gates

if TYPE_CHECKING:
    from mudflow.model.model import Model

_GOLDEN_STEP = 0.618


class Dot(NamedTuple):
    """A sample on a strip. `along` and `across` run from 0 to 1."""

    sample: int
    percent: float
    along: float
    across: float


@dataclass(frozen=True)
class Spread:
    """Percent of parent, per sample, NaN where there is none. `training` is a range, if known."""

    path: PopulationPath
    percents: Floats
    training: tuple[float, float] | None

    @property
    def summary(self) -> list[float]:
        """The lowest, the median and the highest."""
        known = self.percents[~np.isnan(self.percents)]
        return np.percentile(known, [0, 50, 100]).tolist() if known.size else [math.nan] * 3

    @property
    def top(self) -> float:
        """A round number for the end of an axis that starts at zero."""
        highest = float(np.nanmax([*self.percents, *(self.training or ()), 0])) or 1.0
        step = round_step(highest, 5)
        return min(100, step * math.ceil(highest / step))

    def dots(self, every: int = 1) -> list[Dot]:
        """One sample in `every`, and the two extremes."""
        lowest, _, highest = self.summary
        percents, top = self.percents.tolist(), self.top
        extremes = [] if math.isnan(lowest) else [percents.index(lowest), percents.index(highest)]
        return [
            Dot(number, percent, percent / top, (number * _GOLDEN_STEP + 0.5) % 1)
            for number, percent in enumerate(percents)
            if not math.isnan(percent) and (number % every == 0 or number in extremes)
        ]


def spreads(model: Model, percents: Sequence[Sequence[object]]) -> list[Spread]:
    """`percents` has a row per sample, with a percent of parent or None for each population."""
    tree = model.tree
    table = np.array(percents, float).reshape(len(percents), len(tree))
    usual = percents_of_parent(tree, model.baseline.counts) if model.baseline else table[:0]
    # A Time gate follows the run, so what it cut in training is no guide.
    timed = time_gates(model.sequence.steps)
    ranges = (
        (float(np.nanmin(column)), float(np.nanmax(column)))
        if path not in timed and np.isfinite(column).any()
        else None
        for path, column in zip(tree, usual.T, strict=True)
    )
    return list(map(Spread, tree, table.T, ranges))


def percents_of_parent(
    tree: PopulationTree, counts: Sequence[Sequence[int]] | np.ndarray
) -> Floats:
    """`counts` is `(samples, 1 + populations)`: all events, then each population's, or -1."""
    table = np.array(counts, float)
    table[table < 0] = np.nan
    column_of = {path: column for column, path in enumerate(((), *tree))}
    with np.errstate(invalid="ignore", divide="ignore"):
        shares: Floats = 100 * table[:, 1:] / table[:, [column_of[path[:-1]] for path in tree]]
    return shares
