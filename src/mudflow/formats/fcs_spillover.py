"""The acquisition spillover matrix, in each vendor's spelling.

The readers here return a matrix, or the reason why the one in the file cannot be used.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, name_key, parse_channel
from mudflow.core.sample import Spillover
from mudflow.core.text import parse_number
from mudflow.formats.fcs_text import FcsFault

_KEYWORDS = ("$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER", "$COMP")
_FRACTION = re.compile(r"[0-9]+(E[-+]?[0-9]+)?", re.IGNORECASE)
_WORST_CONDITION = 1e12


def read_spillover(
    keywords: Mapping[str, str], channels: Sequence[Channel]
) -> tuple[Spillover | None, str]:
    problem = ""
    for keyword in _KEYWORDS:
        try:
            if spillover := _parse(keywords.get(keyword, ""), tuple(channels)):
                return spillover, ""
        except FcsFault as fault:
            problem = problem or f"its {keyword} keyword {fault}"
    return None, problem


def read_subtractions(
    keywords: Mapping[str, str], channels: Sequence[Channel]
) -> tuple[Spillover | None, str]:
    """Beckman Coulter's `$DFCiTOj`: the percentage of FLi that spills into FLj."""
    sensors: dict[str, str] = {}
    for channel in channels:
        if found := re.fullmatch(r"FL([0-9]{1,2})(-A)?", channel.detector):
            sensors.setdefault(found[1], channel.detector)
    texts = [[keywords.get(f"$DFC{i}TO{j}") or "0" for j in sensors] for i in sensors]
    percentages = np.array([[parse_number(text) for text in row] for row in texts], float)
    if not percentages.any():
        return None, ""
    np.fill_diagonal(percentages, 100)
    try:
        return build_spillover(list(sensors.values()), percentages, channels), ""
    except FcsFault as fault:
        return None, f"its $DFCiTOj matrix {fault}"


def build_spillover(
    names: Sequence[str], matrix: Floats, channels: Sequence[Channel]
) -> Spillover | None:
    """Raises `FcsFault`. A channel that the file lacks is left out if nothing depends on it."""
    if (np.diag(matrix) == 100).all():
        matrix = matrix / 100
    if not np.isfinite(matrix).all():
        raise FcsFault("holds something other than numbers")
    detectors = _find_detectors(names, channels)
    present = np.array([detector is not None for detector in detectors])
    if matrix[np.ix_(~present, present)].any():
        raise FcsFault(f"needs a channel that the file lacks, its number {present.argmin() + 1}")
    if not present.any():
        if np.count_nonzero(matrix) > len(matrix):
            raise FcsFault("names none of the file's channels")
        return None
    matrix = matrix[np.ix_(present, present)]
    if not np.linalg.cond(matrix) < _WORST_CONDITION:
        raise FcsFault("is a matrix that has no inverse")
    kept = tuple(detector for detector in detectors if detector is not None)
    return Spillover(kept, kept, tuple(map(tuple, matrix.tolist())))


def _find_detectors(names: Sequence[str], channels: Sequence[Channel]) -> list[str | None]:
    """Vendors list a channel by its name, its number or its marker."""
    spellings: dict[tuple[str, str], list[str]] = {}
    for number, channel in enumerate(channels, 1):
        for spelling in (
            ("name", channel.detector),
            ("name", re.sub(r"_[0-9]+$", "", channel.detector)),  # a repeated name
            ("key", name_key(channel.detector)),
            ("number", str(number)),
            ("marker", name_key(channel.marker)),
        ):
            listed = spellings.setdefault(spelling, [])
            if spelling[1] and channel.detector not in listed:
                listed.append(channel.detector)
    detectors: list[str | None] = []
    for name in names:
        bare = parse_channel(name).detector
        key = name_key(bare)
        tried = (("name", bare), ("key", key), ("number", key), ("marker", name_key(name)))
        kind, found = next(((s[0], spellings[s]) for s in tried if spellings.get(s)), ("", []))
        free = [detector for detector in found if detector not in detectors]
        if found and (not free or (kind != "name" and len(found) > 1)):
            raise FcsFault("names a channel twice, or by a name that several channels share")
        detectors.append(free[0] if free else None)
    return detectors


@lru_cache(maxsize=16)
def _parse(text: str, channels: tuple[Channel, ...]) -> Spillover | None:
    if not text.strip("0, "):
        return None
    head, *cells = (cell.strip() for cell in text.rstrip(", ").split(","))
    if not re.fullmatch(r"[1-9][0-9]{0,2}", head):
        raise FcsFault("does not begin with the number of channels")
    count = int(head)
    if len(cells) == count * count and None not in (numbers := list(map(parse_number, cells))):
        if np.array(numbers).reshape(count, count)[~np.eye(count, dtype=bool)].any():
            raise FcsFault("does not name its channels")
        return None
    names, cells = cells[:count], cells[count:]
    if len(cells) > count * count:
        cells = _join_decimal_commas(cells, count)
    if len(cells) != count * count:
        raise FcsFault(f"does not hold {count} x {count} numbers")
    matrix = np.array([parse_number(cell) for cell in cells], float).reshape(count, count)
    return build_spillover(names, matrix, channels)


def _join_decimal_commas(cells: list[str], count: int) -> list[str]:
    """Undo the split of `0,05` into two cells. Gives nothing if the result is in any doubt.

    Accuri writes every number with decimals. Diva writes 0 and 1 bare, so there the diagonal of
    ones keeps the reading in step.
    """
    always = len(cells) == 2 * count * count
    numbers: list[str] = []
    at = 0
    while at < len(cells):
        whole, following = cells[at], cells[at + 1] if at + 1 < len(cells) else ""
        on_diagonal, before_diagonal = ((len(numbers) + n) % (count + 1) == 0 for n in (0, 1))
        is_next_number = following == "0" or (following == "1" and before_diagonal)
        joined = bool(_FRACTION.fullmatch(following)) and (
            always or not (on_diagonal or is_next_number)
        )
        numbers.append(f"{whole}.{following}" if joined else whole)
        at += 1 + joined
        value = parse_number(numbers[-1])
        plausible = re.fullmatch(r"-?[0-9]", whole) if joined else value == 0
        if not (value == 1 if on_diagonal else plausible):
            return []
    return numbers
