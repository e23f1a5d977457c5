"""The gates' outlines, for the populations that an outline really decided."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.tree import PopulationPath, path_text
from mudflow.following.gates import FollowedGates
from mudflow.gates.geometry import moved
from mudflow.gates.shapes import Polygon, Rectangle, Shape
from mudflow.predict.steps import Drawn, Learned, decided_by
from mudflow.report.axis import PlotAxis

if TYPE_CHECKING:
    from mudflow.model import Model
    from mudflow.results import AppliedCorrection

Line = tuple[tuple[float, float], ...]

_ELLIPSE_CORNERS = 48


class AppliedGate(NamedTuple):
    """`axes` index the panel's."""

    shape: Shape
    axes: tuple[int, ...]


def applied_gates(
    model: Model, corrections: Sequence[AppliedCorrection] = ()
) -> dict[PopulationPath, AppliedGate]:
    """Where each gate lay on a sample's uncorrected values. A classifier has no outline."""
    gates = {}
    for position, step in enumerate(model.sequence.steps):
        if isinstance(step, Drawn):
            gates[step.path] = AppliedGate(step.gate.shape, step.features)
        elif isinstance(step, Learned):
            followed = model.sequence.deciders[position].classifier
            if not isinstance(followed, FollowedGates):
                continue
            for path, outline in zip(decided_by(step), followed.outlines, strict=True):
                axes = tuple(step.features[column] for column in outline.columns)
                changes = {
                    each.channel: (each.gain, each.offset)
                    for each in corrections
                    if path_text(path) in each.populations
                }
                titles = (model.panel.channel_of(model.panel.axes[at]).title for at in axes)
                gains, offsets = np.array([changes.get(title, (1, 0)) for title in titles]).T
                gates[path] = AppliedGate(
                    moved(outline.gate.shape, 1 / gains, -offsets / gains), axes
                )
    return gates


def outline_on(gate: AppliedGate, pair: tuple[int, int], x: PlotAxis, y: PlotAxis) -> Line:
    """A closed line in places on a plot. It is empty if the plot lacks one of the gate's axes."""
    if not set(gate.axes) <= set(pair) or len(gate.axes) > 2:
        return ()
    corners = _corners(gate.shape)
    if corners is None:
        return ()
    across, up = corners if gate.axes[0] == pair[0] else corners[::-1]
    places = np.column_stack([x.places(across), y.places(up)])
    # Moving a slanted edge's end would turn the edge, so only rectangles are cut to the frame.
    reach = (0, 1) if isinstance(gate.shape, Rectangle) else (-1e4, 1e4)
    return tuple((a, b) for a, b in np.clip(places, *reach).round(4).tolist())


def _corners(shape: Shape) -> Floats | None:
    """`(2, corners)`. A range on one axis is open on the second."""
    if isinstance(shape, Polygon):
        return np.array(shape.vertices).T
    if isinstance(shape, Rectangle):
        left, bottom = (-np.inf if end is None else end for end in (*shape.low, None)[:2])
        right, top = (np.inf if end is None else end for end in (*shape.high, None)[:2])
        return np.array([[left, right, right, left], [bottom, bottom, top, top]])
    if shape.dimensions != 2:
        return None
    covariance = np.array(shape.covariance)
    stretch = np.linalg.cholesky((covariance + covariance.T) / 2) * shape.distance_square**0.5
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    corners: Floats = stretch @ [np.cos(angles), np.sin(angles)] + np.array(shape.mean)[:, None]
    return corners
