"""Writing a FlowJo 10 workspace: a new one, or an edited copy of the user's."""

import itertools
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from copy import deepcopy
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from lxml import etree
from lxml.etree import _Element as Element

from mudflow.core.channels import Channel, name_key
from mudflow.core.sample import Sample
from mudflow.formats.fcs_write import applicable_matrix
from mudflow.formats.flowjo.folders import Surroundings
from mudflow.formats.flowjo.parameters import between_gains, gains_of
from mudflow.formats.flowjo.write_elements import (
    add_graph,
    add_matrix,
    add_node,
    flowjo_name,
)
from mudflow.formats.flowjo.write_pruning import ALL_SAMPLES, private_words, prune
from mudflow.formats.flowjo.write_sample import SampleEditor, absolute_uri, child
from mudflow.formats.xml import attribute, read_xml
from mudflow.formats.xml_write import NAMESPACES, add, qualified, write_xml
from mudflow.gates.gating import Gating
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear, Scale

_DEFAULT_TOP = 262_144.0


class WorkspaceWriter:
    """Builds the workspace that `save` writes to `path`, from nothing or from `original`."""

    def __init__(self, path: Path, original: Path | None = None) -> None:
        self.path = path
        self.root = _empty_workspace() if original is None else _copy_of(original)
        taken = {attribute(element, "id") for element in self.root.iter("Gate")}
        self._gate_ids = (f"ID{n}" for n in itertools.count(1) if f"ID{n}" not in taken)
        self._samples = _samples_of(self.root)
        # Hashed, so that a record of an export can hold one and give no name away.
        self.identities = {
            sample_id: sha256(
                ascii(attribute(each.find("SampleNode"), "name")).encode()
            ).hexdigest()
            for sample_id, each in self._samples.items()
        }
        self._private = private_words(self._samples.values())
        self._sample_ids = (str(n) for n in itertools.count(1) if str(n) not in self._samples)

    def add_sample(self, sample: Sample, gating: Gating, *, relative: bool = True) -> SampleEditor:
        """Add the FCS file at `sample.path`, with the matrix, scales and gates of `gating`.

        A `relative` address keeps working when the workspace and the file move together.
        """
        element = add(child(self.root, "SampleList"), "Sample")
        add(element, "DataSet", {"uri": ""})
        if matrix := applicable_matrix(gating.spillover, sample.channels):
            gains = {key: 1 / gain for key, gain in gains_of(sample.keywords).items()}
            add_matrix(element, between_gains(matrix, gains))
        add(element, "Transformations")
        add(element, "Keywords")
        add_node(element, "SampleNode", "", sample.event_count)
        sample_id = self._register(element)

        editor = self.edit_sample(sample_id, sample, relative=relative)
        editor.rename(sample.source)
        add_graph(editor.node, editor.first_plot())
        editor.add_scales(_scales(editor, gating))
        editor.add_gating(gating)
        return editor

    def edit_sample(self, sample_id: str, sample: Sample, *, relative: bool = True) -> SampleEditor:
        """Point a sample of the workspace at the FCS file `sample.path`."""
        if sample.path is None:
            raise ValueError("a workspace can only hold samples that are files")
        editor = SampleEditor(self._samples[sample_id], sample, self._gate_ids)
        editor.describe_file(self._uri(sample.path, relative))
        return editor

    def adopt_samples(
        self, workspace: Path, sample_ids: Mapping[str, str | None]
    ) -> dict[str, str]:
        """Take samples over from a workspace in the same folder. Returns each one's ID here.

        `sample_ids` are theirs there, each with the `identity` of the sample here that it replaces.
        """
        theirs, ids = _samples_of(read_xml(workspace)), {}
        for sample_id, identity in sample_ids.items():
            element, ours = theirs[sample_id], self._samples.get(sample_id)
            renumbered: dict[str, str] = defaultdict(lambda: next(self._gate_ids))
            for gate in element.iter("Gate"):
                for key in (qualified(gate, "gating:id"), qualified(gate, "gating:parent_id")):
                    if key in gate.attrib:
                        gate.set(key, renumbered[gate.get(key, "")])
            samples = child(self.root, "SampleList")
            if ours is not None and identity and self.identities.get(sample_id) == identity:
                samples.replace(ours, element)
                ids[sample_id] = sample_id
            else:
                samples.append(element)
                ids[sample_id] = self._register(element)
        return ids

    def keep_only(self, sample_ids: Collection[str]) -> list[str]:
        """Take out all other samples, and whatever tells of them. Says what went."""
        return prune(self.root, sample_ids, self._private)

    def save(self) -> Path:
        write_xml(self.path, self.root)
        return self.path

    def _uri(self, file: Path, relative: bool) -> str:
        if not relative:
            return absolute_uri(file)
        # With `file:` before it, a relative path is an opaque URI, in which Java finds no path.
        return quote(os.fsencode(Path(os.path.relpath(file, self.path.parent)).as_posix()))

    def _register(self, sample: Element) -> str:
        """Give a new sample an ID, and enter it and its matrix in the workspace's lists."""
        sample_id = next(self._sample_ids)
        self._samples[sample_id] = sample
        for element in sample.iterchildren("DataSet", "SampleNode"):
            element.set("sampleID", sample_id)
        for group in self.root.iterfind(f"Groups/GroupNode[@name='{ALL_SAMPLES}']/Group"):
            add(child(group, "SampleRefs"), "SampleRef", {"sampleID": sample_id})
        listed = child(self.root, "Matrices")
        for matrix in sample.iterchildren("{*}spilloverMatrix"):
            if attribute(matrix, "id") not in {attribute(other, "id") for other in listed}:
                listed.append(deepcopy(matrix))
        return sample_id


def _samples_of(root: Element) -> dict[str, Element]:
    found = root.iterfind("SampleList/Sample")
    return {attribute(element.find("DataSet"), "sampleID"): element for element in found}


def _scales(editor: SampleEditor, gating: Gating) -> dict[str, Scale]:
    """A scale for every parameter. A gate's own comes first: its edges are straight on that."""
    known = {
        (name_key(detector), compensated): scale
        for (detector, compensated), scale in gating.scales.items()
    }
    for definition in gating.definitions.values():
        for axis in getattr(definition, "axes", ()):
            known[name_key(axis.detector), axis.compensated] = axis.scale
    scales = {}
    for channel in editor.sample.channels:
        key = name_key(channel.detector)
        # FlowKit scales a compensated axis by the uncompensated entry, so default to the same.
        either = known.get((key, True)) or known.get((key, False)) or _linear(channel)
        scales[flowjo_name(channel.name)] = known.get((key, channel.compensated), either)
        scales.setdefault(editor.parameter(Axis(channel.detector, True)), either)
    return scales


def _linear(channel: Channel) -> Scale:
    return Linear(0.0, channel.top or _DEFAULT_TOP)


def _copy_of(original: Path) -> Element:
    """The copy will lie elsewhere, so it says where CSV files were found from the original."""
    root, surroundings = read_xml(original), Surroundings(original)
    root.attrib.pop("nonAutoSaveFileName", None)  # where the original lies
    for derived in root.iterfind("SampleList/Sample/DerivedParameters/*[@importFile]"):
        if len(paths := surroundings.named_by(derived.get("importFile", ""))) == 1:
            derived.set("importFile", absolute_uri(paths[0]))
    return root


def _empty_workspace() -> Element:
    root = etree.Element("Workspace", nsmap=NAMESPACES)
    root.attrib.update({"version": "20.0", "flowJoVersion": "10.6.1", "curGroup": ALL_SAMPLES})
    add(root, "WindowPosition", {"x": 100, "y": 100, "width": 700, "height": 700, "displayed": 1})
    columns = add(root, "Columns")
    for key, width in (("name", 360), ("statistic", 140), ("ncells", 140)):
        add(
            add(columns, "TColumn", {"width": width}), "Property", {"key": f"fj.appnode.prop.{key}"}
        )
    add(root, "Matrices")
    add(root, "Cytometers")
    node = add_node(add(root, "Groups"), "GroupNode", ALL_SAMPLES, -1, ALL_SAMPLES)
    add_graph(node, ())
    role = {"live": 1, "role": "ws.group.dlog.test", "key": "", "synchronized": 0}
    look = {"foreground": "#000000", "fontStyle": "bold"}
    group = add(node, "Group", {"name": ALL_SAMPLES, **role, **look})
    for tag in ("Criteria", "SampleRefs", "Keywords"):
        add(group, tag)
    add(root, "SampleList")
    return root
