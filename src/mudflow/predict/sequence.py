"""Running a gating sequence on one tile of events."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mudflow.classify.contract import SUMMARY_EVENTS, Predictor, drift_corrected
from mudflow.classify.familiarity import Familiarity
from mudflow.classify.labelling import most_likely
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.predict.steps import Combined, Drawn, Learned, Passing, Step


@dataclass(frozen=True)
class Decider:
    """What a `Learned` step learned. With one class only, there is no classifier."""

    method: str
    classifier: Predictor | None
    familiarity: Familiarity | None = None

    @property
    def adapts(self) -> bool:
        kind = self.classifier and type(self.classifier)
        return kind is not None and kind.adapted is not Predictor.adapted

    def decide(self, features: Floats) -> tuple[Integers, Floats]:
        """Each event's class, -1 if it is unfamiliar, and that class's probability."""
        labels: Integers
        confidence: Floats
        if self.classifier is None or not len(features):
            labels, confidence = np.zeros(len(features), np.int32), np.ones(len(features), "f4")
        else:
            labels, confidence = most_likely(self.classifier.probabilities(features))
        if self.familiarity:
            aligned = drift_corrected(
                features, self.classifier.corrections if self.classifier else ()
            )
            labels[self.familiarity.unfamiliar(aligned, labels)] = -1
        return labels, confidence


@dataclass
class Outcome:
    """`confidence` is that of an event's least certain decision, or 0 for a missing value."""

    values: Floats
    min_confidence: float = 0.0
    masks: dict[PopulationPath, Mask] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = self.values.shape[1]
        self.masks[ROOT] = np.ones(count, bool)
        self.confidence = np.ones(count, np.float32)
        self.unassigned = np.zeros(count, bool)
        self._finite = np.isfinite(self.values)
        self.incomplete = np.zeros(count, bool)
        self._all_finite = self._finite.all()

    def run(self, step: Step, decider: Decider | None) -> None:
        match step:
            case Passing(path):
                self.masks[path] = self.masks[path[:-1]]
            case Drawn(path, gate, features):
                parent = self._measured(self.masks[path[:-1]], features)
                self.masks[path] = parent & gate.contains(self.values[list(features)])
            case Combined(path, boolean):
                self.masks[path] = self.masks[path[:-1]] & boolean.combine(self.masks)
                if any(operand.negated for operand in boolean.operands):
                    # An event that was left undecided is not thereby known to be outside.
                    self.masks[path] &= ~self.unassigned
            case Learned():
                assert decider is not None
                self._decide(step, decider)

    def contenders(self, step: Learned) -> tuple[Integers, Floats]:
        """The events that a step decides on, and their features, column-major."""
        parent = self.masks[step.parent]
        for sibling in step.yields_to:
            parent = parent & ~self.masks[sibling]
        events = np.flatnonzero(self._measured(parent, step.features))
        features = np.empty((len(step.features), len(events)), np.float32)
        for row, axis in zip(features, step.features, strict=True):
            self.values[axis].take(events, out=row, mode="clip")
        return events, features.T

    def _decide(self, step: Learned, decider: Decider) -> None:
        events, features = self.contenders(step)
        labels, confidence = decider.decide(features)
        self.confidence[events] = np.minimum(self.confidence[events], confidence)
        if self.min_confidence:
            doubtful = confidence < self.min_confidence
            self.unassigned[events[doubtful]] = True
            labels[doubtful] = -1
        everyone = np.full(len(self.confidence), -1, np.int16)
        everyone[events] = labels
        for label, path in enumerate(step.classes):
            if path is not None:
                self.masks[path] = everyone == label

    def _measured(self, parent: Mask, features: tuple[int, ...]) -> Mask:
        """The parent's events that have a value for each feature. The others become unassigned."""
        if self._all_finite:
            return parent
        lacking = parent & ~self._finite[list(features)].all(axis=0)
        self.incomplete |= lacking
        self.unassigned |= lacking
        self.confidence[lacking] = 0
        return parent & ~lacking


@dataclass(frozen=True)
class GatingSequence:
    """`deciders` is keyed by the position of each `Learned` step."""

    steps: tuple[Step, ...]
    deciders: Mapping[int, Decider]

    def run(self, values: Floats, min_confidence: float = 0.0) -> Outcome:
        """`values` is `(gated axes, events)`, scaled."""
        outcome = Outcome(values, min_confidence)
        for position, step in enumerate(self.steps):
            outcome.run(step, self.deciders.get(position))
        return outcome

    @property
    def adapts(self) -> bool:
        return any(decider.adapts for decider in self.deciders.values())

    def adapted(self, summary: Floats) -> GatingSequence:
        """The sequence for one sample, given some of its events in random order."""
        deciders, outcome = dict(self.deciders), Outcome(summary)
        last = max((at for at, decider in deciders.items() if decider.adapts), default=-1)
        for position, step in enumerate(self.steps[: last + 1]):
            decider = deciders.get(position)
            if isinstance(step, Learned) and decider and decider.classifier and decider.adapts:
                features = outcome.contenders(step)[1][:SUMMARY_EVENTS]
                decider = replace(decider, classifier=decider.classifier.adapted(features))
                deciders[position] = decider
            if position < last:
                outcome.run(step, decider)
        return GatingSequence(self.steps, deciders)
