"""Mixtures of Gaussians or of Student's t (Peel and McLachlan 2000), fitted by EM."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, as_columns, normalised
from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import fast_kernel

_LEAST_VARIANCE = 0.03  # mass cytometry piles events up at exactly zero
_PRIOR_EVENTS = 2
_FEWEST_EVENTS = 5
_BLOCK = 256


@dataclass(frozen=True)
class Mixture:
    """Gaussian components, or Student's if `degrees` of freedom are given."""

    shares: Floats
    centres: Floats
    covariances: Floats
    degrees: float = 0.0

    @classmethod
    def fit(cls, events: Columns, memberships: Columns, rounds: int, degrees: float = 0.0) -> Self:
        pulls, identity = memberships, np.eye(len(events))
        for _ in range(rounds):
            totals, centres = weighted_centres(events, pulls)
            scatter = np.zeros((len(pulls), *identity.shape))
            _add_scatter(events, pulls, as_columns(centres), scatter)
            covariances = (scatter + _PRIOR_EVENTS * identity) / (
                totals[:, None, None] + _PRIOR_EVENTS
            )
            shares = memberships.mean(axis=1)
            mixture = cls(shares, centres, covariances + _LEAST_VARIANCE * identity, degrees)
            memberships, pulls = mixture.assign(events)
        return mixture

    @cached_property
    def whitening(self) -> Floats:
        """Lower triangular matrices that turn each component into a unit ball."""
        return as_columns(np.linalg.inv(np.linalg.cholesky(self.covariances)))

    def assign(self, events: Columns, shares: Floats | None = None) -> tuple[Columns, Columns]:
        """Each event's memberships, and its pull on each centre, which fades in heavy tails."""
        distances = np.zeros((len(self.centres), events.shape[1]), np.float32)
        _add_squared_distances(events, as_columns(self.centres), self.whitening, distances)
        scores: Columns
        if self.degrees:
            closeness = (self.degrees + len(events)) / (self.degrees + distances)
            scores = np.log(closeness) * ((self.degrees + len(events)) / 2)
        else:
            scores = distances * -0.5
        heights = np.log(np.diagonal(self.whitening, axis1=1, axis2=2)).sum(axis=1)
        scores += (heights + np.log((self.shares if shares is None else shares) + 1e-5))[:, None]
        scores -= scores.max(axis=0)
        memberships = normalised(np.exp(np.maximum(scores, -30, out=scores), out=scores))
        return memberships, memberships * closeness if self.degrees else memberships


def weighted_centres(events: Columns, weights: Columns) -> tuple[Floats, Floats]:
    """For each row of `weights`, its total and the mean event."""
    sums = np.zeros((len(weights), len(events)))
    _add_sums(events, weights, sums)
    totals = weights.sum(axis=1, dtype=np.float64) + 1e-9
    return totals, sums / totals[:, None]


def split_classes(events: Columns, labels: Integers, components: int, seed: int) -> Columns:
    """Starting memberships for about that many components. Even a rare class has one of its own."""
    random = np.random.default_rng(seed)
    counts = np.bincount(labels)
    roots = np.sqrt(counts * (counts >= min(_FEWEST_EVENTS, counts.max())))
    memberships = []
    for label in np.flatnonzero(roots):
        members = np.flatnonzero(labels == label)
        wanted = min(round(components * roots[label] / roots.sum()), len(members) // _FEWEST_EVENTS)
        parts = _k_means(events.take(members, axis=1), max(wanted, 1), random)
        memberships.append(np.zeros((len(parts), len(labels)), np.float32))
        memberships[-1][:, members] = parts
    return np.concatenate(memberships)


def _k_means(events: Columns, count: int, random: np.random.Generator) -> Columns:
    def distances(centre: Floats) -> Floats:
        squares: Floats = np.square(events - centre.astype(np.float32)[:, None]).sum(axis=0)
        return squares

    apart = [distances(events[:, random.integers(events.shape[1])])]
    while len(apart) < count:
        nearest = np.min(apart, axis=0).astype(np.float64)
        odds = np.minimum(nearest, np.quantile(nearest, 0.98)) + 1e-12  # outliers seed nothing
        apart.append(distances(events[:, random.choice(len(odds), p=odds / odds.sum())]))
    for _ in range(4):
        memberships = as_columns(np.argmin(apart, axis=0) == np.arange(count)[:, None])
        apart = [distances(centre) for centre in weighted_centres(events, memberships)[1]]
    return memberships


@fast_kernel
def _add_squared_distances(
    events: Columns, centres: Floats, whitening: Floats, distances: Columns
) -> None:
    whitened = np.empty(_BLOCK, np.float32)
    for first in range(0, events.shape[1], _BLOCK):
        for component in range(len(centres)):
            total = distances[component, first : first + _BLOCK]
            for row in range(len(events)):
                for event in range(len(total)):
                    whitened[event] = 0
                for feature in range(row + 1):
                    values = events[feature, first : first + _BLOCK]
                    factor, centre = whitening[component, row, feature], centres[component, feature]
                    for event in range(len(total)):
                        whitened[event] += factor * (values[event] - centre)
                for event in range(len(total)):
                    total[event] += whitened[event] * whitened[event]


@fast_kernel
def _add_sums(events: Columns, weights: Columns, sums: Floats) -> None:
    for component in range(len(weights)):
        for feature in range(len(events)):
            total = np.float32(0)
            for event in range(events.shape[1]):
                total += weights[component, event] * events[feature, event]
            sums[component, feature] += total


@fast_kernel
def _add_scatter(events: Columns, weights: Columns, centres: Floats, scatter: Floats) -> None:
    members = np.empty(events.shape, np.float32)
    for component in range(len(weights)):
        count = 0
        for event in range(events.shape[1]):
            if weights[component, event] > 1e-3:
                root = np.sqrt(weights[component, event])
                for row in range(len(events)):
                    members[row, count] = root * (events[row, event] - centres[component, row])
                count += 1
        for row in range(len(events)):
            for column in range(row + 1):
                total = np.float32(0)
                for event in range(count):
                    total += members[row, event] * members[column, event]
                scatter[component, row, column] = scatter[component, column, row] = total
