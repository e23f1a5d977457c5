"""Learning what is usual. Each training sample is judged against the others, as a new one is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.quality.baseline import Baseline
from mudflow.quality.cell_types import CellTypes
from mudflow.quality.faults import Channels
from mudflow.quality.gains import UsualHistograms
from mudflow.quality.space import Signal, fit_signals, to_bins, to_levels
from mudflow.quality.spillover import leans

MOST_SAMPLES = 16
_KNOWN_EVENTS = 12_000


def spread_over(count: int) -> Integers:
    """At most `MOST_SAMPLES` of so many samples, from all over the study."""
    return np.unique(np.linspace(0, count - 1, MOST_SAMPLES).round().astype(int))


def value_range(arrays: Sequence[Floats]) -> Floats:
    return np.array([np.fmin.reduce(arrays), np.fmax.reduce(arrays)])


def baseline_of(
    signals: Sequence[Signal],
    samples: Sequence[Floats],
    coefficients: Floats,
    doubt: Floats,
    counts: Integers,
) -> Baseline:
    """`samples` are `(signals, events)`, compensated and in random order."""
    share = _KNOWN_EVENTS // len(samples)
    pooled = np.hstack([each[:, :share] for each in samples])
    fitted = fit_signals(signals, pooled)
    telling = np.array([not signal.free for signal in fitted])
    types = CellTypes.fit(to_bins(to_levels(fitted, pooled)), telling)
    levels = [to_levels(fitted, each) for each in samples]
    controls = [types.controls(to_bins(each)) for each in levels]
    every, width = np.sum(controls, axis=0), len(fitted)
    usual = Baseline(
        fitted,
        types.costs,
        every,
        types.widths,
        np.empty((0, width), np.int8),
        np.empty((0, width)),
        np.empty(0),
        np.array([np.quantile(each, 0.99, axis=1) for each in levels]),
        value_range([leans(fitted, each) for each in levels]),
        coefficients,
        doubt,
        counts,
    )
    if len(samples) > 1:
        gains = [UsualHistograms(fitted, every - own).fit(own).log_gains for own in controls]
        usual = replace(usual, log_gains=np.array(gains))
    tubes = [Channels(usual, each, each, None) for each in samples]
    points = [tube.points(share).astype(np.int8) for tube in tubes]
    enrichments = [
        tube.survey().enrichment(np.vstack(points[:at] + points[at + 1 :], dtype=np.float32))
        for at, tube in enumerate(tubes if tubes[1:] else [])
    ]
    return replace(usual, points=np.vstack(points), enrichments=np.array(enrichments))
