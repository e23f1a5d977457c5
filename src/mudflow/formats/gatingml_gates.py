"""The gate kinds of Gating-ML 2.0. Each reader raises `ValueError` if a gate cannot be used."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from mudflow.core.limits import MAX_DIMENSIONS
from mudflow.core.tree import PopulationPath
from mudflow.formats.gatingml_axes import AxisReader, channel_name
from mudflow.formats.gatingml_hierarchy import holder_of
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
    to_number,
    values,
)
from mudflow.gates.gating import UNBOUNDED, Boolean, Bounds, Gate, Operand
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle, Shape
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import LOWEST_FLOOR, Linear, Log, Scale, positions

_FLOOR_MARGIN = 0.01


def read_boolean(element: Element, paths: Mapping[str, PopulationPath]) -> Boolean:
    operations = children(element, "and", "or", "not")
    if len(operations) != 1:
        raise ValueError("a Boolean gate needs one of and, or and not")
    kind = tag_of(operations[0])
    operands = []
    for reference in children(operations[0], "gateReference"):
        if (gate_id := attribute(reference, "ref")) not in paths:
            raise ValueError(f"it refers to {gate_id!r}, which is not a population of this file")
        negated = flag(reference, "use-as-complement") != (kind == "not")
        operands.append(Operand(paths[gate_id], negated))
    return Boolean("or" if kind == "or" else "and", tuple(operands))


def read_gate(element: Element, reader: AxisReader, shown_on: Mapping[str, str]) -> Gate:
    dimensions, shape = _read_shape(element)
    if len(dimensions) != shape.dimensions:
        raise ValueError(f"its shape does not fit its {len(dimensions)} axes")
    from_flowjo = bool(attribute(element, "eventsInside"))
    axes, bounds = [], []
    for place, dimension in enumerate(dimensions):
        axis, limits = reader.read(dimension)
        if isinstance(shape, Rectangle):
            shape = _with_ends(shape, place, partial(reader.clear_of_levels, axis))
        drawn_on_screen = isinstance(shape, Rectangle) or (
            from_flowjo and isinstance(shape, Polygon)
        )
        if axis.scale == Linear() and limits == UNBOUNDED and drawn_on_screen:
            scale = reader.display_scale(
                axis, shown_on.get(channel_name(dimension), ""), from_flowjo
            )
            axis, shape = replace(axis, scale=scale), _rescaled(shape, place, scale)
        axes.append(_with_floor(axis, _lowest(shape, place)))
        bounds.append(limits)
    return Gate(
        tuple(axes),
        shape,
        flag(element, "eventsInside", default=True),
        tuple(bounds) if set(bounds) != {UNBOUNDED} else (),
    )


def _read_shape(element: Element) -> tuple[list[Element], Shape]:
    dimensions = children(element, "dimension")
    match tag_of(element):
        case "Quadrant":
            return _quadrant(element)
        case "RectangleGate":
            return dimensions, _rectangle([(limit(d, "min"), limit(d, "max")) for d in dimensions])
        case "PolygonGate":
            return dimensions, Polygon(tuple(points(element, "vertex")))
    if find(element, "foci") is not None:
        raise ValueError(
            "FlowJo placed this ellipse on scales it left out. Use the workspace (.wsp)"
        )
    return dimensions, Ellipsoid(
        values(element, "mean/coordinate"),
        tuple(values(row, "entry") for row in find_all(element, "covarianceMatrix/row")),
        number(find(element, "distanceSquare"), "value"),
    )


def _rectangle(ranges: Sequence[Bounds]) -> Rectangle:
    return Rectangle(tuple(low for low, _ in ranges), tuple(high for _, high in ranges))


def _quadrant(element: Element) -> tuple[list[Element], Rectangle]:
    """On each divider that it names, the interval that holds its location."""
    dividers = {attribute(d, "id"): d for d in children(holder_of(element), "divider")}
    dimensions, ranges = [], []
    for position in children(element, "position")[: MAX_DIMENSIONS + 1]:
        if (reference := attribute(position, "divider_ref")) not in dividers:
            raise ValueError(f"its quadrant gate has no divider {reference!r}")
        dimensions.append(dividers[reference])
        cuts = [to_number(cut.text or "", "a divider") for cut in children(dimensions[-1], "value")]
        location = number(position, "location")
        low = max((cut for cut in cuts if cut <= location), default=None)
        ranges.append((low, min((cut for cut in cuts if cut > location), default=None)))
    return dimensions, _rectangle(ranges)


def _rescaled(shape: Shape, place: int, scale: Scale) -> Shape:
    """The shape with its untransformed coordinates on one axis moved onto a scale."""
    if isinstance(shape, Ellipsoid) or scale == Linear():
        return shape
    if isinstance(shape, Polygon):
        columns = [list(column) for column in zip(*shape.vertices, strict=True)]
        columns[place] = positions(scale, columns[place])
        return Polygon(tuple(zip(columns[0], columns[1], strict=True)))
    return _with_ends(shape, place, lambda end: positions(scale, [end])[0])


def _with_ends(shape: Rectangle, place: int, move: Callable[[float], float]) -> Rectangle:
    ranges = list(zip(shape.low, shape.high, strict=True))
    low, high = (None if end is None else move(end) for end in ranges[place])
    ranges[place] = (low, high)
    return _rectangle(ranges)


def _lowest(shape: Shape, place: int) -> float:
    if isinstance(shape, Polygon):
        return min(vertex[place] for vertex in shape.vertices)
    if isinstance(shape, Ellipsoid):
        return shape.mean[place] - math.sqrt(shape.covariance[place][place] * shape.distance_square)
    return min((end for end in (shape.low[place], shape.high[place]) if end is not None), default=0)


def _with_floor(axis: Axis, lowest: float) -> Axis:
    """Gating-ML's logarithm has no lower end, so ours must lie below the whole gate."""
    if not isinstance(axis.scale, Log):
        return axis
    floor = max(min(lowest, 0) - _FLOOR_MARGIN, LOWEST_FLOOR)
    return replace(axis, scale=replace(axis.scale, floor=floor))
