"""Running a gating sequence on one tile of events."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from mudflow.classify.contract import SUMMARY_EVENTS, DriftCorrection, Predictor, drift_corrected
from mudflow.classify.familiarity import Familiarity
from mudflow.classify.labelling import most_likely
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.compiled import kernel, kernel_floats
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.placement.margins import Margins
from mudflow.placement.placer import PlacedGate, Placer, Placing
from mudflow.predict.steps import Combined, Drawn, Learned, Step, Timed, decided_by, needed_by


@dataclass(frozen=True)
class Decider:
    """What a `Learned` step learned. With one class only, there is no classifier.

    `undoing` takes a change of instrument out of the features first, for one sample.
    """

    method: str
    classifier: Predictor | None
    familiarity: Familiarity | None = None
    undoing: tuple[DriftCorrection, ...] = ()

    @property
    def adapts(self) -> bool:
        kind = self.classifier and type(self.classifier)
        return kind is not None and kind.adapted is not Predictor.adapted

    def decide(self, features: Floats) -> tuple[Integers, Floats]:
        """Each event's class, -1 if it is unfamiliar, and that class's probability."""
        labels: Integers
        confidence: Floats
        features = drift_corrected(features, self.undoing)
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
    """`confidence` is that of an event's least certain decision, or 0 for a missing value.

    `flips` has, for each gate with `margins`, how many events the lab would be expected to put on
    its other side.
    """

    values: Floats
    min_confidence: float = 0.0
    margins: Mapping[PopulationPath, Margins] = field(default_factory=dict)
    masks: dict[PopulationPath, Mask] = field(default_factory=dict)
    flips: dict[PopulationPath, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = self.values.shape[1]
        self.masks[ROOT] = np.ones(count, bool)
        self.confidence = np.ones(count, np.float32)
        self.unassigned = np.zeros(count, bool)
        self._finite = np.isfinite(self.values)
        self.incomplete = np.zeros(count, bool)
        self._all_finite = self._finite.all()
        self._last_plot: tuple[Mask, tuple[int, ...], Integers, Floats] | None = None

    def run(self, step: Step, decider: Decider | None) -> None:
        match step:
            case Timed():
                self._time(step)
            case Drawn():
                self._apply(step)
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
        events, features = self._gathered(parent, step.features)
        if step.revises:
            drawn = np.full(len(events), len(step.classes) - 1, np.float32)
            for label, path in reversed(list(enumerate(decided_by(step)))):
                drawn[self.masks[path][events]] = label
            features = np.vstack([features, drawn])
        return events, features.T

    def _gathered(self, parent: Mask, features: tuple[int, ...]) -> tuple[Integers, Floats]:
        """Siblings on one plot follow each other, and share the work."""
        if (
            not self._last_plot
            or self._last_plot[0] is not parent
            or self._last_plot[1] != features
        ):
            events = np.flatnonzero(self._measured(parent, features))
            values = np.empty((len(features), len(events)), np.float32)
            for row, axis in zip(values, features, strict=True):
                self.values[axis].take(events, out=row, mode="clip")
            self._last_plot = parent, features, events, values
        return self._last_plot[2:]

    def _time(self, step: Timed) -> None:
        parent = self.masks[step.path[:-1]]
        if step.gate:
            events, values = self._gathered(parent, step.features)
            inside = np.zeros(len(parent), bool)
            inside[events] = step.gate.contains(values)
            self.masks[step.path] = inside & ~self.unassigned if step.narrows else inside
        elif not step.narrows:
            self.masks[step.path] = np.zeros_like(parent) if step.marks_faults else parent

    def _apply(self, step: Drawn) -> None:
        events, values = self._gathered(self.masks[step.path[:-1]], step.features)
        inside = step.gate.contains(values)
        if margins := self.margins.get(step.path):
            chances = margins.flip_chances(values)
            self.flips[step.path] = float(chances.sum(dtype=float))
            inside &= self._sure_enough(events, 1 - chances)
        self.masks[step.path] = np.zeros(len(self.confidence), bool)
        self.masks[step.path][events] = inside

    def _sure_enough(self, events: Integers, confidence: Floats) -> Mask:
        """Records the confidence, and leaves unassigned the events that have too little."""
        _lower(self.confidence, events, kernel_floats(confidence))
        sure = ~(confidence < self.min_confidence)
        if self.min_confidence:
            self.unassigned[events[~sure]] = True
        return sure

    def _decide(self, step: Learned, decider: Decider) -> None:
        events, features = self.contenders(step)
        labels, confidence = decider.decide(features)
        labels[~self._sure_enough(events, confidence)] = -1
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


@kernel
def _lower(least: Floats, events: Integers, values: Floats) -> None:
    for at in range(len(events)):
        least[events[at]] = min(least[events[at]], values[at])


@dataclass(frozen=True)
class GatingSequence:
    """`deciders` is keyed by the position of each `Learned` step.

    `placer` moves the drawn gates for each sample. The sequence that is adapted to one has their
    `margins`, and in `undoing` the changes of instrument that they followed, by the panel's axes.
    """

    steps: tuple[Step, ...]
    deciders: Mapping[int, Decider]
    placer: Placer | None = None
    margins: Mapping[PopulationPath, Margins] = field(default_factory=dict)
    undoing: tuple[DriftCorrection, ...] = ()

    @classmethod
    def of(
        cls, steps: Iterable[tuple[Step, Decider | None]], placer: Placer | None
    ) -> GatingSequence:
        pairs = list(steps)
        deciders = {position: each for position, (_, each) in enumerate(pairs) if each}
        return cls(tuple(step for step, _ in pairs), deciders, placer)

    def __iter__(self) -> Iterator[tuple[Step, Decider | None]]:
        return ((step, self.deciders.get(position)) for position, step in enumerate(self.steps))

    def run(self, values: Floats, min_confidence: float = 0.0) -> Outcome:
        """`values` is `(gated axes, events)`, scaled."""
        outcome = Outcome(values, min_confidence, self.margins)
        for step, decider in self:
            outcome.run(step, decider)
        return outcome

    @property
    def adapts(self) -> bool:
        return bool(self.placer) or any(decider.adapts for decider in self.deciders.values())

    def adapted(self, summary: Floats, absent: Collection[int] = ()) -> GatingSequence:
        """The sequence for one sample, given some of its events in random order.

        `absent` are the axes whose stain it lacks.
        """
        placing = self.placer and Placing(self.placer, summary, absent)
        undoing = tuple(DriftCorrection(*line) for line in placing.undoing()) if placing else ()
        plots = self.placer.plot_of if self.placer else {}
        needed = {path for step in self.steps for path in needed_by(step)}
        outcome, steps = Outcome(summary), []
        placed: dict[PopulationPath, PlacedGate] = {}
        for step, decider in self:
            if placing and isinstance(step, Drawn) and step.path in plots:
                if step.path not in placed:
                    placed |= placing.place(plots[step.path], outcome.masks[step.path[:-1]])
                step = msgspec.structs.replace(step, gate=placed[step.path].gate)
            elif isinstance(step, Learned) and decider:
                decider = _adapted(decider, step, outcome, undoing)
            steps.append((step, decider))
            if not needed.isdisjoint(decided_by(step)):
                outcome.run(step, decider)
        margins = {path: each.margins for path, each in placed.items()}
        return replace(GatingSequence.of(steps, None), margins=margins, undoing=undoing)


def _adapted(
    decider: Decider, step: Learned, outcome: Outcome, undoing: tuple[DriftCorrection, ...]
) -> Decider:
    if step.revises:
        own = (
            msgspec.structs.replace(each, feature=step.features.index(each.feature))
            for each in undoing
            if each.feature in step.features
        )
        return replace(decider, undoing=tuple(own))
    if decider.classifier and decider.adapts:
        features = outcome.contenders(step)[1][:SUMMARY_EVENTS]
        return replace(decider, classifier=decider.classifier.adapted(features))
    return decider
