"""Learning what is usual. Each training sample is judged against the others, as a new one is."""

from collections.abc import Sequence

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.parallel import map_threads
from mudflow.core.sampling import random_events
from mudflow.model.model import Model
from mudflow.preprocess.panel import Prepared
from mudflow.quality.baseline import Baseline
from mudflow.quality.channels import detected_quantiles
from mudflow.quality.histograms import GainFit, ReferenceHistograms
from mudflow.quality.novelty import Survey
from mudflow.quality.populations import doubt_shares
from mudflow.quality.space import Signal, fit_signals, panel_signals, to_bins, to_levels
from mudflow.quality.spillover import applied_coefficients, leans
from mudflow.quality.summary import (
    FEWEST_EVENTS,
    TYPICAL_EVENTS,
    Summary,
    summarise,
    summary_events,
)
from mudflow.training.labels import SampleLabels

_MOST_SAMPLES = 16
_KNOWN_EVENTS = 12_000


def learn_baseline(
    model: Model, prepared: Sequence[Prepared], labels: Sequence[SampleLabels]
) -> Baseline | None:
    """Counts come from every sample, and the rest from a bounded number spread over the study."""
    tree, signals = model.tree, panel_signals(model.panel)
    counts = np.array(
        [
            [each.event_count, *(each.count(path) if each.has(path) else -1 for path in tree)]
            for each in labels
        ]
    )
    usable = np.flatnonzero(counts[:, 0] >= min(FEWEST_EVENTS, counts[:, 0].max()))
    chosen = usable[np.unique(np.linspace(0, len(usable) - 1, _MOST_SAMPLES).round().astype(int))]

    def look(at: int) -> tuple[Summary, Floats]:
        events = summary_events(labels[at].event_count)
        masks = {path: labels[at].mask(path)[events] for path in tree}
        summary = summarise(prepared[at], signals, events, tree, masks)
        return summary, _doubt(model, prepared[at], summary.rows[:TYPICAL_EVENTS])

    summaries, doubt = zip(*map_threads(look, chosen), strict=True)
    filled = [each for each in summaries if len(each.places)]
    if not filled:
        return None
    shared = [at for at in range(len(signals)) if all(at in each.present for each in filled)]
    filled = [each.of_signals(shared) for each in filled]
    share = _KNOWN_EVENTS // len(filled)
    values = np.concatenate([each.values[:, :share] for each in filled], axis=1)
    fitted = fit_signals([signals[at] for at in shared], values)
    matrices = [applied_coefficients(each, fitted) for each in prepared]
    return _compare(
        fitted, filled, values, [m for m in matrices if m is not None], np.array(doubt), counts
    )


def _compare(
    signals: tuple[Signal, ...],
    summaries: Sequence[Summary],
    values: Floats,
    matrices: Sequence[Floats],
    doubt: Floats,
    counts: Integers,
) -> Baseline:
    reference_histograms = ReferenceHistograms.fit(to_bins(to_levels(signals, values)))
    levels = [to_levels(signals, each.values) for each in summaries]
    share = _KNOWN_EVENTS // len(summaries)
    histograms = [
        reference_histograms.histograms(to_bins(each[:, : max(share, TYPICAL_EVENTS)]))
        for each in levels
    ]
    pooled = np.sum(histograms, axis=0)
    held_out = range(len(summaries) if summaries[1:] else 0)
    gain_fits = [GainFit.of(signals, histograms[at], pooled - histograms[at]) for at in held_out]
    log_gains = np.reshape([each.log_gains for each in gain_fits], (-1, len(signals)))
    surveys = [
        Survey.of(summary, own, signals, reference_histograms, gains)
        for summary, own, gains in zip(
            summaries, levels, log_gains if held_out else np.zeros((1, len(signals))), strict=True
        )
    ]
    known = [each.points[random_events(len(each.points), share)] for each in surveys]
    novelty = map_threads(
        lambda at: surveys[at].novelty(np.concatenate(known[:at] + known[at + 1 :])), held_out
    )
    return Baseline(
        signals,
        reference_histograms.costs,
        pooled,
        np.concatenate(known).astype(np.int8),
        log_gains,
        np.reshape([each.as_found for each in gain_fits], (-1, len(signals))),
        np.array(novelty),
        np.array([detected_quantiles(signals, each.typical()[1]) for each in summaries]),
        _range([leans(signals, each[:, :TYPICAL_EVENTS]) for each in levels]),
        _range(matrices) if matrices else np.empty((0, len(signals), len(signals))),
        doubt,
        counts,
    )


def _range(arrays: Sequence[Floats]) -> Floats:
    return np.array([np.fmin.reduce(arrays), np.fmax.reduce(arrays)])


def _doubt(model: Model, prepared: Prepared, rows: Floats) -> Floats:
    outcome = model.sequence.run(prepared.projection(model.panel.gated_axes).scaled(rows))
    return doubt_shares(outcome.confidence, list(map(outcome.masks.get, model.tree)))
