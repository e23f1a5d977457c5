"""Small helpers for names and messages."""

import hashlib
import math
import os
import re
import unicodedata
from collections.abc import Container, Iterable
from pathlib import Path

_MOST_LISTED = 8
_LONGEST_FILE_STEM = 230
_KEPT_AT_EACH_END = 16
_LEADS_ELSEWHERE = re.compile(r"^\.|[/\\\x00-\x1f]")
_NOT_IN_FILE_NAMES = re.compile(rf'{_LEADS_ELSEWHERE.pattern}|[\ud800-\udfff:*?"<>|]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def listed(names: Iterable[str], most: int = _MOST_LISTED) -> str:
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unused_name(name: str, taken: Container[str]) -> str:
    """`name`, or else `name_2`, `name_3`... `taken` is in lower case, as file systems compare."""
    candidate, number = name, 1
    while candidate.casefold() in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def unique_names(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Add a suffix to exact repeats, and to names that are reserved."""
    wanted, given = list(names), set(reserved)
    taken = {name.casefold() for name in (*wanted, *given)}
    unique = []
    for name in wanted:
        unique.append(unused_name(name, taken) if name in given else name)
        given.add(unique[-1])
        taken.add(unique[-1].casefold())
    return unique


def safe_file_name(name: str) -> str:
    """A stem that Linux, macOS and Windows all take, and that cannot lead out of a folder."""
    plain = _NOT_IN_FILE_NAMES.sub("_", unicodedata.normalize("NFC", name))
    stem = plain.encode()[:_LONGEST_FILE_STEM].decode(errors="ignore") or "sample"
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def brief_file_name(name: str) -> str:
    """A safe stem of at most 40 characters: both ends, and a digest that stands for the rest."""
    stem = safe_file_name(name)
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return min(stem, f"{stem[:_KEPT_AT_EACH_END]}-{digest}-{stem[-_KEPT_AT_EACH_END:]}", key=len)


def is_device(name: str) -> bool:
    """Whether this system takes the name for a device, or for a stream within another file."""
    return os.name == "nt" and (":" in name or bool(_WINDOWS_DEVICE.match(name)))


def stays_in_folder(name: str) -> bool:
    """For a name that a result folder already holds, which need only suit this system."""
    return bool(name) and Path(name).name == name and not _LEADS_ELSEWHERE.search(name)


def parse_number(text: str) -> float | None:
    """A finite number, written with a decimal point or a decimal comma."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
