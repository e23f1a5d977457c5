"""Where a sample's gates lay, worked out from the events that they held."""

from collections.abc import Mapping, Sequence

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.tree import PopulationPath
from mudflow.gates.handles import handles_of
from mudflow.gates.shapes import Shape
from mudflow.placement.plot import OFF_PLOT, Plot, joined_handles
from mudflow.placement.rulers import Ruler
from mudflow.placement.settling import SAME_LINE, in_order

# From a twentieth of the axis down to a third of a bin.
_STEPS = 0.05 / 2.0 ** np.arange(5)
# Gates that miss no more than this share of their events were these gates, but for rounding.
_ROUNDING = 0.002


def recovered_shapes(
    plot: Plot, rulers: Sequence[Ruler], values: Floats, masks: Mapping[PopulationPath, Mask]
) -> dict[PopulationPath, Shape]:
    """The usual gates, dragged by pattern search until they hold what `masks` flag.

    `values` is `(axes, events)`, the parent's events on their scales.
    """
    own = {each.path: handles_of(each.gate.shape) for each in plot.gates}
    usual = best = joined_handles(plot.gates, own, rulers)
    points = [values[list(each.features)] for each in plot.gates]
    gates = [each.gate for each in plot.gates]

    def error() -> float:
        wrong = 0.0
        for each, gate, seen in zip(plot.gates, gates, points, strict=True):
            wanted = masks[each.path]
            wrong += np.count_nonzero(gate.contains(seen) != wanted) / (
                np.count_nonzero(wanted) + 1
            )
        return wrong

    least, chosen = error(), gates
    moves = [(axis, line) for axis, row in enumerate(usual) for line in _lines(row)]
    for step in _STEPS:
        for axis, line in moves:
            for direction in (step, -step):
                while least > _ROUNDING:
                    tried = best.copy()
                    tried[axis] = in_order(best[axis] + direction * line, usual[axis])
                    rows = zip(plot.features, np.clip(tried, -2, 3), strict=True)
                    gates = plot.shaped(np.array([rulers[at].scaled(row) for at, row in rows]))
                    if (wrong := error()) >= least:
                        break
                    least, best, chosen = wrong, tried, gates
    return {each.path: gate.shape for each, gate in zip(plot.gates, chosen, strict=True)}


def _lines(places: Floats) -> list[Mask]:
    """The sets of handles that move together: all of them, then each line."""
    closed = np.abs(places) < OFF_PLOT
    levels = np.unique(places[closed])
    lines = np.split(levels, 1 + np.flatnonzero(np.diff(levels) > SAME_LINE))
    return [closed, *(np.isin(places, line) for line in lines if len(lines) > 1)]
