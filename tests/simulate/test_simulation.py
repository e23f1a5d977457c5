import csv

import numpy as np
import pytest
from support.exports import flowkit_counts, own_counts, stored_counts

from mudflow.core.errors import InputError
from mudflow.formats.fcs import read_fcs
from mudflow.gates.apply import apply_gating
from mudflow.preprocess.axes import Axis, Projection
from mudflow.simulate import InstrumentDrift, draw_gates, simulate_tube, write_demo_study


def gated(tube, gating):
    masks = apply_gating(tube.sample, gating).masks
    return lambda population: masks[gating.tree.find(population)]


def f1(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def compensated(tube, detector):
    sample = tube.sample
    projection = Projection(sample, [Axis(detector, True)], sample.spillover)
    return projection.unscaled(sample.to_numpy())[0]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_demo_study(tmp_path_factory.mktemp("demo"), donors=2, new_donors=1, events=8_000)


def test_flowkit_and_our_reader_find_the_stored_counts(study):
    for workspace, files in (
        (study.workspace, study.training_files),
        (study.truth_workspace, study.new_files),
    ):
        stored = stored_counts(workspace)
        assert list(stored) == [file.name for file in files]
        assert flowkit_counts(workspace) == stored
        assert own_counts(workspace) == stored


def test_new_files_are_kept_apart_from_their_gates(study):
    assert not list(study.new_files[0].parent.rglob("*.wsp"))
    assert list(study.workspace.parent.rglob("*.wsp")) == [study.workspace]
    with study.sample_sheet.open() as sheet:
        listed = [row["file"] for row in csv.DictReader(sheet)]
    assert listed == [file.name for file in study.training_files + study.new_files]


def test_the_seed_fixes_every_byte(study, tmp_path):
    again = write_demo_study(tmp_path / "a", donors=2, new_donors=1, events=8_000)
    other = write_demo_study(tmp_path / "b", seed=1, donors=1, new_donors=1, events=8_000)
    assert again.workspace.read_bytes() == study.workspace.read_bytes()
    assert again.new_files[0].read_bytes() == study.new_files[0].read_bytes()
    assert other.training_files[0].read_bytes() != study.training_files[0].read_bytes()


def test_files_hold_the_simulated_events_and_matrix(study):
    simulated, read = simulate_tube(1, events=8_000).sample, read_fcs(study.training_files[0])
    np.testing.assert_array_equal(read.to_numpy(), simulated.to_numpy())
    assert read.spillover == simulated.spillover


@pytest.mark.parametrize(("seed", "donor"), [(0, 1), (0, 4), (1, 2), (2, 7)])
def test_manual_gates_find_the_true_cell_types(seed, donor):
    tube = simulate_tube(donor, seed=seed)
    mask = gated(tube, draw_gates(donor, seed=seed))
    for population, cell_type in {
        "B cells": ("B", "plasmablast"),
        "NK cells": ("NK",),
        "Monocytes": ("monocyte",),
        "Granulocytes": ("granulocyte",),
        "CD4 T cells/Naive": ("naive CD4 T",),
        "CD8 T cells/Memory": ("memory CD8 T",),
    }.items():
        assert f1(mask(population), tube.of_type(*cell_type) & mask("Time")) > 0.9, population
    for unwanted in ("debris", "dead", "doublet"):
        assert mask("Live")[tube.of_type(unwanted)].mean() < 0.05
    assert (mask("CD4 T cells/Ki-67+") & mask("CD4 T cells/Memory")).any()
    assert mask("Progenitors").sum() < 10 < mask("Plasmablasts").sum() < 250


def test_another_donors_gates_fit_visibly_worse():
    tube, own = simulate_tube(7), draw_gates(7)
    right, copied = gated(tube, own), gated(tube, draw_gates(1))
    assert (
        sum(f1(right(path), copied(path)) < 0.97 for path in own.tree.leaves() if right(path).any())
        >= 3
    )


def test_abundance_removes_and_multiplies_cell_types():
    usual, changed = simulate_tube(), simulate_tube(abundance={"B": 0, "plasmablast": 10})
    assert not changed.of_type("B").any()
    assert 7 < changed.of_type("plasmablast").sum() / usual.of_type("plasmablast").sum() < 15
    with pytest.raises(InputError, match="no simulated cell type 'b cells'"):
        simulate_tube(abundance={"b cells": 0})


def test_a_resting_tube_makes_little_cytokine():
    resting, stimulated = simulate_tube(stimulated=False), simulate_tube()
    assert resting.states["IFNg"].sum() < stimulated.states["IFNg"].sum() / 30


def test_drift_changes_the_measurement_but_not_the_cells():
    usual = simulate_tube(events=5_000)
    brighter = simulate_tube(
        events=5_000, drift=InstrumentDrift(gain={"CD4": 2}, offset={"SSC-A": 900})
    )
    leaky = simulate_tube(events=5_000, drift=InstrumentDrift(spillover=0.5))
    t_cells = usual.of_type("naive CD4 T")
    np.testing.assert_array_equal(brighter.cell_types.codes, usual.cell_types.codes)

    def median(tube, detector):
        return np.median(compensated(tube, detector)[t_cells])

    assert median(brighter, "BV605-A") == pytest.approx(2 * median(usual, "BV605-A"), rel=1e-3)
    assert median(brighter, "BV711-A") == pytest.approx(median(usual, "BV711-A"), rel=1e-3)
    assert median(brighter, "SSC-A") == pytest.approx(median(usual, "SSC-A") + 900)
    assert median(leaky, "BV510-A") > median(usual, "BV510-A") + 300


@pytest.mark.parametrize("events", [0, 1, 20_000])
def test_any_number_of_events_and_channels(events):
    sample = simulate_tube(events=events, extra_channels=14).sample
    assert sample.to_numpy().shape == (events, 32)
    assert np.isfinite(sample.to_numpy()).all()
