"""A study: manually gated samples and their population tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mudflow.core.arrays import Mask
from mudflow.core.channels import Channel, Role, name_key, role_of
from mudflow.core.membership import Membership, Nested
from mudflow.core.sample import Sample, Spillover
from mudflow.core.text import counted
from mudflow.core.tree import ROOT, PopulationPath, PopulationTree, path_text
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import (
    Boolean,
    Definition,
    Gate,
    Gating,
    Operand,
    Unsupported,
    on_detectors,
)
from mudflow.gates.timing import limits_on
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.channel_sheet import ChannelSheet
from mudflow.preprocess.compensation import CompensationChoice
from mudflow.preprocess.panel import unmixed_channels
from mudflow.study.shared_channels import SharedChannels, shared_channels
from mudflow.study.sources import Source

_NOT_GATED = "The sample has no such gate."


@dataclass(frozen=True, repr=False)
class StudySample:
    """A gated sample. `gating` holds its drawn gates, if its labels came from any.

    They are on its own channels, and under the study's paths. `skipped` has the populations on
    the way to those that were left out for want of a stain.
    """

    source: Source
    sample: Sample
    labelled: Callable[[], Membership]
    gating: Gating | None = None
    skipped: tuple[PopulationPath, ...] = ()

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def info(self) -> Mapping[str, str]:
        """Its row of the sample sheet."""
        return self.source.info

    def __repr__(self) -> str:
        return f"<StudySample {self.name!r}: {self.sample.event_count:,} events>"


@dataclass(frozen=True)
class ChannelChoices:
    """What the user asked for in place of the defaults."""

    channels: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    scale: str = "auto"
    channel_map: Mapping[str, str] = field(default_factory=dict)
    compensation: CompensationChoice | None = None
    panel: ChannelSheet = field(default_factory=ChannelSheet)


@dataclass(frozen=True, repr=False)
class Study:
    """`tree` holds the populations to learn.

    In the leaf-only set-up, `flattened` gives the path that each leaf has in the lab's own tree.
    `panels` and `skippable` are what the whole study shows of its stains, which a subset keeps.
    """

    samples: tuple[StudySample, ...]
    tree: PopulationTree
    flattened: Mapping[PopulationPath, PopulationPath] = field(default_factory=dict)
    choices: ChannelChoices = ChannelChoices()
    notes: tuple[str, ...] = ()
    panels: Mapping[tuple[Channel, ...], SharedChannels] = field(default_factory=dict)
    skippable: frozenset[PopulationPath] = frozenset()

    @property
    def has_gates(self) -> bool:
        """Whether the labels come from drawn gates."""
        return any(each.gating for each in self.samples)

    def subset(self, names: Iterable[str]) -> Study:
        """The same study with only these samples."""
        wanted = set(names)
        return replace(self, samples=tuple(each for each in self.samples if each.name in wanted))

    @cached_property
    def definitions(self) -> dict[PopulationPath, Definition]:
        """Each drawn population's usual definition, on the study's channels."""
        drawn: dict[PopulationPath, list[Definition]] = {}
        for each in self.samples:
            names = self.shared_names(each)
            for path, own in each.gating.definitions.items() if each.gating else ():
                drawn.setdefault(path, []).append(on_detectors(own, names))
        usual = {path: _usual(definitions) for path, definitions in drawn.items()}
        return usual | {
            path: Boolean("and", (Operand(source),))
            for path, source in self.flattened.items()
            if path != source
        }

    def channels_of(self, each: StudySample) -> SharedChannels:
        """The study's channel for each of a sample's detectors."""
        return self._channels[tuple(self.offered(each))]

    def shared_names(self, each: StudySample) -> dict[str, str]:
        """By `name_key`, a sample's detectors that the study knows under other names."""
        pairs = self.channels_of(each).items()
        return {
            name_key(own): c.detector for own, c in pairs if name_key(own) != name_key(c.detector)
        }

    def lacking(self, each: StudySample) -> set[PopulationPath]:
        """The populations whose usual gate needs a channel that only other samples have."""
        absent = self._roles.keys() - {
            name_key(c.detector) for c in self.channels_of(each).values()
        }
        gates = self.definitions.items() if absent else ()
        return {path for path, gate in gates if absent & _detectors(gate)}

    @cached_property
    def _channels(self) -> dict[tuple[Channel, ...], SharedChannels]:
        gatings = [each.gating for each in self.samples]
        panels = [tuple(self.offered(each)) for each in self.samples]
        if self.panels.keys() >= set(panels):
            return dict(self.panels)
        found = shared_channels(panels, gatings, self.choices.channel_map)
        return dict(zip(panels, found, strict=True))

    def offered(self, each: StudySample) -> list[Channel]:
        """A sample's channels, with the dyes of a spectral matrix beside its raw detectors."""
        given = (
            self.choices.compensation if isinstance(self.choices.compensation, Spillover) else None
        )
        matrix = each.gating.spillover if each.gating else given
        return unmixed_channels(each.sample, matrix, keep_detectors=True)

    def role(self, axis: Axis) -> Role:
        """What the axis's channel measures."""
        return self._roles.get(name_key(axis.detector)) or role_of(axis.detector)

    def is_time_gate(self, path: PopulationPath) -> bool:
        """Whether this population's gate has limits in time."""
        gate = self.definitions.get(path)
        return isinstance(gate, Gate) and bool(self.time_axes(gate))

    def time_axes(self, gate: Gate) -> list[int]:
        """Which of the gate's axes are times."""
        return [at for at, axis in enumerate(gate.axes) if self.role(axis) == Role.TIME]

    def without_time(self, gate: Gate) -> Gate | None:
        """A Time gate's limits on its other axes, if it has any."""
        return limits_on(gate, set(range(len(gate.axes))) - set(self.time_axes(gate)))

    def membership(self, each: StudySample) -> Membership:
        """A sample's manual labels, with what they leave unknown, for every population.

        A Time gate is known for every event. What lies under it is not, outside its limits in time.
        """
        manual = each.labelled()
        masks, unavailable = dict(manual.masks), dict(manual.unavailable)
        if each.skipped:
            masks = Nested(masks, np.ones(each.sample.event_count, bool))
        unknown: dict[PopulationPath, Mask] = {}
        untimely = {p: self._untimely(each, masks, p) for p in masks if self.is_time_gate(p)}
        for path in PopulationTree(masks):
            above = unknown.get(path[:-1]), untimely.get(path[:-1])
            if doubts := [m for m in (*above, manual.unknown.get(path)) if m is not None]:
                unknown[path] = doubts[0] if len(doubts) == 1 else np.logical_or.reduce(doubts)
        for path in self.tree:
            source = self.flattened.get(path, path)
            if source not in masks:
                unavailable[path] = unavailable.get(source, _NOT_GATED)
                continue
            masks[path] = masks[source]
            if source in unknown:
                unknown[path] = unknown[source]
        return Membership(masks, unavailable, unknown)

    def _untimely(
        self, each: StudySample, masks: Mapping[PopulationPath, Mask], path: PopulationPath
    ) -> Mask:
        """The events that a Time gate cut for their time alone."""
        cut = ~masks[path] if path[:-1] == ROOT else masks[path[:-1]] & ~masks[path]
        gate = each.gating.definitions.get(path) if each.gating else None
        if (
            each.gating
            and isinstance(gate, Gate)
            and gate.inside
            and (rest := self.without_time(gate))
        ):
            alone = replace(each.gating, definitions={path[-1:]: rest})
            cut &= apply_gating(each.sample, alone).masks[path[-1:]]
        return cut

    @cached_property
    def _roles(self) -> dict[str, Role]:
        """A channel that is a stain in one sample is one, however blank it is in another."""
        channels = (channel for each in self._channels.values() for channel in each.values())
        return {name_key(c.detector): c.role for c in sorted(channels, key=lambda c: c.stained)}

    def _repr_html_(self) -> str:
        from mudflow.report.notebook import study_html

        return study_html(self)

    def __repr__(self) -> str:
        leaves = ", ".join(path_text(path[-1:]) for path in self.tree.leaves()[:4])
        sizes = f"{counted(len(self.samples), 'sample')}, {counted(len(self.tree), 'population')}"
        return f"<Study: {sizes} ({leaves}, ...)>"


def _usual(definitions: list[Definition]) -> Definition:
    """The commonest of those on the commonest channels. In a tie, the earliest."""
    usable = [each for each in definitions if not isinstance(each, Unsupported)] or definitions
    [(plot, _)] = Counter(map(_detectors, usable)).most_common(1)
    return Counter(each for each in usable if _detectors(each) == plot).most_common(1)[0][0]


def _detectors(definition: Definition) -> frozenset[str]:
    axes = definition.axes if isinstance(definition, Gate) else ()
    return frozenset(name_key(axis.detector) for axis in axes)
