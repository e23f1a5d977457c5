"""Channel identity: which detector, which stain, and whether it is compensated."""

import re
from collections.abc import Sequence
from enum import StrEnum

import msgspec

_COMPENSATED_NAME = re.compile(r"(?:FJ)?Comp-(.+)|<(.+)>", re.IGNORECASE)
_ROLE_PATTERNS = {
    "time": r"(hdr-?t(m|l)?|time(stamp)?([ _-]?(\d+|[ml]s[bw]|s|\(.*\)))?|tlsw|tmsw)",
    "scatter": r"(v-?|b-?)?(fsc?|ssc?|(forward|side)[ _-]?scatter)(\d*([ _.\-/(].*)?|[ahw])",
    "bookkeeping": (
        r"|unnamed: \d+|\.\.\.\d+|__index_level_\d+__|index|id|row([ _.]?(names?|number|id))?"
        r"|(event|cell|file|sample)[ _.]?(#|id|index|no|num|number|name|count)?"
        r"|(bc|barcode)([ _.-].*|\d*)|sort.*|label|autolabel.*"
    ),
    "instrument": r"(event|cell)[ _.]?length|center|offset|width|residual",
    "mass": r"\(?([a-z]{1,2}\d{2,3}|bckg\d+)\)?d[id]",
}


class Role(StrEnum):
    """What a channel measures."""

    FLUORESCENCE = "fluorescence"
    MASS = "mass"
    SCATTER = "scatter"
    INSTRUMENT = "instrument"  # pulse shape: gates use it, but it is no stain
    TIME = "time"
    BOOKKEEPING = "bookkeeping"  # row numbers, barcodes, sort decisions, labels


class Channel(msgspec.Struct, frozen=True):
    """One column of a sample.

    `name` is unique in the sample and spelt as in the file. `detector` is the name without a
    compensation prefix. `top` is the upper end of the range in scale values, if the file says.
    """

    name: str
    detector: str
    marker: str = ""
    compensated: bool = False
    role: Role = Role.FLUORESCENCE
    top: float | None = None

    @property
    def stained(self) -> bool:
        return self.role in (Role.FLUORESCENCE, Role.MASS)

    @property
    def title(self) -> str:
        """The channel as a person would name it: `CD3 (FITC-A)`."""
        if self.marker and name_key(self.marker) != name_key(self.detector):
            return f"{self.marker} ({self.detector})"
        return self.detector


def parse_channel(name: str, marker: str = "", top: float | None = None) -> Channel:
    """Read a `$PnN` or a column header such as `Comp-FITC-A :: CD3`."""
    parameter, _, stain = (part.strip() for part in name.partition("::"))
    prefixed = _COMPENSATED_NAME.fullmatch(parameter)
    detector = (prefixed[1] or prefixed[2]) if prefixed else parameter
    return Channel(name, detector, marker.strip() or stain, bool(prefixed), role_of(detector), top)


def unique_channels(channels: Sequence[Channel]) -> tuple[Channel, ...]:
    """Number the repeats of a name: `FL1-A`, `FL1-A_2`."""
    taken = {channel.name for channel in channels}
    copies: dict[str, int] = {}
    unique = []
    for channel in channels:
        name = channel.name
        copies[name] = copies.get(name, 0) + 1
        if copies[name] > 1:
            while f"{name}_{copies[name]}" in taken:
                copies[name] += 1
            suffix = f"_{copies[name]}"
            taken.add(name + suffix)
            channel = msgspec.structs.replace(
                channel, name=name + suffix, detector=channel.detector + suffix
            )
        unique.append(channel)
    return tuple(unique)


def role_of(detector: str) -> Role:
    for role, pattern in _ROLE_PATTERNS.items():
        if re.fullmatch(pattern, detector, re.IGNORECASE):
            return Role(role)
    return Role.FLUORESCENCE


def name_key(name: str) -> str:
    """What stays of a name after FlowJo (`/` to `_`), R (`-` to `.`) or a typist respells it."""
    return re.sub(r"[^\w+]|_", "", name.casefold())
