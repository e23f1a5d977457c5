"""A model's gating sequence. Each step decides some children of one population.

`features` index the panel's axes. Steps are stored in the order in which they run.
"""

from collections.abc import Iterable
from itertools import permutations

import msgspec

from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Boolean, Gate


class Passing(msgspec.Struct, frozen=True, tag="passing"):
    """A Time gate: on a new file it lets all of its parent's events through."""

    path: PopulationPath


class Drawn(msgspec.Struct, frozen=True, tag="drawn"):
    """The lab's own gate, unchanged."""

    path: PopulationPath
    gate: Gate
    features: tuple[int, ...]


class Combined(msgspec.Struct, frozen=True, tag="combined"):
    """A Boolean gate, computed from its parts."""

    path: PopulationPath
    boolean: Boolean


class Learned(msgspec.Struct, frozen=True, tag="learned"):
    """Siblings that exclude each other, and so compete for their parent's events.

    `classes` has the population of each of the classifier's classes, and None for the class "in
    none of them". Events that are already in a sibling of `yields_to` take no part.
    """

    parent: PopulationPath
    classes: tuple[PopulationPath | None, ...]
    features: tuple[int, ...]
    yields_to: tuple[PopulationPath, ...] = ()


Step = Passing | Drawn | Combined | Learned


def decided_by(step: Step) -> tuple[PopulationPath, ...]:
    if isinstance(step, Learned):
        return tuple(path for path in step.classes if path is not None)
    return (step.path,)


def needed_by(step: Step) -> set[PopulationPath]:
    """The populations that must be known first, the whole sample included."""
    if isinstance(step, Learned):
        return {step.parent, *step.yields_to}
    if isinstance(step, Combined):
        return {step.path[:-1], *(operand.path for operand in step.boolean.operands)}
    return {step.path[:-1]}


def rivals(steps: Iterable[Step]) -> set[tuple[PopulationPath, ...]]:
    """The pairs of siblings that the sequence never puts one event into, in both orders."""
    return {
        pair
        for step in steps
        if isinstance(step, Learned)
        for pair in permutations((*decided_by(step), *step.yields_to), 2)
        if not set(pair) <= set(step.yields_to)
    }
