"""What a run of many samples does differently: it draws fewer plots, and exports in workers."""

import re
import shutil
from dataclasses import replace

from support import tubes

import mudflow
from mudflow.export import contract
from mudflow.formats.fcs_write import write_fcs
from mudflow.report import gating
from mudflow.result_store.records import plots_path
from mudflow.runs import exporting


def drawn(folder):
    return [name for name in ("t1", "t2", "t3", "t4") if plots_path(folder, name).exists()]


def test_only_plots_that_the_report_could_show_are_drawn(small_model, files, tmp_path, monkeypatch):
    out, whole = tmp_path / "out", tmp_path / "whole"
    mudflow.gate_files(small_model, files, whole)
    monkeypatch.setattr(gating, "MOST_DETAILED", 2)
    tube = tubes.tube(seed=4)
    rows = tube.to_numpy() * [channel.marker != "CD3" for channel in tube.channels]
    dead = replace(tube, read_rows=lambda start, stop: rows[start:stop])
    files.append(write_fcs(files[0].with_stem("t4"), dead).path)
    run = mudflow.gate_files(small_model, files, out)
    assert [each.name for each in run.records if each.review.reasons] == ["t4"]
    assert drawn(out) == ["t1", "t2", "t4"]
    assert mudflow.gate_files(small_model, files, out).reused == 4

    results = mudflow.open_results(out)
    results.withdraw_samples(["t1", "t2"])
    results.write_report()
    assert plots_path(out, "t3").read_bytes() == plots_path(whole, "t3").read_bytes()


def test_workers_export_the_same_files(small_model, files, tmp_path, monkeypatch):
    out, kinds = tmp_path / "out", ["flowjo", "fcs", "csv"]

    def exported(jobs):
        for kind in kinds:
            shutil.rmtree(out / kind, ignore_errors=True)
        (out / "fcs").mkdir(parents=True)
        (out / "fcs" / "t2.fcs").write_text("mine")
        run = mudflow.gate_files(small_model, files, out, export=kinds, report=False, jobs=jobs)
        return [(path, path.read_bytes()) for path in run.exported]

    mudflow.gate_files(small_model, files, out, report=False)
    with monkeypatch.context() as patch:
        patch.setattr(exporting.Exporter, "add", without_drafts(exporting.Exporter.add))
        expected = exported(1)
    monkeypatch.setattr(exporting, "_SAMPLES_PER_JOB", 1)
    here = []
    monkeypatch.setattr(contract, "write_fcs", lambda *a: here.append(a[0].name) or write_fcs(*a))
    monkeypatch.setattr(mudflow.Model, "result", None)  # only a worker can open a sample
    assert exported(2) == expected
    assert here == ["t2_2.fcs"]
    assert re.findall(r'uri="(t\d)', (out / "flowjo" / "mudflow.wsp").read_text()) == [
        path.stem for path in files
    ]


def without_drafts(add):
    return lambda exporter, result, stamp, _: add(exporter, result, stamp)
