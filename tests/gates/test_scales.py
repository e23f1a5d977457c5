import msgspec
import numpy as np
import pytest
from flowutils import transforms
from hypothesis import given
from hypothesis import strategies as st

from mudflow.preprocess.scales import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle, Scale

VALUES = np.sinh(np.linspace(-9, 14, 20_001)).astype(np.float32)
EVERY_SIZE = np.arange(0, 0x7F800000, 104_729, dtype=np.int32).view(np.float32)
EVERY_FLOAT = np.concatenate([-EVERY_SIZE[::-1], EVERY_SIZE])
TOPS = st.floats(-20, 20).map(lambda power: 10**power)
SCALES = st.one_of(
    st.builds(Linear, st.just(0.0), TOPS),
    st.builds(Log, TOPS, st.floats(0.01, 20), st.floats(-10, 0)),
    st.builds(Arcsinh, TOPS, st.floats(-40, 0), st.floats(0.01, 40)),
    st.builds(Logicle, TOPS, st.floats(0, 3), st.floats(3.1, 20), st.floats(-3, 10)),
    st.builds(Hyperlog, TOPS, st.floats(1e-6, 3), st.floats(3.1, 20), st.floats(-3, 10)),
    st.builds(Biex, TOPS, st.floats(-1e6, -1), st.floats(3.1, 20), st.floats(-1, 10)),
)


@pytest.mark.parametrize(
    ("scale", "reference"), [(Logicle, transforms.logicle), (Hyperlog, transforms.hyperlog)]
)
@pytest.mark.parametrize("twma", [(262144, 0.5, 4.5, 0), (1e4, 1, 4, 0.5), (4e6, 2, 5.5, -1)])
def test_logicle_and_hyperlog_match_the_reference_implementation(scale, reference, twma):
    expected = reference(VALUES, None, **dict(zip("twma", twma, strict=True)))
    np.testing.assert_allclose(scale(*twma).forward(VALUES), expected, atol=1e-6)


def test_arcsinh_and_log_match_their_formulas():
    values = VALUES.astype(float)
    expected = (np.arcsinh(values * np.sinh(4 * np.log(10)) / 1e4) + np.log(10)) / (5 * np.log(10))
    np.testing.assert_allclose(Arcsinh.from_decades(1e4, 4, 1).forward(VALUES), expected, atol=1e-6)
    assert Log(1e4, 4).forward(np.array([-5, 0, 1, 100, 1e5])) == pytest.approx(
        [0, 0, 0, 0.5, 1.25]
    )


@pytest.mark.parametrize(("width", "negative"), [(-10, 0), (-1000, 1), (-1, 0), (-63.1, 0.5)])
def test_biex_matches_flowkits_table(width, negative):
    import flowkit

    table = flowkit.transforms.WSPBiexTransform(negative, width, 4.41854, 262144)
    steps = np.arange(4097.0)
    scaled = Biex(262144, width, 4.41854, negative).forward(table.inverse(steps))
    np.testing.assert_allclose(scaled, steps / 4096, atol=1e-6)


@given(SCALES)
def test_every_scale_is_monotone_and_finite_and_keeps_nan(scale):
    scaled = scale.forward(EVERY_FLOAT)
    assert scaled.dtype == np.float32
    assert np.isfinite(scaled).all()
    assert (scaled[1:] >= scaled[:-1]).all()
    assert np.isnan(scale.forward(np.array([np.nan], np.float32))).all()


@given(SCALES)
def test_inverse_undoes_forward(scale):
    positions = np.linspace(0, 1, 101)
    np.testing.assert_allclose(scale.forward(scale.inverse(positions)), positions, atol=2e-5)


@given(SCALES)
def test_a_scale_survives_json(scale):
    assert msgspec.json.decode(msgspec.json.encode(scale), type=Scale) == scale


@pytest.mark.parametrize(
    "fields",
    [
        '"type": "linear", "low": 1, "high": 1',
        '"type": "log", "top": -1, "decades": 4',
        '"type": "arcsinh", "cofactor": 0',
        '"type": "logicle", "width": 5',
        '"type": "hyperlog", "width": 0',
        '"type": "biex", "width_basis": 3',
        '"type": "biex", "top": 1e300',
    ],
)
def test_an_impossible_scale_does_not_load(fields):
    with pytest.raises(msgspec.ValidationError, match="not a valid scale"):
        msgspec.json.decode(f"{{{fields}}}", type=Scale)
