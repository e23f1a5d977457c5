"""Gating-ML 2.0, and the dialects that Cytobank, Floreada and FlowJo export."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from mudflow.core.errors import InputError
from mudflow.core.files import fitting_stem
from mudflow.core.sample import Sample
from mudflow.core.text import brief_file_name, safe_file_name
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.formats.gatingml_axes import AxisReader
from mudflow.formats.gatingml_gates import read_boolean, read_gate
from mudflow.formats.gatingml_hierarchy import Hierarchy, Node, outlines_for
from mudflow.formats.read import DIVA_ADVICE
from mudflow.formats.xml import Element, attribute, children, read_xml, tag_of
from mudflow.gates.gating import Definition, Gate, Gating, PathNamer, Unsupported
from mudflow.preprocess.scales import Linear, Scale

_GATES = ("RectangleGate", "PolygonGate", "EllipsoidGate", "BooleanGate")


def gatingml_file(folder: Path, sample: str) -> Path:
    """A sample's own file, in a folder that has one for each. It may have been written elsewhere,
    where a path had more room or less."""
    stems = safe_file_name(sample), brief_file_name(sample)
    found = filter(Path.is_file, (folder / f"{stem}.xml" for stem in stems))
    return next(found, folder / f"{fitting_stem(folder, sample)}.xml")


def read_gatingml(path: Path | str) -> "GatingML":
    path = Path(path)
    root = read_xml(path)
    if tag_of(root) == "bdfacs":
        raise InputError(f"{path.name} is not a Gating-ML file. {DIVA_ADVICE}")
    if tag_of(root) != "Gating-ML":
        raise InputError(
            f"{path.name} is not a Gating-ML file: its XML starts with <{tag_of(root)}>. "
            "Give a Gating-ML 2.0 file or a FlowJo workspace (.wsp)."
        )
    if "/Gating-ML/v1" in str(root.tag):
        raise InputError(f"{path.name} is Gating-ML 1. Export the gates again as Gating-ML 2.0.")
    return GatingML(path, root)


class GatingML:
    """A file of gates. Which apply, and how they are compensated, depends on the sample."""

    def __init__(self, path: Path, root: Element) -> None:
        self.path = path
        self._root = root
        self._gates: dict[str, Element] = {}
        for element in children(root, *_GATES, "QuadrantGate"):
            for gate in [element] if tag_of(element) in _GATES else children(element, "Quadrant"):
                gate_id = attribute(gate, "id")
                if not gate_id or self._gates.setdefault(gate_id, gate) is not gate:
                    raise InputError(
                        f"In {path.name}, the gate on line {gate.sourceline} has no id of its "
                        "own. Export the gates again."
                    )
        if not self._gates:
            raise InputError(f"{path.name} holds no gates. Draw some, and export them again.")

    def gating_for(self, sample: Sample) -> Gating:
        axes = AxisReader(self._root, sample)
        try:
            outlines = outlines_for(sample, self._root, self._gates)
            versions = [self._definitions(outline, axes) for outline in outlines]
        except ValueError as fault:
            raise InputError(f"Cannot use {self.path.name}: {fault}. Export fewer gates.") from None
        definitions, varying = _most_common(versions)
        notes = list(axes.notes)
        if varying:
            notes.append(
                f"{self.path.name} does not show which of {len(versions)} sets of gates belongs "
                f"to {sample.source}. For the {varying} gates that differ between them, the most "
                "common version is used. To avoid this, give each file a name of its own in $FIL."
            )
        borrowed = any(outline.borrowed or not outline.nodes for outline in outlines)
        return Gating(definitions, axes.spillover, _scales(definitions), {}, tuple(notes), borrowed)

    def _definitions(
        self, outline: Hierarchy, axes: AxisReader
    ) -> dict[PopulationPath, Definition]:
        placed = list(_place(outline.nodes))
        paths = {node.key: path for node, path, _ in placed}
        definitions: dict[PopulationPath, Definition] = {}
        for node, path, attached in placed:
            try:
                if not attached:
                    raise ValueError(f"its parent {node.parent!r} is missing or lies under it")
                if (element := self._gates.get(node.gate_id)) is None:
                    raise ValueError(f"the file has no gate {node.gate_id!r}")
                if tag_of(element) == "BooleanGate":
                    definitions[path] = read_boolean(element, paths)
                else:
                    gate = read_gate(element, axes, outline.shown_on)
                    inside = gate.inside != node.negated
                    definitions[path] = msgspec.structs.replace(gate, inside=inside)
            except ValueError as fault:
                definitions[path] = Unsupported.because(fault)
        return definitions


def _place(nodes: Sequence[Node]) -> Iterator[tuple[Node, PopulationPath, bool]]:
    """Each node with its path, parents first. One whose parent cannot be found goes at the top."""
    namer = PathNamer()
    below = defaultdict(list)
    for node in nodes:
        below[node.parent].append(node)
    keys, seen = {node.key for node in nodes}, set()

    def walk(
        node: Node, parent: PopulationPath, attached: bool
    ) -> Iterator[tuple[Node, PopulationPath, bool]]:
        if node.key not in seen:
            seen.add(node.key)
            path = namer.child(parent, node.name)
            yield node, path, attached
            for child in below[node.key]:
                yield from walk(child, path, True)

    for node in sorted(nodes, key=lambda node: node.parent in keys):
        yield from walk(node, ROOT, not node.parent)


def _most_common(
    versions: Sequence[Mapping[PopulationPath, Definition]],
) -> tuple[dict[PopulationPath, Definition], int]:
    """The most common definition of each population, and how many have more than one."""
    votes: dict[PopulationPath, Counter[Definition]] = defaultdict(Counter)
    for version in versions:
        for path, definition in version.items():
            votes[path][definition] += 1
    chosen = {path: counter.most_common(1)[0] for path, counter in votes.items()}
    varying = sum(count < len(versions) for _, count in chosen.values())
    return {path: definition for path, (definition, _) in chosen.items()}, varying


def _scales(definitions: Mapping[PopulationPath, Definition]) -> dict[tuple[str, bool], Scale]:
    scales: dict[tuple[str, bool], Scale] = {}
    for definition in definitions.values():
        for axis in definition.axes if isinstance(definition, Gate) else ():
            if axis.scale != Linear() and axis.ratio is None:
                scales.setdefault((axis.detector, axis.compensated), axis.scale)
    return scales
