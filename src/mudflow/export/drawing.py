"""A result as gates: its own where it has them, and fitted ones for every other population."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.channels import Role
from mudflow.core.f1 import f1_score
from mudflow.core.tables import Cell
from mudflow.core.text import listed, unused_name
from mudflow.core.tree import ROOT, PopulationPath, path_text
from mudflow.export.contract import Export
from mudflow.export.scheme import GatingScheme
from mudflow.gates.fitting import fit_outlines
from mudflow.gates.gating import Boolean, Definition, Gate, Operand
from mudflow.gates.shapes import Rectangle
from mudflow.gates.values import AxisValues
from mudflow.model.result import Result
from mudflow.predict.steps import Combined, Timed, decided_by
from mudflow.preprocess.axes import Axis

_COUNTS = ("in_both", "count", "polygon_count")
_GOOD_F1 = 0.95

Showing = Callable[[Sequence[Axis]], dict[Axis, Axis]]
"""Each of some axes that a format can hold, on the scale that it has there."""
Redrawing = Callable[[Gate, Floats], list[Gate]]
"""Gates that together select the same of these unscaled events. None of them, if it cannot."""


def drawn_tree(result: Result) -> dict[PopulationPath, PopulationPath]:
    """Where each available population goes: under the gate of `drop_unsteady`, if there is one."""
    top = result.model.steady_path if result.model and result.steady_gate else ROOT
    own, drawn = (
        [p for p in r.tree if p in r.membership.masks] for r in (result, result.as_drawn())
    )
    paths = {path: (*top, *place) for path, place in zip(own, drawn, strict=True)}
    return {top: top, **paths} if top else paths


def _events_of(result: Result, path: PopulationPath) -> Mask:
    return result.membership.masks[path] if path in result.tree else result.analysed


class Drawing:
    """One sample's gates. `placed` says where each available population goes."""

    def __init__(
        self,
        scheme: GatingScheme,
        result: Result,
        placed: Mapping[PopulationPath, PopulationPath],
        values: AxisValues,
        showing: Showing,
        redrawing: Redrawing,
    ) -> None:
        self._result, self._placed, self._values = result, placed, values
        self._showing, self._redrawing = showing, redrawing
        self._steps = {path: step for step in scheme.steps for path in decided_by(step)}
        own = showing(scheme.own_axes(result))
        self._shown = own or showing([Axis(result.sample.channels[0].detector)])

    def definitions(self) -> dict[PopulationPath, Definition]:
        result, definitions = self._result, dict[PopulationPath, Definition]()
        masks = {ROOT: np.ones(result.sample.event_count, bool)}
        self._values.load([axis for gate in result.gates.values() for axis in gate.axes])
        for path, place in self._placed.items():
            parent, wanted = masks[place[:-1]], _events_of(result, path)
            masks[place], step = parent & wanted, self._steps.get(path)
            gates: list[Gate] = []
            if gate := result.gates.get(path):
                gates = self._redrawing(gate, self._values.unscaled(gate.axes, parent))
            elif isinstance(step, Combined):
                operands = step.boolean.operands
                parts = tuple(Operand(self._placed[each.path], each.negated) for each in operands)
                definitions[place] = Boolean(step.boolean.operator, parts)
                continue
            elif isinstance(step, Timed) and np.array_equal(masks[place], parent):
                gates = [self._open_gate()]
            if not gates:
                gates, masks[place] = self._fitted(path, parent, wanted)
            if len(gates) == 1:
                definitions[place] = gates[0]
            else:
                each = dict(zip(self._part_paths(place), gates, strict=False))
                definitions |= each | {place: Boolean("and", tuple(map(Operand, each)))}
        return definitions

    def _open_gate(self) -> Gate:
        clocks = [Axis(c.detector) for c in self._result.sample.channels if c.role == Role.TIME]
        axis = next(iter((self._showing(clocks) or self._shown).values()))
        return Gate((axis,), Rectangle((None,), (None,)))

    def _fitted(self, path: PopulationPath, parent: Mask, wanted: Mask) -> tuple[list[Gate], Mask]:
        drawn = self._showing(self._result.plot_axes.get(path, ())) or self._shown
        axes = list(dict.fromkeys(drawn.values()))
        points, gates = self._values.scaled(axes), []
        for outline in fit_outlines(points, parent, wanted):
            parent = parent & outline.contains(points)
            gates.append(
                Gate(tuple(axes[row] for row in outline.rows), outline.shape, outline.inside)
            )
        return gates, parent

    def _part_paths(self, place: PopulationPath) -> Iterator[PopulationPath]:
        taken = {path[-1].casefold() for path in self._placed.values()}
        for number in count(1):
            yield (*place[:-1], unused_name(f"{place[-1]}, gate {number}", taken))


class GateExport(Export):
    """Says in `agreement.csv` how well the gates that it wrote recount each population."""

    table = "agreement"
    nests = False  # `drawn_tree` does it, so that a Boolean gate still finds its parts

    def compare(self, result: Result, recounted: Mapping[PopulationPath, Mask]) -> None:
        rows = self.ledger.rows[result.name] = []
        for path, found in recounted.items():
            wanted = _events_of(result, path)
            counts = [int(np.count_nonzero(mask)) for mask in (found & wanted, wanted, found)]
            cells: list[Cell] = [
                result.name,
                path_text(path),
                *counts,
                f1_score(*counts, empty=1.0),
            ]
            row = dict(zip(("sample", "population", *_COUNTS, "f1"), cells, strict=True))
            rows.append({**row, **result.sign_off})

    def write_shared(self) -> list[Path]:
        written = super().write_shared()
        totals: dict[str, Floats] = defaultdict(lambda: np.zeros(len(_COUNTS)))
        for row in self.ledger.table():
            totals[str(row["population"])] += np.array([row[name] for name in _COUNTS], float)
        self.agreement = {name: f1_score(*counts, empty=1.0) for name, counts in totals.items()}
        scores = sorted((f1, name) for name, f1 in self.agreement.items())
        if scores and round(scores[0][0], 3) < 1:
            poor = listed(f"{name} ({f1:.2f})" for f1, name in scores if f1 < _GOOD_F1)
            self.notes.append(
                f"The gates agree with the automatic populations at F1 {scores[0][0]:.3f} to "
                f"{scores[-1][0]:.3f}."
                + (f" Below {_GOOD_F1}: {poor}." if poor else "")
                + f" See {written[-1]}."
            )
        return written
