"""Workspaces with ordinary gates fitted to the automatic populations: adjustable, not exact."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.f1 import f1_score
from mudflow.core.parallel import tiles
from mudflow.core.tables import Cell
from mudflow.core.text import listed, unused_name
from mudflow.core.tree import ROOT, PopulationPath, path_text
from mudflow.export.flowjo_workspaces import WorkspaceExport, automatic_paths
from mudflow.export.scheme import GatingScheme
from mudflow.formats.flowjo.write_sample import SampleEditor
from mudflow.gates.apply import apply_gating
from mudflow.gates.fitting import fit_outlines
from mudflow.gates.gating import Boolean, Definition, Gate, Gating, Operand
from mudflow.gates.shapes import Rectangle
from mudflow.model.result import Result
from mudflow.predict.steps import Combined, Drawn, Timed, decided_by
from mudflow.preprocess.axes import Axis, Projection

_COUNTS = ("in_both", "count", "polygon_count")
_GOOD_F1 = 0.95
_FAR_BELOW = -1e9


class PolygonWorkspace(WorkspaceExport):
    table = "agreement"

    def add(self, result: Result) -> list[Path]:
        editor, copies = self.place_original(result)
        placed, earlier = automatic_paths(result, editor), editor.top_level_names
        editor.add_gating(Gating(_Drawing(self.scheme, result, editor, placed).definitions()))
        # Read back what was written, so that the counts are those of the file's own numbers.
        written = editor.read_gating()
        tops = editor.top_level_names - earlier
        own = {path: gate for path, gate in written.definitions.items() if path[0] in tops}
        masks = apply_gating(editor.sample, replace(written, definitions=own)).masks
        editor.set_counts({path: int(np.count_nonzero(mask)) for path, mask in masks.items()})
        rows = self.ledger.rows[result.name] = []
        for path, place in placed.items():
            if place in masks:
                found, wanted = masks[place], result.membership.masks[path]
                counts = [int(np.count_nonzero(mask)) for mask in (found & wanted, wanted, found)]
                cells: list[Cell] = [
                    result.name,
                    path_text(path),
                    *counts,
                    f1_score(*counts, empty=1.0),
                ]
                rows.append(dict(zip(("sample", "population", *_COUNTS, "f1"), cells, strict=True)))
        return copies

    def finish(self) -> list[Path]:
        written = super().finish()
        totals: dict[str, Floats] = defaultdict(lambda: np.zeros(len(_COUNTS)))
        for row in self.ledger.table():
            totals[str(row["population"])] += np.array([row[name] for name in _COUNTS], float)
        if not totals:
            return written
        self.agreement = {name: f1_score(*counts, empty=1.0) for name, counts in totals.items()}
        scores = sorted((f1, name) for name, f1 in self.agreement.items())
        poor = listed(f"{name} ({f1:.2f})" for f1, name in scores if f1 < _GOOD_F1)
        self.notes.append(
            f"The polygons agree with the automatic populations at F1 {scores[0][0]:.3f} to "
            f"{scores[-1][0]:.3f}."
            + (f" Below {_GOOD_F1}: {poor}." if poor else "")
            + f" See {written[-1]}."
        )
        return written


class _Drawing:
    """One sample's gates, fitted on the scales and compensation that its workspace shows."""

    def __init__(
        self,
        scheme: GatingScheme,
        result: Result,
        editor: SampleEditor,
        placed: dict[PopulationPath, PopulationPath],
    ) -> None:
        self.result, self.editor, self.placed = result, editor, placed
        self.steps = {path: step for step in scheme.steps for path in decided_by(step)}
        self.model_axes = list(map(result.prepared.own_axis, scheme.axes))
        shown = editor.shown_axes([axis for axis in self.model_axes if not axis.ratio])
        self.shown = shown or editor.shown_axes([Axis(editor.sample.channels[0].detector)])
        self.axes = list(dict.fromkeys(self.shown.values()))
        sample = editor.sample
        projection = Projection(sample, self.axes, editor.read_gating().spillover)
        self.points = np.empty((len(self.axes), sample.event_count), np.float32)
        for tile in tiles(sample.event_count):
            self.points[:, tile] = projection.scaled(sample.read_rows(tile.start, tile.stop))
        self.masks = {ROOT: np.ones(sample.event_count, bool)}

    def definitions(self) -> dict[PopulationPath, Definition]:
        definitions: dict[PopulationPath, Definition] = {}
        for path, place in self.placed.items():
            parent, wanted = self.masks[path[:-1]], self.result.membership.masks[path]
            if (known := self._without_fitting(path)) is not None:
                definitions[place], self.masks[path] = known, parent & wanted
                continue
            drawn = [self.shown[a] for a in self.result.plot_axes.get(path, ()) if a in self.shown]
            axes = list(dict.fromkeys(drawn)) or self.axes
            points = self.points[[self.axes.index(axis) for axis in axes]]
            gates = []
            for outline in fit_outlines(points, parent, wanted):
                parent = parent & outline.contains(points)
                on = tuple(axes[row] for row in outline.rows)
                gates.append(Gate(on, outline.shape, outline.inside))
            self.masks[path] = parent
            if len(gates) == 1:
                definitions[place] = gates[0]
            else:
                parts = dict(zip(self._part_paths(place), gates, strict=False))
                definitions |= parts | {place: Boolean("and", tuple(map(Operand, parts)))}
        return definitions

    def _without_fitting(self, path: PopulationPath) -> Definition | None:
        match self.steps.get(path):
            case Timed():
                clock = Axis(self.editor.clock() or self.axes[0].detector)
                return Gate(
                    (clock,), Rectangle((0.0 if self.editor.clock() else _FAR_BELOW,), (None,))
                )
            case Combined(boolean=boolean):
                parts = (Operand(self.placed[part.path], part.negated) for part in boolean.operands)
                return Boolean(boolean.operator, tuple(parts))
            case Drawn(gate=gate, features=features) if len(features) <= 2:
                axes = tuple(self.model_axes[at] for at in features)
                if all(axis in self.shown for axis in axes):
                    return msgspec.structs.replace(gate, axes=axes)
        return None

    def _part_paths(self, place: PopulationPath) -> Iterator[PopulationPath]:
        taken = {path[-1].casefold() for path in self.placed.values()}
        for number in count(1):
            yield (*place[:-1], unused_name(f"{place[-1]}, gate {number}", taken))
