"""Opening ungated samples on one set of channels, compensated and scaled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
from msgspec import structs

from mudflow.core.arrays import Mask
from mudflow.core.channels import Channel, Role, Use, is_forward_scatter, name_key
from mudflow.core.errors import ChannelError, InputError
from mudflow.core.membership import Membership
from mudflow.core.sample import Sample
from mudflow.core.tree import ROOT, PopulationPath, PopulationTree, path_text
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gate, Gating
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.compensation import CompensationRule, chosen_matrix
from mudflow.preprocess.matching import channels_called, find_channel, match_channels, titles
from mudflow.preprocess.panel import Panel, Prepared, unmixed_channels
from mudflow.preprocess.value_profile import ValueProfile
from mudflow.study.reading import with_gates
from mudflow.study.sources import PathLike, Source
from mudflow.study.study import ChannelChoices, Study, StudySample
from mudflow.training.panel_design import PanelDesign

Named = TypeVar("Named", Channel, Axis)

_MOST_LOOKED_AT = 8


class Opened(NamedTuple):
    """`masks` are the root's and those of the populations above it. `inside` is the root's."""

    prepared: Prepared
    masks: dict[PopulationPath, Mask]
    inside: Mask


@dataclass(frozen=True)
class Reader:
    """The first `width` of the panel's axes are clustered on. `root_axes` show the root's gates."""

    panel: Panel
    width: int
    root: PopulationPath
    root_axes: dict[PopulationPath, tuple[Axis, ...]]
    choices: ChannelChoices
    gates: PathLike | None

    @classmethod
    def of(
        cls,
        sources: Sequence[Source],
        choices: ChannelChoices,
        root: str | None,
        gates: PathLike | None,
    ) -> Self:
        """Channels and scales are judged from a few samples, spread over all of them."""
        looked_at = sources[:: -(-len(sources) // _MOST_LOOKED_AT)]
        samples = tuple(_study_sample(source, choices, gates) for source in looked_at)
        tree = PopulationTree(p for s in samples if s.gating for p in s.gating.definitions)
        if root is not None and not len(tree):
            raise InputError(
                f"--root {root} needs gates. Name a workspace among the inputs, or give --gates."
            )
        top = ROOT if root is None else tree.find(root)
        study = Study(samples, tree, choices=choices)
        new_names = _new_names(sources, choices)
        in_files = {name_key(new): old for old, new in new_names.items()}
        names = tuple(in_files.get(name_key(name), name) for name in choices.channels)
        names = names or _usual_channels(samples, choices)
        design = PanelDesign(replace(study, choices=replace(choices, channels=names)))
        width = len(design.learning_features(()))
        drawn = {
            path: design.features(gate.axes)
            for path in PopulationTree([top])
            if isinstance(gate := study.definitions.get(path), Gate)
            if not study.is_time_gate(path)
        }
        channels, axes, _ = design.finish()
        channels = tuple(_renamed(channel, new_names) for channel in channels)
        axes = tuple(_renamed(axis, new_names) for axis in axes)
        rule, unprofiled = CompensationRule("acquisition", again=False), ValueProfile(0, (), ())
        panel = Panel(channels, axes, len(design.gated_axes), rule, unprofiled)
        root_axes = {path: tuple(axes[at] for at in places) for path, places in drawn.items()}
        return cls(panel, width, top, root_axes, choices, gates)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.panel.axes[: self.width]

    @property
    def channels(self) -> tuple[Channel, ...]:
        return tuple(map(self.panel.channel_of, self.axes))

    def open(self, source: Source) -> Opened:
        each = _study_sample(source, self.choices, self.gates)
        prepared = self.panel.prepare(
            each.sample,
            channel_map=self.choices.channel_map,
            compensation=self.choices.compensation,
            own_matrix=each.gating.spillover if source.own_matrix and each.gating else None,
        )
        if prepared.absent:
            raise self.panel.mismatch(prepared)
        if self.root == ROOT:
            return Opened(prepared, {}, np.ones(each.sample.event_count, bool))
        gated = each.labelled()
        if self.root not in gated.masks:
            reason = gated.unavailable.get(self.root, "It has no such gate.")
            raise InputError(f"{source.file_name} cannot give {path_text(self.root)}. {reason}")
        masks = {path: gated.masks[path] for path in PopulationTree([self.root])}
        return Opened(prepared, masks, masks[self.root])


def _new_names(sources: Sequence[Source], choices: ChannelChoices) -> dict[str, str]:
    """The names that `--channel-map` gives to detectors, where no sample uses them yet."""
    panels = list(dict.fromkeys(s.read().channels for s in sources)) if choices.channel_map else []
    names = {}
    for needed, found in choices.channel_map.items():
        ours, theirs = (
            [channels_called(name, each) for each in panels] for name in (needed, found)
        )
        if not any(theirs):
            raise ChannelError(
                f"--channel-map: no sample has {found!r}. One has: {titles(panels[0])}."
            )
        if all(a and b and a != b for a, b in zip(ours, theirs, strict=True)):
            raise ChannelError(
                f"--channel-map: every sample has both {needed!r} and {found!r}, so nothing says "
                "which files it is for. Files are matched by their markers, if they name them."
            )
        if not any(ours):
            names[next(filter(None, theirs))[0].detector] = needed
    return names


def _renamed(named: Named, names: Mapping[str, str]) -> Named:
    return structs.replace(named, detector=names.get(named.detector, named.detector))


def _study_sample(source: Source, choices: ChannelChoices, gates: PathLike | None) -> StudySample:
    """Where a workspace leaves a file uncompensated, its gates do, but its clusters should not."""
    sample = choices.panel.applied(source.read())
    [(_, drawn)] = with_gates([replace(source, origin=sample)], gates and Path(gates), choices)
    if drawn is None:
        return StudySample(source, sample, lambda: Membership({}))
    matrix = source.own_matrix if choices.compensation is None else None
    shown = replace(drawn, spillover=matrix or chosen_matrix(sample, choices.compensation))
    return StudySample(source, sample, partial(apply_gating, sample, drawn), shown)


def _usual_channels(samples: Sequence[StudySample], choices: ChannelChoices) -> tuple[str, ...]:
    """Every stain, with one forward and one side scatter. More would outweigh the stains."""
    first, *others = (_offered(each.sample, each.gating, choices) for each in samples)
    source = samples[0].sample.source
    dropped = [find_channel(name, first, f"--exclude: {source}") for name in choices.excluded]
    # A pulse's height repeats its area.
    heights = {name_key(c.detector)[:-1] + "h" for c in first if c.detector.endswith("-A")}
    wanted = {c for c in first if c.stained and name_key(c.detector) not in heights}
    wanted.update(_one_scatter_each(first), (c for c in first if c.use == Use.TYPE))
    usual = [
        channel
        for channel in first
        if channel in wanted and channel.defines_types and channel not in dropped
    ]
    if not usual:
        raise InputError(f"{source} has no channel to cluster on. Name some with --channels.")
    for each, offered in zip(samples[1:], others, strict=True):
        matched = match_channels(usual, offered, choices.channel_map, each.sample.source)
        if missing := [channel for channel in usual if channel.detector not in matched]:
            raise ChannelError(
                f"{each.sample.source} lacks {titles(missing)}, which {source} has. Cluster one "
                "panel at a time, leave those channels or the file out with --exclude, or give "
                "the file's names for them with --channel-map."
            )
    return tuple(channel.detector for channel in usual)


def _offered(sample: Sample, gating: Gating | None, choices: ChannelChoices) -> list[Channel]:
    matrix = gating.spillover if gating else chosen_matrix(sample, choices.compensation)
    return unmixed_channels(sample, matrix)


def _one_scatter_each(channels: Sequence[Channel]) -> Iterator[Channel]:
    """The pulse's area where there is a choice."""
    scatter = [channel for channel in channels if channel.role == Role.SCATTER]
    scatter.sort(key=lambda channel: name_key(channel.detector) not in ("fsca", "ssca"))
    for forward in (True, False):
        yield from [channel for channel in scatter if is_forward_scatter(channel) == forward][:1]
