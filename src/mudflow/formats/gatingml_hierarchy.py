"""The names and tree that a Gating-ML file's author saw. Each program keeps them its own way."""

from collections.abc import Mapping
from typing import NamedTuple

from mudflow.core.limits import MAX_DEPTH, MAX_POPULATIONS
from mudflow.core.sample import Sample
from mudflow.formats.xml import Element, attribute, children, find, find_all, flag, tag_of


class Node(NamedTuple):
    """A population. `parent` is another's `key`, or empty at the top."""

    key: str
    parent: str
    name: str
    gate_id: str
    negated: bool = False


class Hierarchy(NamedTuple):
    """`shown_on` has the id of the transformation on which a channel was displayed, if known."""

    nodes: list[Node]
    shown_on: Mapping[str, str]
    borrowed: bool = False


def outlines_for(sample: Sample, root: Element, gates: Mapping[str, Element]) -> list[Hierarchy]:
    """One outline, or several where the file has more than one that could be this sample's."""
    if files := find_all(root, "*/workspace/fcsfile"):
        gated = [file for file in files if find(file, "gate") is not None]
        for name in (sample.source, sample.keywords.get("$FIL")):
            if named := [file for file in files if attribute(file, "name") == name]:
                return [_floreada(file) for file in named]
        if gated:
            return [_floreada(file)._replace(borrowed=True) for file in gated]
    tailored = {
        _cytobank_text(gate, "gate_id"): gate_id
        for gate_id, gate in gates.items()
        if _cytobank_text(gate, "fcs_file_filename").casefold() == sample.source.casefold()
        and _cytobank_text(gate, "gate_id")
    }
    own_version = {
        gate_id: tailored.get(_cytobank_text(gate, "gate_id"), gate_id)
        for gate_id, gate in gates.items()
    }
    nodes = _cytobank(gates) or _standard(gates)
    nodes = [node._replace(gate_id=own_version.get(node.gate_id, node.gate_id)) for node in nodes]
    return [Hierarchy(nodes, {})]


def holder_of(gate: Element) -> Element:
    """The element with a gate's axes and parent: for a quadrant, the one around it."""
    holder = gate.getparent()
    return holder if holder is not None and tag_of(gate) == "Quadrant" else gate


def _standard(gates: Mapping[str, Element]) -> list[Node]:
    return [
        Node(gate_id, attribute(holder_of(gate), "parent_id"), _name(gate), gate_id)
        for gate_id, gate in gates.items()
        if not _cytobank_text(gate, "fcs_file_filename")
    ]


def _name(gate: Element) -> str:
    return _cytobank_text(gate, "name") or attribute(gate, "name") or attribute(gate, "id")


def _floreada(file: Element) -> Hierarchy:
    """Floreada gives no parent ids, but lists a tree of named gates for each FCS file."""
    nodes = []
    for gate in file.iterdescendants("{*}gate"):
        gate_id, above = attribute(gate, "id"), gate.getparent()
        parent = "" if above is file else attribute(above, "id")
        nodes.append(Node(gate_id, parent, attribute(gate, "name") or gate_id, gate_id))
    shown_on = {
        attribute(parameter, "name"): attribute(parameter, "transformation-ref")
        for parameter in find_all(file, "parameters/parameter")
    }
    return Hierarchy(nodes, shown_on)


def _cytobank(gates: Mapping[str, Element]) -> list[Node]:
    """A Cytobank population is a set of gates, and its parent is the largest set within it.

    Where it adds several gates to its parent, all but the last become populations on the way.
    """
    sets = {
        gate_id: list(
            dict.fromkeys(
                (attribute(reference, "ref"), flag(reference, "use-as-complement"))
                for reference in children(find(gate, "and"), "gateReference")
            )
        )
        for gate_id, gate in gates.items()
        if _cytobank_text(gate, "gate_set_id")
    }
    if len(sets) > MAX_POPULATIONS or max(map(len, sets.values()), default=0) > MAX_DEPTH:
        raise ValueError(
            f"the limits are {MAX_POPULATIONS:,} populations of {MAX_DEPTH} gates each"
        )
    nodes: list[Node] = []
    known: dict[frozenset[tuple[str, bool]], str] = {frozenset(): ""}
    for set_id, members in sorted(sets.items(), key=lambda item: len(item[1])):
        if len(nodes) > MAX_POPULATIONS:
            break  # Placing these nodes reports the limit.
        whole = frozenset(members)
        reached = max(filter(whole.__gt__, known), key=len, default=whole)
        parent = known[reached]
        steps = [member for member in members if member not in reached] or [(set_id, False)]
        for number, (gate_id, negated) in enumerate(steps, 1):
            if number == len(steps):
                key, name = set_id, _name(gates[set_id])
            else:
                name = _name(gates[gate_id]) if gate_id in gates else gate_id
                key, name = f"{set_id} {number}", f"not {name}" if negated else name
            nodes.append(Node(key, parent, name, gate_id, negated))
            reached |= {(gate_id, negated)}
            known.setdefault(reached, key)
            parent = key
    return nodes


def _cytobank_text(gate: Element, field: str) -> str:
    element = find(gate, f"custom_info/cytobank/{field}")
    return "" if element is None else (element.text or "").strip()
