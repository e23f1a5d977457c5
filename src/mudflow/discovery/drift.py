"""How far staining and instrument settings have moved since training.

Without this, a brighter day would make every cell new. The landmarks to register are the known
populations' peaks: a change in the populations' sizes moves no peak.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from mudflow.clustering.space import Events
from mudflow.core.arrays import Floats, Integers
from mudflow.core.sampling import spaced
from mudflow.numerics.merging import FINEST_SPREAD
from mudflow.numerics.registration import GainOffset, register_landmarks

_FEWEST_EVENTS, _MOST_EVENTS = 20, 2_000
_USUAL_SHARE = 0.7  # of the populations lie within the `remaining` drift
_STEADY_GAIN = 0.1**2  # peaks closer than this say little about the gain
_A_PILE = 0.02  # of the events
_SHIFTS, _REWEIGHTINGS = 6, 10


@dataclass(frozen=True)
class SampleDrift:
    """`misses` has a row for each population that was seen, which counts by its one of `votes`."""

    correction: GainOffset
    misses: Floats
    votes: Floats


@dataclass(frozen=True)
class CohortDrift:
    """Each sample's one of `corrections` brings it to the training events.

    `remaining` is how far populations still lie from their places, per channel. `floors` are
    the `DriftMeter`'s.
    """

    corrections: tuple[GainOffset, ...]
    remaining: Floats
    floors: Floats

    @classmethod
    def of(cls, samples: Sequence[SampleDrift], floors: Floats) -> "CohortDrift":
        misses = np.vstack([np.zeros(samples[0].misses.shape[1]), *(s.misses for s in samples)])
        votes = np.hstack([1e-9, *(each.votes for each in samples)])
        remaining = np.quantile(misses, _USUAL_SHARE, axis=0, weights=votes, method="inverted_cdf")
        return cls(tuple(each.correction for each in samples), remaining.astype(np.float32), floors)

    def corrected(self, values: Floats, sample: int) -> Floats:
        """A count of zero stays zero: a pile that had moved would be unlike all of training."""
        moved = self.corrections[sample].corrected(values.T).T
        floors = np.pad(
            self.floors, (0, values.shape[1] - len(self.floors)), constant_values=-np.inf
        )
        return np.where(values == floors, floors, np.maximum(moved, floors))

    def undone(self, events: Events) -> Events:
        bounds = np.searchsorted(events.samples, np.arange(1, len(self.corrections)))
        parts = enumerate(np.split(events.values, bounds))
        return events.with_values(np.concatenate([self.corrected(own, at) for at, own in parts]))


class DriftMeter:
    """Knows where each of the `kinds` has its peak among the training events.

    `floors` has the lowest value of each channel on which many of those lie, or -inf.
    """

    def __init__(self, training: Events, kinds: Collection[int]) -> None:
        self._shared = training.values.shape[1]
        lowest = training.values.min(axis=0)
        piled = (training.values == lowest).mean(axis=0) > _A_PILE
        self.floors = np.where(piled, lowest, np.float32(-np.inf))
        self._anchors = {}
        for kind in kinds:
            inside = training.classes == kind
            if inside.sum() >= _FEWEST_EVENTS:
                points = spaced(training.values[inside], _MOST_EVENTS)
                width = max(points.std(axis=0).max(), FINEST_SPREAD)
                share = training.weights[inside].sum() / training.weights.sum()
                self._anchors[kind] = (
                    _mean_shift(points, np.median(points, axis=0), width),
                    width,
                    share,
                )

    def measure(self, values: Floats, classes: Integers) -> SampleDrift:
        """From events of one sample."""
        shared, evidence = self._shared, []
        for kind, (peak, width, share) in self._anchors.items():
            points = values[:, :shared][classes == kind]
            if len(points) >= _FEWEST_EVENTS:
                vote = np.sqrt(min(share, len(points) / len(values)))
                evidence.append(
                    (_mean_shift(spaced(points, _MOST_EVENTS), peak, width), peak, vote)
                )
        whole = GainOffset.none(values.shape[1])
        if not evidence:
            return SampleDrift(whole, np.empty((0, shared)), np.empty(0))
        now, then, votes = map(np.array, zip(*evidence, strict=True))
        fit = _registered(now, then, votes)
        whole.gain[:shared], whole.offset[:shared] = fit.gain, fit.offset
        return SampleDrift(whole, np.abs(now * fit.gain + fit.offset - then), votes)


def measure_drift(events: Events, meter: DriftMeter) -> CohortDrift:
    bounds = np.searchsorted(events.samples, np.arange(1, events.samples.max(initial=0) + 1))
    parts = (np.split(each, bounds) for each in (events.values, events.classes))
    return CohortDrift.of(list(map(meter.measure, *parts)), meter.floors)


def _mean_shift(points: Floats, start: Floats, width: float) -> Floats:
    """The nearest peak, which strangers forced into the same class do not move.

    By mean shift (Comaniciu and Meer 2002), with a Gaussian kernel.
    """
    centre = start
    for _ in range(_SHIFTS):
        squares = np.square((points - centre) / width).sum(axis=1)
        centre = np.average(points, axis=0, weights=np.exp((squares.min() - squares) / 4))
    return centre


def _registered(now: Floats, then: Floats, votes: Floats) -> GainOffset:
    """Per channel, the gain and offset of least absolute error."""
    return register_landmarks(
        now,
        then,
        votes[:, None],
        lambda misses: votes[:, None] / np.maximum(misses, FINEST_SPREAD),
        ridge=_STEADY_GAIN,
        rounds=_REWEIGHTINGS,
    )
