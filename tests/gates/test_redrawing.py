import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mudflow.gates.gating import Gate
from mudflow.gates.redrawing import redrawn
from mudflow.gates.shapes import Polygon, Rectangle
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Arcsinh, Biex, Linear, Log, Logicle

SOURCES = st.sampled_from([Linear(0, 5_000), Log(1e4, 3), Biex(1e4, -100), Arcsinh(150, -1, 4)])
TARGETS = st.sampled_from([Logicle(1e4), Arcsinh(300, -2, 5), Biex(1e5, -1000)])
VALUES = np.random.default_rng(0).normal(0, 2.5, (2, 2_000)).astype(np.float32)
VALUES = 300 * np.sinh(VALUES)


def misplaced(gate, scales):
    after = redrawn(gate, scales, VALUES)
    assert not after.bounds
    before, after = (
        each.contains(
            np.array([a.scale.forward(v) for a, v in zip(each.axes, VALUES, strict=True)])
        )
        for each in (gate, after)
    )
    return (before != after).sum()


@given(st.integers(0, 10**6), st.tuples(SOURCES, SOURCES), st.tuples(TARGETS, TARGETS))
def test_a_gate_keeps_its_events_on_other_scales_and_off_them(seed, sources, targets):
    """The polygons may cross themselves, and reach past any side and corner of the plot."""
    random = np.random.default_rng(seed)
    corners = random.uniform(-0.4, 1.4, (random.integers(3, 7), 2))
    axes = tuple(Axis(name, False, scale) for name, scale in zip("xy", sources, strict=True))
    low, high = np.sort(corners[:2], axis=0).tolist()
    for shape in (Polygon(tuple(map(tuple, corners.tolist()))), Rectangle(tuple(low), tuple(high))):
        assert misplaced(Gate(axes, shape, bool(seed % 2), ((0, 1), (0, 1))), targets) == 0
