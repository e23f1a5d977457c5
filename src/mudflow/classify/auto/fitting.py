"""Training: align the samples, try the voters on held-out ones, and fit them to everything."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mudflow.classify.auto.arrays import Columns, as_columns
from mudflow.classify.auto.drift import DriftReference
from mudflow.classify.auto.networks import (
    FixedNetwork,
    fit_aligned,
    network_probabilities,
    selected,
)
from mudflow.classify.auto.placed_tree import PlacedTree
from mudflow.classify.auto.policy import HeldOut, Policy, choose_policy
from mudflow.classify.contract import SUMMARY_EVENTS, TrainingSet
from mudflow.classify.network import Network
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.parallel import map_threads
from mudflow.core.sampling import kept_shares
from mudflow.placement.learning import MOST_EXAMPLES

_MOST_EVENTS = 250_000
_MOST_TRIAL_EVENTS = 60_000
_TRIAL_EFFORT, _ALIGNED_EFFORT = 0.4, 0.67
_MOST_HELD_OUT = 12
_HELD_OUT_EVENTS = 120_000
_WIDEST_RANGE = 30.0  # in spreads; a feature with a few distinct values has none of its own


def thinned(training: TrainingSet, seed: int, most: int = _MOST_EVENTS) -> TrainingSet:
    """About `most` events at most, taken from the largest classes, whose weights make up for it."""
    if len(training.labels) <= most:
        return training
    chances = kept_shares(np.bincount(training.labels), most).astype(np.float32)
    kept = np.random.default_rng(seed).random(len(training.labels)) < chances[training.labels]
    fewer = selected(training, np.flatnonzero(kept))
    return replace(fewer, weights=fewer.weights / chances[fewer.labels])


def standard_units(training: TrainingSet) -> tuple[Floats, Floats]:
    """Each feature's centre, and one over its spread within a population within a sample."""
    groups = training.samples * training.class_count + training.labels
    weights = training.weights.astype(np.float64)
    totals = np.bincount(groups, weights)[groups]
    centres, spreads = [], []
    for column in training.features.T:
        values = np.clip(column, *np.quantile(column[:: len(column) // 20_000 + 1], [1e-3, 0.999]))
        values = (values if np.ptp(values) else column).astype(np.float64)
        centres.append(np.average(values, weights=weights))
        within = values - np.bincount(groups, weights * values)[groups] / totals
        spread = max(
            np.sqrt(np.average(within**2, weights=weights)), np.ptp(values) / _WIDEST_RANGE
        )
        spreads.append(spread if np.ptp(values) > 1e-30 else np.inf)
    return np.array(centres, np.float32), (1 / np.array(spreads)).astype(np.float32)


def standardised(features: Floats, centre: Floats, gain: Floats) -> Columns:
    with np.errstate(over="ignore"):
        events = np.subtract(features.T, centre[:, None], dtype=np.float32, order="C")
        events *= gain[:, None]
    return np.clip(events, -1e3, 1e3, out=events)


def fit_parts(
    training: TrainingSet, seed: int
) -> tuple[FixedNetwork, Network, DriftReference, Policy, PlacedTree | None]:
    """`training` is in standard units."""
    random = np.random.default_rng(seed)
    numbers = np.unique(training.samples, return_inverse=True)[1]
    members = np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers)) + 1)
    draws = [_as_acquired(events, training.weights, random) for events in members]
    summaries = [(as_columns(training.features[d].T), training.labels[d]) for d in draws]
    reference, drifts = DriftReference.fit(summaries, training.class_count, seed)
    parts = [d.corrected(training.features[m].T).T for d, m in zip(drifts, members, strict=True)]
    aligned = replace(training, features=np.concatenate(parts))

    several = len(members) > 1
    halves = (numbers if several else random.permutation(len(numbers))) % 2
    tried = random.permutation(len(draws))[:_MOST_HELD_OUT]

    def trial(half: int) -> list[HeldOut]:
        tests = [
            draws[n][halves[draws[n]] == half][: _HELD_OUT_EVENTS // len(tried)] for n in tried
        ]
        tree = None
        if several:
            known = summaries[1 - half :: 2]
            each = _MOST_TRIAL_EVENTS // min(len(known), MOST_EXAMPLES)
            tree = PlacedTree.fit([(x[:, :each], y[:each]) for x, y in known], training.class_count)
        tests = [test for test in tests if len(test)]
        return _held_out(training, aligned, halves != half, tree, tests, seed)

    jobs: list[Callable[[], Any]] = [
        partial(FixedNetwork.fit, training, seed, 1.0),
        partial(trial, 0),
        partial(trial, 1),
        partial(fit_aligned, aligned, seed, _ALIGNED_EFFORT),
    ]
    fixed, first, second, network = map_threads(lambda job: job(), jobs)
    held_out = first + second
    policy = (
        choose_policy(held_out, reference.class_shares, training.background, several)
        if held_out
        else Policy()
    )
    tree = PlacedTree.fit(summaries, training.class_count) if policy.placed_share else None
    return fixed, network, reference, policy if tree else policy._replace(placed_share=0), tree


def _held_out(
    training: TrainingSet,
    aligned: TrainingSet,
    known: Mask,
    tree: PlacedTree | None,
    tests: list[Integers],
    seed: int,
) -> list[HeldOut]:
    if not tests or not known.any():
        return []
    events = np.flatnonzero(known)
    fewer = thinned(selected(training, events), seed, _MOST_TRIAL_EVENTS)
    fixed = FixedNetwork.fit(fewer, seed, _TRIAL_EFFORT)
    network = fit_aligned(selected(aligned, events), seed, _TRIAL_EFFORT)
    faithful, held_out = bool(tree and tree.is_faithful), []
    for test in tests:
        raw, moved = as_columns(training.features[test].T), as_columns(aligned.features[test].T)
        answers = fixed.probabilities(raw), network_probabilities(network, moved)
        placed = tree.probabilities(raw, tree.placed(raw)) if tree else answers[0]
        held_out.append(HeldOut(moved, training.labels[test], *answers, placed, faithful))
    return held_out


def _as_acquired(events: Integers, weights: Floats, random: np.random.Generator) -> Integers:
    """Shuffled events of one sample, in the proportions that it had before any thinning."""
    odds = weights[events].astype(np.float64)
    count = min(len(events), SUMMARY_EVENTS)
    marks = (np.arange(count) + random.random()) * (odds.sum() / count)
    return random.permutation(events[np.searchsorted(np.cumsum(odds)[:-1], marks)])
