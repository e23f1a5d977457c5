"""How far staining and instrument settings have moved since training.

Without this, a brighter day would make every cell new. The evidence is where each known
population's peak now lies: a change in the populations' sizes moves no peak.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from mudflow.clustering.space import Events
from mudflow.core.arrays import Floats, Integers
from mudflow.core.sampling import spaced
from mudflow.numerics.merging import FINEST_SPREAD

_FEWEST_EVENTS, _MOST_EVENTS = 20, 2_000
_USUAL_SHARE = 0.7  # of the populations lie within the `remaining` drift
_STEADY_GAIN = 0.1**2  # peaks closer than this say little about the gain


@dataclass(frozen=True)
class SampleDrift:
    """`misses` has a row for each population that was seen, which counts by its one of `votes`."""

    gain: Floats
    offset: Floats
    misses: Floats
    votes: Floats


@dataclass(frozen=True)
class CohortDrift:
    """`value * gains + offsets` brings a sample to the training events. Both have a row a sample.

    `remaining` is how far populations still lie from their places, per channel.
    """

    gains: Floats
    offsets: Floats
    remaining: Floats

    @classmethod
    def of(cls, samples: Sequence[SampleDrift]) -> "CohortDrift":
        misses = np.vstack([np.zeros(samples[0].misses.shape[1]), *(s.misses for s in samples)])
        votes = np.hstack([1e-9, *(each.votes for each in samples)])
        remaining = np.quantile(misses, _USUAL_SHARE, axis=0, weights=votes, method="inverted_cdf")
        gains, offsets = np.array([(each.gain, each.offset) for each in samples]).swapaxes(0, 1)
        return cls(gains, offsets, remaining.astype(np.float32))

    def undone(self, events: Events) -> Events:
        samples = events.samples
        return events.with_values(events.values * self.gains[samples] + self.offsets[samples])


class DriftMeter:
    """Knows where each of the `kinds` has its peak among the training events."""

    def __init__(self, training: Events, kinds: Collection[int]) -> None:
        self._shared = training.values.shape[1]
        self._anchors = {}
        for kind in kinds:
            inside = training.classes == kind
            if inside.sum() >= _FEWEST_EVENTS:
                points = spaced(training.values[inside], _MOST_EVENTS)
                width = max(points.std(axis=0).max(), FINEST_SPREAD)
                share = training.weights[inside].sum() / training.weights.sum()
                self._anchors[kind] = _peak(points, np.median(points, axis=0), width), width, share

    def measure(self, values: Floats, classes: Integers) -> SampleDrift:
        """From events of one sample."""
        shared, evidence = self._shared, []
        for kind, (peak, width, share) in self._anchors.items():
            points = values[:, :shared][classes == kind]
            if len(points) >= _FEWEST_EVENTS:
                vote = np.sqrt(min(share, len(points) / len(values)))
                evidence.append((_peak(spaced(points, _MOST_EVENTS), peak, width), peak, vote))
        gains, offsets = np.ones(values.shape[1], np.float32), np.zeros(values.shape[1], np.float32)
        if not evidence:
            return SampleDrift(gains, offsets, np.empty((0, shared)), np.empty(0))
        now, then, votes = map(np.array, zip(*evidence, strict=True))
        gain, offset = _robust_lines(now, then, votes)
        gains[:shared], offsets[:shared] = gain, offset
        return SampleDrift(gains, offsets, np.abs(now * gain + offset - then), votes)


def measure_drift(events: Events, meter: DriftMeter) -> CohortDrift:
    bounds = np.searchsorted(events.samples, np.arange(1, events.samples.max(initial=0) + 1))
    parts = (np.split(each, bounds) for each in (events.values, events.classes))
    return CohortDrift.of(list(map(meter.measure, *parts)))


def _peak(points: Floats, start: Floats, width: float) -> Floats:
    """Climb to the nearest peak, which strangers forced into the same class do not move."""
    centre = start
    for _ in range(6):
        squares = np.square((points - centre) / width).sum(axis=1)
        centre = np.average(points, axis=0, weights=np.exp((squares.min() - squares) / 4))
    return centre


def _robust_lines(now: Floats, then: Floats, votes: Floats) -> tuple[Floats, Floats]:
    """Per channel, the gain and offset of least absolute error."""
    weights = np.broadcast_to(votes[:, None], now.shape)
    for _ in range(10):
        here, there = (np.average(peaks, axis=0, weights=weights) for peaks in (now, then))
        together = np.average((now - here) * (then - there), axis=0, weights=weights)
        alone = np.average((now - here) ** 2, axis=0, weights=weights)
        gain = np.clip((together + _STEADY_GAIN) / (alone + _STEADY_GAIN), 0.5, 2)
        offset = there - gain * here
        weights = votes[:, None] / np.maximum(np.abs(now * gain + offset - then), FINEST_SPREAD)
    return gain, offset
