"""One sample's tree of populations in a workspace."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mudflow.core.tree import ROOT, PopulationPath, path_text
from mudflow.formats.flowjo.parameters import Parameters
from mudflow.formats.xml import (
    Element,
    attribute,
    children,
    find,
    find_all,
    flag,
    limit,
    points,
    tag_of,
)
from mudflow.gates.gating import (
    Boolean,
    Definition,
    Gate,
    Gating,
    Operand,
    PathNamer,
    Unsupported,
)
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle, Shape
from mudflow.preprocess.axes import Axis

POPULATION_TAGS = ("Population", "AndNode", "OrNode", "NotNode")
_DISPLAY_UNITS = 256


def population_nodes(sample_node: Element) -> dict[PopulationPath, Element]:
    """Each population's element, parents first. Raises `ValueError` if the tree is too large."""
    namer = PathNamer()

    def walk(node: Element, parent: PopulationPath) -> Iterator[tuple[PopulationPath, Element]]:
        for child in children(find(node, "Subpopulations"), *POPULATION_TAGS):
            path = namer.child(parent, attribute(child, "name") or "unnamed")
            yield path, child
            yield from walk(child, path)

    return dict(walk(sample_node, ROOT))


def read_gating(sample_node: Element, parameters: Parameters) -> Gating:
    nodes = population_nodes(sample_node)
    paths_by_text = defaultdict(list)
    for path in nodes:
        paths_by_text[path_text(path)].append(path)
    definitions: dict[PopulationPath, Definition] = {}
    for path, node in nodes.items():
        try:
            if tag_of(node) == "Population":
                definitions[path] = _read_gate(node, parameters)
            else:
                definitions[path] = _read_boolean(node, paths_by_text)
        except ValueError as fault:
            definitions[path] = Unsupported(f"The gate cannot be used: {fault}.")
    counts = {path: attribute(node, "count") for path, node in nodes.items()}
    stored = {
        path: int(text) for path, text in counts.items() if text.isdecimal() and len(text) < 19
    }
    notes = tuple(
        f"{path_text(path)!r} is a curly quadrant. The workspace does not store the curve, so "
        "its arms are taken as straight."
        for path, node in nodes.items()
        if find(node, "Gate/CurlyQuad") is not None
    )
    return Gating(definitions, parameters.spillover, parameters.scales(), stored, notes)


def _read_boolean(node: Element, paths: Mapping[str, list[PopulationPath]]) -> Boolean:
    kind = tag_of(node)
    operands = []
    for dependent in find_all(node, "Dependents/Dependent"):
        text = attribute(dependent, "name")
        found = paths.get(text) or paths.get(text.removeprefix("/"), [])
        if len(found) != 1:
            problem = "could be several populations" if found else "this sample does not have"
            raise ValueError(f"it refers to {text!r}, which {problem}")
        operands.append(Operand(found[0], negated=kind == "NotNode"))
    return Boolean("or" if kind == "OrNode" else "and", tuple(operands))


def _read_gate(node: Element, parameters: Parameters) -> Gate:
    if (element := find(node, "Gate/*")) is None:
        raise ValueError("the workspace holds no shape for it")
    kind = tag_of(element)
    dimensions = children(element, "dimension")
    names = [attribute(find(dimension, "*"), "name") for dimension in dimensions]
    axes = tuple(parameters.axis(name) for name in names)
    units = [parameters.unit(name) for name in names]
    shape: Shape
    if kind in ("RectangleGate", "CurlyQuad"):
        ends = [
            _placed(axis, unit, [limit(dimension, "min"), limit(dimension, "max")])
            for axis, unit, dimension in zip(axes, units, dimensions, strict=True)
        ]
        shape = Rectangle(tuple(low for low, _ in ends), tuple(high for _, high in ends))
    elif kind not in ("PolygonGate", "EllipsoidGate"):
        raise ValueError(f"{kind!r} is not a supported kind of gate. Redraw it as a polygon")
    elif len(axes) != 2:
        raise ValueError("it does not have two axes")
    elif kind == "PolygonGate":
        vertices = np.array(points(element, "vertex")).reshape(-1, 2)
        x, y = (_positions(axes[i], vertices[:, i] * units[i]) for i in (0, 1))
        shape = Polygon(tuple(zip(x, y, strict=True)))
    elif not all(map(parameters.has_scale, names)):
        raise ValueError("it is an ellipse, and the workspace has no scale to place it on")
    else:
        shape = _ellipse(points(element, "foci/vertex"), points(element, "edge/vertex"))
    return Gate(axes, shape, flag(element, "eventsInside", default=True))


def _positions(axis: Axis, values: Sequence[float] | np.ndarray) -> list[float]:
    """Rounded exactly as events are, so that one on a boundary falls on the right side of it."""
    with np.errstate(over="ignore"):
        return [float(position) for position in axis.scale.forward(np.array(values, np.float32))]


def _placed(axis: Axis, unit: float, ends: list[float | None]) -> list[float | None]:
    return [None if end is None else _positions(axis, [end * unit])[0] for end in ends]


def _ellipse(foci: list[tuple[float, float]], edge: list[tuple[float, float]]) -> Ellipsoid:
    """From display units. The first two edge points are the ends of the longer axis."""
    if len(foci) != 2 or len(edge) != 4:
        raise ValueError("an ellipse needs two foci and four edge points")
    first, second = np.array(foci) / _DISPLAY_UNITS
    radius = max(math.dist(*edge[:2]), math.dist(*edge[2:])) / 2 / _DISPLAY_UNITS
    focus = (second - first) / 2
    covariance = (radius**2 - focus @ focus) * np.eye(2) + np.outer(focus, focus)
    return Ellipsoid(tuple((first + focus).tolist()), tuple(map(tuple, covariance.tolist())))
