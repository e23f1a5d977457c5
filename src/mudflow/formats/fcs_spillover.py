"""The acquisition spillover matrix, in each vendor's spelling."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from mudflow.core.channels import Channel, name_key, parse_channel
from mudflow.core.sample import Spillover
from mudflow.formats.fcs_text import FcsFault, parse_number

_KEYWORDS = ("$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER")


def read_spillover(
    keywords: Mapping[str, str], channels: Sequence[Channel]
) -> tuple[Spillover | None, str]:
    """The matrix, or why there is one that cannot be used."""
    problem = ""
    for keyword in _KEYWORDS:
        if keywords.get(keyword, "").strip("0, "):
            try:
                return _parse(keywords[keyword], channels), ""
            except FcsFault as fault:
                problem = problem or f"its {keyword} keyword {fault}"
    return None, problem


def _parse(text: str, channels: Sequence[Channel]) -> Spillover:
    head, *cells = (cell.strip() for cell in text.rstrip(", ").split(","))
    if not re.fullmatch(r"[0-9]{1,4}", head):
        raise FcsFault("does not begin with the number of channels")
    count = int(head)
    numbers = [parse_number(cell) for cell in cells[count:]]
    if len(numbers) != count * count or None in numbers:
        raise FcsFault(f"does not hold {count} x {count} numbers")
    return build_spillover(cells[:count], np.reshape(np.array(numbers), (count, count)), channels)


def build_spillover(names, matrix, channels):
    by_key = {name_key(c.detector): c.detector for c in channels}
    by_key |= {str(n): c.detector for n, c in enumerate(channels, 1)}
    try:
        detectors = tuple(by_key[name_key(parse_channel(name).detector)] for name in names)
    except KeyError:
        raise FcsFault("names a channel that the file lacks") from None
    return Spillover(detectors, detectors, tuple(map(tuple, matrix.tolist())))
