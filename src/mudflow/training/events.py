"""Drawing the events to train on: a bounded number, which keeps every rare class whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.core.arrays import Floats, Integers
from mudflow.core.sample import take_rows
from mudflow.core.tree import PopulationTree
from mudflow.model import Reference
from mudflow.predict.passes import random_events
from mudflow.predict.steps import Learned
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.panel import Prepared
from mudflow.results import deepest_population
from mudflow.training.labels import SampleLabels

MOST_TRAINING_EVENTS = 2_000_000
MOST_REFERENCE_EVENTS = 60_000
_FEWEST_PER_DECISION = 200_000
_PROFILE_EVENTS = 20_000


@dataclass(frozen=True)
class Draw:
    """Some of one sample's events, with their classes and how many events each stands for."""

    events: Integers
    labels: Integers
    weights: Floats


@dataclass(frozen=True)
class SampleEvents:
    """What training keeps of one sample. `decisions` has the features of each learned step."""

    decisions: list[tuple[Draw, Floats]]
    reference: Reference
    unscaled: Floats
    incomplete: int


def thin(classes: Integers, most: int, random: np.random.Generator) -> Draw:
    """Cut the largest classes down to one size, so that at most `most` events remain.

    Events of class -1 are left out.
    """
    events = np.flatnonzero(classes >= 0)
    sizes = np.bincount(classes[events])
    shares = np.ones(len(sizes))
    if len(events) > most:
        ordered = np.sort(sizes)
        smaller = np.cumsum(ordered) - ordered
        ceiling = ((most - smaller) / np.arange(len(sizes), 0, -1)).max()
        shares = np.minimum(1, ceiling / np.maximum(sizes, 1))
        events = events[random.random(len(events)) < shares[classes[events]]]
    labels = classes[events].astype(np.int32)
    return Draw(events, labels, (1 / shares).astype(np.float32)[labels])


def classes_of(
    step: Learned, labels: SampleLabels, left_out: Sequence[tuple[str, ...]]
) -> Integers:
    """Each event's class in one decision, or -1 if it takes no part or is unknown."""
    classes = np.full(labels.event_count, -1, np.int16)
    paths = [path for path in step.classes if path]
    if not labels.has(paths[0]):
        return classes
    if None in step.classes:
        classes[labels.mask(step.parent) & labels.known(paths[0])] = len(paths)
    for label, path in enumerate(paths):
        classes[labels.mask(path)] = label
    for path in (*step.yields_to, *left_out):
        if path[:-1] == step.parent:
            classes[labels.mask(path) & ((classes == len(paths)) | (path in step.yields_to))] = -1
    return classes


@dataclass(frozen=True)
class EventDrawer:
    """`left_out` are populations too small to learn: their events are not background."""

    steps: Sequence[Learned]
    tree: PopulationTree
    left_out: Sequence[tuple[str, ...]]
    axes: tuple[Axis, ...]
    gated_count: int
    sample_count: int
    seed: int

    def draw(self, number: int, prepared: Prepared, labels: SampleLabels) -> SampleEvents:
        random = np.random.default_rng([self.seed, number])
        per_decision = max(MOST_TRAINING_EVENTS // max(len(self.steps), 1), _FEWEST_PER_DECISION)
        draws = [
            thin(classes_of(step, labels, self.left_out), per_decision // self.sample_count, random)
            for step in self.steps
        ]
        masks = {path: labels.mask(path) for path in self.tree}
        deepest = deepest_population(self.tree, masks, labels.event_count) + 1
        kept = thin(deepest, MOST_REFERENCE_EVENTS // self.sample_count, random)
        typical = random_events(labels.event_count, max(_PROFILE_EVENTS // self.sample_count, 100))

        wanted = np.zeros(labels.event_count, bool)
        for events in (typical, kept.events, *(draw.events for draw in draws)):
            wanted[events] = True
        rows, row_of = take_rows(prepared.sample, np.flatnonzero(wanted)), np.cumsum(wanted) - 1
        gated = prepared.projection(self.axes[: self.gated_count])
        values = gated.scaled(rows)
        decisions = [
            _complete(draw, values[list(step.features)][:, row_of[draw.events]].T)
            for step, draw in zip(self.steps, draws, strict=True)
        ]
        everything = prepared.projection(self.axes).scaled(rows[row_of[kept.events]]).T
        kept, everything = _complete(kept, _filled(everything, self.gated_count))
        reference = Reference(
            everything,
            np.array([mask[kept.events] for mask in masks.values()]),
            np.array([labels.known(path)[kept.events] for path in self.tree]),
            kept.weights,
            np.full(len(kept.events), number, np.int32),
        )
        incomplete = int((~np.isfinite(values).all(axis=0)).sum())
        return SampleEvents(decisions, reference, gated.unscaled(rows[row_of[typical]]), incomplete)


def training_set(step: Learned, parts: Sequence[tuple[Draw, Floats]]) -> TrainingSet:
    sizes = [len(draw.events) for draw, _ in parts]
    numbers = np.cumsum(np.greater(sizes, 0)) - 1
    return TrainingSet(
        np.concatenate([features for _, features in parts]),
        np.concatenate([draw.labels for draw, _ in parts]),
        np.repeat(numbers, sizes).astype(np.int32),
        np.concatenate([draw.weights for draw, _ in parts]),
        len(step.classes),
        step.classes.index(None) if None in step.classes else None,
    )


def join_references(parts: Sequence[Reference]) -> Reference:
    event_axis = {"values": 0, "masks": 1, "known": 1, "weights": 0, "samples": 0}
    return Reference(
        **{
            name: np.concatenate([getattr(part, name) for part in parts], axis)
            for name, axis in event_axis.items()
        }
    )


def _complete(draw: Draw, features: Floats) -> tuple[Draw, Floats]:
    finite = np.isfinite(features).all(axis=1)
    if finite.all():
        return draw, np.ascontiguousarray(features)
    return Draw(draw.events[finite], draw.labels[finite], draw.weights[finite]), features[finite]


def _filled(values: Floats, gated_count: int) -> Floats:
    """A gap in a stain that no gate uses must not cost the event, so it gets a usual value."""
    for column in values.T[gated_count:]:
        if not (finite := np.isfinite(column)).all():
            column[~finite] = np.median(column[finite]) if finite.any() else 0
    return values
