"""Which decisions a model makes, in what order, and on which axes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mudflow.core.channels import Role
from mudflow.core.tree import ROOT, PopulationPath, path_text
from mudflow.gates.gating import (
    Boolean,
    Definition,
    Gate,
    Unsupported,
    dependencies_of,
    evaluation_order,
)
from mudflow.gates.geometry import drawn_apart
from mudflow.predict.steps import Combined, Drawn, Learned, Step, decided_by, skipping
from mudflow.study.study import Study
from mudflow.training.labels import SampleLabels
from mudflow.training.panel_design import PanelDesign
from mudflow.training.time_gates import timed_step

FEWEST_TO_LEARN = 5
FEWEST_TO_BEAT_A_GATE = 50
# Siblings that never overlap do so by chance unless independence would give this many events.
_EXPECTED_OVERLAP = 20


@dataclass
class _Rivals:
    paths: list[PopulationPath]
    samples: list[SampleLabels]


@dataclass
class TrainingPlan:
    """With `keeps_gates` the lab's own shapes are used, so none needs events to be learned from.

    `scarce` lists the populations that fell back on their drawn gate for lack of events.
    """

    study: Study
    labels: Sequence[SampleLabels]
    design: PanelDesign
    keeps_gates: bool
    steps: list[Step] = field(default_factory=list)
    unavailable: dict[PopulationPath, str] = field(default_factory=dict)
    scarce: list[PopulationPath] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._counts: dict[PopulationPath, int] = {}
        needs: dict[PopulationPath, list[PopulationPath]] = {}
        pending = list(self.study.tree)
        for path in pending:
            if path not in needs:
                needs[path] = dependencies_of(path, self.definition(path))
                pending += needs[path]
        self._decided = {ROOT}
        for path in evaluation_order(needs):
            if path not in self._decided and path not in self.unavailable:
                self._plan(path, needs)
        for path in needs.keys() - self._decided - self.unavailable.keys():
            self.unavailable[path] = "Its Boolean gates refer to each other in a circle."

    def count(self, path: PopulationPath) -> int:
        if path not in self._counts:
            self._counts[path] = sum(each.count(path) for each in self.labels)
        return self._counts[path]

    def definition(self, path: PopulationPath) -> Definition | None:
        """None for a population that is known by its events alone."""
        definition = self.study.definitions.get(path)
        if path in self.study.flattened and not self.keeps_gates:
            return None
        on_labels = isinstance(definition, Gate) and any(
            self.study.role(axis) == Role.BOOKKEEPING for axis in definition.axes
        )
        return None if on_labels else definition

    def gate(self, path: PopulationPath) -> Gate | None:
        definition = self.definition(path)
        return definition if isinstance(definition, Gate) else None

    def reason(self, path: PopulationPath) -> str:
        """Why a population is not available, if so."""
        unseen = path in self.study.skippable and not self._is_labelled(path)
        return self.unavailable.get(path, "No training sample has its stain." if unseen else "")

    def _plan(
        self, path: PopulationPath, needs: dict[PopulationPath, list[PopulationPath]]
    ) -> None:
        definition = self.definition(path)
        if blocked := [need for need in needs[path] if need in self.unavailable]:
            self.unavailable[path] = (
                f"It depends on {path_text(blocked[0])}, which is not available."
            )
        elif not self._is_labelled(path) and path in self.study.skippable:
            self._add(skipping(path))
        elif not self._is_labelled(path):
            reasons = (each.unavailable.get(path) for each in self.labels)
            self.unavailable[path] = next(filter(None, reasons), "No training sample has it.")
        elif isinstance(definition, Boolean):
            self._add(Combined(path, definition))
        elif definition and self.study.is_time_gate(path):
            timed = timed_step(self.study, self.labels, path)
            if timed.narrows:
                self._add_drawn(path)
            self._add(timed)
        else:
            siblings = [other for other in needs if other[:-1] == path[:-1]]
            for rivals in self._rivals(list(filter(self._is_learnable, siblings))):
                self._plan_rivals(rivals)

    def _is_labelled(self, path: PopulationPath) -> bool:
        return any(each.has(path) for each in self.labels)

    def _is_learnable(self, path: PopulationPath) -> bool:
        definition = self.definition(path)
        return (
            self._is_labelled(path)
            and not isinstance(definition, Boolean | Unsupported)
            and not (definition and self.study.is_time_gate(path))
        )

    def _rivals(self, siblings: list[PopulationPath]) -> list[_Rivals]:
        """Sets of siblings that exclude each other."""
        groups: list[_Rivals] = []
        overlaps = self._overlaps(siblings)
        for path in siblings:
            samples = [each for each in self.labels if each.has(path)]
            for group in groups:
                if (
                    list(map(id, group.samples)) == list(map(id, samples))
                    and overlaps[path].isdisjoint(group.paths)
                    and all(self._exclude_each_other(path, other) for other in group.paths)
                ):
                    group.paths.append(path)
                    break
            else:
                groups.append(_Rivals([path], samples))
        return groups

    def _overlaps(
        self, siblings: list[PopulationPath]
    ) -> dict[PopulationPath, set[PopulationPath]]:
        """For each sibling, the earlier ones that it shares an event with."""
        overlaps: dict[PopulationPath, set[PopulationPath]] = {path: set() for path in siblings}
        for each in self.labels if siblings[1:] else ():
            own = list(filter(each.count, siblings))
            taken = np.zeros_like(each.bits(ROOT))
            for at, path in enumerate(own):
                if (taken & (events := each.bits(path))).any():
                    unseen = set(own[:at]) - overlaps[path]
                    overlaps[path] |= {one for one in unseen if (each.bits(one) & events).any()}
                taken |= events
        return overlaps

    def _exclude_each_other(self, first: PopulationPath, second: PopulationPath) -> bool:
        """Asked of siblings that share no training event, which rare ones may do by chance."""
        ours, theirs = self.gate(first), self.gate(second)
        if ours is None or theirs is None:
            return ours is theirs
        if self.keeps_gates and set(ours.axes) != set(theirs.axes):
            return False
        expected = self.count(first) * self.count(second) / max(self.count(first[:-1]), 1)
        return drawn_apart(ours, theirs) or (not self.keeps_gates and expected >= _EXPECTED_OVERLAP)

    def _plan_rivals(self, rivals: _Rivals) -> None:
        if self.keeps_gates and all(map(self.gate, rivals.paths)):
            for path in rivals.paths:
                self._add_drawn(path, tuple(rivals.paths))
            return
        parent = rivals.paths[0][:-1]
        total = sum(each.count_within(parent) for each in rivals.samples)
        learned, drawn = [], []
        for path in rivals.paths:
            count, gate = self.count(path), self.gate(path)
            if gate is None and count < FEWEST_TO_LEARN:
                self.unavailable[path] = f"It has too few training events to learn ({count})."
            elif gate and min(count, total - count) < FEWEST_TO_BEAT_A_GATE:
                drawn.append(path)
            else:
                learned.append(path)
        has_background = total > sum(map(self.count, rivals.paths)) + self._unknown(rivals)
        if len(learned) == 1 and not has_background and self.gate(learned[0]):
            drawn.append(learned.pop())
        for path in drawn:
            self._add_drawn(path)
        self.scarce += drawn
        if learned:
            features = self.design.learning_features(learned)
            classes = (*learned, None) if has_background else tuple(learned)
            self._add(Learned(parent, classes, features, tuple(drawn)))

    def _unknown(self, rivals: _Rivals) -> int:
        """The parent's events that have no label at this level."""
        path = rivals.paths[0]
        doubtful = [each for each in rivals.samples if path in each.unknown_rows]
        return sum(int((each.mask(path[:-1]) & ~each.known(path)).sum()) for each in doubtful)

    def _add_drawn(self, path: PopulationPath, apart: tuple[PopulationPath, ...] = ()) -> None:
        gate = self.gate(path)
        if gate and self.study.is_time_gate(path):
            gate = self.study.without_time(gate)
        assert gate is not None
        features = tuple(at for axis in gate.axes for at in self.design.features([axis]))
        self._add(Drawn(path, gate, features, apart))

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        self._decided.update(decided_by(step))
