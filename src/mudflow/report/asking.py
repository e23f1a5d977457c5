"""The populations and axes that a user names for a figure."""

from collections.abc import Sequence

from mudflow.core.channels import name_key
from mudflow.core.errors import ChannelError
from mudflow.core.text import listed
from mudflow.core.tree import PopulationPath
from mudflow.model.result import Result
from mudflow.plots import rendering
from mudflow.preprocess.auto_scale import choose_scales
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.panel import unmixed_channels

Population = str | Sequence[str]


def available(result: Result, population: Population) -> PopulationPath:
    result.mask(population)
    return result.tree.find(population)


def asked_axis(result: Result, name: str) -> tuple[Axis, str]:
    """The sample's own axis for a marker or a detector, and its title."""
    channels, key = unmixed_channels(result.sample, result.spillover), name_key(name)
    known = {own.detector: result.prepared.known[d] for d, own in result.prepared.matched.items()}
    found = [c for c in channels if name in (c.name, c.detector)] or [
        channel
        for channel in channels
        for spelling in dict.fromkeys([channel, known.get(channel.detector, channel)])
        if key in map(name_key, filter(None, (spelling.detector, spelling.marker, spelling.title)))
    ]
    if len(found := list(dict.fromkeys(found))) != 1:
        problem = f"several channels called {name!r}" if found else f"no channel {name!r}"
        choices = listed((channel.title for channel in found or channels), 60)
        raise ChannelError(f"{result.name} has {problem}. Choose from: {choices}.")
    (channel,) = found
    for axis in rendering.model_of(result).panel.axes:
        own = result.prepared.matched.get(axis.detector)
        if own and own.detector == channel.detector and not axis.ratio:
            return result.prepared.own_axis(axis), known[own.detector].title
    (scale,) = choose_scales([result.sample], [channel.detector])
    return Axis(channel.detector, channel.stained or channel.compensated, scale), channel.title
