"""Population names that fit on a line or an axis."""

from collections import Counter
from collections.abc import Iterable

from mudflow.core.text import unique_names
from mudflow.core.tree import PopulationPath, path_text

_LONGEST_NAME = 38


def shortened(text: str, length: int = _LONGEST_NAME) -> str:
    """Both ends are kept, since either may be what tells two names apart."""
    head = length // 3
    return text if len(text) <= length else f"{text[:head]}…{text[head + 1 - length :]}"


def short_names(paths: Iterable[PopulationPath]) -> dict[str, str]:
    """For each path's text, its shortest ending that no other path has."""
    every = list(paths)
    endings = Counter(path[start:] for path in every for start in range(len(path)))
    names = [
        next((path[-n:] for n in range(1, len(path)) if endings[path[-n:]] == 1), path)
        for path in every
    ]
    fitted = unique_names(shortened(path_text(name)) for name in names)
    return dict(zip(map(path_text, every), fitted, strict=True))
