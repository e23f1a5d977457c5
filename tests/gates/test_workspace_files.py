"""Workspaces that FlowJo saved, against its stored counts and FlowKit's."""

import json

import numpy as np
import pytest
from support.recount import compare_counts, flowjo_grid_counts

from mudflow.core.errors import InputError
from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gate, Unsupported
from mudflow.gates.shapes import Ellipsoid, Polygon


def recounted(path):
    for entry, sample in locate_samples(read_workspace(path)).found:
        for population, mask in apply_gating(sample, entry.gating).masks.items():
            yield entry.gating, population, int(mask.sum())


@pytest.mark.parametrize(("study", "size"), [("covid", 30), ("mouse", 15), ("spectral", 114)])
def test_counts_are_near_flowjos_or_no_further_than_flowkits(shared_data, study, size):
    counts = compare_counts(next((shared_data / "studies" / study).glob("*.wsp")))
    assert len(counts) == size
    assert [count for count in counts if not count.acceptable] == []


def test_rounding_polygons_to_flowjos_grid_gives_its_counts_exactly(shared_data):
    path = next((shared_data / "studies" / "covid").glob("*.wsp"))
    found = locate_samples(read_workspace(path)).found
    assert len(found) == 6
    for entry, sample in found:
        assert flowjo_grid_counts(sample, entry.gating) == entry.gating.stored_counts


def test_every_tree_and_stored_count_is_read(shared_data):
    checked = 0
    for listing in (shared_data / "wsp").glob("*/expected.json"):
        for name, expected in json.loads(listing.read_text()).get("workspaces", {}).items():
            if "-v7." in name:
                with pytest.raises(InputError, match="FlowJo 7"):
                    read_workspace(listing.parent / name)
                continue
            gatings = {s.name: s.gating for s in read_workspace(listing.parent / name).samples}
            for sample in expected.get("samples", ()):
                gating = gatings[sample["name"]]
                assert not any(isinstance(d, Unsupported) for d in gating.definitions.values())
                for population in sample["populations"]:
                    path = tuple(population["path"])
                    assert path in gating.definitions
                    assert gating.stored_counts.get(path, -1) == population["flowjo"]
                    checked += 1
    assert checked > 300


@pytest.mark.parametrize("pattern", ["diamond/*.wsp", "line/single*.wsp", "made_label*/*.wsp"])
def test_synthetic_workspaces_recount_exactly(shared_data, pattern):
    for path in (shared_data / "wsp").glob(pattern):
        counts = list(recounted(path))
        assert counts
        assert [count for _, _, count in counts] == [g.stored_counts[p] for g, p, _ in counts]


def test_the_tutorials_rectangles_booleans_and_ellipses(shared_data):
    gaps = {"ellipse": [], "other": []}
    path = shared_data / "wsp" / "flowjo_tutorial_boolean" / "advanced-v10.0.7.wsp"
    for gating, population, count in recounted(path):
        top = gating.definitions[population[:1]]
        if isinstance(top, Gate) and isinstance(top.shape, Polygon):
            continue  # This release stored impossible counts for polygons.
        stored = gating.stored_counts[population]
        if "ellipse" in population[-1]:
            assert not isinstance(top, Gate) or isinstance(top.shape, Ellipsoid)
            gaps["ellipse"].append(abs(count / stored - 1))
        else:
            gaps["other"].append(abs(count - stored))
    assert np.max(gaps["ellipse"]) < 0.012
    assert np.max(gaps["other"]) <= 5  # One divider lies exactly on a level of the 9-bit data.


def test_uris_that_name_other_samples_files_do_not_mislead(shared_data):
    path = shared_data / "wsp" / "flowjo_tutorial_boolean" / "advanced-v10.8.wsp"
    located = locate_samples(read_workspace(path))
    assert [entry.name == sample.source for entry, sample in located.found] == [True] * 16
    assert len(located.notes) == 15
