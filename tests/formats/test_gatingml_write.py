from dataclasses import replace

import numpy as np
import pytest
from support.exports import counts_of, flowkit_gatingml_counts, own_gatingml_masks

import mudflow
from mudflow.core.channels import parse_channel
from mudflow.core.errors import OutputError
from mudflow.core.sample import Sample, Spillover
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.gatingml import read_gatingml
from mudflow.formats.gatingml_write import write_gatingml
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Boolean, Gate, Gating, Operand, Unsupported
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle
from mudflow.preprocess.axes import Axis, Ratio
from mudflow.preprocess.scales import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle, positions

DETECTORS = ("FITC-A", "PE/Cy7-A", "APC-A")
MATRIX = Spillover(DETECTORS, DETECTORS, ((1.0, 0.2, 0.0), (0.05, 1.0, 0.1), (0.0, 0.02, 1.0)))
ON_SCREEN = ((0.0, 1.0), (0.0, 1.0))
SCALES = [
    Linear(0, 9_000),
    Linear(200, 9_000),
    Log(1e4, 3),
    Logicle(2e4),
    Logicle(2e4, 1, 4, -1.05),
    Biex(2e4, -100),
    Hyperlog(2e4),
    Arcsinh(150, 0.5, 5),
]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Whole numbers, many of them zero, negative or off the scale."""
    random = np.random.default_rng(0)
    values = random.lognormal(7, 2, (4_000, 3)) + random.normal(0, 200, (4_000, 3))
    values = np.where(random.random(values.shape) < 0.1, 0, values.round()).astype(np.float32)
    events = Sample.from_array("tube", tuple(map(parse_channel, DETECTORS)), values)
    return write_fcs(tmp_path_factory.mktemp("tube") / "tube.fcs", events)


def check_recounts(folder, sample, definitions):
    """Both readers find the events that the gates held. Returns the gates as read back."""
    gating, file = Gating(definitions, MATRIX), folder / "gates.xml"
    write_gatingml(file, sample, gating)
    expected, found = apply_gating(sample, gating).masks, own_gatingml_masks(file, sample)
    assert min(counts_of(expected).values()) > 10
    np.testing.assert_equal({path: found[path] for path in expected}, dict(expected))
    assert counts_of(expected).items() <= flowkit_gatingml_counts(file, sample.path).items()
    return read_gatingml(file).gating_for(sample).definitions


@pytest.mark.parametrize("scale", SCALES, ids=str)
def test_every_shape_keeps_its_events_on_every_scale(tmp_path, sample, scale):
    axes = tuple(Axis(detector, True, scale) for detector in DETECTORS[:2])
    raw, (zero, whole) = (Axis("APC-A", False, scale),), positions(scale, [0, 1_000])
    oval = Ellipsoid((0.5, 0.5), ((0.05, 0.02), (0.02, 0.04)))
    read = check_recounts(
        tmp_path,
        sample,
        {
            ("polygon",): Gate(axes, Polygon(((0.15, 0.2), (0.9, 0.3), (0.5, 0.85)))),
            ("polygon", "range"): Gate(axes[:1], Rectangle((0.5,), (None,))),
            ("corner",): Gate(axes, Polygon(((0, 0), (0.6, -0.2), (0, 0.7))), bounds=ON_SCREEN),
            ("top",): Gate(axes, Polygon(((0.3, 0.6), (1.4, 0.9), (0.8, 1.3))), bounds=ON_SCREEN),
            ("outside",): Gate(axes, Rectangle((0.3, None), (0.7, 0.6)), inside=False),
            ("Q1: CD4-, CD8+",): Gate(axes, Rectangle((None, 0.4), (0.4, None))),
            ("from the pile",): Gate(raw, Rectangle((zero,), (whole,))),
            ("open",): Gate(raw, Rectangle((None,), (None,))),
            ("ellipse",): Gate(axes, oval),
            ("cut",): Gate(axes, Ellipsoid((0.1, 0.2), oval.covariance, 2), bounds=ON_SCREEN),
        },
    )
    assert isinstance(read["ellipse",].shape, Ellipsoid)
    assert len(read["polygon",].shape.vertices) == 3


def test_booleans_ratios_and_names(tmp_path, sample):
    axes = tuple(Axis(detector, True, Logicle()) for detector in DETECTORS)
    first, second = ("root",), ("IFN\N{GREEK SMALL LETTER GAMMA}+ <b>",)
    ball = Ellipsoid((0.5,) * 3, tuple(map(tuple, 0.04 * np.eye(3))))
    definitions = {
        ("1 only",): Boolean("and", (Operand(first), Operand(second, negated=True))),
        first: Gate(axes, Rectangle((0.3, 0.2, None), (None, None, 0.7))),
        second: Gate(axes, ball),
        (*second, "root"): Gate(
            (Axis("FITC-A", ratio=Ratio("APC-A", 2, 1, 0.5)),), Rectangle((1.3,), (9.1,))
        ),
        ("neither",): Boolean("and", (Operand(("either",), negated=True),)),
        ("either",): Boolean("or", (Operand(first), Operand(second))),
        ("same",): Boolean("or", (Operand(first),)),
        ("lost",): Unsupported("It is magnetic."),
    }
    assert check_recounts(tmp_path, sample, definitions).keys() == definitions.keys() - {("lost",)}


def test_a_spectral_matrix_and_compensated_channels(tmp_path, sample):
    spectral = Spillover(("CD3", "CD4"), DETECTORS, ((1, 0.4, 0.1), (0.1, 0.6, 1)))
    named = replace(sample, channels=tuple(parse_channel(f"Comp-{name}") for name in DETECTORS))
    for events, matrix, detector in ((sample, spectral, "CD4"), (named, MATRIX, "APC-A")):
        gate = Gate((Axis(detector, True, Logicle()),), Rectangle((0.5,), (None,)))
        gating = Gating({("A",): gate}, matrix)
        write_gatingml(tmp_path / "gates.xml", events, gating)
        found = own_gatingml_masks(tmp_path / "gates.xml", events)
        np.testing.assert_equal(dict(found), dict(apply_gating(events, gating).masks))
    undone = Gate((Axis("APC-A"),), Rectangle((0.5,), (None,)))
    with pytest.raises(OutputError, match="needs APC-A uncompensated"):
        write_gatingml(tmp_path / "gates.xml", named, Gating({("A",): undone}, MATRIX))


def test_a_model_trains_from_what_was_written(tmp_path, sample):
    axes = tuple(Axis(detector, True, Biex()) for detector in DETECTORS[:2])
    gating = Gating({("CD4+",): Gate(axes, Polygon(((0.4, 0.1), (0.9, 0.3), (0.5, 0.85))))}, MATRIX)
    write_gatingml(tmp_path / "gates.xml", sample, gating)
    model = mudflow.train(
        mudflow.read_study(sample.path, gates=tmp_path / "gates.xml"), check=False
    )
    expected = apply_gating(sample, gating).masks["CD4+",]
    assert (model.gate(sample.path).mask("CD4+") != expected).sum() <= 0.02 * expected.sum()
