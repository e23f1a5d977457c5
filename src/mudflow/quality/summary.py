"""The seeded, bounded part of a sample that the checks look at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.errors import InputError
from mudflow.core.sample import take_rows
from mudflow.core.sampling import random_events
from mudflow.preprocess.axes import Projection
from mudflow.preprocess.panel import Prepared
from mudflow.quality.space import Signal

FEWEST_EVENTS = 200
MOST_EVENTS = 12_000


@dataclass(frozen=True)
class Summary:
    """Events in random order. `present` says which of the signals asked for the sample has.

    `values` is `(present signals, events)`, compensated and finite. `rows` are the same events as
    the file has them, where each signal has one of the `columns`, or -1. `events` are their
    numbers in the sample.
    """

    present: Integers
    values: Floats
    rows: Floats
    columns: Integers
    events: Integers

    def only(self, events: Integers) -> Summary:
        return replace(
            self,
            values=self.values[:, events],
            rows=self.rows[events],
            events=self.events[events],
        )

    def of_signals(self, signals: Sequence[int]) -> Summary:
        kept = np.isin(self.present, signals)
        return replace(
            self, present=self.present[kept], values=self.values[kept], columns=self.columns[kept]
        )

    def detected(self) -> Floats:
        """`values` before compensation."""
        detected = self.rows.T[self.columns]
        return np.where((self.columns[:, None] >= 0) & np.isfinite(detected), detected, self.values)


def summary_events(event_count: int) -> Integers:
    return random_events(event_count, MOST_EVENTS)


def summarise(prepared: Prepared, signals: Sequence[Signal], events: Integers) -> Summary:
    sample, order = prepared.sample, np.random.default_rng(0).permutation(len(events))
    rows = take_rows(sample, events).take(order, axis=0)
    present, projection = _offered(prepared, signals)
    values = projection.unscaled(rows)
    finite = np.isfinite(values)
    # Gaps in a stain that no gate uses must not cost the events.
    filled = finite.sum(axis=1) >= 0.5 * len(rows)
    complete = finite[filled].all(axis=0)
    present, values = present[filled], values[filled]
    own = (prepared.matched[signals[at].axis.detector] for at in present)
    columns = np.array([sample.channels.index(c) if c in sample.channels else -1 for c in own], int)
    summary = Summary(present, values, rows, columns, events[order])
    return summary if complete.all() else summary.only(np.flatnonzero(complete))


def _offered(prepared: Prepared, signals: Sequence[Signal]) -> tuple[Integers, Projection]:
    def project(wanted: list[bool]) -> tuple[Integers, Projection]:
        places = np.flatnonzero(wanted)
        return places, prepared.projection(tuple(signals[int(at)].axis for at in places))

    try:
        return project([signal.axis.detector in prepared.matched for signal in signals])
    except InputError:
        # A file that could be gated must not fail over a stain that no gate uses.
        return project([signal.gated for signal in signals])
