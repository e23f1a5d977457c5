"""Writing a sample's gates as Gating-ML 2.0."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from lxml import etree
from lxml.etree import _Element as Element

from mudflow.core.channels import name_key
from mudflow.core.errors import OutputError
from mudflow.core.sample import Sample, Spillover
from mudflow.core.text import unused_name
from mudflow.core.tree import PopulationPath, path_text
from mudflow.formats.fcs_write import applicable_matrix
from mudflow.formats.gatingml_scales import formula_of, standard_scale
from mudflow.formats.xml_write import NAMESPACES, add, add_points, write_xml
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import UNBOUNDED, Boolean, Bounds, Gate, Gating
from mudflow.gates.geometry import coordinates
from mudflow.gates.redrawing import redrawn
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle
from mudflow.gates.values import AxisValues
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear

_UNCOMPENSATED = "uncompensated"


def write_gatingml(path: Path, sample: Sample, gating: Gating) -> dict[PopulationPath, str]:
    """Write gates that select the same events of the sample in any program. Returns their IDs.

    A population that cannot be evaluated on the sample is left out. Each gate's own name, which
    an ID cannot always spell, is in `gating:name`.
    """
    masks = apply_gating(sample, gating).masks
    if not masks:
        raise OutputError(f"{sample.source} has no usable gate, so {path.name} was not written.")
    document, values = _Document(sample, gating.spillover), AxisValues(sample, gating.spillover)
    ids = {place: document.new_id(place[-1]) for place in masks}
    gates = [each for place in masks if isinstance(each := gating.definitions[place], Gate)]
    values.load([axis for gate in gates for axis in gate.axes])
    for place in masks:
        definition, parent = gating.definitions[place], ids.get(place[:-1])
        about = {"gating:id": ids[place], "gating:parent_id": parent, "gating:name": place[-1]}
        if isinstance(definition, Boolean):
            parts = [(ids[each.path], each.negated) for each in definition.operands]
            document.add_boolean(about, definition.operator, parts)
        elif isinstance(definition, Gate):
            scales = [standard_scale(axis.scale) for axis in definition.axes]
            events = values.unscaled(definition.axes, masks.get(place[:-1]))
            try:
                document.add_gate(about, redrawn(definition, scales, events))
            except ValueError as fault:
                raise OutputError(f"Gating-ML cannot hold {path_text(place)}: {fault}.") from None
    write_xml(path, document.finished())
    return ids


class _Document:
    def __init__(self, sample: Sample, spillover: Spillover | None) -> None:
        self._sample, self._spillover = sample, spillover
        self._root = etree.Element(f"{{{NAMESPACES['gating']}}}Gating-ML", nsmap=NAMESPACES)
        self._taken = {"root", "fcs", _UNCOMPENSATED}
        self._shared: dict[object, str] = {}

    def new_id(self, name: str) -> str:
        """As much of the name as XML allows in an ID."""
        plain = unicodedata.normalize("NFKD", name).replace("+", "pos")
        plain = re.sub(r"[^\w.-]+", "_", plain, flags=re.ASCII).strip("_")
        found = unused_name(plain if plain[:1].isalpha() else f"gate_{plain}", self._taken)
        self._taken.add(found.casefold())
        return found

    def finished(self) -> Element:
        """Matrices and scales come first, for programs that read from the top."""
        self._root[:] = sorted(self._root, key=lambda element: str(element.tag).endswith("Gate"))
        return self._root

    def add_boolean(
        self, about: Mapping[str, str | None], operator: str, parts: list[tuple[str, bool]]
    ) -> None:
        if len(parts) == 1:
            (only, negated) = parts[0]
            operator, parts = ("not", [(only, False)]) if negated else ("and", parts * 2)
        operation = add(add(self._root, "gating:BooleanGate", about), f"gating:{operator}")
        for gate_id, negated in parts:
            reference = {
                "gating:ref": gate_id,
                "gating:use-as-complement": "true" * negated or None,
            }
            add(operation, "gating:gateReference", reference)

    def add_gate(self, about: Mapping[str, str | None], gate: Gate) -> None:
        """The standard has no outside of a shape, only the NOT of a gate."""
        if not gate.inside:
            name = f"not {about['gating:name']}"
            inner = {**about, "gating:id": self.new_id(name), "gating:name": name}
            self.add_boolean(about, "and", [(str(inner["gating:id"]), True)])
            about = inner
        shape = gate.shape
        if isinstance(shape, Ellipsoid) and shape.dimensions == 1:
            ((low, high),) = coordinates(shape)
            shape = Rectangle((low,), (high,))
        element = add(self._root, f"gating:{type(shape).__name__}Gate", about)
        for at, axis in enumerate(gate.axes):
            dimension = self._add_dimension(element, axis, gate.bounds[at] if gate.bounds else None)
            if isinstance(shape, Rectangle):
                ends = {"min": shape.low[at], "max": shape.high[at]}
                given = {k: repr(float(end)) for k, end in ends.items() if end is not None}
                for key, text in (given or {"min": "-INF"}).items():
                    dimension.set(f"{{{NAMESPACES['gating']}}}{key}", text)
        if isinstance(shape, Polygon):
            add_points(element, shape.vertices)
        elif isinstance(shape, Ellipsoid):
            add_points(element, [shape.mean], "gating:mean")
            matrix = add(element, "gating:covarianceMatrix")
            add_points(matrix, shape.covariance, "gating:row", "gating:entry")
            add(element, "gating:distanceSquare", {"data-type:value": shape.distance_square})

    def _add_dimension(self, gate: Element, axis: Axis, bounds: Bounds | None) -> Element:
        scale = None
        if axis.scale != Linear() or bounds not in (None, UNBOUNDED):
            scale = self._transformation(*formula_of(axis.scale), bounds or UNBOUNDED)
        name, matrix = self._channel(axis.detector, axis)
        part = "data-type:fcs-dimension", {"data-type:name": name}
        if ratio := axis.ratio:
            below, other = self._channel(ratio.denominator, axis)
            constants = {"A": ratio.a, "B": ratio.b, "C": ratio.c}
            formula = self._transformation("fratio", constants, UNBOUNDED, (name, below))
            part = "data-type:new-dimension", {"data-type:transformation-ref": formula}
            matrix = matrix or other
        references = {"compensation-ref": matrix or _UNCOMPENSATED, "transformation-ref": scale}
        dimension = add(gate, "gating:dimension", {f"gating:{k}": v for k, v in references.items()})
        add(dimension, *part)
        return dimension

    def _transformation(
        self, tag: str, constants: dict[str, float], bounds: Bounds, names: tuple[str, ...] = ()
    ) -> str:
        key = tag, *constants.values(), bounds, names
        if key not in self._shared:
            self._shared[key] = self.new_id(tag)
            about = zip(("id", "boundMin", "boundMax"), (self._shared[key], *bounds), strict=True)
            holder = add(self._root, "transforms:transformation", _transforms(dict(about)))
            _add_names(add(holder, f"transforms:{tag}", _transforms(constants)), names)
        return self._shared[key]

    def _channel(self, detector: str, axis: Axis) -> tuple[str, str | None]:
        """The dimension's name, and the ID of the matrix that it comes out of."""
        key, channels = name_key(detector), self._sample.channels
        named = [each for each in channels if detector in (each.name, each.detector)]
        named = named or [each for each in channels if name_key(each.detector) == key]
        if stored := [each for each in named if each.compensated == axis.compensated]:
            return stored[0].name, None
        wanted = axis.matrix or self._spillover
        if axis.compensated and (matrix := applicable_matrix(wanted, channels)):
            dyes = dict(zip(map(name_key, matrix.dyes), _fluorochromes(matrix), strict=True))
            if key in dyes and len(matrix.detectors) > 1:
                return dyes[key], self._matrix(matrix)
        elif not axis.compensated and wanted and key in map(name_key, wanted.detectors):
            raise ValueError(f"it needs {detector} uncompensated, and the file has it compensated")
        return named[0].name, None

    def _matrix(self, matrix: Spillover) -> str:
        if matrix not in self._shared:
            self._shared[matrix] = self.new_id("spillover")
            about = {"transforms:id": self._shared[matrix]}
            element = add(self._root, "transforms:spectrumMatrix", about)
            _add_names(add(element, "transforms:fluorochromes"), _fluorochromes(matrix))
            _add_names(add(element, "transforms:detectors"), matrix.detectors)
            for row in matrix.coefficients:
                spectrum = add(element, "transforms:spectrum")
                for value in row:
                    add(spectrum, "transforms:coefficient", {"transforms:value": value})
        return self._shared[matrix]


def _fluorochromes(matrix: Spillover) -> tuple[str, ...]:
    """Named apart from their detectors, since a gate may use either."""
    square = matrix.dyes == matrix.detectors
    return tuple(f"Comp-{dye}" for dye in matrix.dyes) if square else matrix.dyes


def _add_names(parent: Element, names: tuple[str, ...]) -> None:
    for name in names:
        add(parent, "data-type:fcs-dimension", {"data-type:name": name})


def _transforms(attributes: Mapping[str, object]) -> dict[str, object]:
    return {f"transforms:{name}": value for name, value in attributes.items()}
