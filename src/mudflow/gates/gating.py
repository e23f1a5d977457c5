"""A sample's manual gating: how each population is defined."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from mudflow.core.arrays import Floats, Mask
from mudflow.core.sample import Spillover
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.gates.shapes import Shape
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Scale


class Gate(msgspec.Struct, frozen=True, tag="gate"):
    """A shape whose coordinates are on the scales of its axes."""

    axes: tuple[Axis, ...]
    shape: Shape
    inside: bool = True

    def contains(self, scaled: Floats) -> Mask:
        """Which events of `scaled`, `(axes, events)`, the gate selects."""
        inside = self.shape.contains(scaled)
        return inside if self.inside else ~inside


class Operand(msgspec.Struct, frozen=True):
    path: PopulationPath
    negated: bool = False


class Boolean(msgspec.Struct, frozen=True, tag="boolean"):
    """Other populations combined, within the parent. NOT is one negated operand."""

    operator: Literal["and", "or"]
    operands: tuple[Operand, ...]


class Unsupported(msgspec.Struct, frozen=True, tag="unsupported"):
    """A population that cannot be evaluated, nor can anything that depends on it."""

    reason: str


Definition = Gate | Boolean | Unsupported


@dataclass(frozen=True)
class Gating:
    """`definitions` lists parents before their children.

    `spillover` is the matrix that compensated axes use. `scales` has the scale of every
    (detector, compensated) that the file defines one for, gated or not. `stored_counts` are
    FlowJo's own, where it computed them.
    """

    definitions: Mapping[PopulationPath, Definition]
    spillover: Spillover | None = None
    scales: Mapping[tuple[str, bool], Scale] = field(default_factory=dict)
    stored_counts: Mapping[PopulationPath, int] = field(default_factory=dict)

    @property
    def tree(self) -> PopulationTree:
        return PopulationTree(self.definitions)
