"""A workspace's stored counts beside mudflow's and FlowKit's. The benchmark uses it too."""

import warnings
from typing import NamedTuple

import numpy as np

from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.gates.apply import apply_gating
from mudflow.gates.shapes import Polygon
from mudflow.preprocess.axes import Projection


class Count(NamedTuple):
    sample: str
    path: tuple
    flowjo: int
    mudflow: int
    flowkit: int

    def near(self, count):
        return abs(count - self.flowjo) <= max(5, self.flowjo / 100)

    @property
    def acceptable(self):
        no_further = abs(self.mudflow - self.flowjo) <= abs(self.flowkit - self.flowjo)
        return self.near(self.mudflow) or no_further


def flowkit_results(workspace, files):
    """FlowKit's result for each file in `files`, a mapping from the sample's name."""
    import flowkit

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        samples = [flowkit.Sample(str(path), sample_id=name) for name, path in files.items()]
        peer = flowkit.Workspace(str(workspace), fcs_samples=samples)
        for name in files:
            peer.analyze_samples(sample_id=name, use_mp=False)
    return {name: peer.get_gating_results(name) for name in files}


def compare_counts(workspace):
    found = locate_samples(read_workspace(workspace)).found
    peer = flowkit_results(workspace, {entry.name: sample.path for entry, sample in found})
    return [
        Count(
            entry.name,
            path,
            entry.gating.stored_counts[path],
            int(mask.sum()),
            int(peer[entry.name].get_gate_count(path[-1], ("root", *path[:-1]))),
        )
        for entry, sample in found
        for path, mask in apply_gating(sample, entry.gating).masks.items()
    ]


def flowjo_grid_counts(sample, gating):
    """Counts with each polygon, and the events in it, rounded down to 256 steps per axis."""

    def on_grid(positions):
        return np.clip(np.floor(np.asarray(positions) * 256), 0, 255)

    masks, rows = {(): True}, sample.to_numpy()
    for path, gate in gating.definitions.items():
        scaled = Projection(sample, gate.axes, gating.spillover).scaled(rows)
        if isinstance(gate.shape, Polygon):
            own = Polygon(tuple(map(tuple, on_grid(gate.shape.vertices)))).contains(on_grid(scaled))
        else:
            own = gate.contains(scaled)
        masks[path] = own & masks[path[:-1]]
    return {path: int(masks[path].sum()) for path in gating.definitions}


def held_by(gate, result, path):
    """The events of the population's parent that lie in a gate, by the shape alone."""
    values = Projection(result.sample, gate.axes, result.spillover).scaled(result.sample.to_numpy())
    return gate.contains(values) & (result.mask(path[:-1]) if path[:-1] else True)
