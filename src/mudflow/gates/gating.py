"""A sample's manual gating: how each population is defined."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from mudflow.core.arrays import Floats, Mask
from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.limits import MAX_DEPTH, MAX_POPULATIONS
from mudflow.core.sample import Spillover
from mudflow.core.text import listed
from mudflow.core.tree import PopulationPath, PopulationTree, Renaming, path_text
from mudflow.gates.handles import dragged, handles_of
from mudflow.gates.shapes import Polygon, Shape, require_finite
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Scale

Bounds = tuple[float | None, float | None]
UNBOUNDED: Bounds = (None, None)


class Gate(msgspec.Struct, frozen=True, tag="gate"):
    """A shape whose coordinates are on the scales of its axes.

    `bounds`, if given, has the positions on each axis at which off-scale events pile up.
    """

    axes: tuple[Axis, ...]
    shape: Shape
    inside: bool = True
    bounds: tuple[Bounds, ...] = ()

    def __post_init__(self) -> None:
        if len(self.axes) != self.shape.dimensions or len(self.bounds) not in (0, len(self.axes)):
            raise ValueError(f"the shape does not fit the gate's {len(self.axes)} axes")
        require_finite(chain.from_iterable(self.bounds))

    @property
    def corners(self) -> Floats:
        """`(corners, axes)`, in the values that the plot's ticks show.

        A polygon has its vertices. A rectangle or an ellipsoid has the low and the high corner of
        its box, and an open side is infinite.
        """
        rows = zip(self.axes, handles_of(self.shape), strict=True)
        return np.array([_closed_sides(a.scale.inverse, row) for a, row in rows]).T

    def with_corners(self, corners: ArrayLike) -> "Gate":
        """The same kind of gate on the same axes, with other `corners`."""
        try:
            values = np.array(corners, float).reshape(-1, len(self.axes)).T
            is_box = not isinstance(self.shape, Polygon)
            if np.shape(corners)[1:] not in ((), (len(self.axes),)) or np.isnan(values).any():
                raise ValueError("each corner needs a number for each axis")
            if is_box and (values.shape[1] != 2 or (values[:, 0] >= values[:, 1]).any()):
                raise ValueError("it needs a low corner, then a high one")
            rows = zip(self.axes, values, strict=True)
            handles = [_closed_sides(a.scale.forward, row) for a, row in rows]
            return msgspec.structs.replace(self, shape=dragged(self.shape, np.array(handles)))
        except (TypeError, ValueError) as error:
            raise InputError(f"These corners do not make the gate {self}: {error}.") from None

    def __str__(self) -> str:
        corners = (", ".join(f"{value:.4g}" for value in each) for each in self.corners)
        kind = ("" if self.inside else "outside a ") + type(self.shape).__name__.lower()
        channels = ", ".join(axis.detector for axis in self.axes)
        return f"{kind} on {channels} at {listed(f'({each})' for each in corners)}"

    def contains(self, scaled: Floats) -> Mask:
        """Which events of `scaled`, `(axes, events)`, the gate selects."""
        if any(bounds != UNBOUNDED for bounds in self.bounds):
            given, scaled = scaled, np.empty(scaled.shape, scaled.dtype)
            for values, out, (low, high) in zip(given, scaled, self.bounds, strict=True):
                values.clip(-np.inf if low is None else low, np.inf if high is None else high, out)
        inside = self.shape.contains(scaled)
        return inside if self.inside else ~inside


def _closed_sides(convert: Callable[[Floats], Floats], sides: Floats) -> Floats:
    """Converts the sides that are not open."""
    is_open = np.isinf(sides)
    return np.where(is_open, sides, convert(np.where(is_open, 0, sides)))


class Operand(msgspec.Struct, frozen=True):
    path: PopulationPath
    negated: bool = False


class Boolean(msgspec.Struct, frozen=True, tag="boolean"):
    """Other populations combined, within the parent. NOT is one negated operand."""

    operator: Literal["and", "or"]
    operands: tuple[Operand, ...]

    def __post_init__(self) -> None:
        if not self.operands:
            raise ValueError("a Boolean gate needs a population to work on")

    def combine(self, masks: Mapping[PopulationPath, Mask]) -> Mask:
        """A new mask from those of the operands. The caller restricts it to the parent."""
        join = np.logical_and if self.operator == "and" else np.logical_or
        combined = np.full_like(masks[self.operands[0].path], self.operator == "and")
        for operand in self.operands:
            mask = masks[operand.path]
            join(combined, ~mask if operand.negated else mask, out=combined)
        return combined


class Unsupported(msgspec.Struct, frozen=True, tag="unsupported"):
    """A population that cannot be evaluated, nor can anything that depends on it."""

    reason: str

    @classmethod
    def because(cls, fault: Exception | str) -> "Unsupported":
        return cls(f"The gate cannot be used: {fault}.")


Definition = Gate | Boolean | Unsupported


@dataclass(frozen=True)
class Gating:
    """`definitions` lists parents before their children.

    `spillover` is the matrix that compensated axes use. `scales` has the scale of every
    (detector, compensated) that the file defines one for, gated or not. `stored_counts` are
    FlowJo's own, where it computed them. `notes` tell the user of approximations. `borrowed`
    gates were drawn on other samples, so they are no record of how this one was gated.
    """

    definitions: Mapping[PopulationPath, Definition]
    spillover: Spillover | None = None
    scales: Mapping[tuple[str, bool], Scale] = field(default_factory=dict)
    stored_counts: Mapping[PopulationPath, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    borrowed: bool = False

    @property
    def tree(self) -> PopulationTree:
        return PopulationTree(self.definitions)


def on_detectors(definition: Definition, names: Mapping[str, str]) -> Definition:
    """With some of its detectors renamed. `names` is keyed by `name_key`."""
    if not (names and isinstance(definition, Gate)):
        return definition
    axes = (
        msgspec.structs.replace(axis, detector=names.get(name_key(axis.detector), axis.detector))
        for axis in definition.axes
    )
    return msgspec.structs.replace(definition, axes=tuple(axes))


def dependencies_of(path: PopulationPath, definition: object = None) -> list[PopulationPath]:
    """The populations that must be known first: the parent, and a Boolean's operands."""
    operands = definition.operands if isinstance(definition, Boolean) else ()
    return ([path[:-1]] if len(path) > 1 else []) + [operand.path for operand in operands]


def is_negated(path: PopulationPath, definitions: Mapping[PopulationPath, object]) -> bool:
    """Whether a NOT works on the population, or on a Boolean gate that gathers it with others."""
    booleans = {p: each for p, each in definitions.items() if isinstance(each, Boolean)}
    gathering = (p for p, each in booleans.items() if Operand(path) in each.operands)
    negated = {part.path for each in booleans.values() for part in each.operands if part.negated}
    return not negated.isdisjoint([path, *gathering])


def renamed_definition(
    path: PopulationPath, definition: Definition, renaming: Renaming
) -> Definition:
    """A Boolean gate follows its parts, and keeps them from being deleted."""
    if not isinstance(definition, Boolean):
        return definition
    parts = [Operand(renaming(each.path) or (), each.negated) for each in definition.operands]
    if not all(each.path for each in parts):
        raise InputError(
            f"{path_text(path)} is made of {path_text(renaming.path)}. Delete that one first."
        )
    return Boolean(definition.operator, tuple(parts))


def evaluation_order(
    dependencies: Mapping[PopulationPath, Iterable[PopulationPath]],
) -> list[PopulationPath]:
    """The keys, each after those it depends on. Any on or behind a cycle are left out."""
    sorter = TopologicalSorter(dependencies)
    with suppress(CycleError):
        sorter.prepare()
    order: list[PopulationPath] = []
    while ready := sorter.get_ready():
        order += [path for path in ready if path in dependencies]
        sorter.done(*ready)
    return order


class PathNamer:
    """Gives each population of a gate file its own path, and keeps the tree within the limits."""

    def __init__(self) -> None:
        self._uses: dict[PopulationPath, int] = {}

    def child(self, parent: PopulationPath, name: str) -> PopulationPath:
        """A name that repeats among siblings gets a number. Raises `ValueError` past a limit."""
        if len(parent) >= MAX_DEPTH:
            raise ValueError(f"its gates are nested deeper than the limit of {MAX_DEPTH}")
        if len(self._uses) >= MAX_POPULATIONS:
            raise ValueError(f"a sample has more than the limit of {MAX_POPULATIONS:,} populations")
        path = wanted = (*parent, name)
        while path in self._uses:
            self._uses[wanted] += 1
            path = (*parent, f"{name} ({self._uses[wanted]})")
        self._uses[path] = 1
        return path
