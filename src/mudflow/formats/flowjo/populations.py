"""One sample's tree of populations in a workspace."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from mudflow.core.arrays import Floats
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
    UNBOUNDED,
    Boolean,
    Bounds,
    Definition,
    Gate,
    Gating,
    Operand,
    PathNamer,
    Unsupported,
)
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle
from mudflow.preprocess.scales import Biex, positions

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
            definitions[path] = Unsupported.because(fault)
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
    """FlowJo piles off-scale events on the ends of an axis, and gates them there."""
    if (element := find(node, "Gate/*")) is None:
        raise ValueError("the workspace holds no shape for it")
    kind, inside = tag_of(element), flag(element, "eventsInside", default=True)
    dimensions = children(element, "dimension")
    names = [attribute(find(dimension, "*"), "name") for dimension in dimensions]
    axes = tuple(map(parameters.axis, names))
    if kind in ("RectangleGate", "CurlyQuad"):
        ranges = [_range(*pair, parameters) for pair in zip(dimensions, names, strict=True)]
        lows, highs = tuple(low for low, _ in ranges), tuple(high for _, high in ranges)
        return Gate(axes, Rectangle(lows, highs), inside)
    if kind not in ("PolygonGate", "EllipsoidGate"):
        raise ValueError(f"{kind!r} is not a supported kind of gate. Redraw it as a polygon")
    if len(axes) != 2:
        raise ValueError("it does not have two axes")
    bounds = tuple((0.0, 1.0) if parameters.has_scale(name) else UNBOUNDED for name in names)
    if kind == "PolygonGate":
        vertices = np.array(points(element, "vertex")).reshape(-1, 2)
        x, y = (_vertex_positions(names[i], vertices[:, i], parameters) for i in (0, 1))
        return Gate(axes, Polygon(tuple(zip(x, y, strict=True))), inside, bounds)
    if UNBOUNDED in bounds:
        raise ValueError("it is an ellipse, and the workspace has no scale to place it on")
    ellipse = _ellipse(points(element, "foci/vertex"), points(element, "edge/vertex"))
    return Gate(axes, ellipse, inside, bounds)


def _range(dimension: Element, name: str, parameters: Parameters) -> Bounds:
    scale, unit = parameters.axis(name).scale, parameters.unit(name)
    low, high = (
        None if end is None else positions(scale, [end * unit])[0]
        for end in (limit(dimension, "min"), limit(dimension, "max"))
    )
    on_screen = (low is None or low < 1) and (high is None or high > 0)
    if not (parameters.has_scale(name) and on_screen):
        return low, high
    return (None if low is None or low <= 0 else low, None if high is None or high >= 1 else high)


def _vertex_positions(name: str, values: Floats, parameters: Parameters) -> list[float]:
    scale = parameters.axis(name).scale
    placed = positions(scale, values * parameters.unit(name))
    # FlowJo's biex is a table that ends where the axis does.
    return [min(max(end, 0.0), 1.0) for end in placed] if isinstance(scale, Biex) else placed


def _ellipse(foci: list[tuple[float, float]], edge: list[tuple[float, float]]) -> Ellipsoid:
    """From display units. The edge points are rounded, so it is sized to hold all four."""
    if len(foci) != 2 or len(edge) != 4:
        raise ValueError("an ellipse needs two foci and four edge points")
    first, second = np.array(foci) / _DISPLAY_UNITS
    length = max(sum(math.dist(point, focus) for focus in foci) for point in edge)
    radius = length / 2 / _DISPLAY_UNITS
    focus = (second - first) / 2
    covariance = (radius**2 - focus @ focus) * np.eye(2) + np.outer(focus, focus)
    return Ellipsoid(tuple((first + focus).tolist()), tuple(map(tuple, covariance.tolist())))
