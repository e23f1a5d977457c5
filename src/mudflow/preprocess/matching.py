"""Matching a sample's channels to a model's, by name and never by position."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from mudflow.core.channels import Channel, name_key
from mudflow.core.errors import ChannelError
from mudflow.core.sample import Sample
from mudflow.preprocess.markers import antigen, named_after, same_marker

_PULSE = re.compile(r"[-._ ]([ahw])$")


def distinct_channels(sample: Sample) -> list[Channel]:
    """One channel per detector: the compensated one, where a file holds both."""
    chosen: dict[str, Channel] = {}
    for channel in sample.channels:
        if channel.compensated or channel.detector not in chosen:
            chosen[channel.detector] = channel
    return list(chosen.values())


def channels_called(name: str, channels: Sequence[Channel]) -> list[Channel]:
    """The channels that a user may mean by a column name, a detector or a marker."""
    typed = Channel(name, name)
    tests: tuple[Callable[[Channel], bool], ...] = (
        lambda channel: name in (channel.name, channel.detector),
        lambda channel: name_key(name) in map(name_key, (channel.name, channel.detector)),
        lambda channel: name_key(name) in map(name_key, (channel.marker, channel.title)),
        lambda channel: named_after(typed, channel),
    )
    for matches in tests:
        if found := [channel for channel in channels if matches(channel)]:
            return found
    return []


def find_channel(name: str, channels: Sequence[Channel], owner: str) -> Channel:
    found = channels_called(name, channels)
    if len(found) != 1:
        problem = "several channels" if found else "no channel"
        raise ChannelError(
            f"{owner} has {problem} called {name!r}. Choose from: {titles(found or channels)}."
        )
    return found[0]


def counterpart(wanted: Channel, offered: Sequence[Channel]) -> Channel | str:
    """The channel that corresponds to `wanted`, or else what is wrong.

    A marker outranks a detector, since panels move a stain from one dye to another.
    """
    same_name = [channel for channel in offered if channel.detector == wanted.detector] or [
        channel for channel in offered if name_key(channel.detector) == name_key(wanted.detector)
    ]
    in_place = any(antigen(each) and same_marker(wanted, each) for each in same_name)
    if not in_place and (moved := [each for each in offered if _is_same_stain(wanted, each)]):
        return f"{wanted.title} could be any of {titles(moved)}" if moved[1:] else moved[0]
    if len(same_name) == 1 and not same_marker(wanted, same_name[0]):
        return f"{wanted.detector} carries {same_name[0].marker}, not {wanted.marker}"
    found = same_name or [
        channel
        for channel in offered
        if named_after(channel, wanted) or named_after(wanted, channel)
    ]
    if len(found) == 1:
        return found[0]
    if found:
        return f"{wanted.title} could be any of {titles(found)}"
    alike = [channel for channel in offered if antigen(channel) == antigen(wanted) != ""]
    return f"{wanted.title} is missing" + (f" (is it {titles(alike)}?)" if alike else "")


def _is_same_stain(ours: Channel, theirs: Channel) -> bool:
    """A pulse's height cannot stand in for its area, nor light for mass."""
    pulses = {found[1] for c in (ours, theirs) if (found := _PULSE.search(c.detector.casefold()))}
    alike = ours.stained and ours.role == theirs.role and len(pulses) < 2
    return alike and antigen(ours) == antigen(theirs) != ""


def match_channels(
    wanted: Sequence[Channel],
    offered: Sequence[Channel],
    channel_map: Mapping[str, str],
    source: str,
) -> dict[str, Channel]:
    """The sample's channel for each wanted detector that has one."""
    matched: dict[str, Channel] = {}
    for ours, theirs in channel_map.items():
        if not channels_called(ours, wanted) and channels_called(theirs, wanted):
            ours, theirs = theirs, ours
        # One map serves a batch in which only some files need it.
        if channels_called(theirs, offered) and channels_called(ours, wanted):
            detector = find_channel(ours, wanted, "The model").detector
            matched[detector] = find_channel(theirs, offered, source)
    found_for = {each: matched.get(each.detector) or counterpart(each, offered) for each in wanted}

    def is_unsure(channel: Channel) -> bool:
        """One whose marker is borne out goes before one that has only its detector's name."""
        found = found_for[channel]
        return not (isinstance(found, Channel) and antigen(channel) and antigen(found))

    for channel in sorted(wanted, key=is_unsure):
        found = found_for[channel]
        if isinstance(found, Channel) and found not in matched.values():
            matched[channel.detector] = found
    return matched


def mismatch(
    absent: Sequence[Channel],
    required: Sequence[Channel],
    offered: Sequence[Channel],
    source: str,
    owner: str = "the model",
) -> ChannelError:
    found = (counterpart(channel, offered) for channel in absent)
    problems = (
        each if isinstance(each, str) else f"{each.title} is needed twice" for each in found
    )
    return ChannelError(
        f"The channels of {source} do not match those of {owner}: "
        f"{'; '.join(problems)}.\n  Needed: {titles(required)}\n  Found:  {titles(offered)}\n"
        "If a channel was only renamed, say so with --channel-map 'NEEDED=FOUND'. If it carries "
        "another stain, confirm that with a --panel that names it."
    )


def titles(channels: Iterable[Channel]) -> str:
    return ", ".join(channel.title for channel in channels)
