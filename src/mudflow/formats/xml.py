"""XML from strangers, read by local names, since each program picks its own namespaces."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lxml import etree

from mudflow.core.errors import InputError
from mudflow.core.limits import MAX_XML_BYTES

Element = etree._Element

_PIECE_BYTES = 1 << 20


def read_head(path: Path, size: int) -> bytes:
    """The first `size` bytes of a file within the size limit."""
    with _opened(path) as file:
        return file.read(size)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Give the path of the gate file itself.")
        if (length := path.stat().st_size) > MAX_XML_BYTES:
            raise InputError(
                f"{path.name} is {length / 2**20:,.0f} MB, and the limit is "
                f"{MAX_XML_BYTES // 2**20:,} MB. Save a copy with fewer samples or layouts."
            )
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error


def read_xml(
    path: Path, tag: str | None = None, take: Callable[[Element], None] | None = None
) -> Element:
    """The root element. Nothing outside the file is read, and a document type is refused.

    `take` is given each element called `tag` once it is complete, and may clear it to save memory.
    """
    parser = etree.XMLPullParser(
        events=["end"] if take else [],
        tag=tag and f"{{*}}{tag}",
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        remove_blank_text=True,
        collect_ids=False,
    )
    try:
        with _opened(path) as file:
            while piece := file.read(_PIECE_BYTES):
                parser.feed(piece)
                for _, element in parser.read_events():
                    if take and isinstance(element, Element):
                        take(_without_doctype(element, path))
        return _without_doctype(parser.close(), path)
    except etree.XMLSyntaxError as error:
        # The parser's own words can quote the file, and with it a patient's name.
        raise InputError(
            f"{path.name} is damaged, cut short, nested too deeply or not XML (line "
            f"{error.lineno}). Save or export it again from the program that made it."
        ) from None


def _without_doctype(element: Element, path: Path) -> Element:
    if element.getroottree().docinfo.internalDTD is not None:
        raise InputError(
            f"{path.name} has a DOCTYPE declaration, which no gate file needs and which can "
            "define entities. Save or export it again from the program that made it."
        )
    return element


def tag_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def children(element: Element | None, *names: str) -> list[Element]:
    """The children with any of these local names, or all of them."""
    if element is None:
        return []
    return list(element.iterchildren(*(f"{{*}}{name}" for name in names or "*")))


def find_all(element: Element, path: str) -> list[Element]:
    """The elements at a path of local names, such as `Keywords/Keyword`."""
    return element.findall("/".join(f"{{*}}{name}" for name in path.split("/")))


def find(element: Element, path: str) -> Element | None:
    return next(iter(find_all(element, path)), None)


def attribute(element: Element | None, name: str, default: str = "") -> str:
    for key, value in () if element is None else element.items():
        if key.rpartition("}")[2] == name:
            return value
    return default


def flag(element: Element, name: str, default: bool = False) -> bool:
    text = attribute(element, name).strip().casefold()
    return text in ("1", "true") if text else default


def to_number(text: str, what: str) -> float:
    """Raises `ValueError`, in words that can follow a colon, unless `text` is a finite number."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < 3.4e38:
        raise ValueError(f"{what} is {repr(text[:40]) if text else 'missing'}, not a finite number")
    return value


def number(element: Element | None, name: str, default: float | None = None) -> float:
    text = attribute(element, name)
    return default if default is not None and not text else to_number(text, f"the {name!r}")


def limit(element: Element, name: str) -> float | None:
    """An end of a range, or `None` where it is open."""
    text = attribute(element, name).strip()
    unbounded = ("-inf", "-infinity") if name.casefold().endswith("min") else ("inf", "infinity")
    return None if text.casefold() in ("", *unbounded) else number(element, name)


def values(element: Element, path: str) -> tuple[float, ...]:
    """The `value` attribute of each element at `path`."""
    return tuple(number(found, "value") for found in find_all(element, path))


def points(element: Element, path: str) -> list[tuple[float, float]]:
    """The two coordinates of each vertex at `path`."""
    vertices = [values(vertex, "coordinate") for vertex in find_all(element, path)]
    if any(len(vertex) != 2 for vertex in vertices):
        raise ValueError("a vertex does not have two coordinates")
    return [(x, y) for x, y in vertices]
