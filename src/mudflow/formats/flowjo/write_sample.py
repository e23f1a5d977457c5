"""One sample of a workspace being written: its file, scales and population tree."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from lxml.etree import _Element as Element

from mudflow.core.channels import Role, name_key
from mudflow.core.drives import by_drive_letter
from mudflow.core.sample import Sample
from mudflow.core.text import parse_number
from mudflow.core.tree import ROOT, PopulationPath, path_text
from mudflow.formats.flowjo.parameters import Parameters, timestep_of
from mudflow.formats.flowjo.populations import population_nodes, read_gating
from mudflow.formats.flowjo.write_elements import (
    COMPENSATED_PREFIX,
    add_graph,
    add_node,
    add_scale,
    add_shape,
    flowjo_name,
)
from mudflow.formats.former_names import spells_name
from mudflow.formats.xml import attribute, find
from mudflow.formats.xml_write import add, qualified, xml_text
from mudflow.gates.gating import Boolean, Gate, Gating, Operand
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear, Scale, in_units

_ABOUT_THE_FILE = re.compile(
    r"\$(FIL|PAR|TOT|ORIGINALITY|DATATYPE|BYTEORD|NEXTDATA|(BEGIN|END).*|P\d+[BERG])"
)
_ABOUT_A_PARAMETER = re.compile(r"(\$?P)([0-9]{1,6})([A-Z]+)")


def child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return add(parent, tag) if found is None else found


class SampleEditor:
    """Edits a `Sample` element. `sample` is the FCS file that it stands for."""

    def __init__(self, element: Element, sample: Sample, gate_ids: Iterator[str]) -> None:
        self.element, self.sample, self._gate_ids = element, sample, gate_ids
        self.node = child(element, "SampleNode")

    @property
    def sample_id(self) -> str:
        return attribute(find(self.element, "DataSet"), "sampleID")

    @property
    def top_level_names(self) -> set[str]:
        return {node.get("name", "") for node in self.node.iterfind("Subpopulations/*")}

    @property
    def scaled_parameters(self) -> set[str]:
        """Every parameter that has a scale, derived ones included."""
        found = self.element.iterfind("Transformations/*/{*}parameter")
        return {attribute(element, "name") for element in found}

    def rename(self, name: str) -> None:
        self.node.set("name", xml_text(name))

    def forget_names(self, former: Collection[str]) -> None:
        """Leave out the keywords that spell a name which the file no longer has."""
        holder = child(self.element, "Keywords")
        for keyword in holder.findall("Keyword"):
            key, value = keyword.get("name", ""), keyword.get("value", "")
            if spells_name(key, value, former):
                if key.upper() == "$FIL":
                    keyword.set("value", xml_text(self.sample.source))
                else:
                    holder.remove(keyword)

    def describe_file(self, uri: str) -> None:
        """Make the address and the keywords fit the file. What the user typed stays."""
        child(self.element, "DataSet").set("uri", uri)
        self.node.set("count", str(self.sample.event_count))
        holder = child(self.element, "Keywords")
        self._renumber_extra_parameters(holder)
        for keyword in holder.findall("Keyword"):
            key = keyword.get("name", "").upper()
            if _ABOUT_THE_FILE.fullmatch(key) and key in self.sample.keywords:
                holder.remove(keyword)
        present = {keyword.get("name", "").upper() for keyword in holder.iterfind("Keyword")}
        for key, value in self.sample.keywords.items():
            if key not in present:
                add(holder, "Keyword", {"name": key, "value": value})

    def _renumber_extra_parameters(self, holder: Element) -> None:
        """FlowJo numbers compensated parameters on from the file's own, so make room."""
        counts = holder.findall("Keyword[@name='$PAR']")
        before = int(parse_number(counts[0].get("value", "")) or 0) if counts else 0
        added = int(parse_number(self.sample.keywords.get("$PAR", "")) or 0) - before
        for keyword in holder.iterfind("Keyword") if before and added > 0 else ():
            match = _ABOUT_A_PARAMETER.fullmatch(keyword.get("name", ""))
            if match and int(match[2]) > before:
                keyword.set("name", f"{match[1]}{int(match[2]) + added}{match[3]}")

    def add_scales(self, scales: Mapping[str, Scale]) -> None:
        """Give a scale to each parameter that has none yet."""
        present, parameters = self.scaled_parameters, self._parameters()
        timestep = timestep_of(self.sample.keywords)
        for parameter, scale in scales.items():
            if parameter not in present:
                gain = timestep if parameter.casefold() == "time" else 1
                shown = in_units(scale, 1 / parameters.unit(parameter))
                add_scale(child(self.element, "Transformations"), parameter, shown, gain)

    def set_scales(self, scales: Mapping[str, Scale]) -> None:
        for scale in self.element.findall("Transformations/*"):
            if attribute(find(scale, "parameter"), "name") in scales:
                child(self.element, "Transformations").remove(scale)
        self.add_scales(scales)

    def drop_derived_channels(self) -> None:
        """A derived parameter that has become a channel of the file no longer needs its source."""
        names = {channel.name for channel in self.sample.channels}
        for holder in self.element.iterfind("DerivedParameters"):
            holder[:] = [derived for derived in holder if derived.get("name") not in names]

    def add_csv_parameter(self, name: str, scale: Linear, csv: Path, column: int) -> None:
        holder = self.element.find("DerivedParameters")
        if holder is None:
            holder = add(self.element, "DerivedParameters")
            child(self.element, "Keywords").addprevious(holder)
        source = {"type": "importCsv", "importFile": absolute_uri(csv)}
        place = {"range": round(scale.high - scale.low), "columnIndex": column}
        parameter = add(holder, "DerivedParameter", {"name": name, **source, **place})
        add_scale(add(parameter, "Transform"), name, scale)

    def parameter(self, axis: Axis) -> str:
        """FlowJo's name for an axis. A label read from a CSV is in no channel."""
        key = name_key(axis.detector)
        channels = [c for c in self.sample.channels if name_key(c.detector) == key]
        for channel in channels:
            if channel.compensated and axis.compensated:
                return flowjo_name(channel.name)
        name = flowjo_name(
            min(channels, key=lambda c: c.compensated).name if channels else axis.detector
        )
        matrix = self.element.find("{*}spilloverMatrix")
        if not axis.compensated or matrix is None:
            return name
        dyes = {name_key(attribute(row, "parameter")) for row in matrix.iterfind("{*}spillover")}
        prefix, suffix = matrix.get("prefix", COMPENSATED_PREFIX), matrix.get("suffix", "")
        return prefix + name + suffix if key in dyes else name

    def shown_axes(self, axes: Sequence[Axis]) -> dict[Axis, Axis]:
        """Each axis with the scale that this workspace shows it on, where we can read that."""
        parameters, shown = self._parameters(), {}
        for axis in (each for each in axes if not (each.ratio or each.matrix)):
            with suppress(ValueError):
                shown[axis] = parameters.axis(self.parameter(axis))
        return shown

    def read_gating(self) -> Gating:
        """The sample's gates as they now stand."""
        return read_gating(self.node, self._parameters())

    def set_counts(self, counts: Mapping[PopulationPath, int]) -> None:
        nodes = population_nodes(self.node)
        for path, count in counts.items():
            nodes[path].set("count", str(count))

    def _parameters(self) -> Parameters:
        return Parameters(self.element, self.sample.keywords)

    def add_gating(
        self, gating: Gating, views: Mapping[PopulationPath, Sequence[Axis]] | None = None
    ) -> None:
        """Append a tree beside the one that is there.

        `views` gives the axes on which a population's parent opens, if not those of its gate.
        """
        gates = {p: gate for p, gate in gating.definitions.items() if isinstance(gate, Gate)}
        self.add_scales({self.parameter(a): a.scale for gate in gates.values() for a in gate.axes})
        shown = {path: gate.axes for path, gate in gates.items()} | dict(views or {})
        tree, parameters = gating.tree, self._parameters()

        def plot(path: PopulationPath) -> list[str]:
            for candidate in (*tree.children(path), path):
                if candidate in shown:
                    return [self.parameter(axis) for axis in shown[candidate][:2]]
            return self.first_plot()

        nodes = {ROOT: self.node}

        def add_population(path: PopulationPath, definition: Gate | Boolean) -> None:
            siblings = child(nodes[path[:-1]], "Subpopulations")
            gate = None
            operands: tuple[PopulationPath, ...] = ()
            if isinstance(definition, Gate):
                tag, gate = "Population", definition
            elif len(definition.operands) == 1 and definition.operands[0].negated:
                # FlowJo recounts a NOT from its own copy of the gate, and finds nothing without.
                tag, operands = "NotNode", (definition.operands[0].path,)
                gate = gates.get(operands[0])
            else:
                tag = f"{definition.operator.title()}Node"
                operands = tuple(plain(operand, path[:-1]) for operand in definition.operands)
            node = add_node(siblings, tag, path[-1], gating.stored_counts.get(path, -1))
            nodes[path] = node
            add_graph(node, plot(path) if path in tree else self.first_plot())
            if gate:
                self._add_gate(node, gate, nodes[path[:-1]], parameters)
            if operands:
                dependents = add(node, "Dependents")
                for operand in operands:
                    add(dependents, "Dependent", {"name": path_text(operand)})

        def plain(operand: Operand, parent: PopulationPath) -> PopulationPath:
            """AND and OR cannot negate a part, so that becomes a population of its own."""
            if not operand.negated:
                return operand.path
            path = (*parent, "not " + " ".join(operand.path))
            if path not in nodes:
                add_population(path, Boolean("and", (operand,)))
            return path

        for path, definition in gating.definitions.items():
            if isinstance(definition, Gate | Boolean) and path[:-1] in nodes:
                add_population(path, definition)

    def first_plot(self) -> list[str]:
        channels = sorted(self.sample.channels, key=lambda channel: channel.role != Role.SCATTER)
        return [flowjo_name(channel.name) for channel in channels[:2]]

    def _add_gate(self, node: Element, gate: Gate, parent: Element, parameters: Parameters) -> None:
        above = parent.find("Gate")
        parent_id = None if above is None else above.get(qualified(above, "gating:id"))
        holder = add(
            node, "Gate", {"gating:id": next(self._gate_ids), "gating:parent_id": parent_id}
        )
        names = [self.parameter(axis) for axis in gate.axes]
        units = map(parameters.unit, names)
        scales = [in_units(a.scale, 1 / unit) for a, unit in zip(gate.axes, units, strict=True)]
        add_shape(holder, gate, names, scales)


def absolute_uri(path: Path) -> str:
    """`file:/C:/...` as FlowJo spells it, and `file:////server/...` for a share with no letter."""
    uri = by_drive_letter(path.resolve()).as_uri()
    local = uri.startswith("file:///")
    return "file:" + (uri.removeprefix("file://") if local else "//" + uri.removeprefix("file:"))
