"""Putting the calls by cloud into a result."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mudflow.assay.definition import LightChainRule, as_names
from mudflow.assay.tube import Tube
from mudflow.core.arrays import Mask
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath
from mudflow.predict.steps import Combined, needed_by

if TYPE_CHECKING:
    from mudflow.model.result import Result


def relabelled(tube: Tube, rule: LightChainRule, calls: tuple[Mask, Mask]) -> Result:
    """`calls` are the kappa and the lambda cells. An unassigned event stays unassigned."""
    result, steps = tube.result, tube.binding.model.sequence.steps
    paths = tube.binding.paths((rule.kappa_cells, rule.lambda_cells))
    built_on = {path for step in steps for path in needed_by(step)}
    if len(paths) != 2 or paths[0][:-1] != paths[1][:-1] or not built_on.isdisjoint(paths):
        note = (
            "Kappa and lambda keep the model's own calls: they can be called by cloud only if "
            "they are siblings that no other gate builds on."
        )
        return replace(result, notes=(*result.notes, note))

    masks = dict(result.membership.masks)
    ancestors = [paths[0][:depth] for depth in range(1, len(paths[0]))]
    gated = tube.mask([rule.b_cells]) & masks.get(paths[0][:-1], True)
    called = (calls[0] | calls[1]) & ~result.unassigned
    added = called & ~gated & _free_to_move(tube, rule, ancestors)
    called = called & gated | added
    changed = np.zeros_like(called)
    for path in _catch_alls(tube, rule):
        masks[path] = masks[path] & ~added
    for path in ancestors:
        masks[path] = masks[path] | added
    for path, call in zip(paths, calls, strict=True):
        changed |= called & ~added & (masks[path] != call)
        masks[path] = np.where(called, call, masks[path])
    if not (changed.any() or added.any()):
        return result
    note = (
        f"{result.name}: kappa and lambda were called by cloud, which changed "
        f"{np.count_nonzero(changed):,} of {counted(int(gated.sum()), 'B cell')}"
    )
    if added.any():
        note += f" and added {np.count_nonzero(added):,} that the gates had cut off their cloud"
    membership = replace(result.membership, masks=masks)
    return replace(result, membership=membership, notes=(*result.notes, f"{note}."))


def _catch_alls(tube: Tube, rule: LightChainRule) -> tuple[PopulationPath, ...]:
    return tube.binding.paths([name for name in as_names(rule.missed_in) if tube.has([name])])


def _free_to_move(tube: Tube, rule: LightChainRule, ancestors: list[PopulationPath]) -> Mask:
    """The events that can join the B cells without making any other population wrong."""
    steps, catch_alls = tube.binding.model.sequence.steps, _catch_alls(tube, rule)
    operands = {
        operand.path
        for step in steps
        if isinstance(step, Combined)
        for operand in step.boolean.operands
    }
    free = np.full(tube.result.sample.event_count, operands.isdisjoint([*ancestors, *catch_alls]))
    for path, mask in tube.result.membership.masks.items():
        if path and path not in ancestors and path not in catch_alls:
            free &= ~mask
    return free
