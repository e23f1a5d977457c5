import shutil

import pytest
from support.gate_files import (
    events_by_name,
    range_gate,
    workspace_sample,
    write_tube,
    write_workspace,
)
from support.platforms import WINDOWS

from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace


def tube(path, value, **keywords):
    """A file whose one event says which it is."""
    return write_tube(path, {"X": [value]}, {f"${key}": text for key, text in keywords.items()})


def run_at(second):
    return {"DATE": "01-JAN-2024", "BTIM": f"10:00:{second:02}", "ETIM": f"10:01:{second:02}"}


def locate(folder, entries, files=()):
    samples = [workspace_sample(*entry, number=n) for n, entry in enumerate(entries, 1)]
    located = locate_samples(read_workspace(write_workspace(folder / "w.wsp", *samples)), files)
    pairs = {int(entry.sample_id): sample.to_numpy()[0, 0] for entry, sample in located.found}
    assert len(pairs) + len(located.missing) == len(entries)
    return pairs, " ".join(located.notes)


def test_a_file_is_found_at_its_uri_or_moved_into_a_sub_folder(tmp_path):
    far, home = tmp_path / "far away" / "é 1.fcs", tmp_path / "home"
    entries = [(far.as_posix(), tube(far, 1)), ("/C:/x/b.fcs", tube(home / "raw" / "B.FCS", 2))]
    assert locate(home, entries) == ({1: 1, 2: 2}, "")


def test_given_files_are_the_only_candidates(tmp_path):
    entries = [(f"/x/{n}.fcs", tube(tmp_path / f"{n}.fcs", n)) for n in (1, 2)]
    tube(tmp_path / "other.fcs", 3)
    pairs, notes = locate(tmp_path, entries, [tmp_path / "2.fcs", tmp_path / "other.fcs"])
    assert pairs == {2: 2}
    assert "other.fcs was paired with no sample" in notes


def test_renamed_files_with_one_fil_are_told_apart_by_when_they_were_run(tmp_path):
    entries = [
        (f"/x/old{n}.fcs", tube(tmp_path / f"new{3 - n}.fcs", n, FIL="tube.fcs", **run_at(n)))
        for n in (1, 2)
    ]
    pairs, notes = locate(tmp_path, entries)
    assert pairs == {1: 1, 2: 2}
    assert "using new2.fcs" in notes


def test_swapped_names_do_not_swap_samples(tmp_path):
    first = tube(tmp_path / "b.fcs", 1, FIL="a.fcs", **run_at(1))
    second = tube(tmp_path / "a.fcs", 2, FIL="b.fcs", **run_at(2))
    assert locate(tmp_path, [("/x/a.fcs", first), ("/x/b.fcs", second)])[0] == {1: 1, 2: 2}


def test_one_name_in_two_plates_is_told_apart_by_folder(tmp_path):
    entries = [(f"/C:/x/plate{n}/A1.fcs", tube(tmp_path / f"plate{n}/A1.fcs", n)) for n in (1, 2)]
    assert locate(tmp_path, entries)[0] == {1: 1, 2: 2}
    shutil.rmtree(tmp_path / "plate1")
    assert locate(tmp_path, entries)[0] == {2: 2}
    (tmp_path / "plate2").rename(tmp_path / "unknown")
    pairs, notes = locate(tmp_path, entries)
    assert pairs == {}
    assert "fits 2 samples equally well" in notes


def test_different_files_that_fit_equally_are_a_conflict_and_copies_are_not(tmp_path):
    entries = [("/x/a.fcs", tube(tmp_path / "one" / "a.fcs", 1))]
    tube(tmp_path / "two" / "a.fcs", 1)
    assert locate(tmp_path, entries) == ({1: 1}, "")
    tube(tmp_path / "two" / "a.fcs", 2)
    pairs, notes = locate(tmp_path, entries)
    assert pairs == {}
    assert "different files fit it equally well" in notes


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"$TOT": 5}, "holds 1 events, not 5"),
        ({"$WELLID": "Smith"}, "$WELLID differs"),
        ({"GUID": "Smith"}, "GUID differs"),
        ({"$P1N": "FJComp-X"}, "exported with compensated channels"),
    ],
)
def test_the_right_name_is_not_enough(tmp_path, stored, message):
    keywords = write_tube(tmp_path / "a.fcs", {"X": [1]}, {"$WELLID": "Jones", "GUID": "Jones"})
    pairs, notes = locate(tmp_path, [("/x/a.fcs", keywords | stored)])
    assert pairs == {}
    assert message in notes
    assert "Smith" not in notes
    assert "Jones" not in notes


def test_keywords_edited_in_flowjo_are_no_obstacle(tmp_path):
    keywords = tube(tmp_path / "a.fcs", 1, P1S="CD3") | {"$P1S": "CD4", "$FIL": "donor 1"}
    assert locate(tmp_path, [("/x/a.fcs", keywords)])[0] == {1: 1}


def test_a_time_step_corrected_in_the_workspace_is_used(tmp_path):
    keywords = write_tube(tmp_path / "a.fcs", {"Time": [50, 150]}, {"$TIMESTEP": 1})
    entry = workspace_sample("a.fcs", keywords | {"$TIMESTEP": 0.01}, [range_gate("T", "Time", 1)])
    located = locate_samples(read_workspace(write_workspace(tmp_path / "w.wsp", entry)))
    [(entry, sample)] = located.found
    assert events_by_name(sample, entry.gating) == {"T": [1]}


def test_a_damaged_file_is_reported(tmp_path):
    keywords = write_tube(tmp_path / "a.fcs", {"X": range(100)})
    (tmp_path / "a.fcs").write_bytes((tmp_path / "a.fcs").read_bytes()[:-200])
    pairs, notes = locate(tmp_path, [("/x/a.fcs", keywords)])
    assert pairs == {}
    assert "a.fcs" in notes
    assert "truncated" in notes


def test_a_network_share_is_not_followed(tmp_path):
    far = tmp_path / "far" / "a.fcs"
    (tmp_path / "home").mkdir()
    # This spelling of a share would reach the local file.
    uri = ("////./" if WINDOWS else "///") + far.as_posix()
    assert locate(tmp_path / "home", [(uri, tube(far, 1))])[0] == {}
