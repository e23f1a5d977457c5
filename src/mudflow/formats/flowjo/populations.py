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
    number,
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
from mudflow.gates.geometry import moved
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle, Shape
from mudflow.preprocess.scales import Biex, positions

POPULATION_TAGS = ("Population", "AndNode", "OrNode", "NotNode")
_DISPLAY_UNITS = 256
# As cytolib draws a curly quadrant: 0.001 times the squared distance, on axes of 255 units.
_CURL = 0.001 * 255
_ARM_VERTICES = 16  # enough to follow the curve within a tenth of a display unit
_PAST_THE_AXIS = 0.01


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
        "its arms are bent as CytoML bends them."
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
    shift = _magnetic_shift(element, [parameters.has_scale(name) for name in names])
    if kind == "RectangleGate":
        ranges = [
            _open_at_the_ends(_ends(*each, parameters), parameters.has_scale(each[1]))
            for each in zip(dimensions, names, shift, strict=True)
        ]
        lows, highs = tuple(low for low, _ in ranges), tuple(high for _, high in ranges)
        return Gate(axes, Rectangle(lows, highs), inside)
    if kind not in ("PolygonGate", "EllipsoidGate", "CurlyQuad"):
        raise ValueError(f"{kind!r} is not a supported kind of gate. Redraw it as a polygon")
    if len(axes) != 2:
        raise ValueError("it does not have two axes")
    bounds = tuple((0.0, 1.0) if parameters.has_scale(name) else UNBOUNDED for name in names)
    if kind == "PolygonGate":
        vertices = np.array(points(element, "vertex")).reshape(-1, 2)
        x, y = (_vertex_positions(names[i], vertices[:, i], parameters) for i in (0, 1))
        shape: Shape = Polygon(tuple(zip(x, y, strict=True)))
    elif UNBOUNDED in bounds:
        curve = "a curly quadrant" if kind == "CurlyQuad" else "an ellipse"
        raise ValueError(f"it is {curve}, and the workspace has no scale to place it on")
    elif kind == "CurlyQuad":
        shape = _curly_quadrant(*(_ends(dimensions[i], names[i], 0, parameters) for i in (0, 1)))
    else:
        shape = _ellipse(points(element, "foci/vertex"), points(element, "edge/vertex"))
    placed = moved(shape, np.ones(2), np.array(shift)) if any(shift) else shape
    return Gate(axes, placed, inside, bounds)


def _magnetic_shift(element: Element, scaled: list[bool]) -> list[float]:
    """A magnetic gate keeps the shape as drawn, and how far it moved on the screen, y downward."""
    steps = [number(element, "adjustX", 0), -number(element, "adjustY", 0)]
    shift = [step / _DISPLAY_UNITS for step in steps + [0] * len(scaled)][: len(scaled)]
    if any(step and not has_scale for step, has_scale in zip(shift, scaled, strict=True)):
        raise ValueError("it is magnetic, and the workspace has no scale to move it along")
    return shift


def _curly_quadrant(across: Bounds, up: Bounds) -> Shape:
    """The arms that run right and up from the centre bend toward each other."""
    if any(ends.count(None) != 1 for ends in (across, up)):
        raise ValueError("a curly quadrant needs one limit on each axis")
    x, y = (next(end for end in ends if end is not None) for ends in (across, up))
    right, upper = across[0] is not None, up[0] is not None
    if not (right or upper):
        return Rectangle((None, None), (x, y))
    low, high = min(x, y, 0) - _PAST_THE_AXIS, max(x, y, 1) + _PAST_THE_AXIS
    rightward, upward = (np.linspace(0, high - at, _ARM_VERTICES).tolist() for at in (x, y))
    right_arm = [(x + step, y + _CURL * step**2) for step in rightward]
    upper_arm = [(x + _CURL * step**2, y + step) for step in upward]
    if right and upper:
        corner = max(high, upper_arm[-1][0]), max(high, right_arm[-1][1])
        return Polygon((*right_arm, corner, *upper_arm[:0:-1]))
    if right:
        return Polygon((*right_arm, (high, low), (x, low)))
    return Polygon((*upper_arm, (low, high), (low, y)))


def _ends(dimension: Element, name: str, shift: float, parameters: Parameters) -> Bounds:
    scale, unit = parameters.axis(name).scale, parameters.unit(name)
    low, high = (
        None if end is None else positions(scale, [end * unit])[0] + shift
        for end in (limit(dimension, "min"), limit(dimension, "max"))
    )
    return low, high


def _open_at_the_ends(ends: Bounds, has_scale: bool) -> Bounds:
    low, high = ends
    on_screen = (low is None or low < 1) and (high is None or high > 0)
    if not (has_scale and on_screen):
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
