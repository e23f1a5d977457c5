"""A sample is its events, what people did is kept, and a folder remembers how it was made."""

import codecs
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import tubes
from support.platforms import held_open
from typer.testing import CliRunner

import mudflow
from mudflow.cli import build_app
from mudflow.core.errors import InputError, OutputError
from mudflow.formats.fcs_write import write_fcs
from mudflow.result_store import records, sample_files

ASSAY = """name = "t"
[blood_counts.ALC]
population = "T"
unit = "cells/uL"
[measures.T]
kind = "absolute"
of = "T"
blood_count = "ALC"
low = 500
"""


@pytest.fixture
def gate(small_model, tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")

    def run(inputs="in", model=small_model, **options):
        return mudflow.gate_files(model, inputs, "out", **{"report": False, **options})

    return run


def put(path, seed, **keywords):
    return write_fcs(Path(path), replace(tubes.tube(seed=seed), keywords=keywords)).path


def sheet(*rows, name="sheet.csv", header="file,patient"):
    Path(name).write_text("\n".join([header, *rows]), encoding="utf-8")
    return name


def opened():
    return mudflow.open_results("out")


def review(column):
    table = pd.read_csv("out/review.csv", dtype=str, keep_default_na=False)
    return dict(zip(table["sample"], table[column], strict=True))


def work_on(name):
    results = opened()
    counts = results.correct(name, np.arange(300), "ungated", reviewer="AB").counts
    results.approve(name, "AB")
    return counts


def everything(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def command(*words):
    return CliRunner().invoke(build_app(), list(map(str, words)), catch_exceptions=False)


def test_anonymising_a_file_keeps_the_work_and_leaves_no_name(gate):
    put("in/JANE_ROE.fcs", 1, PATIENT="Jane Roe")
    gate(report=True, export=["fcs", "xlsx"])
    counts = work_on("JANE_ROE")
    Path("in/JANE_ROE.fcs").unlink()
    put("in/S1.fcs", 1)
    run = gate(report=True, export=["fcs", "xlsx"])
    assert run.changes.renamed == {"JANE_ROE": "S1"}
    assert opened().result("S1").counts == counts
    assert review("approval") == {"S1": "approved"}
    assert not [p for p, held in everything().items() if b"JANE" in bytes(p) + held]


def test_a_keyword_that_scales_values_does_not_make_another_sample(gate):
    file = put("in/a.fcs", 1)
    gate()
    work_on("a")
    before = mudflow.read(file).to_numpy()
    step = b"$TIMESTEP" + file.read_bytes().partition(b"$TIMESTEP")[2][:1]
    head, _, tail = file.read_bytes().partition(step)
    file.write_bytes(head + step + b"7" + tail[1:])
    assert not np.array_equal(mudflow.read(file).to_numpy(), before)
    gate()
    assert review("corrections") == {"a": "1"}


def test_a_reused_file_name_is_another_patient(gate):
    put("in/Tube.fcs", 1)
    gate(samples=sheet("Tube.fcs,P1"))
    counts = work_on("Tube")
    shutil.move("in", "archive")
    put("in/Tube.fcs", 2)
    assert "belongs to Tube_earlier" in gate(samples="sheet.csv").notes[0]
    assert review("patient") == {"Tube": "", "Tube_earlier": "P1"}
    assert review("approval") == {"Tube": "", "Tube_earlier": "approved"}
    gate(samples=sheet("Tube.fcs,P2"))
    gate("archive")
    assert review("patient") == {"Tube": "P2", "Tube_2": "P1"}
    assert review("approval")["Tube_2"] == "approved"
    assert opened().result("Tube_2").counts == counts


def test_a_replaced_sample_leaves_its_row_only_if_the_sheet_is_given_again(gate):
    put("in/a.fcs", 1)
    gate(samples=sheet("a,P1"))
    put("in/a.fcs", 2)
    assert gate().changes.replaced == ["a"]
    gate()
    assert review("patient") == {"a": ""}
    put("archive/old.fcs", 1)
    gate(["in", "archive"])
    assert review("patient") == {"a": "", "old": "P1"}
    opened().withdraw_samples("old")
    gate(samples="sheet.csv")
    gate()
    assert review("patient") == {"a": "P1"}


@pytest.mark.parametrize(
    ("rows", "patients"),
    [
        (["day2/A1.fcs,P2"], ["", "P2"]),
        (["A1.fcs,P1"], ["", ""]),
        (["A1.fcs,P1", "day2/A1,P2"], ["P1", "P2"]),
        ([r"D:\lab\day1\A1.fcs,P1", r"D:\lab\day3\A1.fcs,P3"], ["P1", ""]),
    ],
)
def test_a_row_describes_one_file(gate, rows, patients):
    put("day1/A1.fcs", 1), put("day2/A1.fcs", 2)
    gate(["day1", "day2"], samples=sheet(*rows))
    assert list(review("patient").values()) == patients


def test_no_other_command_gives_one_row_to_two_files(gate, small_model):
    files = [put("day1/A1.fcs", 1), put("day2/A1.fcs", 2)]
    with pytest.raises(InputError, match=r"fits day1/A1\.fcs, day2/A1\.fcs"):
        mudflow.discover(mudflow.load_model(small_model), files, samples=sheet("A1,P1"))


@pytest.mark.parametrize("second", ["sheet.csv", "day2.csv"])
def test_each_batch_keeps_its_own_sheet_and_matrix(gate, other_model, second):
    put("day1/A1.fcs", 1), put("day2/A1.fcs", 2)
    gate("day1", samples=sheet("A1,P1"), compensation=tubes.matrix(0.25))
    gate("day2", samples=sheet("A1,P2", name=second), compensation="auto")
    gate(None, other_model)
    assert review("patient") == {"A1": "P1", "A1_2": "P2"}
    spills = [each.matrix.coefficients[0][1] for each in opened().records.values()]
    assert spills == pytest.approx([0.25, 0.3])


def test_a_folder_remembers_its_assay_and_sheet_and_an_approval_covers_them(gate):
    put("in/a.fcs", 1)
    Path("t.toml").write_text(ASSAY)
    gate(samples=sheet("a,P1,2000", header="file,patient,ALC"), assay="t.toml")
    opened().approve("a", "AB")
    Path("t.toml").unlink()
    assert gate(model=None).reused == 1
    assert (review("patient"), review("approval")) == ({"a": "P1"}, {"a": "approved"})
    put("in/b.fcs", 2)
    sheet("a,P9,2000", "b,P2,200", header="file,patient,ALC")
    assert gate("in/b.fcs").changes.stale == ["a"]
    assert review("verdict") == {"a": "pass", "b": "review"}
    gate(assay="none", samples="none")
    assert not Path("out/assay.csv").exists()
    assert "patient" not in opened().review


def test_a_workspaces_matrix_outlasts_the_workspace(gate, other_model):
    workspace = tubes.workspace(Path("in"), [tubes.tube(0.3, tubes.matrix(0))], tubes.matrix(0.3))
    gate(workspace)
    workspace.unlink()
    gate(model=other_model)
    gate()
    assert opened().records["tube0"].compensation == "workspace"
    assert tubes.gates_rightly(opened().result("tube0"))


def test_an_approval_of_what_was_not_seen_is_refused(gate):
    put("in/a.fcs", 1)
    gate()
    mine, seen = opened(), opened().records["a"].shown
    mine.result("a")
    opened().correct("a", np.arange(300), "ungated")
    for approve in (
        lambda: mine.approve("a", "AB"),
        lambda: opened().approve("a", "AB", seen=seen),
    ):
        with pytest.raises(InputError, match="changed since you opened it"):
            approve()
    mine.result("a")
    mine.approve("a", "AB")
    assert review("approval") == {"a": "approved"}


def test_copies_are_flagged_until_one_is_withdrawn(gate):
    put("in/alice.fcs", 1), put("in/bob.fcs", 1, NOTE="saved again")
    gate()
    assert review("technical") == {"alice": "duplicate", "bob": "duplicate"}
    counts = work_on("bob")
    assert review("technical")["bob"].endswith("duplicate")
    assert "Withdrew bob" in command("withdraw", "out", "bob", "--reviewer", "CD").output
    assert "withdrawn: bob" in gate().notes[0]
    assert (review("verdict"), opened().withdrawn) == ({"alice": "pass"}, ["bob"])
    assert not list(Path("out").rglob("bob*"))
    command("withdraw", "out", "bob", "--undo", "--no-report")
    assert opened().result("bob").counts == counts
    assert review("approval") == {"alice": "", "bob": "approved"}
    assert [act.reviewer for act in opened().history("bob").acts] == ["AB", "AB", "CD", ""]


def test_a_folder_that_moved_with_its_files_takes_a_new_model(gate, other_model, monkeypatch):
    put("day1/a.fcs", 1), put("day2/b.fcs", 2)
    gate("day1", samples=sheet("a,P1", "b,P2"))
    gate("day2")
    counts = work_on("a")
    monkeypatch.chdir(Path.cwd().parent)
    monkeypatch.chdir(Path("study").rename("moved"))
    before = everything()
    assert opened().result("a").counts == counts
    assert everything() == before
    sheet("a,P1", "b,P3")
    assert "Gated 2 earlier samples again" in command("gate", other_model, "-o", "out").output
    assert review("patient") == {"a": "P1", "b": "P3"}
    assert review("approval")["a"] == "stale"
    assert not opened().result("a").mask("T")[:300].any()


def test_only_our_own_folders_are_skipped(gate):
    put("site/a.fcs", 1)
    Path("site/run.json").write_text('{"operator": "x"}')
    gate(".", export=["fcs"])
    assert gate(".").names == ["a"]


def test_exclude_and_pattern(gate):
    table = tubes.exported(1)
    Path("in").mkdir()
    for name, rows in {
        "P1_all": table[:2000],
        "P1_rest": table[1500:],
        "Comp_all": table[:500],
    }.items():
        rows.to_csv(f"in/{name}.csv", index=False)
    run = gate(pattern="{sample}_{population}", exclude=["comp*", "typo"])
    assert (run.names, run.notes) == (["P1"], ["--exclude: no sample is called typo."])
    assert gate(None).reused == 1
    assert tubes.gates_rightly(opened().result("P1"), 1)


def test_the_frames_are_the_tables(gate):
    put("in/a.fcs", 1), put("in/b.fcs", 2), Path("in/c.fcs").write_text("cut")
    gate("in/a.fcs")
    gate(["in/b.fcs", "in/c.fcs"], samples=sheet("b,Zoë", 'c,"two\nlines"'))
    work_on("a")
    for frame, name in ((opened().statistics, "statistics"), (opened().review, "review")):
        written = pd.read_csv(f"out/{name}.csv")
        frame = frame.mask(frame.eq("").fillna(False)).astype(written.dtypes)
        pd.testing.assert_frame_equal(frame, written)
        assert Path(f"out/{name}.csv").read_bytes().startswith(codecs.BOM_UTF8)


def test_an_edit_reads_no_other_samples_record(gate, monkeypatch):
    put("in/a.fcs", 1), put("in/b.fcs", 2)
    gate()
    read, original = set(), records._Records.__getitem__
    monkeypatch.setattr(records._Records, "__getitem__", lambda s, n: read.add(n) or original(s, n))
    work_on("a")
    opened().undo("a")
    assert read == {"a"}


def test_a_table_that_is_open_costs_nothing(gate):
    put("in/a.fcs", 1)
    gate()
    put("in/b.fcs", 2)
    with held_open("out/statistics.csv"):
        for work in (gate, lambda: opened().correct("a", np.arange(300), "ungated")):
            with pytest.raises(OutputError, match=r"statistics\.csv.*All else was saved"):
                work()
    assert review("corrections") == {"a": "1", "b": "0"}
    command("export", "out", "--no-report")
    assert (
        pd.read_csv("out/statistics.csv")["count"].tolist() == opened().statistics["count"].tolist()
    )


def test_an_event_table_that_is_open_keeps_its_result(gate, other_model):
    put("in/a.fcs", 1)
    gate()
    with held_open("out/events/a.parquet"), pytest.raises(OutputError, match=r"a\.parquet"):
        gate(model=other_model)
    assert list(opened().records) == ["a"]


def test_litter_blocks_nothing(gate):
    put("in/a.fcs", 1)
    for litter in ("out/.staging/old/x", "out/._run.json"):
        Path(litter).parent.mkdir(parents=True, exist_ok=True)
        Path(litter).write_bytes(b"\0\5")
    gate()
    Path("out/.samples/._a.json").write_bytes(b"\0\5")
    assert list(opened().records) == ["a"]
    assert not gate().notes


def test_a_crash_while_two_samples_swap_names_loses_neither(gate, monkeypatch):
    a, b = put("in/a.fcs", 1), put("in/b.fcs", 2)
    gate()
    counts = work_on("a")
    a.rename("in/c"), b.rename(a), Path("in/c").rename(b)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(sample_files, "_transfer", lambda *_: 1 / 0)
        gate()
    assert gate().reused == 2
    assert opened().result("b").counts == counts
    assert json.loads(Path("out/approvals/b.json").read_text())["reviewer"] == "AB"
    assert not Path("out/approvals/a.json").exists()


def test_work_in_progress_leaves_room_in_a_windows_path(gate, monkeypatch):
    """Of the 260 characters, a lab's synchronised folder easily takes 150."""
    put("in/a.fcs", 1)
    moved, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: moved.extend(paths) or replace(*paths))
    gate(jobs=1)
    assert any(".staging" in str(path) for path in moved)
    assert max(len(os.path.relpath(path, "out")) for path in moved) <= 90
