"""The channels that a command worked on, as a few lists."""

from collections.abc import Iterable, Sequence

from mudflow.cli.screen import Screen
from mudflow.core.channels import Channel, Use
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import kind_of


def show_channels(screen: Screen, channels: Sequence[Channel], axes: Iterable[Axis]) -> None:
    """By their kind of scale, and then those that were set aside."""
    titles = {channel.detector: channel.title for channel in channels}
    lists: dict[str, dict[str, None]] = {}
    for axis in axes:
        label = kind_of(axis.scale) + ", compensated" * axis.compensated
        lists.setdefault(label, {})[titles[axis.detector]] = None
    screen.say("Channels and scales")
    screen.lists({label: list(names) for label, names in lists.items()} | set_aside(channels))
    screen.say()


def set_aside(channels: Sequence[Channel]) -> dict[str, list[str]]:
    uses = {"state markers": Use.STATE, "ignored": Use.IGNORE}
    return {label: [c.title for c in channels if c.use == use] for label, use in uses.items()}
