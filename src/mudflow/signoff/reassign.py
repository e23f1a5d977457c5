"""Applying a reviewer's edits, so that the tree stays true.

Gates that were set come first. Then events are moved: one that joins a population joins its
ancestors, and leaves their rivals. The sample's gates, or the model's classifiers, decide it
further down in any parent that it is new to, and Boolean gates are computed again.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.parallel import tiles
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath, path_text
from mudflow.gates.gating import Gate
from mudflow.model.gates import PopulationName
from mudflow.model.result import Result
from mudflow.predict.passes import sequence_for
from mudflow.predict.recounting import affected_by, steps_for
from mudflow.predict.sequence import Decider, Outcome
from mudflow.predict.steps import Combined, Step, decided_by, decided_with, rivals, shaped
from mudflow.preprocess.axes import Projection
from mudflow.preprocess.panel import Prepared
from mudflow.signoff.history import Edit, RowEdit, in_force

if TYPE_CHECKING:
    from mudflow.assay.assay import Assay
    from mudflow.model.model import Model

Masks = dict[PopulationPath, Mask]

# Gates exclude each other if they share under this part of the events that chance would give.
_APART = 0.05
_FEWEST_BY_CHANCE = 10


def obstacle(result: Result, path: PopulationPath) -> str:
    """Why this population cannot be corrected, if so."""
    assert result.model is not None
    if path and path not in result.membership.masks:
        return f"{path_text(path)} is not available in this model"
    if any(isinstance(s, Combined) and s.path == path for s in result.model.sequence.steps):
        return f"{path_text(path)} is a Boolean gate, which follows its parts"
    return ""


def with_edits(
    result: Result, edits: Sequence[Edit], *, adapt: bool, assay: Assay | None
) -> Result:
    """`result` is the automatic one. `adapt` and `assay` are what it was gated with."""
    gates, rows = in_force(edits)
    result = _with_set_gates(result, gates, adapt=adapt, assay=assay)
    edited = _with_rows(result, rows, adapt=adapt) if rows else replace(result)
    return (
        replace(edited, assay=assay.apply(edited, relabel=False, unedited=result)[1])
        if assay
        else edited
    )


def usable_gate(
    model: Model, prepared: Prepared, population: PopulationName, gate: Gate
) -> tuple[PopulationPath, Gate]:
    """The gate on this sample's axes. Raises `InputError` if it cannot be applied."""
    path, own = model.settable(population), model.own_gate(gate, prepared)
    Projection(prepared.sample, own.axes, prepared.compensation.matrix)
    return path, own


def _with_set_gates(
    result: Result, gates: Mapping[PopulationPath, Gate], *, adapt: bool, assay: Assay | None
) -> Result:
    model = result.model
    assert model is not None
    usable: dict[PopulationName, Gate] = {}
    for path, gate in gates.items():
        try:
            if usable_gate(model, result.prepared, path, gate)[0] != path:
                raise InputError(f"{path_text(path)} is not in this model.")
            usable[path] = gate
        except InputError as error:
            note = f"{result.name}: the gate that was set for {path_text(path)} is not applied."
            result = replace(result, notes=(*result.notes, f"{note} {error.message}"))
    gated = result.with_gates(usable, adapt=adapt)
    if not (usable and assay):
        return gated
    # An assay calls light chains by cloud, which a recount undoes. It never overrules a reviewer.
    relabelled = assay.apply(gated)[0]
    recounted = affected_by(model.sequence.steps, gates) - gates.keys()
    others = (path for path in gated.packed if path not in recounted)
    same = all(np.array_equal(gated.packed.bits[p], relabelled.packed.bits[p]) for p in others)
    return relabelled if same else gated


def _with_rows(result: Result, edits: Sequence[RowEdit], *, adapt: bool) -> Result:
    """A population that is no longer just what its gate holds loses that gate."""
    model, prepared = result.model, result.prepared
    assert model is not None
    sequence, gates = model.sequence, result.gates
    paths = {path for step in sequence.steps for path in decided_by(step)}
    if sequence.deciders or not gates.keys() >= shaped(sequence.steps).keys():
        sequence = sequence_for(model.panel, sequence, prepared, result.steadiness, adapt=adapt)
    axes = [prepared.own_axis(axis) for axis in model.panel.gated_axes]
    steps, used = steps_for(sequence, axes, gates, paths)
    projection = Projection(result.sample, used, result.spillover)
    masks, departed = result.packed.copy(), set[PopulationPath]()
    unassigned, confidence, notes = result.unassigned.copy(), result.confidence.copy(), []
    for edit in edits:
        if reason := obstacle(result, edit.population):
            size = counted(edit.count, "event")
            notes.append(f"{result.name}: a correction of {size} is not applied, as {reason}.")
            continue
        forced = _forced(model, edit)
        chosen: Integers = np.array(edit.events, np.int64)
        chosen = chosen[result.analysed[chosen]]
        for events in (chosen[tile] for tile in tiles(len(chosen))):
            values = projection.read(events, scaled=True)
            before = {path: masks.at(path, events) for path in masks}
            after, decided = _regated(steps, values, before, forced)
            moved = _moved(before, after, edit, unassigned[events])
            for path in masks:
                masks.set_at(path, events[moved], after[path][moved])
            departed |= {path for path in decided if (after[path] != decided[path])[moved].any()}
            unassigned[events[moved]], confidence[events[moved]] = False, 1
    return replace(
        result,
        membership=replace(result.membership, masks=masks),
        unassigned=unassigned,
        confidence=confidence,
        notes=(*result.notes, *notes),
        placements={path: each for path, each in result.placements.items() if path not in departed},
    )


def _moved(before: Masks, after: Masks, edit: RowEdit, unassigned: Mask) -> Mask:
    """The others stay as they are, such as those that a Boolean ancestor keeps out."""
    path = edit.population
    if not path:
        return np.asarray(np.logical_or.reduce([unassigned, *before.values()]))
    return before[path] if edit.remove else after[path] & ~before[path]


def _regated(
    steps: Sequence[tuple[Step, Decider | None]],
    values: Floats,
    before: Masks,
    forced: Mapping[PopulationPath, bool],
) -> tuple[Masks, Masks]:
    """The events' populations, and what each step alone would make of its parent's events."""
    outcome, decided = Outcome(values), {}
    after = outcome.masks
    for step, decider in steps:
        outcome.run(step, decider)
        for path in () if isinstance(step, Combined) else decided_by(step):
            decided[path] = inside = after[path]
            if path in before:
                inside = np.where(before.get(path[:-1], True), before[path], inside)
            after[path] = after[path[:-1]] & forced.get(path, inside)
    return after, decided


def _forced(model: Model, edit: RowEdit) -> dict[PopulationPath, bool]:
    target = edit.population
    if not target:
        return dict.fromkeys(model.available, False)
    if edit.remove:
        return {target: False}
    lineage = {target[:depth] for depth in range(1, len(target) + 1)}
    left = {other: False for one, other in rivals(model.sequence.steps) if one in lineage}
    left |= {other: False for one in lineage for other in _kept_apart(model, one)}
    return left | dict.fromkeys(lineage, True)


def _kept_apart(model: Model, path: PopulationPath) -> Iterator[PopulationPath]:
    """Siblings from other plots that shared next to no training event with this one's plot.

    Whole plots are compared. NK cells lie apart from B and T cells, whereas a cytokine gate that
    holds no naive cell still cuts across the plot of naive and memory cells.
    """
    reference, places = model.reference, {each: at for at, each in enumerate(model.tree)}
    steps = (step for step in model.sequence.steps if not isinstance(step, Combined))
    plots = [
        paths
        for paths in dict.fromkeys(map(decided_with, steps))
        if paths and paths[0][:-1] == path[:-1]
    ]

    def inside(paths: Sequence[PopulationPath]) -> Mask:
        return np.asarray(reference.masks[[places[each] for each in paths]].any(axis=0))

    own, weights = next((plot for plot in plots if path in plot), (path,)), reference.weights
    parent = weights[inside([path[:-1]])].sum() if path[:-1] else weights.sum()
    for plot in plots:
        ours, theirs = inside(own), inside(plot)
        sizes = weights[ours].sum(), weights[theirs].sum()
        by_chance = sizes[0] * sizes[1] / max(parent, 1)
        if by_chance >= _FEWEST_BY_CHANCE and weights[ours & theirs].sum() < _APART * by_chance:
            yield from plot
