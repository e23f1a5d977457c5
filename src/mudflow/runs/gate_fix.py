"""Carrying a gate that was set in one sample over to others, with a look at the counts first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from msgspec.structs import replace

from mudflow.core.arrays import Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.tree import PopulationPath, path_text
from mudflow.gates.gating import Gate
from mudflow.model.gates import PopulationName
from mudflow.model.placers import placer_for
from mudflow.model.result import Result
from mudflow.placement.handles import on_axes
from mudflow.placement.learning import MOST_EXAMPLES, GatedEvents, example_of, with_examples
from mudflow.placement.placer import Placer, Placing
from mudflow.predict.steps import Drawn
from mudflow.result_store.folder import read_run
from mudflow.runs.gate_settings import Shared
from mudflow.runs.result_folder import ResultFolder
from mudflow.training.examples import example_events, with_gated_examples

How = Literal["exact", "adapted", "learned"]

# The lab's own examples keep at least half of the places.
_MOST_EDITED = MOST_EXAMPLES // 2


@dataclass(frozen=True)
class Proposal:
    """The gates that one sample would get, with every population's count before and after."""

    gates: dict[PopulationPath, Gate]
    before: dict[PopulationPath, int]
    after: dict[PopulationPath, int]


class GateFix:
    """The gates of `populations` as they lie in `sample`, ready for a folder's other samples.

    `how` is "exact" for the same coordinates, "adapted" to move them with each sample's own
    cells, and "learned" to place them again from the lab's examples and all edits of these gates.
    """

    def __init__(
        self,
        results: ResultFolder,
        sample: str,
        populations: str | Iterable[PopulationName],
        how: How = "adapted",
    ) -> None:
        if how not in get_args(How):
            raise InputError(f"A fix is 'exact', 'adapted' or 'learned', not {how!r}.")
        self.results, self.sample, self.how, self._model = results, sample, how, results.model
        names = [populations] if isinstance(populations, str) else populations
        self.paths = [self._model.settable(name) for name in names]
        self._example = results.result(sample)
        if lacking := [path for path in self.paths if path not in self._example.gates]:
            raise InputError(f"{sample} has no gate for {path_text(lacking[0])}. Set one first.")

    @property
    def open_samples(self) -> list[str]:
        """Those that nobody has approved, and in which nobody has set one of these gates."""
        edited = set(self._edited())
        return [
            name
            for name in self.results.records
            if name != self.sample and name not in edited
            if not (approval := self.results.approval(name)) or approval.stale
        ]

    def proposal(self, sample: str) -> Proposal:
        """Nothing is changed."""
        result, adapt = self.results.result(sample), Shared.of(read_run(self.results.folder)).adapt
        if lacking := [p for p in self.paths if p in result.membership.unavailable]:
            raise InputError(result.membership.unavailable[lacking[0]])
        gates = self._copied(result) if self.how == "exact" else self._placed(result)
        changed = result.with_gates(dict(gates.items()), adapt=adapt)
        return Proposal(
            {path: changed.gates[path] for path in gates}, result.counts, changed.counts
        )

    def apply(self, samples: Iterable[str] | None = None, *, reviewer: str = "") -> None:
        """By default to `open_samples`. In each it is one edit, which `undo` takes back."""
        names = self.open_samples if samples is None else list(samples)
        proposed = {name: self.proposal(name).gates for name in names}
        try:
            with self.results.deferring_tables():
                for name, gates in proposed.items():
                    self.results.set_gates(name, dict(gates.items()), reviewer=reviewer)
        finally:
            self.results.renew_tables()

    def _copied(self, result: Result) -> dict[PopulationPath, Gate]:
        """Samples can have other names for the model's channels."""
        ours, theirs = self._example.prepared, result.prepared
        names = {
            ours.matched[detector].detector: channel.detector
            for detector, channel in theirs.matched.items()
            if detector in ours.matched
        }

        def renamed(gate: Gate) -> Gate:
            axes = (replace(a, detector=names.get(a.detector, a.detector)) for a in gate.axes)
            return replace(gate, axes=tuple(axes))

        return {path: renamed(self._example.gates[path]) for path in self.paths}

    def _placed(self, result: Result) -> dict[PopulationPath, Gate]:
        placer, axes = self._placer, self._model.panel.axes
        events, values = example_events(result.prepared, self._model.panel, 0)
        absent = [at for at in range(len(values)) if not result.prepared.has(axes[at])]
        placing, gates = Placing(placer, values, absent), dict[PopulationPath, Gate]()
        for path in self.paths:
            if path not in gates:
                plot = placer.plot_of[path]
                placed = placing.place(plot, _within(result, path[:-1], events))
                for each in plot.gates:
                    own = tuple(result.prepared.own_axis(axes[at]) for at in each.features)
                    gates[each.path] = replace(placed[each.path].gate, axes=own)
        return {path: gates[path] for path in self.paths}

    @cached_property
    def _placer(self) -> Placer:
        model, names = self._model, [self.sample]
        if self.how == "learned":
            names[:0] = [name for name in self._edited() if name != self.sample][:_MOST_EDITED]
        examples = map(self.results.result, names)
        drawn = [self._drawn(path) for path in self.paths]
        usual = model.sequence.placer.plot_of if model.sequence.placer else {}
        if self.how == "learned" and all(
            each.path in usual and set(usual[each.path].features) == set(each.features)
            for each in drawn
        ):
            grown = with_gated_examples(model, ((each, self.paths) for each in examples))
            assert grown.sequence.placer is not None
            return grown.sequence.placer
        empty = placer_for(drawn, model.panel, model.reference, {})
        placer = with_examples(empty, (example_of(empty, self._gated(e, drawn)) for e in examples))
        if lacking := [path for path in self.paths if path not in placer.plot_of]:
            raise _only_exactly(lacking[0])
        return placer

    def _drawn(self, path: PopulationPath) -> Drawn:
        gate, prepared = self._example.gates[path], self._example.prepared
        own = [prepared.own_axis(axis) for axis in self._model.panel.gated_axes]
        if not set(gate.axes) <= set(own):
            raise _only_exactly(path)
        return Drawn(path, gate, tuple(map(own.index, gate.axes)))

    def _gated(self, result: Result, drawn: list[Drawn]) -> GatedEvents:
        panel, prepared = self._model.panel, result.prepared
        events, values = example_events(prepared, panel, 0)
        shapes = {
            step.path: shape
            for step in drawn
            if (gate := result.gates.get(step.path))
            if (shape := on_axes(gate, [prepared.own_axis(panel.axes[f]) for f in step.features]))
        }
        return GatedEvents(values, shapes, lambda path: _within(result, path, events))

    def _edited(self) -> Iterator[str]:
        for name, record in self.results.records.items():
            touched = {path for path, each in record.placements if each.source != "placed"}
            touched |= {each.population for each in record.edits if not each.gates}
            if touched.intersection(self.paths):
                yield name


def _within(result: Result, path: PopulationPath, events: Integers) -> Mask:
    """A gate that was skipped, for want of a stain, lets all of its parent's events through."""
    while path and path not in result.packed:
        path = path[:-1]
    return result.packed.at(path, events) if path else result.analysed[events]


def _only_exactly(path: PopulationPath) -> InputError:
    return InputError(
        f"The model does not place gates on the axes of {path[-1]}, so it can only be copied "
        "exactly."
    )
