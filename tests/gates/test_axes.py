import numpy as np
import pytest
from support.gate_files import sample_of

from mudflow.core.errors import ChannelError, CompensationError
from mudflow.core.sample import Spillover
from mudflow.preprocess.axes import Axis, Projection, Ratio
from mudflow.preprocess.scales import Log

SPILL = Spillover(("A", "B", "C"), ("A", "B", "C"), ((1, 0.2, 0), (0.1, 1, 0), (0, 0, 1)))
DYES = np.random.default_rng(0).uniform(1, 1000, (700, 3))
RAW = dict(zip("ABC", (DYES @ SPILL.coefficients).T, strict=True))
EXPORTED = {f"FJComp-{name}": column for name, column in zip("ABC", DYES.T, strict=True)}


def project(columns, axes, spillover=SPILL):
    sample = sample_of(columns)
    return Projection(sample, axes, spillover).scaled(sample.to_numpy())


@pytest.mark.parametrize("columns", [RAW, EXPORTED, dict(reversed(RAW.items()))])
def test_raw_and_compensated_files_give_the_same_axes(columns):
    values = project(columns, [Axis("B", True), Axis("B"), Axis("a", True, Log(1000, 3))])
    expected = [DYES[:, 1], RAW["B"], np.log10(DYES[:, 0]) / 3]
    np.testing.assert_allclose(values, expected, rtol=1e-4, atol=1e-5)


def test_a_channel_outside_the_matrix_or_without_one_passes_through():
    assert project(RAW | {"FSC-A": DYES[:, 0]}, [Axis("FSC-A", True)])[0] == pytest.approx(
        DYES[:, 0]
    )
    assert project(RAW, [Axis("A", True)], None)[0] == pytest.approx(RAW["A"])


def test_nan_spoils_only_the_axes_that_depend_on_it():
    columns = {"A": [np.nan, 1], "B": [1, 1], "C": [1, np.nan]}
    values = project(columns, [Axis("B", True), Axis("C", True), Axis("B")])
    assert np.isnan(values).tolist() == [[True, False], [False, True], [False, False]]


def test_a_spectral_matrix_is_unmixed_by_least_squares():
    random = np.random.default_rng(1)
    spectra, raw = random.uniform(size=(2, 5)), random.uniform(0, 100, (50, 5))
    spillover = Spillover(("FITC", "PE"), tuple("ABCDE"), tuple(map(tuple, spectra)))
    columns = dict(zip("ABCDE", raw.T, strict=True))
    values = project(columns, [Axis("FITC", True), Axis("PE", True)], spillover)
    np.testing.assert_allclose(values, np.linalg.lstsq(spectra.T, raw.T)[0], atol=1e-3)


def test_a_ratio_is_taken_after_compensation():
    values = project(RAW, [Axis("A", True, ratio=Ratio("B", 2, 1, -3))])
    np.testing.assert_allclose(values[0], 2 * (DYES[:, 0] - 1) / (DYES[:, 1] + 3), 1e-4, 1e-5)


def test_an_exact_name_wins_and_an_ambiguous_one_is_refused():
    columns = {"PE-A": [1], "PE_A": [2]}
    assert project(columns, [Axis("PE_A")]).tolist() == [[2]]
    with pytest.raises(ChannelError, match="could be any of PE-A, PE_A"):
        project(columns, [Axis("pe.a")])


@pytest.mark.parametrize(
    ("columns", "axis", "spillover", "message"),
    [
        (RAW, Axis("A", True), Spillover(("A", "B"), ("A", "B"), ((1, 1), (1, 1))), "be inverted"),
        ({"A": [1]}, Axis("A", True), SPILL, "no uncompensated channel 'B'"),
        (EXPORTED, Axis("A"), None, "only as compensated values"),
    ],
)
def test_impossible_compensation_is_explained(columns, axis, spillover, message):
    with pytest.raises(CompensationError, match=message):
        project(columns, [axis], spillover)
