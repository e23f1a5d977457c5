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
# The lightest and heaviest isotope of each element that mass cytometers record.
_MASSES = {
    "Y": (89, 89), "Ru": (96, 104), "Rh": (103, 103), "Pd": (102, 110), "Ag": (107, 109),
    "Cd": (106, 116), "In": (113, 115), "Sn": (112, 124), "Te": (120, 130), "I": (127, 127),
    "Xe": (124, 136), "Cs": (133, 133), "Ba": (130, 138), "La": (138, 139), "Ce": (136, 142),
    "Pr": (141, 141), "Nd": (142, 150), "Sm": (144, 154), "Eu": (151, 153), "Gd": (152, 160),
    "Tb": (159, 159), "Dy": (156, 164), "Ho": (165, 165), "Er": (162, 170), "Tm": (169, 169),
    "Yb": (168, 176), "Lu": (175, 176), "Ta": (181, 181), "Os": (184, 192), "Ir": (191, 193),
    "Pt": (190, 198), "Au": (197, 197), "Pb": (204, 208), "Bi": (209, 209),
}  # fmt: skip
# `Nd142` or `142Nd`. Cd106 could be a marker, so cadmium must follow its mass.
ISOTOPE = "|".join(
    f"({masses}){element}" + ("" if element == "Cd" else f"|{element}({masses})")
    for element, (lightest, heaviest) in _MASSES.items()
    for masses in ["|".join(map(str, range(lightest, heaviest + 1)))]
)
_IMAGE_FEATURE = (
    r"(eccentricity|diffusivity|correlation|size|(radial|long axis|short axis) moment"
    r"|(max|total) intensity|cent(er|re) of mass|delta com) ?\(.*"
    r"|(area|aspect ratio|circularity|gradient rms|contrast|centroid|perimeter|diameter)"
    r"([a-z ]*_m(c|\d+).*| ?[xy]|(square)?microns|percent)?"
)
_ROLE_PATTERNS = (
    (
        "time",
        r"hdr[-.]?t[ml]?|t[lm]sw"
        r"|((computed|event|acquisition)[ _.-]?)?time[ _.]?(stamp)?"
        r"([ _.-]*(\d+|[ml]s[bw]|m?s|sec|seconds|\(.*\))\.?)?",
    ),
    ("instrument", _IMAGE_FEATURE),  # before scatter, which `Size (FSC)` would pass for
    (
        "scatter",
        r"(fs|ss|forsc|orthsc|light ?loss)(\d*([ _.\-/(].*)?|[ahw])"
        r"|(.*[^a-z])?([vbry]|uv)?(fsc|ssc|[sml]als|(forward|side)[ _.-]?scatter)([^a-z].*|[ahw])?",
    ),
    (
        "bookkeeping",
        r"|unnamed: \d+|\.\.\.\d+|x\.\d|__index_level_\d+__|level_\d|index|idx|id|#|no\."
        r"|orig(inal)?[ _.]?(id|index)|hdr[-.]?(ce|se|v)|(event[ _.]?)?info"
        r"|(.*[ _.-])?bits([^a-z].*)?"
        r"|drop[ _.]?(phase|id|position)|(plate|tray)[ _.]?(location)?[ _.]?[xy]|.*[a-z ]flags"
        r"|saturated|waveform ?present|good ?cells|.*[ _.](pass|passed)|random"
        r"|((orig(inal)?|absolute)[ _.]?)?"
        r"(row|event|cell|file|sample|donor|patient|subject|batch|well|tube)"
        r"[ _.]*(#|id|index|no\.?|nr|num|number|names?|count)?"
        rf"|{_BARCODE}|bc_separation_dist|mahalanobis_dist|unused ?\d*|sort(ed)?([^a-z].*)?"
        r"|autolabel.*|(label|population|gate|class|cell[ _.]?type|confidence)s?([ _.-]?id)?"
        r"|((meta)?cluster|flowsom|phenograph|leiden|louvain|umap|(opt|t|vi)[ _.-]?sne)([^a-z].*)?",
    ),
    (
        "instrument",
        r"(event|cell)[ _.]?length|center|offset|residual|amplitude|beaddist|doublet|ev"
        r"|(.*[ _.-])?width|.+[-.]w|phase ?offset|.*event ?width.*",
    ),
    (
        "mass",
        r"(.*[^a-z])?([a-z]{1,2}|bckg)\d{2,3}[).]?d[id]([^a-z].*)?"
        r"|.*\([a-z]{0,2}\d{2,3}([.:,-][a-z]{0,2}\d+)*\)[ _.-]?(d[id]|dual|pulse|intensity)"
        # Case tells a metal from a marker.
        rf"|(.*[^a-z0-9]|x)?(?-i:{ISOTOPE})([^a-z0-9].*)?",
    ),
)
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
    `use` is None unless a panel file states it. `aliases` are other markers that, on this
    detector, are known to mean the same stain.
    """

    name: str
    detector: str
    marker: str = ""
    compensated: bool = False
    role: Role = Role.FLUORESCENCE
    top: float | None = None
    use: Use | None = None
    aliases: tuple[str, ...] = ()

    @property
    def stained(self) -> bool:
        """Whether it measures a stain, by fluorescence or by mass."""
        return self.role in (Role.FLUORESCENCE, Role.MASS)

    @property
    def measures_cells(self) -> bool:
        """False for clocks and counters."""
        return self.role not in (Role.TIME, Role.BOOKKEEPING)

    @property
    def described(self) -> bool:
        """Whether results report on it, and new populations are looked for on it."""
        return self.stained and self.use != Use.IGNORE

    @property
    def defines_types(self) -> bool:
        """Whether it may be classified and clustered on without being asked for."""
        return self.measures_cells and self.use in (None, Use.TYPE)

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
    if role == Role.FLUORESCENCE and role_of(marker) == Role.TIME:  # the ZE5's T0 is `TLSW`
        role = Role.TIME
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


@lru_cache(maxsize=32_768)
def role_of(detector: str) -> Role:
    for role, pattern in _ROLE_PATTERNS:
        if re.fullmatch(pattern, detector[:_LONGEST_NAME], re.IGNORECASE):
            return Role(role)
    return Role.FLUORESCENCE


@lru_cache(maxsize=32_768)
@lru_cache(maxsize=4096)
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
