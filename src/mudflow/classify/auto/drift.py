"""Estimating each channel's gain and offset in a sample, whatever the sample is made of.

The sample is explained as a mixture of the training samples' components in any proportions, so a
population that grows or vanishes moves nothing. The components' centres are then the landmarks of
a landmark registration, in which each has about one vote, whatever its size.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, as_columns, checked, product
from mudflow.classify.auto.mixture import Mixture, split_classes, weighted_centres
from mudflow.core.arrays import Array, Floats, Integers, Mask
from mudflow.core.parallel import map_threads
from mudflow.numerics.registration import GainOffset, register_landmarks

FEWEST_EVENTS, _MOST_EVENTS = 300, 5_000
_REFERENCE_EVENTS = 12_000
_COMPONENTS, _DEGREES = 16, 6.0
_STAGES, _ROUNDS = 3, 5
_MOST_EXCESS = 2.0  # times its usual share, past which a population counts as expanded
_LEAST_KEPT = 0.05  # a sorted sample has too little else to steer by
_LARGE_SHARE, _MOST_SHRINKAGE = 0.2, 1.02
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_HALF_VOTE_EVENTS = 100
_REWEIGHTINGS = 4
_OUTLIER = 6.0  # in typical residuals
_LEAST_RESIDUAL = 0.15  # in component widths
_LEAST_TOLERANCE = 0.2


@dataclass(frozen=True)
class DriftReference:
    """The training samples' components, and per feature the most drift that they account for."""

    mixture: Mixture
    class_shares: Floats
    tolerance: Floats

    @classmethod
    def fit(
        cls, samples: Sequence[tuple[Columns, Integers]], classes: int, seed: int
    ) -> tuple[Self, list[GainOffset]]:
        """Align shuffled, labelled samples with each other. Also returns the drift of each."""
        labels = np.concatenate([labels for _, labels in samples])
        counts = np.bincount(labels, minlength=classes)
        class_shares = as_columns((counts + 1) / len(labels))
        # Rare classes are favoured, so that their components have the right shape if they expand.
        chances = _REFERENCE_EVENTS / np.sqrt(counts[labels]) / np.sqrt(counts).sum()
        chosen = np.flatnonzero(np.random.default_rng(seed).random(len(labels)) < chances)
        balanced = [
            events[:, _rebalanced(as_columns(labels == np.arange(classes)[:, None]), class_shares)]
            for events, labels in samples
        ]
        drifts = [GainOffset.none(len(events)) for events, _ in samples]
        for _ in range(min(len(samples), 2)):
            parts = [d.corrected(events) for d, (events, _) in zip(drifts, samples, strict=True)]
            pooled = np.hstack(parts).take(chosen, axis=1)
            mixture = _class_components(pooled, labels[chosen], class_shares, seed)
            drifts = map_threads(partial(_refined, mixture), zip(balanced, drifts, strict=True))
        typical = np.sqrt(np.mean([drift.size**2 for drift in drifts], axis=0))
        return cls(mixture, class_shares, as_columns(_LEAST_TOLERANCE + 2 * typical)), drifts

    def drift(self, events: Columns, classify: Callable[[Columns], Columns]) -> GainOffset:
        """The drift of shuffled events, given a classifier for corrected ones."""
        drift = GainOffset.none(len(events))
        for _ in range(_STAGES):
            balanced = _rebalanced(classify(drift.corrected(events)), self.class_shares)
            drift = _refined(self.mixture, (events[:, balanced], drift))
        return self._sparing_expansions(drift, as_columns(events[:, :_MOST_EVENTS]), classify)

    def _sparing_expansions(
        self, drift: GainOffset, events: Columns, classify: Callable[[Columns], Columns]
    ) -> GainOffset:
        """Leave a feature alone if correcting it would shrink a greatly expanded population.

        A strong response also lifts the events just under the gate, which looks like drift.
        """

        def shares(amounts: Floats) -> Floats:
            return np.asarray(classify(drift.scaled(amounts).corrected(events)).mean(axis=1))

        found = shares(np.ones(len(events)))
        expanded = self._expanded(found)
        if not expanded.any():
            return drift
        without = np.array([shares(amounts) for amounts in 1 - np.eye(len(events))])
        return drift.scaled(1.0 * (without < found * _MOST_SHRINKAGE)[:, expanded].all(axis=1))

    def shrinks_an_expansion(self, votes: Columns, rival: Columns) -> bool:
        """Whether the rival finds less of a population that the votes call greatly expanded."""
        found, less = (
            np.bincount(each.argmax(axis=0), minlength=len(each)) / each.shape[1]
            for each in (votes, rival)
        )
        return bool((found > less * _MOST_SHRINKAGE)[self._expanded(found)].any())

    def _expanded(self, shares: Floats) -> Mask:
        return np.asarray(shares > np.maximum(_MOST_EXCESS * self.class_shares, _LARGE_SHARE))

    def novelty(self, drift: GainOffset) -> Floats:
        """Per feature, from 0 for drift within the tolerance to 1 for twice as much."""
        return np.clip(drift.size / self.tolerance - 1, 0, 1)

    def to_arrays(self) -> dict[str, Array]:
        return {
            "shares": self.mixture.shares,
            "centres": self.mixture.centres,
            "covariances": self.mixture.covariances,
            "tolerance": self.tolerance,
            "class_shares": self.class_shares,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], features: int, classes: int) -> Self:
        components = np.size(arrays["shares"])
        shares, tolerance = (
            checked(arrays, "shares", components),
            checked(arrays, "tolerance", features),
        )
        centres = checked(arrays, "centres", components, features)
        covariances = checked(arrays, "covariances", components, features, features)
        if min(shares.min(), tolerance.min(), np.linalg.eigvalsh(covariances).min()) < 0:
            raise ValueError("the reference components are damaged")
        return cls(
            Mixture(shares, centres, covariances, _DEGREES),
            checked(arrays, "class_shares", classes),
            tolerance,
        )


def _class_components(
    events: Columns, labels: Integers, class_shares: Floats, seed: int
) -> Mixture:
    """A few components for each class, fitted to that class alone."""
    memberships = split_classes(events, labels, _COMPONENTS, seed)
    memberships = memberships[memberships.any(axis=1)]
    owners = labels[memberships.argmax(axis=1)]
    shares, centres, covariances = [], [], []
    for owner in np.unique(owners):
        members = labels == owner
        start = as_columns(memberships[owners == owner][:, members])
        own = Mixture.fit(as_columns(events[:, members]), start, _ROUNDS, _DEGREES)
        shares.append(own.shares * class_shares[owner])
        centres.append(own.centres)
        covariances.append(own.covariances)
    joined = [as_columns(np.concatenate(part)) for part in (shares, centres, covariances)]
    return Mixture(joined[0], joined[1], joined[2], _DEGREES)


def _prior_ratios(probabilities: Columns, class_shares: Floats) -> Floats:
    """Each class's share of a sample over its share in training, by EM (Saerens et al. 2002)."""
    ratios = np.ones_like(class_shares)
    for _ in range(_ROUNDS * 2):
        density = product(ratios[None], probabilities)
        ratios *= weighted_centres(probabilities, 1 / density)[1][0] * (1 / density).mean()
        ratios = np.maximum(ratios / class_shares, 1e-6)
    return ratios


def _rebalanced(probabilities: Columns, class_shares: Floats) -> Integers:
    """Events of a shuffled sample, with any expanded population cut back to about its usual share.

    Otherwise its fringe would swamp its neighbours' components and pull them towards itself.
    """
    ratios = _prior_ratios(probabilities, class_shares)
    usual = np.quantile(ratios, 0.5, weights=np.sqrt(class_shares), method="inverted_cdf")
    excess = product(np.maximum(ratios / (_MOST_EXCESS * usual), 1)[None], probabilities)[0]
    evenly_spread = np.arange(len(excess)) * _GOLDEN_RATIO % 1
    kept = np.flatnonzero(evenly_spread * excess < 1)
    return kept[: _MOST_EVENTS if len(kept) > _LEAST_KEPT * len(excess) else 0]


def _refined(mixture: Mixture, start: tuple[Columns, GainOffset]) -> GainOffset:
    events, drift = as_columns(start[0]), start[1]
    if events.shape[1] < FEWEST_EVENTS:
        return GainOffset.none(len(events))
    variances, shares = np.diagonal(mixture.covariances, axis1=1, axis2=2), mixture.shares
    for _ in range(_ROUNDS):
        memberships, pulls = mixture.assign(drift.corrected(events), shares)
        shares = memberships.mean(axis=1)
        counts, found = weighted_centres(events, pulls)
        votes = counts / (counts + _HALF_VOTE_EVENTS)
        drift = _registered(found, mixture.centres, variances, votes)
    return drift


def _registered(found: Floats, wanted: Floats, variances: Floats, votes: Floats) -> GainOffset:
    """Takes most components home. One that is missed far more than the others loses its vote."""

    def reweighted(misses: Floats) -> Floats:
        residuals = misses / np.sqrt(variances)
        typical = np.quantile(residuals, 0.5, axis=0, weights=votes, method="inverted_cdf")
        agreement = 1 / (1 + (residuals / (_OUTLIER * np.maximum(typical, _LEAST_RESIDUAL))) ** 4)
        return np.asarray(votes[:, None] * agreement / variances)

    # Components that are closer than their own width say little about the gain.
    weights = votes[:, None] / variances
    return register_landmarks(
        found, wanted, weights, reweighted, ridge=variances, rounds=_REWEIGHTINGS
    )
