"""How far staining and instrument settings have moved since training.

Without this, a brighter day would make every cell new. The evidence is where each known
population's peak now lies: a change in the populations' sizes moves no peak.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.discovery.clouds import FINEST_SPREAD
from mudflow.discovery.space import Events, spaced

_FEWEST_EVENTS, _MOST_EVENTS = 20, 2_000
_USUAL_SHARE = 0.7  # of the populations lie within the `remaining` drift
_STEADY_GAIN = 0.1**2  # peaks closer than this say little about the gain


@dataclass(frozen=True)
class Drift:
    """`value * gains + offsets` brings a sample to the training events. Both have a row a sample.

    `remaining` is how far populations still lie from their places, per channel.
    """

    gains: Floats
    offsets: Floats
    remaining: Floats

    def undone(self, events: Events) -> Events:
        samples = events.samples
        return events.with_values(events.values * self.gains[samples] + self.offsets[samples])


def measure_drift(events: Events, training: Events, kinds: Collection[int], samples: int) -> Drift:
    shared = training.values.shape[1]
    anchors = {}
    for kind in kinds:
        inside = training.classes == kind
        if inside.sum() >= _FEWEST_EVENTS:
            points = spaced(training.values[inside], _MOST_EVENTS)
            width = max(points.std(axis=0).max(), FINEST_SPREAD)
            share = training.weights[inside].sum() / training.weights.sum()
            anchors[kind] = _peak(points, np.median(points, axis=0), width), width, share
    gains = np.ones((samples, events.values.shape[1]), np.float32)
    offsets = np.zeros_like(gains)
    misses, votes = [np.zeros((1, shared))], [np.array([1e-9])]
    bounds = np.searchsorted(events.samples, np.arange(samples + 1))
    for sample in range(samples):
        rows = slice(bounds[sample], bounds[sample + 1])
        evidence = []
        for kind, (peak, width, share) in anchors.items():
            points = events.values[rows, :shared][events.classes[rows] == kind]
            if len(points) >= _FEWEST_EVENTS:
                vote = np.sqrt(min(share, len(points) / (rows.stop - rows.start)))
                evidence.append((_peak(spaced(points, _MOST_EVENTS), peak, width), peak, vote))
        if evidence:
            now, then, weights = map(np.array, zip(*evidence, strict=True))
            gain, offset = _robust_lines(now, then, weights)
            gains[sample, :shared], offsets[sample, :shared] = gain, offset
            misses.append(np.abs(now * gain + offset - then))
            votes.append(weights)
    remaining = np.quantile(
        np.vstack(misses), _USUAL_SHARE, axis=0, weights=np.hstack(votes), method="inverted_cdf"
    )
    return Drift(gains, offsets, remaining.astype(np.float32))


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
