"""Gates that are being drawn from nothing, on a few tubes. Each change gives a new draft."""

from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from mudflow.core.channels import Channel
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample, Spillover
from mudflow.core.tree import PopulationPath, PopulationTree, Renaming, check_new_path, path_text
from mudflow.gates.gating import Definition, Gate, Gating, renamed_definition
from mudflow.placement.handles import on_axes
from mudflow.preprocess.auto_scale import stated_scale
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.channel_sheet import ChannelRow
from mudflow.preprocess.compensation import chosen_matrix
from mudflow.preprocess.scales import Arcsinh, Logicle, Scale


class DraftChannel(msgspec.Struct, frozen=True):
    marker: str
    stained: bool
    axis: Axis

    @property
    def title(self) -> str:
        return Channel(self.axis.detector, self.axis.detector, self.marker).title

    @property
    def kind(self) -> str:
        return str(self.axis.scale.__struct_config__.tag)

    @property
    def width(self) -> float | None:
        """How much of the axis is linear: a logicle's W, or an arcsinh's cofactor."""
        scale = self.axis.scale
        if isinstance(scale, Arcsinh):
            return scale.cofactor
        return scale.width if isinstance(scale, Logicle) else None


class DraftGate(msgspec.Struct, frozen=True):
    """A tube has its `own` gate, or else the `usual` one, which is that of `drawn_on`."""

    path: PopulationPath
    usual: Definition
    drawn_on: str
    own: dict[str, Definition] = {}


class Draft(msgspec.Struct, frozen=True):
    """One state. `tubes` has each one's file by its name, and `action` what led to this state."""

    action: str
    tubes: dict[str, str]
    channels: tuple[DraftChannel, ...]
    compensation: Literal["acquisition", "none"] | Spillover = "acquisition"
    gates: tuple[DraftGate, ...] = ()

    @property
    def tree(self) -> PopulationTree:
        return PopulationTree(each.path for each in self.gates)

    def matrix(self, sample: Sample) -> Spillover | None:
        own = self.compensation == "acquisition"
        return chosen_matrix(sample, None if own else self.compensation)

    def gating(self, tube: str, sample: Sample) -> Gating:
        definitions = {each.path: each.own.get(tube, each.usual) for each in self.gates}
        return Gating({path: definitions[path] for path in self.tree}, self.matrix(sample))

    def with_added(self, tube: str, gates: Mapping[PopulationPath, Gate]) -> "Draft":
        for path in gates:
            check_new_path(path, self.tree)
        added = (DraftGate(path, gate, tube) for path, gate in gates.items())
        return replace(self, action=f"Added {_names(gates)}", gates=(*self.gates, *added))

    def with_gates(self, tube: str, gates: Mapping[PopulationPath, Gate | None]) -> "Draft":
        """None gives the tube the usual gate again."""

        def changed(each: DraftGate, gate: Gate | None) -> DraftGate:
            others = {name: own for name, own in each.own.items() if name != tube}
            if gate and tube == each.drawn_on:
                return replace(each, usual=gate)
            return replace(each, own={**others, tube: gate} if gate else others)

        known = {self.tree.find(path): gate for path, gate in gates.items()}
        every = (changed(g, known[g.path]) if g.path in known else g for g in self.gates)
        return replace(self, action=f"Changed {_names(gates)} on {tube}", gates=tuple(every))

    def with_shared(self, tube: str, paths: Sequence[PopulationPath]) -> "Draft":
        """Every tube gets these gates as this one has them."""
        every = (
            DraftGate(g.path, g.own.get(tube, g.usual), tube) if g.path in paths else g
            for g in self.gates
        )
        return replace(self, action=f"Used {_names(paths)} on all tubes", gates=tuple(every))

    def with_renaming(self, renaming: Renaming) -> "Draft":
        renaming.check(self.tree)
        gates = (
            DraftGate(
                path,
                renamed_definition(path, each.usual, renaming),
                each.drawn_on,
                {tube: renamed_definition(path, own, renaming) for tube, own in each.own.items()},
            )
            for each in self.gates
            if (path := renaming(each.path))
        )
        return replace(self, action=str(renaming), gates=tuple(gates))

    def with_channel(
        self, sample: Sample, detector: str, marker: str | None, kind: str, width: float | None
    ) -> "Draft":
        """Gates keep their corners' values on a new scale. What is not given stays as it is."""
        old = next((each for each in self.channels if each.axis.detector == detector), None)
        if old is None:
            raise InputError(f"These tubes have no channel {detector!r}.")
        scale = _scale(sample, old, kind, width) if kind or width is not None else old.axis.scale
        name = old.marker if marker is None else " ".join(marker.split())
        new = replace(old, marker=name, axis=replace(old.axis, scale=scale))

        def rescaled(gate: Definition) -> Definition:
            if not isinstance(gate, Gate) or old.axis not in gate.axes:
                return gate
            axes = tuple(new.axis if axis == old.axis else axis for axis in gate.axes)
            return replace(gate, axes=axes, shape=on_axes(gate, axes) or gate.shape)

        gates = (
            replace(g, usual=rescaled(g.usual), own={t: rescaled(d) for t, d in g.own.items()})
            for g in self.gates
        )
        channels = tuple(new if each == old else each for each in self.channels)
        return replace(self, action=f"Changed {detector}", channels=channels, gates=tuple(gates))

    def with_spillover(self, sample: Sample, dye: str, detector: str, percent: float) -> "Draft":
        """This tube's matrix, with one value changed, becomes that of all tubes."""
        matrix = self.editable_matrix(sample)
        if dye not in matrix.dyes or detector not in matrix.detectors or not abs(percent) <= 1e4:
            raise InputError(f"The matrix cannot have {percent:g}% of {dye} in {detector}.")
        rows = [list(row) for row in matrix.coefficients]
        rows[matrix.dyes.index(dye)][matrix.detectors.index(detector)] = percent / 100
        edited = replace(matrix, coefficients=tuple(map(tuple, rows)))
        return replace(self, action=f"Changed the spillover of {dye}", compensation=edited)

    def editable_matrix(self, sample: Sample) -> Spillover:
        stains = tuple(each.axis.detector for each in self.channels if each.stained)
        identity = tuple(tuple(float(one == other) for other in stains) for one in stains)
        return self.matrix(sample) or Spillover(stains, stains, identity)

    def with_compensation(self, choice: Literal["acquisition", "none"] | Spillover) -> "Draft":
        return replace(self, action="Changed the matrix", compensation=choice)

    def without_tube(self, tube: str) -> "Draft":
        if not (tubes := {name: file for name, file in self.tubes.items() if name != tube}):
            raise InputError("Gates need a tube to be drawn on. Add another first.")
        heir = next(iter(tubes))
        gates = (
            replace(g, drawn_on=heir, usual=g.own.get(heir, g.usual), own=_without(g.own, heir))
            if g.drawn_on == tube
            else replace(g, own=_without(g.own, tube))
            for g in self.gates
        )
        return replace(self, action=f"Removed {tube}", tubes=tubes, gates=tuple(gates))


def _scale(sample: Sample, channel: DraftChannel, kind: str, width: float | None) -> Scale:
    detector, scale = channel.axis.detector, channel.axis.scale
    try:
        if isinstance(scale, Logicle) and not kind:
            return replace(scale, width=width)
        if (kind or channel.kind) not in ("linear", "log", "logicle", "arcsinh") or width == 0:
            raise ValueError
        row = ChannelRow(detector, scale=kind or channel.kind, cofactor=width)
        return stated_scale(row, [sample], detector)
    except ValueError:
        raise InputError(
            f"{detector} cannot have that scale. A logicle's width is from 0 to about 2, and a "
            "cofactor is above 0."
        ) from None


def _names(paths: Mapping[PopulationPath, object] | Sequence[PopulationPath]) -> str:
    return ", ".join(path_text(path[-1:]) for path in paths)


def _without(own: Mapping[str, Definition], tube: str) -> dict[str, Definition]:
    return {name: each for name, each in own.items() if name != tube}
