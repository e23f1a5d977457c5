"""Recounting a written workspace, with FlowKit and with our own reader."""

import re
import warnings
from unittest.mock import patch
from urllib.parse import unquote

from mudflow.export import Exporter
from mudflow.export.scheme import GatingScheme
from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.formats.gatingml import read_gatingml
from mudflow.formats.xml import attribute, read_xml
from mudflow.gates.apply import apply_gating
from mudflow.result_store.writing import open_model
from mudflow.study.sources import find_sources


def counts_of(masks):
    return {path: int(mask.sum()) for path, mask in masks.items()}


def flowkit_counts(workspace, files=None):
    """Counts by sample name and path. Without `files`, FlowKit follows the workspace's URIs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import flowkit

        # FlowKit keeps the slash before the drive in FlowJo's own `file:/C:/...`.
        with patch("flowkit._utils.wsp_utils.unquote", path_in_uri):
            opened = flowkit.Workspace(
                str(workspace), files and list(map(str, files)), find_fcs_files_from_wsp=not files
            )
        opened.analyze_samples(use_mp=False)
    counts = {}
    for row in opened.get_analysis_report().to_dict("records"):
        path = (*row["gate_path"][1:], row["gate_name"])
        counts.setdefault(row["sample_id"], {})[path] = row["count"]
    return counts


def path_in_uri(path):
    return re.sub("^/(?=[A-Z]:)", "", unquote(path))


def own_masks(workspace):
    found = locate_samples(read_workspace(workspace)).found
    return {entry.name: apply_gating(sample, entry.gating).masks for entry, sample in found}


def own_counts(workspace):
    return {name: counts_of(masks) for name, masks in own_masks(workspace).items()}


def stored_counts(workspace):
    return {entry.name: entry.gating.stored_counts for entry in read_workspace(workspace).samples}


def exporter_of(folder, kinds, model):
    return Exporter(folder, kinds, GatingScheme.of(model), open_model(model)[1])


def export(folder, kinds, model, inputs):
    """Gate and export the inputs. Returns the results, and the exporter."""
    exporter = exporter_of(folder, kinds, model)
    results = [model.gate(source) for source in find_sources(inputs)[0]]
    written = [path for result in results for path in exporter.add(result)] + exporter.finish()
    assert all(path.is_file() and path.is_relative_to(folder) for path in written)
    return results, exporter


def automatic(by_path, mark=" (auto)"):
    """The automatic tree, under the paths that mudflow reported."""
    return {
        (path[0].removesuffix(mark), *path[1:]): value
        for path, value in by_path.items()
        if path[0].endswith(mark)
    }


def manual(by_path):
    return {path: value for path, value in by_path.items() if " (auto" not in path[0]}


def reported(results):
    return {f"{result.name}.fcs": counts_of(result.membership.masks) for result in results}


def flowkit_gatingml_counts(xml, file):
    """Counts by path. FlowKit first checks the file against the standard's schema."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import flowkit

        report = flowkit.parse_gating_xml(str(xml)).gate_sample(flowkit.Sample(str(file))).report
    names = {attribute(gate, "id"): attribute(gate, "name") for gate in read_xml(xml)}
    return {
        tuple(map(names.get, (*row["gate_path"][1:], row["gate_name"]))): row["count"]
        for row in report.to_dict("records")
    }


def own_gatingml_masks(xml, sample):
    return apply_gating(sample, read_gatingml(xml).gating_for(sample)).masks
