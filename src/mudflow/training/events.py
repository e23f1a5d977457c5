"""Drawing the events to train on: a bounded number, which keeps every rare class whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.core.arrays import Floats, Integers
from mudflow.core.membership import deepest_population
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample, take_rows
from mudflow.core.sampling import random_events
from mudflow.core.tree import ROOT
from mudflow.model.model import Reference
from mudflow.predict.steps import Learned, decided_by
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.panel import Prepared
from mudflow.training.labels import Masks, SampleLabels
from mudflow.training.plan import TrainingPlan
from mudflow.training.quotas import Draw, Quota

MOST_TRAINING_EVENTS = 2_000_000
MOST_REFERENCE_EVENTS = 60_000
_FEWEST_PER_DECISION = 200_000
_PROFILE_EVENTS = 20_000
_TILE_EVENTS = 65_536


@dataclass(frozen=True)
class SampleEvents:
    """What training keeps of one sample. `decisions` has the features of each learned step."""

    decisions: list[tuple[Draw, Floats]]
    reference: Reference
    unscaled: Floats
    incomplete: int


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


class EventDrawer:
    """Draws each sample's part of the events of the learned `steps`, and of the reference."""

    def __init__(
        self, steps: Sequence[Learned], plan: TrainingPlan, axes: tuple[Axis, ...], seed: int
    ) -> None:
        self.steps, self._plan, self._axes, self._seed = steps, plan, axes, seed
        budget = max(MOST_TRAINING_EVENTS // max(len(steps), 1), _FEWEST_PER_DECISION)
        self._quotas = [
            Quota.of(np.array([_class_counts(step, each) for each in plan.labels]), budget)
            for step in steps
        ]
        counts = [list(map(each.count, (ROOT, *plan.study.tree))) for each in plan.labels]
        self._reference = Quota.of(np.array(counts), MOST_REFERENCE_EVENTS)

    def draw(self, number: int, prepared: Prepared) -> SampleEvents:
        plan, random = self._plan, np.random.default_rng([self._seed, number])
        tree, labels, gated_count = (
            plan.study.tree,
            plan.labels[number],
            len(plan.design.gated_axes),
        )
        # Populations that are too small to learn are left out: their events are not background.
        draws = [
            quota.draw(number, partial(classes_of, step, labels, list(plan.unavailable)), random)
            for step, quota in zip(self.steps, self._quotas, strict=True)
        ]
        kept = self._reference.draw(
            number, lambda: deepest_population(tree, Masks(labels), labels.event_count) + 1, random
        )
        typical = random_events(labels.event_count, max(_PROFILE_EVENTS // len(plan.labels), 100))

        # A sample that was gated on other channels has no values to teach such a step with.
        draws = [
            draw if all(prepared.has(self._axes[at]) for at in step.features) else _none_of(draw)
            for step, draw in zip(self.steps, draws, strict=True)
        ]
        gated = prepared.projection(self._axes[:gated_count])
        features, incomplete = self._features(prepared.sample, gated, draws)
        wanted = np.zeros(labels.event_count, bool)
        wanted[typical] = wanted[kept.events] = True
        described = np.flatnonzero(wanted)
        rows = take_rows(prepared.sample, described)
        everything = prepared.projection(self._axes).scaled(
            rows[described.searchsorted(kept.events)]
        )
        kept, everything = _complete(kept, _filled(everything.T, gated_count))
        reference = Reference(
            everything,
            np.array([labels.mask(path)[kept.events] for path in tree]),
            np.array([labels.known(path)[kept.events] for path in tree]),
            kept.weights,
            np.full(len(kept.events), number, np.int32),
        )
        unscaled = gated.unscaled(rows[described.searchsorted(typical)])
        return SampleEvents(list(map(_complete, draws, features)), reference, unscaled, incomplete)

    def _features(
        self, sample: Sample, gated: Projection, draws: Sequence[Draw]
    ) -> tuple[list[Floats], int]:
        """Each decision's features, and how many of the events have a missing value."""
        features = [
            np.empty((len(draw.events), len(step.features)), np.float32)
            for step, draw in zip(self.steps, draws, strict=True)
        ]
        incomplete = 0
        for tile in tiles(sample.event_count, _TILE_EVENTS):
            spans = [slice(*draw.events.searchsorted((tile.start, tile.stop))) for draw in draws]
            events = [d.events[span] - tile.start for d, span in zip(draws, spans, strict=True)]
            wanted = np.zeros(tile.stop - tile.start, bool)
            for own in events:
                wanted[own] = True
            if not wanted.any():
                continue
            values = gated.scaled(sample.read_rows(tile.start, tile.stop).compress(wanted, axis=0))
            incomplete += int((~np.isfinite(values).all(axis=0)).sum())
            row_of = np.cumsum(wanted) - 1
            for step, whole, span, own in zip(self.steps, features, spans, events, strict=True):
                rows = row_of.take(own)
                for column, axis in enumerate(step.features):
                    whole[span, column] = values[axis].take(rows)
        return features, incomplete


def _class_counts(step: Learned, labels: SampleLabels) -> list[int]:
    counts = [labels.count(path) for path in step.classes if path]
    rest = labels.count_within(step.parent) - sum(counts) if labels.has(decided_by(step)[0]) else 0
    return [*counts, max(rest, 0)] if None in step.classes else counts


def training_set(step: Learned, parts: Sequence[tuple[Draw, Floats]]) -> TrainingSet:
    sizes = [len(draw.events) for draw, _ in parts]
    # Rare events alone do not show a sample's clouds, so they count with the sample before.
    is_sample = [len(draw.events) > 0 and not draw.rare_only for draw, _ in parts]
    numbers = np.maximum(np.cumsum(is_sample) - 1, 0)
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


def with_usual_values(
    reference: Reference, axes: Sequence[Axis], prepared: Sequence[Prepared]
) -> Reference:
    """Where a sample lacks a stain, its events get the median of the others'."""
    for column, axis in zip(reference.values.T, axes, strict=True):
        stained = np.array([each.has(axis) for each in prepared])[reference.samples]
        if stained.any() and not stained.all():
            column[~stained] = np.median(column[stained])
    return reference


def _none_of(draw: Draw) -> Draw:
    return Draw(draw.events[:0], draw.labels[:0], draw.weights[:0], draw.rare_only)


def _complete(draw: Draw, features: Floats) -> tuple[Draw, Floats]:
    if np.isfinite(features).all():
        return draw, np.ascontiguousarray(features)
    finite = np.isfinite(features).all(axis=1)
    kept = Draw(draw.events[finite], draw.labels[finite], draw.weights[finite], draw.rare_only)
    return kept, features[finite]


def _filled(values: Floats, gated_count: int) -> Floats:
    """A gap in a stain that no gate uses must not cost the event, so it gets a usual value."""
    for column in values.T[gated_count:]:
        if not (finite := np.isfinite(column)).all():
            column[~finite] = np.median(column[finite]) if finite.any() else 0
    return values
