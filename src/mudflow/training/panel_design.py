"""Choosing a model's channels, scales and compensation from its study."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from mudflow.core.channels import Channel, Role, name_key
from mudflow.core.errors import ChannelError, InputError
from mudflow.core.sample import Sample, Spillover
from mudflow.core.text import listed
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Gate, dependencies_of
from mudflow.preprocess.auto_scale import choose_scales, stated_scale
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.compensation import (
    Compensation,
    CompensationRule,
    Precedent,
    chosen_matrix,
)
from mudflow.preprocess.matching import channels_called, find_channel, mismatch
from mudflow.preprocess.panel import Prepared, detectors_of, unmixed_channels
from mudflow.preprocess.scales import Linear, Scale
from mudflow.study.sources import group_names
from mudflow.study.study import Study, StudySample

_NEVER_FEATURES = (Role.TIME, Role.BOOKKEEPING)


def gated_channels(study: Study) -> tuple[list[Channel], list[Axis]]:
    """The study's channels, and the axes that its populations are told apart on."""
    design = PanelDesign(study)
    design.learning_features(list(study.tree))
    return design.channels, design.gated_axes


class PanelDesign:
    """Collects the gated axes as a plan asks for them."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.gated_axes: list[Axis] = []
        self._judged: dict[tuple[Channel, ...], dict[str, Scale]] = {}
        self._matrices = [self._matrix(each) for each in study.samples]
        self._matched = [
            {study.channels_of(each)[own.detector].detector: own for own in study.offered(each)}
            for each in study.samples
        ]
        shared = (
            study.channels_of(each)[own.detector]
            for each, matrix in zip(study.samples, self._matrices, strict=True)
            for own in unmixed_channels(each.sample, matrix)
        )
        self.channels = list(dict.fromkeys(shared))

    def features(self, axes: Iterable[Axis]) -> tuple[int, ...]:
        """The place of each axis in the panel, without repeats."""
        own = dict.fromkeys(map(self._canonical, axes))
        self.gated_axes += [axis for axis in own if axis not in self.gated_axes]
        return tuple(map(self.gated_axes.index, own))

    def are_features(self, axes: Iterable[Axis]) -> bool:
        return all(
            self.study.role(axis) not in _NEVER_FEATURES
            and self._canonical(axis) in self.gated_axes
            for axis in axes
        )

    def learning_features(self, paths: Sequence[PopulationPath]) -> tuple[int, ...]:
        """What a classifier sees: `--channels`, else the gates' axes, else every usable channel."""
        if self.study.choices.channels:
            return self.features(map(self._axis, self._chosen_channels()))
        drawn = [axis for path in paths for axis in self._drawn_axes(path)]
        axes = [axis for axis in drawn if axis and self.study.role(axis) not in _NEVER_FEATURES]
        if not axes or not all(drawn):
            axes += map(self._axis, self._default_channels())
        distinct: dict[object, Axis] = {}
        for axis in map(self._canonical, axes):
            # Gating-ML leaves a gate's axes untransformed if its edges are straight anyway.
            if axis.scale == Linear() and not axis.ratio and self._channel(axis.detector).stained:
                axis = replace(axis, scale=self._automatic_scale(axis.detector))
            distinct.setdefault(replace(axis, scale=Linear()), axis)
        return self.features(distinct.values())

    def finish(self) -> tuple[tuple[Channel, ...], tuple[Axis, ...], list[Prepared]]:
        """The panel's channels and axes, and each training sample matched to them."""
        used = detectors_of(tuple(self.gated_axes))
        channels = tuple(c for c in self.channels if c.stained or c.use or c.detector in used)
        known = {channel.detector: channel for channel in channels}
        others = [
            self._axis(channel)
            for channel in channels
            if channel.described and channel.detector not in used
            if all(channel.detector in matched for matched in self._matched)
        ]
        prepared = []
        for each, matched, matrix in zip(
            self.study.samples, self._matched, self._matrices, strict=True
        ):
            self._check_panels(each, matched)
            own = {detector: matched[detector] for detector in known if detector in matched}
            absent = tuple(c for c in channels if c.detector in used - own.keys())
            prepared.append(
                Prepared(each.sample, own, Compensation(matrix, "training"), known, absent=absent)
            )
        return channels, (*self.gated_axes, *others), prepared

    def compensation_rule(self) -> CompensationRule:
        precedents = [
            Precedent(each.sample.spillover or each.sample.withheld_spillover, matrix)
            for each, matrix in zip(self.study.samples, self._matrices, strict=True)
        ]
        ready = [each.sample.was_compensated for each in self.study.samples]
        again = any(done and each.used for done, each in zip(ready, precedents, strict=True))
        # Gates on such values name no compensated channel, so a raw file must not pass for one.
        drawn = self.study.has_gates and not all(ready)
        stated = drawn or self.study.choices.compensation or self._compensated
        return CompensationRule.learn(precedents, bool(stated), again=again)

    def _matrix(self, each: StudySample) -> Spillover | None:
        if each.gating:
            gates = (gate for gate in each.gating.definitions.values() if isinstance(gate, Gate))
            # FlowJo attaches a file's matrix unasked. Only a gate shows that the lab used it.
            unused = not any(axis.compensated for gate in gates for axis in gate.axes)
            spent = each.sample.was_compensated and unused and not self.study.choices.compensation
            return None if spent else each.gating.spillover
        return chosen_matrix(each.sample, self.study.choices.compensation)

    @cached_property
    def _compensated(self) -> set[str]:
        found = set()
        for matched, matrix in zip(self._matched, self._matrices, strict=True):
            dyes = set(map(name_key, matrix.dyes if matrix else ()))
            found |= {
                name_key(detector)
                for detector, own in matched.items()
                if own.compensated or name_key(own.detector) in dyes
            }
        return found

    def _channel(self, name: str) -> Channel:
        """A raw detector of a spectral file is offered only once a gate is drawn on it."""
        for channels in (self.channels, *(each.sample.channels for each in self.study.samples)):
            if found := channels_called(name, channels):
                self.channels += [] if found[0] in self.channels else found[:1]
                return found[0]
        return find_channel(name, self.channels, "The study")

    def _canonical(self, axis: Axis) -> Axis:
        ratio = axis.ratio
        in_a_matrix = name_key(axis.detector) in self._compensated or bool(axis.matrix or ratio)
        return replace(
            axis,
            detector=self._channel(axis.detector).detector,
            compensated=axis.compensated and in_a_matrix,
            ratio=ratio and replace(ratio, denominator=self._channel(ratio.denominator).detector),
        )

    def _axis(self, channel: Channel) -> Axis:
        """A channel that no gate uses, on the panel file's scale or else the workspace's."""
        key = name_key(channel.detector), name_key(channel.detector) in self._compensated
        scale = self._stated_scales.get(channel.detector) or self._workspace_scales.get(key)
        return Axis(channel.detector, key[1], scale or self._automatic_scale(channel.detector))

    @cached_property
    def _stated_scales(self) -> dict[str, Scale]:
        scales = {}
        for detector, row in self.study.choices.panel.by_detector(self.channels).items():
            if row.scale and (owner := self._owner(detector)):
                scales[detector] = stated_scale(row, self._samples_with([owner[1]]), owner[1])
        return scales

    def _owner(self, detector: str) -> tuple[Sample, str] | None:
        """The first sample that has one of the study's channels in its file, and its name there."""
        for each, matched in zip(self.study.samples, self._matched, strict=True):
            if matched.get(detector) in each.sample.channels:
                return each.sample, matched[detector].detector
        return None

    def _samples_with(self, detectors: Iterable[str]) -> list[Sample]:
        wanted, samples = set(detectors), (each.sample for each in self.study.samples)
        return [each for each in samples if wanted <= {c.detector for c in each.channels}]

    @cached_property
    def _workspace_scales(self) -> dict[tuple[str, bool], Scale]:
        return {
            (name_key(names.get(name_key(detector), detector)), compensated): scale
            for each in reversed(self.study.samples)
            for names in [self.study.shared_names(each)]
            for (detector, compensated), scale in (
                each.gating.scales if each.gating else {}
            ).items()
            # Nobody looked at an ungated stain that is still on FlowJo's default linear axis.
            if not isinstance(scale, Linear)
        }

    def _automatic_scale(self, detector: str) -> Scale:
        if detector in self._stated_scales:
            return self._stated_scales[detector]
        owner = self._owner(detector)
        return self._scales_like(owner[0].channels).get(owner[1], Linear()) if owner else Linear()

    def _scales_like(self, channels: tuple[Channel, ...]) -> dict[str, Scale]:
        """Scales are judged with all of a sample's channels in view."""
        if channels not in self._judged:
            detectors = [c.detector for c in channels if c.role not in _NEVER_FEATURES]
            alike = self._samples_with(detectors)
            scales = choose_scales(alike, detectors, self.study.choices.scale)
            self._judged[channels] = dict(zip(detectors, scales, strict=True))
        return self._judged[channels]

    def _drawn_axes(self, path: PopulationPath) -> list[Axis | None]:
        """The axes of the gates that set a population apart within its parent. None: undrawn."""
        shared = {path[:depth] for depth in range(len(path))}
        pending, axes = [self.study.flattened.get(path, path)], list[Axis | None]()
        for node in pending:
            definition = self.study.definitions.get(node)
            if isinstance(definition, Gate):
                labels = any(self.study.role(axis) == Role.BOOKKEEPING for axis in definition.axes)
                axes += [None] if labels else definition.axes
            elif definition is None:
                axes.append(None)
            needs = dependencies_of(node, definition)
            pending += [need for need in needs if need not in shared and need not in pending]
        return axes

    def _chosen_channels(self) -> list[Channel]:
        names = self.study.choices.channels
        chosen = [find_channel(name, self.channels, "--channels: the study") for name in names]
        if timed := [channel.title for channel in chosen if channel.role == Role.TIME]:
            raise InputError(
                f"--channels: {listed(timed)} is a time, and says nothing about a cell."
            )
        return chosen

    def _default_channels(self) -> list[Channel]:
        excluded = self.study.choices.excluded
        dropped = [c for name in excluded for c in channels_called(name, self.channels)]
        usable = [c for c in self.channels if c.defines_types and c not in dropped]
        if not usable:
            source = self.study.samples[0].sample.source
            raise InputError(f"{source} has no channel to learn from. Name some with --channels.")
        return usable

    def _check_panels(self, each: StudySample, matched: Mapping[str, Channel]) -> None:
        """A sample may lack a stain that gates use. It may not lack one that all its labels are
        learned from, nor have its own gate drawn on another marker in that stain's place."""
        used = detectors_of(tuple(self.gated_axes))
        required = [channel for channel in self.channels if channel.detector in used]
        absent = [channel for channel in required if channel.detector not in matched]
        if each.gating and not self.study.choices.channels:
            own = each.gating.definitions
            in_its_place = {
                name_key(axis.detector)
                for path in self.study.lacking(each)
                for axis in getattr(own.get(path), "axes", ())
            } & {name_key(channel.detector) for channel in each.sample.channels}
            absent = [channel for channel in absent if name_key(channel.detector) in in_its_place]
        if absent:
            offered, groups = (
                self.study.offered(each),
                group_names(s.source for s in self.study.samples),
            )
            error = mismatch(absent, required, offered, each.sample.source, "the other samples")
            advice = (
                f"The workspace mixes panels. Train on one with --group: {listed(groups, 20)}."
                if groups
                else "Otherwise leave the file out with --exclude, or choose with --channels."
            )
            raise ChannelError(f"{error}\n{advice}")
