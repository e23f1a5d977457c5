"""Recounting a written workspace, with FlowKit and with our own reader."""

import warnings

from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.gates.apply import apply_gating


def counts_of(masks):
    return {path: int(mask.sum()) for path, mask in masks.items()}


def flowkit_counts(workspace, files=None):
    """Counts by sample name and path. Without `files`, FlowKit follows the workspace's URIs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import flowkit

        opened = flowkit.Workspace(
            str(workspace), files and list(map(str, files)), find_fcs_files_from_wsp=not files
        )
        opened.analyze_samples(use_mp=False)
    counts = {}
    for row in opened.get_analysis_report().to_dict("records"):
        path = (*row["gate_path"][1:], row["gate_name"])
        counts.setdefault(row["sample_id"], {})[path] = row["count"]
    return counts


def own_masks(workspace):
    found = locate_samples(read_workspace(workspace)).found
    return {entry.name: apply_gating(sample, entry.gating).masks for entry, sample in found}


def own_counts(workspace):
    return {name: counts_of(masks) for name, masks in own_masks(workspace).items()}


def stored_counts(workspace):
    return {entry.name: entry.gating.stored_counts for entry in read_workspace(workspace).samples}
