"""Estimating each channel's gain and offset in a sample, whatever the sample is made of.

The sample is explained as the training samples' clouds in any proportions, so a population that
grows or vanishes moves nothing. Then a line is fitted through where the clouds lie. Each has about
one vote, whatever its size, and one that moves alone is outvoted: that is biology.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, as_columns, checked
from mudflow.classify.auto.mixture import Mixture, split_classes, weighted_centres
from mudflow.core.arrays import Array, Floats, Integers
from mudflow.core.parallel import map_threads

FEWEST_EVENTS = 300
_MOST_EVENTS = 5_000
_REFERENCE_EVENTS = 12_000
_DRAFT = 2_000
_CLOUDS = 16
_DEGREES = 6.0
_ROUNDS = 10
_HALF_VOTE_EVENTS = 100
_GAIN_RESTRAINT = 1.0  # in cloud variances: clouds closer than their width say little about gain
_OUTLIER = 3.0  # in typical residuals
_LEAST_RESIDUAL = 0.15  # in cloud widths
_LEAST_TOLERANCE = 0.2


@dataclass(frozen=True)
class Drift:
    """Per feature, corrected = value * gain + offset."""

    gain: Floats
    offset: Floats

    @classmethod
    def none(cls, features: int) -> Self:
        return cls(np.ones(features), np.zeros(features))

    @property
    def size(self) -> Floats:
        return np.hypot(self.gain - 1, self.offset)

    def scaled(self, amount: Floats | float) -> Self:
        return type(self)(1 + amount * (self.gain - 1), amount * self.offset)

    def corrected(self, events: Columns) -> Columns:
        if not self.size.any():
            return events
        return events * as_columns(self.gain[:, None]) + as_columns(self.offset[:, None])


@dataclass(frozen=True)
class Reference:
    """The training samples' clouds, and per feature the most drift that they account for."""

    mixture: Mixture
    tolerance: Floats

    @classmethod
    def fit(
        cls, samples: Sequence[tuple[Columns, Integers]], seed: int
    ) -> tuple[Self, list[Drift]]:
        """Align shuffled, labelled samples with each other. Also returns the drift of each."""
        each = -(-_REFERENCE_EVENTS // len(samples))
        parts = [as_columns(events[:, :each]) for events, _ in samples]
        labels = np.concatenate([labels[:each] for _, labels in samples])
        pooled = np.hstack(parts)
        memberships = split_classes(pooled, labels, _CLOUDS, seed)
        mixture = Mixture.fit(pooled, memberships, _ROUNDS, _DEGREES)
        if len(samples) > 1:
            drifts = map_threads(lambda sample: _estimate(mixture, sample[0][:, :_DRAFT]), samples)
            pooled = np.hstack(list(map(Drift.corrected, drifts, parts)))
            mixture = Mixture.fit(pooled, mixture.assign(pooled)[0], _ROUNDS, _DEGREES)
        drifts = map_threads(lambda sample: _estimate(mixture, sample[0]), samples)
        typical = np.sqrt(np.mean([drift.size**2 for drift in drifts], axis=0))
        stored = (mixture.shares, mixture.centres, mixture.covariances)
        mixture = Mixture(*(values.astype(np.float32) for values in stored), degrees=_DEGREES)
        return cls(mixture, as_columns(_LEAST_TOLERANCE + 2 * typical)), drifts

    def drift(self, events: Columns) -> Drift:
        return _estimate(self.mixture, events)

    def novelty(self, drift: Drift) -> Floats:
        """Per feature, from 0 for drift within the tolerance to 1 for twice as much."""
        return np.clip(drift.size / self.tolerance - 1, 0, 1)

    def to_arrays(self) -> dict[str, Array]:
        names = ("shares", "centres", "covariances")
        return {name: getattr(self.mixture, name) for name in names} | {"tolerance": self.tolerance}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], features: int) -> Self:
        clouds = np.size(arrays["shares"])
        shares, tolerance = (
            checked(arrays, "shares", clouds),
            checked(arrays, "tolerance", features),
        )
        centres = checked(arrays, "centres", clouds, features)
        covariances = checked(arrays, "covariances", clouds, features, features)
        if min(shares.min(), tolerance.min(), np.linalg.eigvalsh(covariances).min()) < 0:
            raise ValueError("the reference clouds are damaged")
        return cls(Mixture(shares, centres, covariances, _DEGREES), tolerance)


def _estimate(mixture: Mixture, events: Columns) -> Drift:
    events = as_columns(events[:, :_MOST_EVENTS])
    variances = np.diagonal(mixture.covariances, axis1=1, axis2=2)
    drift, shares = Drift.none(len(events)), mixture.shares
    if events.shape[1] < FEWEST_EVENTS:
        return drift
    for _ in range(_ROUNDS):
        memberships, pulls = mixture.assign(drift.corrected(events), shares)
        shares = memberships.mean(axis=1)
        counts, found = weighted_centres(events, pulls)
        votes = counts / (counts + _HALF_VOTE_EVENTS)
        drift = _robust_line(found, mixture.centres, variances, votes)
    return drift


def _robust_line(found: Floats, wanted: Floats, variances: Floats, votes: Floats) -> Drift:
    """Per feature, the line that takes most of the clouds from where they are found to home."""
    agreement = np.ones_like(found)
    for _ in range(4):
        weights = votes[:, None] * agreement / variances
        weights /= weights.sum(axis=0)
        source, target = (weights * found).sum(axis=0), (weights * wanted).sum(axis=0)
        restraint = _GAIN_RESTRAINT * (weights * variances).sum(axis=0)
        together = (weights * (found - source) * (wanted - target)).sum(axis=0)
        alone = (weights * (found - source) ** 2).sum(axis=0)
        gain = np.clip((together + restraint) / (alone + restraint), 0.5, 2)
        offset = target - gain * source
        residuals = np.abs(found * gain + offset - wanted) / np.sqrt(variances)
        typical = np.quantile(residuals, 0.5, axis=0, weights=votes, method="inverted_cdf")
        agreement = 1 / (1 + (residuals / (_OUTLIER * np.maximum(typical, _LEAST_RESIDUAL))) ** 4)
    return Drift(gain, offset)
