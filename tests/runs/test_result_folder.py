import hashlib
import json
import shutil

import pandas as pd
import pytest
from support.tubes import labelled_table, tube

import mudflow
from mudflow.core.errors import InputError, OutputError
from mudflow.formats.fcs_write import write_fcs
from mudflow.result_store.folder import claim_folder


@pytest.fixture(scope="module")
def model():
    names = ("=1+1", "B", "ungated")
    return mudflow.train(
        mudflow.read_study(labelled_table(names=names), label_column="label"), "lda"
    )


def table(path, seed, events=900):
    path.parent.mkdir(exist_ok=True)
    labelled_table(seed, events).drop(columns="label").to_parquet(path)
    return path


def rows(folder):
    return {path.stem: len(pd.read_parquet(path)) for path in (folder / "events").iterdir()}


def test_what_a_folder_holds(demo, demo_model, tmp_path):
    mudflow.gate_files(demo_model, demo.new_files[0].parent, tmp_path, samples=demo.sample_sheet)
    file = demo.new_files[1]
    alone, events = (
        demo_model.gate(file),
        pd.read_parquet(tmp_path / "events" / f"{file.stem}.parquet"),
    )
    pd.testing.assert_frame_equal(events, alone.to_frame())
    statistics = pd.read_csv(tmp_path / "statistics.csv").query("sample == @file.stem")
    assert statistics["count"].tolist() == events.iloc[:, 2:].sum().tolist()
    child = statistics.iloc[2]
    assert child.percent_of_parent == pytest.approx(
        100 * child["count"] / events[child.parent].sum()
    )
    assert set(statistics.donor) == {"D06"}
    entry = json.loads((tmp_path / "run.json").read_text())["samples"][1]
    assert entry["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    assert entry["compensation"]["matrix"]["dyes"] == list(alone.sample.spillover.dyes)


def test_names_stay_text_in_a_spreadsheet(model, tmp_path):
    mudflow.gate_files(model, table(tmp_path / "@a.parquet", 1), tmp_path / "out")
    assert "'@a,'=1+1," in (tmp_path / "out" / "statistics.csv").read_text()


def test_colliding_stems_get_a_suffix_that_then_stays(model, tmp_path):
    first, second = (
        table(tmp_path / "b" / "A1.parquet", 1, 700),
        table(tmp_path / "c" / "a1.parquet", 2, 800),
    )
    mudflow.gate_files(model, [first, second], tmp_path / "out")
    third = table(tmp_path / "a" / "A1.parquet", 3, 900)
    moved = second.rename(tmp_path / "renamed.parquet")
    mudflow.gate_files(model, [third, moved], tmp_path / "out")
    assert rows(tmp_path / "out") == {"A1": 700, "renamed": 800, "A1_2": 900}
    assert pd.read_csv(tmp_path / "out" / "statistics.csv")["sample"].nunique() == 3


def test_a_changed_file_replaces_its_result_and_a_copy_gets_its_own(model, tmp_path):
    path = table(tmp_path / "a.parquet", 1, 700)
    mudflow.gate_files(model, path, tmp_path / "out")
    table(path, 2, 800)
    mudflow.gate_files(model, [path, shutil.copy(path, tmp_path / "b.parquet")], tmp_path / "out")
    assert rows(tmp_path / "out") == {"a": 800, "b": 800}


def test_results_of_two_settings_are_never_mixed(model, tmp_path):
    first, second = table(tmp_path / "a.parquet", 1), table(tmp_path / "b.parquet", 2)
    mudflow.gate_files(model, first, tmp_path / "out")
    away = first.rename(tmp_path / "away.parquet")
    with pytest.raises(OutputError, match=r"cannot be read where they were \(a\)"):
        mudflow.gate_files(model, second, tmp_path / "out", min_confidence=0.9)
    away.rename(first)
    run = mudflow.gate_files(model, second, tmp_path / "out", min_confidence=0.9)
    assert (run.changes.added, run.changes.gated_again) == (["b"], ["a"])


@pytest.mark.parametrize("name", ["thesis.docx", "run.json"])
def test_someone_elses_folder_is_refused(model, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    with pytest.raises(OutputError, match="did not write"):
        mudflow.gate_files(model, table(tmp_path / "a.parquet", 1), tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == [name]


def test_two_runs_cannot_share_a_folder(model, tmp_path):
    with claim_folder(tmp_path / "out", "gate"), pytest.raises(OutputError, match="Another"):
        mudflow.gate_files(model, table(tmp_path / "a.parquet", 1), tmp_path / "out")


def test_a_bad_file_stops_neither_the_others_nor_earlier_results(model, tmp_path):
    good, bad = table(tmp_path / "a.parquet", 1), write_fcs(tmp_path / "cut.fcs", tube()).path
    bad.write_bytes(bad.read_bytes()[:-5000])
    run = mudflow.gate_files(model, [bad, good], tmp_path / "out")
    assert "cut.fcs" in run.failures["cut"]
    assert mudflow.gate_files(model, bad, tmp_path / "out").failures == run.failures
    assert rows(tmp_path / "out") == {"a": 900}
    with pytest.raises(InputError, match=r"cut\.fcs"):
        mudflow.gate_files(model, bad, tmp_path / "new")
    assert not (tmp_path / "new" / "run.json").exists()
