"""Counting a gated sample again, after a person has set some of its gates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Mask
from mudflow.core.membership import PackedMasks
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.gates.gating import Gate
from mudflow.predict.sequence import Decider, GatingSequence, Outcome
from mudflow.predict.steps import Drawn, Learned, Step, decided_by, needed_by
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.panel import Prepared


@dataclass(frozen=True)
class Recounted:
    """`moved` flags the events that changed population."""

    masks: PackedMasks
    moved: Mask


def affected_by(steps: Sequence[Step], changed: Collection[PopulationPath]) -> set[PopulationPath]:
    """These populations, and all that are built on them."""
    affected = set(changed)
    for step in steps:
        if not affected.isdisjoint(needed_by(step)):
            affected.update(decided_by(step))
    return affected


def recount(
    sequence: GatingSequence,
    axes: Sequence[Axis],
    prepared: Prepared,
    masks: PackedMasks,
    gates: Mapping[PopulationPath, Gate],
    changed: Collection[PopulationPath],
    analysed: Mask,
) -> Recounted:
    """Only what depends on the `changed` gates is worked out again.

    `gates` are all of the sample's, and `axes` the model's gated ones, both under the sample's
    names. A classifier is asked only about the events that are new to its parent. A gate of
    `ROOT` keeps events out of every population, and `analysed` flags those let in so far.
    """
    affected = affected_by(sequence.steps, changed)
    # A model of leaves alone has gates above them, whose events a result does not keep.
    affected |= {path for step in sequence.steps for path in decided_by(step) if path not in masks}
    steps, used = steps_for(sequence, axes, gates, affected)
    sample, after = prepared.sample, masks.copy()
    projection = Projection(sample, used, prepared.compensation.matrix)
    needs = {path for step, _ in steps for path in (*needed_by(step), *decided_by(step))}
    moved = np.zeros(sample.event_count, bool)

    def recount_tile(tile: slice) -> None:
        outcome = Outcome(projection.read(tile, scaled=True))
        before = {path: masks.tile(path, tile) for path in needs if path in masks}
        now = outcome.masks
        now |= before
        before[ROOT] = analysed[tile]
        for step, decider in steps:
            outcome.run(step, decider)
            if isinstance(step, Learned) and step.parent in before:
                for path in filter(before.__contains__, decided_by(step)):
                    kept = before[path] & now[step.parent]
                    now[path] = np.where(before[step.parent], kept, now[path])
        for path in affected.intersection(masks):
            after.set_tile(path, tile, now[path])
            moved[tile] |= now[path] != before[path]

    map_threads(recount_tile, tiles(sample.event_count))
    return Recounted(after, moved)


def steps_for(
    sequence: GatingSequence,
    axes: Sequence[Axis],
    gates: Mapping[PopulationPath, Gate],
    affected: set[PopulationPath],
) -> tuple[list[tuple[Step, Decider | None]], list[Axis]]:
    """The steps to run, with the sample's gates for the model's, and the axes that they index."""
    used: dict[Axis, int] = {}

    def places(own: Sequence[Axis]) -> tuple[int, ...]:
        return tuple(used.setdefault(axis, len(used)) for axis in own)

    last = {path: step for step in sequence.steps for path in decided_by(step)}
    steps: list[tuple[Step, Decider | None]] = []
    if root := gates.get(ROOT):
        steps.append((Drawn(ROOT, root, places(root.axes)), None))
    for step, decider in sequence:
        own = affected.intersection(decided_by(step))
        if own.difference(gates):
            renumbered = step
            if isinstance(step, Drawn | Learned):
                renumbered = replace(step, features=places([axes[at] for at in step.features]))
            steps.append((renumbered, decider))
        for path in decided_by(step):
            if path in own and path in gates and last[path] is step:
                steps.append((Drawn(path, gates[path], places(gates[path].axes)), None))
    return steps, list(used)
