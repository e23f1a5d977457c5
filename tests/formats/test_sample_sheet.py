import datetime

import pytest
import xlsxwriter

from mudflow.core.errors import InputError
from mudflow.formats.sample_sheet import read_sample_sheet, read_tree


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return tmp_path / "sheet.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "file,donor,group\nday 1.5.fcs,007,NA\nb.fcs,2,x\n",
        "Our study;;\n\ndonor;File name;group\n007;DAY 1.5; NA\n;;\n2;b;x\n",
        "donor\tgroup\t\n007\tNA\tC:\\data\\day 1.5.FCS\n",
    ],
)
def test_rows_are_joined_with_or_without_the_extension(table, text):
    sheet = read_sample_sheet(table(text))
    assert sheet.columns == ("donor", "group")
    for name in ("day 1.5", "day 1.5.fcs"):
        assert sheet.row_for(name) == {"donor": "007", "group": "NA"}
    assert sheet.row_for("day 1") is None


def test_folders_tell_equal_names_apart(table):
    sheet = read_sample_sheet(table("file,day\nd1/a.fcs,1\nd2/a.fcs,2\n"))
    assert sheet.row_for("study/d2/a.fcs") == {"day": "2"}
    with pytest.raises(InputError, match="several rows"):
        sheet.row_for("a.fcs")


def test_a_workbook_reads_as_it_was_typed(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "s.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["sample", "donor", "dose", "date"])
        sheet.write_row(3, 1, [12, "007", 0.1, datetime.datetime(2024, 2, 1)])
    row = read_sample_sheet(tmp_path / "s.xlsx").row_for("12.fcs")
    assert row == {"donor": "007", "dose": "0.1", "date": "2024-02-01"}
    (tmp_path / "s.xlsx").write_text("no workbook")
    with pytest.raises(InputError, match=r"s\.xlsx is damaged"):
        read_sample_sheet(tmp_path / "s.xlsx")


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "s.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("B2", ["file", "a.fcs", "b.fcs"])
        sheet.write("C2", "group")
        sheet.merge_range("C3:C4", "treated")
    assert read_sample_sheet(tmp_path / "s.xlsx").row_for("b") == {"group": "treated"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,x\na.fcs,1\nA,2\n", "twice, on lines 2 and 3"),
        ("file,x\na,1\na.fcs,2\n", "twice"),
        ("file,x,x\na,1,2\n", "same name"),
        ("a.fcs,1\nb.fcs,2\n", "no header"),
        ("file,x\na,1\n,2\n", "line 3"),
        ("file,x\na,1,2\nb,1\n", "line 2"),
    ],
)
def test_bad_sheets(table, text, message):
    with pytest.raises(InputError, match=message):
        read_sample_sheet(table(text))


def test_tree(table):
    assert read_tree(table("Parent,Population\nt,CD4/8\nLymph,T\nroot,NA\n")) == {
        "CD4/8": ("Lymph", "T", "CD4/8"),
        "T": ("Lymph", "T"),
        "Lymph": ("Lymph",),
        "NA": ("NA",),
    }


@pytest.mark.parametrize(
    ("rows", "message"), [("a,b\nb,a", "own ancestor"), ("a,a", "a > a"), ("a,b\na,c", "another")]
)
def test_bad_trees(table, rows, message):
    with pytest.raises(InputError, match=message):
        read_tree(table("population,parent\n" + rows))
