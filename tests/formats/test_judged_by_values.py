"""What a file's keywords leave open: whether it is compensated, and what its channels are."""

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from support.gate_files import (
    dimension,
    matrix,
    population,
    workspace_sample,
    write_tube,
    write_workspace,
)

import mudflow
from mudflow.core.channels import Role, parse_channel
from mudflow.core.errors import CompensationError
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.compensation import chosen_matrix
from mudflow.preprocess.markers import same_marker

DYES = ["FITC-A", "PE-A", "APC-A"]
SPILL = np.array([(1, 0.3, 0.1), (0.15, 1, 0.2), (0.05, 0.1, 1)])
KEPT = {"SPILL": ",".join(["3", *DYES, *map(str, SPILL.ravel())])}
FLOWCORE = KEPT | {"transformation": "custom", "flowCore_$P1Rmax": 262144}
LABELS = np.arange(1500) % 3


def amounts(seed=0):
    random = np.random.default_rng(seed)
    return random.normal(0, 60, (1500, 3)) + np.eye(3)[LABELS] * random.lognormal(9, 0.3, (1500, 1))


def tube(path, values, keywords, **more):
    write_tube(path, dict(zip(DYES, values.T, strict=True)) | more, keywords)
    return mudflow.read(path)


def as_used(sample, choice=None):
    axes = [Axis(dye, True) for dye in DYES]
    return Projection(sample, axes, chosen_matrix(sample, choice)).unscaled(sample.to_numpy()).T


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("keywords", [KEPT, FLOWCORE])
@pytest.mark.parametrize("error", [0.6, 1, 1.5])
def test_raw_values_are_compensated_even_by_a_poor_matrix(tmp_path, keywords, error, seed):
    raw = amounts(seed) @ (np.eye(3) + (SPILL - np.eye(3)) * error)
    used = as_used(tube(tmp_path / "a.fcs", raw, keywords))
    np.testing.assert_allclose(used, raw @ np.linalg.inv(SPILL), atol=0.01)


@pytest.mark.parametrize(
    ("keywords", "transform"),
    [
        (FLOWCORE, np.asarray),
        (KEPT | {"$ORIGINALITY": "DataModified"}, np.asarray),
        (FLOWCORE, lambda values: np.arcsinh(values / 150)),
        (KEPT, lambda values: np.arcsinh(values / 150)),
        (FLOWCORE, lambda values: 1000 + 400 * np.arcsinh(values / 150)),
    ],
)
def test_values_that_have_been_through_the_matrix_stay_as_they_are(tmp_path, keywords, transform):
    values = transform(amounts())
    sample = tube(tmp_path / "a.fcs", values, keywords)
    np.testing.assert_allclose(as_used(sample), values, rtol=1e-6)


def test_the_user_decides_where_the_keywords_and_the_values_disagree(tmp_path):
    sample = tube(tmp_path / "a.fcs", amounts(), KEPT)
    with pytest.raises(CompensationError, match=r"a\.fcs.*compensated already.*`compensation"):
        as_used(sample)
    np.testing.assert_allclose(as_used(sample, "none"), amounts(), rtol=1e-6)
    np.testing.assert_allclose(as_used(sample, "acquisition") @ SPILL, amounts(), atol=0.01)


def test_a_model_of_raw_files_takes_a_compensated_one_as_it_is(tmp_path):
    tube(tmp_path / "raw.fcs", amounts() @ SPILL, KEPT, label=LABELS)
    model = mudflow.train(mudflow.read_study(tmp_path / "raw.fcs", label_column="label"), "lda")
    ready = tube(tmp_path / "ready.fcs", amounts(1), FLOWCORE)
    assert model.panel.prepare(ready).compensation.matrix is None
    unrecorded = replace(model.panel, compensation=replace(model.panel.compensation, again=None))
    with pytest.raises(CompensationError, match="train the model again"):
        unrecorded.prepare(ready)


def test_a_format_1_model_of_transformed_files_still_gets_what_it_learned(tmp_path):
    ready = tube(tmp_path / "a.fcs", np.arcsinh(amounts() / 150), FLOWCORE, label=LABELS)
    study = mudflow.read_study(ready, label_column="label", compensation="acquisition")
    panel = mudflow.train(study, "lda").panel
    unrecorded = replace(panel, compensation=replace(panel.compensation, again=None))
    assert unrecorded.prepare(ready).compensation.matrix == ready.withheld_spillover


@pytest.mark.parametrize(("axis", "applied"), [("FITC-A", False), ("Comp-FITC-A", True)])
def test_a_workspaces_matrix_is_applied_again_only_if_the_lab_gated_so(tmp_path, axis, applied):
    ready = tube(tmp_path / "a.fcs", amounts(), FLOWCORE)
    gate = population("Green", "RectangleGate", dimension(axis, 2000))
    entry = workspace_sample("a.fcs", ready.keywords, [gate], extra=matrix(DYES, DYES, SPILL))
    study = mudflow.read_study(write_workspace(tmp_path / "w.wsp", entry))
    prepared = mudflow.train(study).panel.prepare(
        ready, own_matrix=study.samples[0].source.own_matrix
    )
    assert (prepared.compensation.matrix is not None) == applied


def test_the_real_mouse_file_is_raw_until_it_is_compensated(tmp_path, shared_data):
    raw = mudflow.read(shared_data / "studies/mouse/68983.fcs")
    names = raw.spillover.detectors
    values = Projection(raw, [Axis(name, True) for name in names], raw.spillover)
    columns = dict(zip(names, values.unscaled(raw.to_numpy()), strict=True))
    write_tube(
        tmp_path / "a.fcs", columns, {k: raw.keywords[k] for k in ("SPILL", "TRANSFORMATION")}
    )
    assert mudflow.read(tmp_path / "a.fcs").was_compensated


@pytest.mark.parametrize("suffix", [".fcs", ".csv"])
def test_channels_that_are_no_stains_are_known_by_their_values(tmp_path, suffix):
    random, count = np.random.default_rng(0), len(LABELS)
    stains = dict(zip(["Green", "Red", "Blue"], amounts().T, strict=True))
    stains["Red"] = np.rint(stains["Red"])
    others = {
        "clock": np.cumsum(random.exponential(0.01, count)),
        "wrapping": np.cumsum(random.integers(0, 500, count)) % 65536,
        "phase": random.integers(0, 1024, count),
        "decision": random.choice([0, 1, 4, 64], count),
        "roundness": random.beta(5, 2, count),
    }
    columns = {"FSC-A": random.normal(9e4, 1e4, count), **stains, **others}
    write_tube(tmp_path / "a.fcs", columns)
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    assert [c.name for c in mudflow.read(tmp_path / f"a{suffix}").channels if c.stained] == [
        *stains
    ]


@pytest.mark.parametrize(
    "name", ["HDR-SE", "ROI Bits 1-16", "Drop Phase", "Original_ID", "Size (FSC)", "Area_M01"]
)
def test_channels_that_are_no_stains_are_known_by_their_names(name):
    assert parse_channel(name).role in (Role.BOOKKEEPING, Role.INSTRUMENT)


@pytest.mark.parametrize("name", ["CD3(110:114)Dd", "Er(165.930)-Dual", "(Yb176)Di", "Ru101"])
def test_older_names_of_mass_channels(name):
    assert parse_channel(name).role == Role.MASS


def test_ion_counts_are_mass_channels_whatever_they_are_called(tmp_path):
    counts = np.random.default_rng(0).poisson(np.eye(3)[LABELS] * 80 + 0.5)
    write_tube(tmp_path / "a.fcs", dict(zip(["CD3", "CD4", "DNA"], counts.T, strict=True)))
    assert {channel.role for channel in mudflow.read(tmp_path / "a.fcs").channels} == {Role.MASS}


@pytest.mark.parametrize("marker", ["Ly108", "gp130", "GFP", "eYFP", "Bp100", "A101", "TER119"])
def test_a_marker_that_looks_like_a_metal_or_a_dye_is_still_a_marker(marker):
    ours = parse_channel("FL1-A", marker)
    assert not same_marker(ours, parse_channel("FL1-A", "CD45RA"))
    assert same_marker(ours, parse_channel("FL1-A", f"{marker} BV421"))
