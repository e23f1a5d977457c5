from pathlib import Path

import numpy as np
import pytest
from support.fcs_bytes import fcs_bytes

from mudflow.core.errors import ChannelError, InputError
from mudflow.formats.population_files import (
    PopulationFile,
    group_population_files,
    merge_population_files,
    merge_study,
)
from mudflow.formats.sample_sheet import read_sample_sheet

EVENTS = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)


def named(layout, samples, populations):
    return [
        PopulationFile(Path("study", layout.format(s=s, p=p) + ".csv"), s, p)
        for s in samples
        for p in populations
    ]


@pytest.mark.parametrize(
    "layout",
    [
        "export_{s}_{p}",
        "{s} - {p}",
        "{p}_{s}",
        "{s}/{p}",
        "{p}/{s}",
        "{s}/export_{s}_{p}",
        "{p}/export_{s}_{p}",
    ],
)
@pytest.mark.parametrize(
    "samples", [["D1", "D2", "D3"], ["Specimen_001_Tube_001", "Specimen_001_Tube_002"]]
)
def test_names_are_read(layout, samples):
    files = named(layout, samples, ["B cells", "CD4_T", "CD8_T", "NK"])[:-1]
    assert group_population_files([file.path for file in files]) == files


def test_one_sample():
    files = named("export_{s}_{p}", ["Donor_7"], ["B cells", "Live_T cells", "Monocytes"])
    assert group_population_files([file.path for file in files]) == files


@pytest.mark.parametrize(
    "files",
    [
        named("export_{s}_{p}", ["D1_ctrl", "D1_stim", "D2_ctrl", "D2_stim"], ["B", "T"]),
        named("{s}/{p}", ["north", "south"], ["alpha", "beta"]),
        named("{s}_{p}", ["Specimen_001", "Specimen_002"], ["001", "002"]),
    ],
)
def test_doubtful_names_ask_for_a_pattern(files):
    with pytest.raises(InputError, match=r"export_\{sample\}_\{population\}"):
        group_population_files([file.path for file in files])


def test_acquisition_times_settle_the_doubt(tmp_path):
    samples = ["D1_ctrl", "D1_stim", "D2_ctrl", "D2_stim"]
    files = [PopulationFile(tmp_path / f"export_{s}_{p}.fcs", s, p) for s in samples for p in "BT"]
    for file in files:
        file.path.write_bytes(fcs_bytes("a", [[1]], {"$BTIM": f"9:0{samples.index(file.sample)}"}))
    assert group_population_files([file.path for file in files]) == files


def test_a_pattern_or_a_sheet_overrides(tmp_path):
    files = named("x_{p}_of_{s}_v2", ["D1_ctrl", "D1_stim"], ["alpha", "beta_2"])
    paths = [file.path for file in files]
    assert group_population_files(paths, pattern="x_{population}_of_{sample}_v*.csv") == files
    with pytest.raises(InputError, match="does not fit"):
        group_population_files(paths, pattern="y_{sample}_{population}")
    rows = "".join(f"{file.path.name},{file.sample},{file.population}\n" for file in files)
    (tmp_path / "s.csv").write_text("File,Sample,Population\n" + rows)
    assert group_population_files(paths, sheet=read_sample_sheet(tmp_path / "s.csv")) == files


@pytest.fixture
def export(tmp_path):
    def write(sample, **populations):
        files = [PopulationFile(tmp_path / f"{sample}_{p}.fcs", sample, p) for p in populations]
        for file, rows in zip(files, map(list, populations.values()), strict=True):
            numbered = np.column_stack([EVENTS[rows], np.arange(len(rows))])
            file.path.write_bytes(fcs_bytes(["a", "b", "c", "Event #"], numbered))
        return files

    return write


def counts(membership):
    return {"/".join(path): int(mask.sum()) for path, mask in membership.masks.items()}


def test_parents_and_overlaps_are_counted_once(export):
    files = export(
        "s", CD4=range(20), T=range(50), Live=range(90), B=range(50, 70), Ki67=range(40, 60)
    )
    sample, membership = merge_population_files("s", files)
    assert counts(membership) == {
        "Live": 90,
        "Live/T": 50,
        "Live/T/CD4": 20,
        "Live/B": 20,
        "Live/Ki67": 20,
    }
    np.testing.assert_array_equal(sample.to_numpy(), EVENTS[:90])
    np.testing.assert_array_equal(
        sample.to_numpy()[membership.masks["Live", "Ki67"]], EVENTS[40:60]
    )


def test_events_that_look_alike_within_a_file_stay_separate(export):
    sample, membership = merge_population_files("s", export("s", T=[0, 0, 0, 1], CD4=[0, 0]))
    assert (sample.event_count, counts(membership)) == (4, {"T": 4, "T/CD4": 2})


def test_empty_tiny_and_missing_populations_keep_their_place(export):
    usual = {"T": range(50), "Ki67": range(40, 60)}
    files = export("full", **usual, Treg=range(35, 45), B=range(70, 80))
    files += export("tiny", **usual, Treg=[41]) + export("empty", **usual, Treg=[])
    files += export("missing", **usual)
    _, tiny, empty, missing = (labelled() for _, labelled in merge_study(files))
    assert counts(tiny) == {"T": 50, "T/Treg": 1, "Ki67": 20, "B": 0}
    assert counts(empty)["T/Treg"] == 0
    assert list(missing.unavailable) == [("T", "Treg")]


def test_a_given_tree_adds_parents(export):
    tree = {"T": ("Lymph", "T"), "B": ("Lymph", "B")}
    _, membership = merge_population_files("s", export("s", T=range(5), B=range(5, 8)), tree)
    assert counts(membership) == {"Lymph": 8, "Lymph/T": 5, "Lymph/B": 3}


def test_files_of_a_sample_need_the_same_channels(export):
    files = export("s", T=range(5), B=range(5, 8))
    files[1].path.write_bytes(fcs_bytes("ab", [[1, 2]]))
    with pytest.raises(ChannelError, match=r"s_B\.fcs lacks c"):
        merge_study(files)
