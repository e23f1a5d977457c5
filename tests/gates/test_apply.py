import numpy as np
import pytest
from support.gate_files import events_by_name, sample_of

from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Boolean, Gate, Gating, Operand, Unsupported
from mudflow.gates.shapes import Rectangle
from mudflow.preprocess.axes import Axis


def above(low, name="X"):
    return Gate((Axis(name),), Rectangle((low,), (None,)))


def test_booleans_are_evaluated_after_their_parts_and_within_their_parent():
    gating = Gating(
        {
            ("a",): above(1),
            ("a", "not b"): Boolean("and", (Operand(("b",), negated=True),)),
            ("either",): Boolean("or", (Operand(("a", "not b")), Operand(("c",)))),
            ("b",): above(2),
            ("c",): above(3),
        }
    )
    found = events_by_name(sample_of({"X": [0, 1, 2, 3]}), gating)
    assert (found["a/not b"], found["either"]) == ([1], [1, 3])


def test_a_gate_that_cannot_be_evaluated_stops_only_its_dependants():
    gating = Gating(
        {
            ("odd",): Unsupported("It is odd."),
            ("odd", "child"): above(0),
            ("not child",): Boolean("and", (Operand(("odd", "child"), negated=True),)),
            ("lost",): above(0, "Y"),
            ("hen",): Boolean("or", (Operand(("egg",)),)),
            ("egg",): Boolean("or", (Operand(("hen",)),)),
            ("egg", "yolk"): above(0),
            ("stray",): Boolean("or", (Operand(("nowhere",)),)),
            ("fine",): above(1),
        }
    )
    found = events_by_name(sample_of({"X": [0, 1]}), gating)
    assert found["fine"] == [1]
    assert found["odd"] == "It is odd."
    assert "depends on 'odd'" in found["odd/child"]
    assert "depends on 'odd'" in found["not child"]
    assert "no channel 'Y'" in found["lost"]
    assert all("circle" in found[name] for name in ("hen", "egg", "egg/yolk"))
    assert "'nowhere', which does not exist" in found["stray"]


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("count", [0, 40_001])
def test_tiles_cover_every_event(monkeypatch, threads, count):
    monkeypatch.setenv("MUDFLOW_THREADS", threads)
    x, y = np.random.default_rng(0).normal(size=(2, count))
    gating = Gating({("x",): above(0), ("x", "y"): above(0, "Y")})
    masks = apply_gating(sample_of({"X": x, "Y": y}), gating).masks
    assert np.array_equal(masks["x", "y"], (x >= 0) & (y >= 0))
