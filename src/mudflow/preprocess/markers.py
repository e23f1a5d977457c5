"""Telling another spelling of a marker from another marker."""

import re
from functools import lru_cache

from mudflow.core.channels import ISOTOPE, Channel, name_key

_GREEK = str.maketrans("αβγδεκλ", "abgdekl")
_GAP = r"[ _.\-/]?"
_WAVELENGTH = r"[3-8]\d\d"
_DYE = (
    rf"fitc|pe|apc|percp|ecd|pc[57](\.5)?|cy{_GAP}\d(\.\d)?|h7|cyanine{_GAP}\d(\.\d)?|amcyan"
    rf"|(bv|buv|bb|sb|rb|ry|sbv|sbb|af|a|ax|ef|cf|qd|qdot|v|r|efluor|fire|dazzle|vio){_GAP}"
    rf"{_WAVELENGTH}|(alexa({_GAP}fluor)?|super{_GAP}bright|cfluor{_GAP}[a-z]*|(spark|novafluor|brilliant)"
    rf"[a-z ]*){_GAP}\d{{3}}|pac(ific)?{_GAP}(blue|orange|b|o)|pb|krome{_GAP}orange|kro"
    rf"|t(exas|x){_GAP}red|vio(blue|green)"
)
_METAL = rf"({ISOTOPE.casefold()})(di|dd)?|cd1\d\d(di|dd)"
# Beside a gene, as in Foxp3-GFP, it is the dye. Alone, it is what the channel measures.
_REPORTER = re.compile(r"(?<![a-z0-9])e?(gfp|yfp|cfp|rfp|bfp)(?![a-z0-9])")
_NOT_THE_ANTIGEN = re.compile(
    rf"(?<![a-z0-9])(anti|(({_DYE}){_GAP})*({_DYE})([-_][ahw])?|{_METAL})(?![a-z0-9])"
)
_SYNONYMS = {
    r"cd3e": "cd3",
    r"cd8a": "cd8",
    r"livedead.*|ld|via(bility)?(dye)?|live|dead|zombie.*": "viability",
}


def antigen(channel: Channel) -> str:
    """The marker without its dye, metal, case and punctuation. Blank if nothing is left."""
    return _antigen_of(channel.marker, channel.detector)


def without_dye(name: str) -> str:
    """`CD45` of `CD45_KrO`, as it is spelt. A name that starts with a dye stays whole."""
    dye = re.search(_NOT_THE_ANTIGEN.pattern, name, re.IGNORECASE)
    return (dye and name[: dye.start()].rstrip(" _-./(")) or name


def same_marker(first: Channel, second: Channel) -> bool:
    """Whether two channels may carry the same stain. A blank marker contradicts nothing.

    Only the aliases of `first` count.
    """
    ours, theirs = antigen(first), antigen(second)
    return (
        not (first.stained and ours and theirs)
        or ours == theirs
        or name_key(first.marker) == name_key(second.marker)
        or any(_antigen_of(alias, second.detector) == theirs for alias in first.aliases)
    )


def named_after(column: Channel, channel: Channel) -> bool:
    """Whether `column` has no detector's name but that of the marker of `channel`."""
    wanted = antigen(channel)
    return bool(wanted) and not antigen(column) and _antigen_of(column.detector, "") == wanted


@lru_cache(maxsize=32_768)
def _antigen_of(marker: str, detector: str) -> str:
    text = marker.casefold()
    for word, letter in (("alpha", "a"), ("beta", "b"), ("gamma", "g"), ("delta", "d")):
        text = text.replace(word, letter)
    words = re.findall(r"[a-z0-9]+", re.sub(r"-[ahw]$", "", detector.casefold()))
    if words:
        own_name = rf"((fj)?comp-)?{_GAP.join(words)}([-_ .][ahw])?"
        text = re.sub(rf"(?<![a-z0-9]){own_name}(?![a-z0-9])", " ", text)
    text = _NOT_THE_ANTIGEN.sub(" ", text.translate(_GREEK)).replace("+", "")
    key = name_key(_REPORTER.sub(" ", text)) or name_key(_REPORTER.sub(r"\1", text))
    return next((name for also, name in _SYNONYMS.items() if re.fullmatch(also, key)), key)
