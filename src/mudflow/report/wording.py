"""Numbers and messages as a page words them."""

import math
import re
from collections.abc import Iterable
from pathlib import PurePath

MISSING = "\N{EN DASH}"
# A count's Poisson error passes 14% here. It is the usual lower limit of quantification.
FEWEST_TO_QUANTIFY = 50
RESEARCH_USE = (
    "For research use only. Not for use in diagnostic procedures. This report makes no diagnosis, "
    "and a pass means only that none of the automatic checks found a reason for review."
)

_FILE = r"[^/\\\n]*?\.(?:fcs|lmd|csv|tsv|txt|parquet|h5ad|wsp|xml|xlsx?|toml|mudflow|gz)\b"
_ROOTED = r"(?:file:)?(?:[A-Z]:|~|\.\.?)?[/\\]+(?:(?:(?![:;,] )[^/\\\n])+[/\\]+)*"
_RELATIVE = r"(?:[^\s/\\]+[/\\])+(?=\S+\.\w)"
_FOLDERS = re.compile(rf"(?<![^\s'\"(])(?:{_ROOTED}|{_RELATIVE})(?={_FILE})", re.IGNORECASE)


def without_folders(text: str, files: Iterable[str] = ()) -> str:
    """Folders are often named after patients, and a report gets passed around.

    The folders of `files` are known, so they go however they are spelt.
    """
    for file in map(PurePath, files):
        if file.name in text:
            for start in range(len(file.parts) - 1):
                text = text.replace(str(PurePath(*file.parts[start:])), file.name)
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


def brightness(value: float | None) -> str:
    """A median, whether it is in detector units or already scaled."""
    size = abs(value or 0)
    return fixed(value, 0 if size >= 100 or not size else 1 if size >= 10 else 2)
