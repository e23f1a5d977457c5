"""The XML that FlowJo 10 uses for scales, matrices, plots and gate shapes."""

import math
import uuid
from collections.abc import Mapping, Sequence

import numpy as np
from lxml.etree import _Element as Element

from mudflow.core.sample import Spillover
from mudflow.formats.xml_write import add, add_points
from mudflow.gates.gating import Gate
from mudflow.gates.shapes import Ellipsoid, Rectangle
from mudflow.preprocess.scales import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle, Scale

COMPENSATED_PREFIX = "Comp-"

_DISPLAY_UNITS = 256
_FAR_BELOW = -1e9  # a side with neither end is refused by some programs
_GATE_LOOK = {
    "annoOffsetX": 0,
    "annoOffsetY": 0,
    "tint": "#000000",
    "isTinted": 0,
    "lineWeight": "Normal",
    "userDefined": 1,
}


def add_node(parent: Element, tag: str, name: str, count: int, group: str = "") -> Element:
    """A row of FlowJo's tree. A count of -1 means not computed."""
    look = {"annotation": "", "owningGroup": group, "expanded": 1, "sortPriority": 10}
    return add(parent, tag, {"name": name, **look, "count": count})


def add_graph(node: Element, parameters: Sequence[str]) -> None:
    """The plot that opens on a double click."""
    kind = "Histogram" if len(parameters) == 1 else "Pseudocolor"
    colours = {"backColor": "#ffffff", "foreColor": "#000000"}
    graph = add(node, "Graph", {"smoothing": 0, **colours, "type": kind, "fast": 1})
    for dimension, name in zip("xy", [*parameters, "", ""], strict=False):
        add(graph, "Axis", {"dimension": dimension, "name": name, "label": "", "auto": "auto"})
    add(graph, "GraphSettings", {"level": "5%", "graphResolution": 256, "showOutliers": 0})
    shown = dict.fromkeys(("showGates", "showFreqOnPlots", "showGateNameOnPlots"), 1)
    environment = add(graph, "GraphEnvironment", {"showGrid": 0, "showAxes": "tnlTNL", **shown})
    for name, size in (("Labels", 11), ("LayoutGates", 11), ("Numbers", 9), ("Legend", 9)):
        font = {"font": "SansSerif", "size": size, "name": name, "style": "plain"}
        ink = {"color": "#000000", "background": "#00ffffff", "just": "left"}
        add(environment, "TextTraits", font | ink)


def add_scale(parent: Element, parameter: str, scale: Scale, gain: float = 1) -> None:
    settings: dict[str, float]
    match scale:
        case Linear():
            tag, settings = "linear", {"minRange": scale.low, "maxRange": scale.high}
        case Log():
            offset = scale.top / 10**scale.decades
            tag, settings = "log", {"offset": offset, "decades": scale.decades}
        case Logicle() | Hyperlog():
            tag = "logicle" if isinstance(scale, Logicle) else "hyperlog"
            settings = {"length": 256, "T": scale.top, "A": scale.negative_decades}
            settings |= {"W": scale.width, "M": scale.decades}
        case Biex():
            tag, settings = "biex", {"length": 256, "maxRange": scale.top}
            settings |= {"neg": scale.negative_decades, "width": scale.width_basis}
            settings["pos"] = scale.decades
        case Arcsinh():
            top = scale.cofactor * math.sinh(scale.high)
            tag, settings = "fasinh", {"length": 256, "maxRange": top, "T": top}
            settings |= {"A": -scale.low / math.log(10), "M": scale.high / math.log(10), "W": -top}
    attributes = {f"transforms:{name}": value for name, value in settings.items()}
    if isinstance(scale, Linear):
        attributes["gain"] = gain
    element = add(parent, f"transforms:{tag}", attributes)
    add(element, "data-type:parameter", {"data-type:name": parameter})


def add_matrix(parent: Element, matrix: Spillover) -> Element:
    spectral = matrix.dyes != matrix.detectors
    identity = str(uuid.uuid5(uuid.NAMESPACE_OID, repr(matrix)))
    element = add(
        parent,
        "transforms:spilloverMatrix",
        {
            "spectral": int(spectral),
            "weightOptAlgorithmType": "OLS" if spectral else None,
            "prefix": COMPENSATED_PREFIX,
            "name": f"Matrix {identity[:8]}",
            "editable": 1,
            "color": "#c0c0c0",
            "status": "FINALIZED",
            "transforms:id": identity,
            "suffix": "",
        },
    )
    parameters = add(element, "data-type:parameters")
    for dye, row in zip(map(flowjo_name, matrix.dyes), matrix.coefficients, strict=True):
        add(parameters, "data-type:parameter", {"data-type:name": dye})
        spill = add(element, "transforms:spillover", {"data-type:parameter": dye})
        for detector, value in zip(map(flowjo_name, matrix.detectors), row, strict=True):
            coefficient = {"data-type:parameter": detector, "transforms:value": value}
            add(spill, "transforms:coefficient", coefficient)
    return element


def flowjo_name(channel: str) -> str:
    return channel.replace("/", "_")


def add_shape(
    holder: Element, gate: Gate, parameters: Sequence[str], scales: Sequence[Scale]
) -> None:
    """FlowJo stores corners unscaled, and joins them with straight lines on the scaled axes.

    `scales` are the gate's own, in the workspace's units.
    """

    def unscaled(axis: int, position: float | None) -> float | None:
        return None if position is None else float(scales[axis].inverse(np.array([position]))[0])

    def add_dimension(axis: int, attributes: Mapping[str, object]) -> None:
        dimension = add(element, "gating:dimension", attributes)
        add(dimension, "data-type:fcs-dimension", {"data-type:name": parameters[axis]})

    shape, look = gate.shape, {"eventsInside": int(gate.inside), **_GATE_LOOK}
    if isinstance(shape, Rectangle):
        element = add(holder, "gating:RectangleGate", look)
        for axis, (low, high) in enumerate(zip(shape.low, shape.high, strict=True)):
            lowest = _FAR_BELOW if low is None and high is None else unscaled(axis, low)
            ends = {"gating:min": lowest, "gating:max": unscaled(axis, high)}
            add_dimension(axis, ends | {"yRatio": 0.5 if len(parameters) == 1 else None})
        return
    if isinstance(shape, Ellipsoid):
        foci, edge, length = _ellipse_on_screen(shape)
        element = add(holder, "gating:EllipsoidGate", look | {"gating:distance": length})
    else:
        element = add(holder, "gating:PolygonGate", look | {"quadId": -1, "gateResolution": 256})
    add_dimension(0, {})
    add_dimension(1, {})
    if isinstance(shape, Ellipsoid):
        add_points(add(element, "gating:foci"), foci)
        add_points(add(element, "gating:edge"), edge)
    else:
        rows = zip(scales, np.array(shape.vertices, float).T, strict=True)
        add_points(element, np.column_stack([scale.inverse(row) for scale, row in rows]).tolist())


def _ellipse_on_screen(ellipse: Ellipsoid) -> tuple[list[list[float]], list[list[float]], float]:
    """The foci, the ends of the long and then the short axis, and the long axis's length."""
    squares, directions = np.linalg.eigh(np.array(ellipse.covariance) * ellipse.distance_square)
    short, long = (directions * np.sqrt(squares)).T
    # Programs take the ellipse's direction from its foci, so even a circle's must differ.
    focus = long * max(math.sqrt(1 - squares[0] / squares[1]), 1e-6)
    points = _DISPLAY_UNITS * (np.array([-focus, focus, long, -long, short, -short]) + ellipse.mean)
    return points[:2].tolist(), points[2:].tolist(), 2 * _DISPLAY_UNITS * math.sqrt(squares[1])
