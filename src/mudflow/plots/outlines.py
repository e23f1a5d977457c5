"""The gates' outlines, for the populations that an outline really decided."""

import numpy as np

from mudflow.gates.gating import Gate
from mudflow.gates.geometry import ring
from mudflow.gates.handles import can_be_dragged
from mudflow.gates.shapes import Rectangle
from mudflow.placement.handles import on_axes
from mudflow.plots.axis import PlotAxis
from mudflow.preprocess.axes import Axis

Line = tuple[tuple[float, float], ...]


def outline_on(gate: Gate, axes: tuple[Axis, Axis], x: PlotAxis, y: PlotAxis) -> Line:
    """A closed line in places on a plot. It is empty if the plot lacks one of the gate's axes."""
    if not can_be_dragged(gate.shape):
        return ()
    if shape := on_axes(gate, axes) or on_axes(gate, axes[:1]):
        across, up = ring(shape)
    elif shape := on_axes(gate, axes[1:]):
        up, across = ring(shape)
    else:
        return ()
    places = np.column_stack([x.places(across), y.places(up)])
    # Moving a slanted edge's end would turn the edge, so only rectangles are cut to the frame.
    reach = (0, 1) if isinstance(shape, Rectangle) else (-1e4, 1e4)
    return tuple((a, b) for a, b in np.clip(places, *reach).round(4).tolist())
