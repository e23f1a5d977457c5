import numpy as np
import pytest
from support.gate_files import (
    channel,
    dimension,
    events_by_name,
    sample_of,
    standard_gates,
    tag,
    write_gatingml,
    write_tube,
)

from mudflow.core.errors import InputError
from mudflow.formats.fcs import read_fcs
from mudflow.formats.flowjo.read import read_workspace
from mudflow.formats.gatingml import read_gatingml
from mudflow.gates.apply import apply_gating

LINE = {"X": [0, 10, 20, 30]}


def gated(folder, sample, *content):
    gatingml = read_gatingml(write_gatingml(folder / "gates.xml", *content))
    return events_by_name(sample, gatingml.gating_for(sample))


def rectangle(gate_id, *content, **attributes):
    return tag("g:RectangleGate", *content, id=gate_id, **attributes)


def spectrum(name, dyes, detectors, rows, inverted=False):
    element = tag(
        "t:spectrumMatrix",
        tag("t:fluorochromes", *map(channel, dyes)),
        tag("t:detectors", *map(channel, detectors)),
        *(tag("t:spectrum", *(tag("t:coefficient", value=v) for v in row)) for row in rows),
        id=name,
    )
    return element.replace(">", ' t:matrix-inverted-already="true">', int(inverted))


def cytobank(**fields):
    return tag("d:custom_info", tag("cytobank", *(tag(k, str(v)) for k, v in fields.items())))


def gate_set(name, *gates):
    references = (
        f'<g:gateReference g:ref="{g.lstrip("-")}" g:use-as-complement="{int(g[0] == "-")}"/>'
        for g in gates
    )
    return tag(
        "g:BooleanGate", cytobank(name=name, gate_set_id=1), tag("g:and", *references), id=name
    )


@pytest.mark.filterwarnings("ignore")
def test_every_kind_of_gate_matches_flowkit_event_by_event(tmp_path):
    import flowkit

    columns = dict(zip("ABC", np.random.default_rng(0).lognormal(4, 1.3, (3, 5000)), strict=True))
    write_tube(tmp_path / "a.fcs", columns, {"$SPILLOVER": "3,A,B,C,1,0.3,0,0.1,1,0,0,0.2,1"})
    found = gated(tmp_path, read_fcs(tmp_path / "a.fcs"), *standard_gates())
    strategy = flowkit.parse_gating_xml(str(tmp_path / "gates.xml"))
    peer = strategy.gate_sample(flowkit.Sample(str(tmp_path / "a.fcs")))
    assert len(found) == 17
    assert "polygon/middle/under_quadrant" in found
    for path, events in found.items():
        assert 20 < len(events) < 4980
        assert events == np.flatnonzero(peer.get_gate_membership(path.split("/")[-1])).tolist(), (
            path
        )


def test_bounds_pile_events_up_before_the_gate_is_tested(tmp_path):
    found = gated(
        tmp_path,
        sample_of({"X": [-50, 10, 50, 900], "Y": [1, 1, 1, 1]}),
        tag("t:transformation", tag("t:flin", T=100, A=0), id="lin", boundMin=0.2, boundMax=0.9),
        tag(
            "t:transformation",
            tag("t:fratio", channel("X"), channel("Y"), A=1, B=0, C=0),
            id="ratio",
            boundMax=60,
        ),
        rectangle("low", dimension("X", 0.2, 0.3, transformation_ref="lin")),
        rectangle("high", dimension("X", 0.8, 1, transformation_ref="lin")),
        rectangle(
            "capped",
            tag(
                "g:dimension",
                tag("d:new-dimension", transformation_ref="ratio"),
                min=0.55,
                max=0.65,
                transformation_ref="lin",
            ),
        ),
    )
    assert found == {"low": [0, 1], "high": [3], "capped": [3]}


def test_each_axis_of_a_gate_has_its_own_compensation(tmp_path):
    # FlowKit compensates both axes of such a gate, so it is no reference here.
    axes = dimension("P", -1, 1, compensation_ref="M"), dimension("B", 49, 51)
    sample = sample_of({"A": [100, 0], "B": [50, 50]})
    matrix = spectrum("M", "FP", "AB", [[1, 0.5], [0, 1]])
    assert gated(tmp_path, sample, matrix, rectangle("G", *axes)) == {"G": [0]}


def test_several_matrices_inverted_ones_and_spectral_ones(tmp_path):
    spectra = np.array([[1, 0.5, 0.5], [0, 1, 0.2]])
    found = gated(
        tmp_path,
        sample_of({"A": [100, 0], "B": [50, 100], "C": [50, 20]}),
        spectrum("none", "FP", "AB", [[1, 0], [0, 1]]),
        spectrum("inverse", "FP", "AB", [[1, -0.5], [0, 1]], inverted=True),
        spectrum("wide", "FP", "ABC", spectra),
        spectrum("tall", "FP", "ABC", np.linalg.pinv(spectra), inverted=True),
        *(
            rectangle(name, dimension("P", 25, 101, compensation_ref=name))
            for name in ("none", "inverse", "wide", "tall")
        ),
    )
    assert found == {"none": [0, 1], "inverse": [1], "wide": [1], "tall": [1]}


@pytest.mark.parametrize(("name", "reference"), [("Comp-A", None), ("A", "FCS")])
def test_an_unusable_acquisition_matrix_is_not_taken_for_none(tmp_path, name, reference):
    write_tube(tmp_path / "a.fcs", {"A": [1], "B": [1]}, {"$SPILLOVER": "2,A,B,1,0.3"})
    gate = rectangle("G", dimension(name, 0, compensation_ref=reference))
    assert "no usable matrix" in gated(tmp_path, read_fcs(tmp_path / "a.fcs"), gate)["G"]


def test_broken_references_stop_only_their_own_gates(tmp_path):
    found = gated(
        tmp_path,
        sample_of(LINE),
        rectangle("child", dimension("X", 20), parent_id="fine"),
        rectangle("fine", dimension("X", high=30)),
        rectangle("orphan", dimension("X", 0), parent_id="gone"),
        rectangle("loop", dimension("X", 0), parent_id="loop"),
        rectangle("scale", dimension("X", 0, transformation_ref="gone")),
        rectangle("matrix", dimension("X", 0, compensation_ref="gone")),
    )
    assert found["fine/child"] == [2]
    assert all("'gone'" in found[name] for name in ("orphan", "scale", "matrix"))
    assert "lies under it" in found["loop"]


@pytest.mark.parametrize(("name", "bright"), [("a.fcs", [2, 3]), ("b.fcs", [3])])
def test_cytobank_sets_become_a_tree_with_each_files_own_gates(tmp_path, name, bright):
    found = gated(
        tmp_path,
        sample_of(LINE, name=name),
        rectangle("g1", cytobank(name="cells", gate_id=1), dimension("X", 10)),
        rectangle("g2", cytobank(name="high", gate_id=2), dimension("X", 20)),
        rectangle("g2b", cytobank(gate_id=2, fcs_file_filename="b.fcs"), dimension("X", 30)),
        rectangle("g3", cytobank(name="low", gate_id=3), dimension("X", high=15)),
        gate_set("Bright", "g2", "g1"),
        gate_set("Cells", "g1", "g1"),
        gate_set("Dim", "-g2", "g3"),
    )
    assert found["Cells/Bright"] == bright
    assert found["not high/Dim"] == [0, 1]
    assert len(found) == 4


@pytest.mark.parametrize(
    ("name", "expected", "noted"), [("own.fcs", [3], False), ("new.fcs", [1, 2, 3], True)]
)
def test_floreada_gates_are_chosen_by_file(tmp_path, name, expected, noted):
    lows = {"own.fcs": 30, "b.fcs": 10, "c.fcs": 10}
    files = (tag("fcsfile", tag("gate", id=file, name="Cells"), name=file) for file in lows)
    gates = (rectangle(file, dimension("X", low)) for file, low in lows.items())
    path = write_gatingml(
        tmp_path / "g.xml", tag("d:custom-info", tag("workspace", *files)), *gates
    )
    sample = sample_of(LINE, name=name)
    gating = read_gatingml(path).gating_for(sample)
    assert events_by_name(sample, gating) == {"Cells": expected}
    assert bool(gating.notes) == noted


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "holds no gates"), (rectangle("a") * 2, "no id of its own"), ("<open>", "damaged")],
)
def test_an_unusable_file_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"g\.xml.*{message}"):
        read_gatingml(write_gatingml(tmp_path / "g.xml", content))


def exported(folder):
    sample = read_fcs(min(folder.glob("*.fcs")))
    gating = read_gatingml(next(folder.glob("*.xml"))).gating_for(sample)
    return sample, gating, apply_gating(sample, gating)


def test_the_cytobank_export(shared_data):
    sample, gating, membership = exported(shared_data / "studies" / "nilsson")
    [leaf] = gating.tree.leaves()
    assert (leaf[:3], leaf[-1], len(leaf)) == (
        ("Single cells", "Non-debris", "Live cells"),
        "HSCs",
        9,
    )
    # The file was cut down to live cells, and its detectors were renamed after their markers.
    assert membership.masks[leaf[:2]].sum() == sample.event_count
    assert "no channel 'PE-Texas Red-A'" in membership.unavailable[leaf[:3]]


def test_the_floreada_export_has_the_workspaces_tree(shared_data):
    _, gating, membership = exported(shared_data / "studies" / "spectral")
    stored = read_workspace(shared_data / "studies/spectral/gates.wsp").samples[0].gating
    assert set(membership.masks) == set(gating.tree) == set(stored.tree)
    for name in ("CD4+", "CD8+"):
        path = gating.tree.find(name)
        assert membership.masks[path].sum() == pytest.approx(stored.stored_counts[path], rel=0.01)


def test_the_flowjo_export_is_compensated_and_near_the_workspaces_counts(shared_data):
    _, gating, membership = exported(shared_data / "studies" / "mouse")
    stored = read_workspace(shared_data / "studies/mouse/gating.wsp").samples[0].gating
    assert len(membership.masks) == 15
    same = {"ID52300206": "B cells", "ID1570643440": "CD4 T cells", "ID188379411": "gd T cells"}
    for gate_id, name in same.items():
        count = membership.masks[gating.tree.find(gate_id)].sum()
        assert count == pytest.approx(stored.stored_counts[stored.tree.find(name)], rel=0.01)
