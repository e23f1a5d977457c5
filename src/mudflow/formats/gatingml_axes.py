"""A Gating-ML dimension as an axis of one sample: its channel, matrix, ratio and scale."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from mudflow.core.channels import Role, name_key, parse_channel
from mudflow.core.sample import Sample, Spillover
from mudflow.core.text import parse_number
from mudflow.formats.fcs_data import Parameter, stored_parameters
from mudflow.formats.xml import (
    Element,
    attribute,
    children,
    find,
    find_all,
    flag,
    limit,
    number,
    tag_of,
    values,
)
from mudflow.gates.gating import UNBOUNDED, Bounds
from mudflow.preprocess.axes import Axis, Ratio
from mudflow.preprocess.scales import (
    Arcsinh,
    Biex,
    Hyperlog,
    Linear,
    Log,
    Logicle,
    Scale,
    positions,
)

_ASSUMED_WIDTH_BASIS = -100.0
# Shares of a value: above what single precision and the scales' tables lose, and what double does.
_TOO_CLOSE, _EQUAL = 1e-5, 1e-12


class AxisReader:
    """Methods raise `ValueError` with the reason why a gate on that dimension cannot be used.

    `spillover` is the first matrix that a gate used. An axis on any other carries its own.
    """

    def __init__(self, root: Element, sample: Sample) -> None:
        self.spillover: Spillover | None = None
        self.notes: dict[str, None] = {}
        self._sample = sample
        self._from_cytobank = find(root, "custom_info/cytobank") is not None
        self._transformations = {attribute(e, "id"): e for e in children(root, "transformation")}
        self._spectra = {attribute(e, "id"): e for e in children(root, "spectrumMatrix")}
        self._matrices: dict[str, tuple[Spillover, dict[str, str]]] = {}
        self._compensated = {name_key(c.detector) for c in sample.channels if c.compensated}

    def read(self, dimension: Element) -> tuple[Axis, Bounds]:
        scale: Scale = Linear()
        bounds = UNBOUNDED
        if reference := attribute(dimension, "transformation-ref"):
            scale, bounds = self._scale(reference), self._bounds(reference)
        compensation = attribute(dimension, "compensation-ref")
        if (derived := find(dimension, "new-dimension")) is None:
            detector, compensated, matrix = self._channel(channel_name(dimension), compensation)
            if self._from_cytobank and detector.casefold() == "time" and scale == Linear():
                # Cytobank's Time is in the file's ticks, and a sample's is in seconds.
                scale = Linear(0, parse_number(self._sample.keywords.get("$TIMESTEP", "")) or 1)
            return Axis(detector, compensated, scale, None, matrix), bounds
        reference = attribute(derived, "transformation-ref")
        formula = self._formula(reference)
        names = [attribute(part, "name") for part in children(formula, "fcs-dimension")]
        if tag_of(formula) != "fratio" or len(names) != 2:
            raise ValueError(f"{reference!r} is not a ratio of two channels")
        top, bottom = (self._channel(name, compensation) for name in names)
        ratio = Ratio(bottom[0], *(number(formula, name) for name in "ABC"))
        axis = Axis(top[0], top[1] or bottom[1], scale, ratio, top[2] or bottom[2])
        inner = [None if b is None else positions(scale, [b])[0] for b in self._bounds(reference)]
        return axis, (_within(inner[0], bounds, bounds[0]), _within(inner[1], bounds, bounds[1]))

    def display_scale(self, axis: Axis, reference: str, from_flowjo: bool) -> Scale:
        """The scale on which a gate with untransformed coordinates was drawn."""
        if reference:
            with suppress(ValueError):
                # Values below a logarithmic axis pile up, which would move a gate drawn there.
                if not isinstance(scale := self._scale(reference), Log):
                    return scale
        if not from_flowjo or axis.ratio or not parse_channel(axis.detector).stained:
            return Linear()
        self.notes[
            "FlowJo's Gating-ML leaves out the scales, so polygons on stained channels are drawn "
            "on a typical biex axis. The workspace (.wsp) gives the exact gates."
        ] = None
        return Biex(width_basis=_ASSUMED_WIDTH_BASIS)

    def clear_of_levels(self, axis: Axis, end: float) -> float:
        """A rectangle's end, moved off a value of an integer channel that it almost touches.

        Events are compared in single precision, which cannot tell on which side that value is.
        """
        stored = None if axis.compensated or axis.ratio else self._storage.get(axis.detector)
        if stored is None or stored.kind != "I" or (stored.factor == 1 and not stored.decades):
            return end
        with np.errstate(all="ignore"):
            limit = float(axis.scale.inverse(np.array(end, np.float64)))
        level = stored.nearest_level(limit)
        if not abs(level - limit) < _TOO_CLOSE * level:
            return end
        side = -1 if level >= limit * (1 - _EQUAL) else 1
        return positions(axis.scale, [level * (1 + side * _TOO_CLOSE)])[0]

    @cached_property
    def _storage(self) -> dict[str, Parameter]:
        return stored_parameters(self._sample.keywords)

    def _channel(self, name: str, compensation: str) -> tuple[str, bool, Spillover | None]:
        if not name:
            raise ValueError("one of its axes has no name")
        matrix: Spillover | None
        if compensation not in ("", "FCS", "uncompensated"):
            matrix, dyes = self._matrix(compensation)
            if name in dyes:
                return dyes[name], True, self._unless_first(matrix)
        channel = parse_channel(name)
        key = name_key(channel.detector)
        if key in self._compensated and (channel.compensated or compensation != "uncompensated"):
            return channel.detector, True, None
        if not channel.compensated and compensation != "FCS":
            return name, False, None
        matrix = self._sample.spillover
        if matrix and key in map(name_key, matrix.dyes):
            if channel.compensated:
                self.notes[
                    f"The gates do not come with their matrix, so that of {self._sample.source} "
                    "is used. If the matrix was edited, use the workspace (.wsp) instead."
                ] = None
            return channel.detector, True, self._unless_first(matrix)
        if channel.compensated or (
            self._sample.spillover_problem and channel.role == Role.FLUORESCENCE
        ):
            raise ValueError(f"{self._sample.source} has no usable matrix to compensate {name!r}")
        return name, False, None

    def _unless_first(self, matrix: Spillover) -> Spillover | None:
        self.spillover = self.spillover or matrix
        return None if matrix == self.spillover else matrix

    def _matrix(self, reference: str) -> tuple[Spillover, dict[str, str]]:
        if reference not in self._spectra:
            raise ValueError(f"the file has no matrix {reference!r}")
        if reference not in self._matrices:
            self._matrices[reference] = _read_matrix(self._spectra[reference])
        return self._matrices[reference]

    def _formula(self, reference: str) -> Element:
        for formula in children(self._transformations.get(reference)):
            if tag_of(formula) != "custom_info":
                return formula
        raise ValueError(f"the file has no transformation {reference!r}")

    def _bounds(self, reference: str) -> Bounds:
        element = self._transformations[reference]
        return limit(element, "boundMin"), limit(element, "boundMax")

    def _scale(self, reference: str) -> Scale:
        formula = self._formula(reference)
        match tag_of(formula):
            case "flin":
                return Linear(0 - number(formula, "A"), number(formula, "T"))
            case "flog":
                return Log(number(formula, "T"), number(formula, "M"))
            case _:
                return read_standard_scale(formula)


def read_standard_scale(element: Element) -> Scale:
    """The scales that Gating-ML and FlowJo's workspaces spell alike."""
    match tag_of(element):
        case "logicle":
            return Logicle(*(number(element, name) for name in "TWMA"))
        case "hyperlog":
            return Hyperlog(*(number(element, name) for name in "TWMA"))
        case "fasinh":
            return Arcsinh.from_decades(*(number(element, name) for name in "TMA"))
        case other:
            raise ValueError(f"the {other!r} scale is not supported. Choose another scale")


def channel_name(dimension: Element) -> str:
    return attribute(find(dimension, "fcs-dimension"), "name")


def _within(value: float | None, bounds: Bounds, default: float | None) -> float | None:
    if value is None:
        return default
    low, high = bounds
    return min(max(value, value if low is None else low), np.inf if high is None else high)


def _read_matrix(element: Element) -> tuple[Spillover, dict[str, str]]:
    """The matrix, and its dyes by the names that gates use for them.

    Those of a square matrix are renamed after their detectors, as in an FCS file's matrix.
    """
    dyes, detectors = (
        tuple(attribute(name, "name") for name in find_all(element, f"{part}/fcs-dimension"))
        for part in ("fluorochromes", "detectors")
    )
    rows = [values(row, "coefficient") for row in children(element, "spectrum")]
    lengths = [len(row) for row in rows]
    inverted = flag(element, "matrix-inverted-already")
    if inverted and dyes and detectors and lengths == [len(dyes)] * len(detectors):
        rows = [tuple(row) for row in np.linalg.pinv(np.array(rows)).tolist()]
    elif inverted or not dyes or lengths != [len(detectors)] * len(dyes):
        raise ValueError("its matrix does not have a number for each fluorochrome and detector")
    names = detectors if len(dyes) == len(detectors) else dyes
    spoken = {name: name for name in names} | dict(zip(dyes, names, strict=True))
    return Spillover(names, detectors, tuple(rows)), spoken
