"""Moving events between populations by hand, so that the tree stays true.

An event that joins a population joins its ancestors, and leaves their rivals. The model gates it
further down in any parent that it is new to, and Boolean gates are computed again.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.parallel import tiles
from mudflow.core.sample import take_rows
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath, path_text
from mudflow.model.result import Result
from mudflow.predict.passes import sequence_for
from mudflow.predict.sequence import GatingSequence, Outcome
from mudflow.predict.steps import Combined, decided_by, decided_with, rivals
from mudflow.signoff.history import Edit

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
    """`adapt` and `assay` are what the sample was gated with."""
    model, prepared = result.model, result.prepared
    assert model is not None
    sequence = sequence_for(model.panel, model.sequence, prepared, result.steadiness, adapt=adapt)
    projection = prepared.projection(model.panel.gated_axes)
    masks = result.packed.copy()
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
            values = projection.scaled(take_rows(result.sample, events))
            before = {path: masks.at(path, events) for path in masks}
            after = _regated(sequence, values, before, forced)
            moved = _moved(before, after, edit, unassigned[events])
            for path in masks:
                masks.set_at(path, events[moved], after[path][moved])
            unassigned[events[moved]], confidence[events[moved]] = False, 1
    edited = replace(
        result,
        membership=replace(result.membership, masks=masks),
        unassigned=unassigned,
        confidence=confidence,
        notes=(*result.notes, *notes),
    )
    return replace(edited, assay=assay.apply(edited, relabel=False)[1]) if assay else edited


def _moved(before: Masks, after: Masks, edit: Edit, unassigned: Mask) -> Mask:
    """The others stay as they are, such as those that a Boolean ancestor keeps out."""
    path = edit.population
    if not path:
        return np.asarray(np.logical_or.reduce([unassigned, *before.values()]))
    return before[path] if edit.remove else after[path] & ~before[path]


def _regated(
    sequence: GatingSequence, values: Floats, before: Masks, forced: Mapping[PopulationPath, bool]
) -> Masks:
    outcome = Outcome(values)
    after = outcome.masks
    for position, step in enumerate(sequence.steps):
        outcome.run(step, sequence.deciders.get(position))
        for path in () if isinstance(step, Combined) else decided_by(step):
            was_in_parent = before.get(path[:-1], True)
            inside = forced.get(path, np.where(was_in_parent, before[path], after[path]))
            after[path] = after[path[:-1]] & inside
    return after


def _forced(model: Model, edit: Edit) -> dict[PopulationPath, bool]:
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
