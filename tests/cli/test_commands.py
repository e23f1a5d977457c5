"""The installed command, run as a user runs it."""

import json
import os
import subprocess
import sys

import pandas as pd
from support.tubes import labelled_table


def mudflow(*arguments, folder=None, **variables):
    command = [sys.executable, "-m", "mudflow", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", cwd=folder, env=os.environ | variables
    )


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "mudflow", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in log.splitlines()}


def test_help_and_gate_import_only_what_they_need(demo, demo_model, tmp_path):
    assert not imported_by("--help") & {"numpy", "numba", "rich"}
    demo_model.save(tmp_path / "m")
    found = imported_by(
        "gate", tmp_path / "m", demo.new_files[0], "-o", tmp_path / "o", "--no-report"
    )
    assert "numba" in found
    assert not found & {"pandas", "sklearn", "matplotlib", "xgboost", "scipy.linalg"}


def test_redirected_output_is_utf_8(tmp_path):
    """The variable gives other systems the code page that Windows has."""
    name = "IFN\N{GREEK SMALL LETTER GAMMA}+"
    labelled_table(1).assign(label=name).to_parquet(tmp_path / "a.parquet")
    options = {"folder": tmp_path, "PYTHONIOENCODING": "cp1252"}
    assert name in mudflow("inspect", "a.parquet", "--label-column", "label", **options).stdout
    assert name in mudflow("inspect", name, **options).stderr


def test_windows_without_its_cpp_runtime_is_told_what_to_install(tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('DLL load failed while importing it.')")
    done = mudflow("inspect", "a.fcs", folder=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: DLL load failed while importing it. Install Microsoft's")


def test_inspect_as_json(demo):
    first = json.loads(mudflow("inspect", demo.workspace, "--json").stdout)["samples"][0]
    assert (first["name"], first["events"], first["channels"][0]) == ("donor_01", 12_000, "FSC-A")
    assert first["populations"][1]["path"] == ["Time", "Cells"]
    assert all(node["count"] == node["stored_count"] for node in first["populations"])


def test_train_reports_counts_time_gates_and_held_out_f1(demo, tmp_path):
    done = mudflow("train", demo.workspace, "-o", tmp_path / "m.mudflow", "--all")
    [row] = [line.split() for line in done.stdout.splitlines() if " Monocytes " in line]
    assert row[1] == row[2]
    assert float(row[3]) > 0.95
    assert "Time is a Time gate" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


def test_the_yardsticks_route_with_one_sample(tmp_path):
    labelled_table(1).to_parquet(tmp_path / "a.parquet")
    new = labelled_table(2)
    new.drop(columns="label").to_csv(tmp_path / "b.csv", index=False)
    options = "--label-column", "label", "--scale", "none", "--seed", "3"
    trained = mudflow("train", "a.parquet", *options, "-o", "m.mudflow", folder=tmp_path)
    assert "only one sample" in trained.stdout
    assert not mudflow(
        "gate", "m.mudflow", "b.csv", "--no-report", "-o", "out", folder=tmp_path
    ).returncode
    gated = pd.read_parquet(tmp_path / "out" / "events" / "b.parquet")
    assert (gated.population == new.label).mean() > 0.99


def test_errors_are_sentences(demo, tmp_path):
    (tmp_path / "m.mudflow").write_text("not a model")
    done = mudflow("gate", "m.mudflow", demo.new_files[0], "-o", "out", folder=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: m.mudflow is damaged")
    assert not (tmp_path / "out").exists()
