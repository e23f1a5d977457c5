"""The verdict in model files, result folders and the command line."""

import csv
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import mudflow
from mudflow.core.errors import ModelError
from mudflow.formats.fcs_write import write_fcs
from mudflow.model.file import model_bytes
from mudflow.simulate.events import InstrumentDrift, simulate_tube


def shifted():
    return simulate_tube(
        8, events=10_000, drift=InstrumentDrift(gain={"CD3": 3}), name="bright"
    ).sample


def read_rows(folder):
    with (folder / "review.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_saved_model_gives_the_same_review_and_names_no_sample(model, tmp_path):
    model.save(path := tmp_path / "lab.mudflow")
    assert mudflow.load_model(path).gate(shifted()).review == model.gate(shifted()).review
    with zipfile.ZipFile(path) as archive:
        stored = b"".join(archive.read(n) for n in archive.namelist() if n.startswith("baseline"))
    assert b"CD3" in stored
    assert b"donor" not in stored
    assert b"simulation" not in stored


def test_a_damaged_baseline_is_refused(model, tmp_path):
    model.save(good := tmp_path / "good.mudflow")
    with zipfile.ZipFile(good) as source, zipfile.ZipFile(tmp_path / "bad.mudflow", "w") as copy:
        for name in source.namelist():
            with copy.open(name, "w") as file:
                if name == "baseline/points.npy":
                    np.save(file, np.zeros((5, 2), np.int8))
                else:
                    file.write(source.read(name))
    with pytest.raises(ModelError, match="baseline's points"):
        mudflow.load_model(tmp_path / "bad.mudflow")


def test_the_baseline_does_not_depend_on_threads(study, model, monkeypatch):
    monkeypatch.setenv("MUDFLOW_THREADS", "3")
    assert model_bytes(mudflow.train(study, check=False)) == model_bytes(model)


def test_review_csv_has_every_file_and_keeps_earlier_batches(model, demo, tmp_path):
    (broken := tmp_path / "donor_01.fcs").write_text("not an FCS file")
    write_fcs(bright := tmp_path / "bright.fcs", shifted())
    results, sheet = tmp_path / "results", demo.sample_sheet
    mudflow.gate_files(model, demo.new_files[0], results, samples=sheet)
    mudflow.gate_files(model, [bright, broken], results, samples=sheet)
    rows = read_rows(results)
    assert list(rows[0]) == [
        "sample",
        "verdict",
        "reasons",
        "technical",
        "biology",
        "corrections",
        "approval",
        "approved_by",
        "approved_at",
        "percent_cut_as_unsteady",
        "donor",
        "group",
    ]
    assert [(r["sample"], r["verdict"], r["technical"], r["donor"]) for r in rows] == [
        ("bright", "review", "shifted_channel", ""),
        ("donor_06", "pass", "", "D06"),
        ("donor_01", "failed", "not_gated", "D01"),
    ]
    assert "CD3 (BV421-A)" in rows[0]["reasons"]
    assert "donor_01.fcs" in rows[2]["reasons"]


def test_gate_says_what_to_review_without_heavy_imports_on_any_threads(model, tmp_path):
    model.save(tmp_path / "lab.mudflow")
    write_fcs(tmp_path / "bright.fcs", shifted())
    command = [sys.executable, "-X", "importtime", "-m", "mudflow", "gate", "lab.mudflow"]
    done = subprocess.run(
        [*command, "bright.fcs", "-o", "results", "--no-report"],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "2", "MUDFLOW_THREADS": "2"},
        capture_output=True,
        text=True,
        check=True,
    )
    reason = model.gate(tmp_path / "bright.fcs").review.reasons[0]
    assert f"0 passed, 1 to review.\nbright\n- Technical: {reason.text}" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "mudflow.quality.judge" in imported
    assert not imported & {"pandas", "scipy.stats", "scipy.spatial", "sklearn", "matplotlib"}
