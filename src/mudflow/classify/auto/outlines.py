"""Gates recovered from labels. A population's outline is a set of straight edges in 2-D plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, as_columns, checked
from mudflow.core.arrays import Array, Floats
from mudflow.core.compiled import fast_kernel

# An edge is a row of these. An event's position is ACROSS * feature X + UP * feature Y. The
# population reaches as far as INNER, and the first event that only this edge keeps out is at OUTER.
# SUPPORT counts such events, and COST is how much the edge has to explain to be believed.
X, Y, ACROSS, UP, INNER, OUTER, SUPPORT, COST, LABEL = range(9)
EDGE_FIELDS = 9
BORROWED_COST, UPRIGHT_COST, SLANTED_COST = 1.0, 2.0, 4.0

_RAMPS = 32
_RAMP_SUPPORT = 10
_RAMP_WIDTH = 0.05
_LEAST_INSIDE = 0.02  # the network may never have learned a class of a few events
_DOUBT = 0.003
_IMPURITY_DOUBT = 10


@dataclass(frozen=True)
class RecoveredGates:
    """`impurity` is, per class, the events of other classes inside its outline over its own."""

    edges: Floats
    impurity: Floats
    ramps: Floats

    @classmethod
    def from_edges(cls, edges: Floats, impurity: Floats) -> Self:
        """The best supported edges, each once, also become ramps."""
        strong = edges[edges[:, SUPPORT] >= _RAMP_SUPPORT]
        strong = strong[np.argsort(-strong[:, SUPPORT], kind="stable")]
        middles = (strong[:, INNER] + strong[:, OUTER]) / 2
        lines = np.c_[strong[:, ACROSS] * 100, strong[:, UP] * 100, middles / _RAMP_WIDTH / 2]
        keys = np.c_[strong[:, [X, Y]], np.round(lines * np.sign(strong[:, [ACROSS]]))]
        firsts = np.sort(np.unique(keys, axis=0, return_index=True)[1])[:_RAMPS]
        ramps, middles = strong[firsts], middles[firsts]
        ramps[:, INNER] = np.minimum(ramps[:, INNER], middles - _RAMP_WIDTH)
        ramps[:, OUTER] = np.maximum(ramps[:, OUTER], middles + _RAMP_WIDTH)
        ramps[:, LABEL] = np.arange(len(ramps))
        return cls(as_columns(edges), as_columns(impurity), as_columns(ramps))

    def with_ramps(self, events: Columns) -> Columns:
        """The features, then a steep ramp at each main edge: a network cannot make sharp ones."""
        inputs = np.ones((len(events) + len(self.ramps), events.shape[1]), np.float32)
        inputs[: len(events)] = events
        floors = np.zeros(len(self.ramps), np.float32)
        _multiply_ramps(self.ramps, floors, events, inputs[len(events) :])
        return inputs

    def weigh(self, events: Columns, probabilities: Columns) -> Columns:
        """Odds of each class, given a network's probabilities and where events lie."""
        if not len(self.edges):
            return probabilities
        # An edge that kept out n events, none of them members, is wrong about once in 2n + 2.
        floors = 0.5 / (1 + self.edges[:, SUPPORT])
        inside = np.ones_like(probabilities)
        _multiply_ramps(self.edges, floors, events, inside)
        outlined = np.isin(np.arange(len(inside)), self.edges[:, LABEL])
        inside[~outlined] = 0
        trust = np.maximum(1 - _IMPURITY_DOUBT * self.impurity, 0)
        unclaimed = 1 - (inside * trust[:, None]).max(axis=0)
        odds = probabilities + _LEAST_INSIDE * inside
        inside[~outlined] = unclaimed
        odds *= inside + _DOUBT
        return odds

    def to_arrays(self) -> dict[str, Array]:
        return {"edges": self.edges, "impurity": self.impurity, "ramps": self.ramps}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], features: int, classes: int) -> Self:
        edges, ramps = (
            checked(arrays, name, np.size(arrays[name]) // EDGE_FIELDS, EDGE_FIELDS)
            for name in ("edges", "ramps")
        )
        for table, rows in ((edges, classes), (ramps, len(ramps))):
            indices = table[:, [X, Y, LABEL, SUPPORT]]
            if ((indices < 0) | (indices >= (features, features, rows, np.inf))).any():
                raise ValueError("an edge refers to a feature or class that does not exist")
        return cls(edges, np.abs(checked(arrays, "impurity", classes)), ramps)


@fast_kernel
def _multiply_ramps(edges: Floats, floors: Floats, events: Columns, inside: Columns) -> None:
    """Multiply each edge's row of `inside` by a ramp from one at INNER to its floor at OUTER."""
    for index in range(len(edges)):
        edge, floor = edges[index], floors[index]
        x, y, row = events[int(edge[X])], events[int(edge[Y])], inside[int(edge[LABEL])]
        across, up, outer = edge[ACROSS], edge[UP], edge[OUTER]
        slope = np.float32(1) / max(outer - edge[INNER], np.float32(1e-7))
        for event in range(len(row)):
            height = (outer - across * x[event] - up * y[event]) * slope
            row[event] = max(row[event] * min(max(height, floor), np.float32(1)), np.float32(1e-9))
