"""Writing a FlowJo 10 workspace: a new one, or an edited copy of the user's."""

import itertools
import os
from pathlib import Path
from urllib.parse import quote

from lxml import etree
from lxml.etree import _Element as Element

from mudflow.core.channels import Channel, name_key
from mudflow.core.files import atomic_path
from mudflow.core.sample import Sample, Spillover
from mudflow.formats.fcs_write import applicable_matrix
from mudflow.formats.flowjo.folders import Surroundings
from mudflow.formats.flowjo.write_elements import (
    NAMESPACES,
    add,
    add_graph,
    add_matrix,
    add_node,
    flowjo_name,
    qualified,
)
from mudflow.formats.flowjo.write_sample import SampleEditor, absolute_uri, child
from mudflow.formats.xml import read_xml
from mudflow.gates.gating import Gating
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear, Scale

ALL_SAMPLES = "All Samples"
_DEFAULT_TOP = 262_144.0


class WorkspaceWriter:
    """Builds the workspace that `save` writes to `path`, from nothing or from `original`."""

    def __init__(self, path: Path, original: Path | None = None) -> None:
        self.path = path
        self.root = _empty_workspace() if original is None else _copy_of(original)
        gate_id = qualified(self.root, "gating:id")
        taken = {element.get(gate_id) for element in self.root.iter("{*}*")}
        self._gate_ids = (f"ID{n}" for n in itertools.count(1) if f"ID{n}" not in taken)
        self._matrix_names: dict[Spillover, str] = {}
        self._samples = {
            data_set.get("sampleID", ""): element
            for element in self.root.iterfind("SampleList/Sample")
            for data_set in element.iterfind("DataSet")
        }
        self._sample_ids = (str(n) for n in itertools.count(1) if str(n) not in self._samples)

    def add_sample(self, sample: Sample, gating: Gating, *, relative: bool = True) -> SampleEditor:
        """Add the FCS file at `sample.path`, with the matrix, scales and gates of `gating`.

        A `relative` address keeps working when the workspace and the file move together.
        """
        sample_id = next(self._sample_ids)
        element = self._samples[sample_id] = add(child(self.root, "SampleList"), "Sample")
        add(element, "DataSet", {"uri": "", "sampleID": sample_id})
        if matrix := applicable_matrix(gating.spillover, sample.channels):
            self._add_matrix(element, matrix)
        add(element, "Transformations")
        add(element, "Keywords")
        add_node(element, "SampleNode", "", sample.event_count).set("sampleID", sample_id)
        for group in self.root.iterfind(f"Groups/GroupNode[@name='{ALL_SAMPLES}']/Group"):
            add(child(group, "SampleRefs"), "SampleRef", {"sampleID": sample_id})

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

    def save(self) -> Path:
        etree.indent(self.root)
        with atomic_path(self.path) as partial, partial.open("wb") as file:
            etree.ElementTree(self.root).write(file, encoding="UTF-8", xml_declaration=True)
        return self.path

    def _uri(self, file: Path, relative: bool) -> str:
        if not relative:
            return absolute_uri(file)
        return "file:" + quote(
            os.fsencode(Path(os.path.relpath(file, self.path.parent)).as_posix())
        )

    def _add_matrix(self, sample: Element, matrix: Spillover) -> None:
        """FlowJo lists each matrix once, and repeats it in each sample that uses it."""
        if matrix not in self._matrix_names:
            listed = child(self.root, "Matrices")
            self._matrix_names[matrix] = f"Matrix {len(listed) + 1}"
            add_matrix(listed, matrix, self._matrix_names[matrix])
        add_matrix(sample, matrix, self._matrix_names[matrix])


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
    """The copy will lie elsewhere, so addresses that depend on the original's folder are fixed."""
    root, surroundings = read_xml(original), Surroundings(original)
    for data_set in root.iterfind("SampleList/Sample/DataSet[@uri]"):
        for path in surroundings.at_uri(data_set.get("uri", "")):
            data_set.set("uri", absolute_uri(path))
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
