"""Writing XML in Gating-ML's namespaces, which FlowJo's workspaces use too."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from lxml import etree
from lxml.etree import _Element as Element

from mudflow.core.files import atomic_path

NAMESPACES = {
    "gating": "http://www.isac-net.org/std/Gating-ML/v2.0/gating",
    "transforms": "http://www.isac-net.org/std/Gating-ML/v2.0/transformations",
    "data-type": "http://www.isac-net.org/std/Gating-ML/v2.0/datatypes",
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xml_text(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def qualified(parent: Element, name: str) -> str:
    """`gating:id` in the document's own namespaces: early FlowJo 10 has Gating-ML 1.5's."""
    prefix, _, local = name.rpartition(":")
    return f"{{{parent.nsmap.get(prefix, NAMESPACES[prefix])}}}{local}" if prefix else name


def add(parent: Element, tag: str, attributes: Mapping[str, object] | None = None) -> Element:
    """Append an element. Attributes that are `None` are left out."""
    written = {
        qualified(parent, name): xml_text(str(value))
        for name, value in (attributes or {}).items()
        if value is not None
    }
    return etree.SubElement(parent, qualified(parent, tag), written)


def add_points(
    parent: Element,
    points: Iterable[Iterable[float]],
    tag: str = "gating:vertex",
    part: str = "gating:coordinate",
) -> None:
    for point in points:
        element = add(parent, tag)
        for value in point:
            add(element, part, {"data-type:value": value})


def write_xml(path: Path, root: Element) -> None:
    etree.indent(root)
    with atomic_path(path) as partial, partial.open("wb") as file:
        etree.ElementTree(root).write(file, encoding="UTF-8", xml_declaration=True)
