"""A file is often renamed to hide a patient's name, which its keywords go on spelling."""

import re
from collections.abc import Collection, Iterable

from mudflow.formats.flowjo.folders import folded, uri_parts

_SHORTEST_NAME = 3
_NEEDED_TO_READ = re.compile(
    r"\$?P\d+[A-Z]+|.*SPILL.*|\$(TOT|PAR|TIMESTEP|DATE|[BE]TIM|CYT|COMP|MODE|DATATYPE|BYTEORD)",
    re.IGNORECASE,
)


def former_names(recorded: Iterable[str], current: Collection[str]) -> set[str]:
    """Those of some file names, paths or URIs that are no part of a name in use."""
    names = (_plain("".join(uri_parts(text)[-1:])) for text in recorded)
    stems = {re.sub(r" (fcs|lmd)$", "", name) for name in names}
    in_use = [f" {_plain(name)} " for name in current]
    return {s for s in stems if len(s) >= _SHORTEST_NAME and not any(f" {s} " in n for n in in_use)}


def spells_name(keyword: str, value: str, names: Collection[str]) -> bool:
    if not names or _NEEDED_TO_READ.fullmatch(keyword):
        return False
    return any(f" {name} " in f" {_plain(value)} " for name in names)


def _plain(text: str) -> str:
    """`John_Smith` and `JOHN SMITH` are one name."""
    return " ".join(re.findall(r"[^\W_]+", folded(text)))
