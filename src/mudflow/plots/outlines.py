"""The gates' outlines, for the populations that an outline really decided."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.limits import MAX_VERTICES
from mudflow.core.tree import PopulationPath, path_text
from mudflow.gates.gating import Gate
from mudflow.gates.geometry import moved
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle, Shape
from mudflow.placement.gates import FollowedGates
from mudflow.plots.axis import PlotAxis
from mudflow.predict.steps import Drawn, Learned, decided_by

if TYPE_CHECKING:
    from mudflow.model.model import Model
    from mudflow.model.result import AppliedDriftCorrection

Line = tuple[tuple[float, float], ...]

_ELLIPSE_CORNERS = 48
_FAR = 100.0


class AppliedGate(NamedTuple):
    """`axes` index the panel's."""

    shape: Shape
    axes: tuple[int, ...]


def applied_gates(
    model: Model, corrections: Sequence[AppliedDriftCorrection] = ()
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
                shape = _opened(outline.gate) if changes else outline.gate.shape
                gates[path] = AppliedGate(moved(shape, 1 / gains, -offsets / gains), axes)
    return gates


def _opened(gate: Gate) -> Shape:
    """A gate that reaches past the end of a scale holds all that lies beyond. Its far side is
    pushed away, so that moving the gate does not bring that side into view."""
    if not gate.bounds or gate.shape.dimensions != 2 or isinstance(gate.shape, Ellipsoid):
        return gate.shape
    low, high = np.array(gate.bounds, float).T  # an end that is None becomes NaN, and is never met

    def pushed(points: Floats) -> Floats:
        reach = _FAR * np.fmax(np.fmax(abs(low), abs(high)), 1)
        return np.where(points > high, reach, np.where(points < low, -reach, points))

    if isinstance(gate.shape, Rectangle):
        ends = (pushed(np.array(side, float)) for side in (gate.shape.low, gate.shape.high))
        return Rectangle(*(tuple(None if np.isnan(e) else float(e) for e in side) for side in ends))
    corners, points = np.array(gate.shape.vertices), []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        with np.errstate(all="ignore"):
            crossings = (np.array([low, high]) - start) / (end - start)
        shares = np.add.outer(np.sort(crossings[(crossings > 0) & (crossings < 1)]), [-1e-6, 1e-6])
        points += [start + share * (end - start) for share in (0, *shares.ravel())]
    if len(points) > MAX_VERTICES:
        return gate.shape
    return Polygon(tuple(map(tuple, pushed(np.array(points)).tolist())))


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
    if shape.dimensions != 2 or not shape.is_closed:
        return None
    covariance = np.array(shape.covariance)
    stretch = np.linalg.cholesky((covariance + covariance.T) / 2) * shape.distance_square**0.5
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    corners: Floats = stretch @ [np.cos(angles), np.sin(angles)] + np.array(shape.mean)[:, None]
    return corners
