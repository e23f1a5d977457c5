"""Gathering from the training samples what the verdicts are later held against."""

from collections.abc import Sequence

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.parallel import map_threads
from mudflow.model.model import Model
from mudflow.preprocess.panel import Prepared
from mudflow.quality.baseline import Baseline
from mudflow.quality.learning import baseline_of, spread_over, value_range
from mudflow.quality.populations import doubt_shares
from mudflow.quality.space import panel_signals
from mudflow.quality.spillover import applied_coefficients
from mudflow.quality.summary import FEWEST_EVENTS, Summary, summarise, summary_events
from mudflow.training.labels import SampleLabels

_DOUBT_EVENTS = 3_000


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
    chosen = usable[spread_over(len(usable))]

    def look(at: int) -> tuple[Summary, Floats]:
        summary = summarise(prepared[at], signals, summary_events(labels[at].event_count))
        return summary, _doubt(model, prepared[at], summary.rows[:_DOUBT_EVENTS])

    summaries, doubt = zip(*map_threads(look, chosen), strict=True)
    filled = [each for each in summaries if len(each.events)]
    if not filled:
        return None
    shared = [at for at in range(len(signals)) if all(at in each.present for each in filled)]
    signals = [signals[at] for at in shared]
    matrices = [m for each in prepared if (m := applied_coefficients(each, signals)) is not None]
    coefficients = value_range(matrices) if matrices else np.empty((0, len(shared), len(shared)))
    values = [each.of_signals(shared).values for each in filled]
    return baseline_of(signals, values, coefficients, np.array(doubt), counts)


def _doubt(model: Model, prepared: Prepared, rows: Floats) -> Floats:
    outcome = model.sequence.run(prepared.projection(model.panel.gated_axes).scaled(rows))
    return doubt_shares(outcome.confidence, list(map(outcome.masks.get, model.tree)))
