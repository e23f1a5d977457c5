import numpy as np
import pytest
from flowutils.transforms import logicle
from hypothesis import given
from hypothesis import strategies as st

from mudflow.plots.axis import PlotAxis, ticks
from mudflow.preprocess.scales import Arcsinh, Biex, Linear, Log, Logicle

MINUS = "\N{MINUS SIGN}"


def labels(scale, low=0.0, high=1.0):
    found = ticks(PlotAxis("", scale, low, high))
    return [tick.text + (f"^{tick.power}" if tick.power else "") for tick in found if tick.text]


def test_logicle_ticks_lie_where_the_reference_implementation_puts_them():
    found = ticks(PlotAxis("", Logicle(262144, 1.0, 4.5, 0.5), 0, 1))
    values = np.array([[tick.value] for tick in found])
    expected = logicle(values, [0], t=262144, m=4.5, w=1.0, a=0.5).ravel()
    assert [tick.place for tick in found] == pytest.approx(expected, abs=1e-3)
    assert {2000, 3000, 9000, 200_000, -200, -1000} <= set(values.ravel())


@pytest.mark.parametrize(
    ("scale", "ends", "expected"),
    [
        (Biex(width_basis=-100), (0, 1), [f"{MINUS}10^3", "0", "10^3", "10^4", "10^5"]),
        (Log(10_000, 4), (0, 1), ["10^0", "10^1", "10^2", "10^3", "10^4"]),
        (Linear(0, 262144), (0, 1), ["0", "50K", "100K", "150K", "200K", "250K"]),
        (Linear(), (-1.2, 3.4), [f"{MINUS}1", "0", "1", "2", "3"]),
        (Arcsinh(5), (0, 7), ["0", "10^1", "10^2", "10^3"]),
        (Log(10_000, 4), (0.52, 0.7), ["200", "300", "400", "500", "600"]),
    ],
)
def test_labels(scale, ends, expected):
    assert labels(scale, *ends) == expected


SCALES = st.one_of(
    st.builds(Logicle, st.floats(1e3, 1e7), st.floats(0, 2), st.floats(4, 6), st.floats(0, 1)),
    st.builds(Biex, st.floats(1e4, 1e7), st.floats(-1000, -1)),
    st.builds(Linear, st.floats(-100, 0), st.floats(1, 1e7)),
    st.builds(Log, st.floats(1, 1e7), st.floats(1, 7)),
)


@given(SCALES, st.floats(0, 0.4), st.floats(0.6, 1))
def test_labels_are_true_and_never_collide(scale, low, high):
    found = [tick for tick in ticks(PlotAxis("", scale, low, high)) if tick.text]
    assert len(found) >= 2
    assert np.diff([tick.place for tick in found]).min() > 0.1
    for tick in found:
        text = tick.text.replace(MINUS, "-").replace("K", "e3").replace("M", "e6")
        power = tick.power.replace(MINUS, "-")
        said = np.sign(float(text)) * 10 ** float(power) if power else float(text)
        place = (scale.forward(np.array([said]))[0] - low) / (high - low)
        assert tick.place == pytest.approx(place, abs=2e-3)
