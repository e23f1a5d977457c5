"""What a panel file says about channels: their markers, uses and scales."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec
from msgspec import structs

from mudflow.core.channels import Channel, Role, Use
from mudflow.core.errors import ChannelError
from mudflow.core.sample import Sample
from mudflow.core.text import listed
from mudflow.preprocess.markers import same_marker
from mudflow.preprocess.matching import channels_called, titles


class ChannelRow(msgspec.Struct, frozen=True):
    """Whatever is empty stays as the file and the defaults have it."""

    channel: str
    marker: str = ""
    use: Use | None = None
    scale: str = ""
    cofactor: float | None = None

    def applied(self, channel: Channel) -> Channel:
        named = structs.replace(channel, marker=self.marker or channel.marker)
        # A model must know the files that it learned from, with the markers that they hold.
        aliases = () if same_marker(channel, named) else (channel.marker,)
        stain = self.use in (Use.TYPE, Use.STATE) and channel.role == Role.BOOKKEEPING
        return structs.replace(
            named,
            use=self.use or channel.use,
            role=Role.FLUORESCENCE if stain else channel.role,
            aliases=aliases or channel.aliases,
        )


class ChannelSheet(msgspec.Struct, frozen=True):
    rows: tuple[ChannelRow, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.rows)

    def by_detector(self, channels: Sequence[Channel]) -> dict[str, ChannelRow]:
        """A row names its channel by detector, or by the marker that the file gives it."""
        found: dict[str, ChannelRow] = {}
        for row in self.rows:
            named = channels_called(row.channel, channels) or [
                channel for channel in channels if row.channel in channel.aliases
            ]
            detectors = {channel.detector for channel in named}
            if len(detectors) > 1:
                raise ChannelError(
                    f"--panel: {row.channel!r} could be any of {titles(named)}. Name the detector."
                )
            for detector in detectors:
                if found.setdefault(detector, row) is not row:
                    raise ChannelError(
                        f"--panel: {found[detector].channel!r} and {row.channel!r} are both the "
                        f"channel {detector}. Keep one row."
                    )
        return found

    def described(self, channels: Sequence[Channel]) -> tuple[Channel, ...]:
        rows = self.by_detector(channels)
        return tuple(rows[c.detector].applied(c) if c.detector in rows else c for c in channels)

    def applied(self, sample: Sample) -> Sample:
        return replace(sample, channels=self.described(sample.channels)) if self else sample

    def check(self, panels: Iterable[Sequence[Channel]]) -> list[str]:
        """A note on the rows that fit none of these samples' channels. An error if all do not."""
        distinct: dict[tuple[Channel, ...], None] = {}
        used: set[ChannelRow] = set()
        for channels in map(tuple, panels if self else ()):
            if channels not in distinct:
                distinct[channels] = None
                used.update(self.by_detector(channels).values())
            if used.issuperset(self.rows):
                break  # the other files need not be opened
        if distinct and not used:
            ours, theirs = (
                (r.channel for r in self.rows),
                (c.detector for c in next(iter(distinct))),
            )
            raise ChannelError(
                f"--panel: no sample has any of its channels ({listed(ours)}). "
                f"The first has: {', '.join(theirs)}."
            )
        unused = [row.channel for row in self.rows if distinct and row not in used]
        return [f"--panel: no sample has {listed(unused)}."] if unused else []
