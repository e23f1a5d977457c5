"""From a result folder to the tables, the figures and the report."""

import shutil

import msgspec
import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from support import pages, tubes
from support.experiment import DONORS
from typer.testing import CliRunner

import mudflow
from mudflow.cli import build_app
from mudflow.comparison.wording import table_lines
from mudflow.core.verdict import Reason, Review
from mudflow.result_store.records import write_record

FREQUENCY = "percent_of_parent"


def row(comparison, population, measure=FREQUENCY):
    return comparison.table.set_index(["population", "measure"]).loc[population, measure]


@pytest.fixture
def results(experiment, tmp_path):
    shutil.copytree(experiment.folder.parent, tmp_path / "copy")
    return mudflow.open_results(tmp_path / "copy" / "results")


def test_the_command_finds_the_planted_changes_and_writes_everything(experiment, tmp_path):
    options = "--by", "Group", "--paired", "donor", "-o", str(tmp_path)
    done = CliRunner().invoke(build_app(), ["compare", str(experiment.folder), *options])
    assert done.output.startswith("drug against vehicle"), done.exception
    table = pd.read_csv(tmp_path / "comparison.csv")
    assert " ".join(table.columns[:9]) == "population measure group n effect low high p q"
    table = table.set_index(["population", "measure"])
    for measure, truth in ((("B", FREQUENCY), -1), (("T", "median CD3 (FITC-A)"), 1)):
        assert table.effect[measure] == pytest.approx(truth, abs=0.15)
        assert table.q[measure] < 0.05
    assert table.q["B", "median CD19 (PE-A)"] > 0.05
    assert ">% of all events</text>" in (tmp_path / "figures" / "frequencies.svg").read_text()
    book = CalamineWorkbook.from_path(tmp_path / "comparison.xlsx")
    lines = book.get_sheet_by_name("Prism frequencies", load_merged_cells=False).to_python()
    left = lines[0].index("B")
    statistics = experiment.statistics.query("population == 'B'").set_index("sample")[FREQUENCY]
    assert [line[left : left + 3] for line in lines[2:]] == [
        ["", "vehicle", "drug"],
        *(
            [d, *(pytest.approx(statistics[f"{d}_{g}"]) for g in ("vehicle", "drug"))]
            for d in DONORS
        ),
    ]
    page = pages.parsed(tmp_path / "report.html")
    assert "a fixed effect of donor" in pages.text(page)
    shown = [pages.text(each) for each in page.xpath("//div[@class='row']/div/p")]
    donors = [each.split()[1][:3] for each in shown]
    assert donors[::2] == donors[1::2] != []


def test_edits_count_and_a_gate_that_moved_with_the_group_is_named(results):
    before = mudflow.compare(results, "group", paired="donor")
    results.set_gate([f"{donor}_drug" for donor in DONORS], "T", tubes.t_gate(45_000))
    after = mudflow.compare(results, "group", paired="donor")
    assert row(before, "T").effect > 0 > row(after, "T").effect
    assert not before.warnings
    assert "Gates moved with group: T." in after.warnings[0]
    assert "lower edge on CD3" in row(after, "T").gate_moved
    assert not row(after, "B").gate_moved


def test_flagged_failed_and_unapproved_samples_are_named_and_tested_without(results):
    (results.folder.parent / "in" / "broken.fcs").write_text("FCS3.0 and no more")
    mudflow.gate_files(None, results.folder.parent / "in", results.folder, report=False)
    for name, record in results.records.items():
        clog = (Reason("technical", "clog", "A clog."),) * (
            name in ("ann_drug", "bob_drug", "cat_drug")
        )
        write_record(results.folder, msgspec.structs.replace(record, review=Review(clog)))
    for name in ("ann_drug", "ann_vehicle", "bob_drug", "bob_vehicle"):
        results.approve(name, "AB")
    comparison = mudflow.compare(results, "group", markers=[])
    status = comparison.samples.set_index("sample")
    assert status.status[["ann_drug", "dan_drug", "broken"]].tolist() == [
        "flagged",
        "included",
        "failed",
    ]
    assert status.approved[["ann_drug", "dan_drug"]].tolist() == ["yes", "no"]
    assert np.isnan(row(comparison, "B").q_without_flagged)
    approved = mudflow.compare(
        results,
        "group",
        markers=[],
        exclude=[f"{d}_{g}" for d in DONORS[2:] for g in ("drug", "vehicle")],
    )
    assert row(comparison, "B").effect_approved_only == pytest.approx(row(approved, "B").effect)
    assert "cannot be shown without the flagged samples" in " ".join(comparison.warnings)


def test_a_new_sheet_gives_a_dose_curve_and_hostile_names_stay_text(experiment, tmp_path):
    names, by = list(experiment.records), "=<b>$dose$"
    doses = [(10, 100)[at > 3] if "drug" in name else 0 for at, name in enumerate(names)]
    comparison = mudflow.compare(
        experiment, by, samples=pd.DataFrame({by: doses}, names), markers=[]
    )
    assert row(comparison, "B").unit == "log2 odds ratio per tenfold"
    ticks = comparison.plot("B").axes[0].get_xticklabels()
    assert [each.get_text() for each in ticks] == ["0", "10", "100"]
    comparison.save(tmp_path, figure_format="pdf")
    assert b"/FontFile2" in (tmp_path / "figures" / "effects.pdf").read_bytes()
    assert f"Trend with {by}" in pages.text(pages.parsed(tmp_path / "report.html"))
    assert ",=<b>" not in (tmp_path / "comparison.csv").read_text()


def test_a_file_that_someone_changed_survives_a_rerun(experiment, tmp_path):
    comparison = mudflow.compare(experiment, "group")
    comparison.save(tmp_path, report=False)
    assert comparison.save(tmp_path, report=False) == []
    (tmp_path / "comparison.xlsx").write_text("my notes")
    assert "comparison_edited.xlsx" in comparison.save(tmp_path, report=False)[0]
    assert (tmp_path / "comparison_edited.xlsx").read_text() == "my notes"


def test_a_copied_file_counts_once(results):
    study = results.folder.parent
    shutil.copy(study / "in" / "ann_drug.fcs", study / "in" / "eve_drug.fcs")
    mudflow.gate_files(None, study / "in", results.folder, report=False)
    sheet = pd.DataFrame({"arm": [name[4:] for name in results.records]}, list(results.records))
    assert row(mudflow.compare(results, "arm", samples=sheet), "B").n == 8


def test_clusters_are_compared(experiment, tmp_path):
    study = experiment.folder.parent
    found = mudflow.cluster(study / "in", "ward", clusters=3, samples=study / "sheet.csv")
    found.save(tmp_path, report=False)
    table = mudflow.compare(tmp_path, "group", markers=[]).table
    assert table.effect.min() == pytest.approx(-1, abs=0.15)


def test_the_printed_table_fits_80_columns_and_keeps_its_numbers():
    numbers = {"medians": "12.5% to 2.66%", "effect": "+2.49", "interval": "1.88 to 3.11", "q": "1"}
    short = {"population": "NK", "measure": "% of parent", **numbers}
    assert "1.88 to 3.11" in table_lines([short])[1]
    long = short | {"population": "CD4 T cells/IFNg+ and TNFa+", "measure": "median " + "x" * 30}
    lines = table_lines([short, long])
    assert max(map(len, lines)) <= 80
    assert lines[2].startswith("CD4 T")
    assert lines[2].endswith("12.5% to 2.66%  +2.49   1")
    assert table_lines([]) == []
