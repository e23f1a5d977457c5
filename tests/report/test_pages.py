import hashlib
import re
import shutil
import subprocess
from dataclasses import replace

import lxml.html
import numpy as np
import pytest
from msgspec.structs import replace as changed
from support import tubes
from support.pages import CHROMIUM, chromium, parsed, record_of, table_rows, text
from support.platforms import WINDOWS

import mudflow
from mudflow.assay.outcome import AssayOutcome, Measure, Plot
from mudflow.core.verdict import Reason, Review
from mudflow.discovery.pipeline import discover
from mudflow.plots.rendering import sample_plots
from mudflow.plots.wording import percent, sample_labels, without_folders
from mudflow.report import gating, notebook
from mudflow.report.evaluation import write_evaluation_report
from mudflow.report.training import write_training_report

HOSTILE = '"><img src=x onerror=alert(1)><script>{{7*7}}'
FLAGGED = Review((Reason("technical", "clog", "A clog."), Reason("biology", "odd", "Odd cells.")))
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


def write_report(path, model, records, *rest):
    return gating.write_gating_report(path, model, {each.name: each for each in records}, *rest)


@pytest.fixture(scope="module")
def report(gated_demo, tmp_path_factory):
    """The last of three samples needs review, and a fourth file failed. Two are built late."""
    _, model, results = gated_demo
    folder = tmp_path_factory.mktemp("report")
    records = [
        changed(record_of(each, folder, f"/data/Jane Roe/{each.name}.fcs"), review=review)
        for each, review in zip(results, (Review(), Review(), FLAGGED), strict=True)
    ]
    plots = {each.name: sample_plots(each) for each in results}
    run = {
        "failed": [{"name": "bad", "reason": "Cannot read /data/John Roe/bad.fcs: it is empty."}]
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gating, "BUILT_AT_ONCE", 1)
        return write_report(folder / "report.html", model, records, plots.get, run)


def after(page, heading):
    return page.xpath(f"//h2[@id='{heading}']/following-sibling::div")


def test_samples_that_need_review_come_first_with_their_reasons_apart(report):
    page = parsed(report)
    assert page.xpath("//h2/@id")[0] == "review"
    failed, flagged = (card.find(".//table") for card in after(page, "review")[:2])
    assert table_rows(failed) == [["Not gated", "Cannot read bad.fcs: it is empty."]]
    assert table_rows(flagged) == [["donor_05", "Odd cells.", "A clog."]]
    assert page.xpath("//section//h3/text()") == ["donor_05", "donor_03", "donor_04"]
    assert "For research use only" in text(after(page, "sign-off")[0])


def test_the_tree_has_every_count_and_marks_the_small_ones(report, gated_demo):
    result = gated_demo[2][2]
    rows = table_rows(parsed(report).xpath("//section//table")[0])
    counts = [int(result.mask(path).sum()) for path in result.tree]
    assert min(counts) < 50 < max(counts)
    assert [row[1] for row in rows] == [f"† {n}" if n < 50 else f"{n:,}" for n in counts]
    t_cells = next(row for row in rows if row[0] == "T cells")
    share = result.mask("T cells").sum() / result.mask("Lymphocytes").sum()
    assert t_cells[2] == f"{100 * share:.2f}"
    median = result.statistics["median CD3 (BV421-A)"][rows.index(t_cells)]
    assert t_cells[4] == f"{median:,.0f}"


def test_the_page_is_self_contained_and_names_no_folder(report):
    page, source = parsed(report), report.read_text(encoding="utf-8")
    ids = page.xpath("//@id")
    assert len(ids) == len(set(ids))
    for address in page.xpath("//@href | //@src"):
        assert address.startswith("data:image/png") or address.removeprefix("#") in ids
    assert not re.search(r"url\(|@import|https?:|Jane |John |/data/", source)


@pytest.mark.skipif(WINDOWS, reason="Windows allows no markup in the name of a sample's file")
def test_names_stay_text_and_keywords_stay_out(tmp_path):
    sample = replace(
        tubes.tube(markers=(HOSTILE, "CD19")), keywords={"PATIENT NAME": "Secret Person"}
    )
    gates = {(HOSTILE,): tubes.GATES["T",], (HOSTILE, "$x^$"): tubes.box((tubes.CD3, 0.7, None))}
    study = mudflow.read_study(tubes.workspace(tmp_path, [sample], gates=gates))
    model = mudflow.train(study)
    result = model.gate(replace(sample, name=HOSTILE))
    record = changed(record_of(result, tmp_path), review=Review((Reason("biology", "", HOSTILE),)))
    records, run = (
        [record, changed(record, name="other")],
        {"failed": [{"name": HOSTILE, "reason": HOSTILE}]},
    )
    pages = [
        write_report(tmp_path / "g.html", model, records, lambda _: sample_plots(result), run),
        write_training_report(tmp_path / "t.html", study, model),
    ]
    cells = [notebook.result_html(result), notebook.model_html(model), notebook.study_html(study)]
    for source in [*(page.read_text(encoding="utf-8") for page in pages), *cells]:
        page = lxml.html.fromstring(source)
        assert not page.xpath("//img | //@onerror")
        assert len(page.xpath("//script")) == (source not in cells)
        assert "{{7*7}}" in text(page)
        assert "Secret Person" not in source
        assert str(tmp_path) not in source


@pytest.mark.parametrize(("limit", "value"), [("MOST_DETAILED", 3), ("MOST_DETAIL_BYTES", 150_000)])
def test_a_long_report_is_bounded_and_says_so(two_colours, tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(gating, limit, value)
    result = two_colours.gate(tubes.tube())
    record, plots = record_of(result, tmp_path), sample_plots(result)
    records = [
        changed(record, name=f"s{number}", review=FLAGGED if number > 57 else Review())
        for number in range(60)
    ]
    page = parsed(write_report(tmp_path / "r.html", two_colours, records, lambda _: plots, {}))
    shown = page.xpath("//section//h3/text()")
    assert shown[:3] == ["s58", "s59", "s0"]
    assert len(shown) < 30
    assert f"shows {len(shown)} of the 60 samples in full" in text(page)
    assert len(table_rows(after(page, "audit")[0].xpath(".//table")[-1])) == 60


def test_a_sample_without_stored_plots_keeps_its_numbers(two_colours, tmp_path):
    records = [record_of(two_colours.gate(tubes.tube()), tmp_path)]
    page = parsed(write_report(tmp_path / "r.html", two_colours, records, {}.get, {}))
    assert "No plots were kept" in text(page)
    assert (
        table_rows(page.xpath("//section//table")[0])[0][1] == f"{sum(tubes.signals()[1] == 0):,}"
    )


def test_an_assays_measures_flags_and_plots(two_colours, tmp_path):
    result = two_colours.gate(tubes.tube())
    outcome = AssayOutcome(
        "Tube",
        (Measure("B cells", 4.2, "x10^9/L", 0.1, 0.5, "high"), Measure("T:B", None, detail="Few.")),
        plots=(Plot("Light chains", (("B",),), tubes.CD3, tubes.CD19),),
        statements=("No diagnosis.",),
    )
    record = changed(record_of(result, tmp_path), assay=outcome)
    plots = {result.name: sample_plots(result, outcome)}
    page = parsed(write_report(tmp_path / "r.html", two_colours, [record], plots.get, {}))
    unit = "\N{MULTIPLICATION SIGN}10⁹/L"
    assert table_rows(page.xpath("//section//table")[0]) == [
        ["B cells", f"4.20 {unit}", f"0.1 to 0.5 {unit}", "High", ""],
        ["T:B", "not quantifiable", "", "", "Few."],
    ]
    assert page.xpath("//section//figcaption/span/@title")[0] == "Light chains"
    assert "No diagnosis." in text(page)


def test_a_discoverys_findings(tmp_path):
    known = tubes.labelled_table(events=3000)
    model = mudflow.train(mudflow.read_study(known, label_column="label", scale="none"), "lda")
    new = tubes.labelled_table(seed=1, events=3000).drop(columns="label")
    new.iloc[:300] = np.random.default_rng(0).normal(9, 0.2, (300, 2))
    found = discover(model, new)
    records = [record_of(found.result(), tmp_path)]
    page = parsed(write_report(tmp_path / "r.html", model, records, {}.get, {}, found))
    best = table_rows(after(page, "findings")[0].find(".//table"))[0]
    assert int(best[3]) == pytest.approx(300, rel=0.05)
    assert (best[0], best[4]) == ("1", f"{int(best[3]) / 30:.2f}")
    assert "Findings" in page.xpath("//img/@alt")


def test_training_report(gated_demo, tmp_path):
    study, model, _ = gated_demo
    page = parsed(write_training_report(tmp_path / "t.html", study, model))
    rows = table_rows(after(page, "populations")[0].find(".//table"))
    assert [row[2] for row in rows if row[0] == "T cells"] == [
        f"{each.held_out_f1:.3f}" for each in model.populations if each.path[-1] == "T cells"
    ]
    assert "trained without donor_02" in text(page)
    model.save(tmp_path / "m.mudflow")
    for file in (tmp_path / "m.mudflow", study.samples[0].source.path):
        assert hashlib.sha256(file.read_bytes()).hexdigest() in text(page)


def test_evaluation_report(tmp_path):
    study = mudflow.read_study(tubes.workspace(tmp_path, [tubes.tube(seed=n) for n in range(2)]))
    evaluation = mudflow.evaluate(study, ["lda"], learning_curve=False)
    page = parsed(write_evaluation_report(tmp_path / "e.html", evaluation))
    for shown in (page, lxml.html.fromstring(notebook.evaluation_html(evaluation))):
        methods, populations = map(table_rows, shown.xpath("//table")[:2])
        assert [row[:2] for row in methods] == [["lda", "1.000"]]
        assert [row[:2] for row in populations] == [["T", "1.000"], ["B", "1.000"]]
    assert "Calibration error" in page.xpath("//dt/text()")
    assert "Confusion: lda" in page.xpath("//img/@alt")
    assert str(tmp_path) not in text(page)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Cannot read /home/a/Jane Roe/t 1.fcs: gone.", "Cannot read t 1.fcs: gone."),
        (r"C:\Data\Roe, Jane\t.LMD is cut short.", "t.LMD is cut short."),
        (r"'\\server\share\Jane Roe\t.fcs' is empty", "'t.fcs' is empty"),
        ("in/Jane/t.fcs and ../Joe Roe/u.csv differ", "t.fcs and u.csv differ"),
        ("Skipped /a/x.fcs, /b/y.fcs", "Skipped x.fcs, y.fcs"),
        ("Live/T cells/CD4 is absent from t.fcs.", None),
        ("CD16/56 and CD4 / CD8 are not in t.fcs", None),
    ],
)
def test_folders_are_cut_from_messages(message, expected):
    assert without_folders(message) == (expected or message)


@pytest.mark.parametrize("file", ["/data/Jane Roe/t.fcs", r"C:\data\Jane Roe\t.fcs"])
@pytest.mark.parametrize("spelt", ["Jane Roe/t.fcs", r"Jane Roe\t.fcs", r"data\\Jane Roe\\t.fcs"])
def test_a_known_folder_is_cut_with_any_separator(file, spelt):
    assert without_folders(f"See {spelt}", [file]) == "See t.fcs"


def test_wording():
    names = [f"export_2024_{middle}_Live_cells" for middle in ("A_1", "A_10", "B_1")]
    assert sample_labels(names) == ["A_1", "A_10", "B_1"]
    assert [percent(n) for n in (0, 0.00123, 12.345, np.nan)] == [
        "0.00",
        "0.0012",
        "12.35",
        "\u2013",
    ]


@needs_chromium
def test_chromium_fills_the_sheet_without_complaint(report):
    source, log = chromium(report, "--dump-dom", "--enable-logging=stderr")
    sheet = lxml.html.fromstring(source).get_element_by_id("sheet")
    assert sheet.xpath(".//figcaption/a/text()") == ["■ donor_05", "donor_03", "donor_04"]
    assert len(set(sheet.xpath(".//image/@href"))) == 3
    assert "CONSOLE" not in log


@needs_chromium
def test_chromium_prints_every_samples_plots(report, tmp_path):
    chromium(report, f"--print-to-pdf={tmp_path / 'r.pdf'}")
    pdf = (tmp_path / "r.pdf").read_bytes()
    assert pdf.count(b"/Subtype /Image") >= len(set(parsed(report).xpath("//image/@href")))
    assert 5 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 20


def test_tables_sort_and_no_printed_text_is_under_7_points(browser, report, gated_demo):
    with browser.new_page() as page:
        page.goto(report.as_uri())
        table, results = page.locator("table.cohort"), gated_demo[2]
        path = results[0].tree.find("B cells")
        table.get_by_title("/".join(path), exact=True).click()
        rising = sorted(results, key=lambda each: each.counts[path] / each.counts[path[:-1]])
        assert table.locator("tbody th").all_inner_texts() == [each.name for each in rising]
        pdf = page.pdf(format="A4")
    if not shutil.which("pdftohtml"):
        pytest.skip("Poppler's pdftohtml is not on PATH")
    command = ["pdftohtml", "-xml", "-i", "-stdout", "-zoom", "3", "-", "unused"]
    fonts = subprocess.run(command, input=pdf, capture_output=True, check=True).stdout
    assert min(map(int, re.findall(rb'<fontspec id="\d+" size="(\d+)"', fonts))) >= 3 * 7
