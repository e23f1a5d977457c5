"""A model's gating sequence. Each step decides some children of one population.

`features` index the panel's axes. Steps are stored in the order in which they run.
"""

from collections.abc import Iterable
from itertools import permutations

import msgspec

from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Boolean, Gate, Operand


class Timed(msgspec.Struct, frozen=True, tag="passing"):
    """A Time gate: the steady stretches of a run or, if it `marks_faults`, the others.

    One that `narrows` follows a `Drawn` step, which has its limits on other axes. Only the step
    for one run has a `gate`. Without that, every event counts as steady.
    """

    path: PopulationPath
    marks_faults: bool = False
    narrows: bool = False
    gate: Gate | None = None
    features: tuple[int, ...] = ()


class Drawn(msgspec.Struct, frozen=True, tag="drawn"):
    """A gate that holds exactly what lies in it. A model has the lab's usual one.

    `apart` has the siblings that were drawn apart from each other, and this one among them.
    """

    path: PopulationPath
    gate: Gate
    features: tuple[int, ...]
    apart: tuple[PopulationPath, ...] = ()


class Combined(msgspec.Struct, frozen=True, tag="combined"):
    """A Boolean gate, computed from its parts."""

    path: PopulationPath
    boolean: Boolean


class Learned(msgspec.Struct, frozen=True, tag="learned"):
    """Siblings that exclude each other, and so compete for their parent's events.

    `classes` has the population of each of the classifier's classes, and None for the class "in
    none of them". Events that are already in a sibling of `yields_to` take no part. A step that
    `revises` follows the drawn gates of its classes, and moves the events that reviewers would.
    """

    parent: PopulationPath
    classes: tuple[PopulationPath | None, ...]
    features: tuple[int, ...]
    yields_to: tuple[PopulationPath, ...] = ()
    revises: bool = False


Step = Timed | Drawn | Combined | Learned


def skipping(path: PopulationPath) -> Combined:
    """The step of a gate that is left out, so that its children are drawn on its parent."""
    return Combined(path, Boolean("and", (Operand(path[:-1]),)))


def decided_by(step: Step) -> tuple[PopulationPath, ...]:
    if isinstance(step, Learned):
        return tuple(path for path in step.classes if path is not None)
    return (step.path,)


def needed_by(step: Step) -> set[PopulationPath]:
    """The populations that must be known first, the whole sample included."""
    if isinstance(step, Learned):
        return {step.parent, *step.yields_to, *(decided_by(step) if step.revises else ())}
    if isinstance(step, Combined):
        return {step.path[:-1], *(operand.path for operand in step.boolean.operands)}
    return {step.path[:-1], *([step.path] if isinstance(step, Timed) and step.narrows else [])}


def decided_with(step: Step) -> tuple[PopulationPath, ...]:
    """The step's populations, and the siblings that were drawn apart from them."""
    return step.apart if isinstance(step, Drawn) and step.apart else decided_by(step)


def rivals(steps: Iterable[Step]) -> set[tuple[PopulationPath, ...]]:
    """The pairs of siblings that exclude each other, in both orders.

    Drawn gates may still share the events of a sliver, as the lab's own did.
    """
    pairs: set[tuple[PopulationPath, ...]] = set()
    for step in steps:
        earlier = step.yields_to if isinstance(step, Learned) else ()
        together = permutations((*decided_with(step), *earlier), 2)
        pairs |= {pair for pair in together if not set(pair) <= set(earlier)}
    return pairs


def time_gates(steps: Iterable[Step]) -> set[PopulationPath]:
    """With the Boolean gates that are made of nothing else."""
    paths: set[PopulationPath] = set()
    for step in steps:
        if isinstance(step, Timed) or (
            isinstance(step, Combined) and all(part.path in paths for part in step.boolean.operands)
        ):
            paths.add(step.path)
    return paths


def shaped(steps: Iterable[Step]) -> dict[PopulationPath, Drawn]:
    """The populations that are just what a gate holds, in a steady run."""
    last = {
        path: step for step in steps if not isinstance(step, Timed) for path in decided_by(step)
    }
    return {path: step for path, step in last.items() if isinstance(step, Drawn)}
