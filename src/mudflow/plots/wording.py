"""Numbers and messages as a page words them."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

MISSING = "\N{EN DASH}"
# A count's Poisson error passes 14% here. It is the usual lower limit of quantification.
FEWEST_TO_QUANTIFY = 50
REASON_KINDS = {"biology": "Unusual biology", "technical": "Technical"}
RESEARCH_USE = (
    "For research use only. Not for use in diagnostic procedures. This report makes no diagnosis, "
    "and a pass means only that none of the automatic checks found a reason for review."
)

_SHORT_NAME = 20
_TIMES_TEN, _RAISED = "\N{MULTIPLICATION SIGN}10", str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SEPARATORS = r"[/\\]+"
_ENDING = r"\.(?:fcs|lmd|csv|tsv|txt|parquet|h5ad|wsp|xml|xlsx?|toml|mudflow|gz)\b"
_FILE = rf"[^/\\\n]*?{_ENDING}"
_FOLDER = rf"(?:(?!: |{_ENDING}[^/\\])[^/\\\n])+[/\\]+"
_ROOTED = rf"(?:file:)?(?:[A-Z]:|~|\.\.?)?[/\\]+(?![ /\\])(?:{_FOLDER})*"
_RELATIVE = r"(?:[^\s/\\]+[/\\])+(?=\S+\.\w)"
_FOLDERS = re.compile(rf"(?<![^\s'\"(])(?:{_ROOTED}|{_RELATIVE})(?={_FILE})", re.IGNORECASE)


def without_folders(text: str, files: Iterable[str] = ()) -> str:
    """Folders are often named after patients, and a report gets passed around.

    The folders of `files` are known, so they go however they are spelt.
    """
    for *folders, name in (re.split(_SEPARATORS, file) for file in files):
        if name in text:
            for start in range(len(folders)):
                known = _SEPARATORS.join(map(re.escape, [*folders[start:], ""]))
                text = re.sub(f"{known}(?={re.escape(name)})", "", text)
    return _FOLDERS.sub("", text)


def is_missing(value: object) -> bool:
    return not isinstance(value, int | float) or math.isnan(value)


def whole(value: float | None) -> str:
    return fixed(value, 0)


def fixed(value: float | None, places: int = 3, sign: str = "") -> str:
    if value is None or is_missing(value):
        return MISSING
    return f"{value:{sign}z,.{places}f}".replace("-", "\N{MINUS SIGN}")


def percent(value: float | None) -> str:
    """Two decimals, and more only where a population would otherwise read as absent."""
    if value and 0 < value < 0.005:
        return fixed(value, 1 - math.floor(math.log10(value)))
    return fixed(value, 2)


def typeset(text: str) -> str:
    """Units such as `x10^9/L`, as they are printed."""
    return re.sub(r"\bx ?10\^(\d+)", lambda m: _TIMES_TEN + m[1].translate(_RAISED), text)


def sample_labels(names: Sequence[str]) -> list[str]:
    """Long names without the words that all of them start or end with."""
    if len(names) < 2 or max(map(len, names)) <= _SHORT_NAME:
        return list(names)
    words = [re.split(r"(?<=[ _.-])", name) for name in names]
    start = _shared([each[:-1] for each in words])
    end = _shared([each[:start:-1] for each in words])
    return ["".join(each[start : len(each) - end]).strip(" _") or "".join(each) for each in words]


def _shared(lists: Sequence[Sequence[str]]) -> int:
    """How many leading items all the lists have in common."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))
