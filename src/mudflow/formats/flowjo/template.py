"""A FlowJo template: the gates of its groups, laid over the files that a user names."""

import re
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from lxml import etree

from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.core.text import listed
from mudflow.formats.flowjo.controls import control_reason
from mudflow.formats.flowjo.parameters import Parameters
from mudflow.formats.flowjo.populations import read_gating
from mudflow.formats.flowjo.read import WorkspaceSample
from mudflow.formats.xml import Element, attribute, children, find, find_all

_EVERY_SAMPLE = "All Samples"


def apply_template(path: Path, root: Element, sample: Sample, group: str | None) -> WorkspaceSample:
    """The sample as it would be in a workspace made from the template."""
    nodes = _groups(path, root, group)
    matrix = _matrix(path, root, sample)
    stand_in = etree.Element("Sample")
    stand_in.extend(deepcopy(each) for each in [matrix] if each is not None)
    etree.SubElement(stand_in, "Transformations").extend(map(deepcopy, _scales(root, matrix)))
    tree = etree.SubElement(node := etree.Element("SampleNode"), "Subpopulations")
    for each in nodes:
        _merge(tree, find(each, "Subpopulations"))
    acquired = sample.spillover or sample.withheld_spillover
    parameters = Parameters(stand_in, sample.keywords, acquired)
    try:
        gating = read_gating(node, parameters)
    except ValueError as fault:
        raise InputError(f"Cannot use {path.name}: {fault}. Correct it in FlowJo.") from None
    for name in (attribute(each, "name") for each in tree.iter("{*}fcs-dimension")):
        if re.match("(FJ)?Comp-", name) and not parameters.has_scale(name):
            raise InputError(
                f"{path.name} does not say on which scale {name} was gated. Add the FCS files "
                "to it in FlowJo, and save it as a workspace."
            )
    return WorkspaceSample(
        sample.name,
        sample.source,
        tuple(attribute(each, "name") for each in nodes),
        replace(gating, stored_counts={}, borrowed=True),
        sample.keywords,
        control_reason(sample.source, sample.keywords, False),
    )


def _groups(path: Path, root: Element, wanted: str | None) -> list[Element]:
    """The gates that every sample has, and those of one other group."""
    nodes = find_all(root, "Groups/GroupNode")
    shared = [node for node in nodes if attribute(node, "name") == _EVERY_SAMPLE]
    others = {
        attribute(node, "name"): node
        for node in nodes
        if node not in shared and find(node, "Subpopulations/*") is not None
        if not attribute(find(node, "Group"), "role").endswith(".compensation")
    }
    if wanted is not None:
        return shared + [n for name, n in others.items() if name.casefold() == wanted.casefold()]
    if len(others) > 1:
        raise InputError(
            f"{path.name} is a template with gates for several groups. Choose one with --group: "
            f"{listed(others, 20)}."
        )
    return [*shared, *others.values()]


def _merge(tree: Element, more: Element | None) -> None:
    """A group repeats the parents of its own gates."""
    known = {attribute(node, "name"): node for node in children(tree)}
    for node in children(more):
        if (same := known.get(attribute(node, "name"))) is None:
            tree.append(deepcopy(node))
            continue
        if (below := find(same, "Subpopulations")) is None:
            below = etree.SubElement(same, "Subpopulations")
        _merge(below, find(node, "Subpopulations"))


def _matrix(path: Path, root: Element, sample: Sample) -> Element | None:
    """The matrix that the lab made for these detectors. None leaves a file to its own."""
    raw = {name_key(channel.detector) for channel in sample.channels if not channel.compensated}
    edited = [
        matrix
        for matrix in find_all(root, "Matrices/spilloverMatrix")
        if not attribute(matrix, "name").startswith("Acquisition-defined")
        if raw >= {name_key(attribute(c, "parameter")) for c in find_all(matrix, "spillover/*")}
    ]
    if len(edited) > 1:
        raise InputError(
            f"{path.name} holds several matrices that fit {sample.source}. Add the FCS files to "
            "it in FlowJo, apply the right one, and save it as a workspace."
        )
    return edited[0] if edited else None


def _scales(root: Element, matrix: Element | None) -> list[Element]:
    """FlowJo keeps a set of scales for each matrix. The last of a name counts."""
    stores = find_all(root, "Cytometers/Cytometer/TransformStore/MatrixID")
    stores.sort(key=lambda store: attribute(store, "matrixId") == attribute(matrix, "id"))
    return [scale for store in stores for scale in find_all(store, "Transforms/*")]
