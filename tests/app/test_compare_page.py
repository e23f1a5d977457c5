"""The Compare page: typing and loading a sample sheet, then comparing."""

import shutil

import pandas as pd
import pytest

import mudflow

expect = pytest.importorskip("playwright.sync_api").expect

FOLDER = "scratch/results"


@pytest.fixture
def cohort(experiment, scratch, two_colours):
    shutil.copytree(experiment.folder.parent / "in", scratch / "in")
    shutil.copy(experiment.folder.parent / "sheet.csv", scratch)
    mudflow.gate_files(two_colours, scratch / "in", scratch / "results", report=False)


def test_a_sheet_is_loaded_and_edited_and_its_groups_are_compared(app, scratch, cohort, visit):
    before = (scratch / "sheet.csv").read_bytes()
    page = visit(f"#compare?in=scratch&compared={FOLDER}")
    expect(page.locator(".problem")).to_contain_text("Load a sample sheet", timeout=60_000)
    page.get_by_role("button", name="Load a sheet").click()
    page.get_by_role("button", name="sheet.csv").click()
    page.locator(".caution", has_text="donor ann, bob, cat, dan is repeated").wait_for()
    page.get_by_label("Donor or animal").select_option("donor")
    page.get_by_label("donor of dan_drug").fill("+eve")
    page.keyboard.press("Enter")
    page.locator(".problem", has_text="+eve (only drug)").wait_for()
    page.get_by_label("Include dan_drug").uncheck()
    page.get_by_label("Include dan_vehicle").uncheck()
    page.locator(".launcher:not(:has(.problem))", has_text="--paired donor").wait_for()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.locator("h2", has_text="drug against vehicle").wait_for()
    page.wait_for_function("document.querySelector('.comparing img').naturalWidth > 0")
    table = pd.read_csv(scratch / "results-comparison" / "comparison.csv")
    assert set(table.n) == {6}
    assert (scratch / "sheet.csv").read_bytes() == before
    assert app.call("sheet", path=FOLDER)["samples"][-2]["cells"] == ["drug", "+eve"]


def test_a_column_is_added_and_bad_edits_change_nothing(app, cohort):
    app.call("edit_sheet", path=FOLDER, column="dose")
    sheet = app.call("edit_sheet", path=FOLDER, column="Dose ", cells={"ann_drug": "10"})
    assert (sheet["columns"], sheet["samples"][0]["cells"]) == (["dose"], ["10"])
    assert "needs a name" in app.refusal("edit_sheet", path=FOLDER, column="File")
    assert "Reload" in app.refusal("edit_sheet", path=FOLDER, column="dose", cells={"x": "1"})
    outside = f"../{app.outside.name}/samples.csv"
    assert "lies outside" in app.refusal("edit_sheet", path=FOLDER, file=outside)
    assert app.call("sheet", path=FOLDER) == sheet
