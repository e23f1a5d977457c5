"""Channel identity: which detector, which stain, and whether it is compensated."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

import msgspec

# R turns each space, dash and colon of a header into a dot.
_STAIN_SEPARATOR = re.compile(r"::|(?<=\w)\.{4}(?=\w)")
_COMPENSATED_NAME = re.compile(r"(?:FJ)?Comp[-._ ](.+)|<(.+)>", re.IGNORECASE)
_LONGEST_NAME = 200
_BARCODE = r"(.*[ _.-])?(bc|barcodes?)([ _.-].*|\d*)"
# Case tells a metal from a marker. Cd106 could be either, so cadmium must follow its mass.
_METAL = "Y|Rh|Pd|In|Sn|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Pb|Bi"
_MASS = r"(89|1\d\d|20\d)"
_ROLE_PATTERNS = {
    "time": (
        r"hdr[-.]?t[ml]?|t[lm]sw"
        r"|((computed|event|acquisition)[ _.-]?)?time[ _.]?(stamp)?"
        r"([ _.-]*(\d+|[ml]s[bw]|m?s|sec|seconds|\(.*\))\.?)?"
    ),
    "scatter": (
        r"(fs|ss|forsc|orthsc|light ?loss)(\d*([ _.\-/(].*)?|[ahw])"
        r"|(.*[^a-z])?([vbry]|uv)?(fsc|ssc|[sml]als|(forward|side)[ _.-]?scatter)([^a-z].*|[ahw])?"
    ),
    "bookkeeping": (
        r"|unnamed: \d+|\.\.\.\d+|x\.\d|__index_level_\d+__|level_\d|index|idx|id|#|no\."
        r"|(orig(inal)?[ _.]?)?(row|event|cell|file|sample|donor|patient|subject|batch|well|tube)"
        r"[ _.]*(#|id|index|no\.?|nr|num|number|names?|count)?"
        rf"|{_BARCODE}|bc_separation_dist|mahalanobis_dist|unused ?\d*|sort(ed)?([^a-z].*)?"
        r"|autolabel.*|(label|population|gate|class|cell[ _.]?type|confidence)s?([ _.-]?id)?"
        r"|((meta)?cluster|flowsom|phenograph|leiden|louvain|umap|(opt|t|vi)[ _.-]?sne)([^a-z].*)?"
    ),
    "instrument": (
        r"(event|cell)[ _.]?length|center|offset|residual|amplitude|beaddist|doublet|ev"
        r"|(.*[ _.-])?width|.+[-.]w"
    ),
    "mass": (
        r"(.*[^a-z])?([a-z]{1,2}|bckg)\d{2,3}[).]?d[id]([^a-z].*)?"
        rf"|(.*[^a-z0-9]|x)?(?-i:({_METAL}){_MASS}|{_MASS}({_METAL}|Cd))([^a-z0-9].*)?"
    ),
}
VIABILITY = re.compile(
    r"live|dead|viab|zombie|ghost|cisplatin|propidium|sytox|7.?aad|dapi|fv[sd]"
    r"|(?<![a-z0-9])(l.?d|pi)(?![a-z0-9])",
    re.IGNORECASE,
)


class Role(StrEnum):
    """What a channel measures."""

    FLUORESCENCE = "fluorescence"
    MASS = "mass"
    SCATTER = "scatter"
    INSTRUMENT = "instrument"  # pulse shape: gates use it, but it is no stain
    TIME = "time"
    BOOKKEEPING = "bookkeeping"  # row numbers, barcodes, sort decisions, labels


class Use(StrEnum):
    """What a channel is for in an analysis: the `role` column of a panel file."""

    TYPE = "type"  # tells cell types apart
    STATE = "state"  # varies within a type, as activation does: described, not classified on
    IGNORE = "ignore"


class Channel(msgspec.Struct, frozen=True):
    """One column of a sample.

    `name` is unique in the sample and spelt as in the file. `detector` is the name without a
    compensation prefix. `top` is the upper end of the range in scale values, if the file says.
    `use` is None unless a panel file states it.
    """

    name: str
    detector: str
    marker: str = ""
    compensated: bool = False
    role: Role = Role.FLUORESCENCE
    top: float | None = None
    use: Use | None = None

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
    parameter, *stain = (part.strip() for part in _STAIN_SEPARATOR.split(name, maxsplit=1))
    prefixed = _COMPENSATED_NAME.fullmatch(parameter)
    detector = (prefixed[1] or prefixed[2]) if prefixed else parameter
    marker = marker.strip() or "".join(stain)
    role = role_of(detector)
    if role == Role.MASS and re.fullmatch(_BARCODE, marker[:_LONGEST_NAME], re.IGNORECASE):
        role = Role.BOOKKEEPING
    return Channel(name, detector, marker, bool(prefixed), role, top)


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
        if re.fullmatch(pattern, detector[:_LONGEST_NAME], re.IGNORECASE):
            return Role(role)
    return Role.FLUORESCENCE


@lru_cache(maxsize=32_768)
def name_key(name: str) -> str:
    """What stays of a name after FlowJo (`/` to `_`), R (`-` to `.`) or a typist respells it."""
    return re.sub(r"[^\w+]|_", "", name.casefold())


def is_viability(channel: Channel) -> bool:
    return bool(stains_named([channel], VIABILITY))


def is_forward_scatter(channel: Channel) -> bool:
    return bool(re.fullmatch("fsc?(a|h|lin|int)?", name_key(channel.detector)))


def stains_named(channels: Sequence[Channel], pattern: re.Pattern[str]) -> list[int]:
    return [
        column
        for column, channel in enumerate(channels)
        if channel.stained and pattern.search(channel.marker or channel.detector)
    ]
