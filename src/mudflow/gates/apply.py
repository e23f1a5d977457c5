"""Manual gates applied to a sample's events."""

from collections.abc import Callable
from functools import cache

import numpy as np

from mudflow.core.errors import ChannelError, CompensationError
from mudflow.core.membership import Membership
from mudflow.core.parallel import TILE_EVENTS, map_threads, tiles
from mudflow.core.sample import Sample
from mudflow.core.tree import PopulationPath, path_text
from mudflow.gates.gating import (
    Boolean,
    Gate,
    Gating,
    Unsupported,
    dependencies_of,
    evaluation_order,
)
from mudflow.preprocess.axes import Axis, Projection

_TILE_VALUES = 1 << 22


def apply_gating(sample: Sample, gating: Gating) -> Membership:
    """Each population's events. One that cannot be evaluated stops only those that need it."""
    steps, unavailable = _plan(sample, gating)
    gates = [step for step in steps.values() if isinstance(step, Gate)]
    axes = list(dict.fromkeys(axis for gate in gates for axis in gate.axes))
    row_of = {axis: row for row, axis in enumerate(axes)}
    rows_of = {
        path: [row_of[axis] for axis in step.axes]
        for path, step in steps.items()
        if isinstance(step, Gate)
    }
    projection = Projection(sample, axes, gating.spillover)
    masks = {
        path: np.empty(sample.event_count, bool) for path in gating.definitions if path in steps
    }

    def gate_tile(tile: slice) -> None:
        scaled = projection.read(tile, scaled=True)
        parts = {path: mask[tile] for path, mask in masks.items()}
        for path, step in steps.items():
            own = (
                step.contains(scaled[rows_of[path]])
                if isinstance(step, Gate)
                else step.combine(parts)
            )
            parts[path][:] = own & parts[path[:-1]] if len(path) > 1 else own

    if steps:
        map_threads(
            gate_tile, tiles(sample.event_count, min(TILE_EVENTS, _TILE_VALUES // len(axes)))
        )
    return Membership(masks, unavailable)


def _plan(
    sample: Sample, gating: Gating
) -> tuple[dict[PopulationPath, Gate | Boolean], dict[PopulationPath, str]]:
    """The definitions that can be evaluated, in order, and a reason for each of the others."""
    definitions = gating.definitions
    needs = {path: dependencies_of(path, definition) for path, definition in definitions.items()}
    fault_of = _axis_faults(sample, gating)
    steps: dict[PopulationPath, Gate | Boolean] = {}
    reasons: dict[PopulationPath, str] = {}
    causes: dict[PopulationPath, PopulationPath] = {}
    for path in evaluation_order(needs):
        definition = definitions[path]
        if blocked := [need for need in needs[path] if need not in steps]:
            cause = causes[path] = causes.get(blocked[0], blocked[0])
            state = "cannot be evaluated" if cause in definitions else "does not exist"
            reasons[path] = f"It depends on {path_text(cause)!r}, which {state}."
        elif isinstance(definition, Unsupported):
            reasons[path] = definition.reason
        elif isinstance(definition, Gate) and (fault := max(map(fault_of, definition.axes))):
            reasons[path] = fault
        else:
            steps[path] = definition
    circular = "It depends on Boolean gates that refer to each other in a circle."
    return steps, {path: reasons.get(path, circular) for path in definitions if path not in steps}


def _axis_faults(sample: Sample, gating: Gating) -> Callable[[Axis], str]:
    @cache
    def fault_of(axis: Axis) -> str:
        try:
            Projection(sample, [axis], gating.spillover)
        except (ChannelError, CompensationError) as error:
            return error.message
        return ""

    return fault_of
