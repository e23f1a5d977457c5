"""One name for each stain of a study whose samples were not all stained alike."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from mudflow.core.channels import Channel, name_key
from mudflow.core.text import unused_name
from mudflow.gates.gating import Gate, Gating
from mudflow.preprocess.markers import antigen
from mudflow.preprocess.matching import match_channels

Channels = tuple[Channel, ...]
SharedChannels = Mapping[str, Channel]
"""The study's channel for each of one sample's detectors."""

# `Foxp3-IgM` is two stains on one detector. The short ends of `HLA-DR` and `CD45-RA` are none.
_NEXT_STAIN = re.compile(r"\s*[-+/&,]\s*(?=[a-z]\w\w)", re.IGNORECASE)


def shared_channels(
    panels: Sequence[Channels], gatings: Sequence[Gating | None], channel_map: Mapping[str, str]
) -> list[SharedChannels]:
    """For each sample. A stain goes by the detector that it has in the commonest panel."""
    gated = dict(zip(panels, gatings, strict=True))
    usual_first = [panel for panel, _ in Counter(panels).most_common()]
    named = {panel: _with_markers(panel, usual_first, gated) for panel in usual_first}
    shared: dict[str, Channel] = {}
    keys: dict[Channels, dict[str, str]] = {}
    for panel, _ in Counter(named[panel] for panel in panels).most_common():
        keys[panel] = _merge(shared, panel, channel_map)
    found = {
        panel: {own: shared[key] for own, key in keys[named[panel]].items()} for panel in named
    }
    return [found[panel] for panel in panels]


def _merge(
    shared: dict[str, Channel], panel: Channels, channel_map: Mapping[str, str]
) -> dict[str, str]:
    """Add a panel's channels to `shared`, and give the key of each."""
    matched = match_channels(list(shared.values()), panel, channel_map, "A sample")
    keys = {own.detector: key for key, own in matched.items()}
    for channel in panel:
        key = keys.get(channel.detector, channel.detector)
        known = shared.get(key)
        if known is None:
            shared[key] = channel
        elif channel.detector in keys or (key not in matched and _share_a_stain(known, channel)):
            shared[key] = _joined(known, channel)
        else:  # its detector stands for another stain already
            key = unused_name(channel.marker or key, {name.casefold() for name in shared})
            shared[key] = replace(channel, name=key, detector=key)
        keys[channel.detector] = key
    return {channel.detector: keys[channel.detector] for channel in panel}


def _joined(known: Channel, other: Channel) -> Channel:
    if name_key(known.detector) != name_key(other.detector):
        return known
    known = replace(known, use=known.use or other.use, role=max(known, other, key=_is_stain).role)
    if not antigen(known):
        return replace(known, marker=other.marker or known.marker)
    others = (other.marker,) if antigen(other) not in ("", antigen(known)) else ()
    return replace(known, aliases=tuple(dict.fromkeys(known.aliases + other.aliases + others)))


def _is_stain(channel: Channel) -> bool:
    return channel.stained


def _share_a_stain(first: Channel, second: Channel) -> bool:
    ours, theirs = (
        {antigen(replace(each, marker=part)) for part in _NEXT_STAIN.split(each.marker)} - {""}
        for each in (first, second)
    )
    return bool(ours and theirs) and (ours < theirs or theirs < ours)


def _with_markers(
    panel: Channels, panels: Sequence[Channels], gated: Mapping[Channels, Gating | None]
) -> Channels:
    """A file that names no marker takes those of the panel that has most nearly its detectors."""
    marked = [other for other in panels if any(map(antigen, other))]
    if not marked or panel in marked:
        return panel
    detectors = {name_key(channel.detector) for channel in panel}
    nearest = min(marked, key=lambda other: len(detectors ^ {name_key(c.detector) for c in other}))
    markers = {name_key(channel.detector): channel.marker for channel in nearest}
    for ours, theirs in _swapped_axes(gated[panel], gated[nearest]):
        if theirs not in detectors and theirs in markers:
            markers[ours] = markers[theirs]
    return tuple(replace(c, marker=markers.get(name_key(c.detector)) or c.marker) for c in panel)


def _swapped_axes(first: Gating | None, second: Gating | None) -> Iterator[tuple[str, str]]:
    """Two gates of one name, on plots that share all their axes but one, show one stain there."""
    ours, theirs = (
        {
            path[-1]: {name_key(axis.detector) for axis in gate.axes}
            for path, gate in (gating.definitions if gating else {}).items()
            if isinstance(gate, Gate)
        }
        for gating in (first, second)
    )
    for name, axes in ours.items():
        own, other = axes - theirs.get(name, axes), theirs.get(name, axes) - axes
        if len(own) == len(other) == 1:
            yield own.pop(), other.pop()
