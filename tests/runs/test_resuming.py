import json
import os

import pandas as pd
import pytest
from support import tubes
from support.exports import own_counts

import mudflow
from mudflow.core.errors import InputError
from mudflow.formats.fcs_write import write_fcs
from mudflow.result_store import fingerprints


@pytest.fixture
def gate(small_model, files, tmp_path, monkeypatch):
    """Runs `gate` into one folder, and returns the names of the samples that it really gated."""
    gated, original = [], mudflow.Model.gate

    def watched(model, source, **options):
        gated.append(source.name)
        return original(model, source, **options)

    def run(inputs=tmp_path / "in", **options):
        gated.clear()
        run.last = mudflow.gate_files(small_model, inputs, tmp_path / "out", **options)
        return gated

    monkeypatch.setattr(mudflow.Model, "gate", watched)
    return run


def verdicts(folder):
    return dict(pd.read_csv(folder / "out" / "review.csv")[["sample", "verdict"]].to_numpy())


def test_only_new_and_changed_files_are_gated_again(gate, files, tmp_path):
    assert gate() == ["t1", "t2", "t3"]
    first = (tmp_path / "out" / "statistics.csv").read_bytes()
    assert gate() == []
    assert (tmp_path / "out" / "statistics.csv").read_bytes() == first
    write_fcs(files[1], tubes.tube(seed=7))
    write_fcs(files[0].with_name("t4.fcs"), tubes.tube(seed=8))
    moved = files[2].rename(files[2].with_name("renamed.fcs"))
    assert gate() == ["t2", "t4"]
    assert gate.last.reused == 2
    assert mudflow.open_results(tmp_path / "out").records["renamed"].input.path == str(moved)


def test_a_name_follows_its_file_when_another_file_takes_its_place(gate, files, tmp_path):
    gate()
    files[0].rename(files[0].with_name("z.fcs"))
    write_fcs(files[0], tubes.tube(seed=7))
    assert gate() == ["t1"]
    assert "Renamed: t1 to z." in gate.last.notes
    assert list(verdicts(tmp_path)) == ["t1", "t2", "t3", "z"]


def test_other_settings_or_sheet_rows_are_a_change(gate, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("file,donor\nt1,A\nt2,B\nt3,C\n")
    gate(samples=sheet, report=False)
    sheet.write_text("file,donor\nt1,A\nt2,X\nt3,C\n")
    assert gate(samples=sheet, report=False) == ["t2"]
    assert set(pd.read_csv(tmp_path / "out" / "statistics.csv").donor) == {"A", "X", "C"}
    assert len(gate(samples=sheet, report=False, min_confidence=0.5)) == 3
    assert len(gate(samples=sheet, report=True, min_confidence=0.5)) == 3


def test_a_file_changed_under_its_old_size_and_date_is_noticed(gate, files, monkeypatch):
    monkeypatch.setattr(fingerprints, "_SETTLED_NANOSECONDS", -(10**9))
    gate()
    hashed, original = [], fingerprints.file_hash
    monkeypatch.setattr(fingerprints, "file_hash", lambda p: hashed.append(p) or original(p))
    before = files[0].stat()
    files[0].write_bytes(files[1].read_bytes())
    os.utime(files[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert files[0].stat().st_size == before.st_size
    assert gate() == ["t1"]
    assert hashed == [files[0]]


def test_damaged_results_are_made_again(gate, tmp_path):
    gate()
    (tmp_path / "out" / "events" / "t1.parquet").write_bytes(b"PAR1")
    (tmp_path / "out" / ".samples" / "t3.json").write_bytes(b"")
    assert gate() == ["t1", "t3"]


def test_a_failed_file_has_one_row_until_it_is_mended(gate, files, tmp_path):
    gate(export=["flowjo", "xlsx"])
    whole = files[1].read_bytes()
    files[1].write_bytes(whole[:-900])
    gate(export=["flowjo", "xlsx"])
    assert verdicts(tmp_path) == {"t1": "pass", "t3": "pass", "t2": "failed"}
    assert len(pd.read_csv(tmp_path / "out" / "review.csv")) == 3
    assert not (tmp_path / "out" / "events" / "t2.parquet").exists()
    assert set(own_counts(tmp_path / "out" / "flowjo" / "mudflow.wsp")) == {"t1.fcs", "t3.fcs"}
    gate(files[0])
    assert (gate.last.failures, verdicts(tmp_path)["t2"]) == ({}, "failed")
    files[1].write_bytes(whole)
    assert gate() == ["t2"]
    assert set(verdicts(tmp_path).values()) == {"pass"}


def test_a_workspaces_damaged_file_is_a_failure_and_its_absent_one_is_not(gate, tmp_path):
    workspace = tubes.workspace(tmp_path / "lab", [tubes.tube(seed=n) for n in (1, 2, 3)])
    (tmp_path / "lab" / "tube2.fcs").write_text("cut short")
    (tmp_path / "lab" / "tube3.fcs").unlink()
    assert gate(workspace) == ["tube1"]
    assert verdicts(tmp_path) == {"tube1": "pass", "tube2": "failed"}
    assert "not here: tube3.fcs." in " ".join(gate.last.notes)


def test_a_passing_fault_costs_no_earlier_result(gate, files, tmp_path, monkeypatch):
    def offline(source):
        raise InputError(f"Cannot read {source.file_name}: the share is offline.")

    gate()
    before = (tmp_path / "out" / "statistics.csv").read_bytes()
    monkeypatch.setattr(fingerprints, "file_status", lambda path: ())
    monkeypatch.setattr(fingerprints, "content_hash", offline)
    gate()
    assert len(gate.last.failures) == 3
    assert gate.last.failures["t1"].endswith("offline. Its earlier result is kept.")
    assert (tmp_path / "out" / "statistics.csv").read_bytes() == before
    assert set(verdicts(tmp_path).values()) == {"pass"}


def test_an_unforeseen_fault_costs_one_sample_and_quotes_nothing(gate, monkeypatch, tmp_path):
    watched = mudflow.Model.gate

    def faulty(model, source, **options):
        if source.name == "t2":
            raise KeyError("Jane Roe")
        return watched(model, source, **options)

    monkeypatch.setattr(mudflow.Model, "gate", faulty)
    assert gate() == ["t1", "t3"]
    assert "KeyError" in "".join(gate.last.failures.values())
    assert "Jane" not in (tmp_path / "out" / "run.json").read_text()


def test_exports_are_added_to_without_gating_or_writing_the_others_again(gate, files, tmp_path):
    gate(files[:2])
    assert gate(files[:2], export=["flowjo"]) == []
    copy = tmp_path / "out" / "flowjo" / "t1.fcs"
    written = copy.stat().st_ino
    gate()
    assert "--export flowjo" in " ".join(gate.last.notes)
    gate(export=["flowjo"])
    assert copy.stat().st_ino == written
    assert not gate.last.notes
    counts = own_counts(copy.with_name("mudflow.wsp"))
    assert {name: each["T (auto)",] for name, each in counts.items()} == {
        f"{record.name}.fcs": record.statistics[0]["count"] for record in gate.last.records
    }


def test_an_interrupted_change_of_settings_leaves_no_old_table(gate, tmp_path):
    def stop(task, done, total):
        if (task, done) == ("Gating", 1):
            raise KeyboardInterrupt

    gate()
    with pytest.raises(KeyboardInterrupt):
        gate(min_confidence=0.5, progress=stop)
    assert not (tmp_path / "out" / "statistics.csv").exists()
    assert json.loads((tmp_path / "out" / "run.json").read_text())["finished"] is False
    with pytest.raises(InputError, match="interrupted"):
        mudflow.open_results(tmp_path / "out").approve("t1", "A")
    assert gate(min_confidence=0.5) == ["t2", "t3"]
