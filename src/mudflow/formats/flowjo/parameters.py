"""What a workspace's parameter names mean for one sample: channel, compensation and scale."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

from mudflow.core.channels import Role, name_key, parse_channel, role_of
from mudflow.core.sample import Spillover
from mudflow.core.text import parse_number
from mudflow.formats.fcs_data import stored_parameters
from mudflow.formats.gatingml_axes import read_standard_scale
from mudflow.formats.xml import Element, attribute, children, find, find_all, flag, number, tag_of
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Biex, Linear, Log, Scale, in_units

READABLE_DERIVED = ("importCsv", "eventNumber")
_CHANNEL_NAME = re.compile(r"\$P(\d{1,9})N")
# FlowJo can save a width basis of 0, and is reported to draw such an axis with this one.
_FALLBACK_WIDTH_BASIS = -(10**0.5)


def channel_names(keywords: Mapping[str, str]) -> list[str]:
    """The file's own channels, without any that FlowJo lists after them."""
    count = parse_number(keywords.get("$PAR", "")) or math.inf
    matches = ((_CHANNEL_NAME.fullmatch(key), name) for key, name in keywords.items())
    return [name for match, name in matches if match and int(match[1]) <= count]


def timestep_of(keywords: Mapping[str, str]) -> float:
    step = parse_number(keywords.get("$TIMESTEP", ""))
    return step if step and step > 0 else 1.0


def gains_of(keywords: Mapping[str, str]) -> dict[str, float]:
    """The `$PnG` that a sample's values were divided by, by `name_key` of the detector."""
    return {
        name_key(detector): 1 / stored.factor
        for detector, stored in stored_parameters(keywords).items()
        if stored.factor != 1 and not stored.decades and role_of(detector) != Role.TIME
    }


class Parameters:
    """Methods raise `ValueError` with the reason why a gate on that parameter cannot be used."""

    def __init__(
        self, sample: Element, keywords: Mapping[str, str], acquired: Spillover | None = None
    ) -> None:
        """`acquired` stands in for a matrix that `sample` lacks, as a template's samples do."""
        self._timestep = timestep_of(keywords)
        # FlowJo 10 plots values as they are stored, unless its preferences say otherwise.
        self._gains = {} if _divides_by_gain(sample, keywords) else gains_of(keywords)
        self._in_file = set(map(name_key, channel_names(keywords)))
        self._derived = {
            attribute(derived, "name"): attribute(derived, "type")
            for derived in find_all(sample, "DerivedParameters/DerivedParameter")
        }
        self._transforms = {
            attribute(find(transform, "parameter"), "name"): transform
            for path in ("DerivedParameters/DerivedParameter/Transform/*", "Transformations/*")
            for transform in find_all(sample, path)
        }
        self.spillover: Spillover | None = None
        self._dyes: dict[str, str] = {}
        self._axes: dict[str, Axis] = {}
        self._matrix_fault = ""
        if (matrix := find(sample, "spilloverMatrix")) is not None:
            self._dyes = _compensated_names(matrix)
            try:
                self.spillover = between_gains(_read_matrix(matrix), self._gains)
            except ValueError as fault:
                self._matrix_fault = str(fault)
        elif acquired:
            self._dyes = {f"Comp-{dye}".replace("/", "_"): dye for dye in acquired.dyes}
            self.spillover = between_gains(acquired, self._gains)

    def scales(self) -> dict[tuple[str, bool], Scale]:
        """Every scale that can be read."""
        scales = {}
        for name in self._transforms:
            with suppress(ValueError):
                axis = self.axis(name)
                scales[axis.detector, axis.compensated] = axis.scale
        return scales

    def has_scale(self, name: str) -> bool:
        return name in self._transforms

    def axis(self, name: str) -> Axis:
        if not name:
            raise ValueError("one of its axes has no name")
        if name not in self._axes:
            self._axes[name] = Axis(*self._channel(name), self._scale(name))
        return self._axes[name]

    def unit(self, name: str) -> float:
        """What one of the workspace's units is in the sample's.

        FlowJo times events by a gain of its own, which it fits to the start and end of the run.
        """
        if role_of(name) != Role.TIME:
            return 1 / self._gains.get(name_key(self._channel(name)[0]), 1.0)
        if (transform := self._transforms.get(name)) is None:
            return 1.0
        gain = number(transform, "gain", 1.0)
        if gain < 1e-20 or gain == 1:
            return 1.0
        return (self._timestep if name.casefold() == "time" else 1.0) / gain

    def _channel(self, name: str) -> tuple[str, bool]:
        if name in self._derived:
            if self._derived[name] not in READABLE_DERIVED:
                raise ValueError(f"{name!r} is a parameter that FlowJo derives by a formula")
            return name, False
        dye = self._dyes.get(name.replace("/", "_"))
        if dye is not None and (dye == name or name_key(name) not in self._in_file):
            if self._matrix_fault:
                raise ValueError(f"in the compensation matrix, {self._matrix_fault}")
            if parse_channel(dye).compensated:
                raise ValueError(f"{name!r} compensates a channel that was compensated already")
            return dye, True
        channel = parse_channel(name)
        if channel.compensated and self._in_file and name_key(name) not in self._in_file:
            raise ValueError(f"the workspace gives this sample no matrix for {name!r}")
        return channel.detector, channel.compensated

    def _scale(self, name: str) -> Scale:
        if (transform := self._transforms.get(name)) is None:
            return Linear()
        try:
            return in_units(_read_scale(transform), self.unit(name))
        except (ValueError, OverflowError) as fault:
            raise ValueError(f"on the axis {name!r}, {fault}") from None


def _divides_by_gain(sample: Element, keywords: Mapping[str, str]) -> bool:
    return any(
        flag(cytometer, "useGain") and attribute(cytometer, "cyt") == keywords.get("$CYT", "")
        for cytometer in find_all(sample.getroottree().getroot(), "Cytometers/Cytometer")
    )


def between_gains(matrix: Spillover, gains: Mapping[str, float]) -> Spillover:
    """The matrix that does to values divided by their gains what this does to stored ones."""
    rows = (
        tuple(
            value * (gains.get(name_key(dye), 1.0) / gains.get(name_key(detector), 1.0))
            for detector, value in zip(matrix.detectors, row, strict=True)
        )
        for dye, row in zip(matrix.dyes, matrix.coefficients, strict=True)
    )
    return Spillover(matrix.dyes, matrix.detectors, tuple(rows)) if gains else matrix


def _read_scale(element: Element) -> Scale:
    match tag_of(element):
        case "linear":
            return Linear(number(element, "minRange", 0), number(element, "maxRange"))
        case "log":
            decades = number(element, "decades")
            return Log(number(element, "offset") * 10.0**decades, decades)
        case "biex":
            top, width, *extent = (number(element, n) for n in ("maxRange", "width", "pos", "neg"))
            return Biex(top, width if width <= -1 else _FALLBACK_WIDTH_BASIS, *extent)
        case _:
            return read_standard_scale(element)


def _compensated_names(matrix: Element) -> dict[str, str]:
    """Each dye, by the names that gates may use for its compensated values."""
    prefix, suffix = attribute(matrix, "prefix", "Comp-"), attribute(matrix, "suffix")
    rows = [attribute(row, "parameter") for row in children(matrix, "spillover")]
    names = {f"{prefix}{dye}{suffix}": dye for dye in rows}
    for parameter in find_all(matrix, "parameters/parameter"):
        dye = attribute(parameter, "name")
        names[f"{prefix}{dye}{suffix}"] = dye
        if (infix := attribute(parameter, "userProvidedCompInfix")) not in ("", dye):
            names.setdefault(infix, dye)
            names.setdefault(f"{prefix}{infix}{suffix}", dye)
    return {name.replace("/", "_"): dye for name, dye in names.items()}


def _read_matrix(matrix: Element) -> Spillover:
    method = attribute(matrix, "weightOptAlgorithmType", "OLS")
    if flag(matrix, "spectral") and method != "OLS":
        raise ValueError(f"unmixing is by {method!r}, and only ordinary least squares is supported")
    rows = children(matrix, "spillover")
    dyes = tuple(attribute(row, "parameter") for row in rows)
    spills = [
        {attribute(cell, "parameter"): number(cell, "value") for cell in children(row)}
        for row in rows
    ]
    if not spills or any(spill.keys() != spills[0].keys() for spill in spills):
        raise ValueError("rows are missing or incomplete")
    detectors = dyes if set(dyes) == spills[0].keys() else tuple(spills[0])
    return Spillover(dyes, detectors, tuple(tuple(map(s.__getitem__, detectors)) for s in spills))
