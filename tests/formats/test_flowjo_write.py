import numpy as np
import pytest
from lxml import etree
from support.exports import counts_of, flowkit_counts, own_counts

from mudflow.core.channels import parse_channel
from mudflow.core.sample import Sample, Spillover
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Boolean, Gate, Gating, Operand
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle

DETECTORS = ("FITC-A", "PE-A")
MATRIX = Spillover(DETECTORS, DETECTORS, ((1.0, 0.2), (0.05, 1.0)))
TRIANGLE = Polygon(((0.15, 0.2), (0.9, 0.3), (0.5, 0.85)))


def written(folder, definitions):
    """The workspace, and the counts that its gates had before they were written."""
    values = np.random.default_rng(0).lognormal(7.5, 2, (3_000, 2)).astype(np.float32)
    sample = Sample.from_array("tube", tuple(map(parse_channel, DETECTORS)), values)
    gating = Gating(definitions, MATRIX)
    writer = WorkspaceWriter(folder / "gates.wsp")
    writer.add_sample(write_fcs(folder / "tübe #1 50%.fcs", sample), gating)
    return writer.save(), counts_of(apply_gating(sample, gating).masks)


def axes(scale):
    return tuple(Axis(detector, True, scale) for detector in DETECTORS)


def only(counts):
    (sample,) = counts.values()
    return sample


@pytest.mark.parametrize(
    "scale",
    [Linear(0, 9_000), Log(1e5, 4), Logicle(), Biex(), Hyperlog(), Arcsinh.from_decades(2e5, 4, 1)],
    ids=lambda scale: type(scale).__name__,
)
def test_every_shape_keeps_its_events_on_every_scale(tmp_path, scale):
    workspace, counts = written(
        tmp_path,
        {
            ("polygon",): Gate(axes(scale), TRIANGLE),
            ("polygon", "range"): Gate(axes(scale)[:1], Rectangle((0.5,), (None,))),
            ("outside",): Gate(axes(scale), Rectangle((0.3, None), (0.7, 0.6)), inside=False),
            ("ellipse",): Gate(axes(scale), Ellipsoid((0.5, 0.5), ((0.05, 0.02), (0.02, 0.04)))),
        },
    )
    assert min(counts.values()) > 20
    assert only(own_counts(workspace)) == pytest.approx(counts, abs=1)
    if not isinstance(scale, Hyperlog):  # FlowKit does not read it from a workspace
        assert only(flowkit_counts(workspace)) == pytest.approx(counts, abs=1)


def test_a_not_gate_carries_what_flowjo_needs_to_recount_it(tmp_path):
    """CytoML issue 120: exported NOT gates showed counts, and lost them once opened."""
    first, second = ("A",), ("B",)
    workspace, counts = written(
        tmp_path,
        {
            first: Gate(axes(Logicle()), TRIANGLE),
            second: Gate(axes(Logicle())[:1], Rectangle((0.5,), (None,))),
            ("A-",): Boolean("and", (Operand(first, negated=True),)),
            ("A-", "B"): Gate(axes(Logicle())[:1], Rectangle((0.5,), (None,))),
            ("either",): Boolean("or", (Operand(first), Operand(second))),
            ("A only",): Boolean("and", (Operand(first), Operand(second, negated=True))),
        },
    )
    root = etree.parse(workspace)
    negation = root.find(".//NotNode[@name='A-']")
    shapes = [node.find("Gate/*") for node in (negation, root.find(".//Population[@name='A']"))]
    assert etree.tostring(shapes[0]) == etree.tostring(shapes[1])
    assert [part.get("name") for part in negation.iterfind("Dependents/*")] == ["A"]
    assert counts["A-",] == 3_000 - counts[first]
    assert counts.items() <= only(flowkit_counts(workspace)).items()
    assert counts.items() <= only(own_counts(workspace)).items()
