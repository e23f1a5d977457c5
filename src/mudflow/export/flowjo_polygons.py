"""Workspaces of ordinary gates, on the user's own files."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from mudflow.core.arrays import Floats
from mudflow.export.drawing import Drawing, GateExport, drawn_tree
from mudflow.export.flowjo_workspaces import WorkspaceExport, automatic_paths, display_scales
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gate, Gating
from mudflow.gates.redrawing import has_outline, redrawn
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle
from mudflow.gates.values import AxisValues
from mudflow.model.result import Result
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.compensation import same_matrix
from mudflow.preprocess.scales import Biex


class PolygonWorkspace(GateExport, WorkspaceExport):
    def write_sample(self, result: Result) -> list[Path]:
        axes = [axis for gate in result.gates.values() for axis in gate.axes]
        editor, copies = self.place_original(result, apart=_needs_other_matrix(result, axes))
        if lacking := [a for a in axes if editor.parameter(a) not in editor.scaled_parameters]:
            scales = display_scales(result, lacking)
            editor.add_scales({editor.parameter(Axis(*key)): s for key, s in scales.items()})
        placed, earlier = automatic_paths(drawn_tree(result), editor), editor.top_level_names
        values = AxisValues(result.sample, result.spillover)
        redrawing = partial(_as_flowjo_has_it, editor.shown_axes(axes))
        drawing = Drawing(self.scheme, result, placed, values, editor.shown_axes, redrawing)
        editor.add_gating(Gating(drawing.definitions()))
        # Read back what was written, so that the counts are those of the file's own numbers.
        written = editor.read_gating()
        tops = editor.top_level_names - earlier
        own = {path: gate for path, gate in written.definitions.items() if path[0] in tops}
        masks = apply_gating(editor.sample, replace(written, definitions=own)).masks
        editor.set_counts({path: int(np.count_nonzero(mask)) for path, mask in masks.items()})
        self.compare(result, {path: masks[at] for path, at in placed.items() if at in masks})
        return copies


def _needs_other_matrix(result: Result, axes: list[Axis]) -> bool:
    """A sample has one matrix in FlowJo, and the lab's own gates need the one that it has."""
    entry, axes = result.source.entry, axes or [a for on in result.plot_axes.values() for a in on]
    compensated = not axes or any(axis.compensated for axis in axes)
    return bool(entry and compensated and not same_matrix(entry.gating.spillover, result.spillover))


def _as_flowjo_has_it(shown: dict[Axis, Axis], gate: Gate, values: Floats) -> list[Gate]:
    """On the workspace's scales, and on no more than two axes at a time."""
    shape = gate.shape
    if not shown.keys() >= set(gate.axes) or (
        isinstance(shape, Ellipsoid) and not has_outline(shape)
    ):
        return []
    scales = [shown[axis].scale for axis in gate.axes]
    gate = redrawn(gate, scales, values)
    if isinstance(gate.shape, Polygon) and any(isinstance(scale, Biex) for scale in scales):
        # FlowJo moves a corner that lies off a biex axis onto its end, which would turn the edges.
        ends = tuple((0.0, 1.0) if isinstance(s, Biex) else (None, None) for s in scales)
        gate = redrawn(msgspec.structs.replace(gate, bounds=ends), scales, values)
    if not isinstance(shape := gate.shape, Rectangle) or shape.dimensions <= 2:
        return [gate]
    pairs = (slice(at, at + 2) for at in range(0, shape.dimensions, 2))
    parts = [Gate(gate.axes[at], Rectangle(shape.low[at], shape.high[at])) for at in pairs]
    return parts if gate.inside else []
