"""A Gating-ML 2.0 file of each sample's gates."""

from dataclasses import replace
from pathlib import Path

import msgspec

from mudflow.export.drawing import Drawing, GateExport, drawn_tree
from mudflow.formats.flowjo.parameters import timestep_of
from mudflow.formats.gatingml import read_gatingml
from mudflow.formats.gatingml_write import write_gatingml
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Definition, Gate, Gating
from mudflow.gates.values import AxisValues
from mudflow.model.result import Result
from mudflow.preprocess.scales import in_units


class GatingMLFiles(GateExport):
    def write_sample(self, result: Result) -> list[Path]:
        placed = drawn_tree(result)
        if not placed:
            return []
        drawing = Drawing(
            self.scheme,
            result,
            placed,
            AxisValues(result.sample, result.spillover),
            lambda axes: {axis: axis for axis in axes},
            lambda gate, _: [gate],
        )
        sample, definitions = result.sample, drawing.definitions()
        if (unit := _files_time_unit(result)) != 1:
            factors = [unit if each.name.casefold() == "time" else 1 for each in sample.channels]
            rows = sample.read_rows
            sample = replace(sample, read_rows=lambda start, stop: rows(start, stop) * factors)
            definitions = {path: _retimed(each, unit) for path, each in definitions.items()}
        file = self.claim(result.name, ".xml")
        write_gatingml(file, sample, Gating(definitions, result.spillover))
        masks = apply_gating(sample, read_gatingml(file).gating_for(sample)).masks
        self.compare(result, {path: masks[at] for path, at in placed.items() if at in masks})
        return [file]


def _files_time_unit(result: Result) -> float:
    """The gates go with the file alone, which knows nothing of a time step corrected in FlowJo."""
    entry = result.source.entry
    if entry is None or "$TIMESTEP" not in entry.keywords:
        return 1.0
    return timestep_of(result.sample.keywords) / timestep_of(entry.keywords)


def _retimed(definition: Definition, unit: float) -> Definition:
    if not isinstance(definition, Gate):
        return definition
    axes = tuple(
        msgspec.structs.replace(axis, scale=in_units(axis.scale, unit))
        if axis.detector.casefold() == "time"
        else axis
        for axis in definition.axes
    )
    return msgspec.structs.replace(definition, axes=axes)
