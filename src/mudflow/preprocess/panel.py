"""A model's preprocessing: its channels, their scales, and how files are compensated."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from mudflow.core.channels import Channel, name_key
from mudflow.core.errors import ChannelError
from mudflow.core.sample import Sample, Spillover
from mudflow.preprocess.axes import ABSENT, Axis, Projection
from mudflow.preprocess.channel_sheet import ChannelSheet
from mudflow.preprocess.compensation import Compensation, CompensationChoice, CompensationRule
from mudflow.preprocess.markers import antigen
from mudflow.preprocess.matching import distinct_channels, match_channels, mismatch
from mudflow.preprocess.value_profile import Shape, ValueProfile


class Panel(msgspec.Struct, frozen=True):
    """The first `gated_count` axes are classified on. The others are the remaining stains."""

    channels: tuple[Channel, ...]
    axes: tuple[Axis, ...]
    gated_count: int
    compensation: CompensationRule
    profile: ValueProfile

    def __post_init__(self) -> None:
        known = {channel.detector for channel in self.channels}
        if not 0 <= self.gated_count <= len(self.axes) or not known >= detectors_of(self.axes):
            raise ValueError("the axes do not fit the channels")

    @property
    def gated_axes(self) -> tuple[Axis, ...]:
        return self.axes[: self.gated_count]

    @property
    def gated_channels(self) -> list[Channel]:
        used = detectors_of(self.gated_axes)
        return [channel for channel in self.channels if channel.detector in used]

    def channel_of(self, axis: Axis) -> Channel:
        return next(channel for channel in self.channels if channel.detector == axis.detector)

    def prepare(
        self,
        sample: Sample,
        *,
        channel_map: Mapping[str, str] | None = None,
        compensation: CompensationChoice | None = None,
        own_matrix: Spillover | None = None,
        panel: ChannelSheet | None = None,
    ) -> "Prepared":
        """Match a new sample's channels to these, and choose its matrix.

        `panel` describes the sample. The one that was given in training is in `channels` and
        `axes`, and so never overrules what a new file says of itself.
        """
        sheet = panel or ChannelSheet()
        sample = sheet.applied(sample)
        given = compensation if isinstance(compensation, Spillover) else None
        edited = [precedent.used for precedent in self.compensation.precedents]
        # Only a spectral matrix adds channels, and any matrix that may apply names the same dyes.
        spectral = [m for m in (given, own_matrix, *edited) if m and m.dyes != m.detectors]
        offered = unmixed_channels(sample, spectral[0] if spectral else None, keep_detectors=True)
        gated = self.gated_channels
        gated_first = sorted(self.channels, key=lambda channel: channel not in gated)
        matched = match_channels(gated_first, offered, channel_map or {}, sample.source)
        absent = [channel for channel in gated if channel.detector not in matched]
        if absent and (absent == gated or not _surely_absent(absent, offered, matched, sheet)):
            raise mismatch(absent, gated, offered, sample.source)
        unstated = self.compensation.kind == "unstated"
        needed = any(
            not (channel := matched[axis.detector]).compensated
            and (channel.stained if unstated else axis.compensated and not axis.matrix)
            for axis in self.gated_axes
            if axis.detector in matched
        )
        rule = self.compensation
        if rule.again is None and Shape(self.profile).compact_axes.any():
            # Format 1 compensated even transformed values, and its models expect them so.
            rule = replace(rule, again=any(each.used for each in rule.precedents))
        chosen = rule.choose(sample, compensation, own_matrix, needed)
        if chosen.matrix and (chosen.source == "training" or compensation == "training"):
            chosen = chosen._replace(matrix=_renamed(chosen.matrix, sample, matched))
        known = {
            c.detector: replace(c, use=matched.get(c.detector, c).use or c.use)
            for c in self.channels
        }
        return Prepared(sample, matched, chosen, known, unstated, tuple(absent))

    def mismatch(self, prepared: "Prepared") -> ChannelError:
        """For work that cannot do without the sample's `absent` channels."""
        offered = unmixed_channels(prepared.sample, prepared.compensation.matrix)
        return mismatch(prepared.absent, self.gated_channels, offered, prepared.sample.source)


def _surely_absent(
    absent: list[Channel],
    offered: list[Channel],
    matched: Mapping[str, Channel],
    sheet: ChannelSheet,
) -> bool:
    """An unknown marker on a stain's detector may be only another name for it."""
    named = {name for name, row in sheet.by_detector(offered).items() if row.marker}
    spare = [c for c in offered if c not in matched.values() and c.detector not in named]
    return not any(
        name_key(ours.detector) == name_key(theirs.detector)
        or antigen(ours) == antigen(theirs) != ""
        for ours in absent
        for theirs in spare
    )


@dataclass(frozen=True)
class Prepared:
    """A sample as a model sees it. `matched` has its channel for each of the model's detectors.

    `absent` has the gated channels that it lacks.
    """

    sample: Sample
    matched: Mapping[str, Channel]
    compensation: Compensation
    known: Mapping[str, Channel] = field(default_factory=dict)
    compensate_all: bool = False
    absent: tuple[Channel, ...] = ()

    def has(self, axis: Axis) -> bool:
        return detectors_of((axis,)) <= self.matched.keys()

    def own_axis(self, axis: Axis) -> Axis:
        """One of the model's axes, under the names that this sample uses."""
        if not self.has(axis):
            return Axis(ABSENT, scale=axis.scale)
        ratio = axis.ratio
        return replace(
            axis,
            detector=self.matched[axis.detector].detector,
            compensated=axis.compensated or self.compensate_all,
            ratio=ratio and replace(ratio, denominator=self.matched[ratio.denominator].detector),
        )

    def projection(self, axes: tuple[Axis, ...]) -> Projection:
        """Gives this sample's values on axes of the model."""
        own_axes = [self.own_axis(axis) for axis in axes]
        return Projection(self.sample, own_axes, self.compensation.matrix)

    def stains(self) -> dict[str, Axis]:
        """Every stained channel of the sample, compensated, by the title that tables give it.

        The model's spelling is preferred, so that files share a column however they spell it.
        """
        spelling = {own.detector: self.known[detector] for detector, own in self.matched.items()}
        return {
            known.title: Axis(channel.detector, True)
            for channel in unmixed_channels(self.sample, self.compensation.matrix)
            if (known := spelling.get(channel.detector, channel)).described
        }


def unmixed_channels(
    sample: Sample, matrix: Spillover | None, *, keep_detectors: bool = False
) -> list[Channel]:
    """A spectral matrix puts its dyes in place of the raw detectors."""
    channels = distinct_channels(sample)
    if matrix is None:
        return channels
    dyes = {name_key(dye): dye for dye in matrix.dyes}
    spent = set() if keep_detectors else set(map(name_key, matrix.detectors)) - dyes.keys()
    present = {name_key(channel.detector) for channel in channels}
    kept = [channel for channel in channels if name_key(channel.detector) not in spent]
    return kept + [Channel(dye, dye) for key, dye in dyes.items() if key not in present]


def detectors_of(axes: tuple[Axis, ...]) -> set[str]:
    return {axis.detector for axis in axes} | {a.ratio.denominator for a in axes if a.ratio}


def _renamed(matrix: Spillover, sample: Sample, matched: Mapping[str, Channel]) -> Spillover:
    """Follow renamed detectors. Spillover stays with a detector whose marker has moved."""
    present = {name_key(channel.detector) for channel in sample.channels}
    names = {
        name_key(detector): channel.detector
        for detector, channel in matched.items()
        if name_key(detector) not in present
    }
    dyes, detectors = (
        tuple(names.get(name_key(name), name) for name in side)
        for side in (matrix.dyes, matrix.detectors)
    )
    return Spillover(dyes, detectors, matrix.coefficients)
