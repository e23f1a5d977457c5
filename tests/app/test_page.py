"""The page in headless Chromium: awkward names, a long queue, and things going wrong."""

import shutil
from html import escape

import pytest
from support.app import address_of, approve, draw_polygon, lengthen_queue, open_page, settled

import mudflow
from mudflow.result_store.folder import write_run
from mudflow.simulate.lst import write_lst_study

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)><b id=bold>"


def test_names_from_files_are_shown_as_text(app, scratch, visit):
    (study := scratch / MARKUP).mkdir()
    shutil.copy(app.folder / "training" / "donor_01.fcs", study / f"{MARKUP}.fcs")
    text = (app.folder / "training" / "gates.wsp").read_text()
    (study / "gates.wsp").write_text(text.replace('"Monocytes"', f'"{escape(MARKUP)}"'))
    model = mudflow.train(mudflow.read_study(study / "gates.wsp"), "template")
    model.save(scratch / f"{MARKUP}.mudflow")
    mudflow.gate_files(model, study / f"{MARKUP}.fcs", scratch / "results")
    results = mudflow.open_results(scratch / "results")
    results.approve(*results.records, MARKUP)

    for screen, least in {
        "start?": 2,
        "train?": 2,
        "model?": 2,
        "gate?": 3,
        "review?view=correct&": 3,
    }.items():
        page = visit(f"#{screen}in=scratch")
        page.wait_for_function(
            "([name, least]) => document.body.textContent.split(name).length > least",
            arg=[MARKUP, least],
        )
        assert page.locator("#bold, img[src=x]").count() == 0


def test_a_thousand_samples_are_reviewed_by_keyboard_with_few_rows_drawn(results, visit):
    lengthen_queue(results, 998)
    page = visit("#review?results=scratch/results")
    settled(page)
    rows, current = page.locator(".queue-rows button"), page.locator(".queue-rows [aria-current]")
    assert "0 of 1,000 approved" in page.inner_text(".queue")
    page.get_by_label("Find a sample").fill("tube_99")
    assert rows.count() == 10
    page.keyboard.press("Enter")
    page.get_by_label("Find a sample").fill("")
    page.keyboard.press("Escape")
    for _ in range(30):
        page.keyboard.press("j")
    settled(page)
    assert page.inner_text("h1") == "tube_129"
    expect(current).to_be_in_viewport()
    assert rows.count() < 80
    approve(page)
    page.get_by_role("heading", name="tube_130").wait_for()
    assert [file.stem for file in results.glob("approvals/*")] == ["tube_129"]


def test_a_polygon_takes_exactly_the_events_under_it(app, results, visit):
    """FSC-A and SSC-A are linear, so the page's pixels can be checked against the file."""
    place = {"results": "scratch/results", "sample": "donor_05", "view": "correct"}
    path = mudflow.open_results(results).model.tree.find("Cells")
    page = visit(address_of("review", **place, gate=path))
    settled(page)
    draw_polygon(page, [(0.3, 0.2), (1.02, 0.2), (1.02, 1.015), (0.3, 1.015)])
    page.get_by_role("button", name="Move these events instead").click()
    page.get_by_role("button", name="Remove").click()
    page.get_by_text("1 edit saved").wait_for()

    events = mudflow.read(app.folder / "new" / "donor_05.fcs").to_frame()
    folder = mudflow.open_results(results)
    cells = folder.result("donor_05", corrected=False).mask("Cells")
    moved = set(folder.edits("donor_05")[0].events)

    def beyond(slack):
        x, y = (events[name] / 262_144 for name in ("FSC-A", "SSC-A"))
        return set(events.index[cells & (x > 0.3 + slack) & (y > 0.2 + slack)])

    assert len(moved) > 1_000
    assert beyond(0.003) <= moved <= beyond(-0.003)


def test_a_reload_straight_after_many_changes_keeps_the_last(app, results, visit):
    page = visit("#review?results=scratch/results&sample=donor_05")
    settled(page)
    with page.expect_event("load"):
        page.evaluate(
            """() => void import("/static/parts/route.js").then(({ note }) => {
                for (let n = 1; n <= 40; n++) note({ search: n });
                location.reload();
            })"""
        )
    settled(page)
    assert "search=40" in page.url


def test_a_link_is_followed_though_the_address_was_about_to_be_written(app, results, visit):
    page = visit("#review?results=scratch/results&sample=donor_05")
    settled(page)
    # The timer is made to fire after the address has changed, and before the page is told of it.
    page.evaluate(
        """async () => {
            const { note } = await import("/static/parts/route.js");
            await new Promise((done) => setTimeout(done, 200));
            const [real, timers] = [setTimeout, []];
            window.setTimeout = (work) => timers.push(work);
            note({ search: "donor" });
            window.setTimeout = real;
            location.hash = "#model?model=lab.mudflow";
            for (const work of timers) work();
        }"""
    )
    expect(page.locator("h1")).to_have_text("lab.mudflow", timeout=60_000)


def test_faults_appear_as_sentences(app, scratch, visit):
    shutil.copy(app.folder / "new" / "donor_05.fcs", scratch / "good.fcs")
    (scratch / "broken.fcs").write_text("not cytometry")
    inputs = sorted(scratch.glob("*.fcs"))
    mudflow.gate_files(app.folder / "lab.mudflow", inputs, scratch / "results")
    (scratch / "good.fcs").unlink()
    shutil.copy(app.folder / "training" / "gates.wsp", scratch)
    write_run(scratch / "scores", "evaluate", {})
    (scratch / "scores" / "report.html").write_text("<title>Scores</title>")

    page = visit("#start?in=scratch")
    with page.expect_popup() as opened:
        page.get_by_text("opens its report").click()
    expect(opened.value).to_have_title("Scores")
    opened.value.close()
    page.get_by_role("link", name="gates.wsp").click()
    page.get_by_text("The files of 4 samples were not found").wait_for()
    page.get_by_text("Tick at least one sample").wait_for()

    page.get_by_role("link", name="Review").click()
    settled(page)
    page.keyboard.press("2")
    page.get_by_text("scratch/good.fcs, which is no longer there").wait_for()
    assert page.get_by_role("button", name="Approve").is_disabled()
    page.keyboard.press("k")
    page.get_by_text("This file was not gated").wait_for()
    assert "broken.fcs" in page.inner_text(".empty p")

    visit("#model?model=samples.csv")
    page.get_by_text("This cannot be shown").wait_for()
    assert "samples.csv" in page.inner_text(".empty p")


def test_an_assay_has_a_view_of_its_own(scratch, visit):
    study = write_lst_study(scratch, events=6_000)
    model = mudflow.train(mudflow.read_study(study.workspace), check=False)
    files = [file for file in study.new_files if file.stem in ("healthy_1", "bright_clone")]
    mudflow.gate_files(model, files, scratch / "results", assay="lst")
    page = visit("#review?results=scratch/results")
    settled(page)
    ratio = mudflow.open_results(scratch / "results").records["bright_clone"].assay
    row = page.get_by_role("row", name="Kappa:lambda").inner_text()
    assert ratio.measure("Kappa:lambda").value_text in row
    assert "High" in row
    assert "restricted to kappa" in page.inner_text(".reasons")
    thumbnail = page.locator(".thumbnail", has_text="Kappa against lambda")
    assert "Cloud 1, ringed" in thumbnail.text_content()
    ring, plot = (thumbnail.locator(part).bounding_box() for part in ("svg svg path", "image"))
    assert ring["x"] > plot["x"] + plot["width"] / 2
    assert ring["y"] > plot["y"] + plot["height"] / 3
    thumbnail.click()
    settled(page)
    assert page.get_by_label("Events").locator(":checked").inner_text().strip() == "B cells"


def test_the_tables_wait_until_the_hand_is_at_rest(browser, app, results):
    (results / "statistics.csv").unlink()
    page = open_page(browser, app, "#start?in=truth")
    page.clock.install(time=0)
    page.clock.pause_at(1e6)
    page.evaluate(
        """async () => {
            const [real, { Session }] = [fetch, await import("/static/editor/session.js")];
            window.asked = [];
            window.fetch = (address, request) => asked.push(address) && real(address, request);
            await new Session("scratch/results").refresh();
        }"""
    )
    for _ in range(3):
        page.clock.run_for(400)
        page.keyboard.press("Shift")
    assert "/api/renew_tables" not in page.evaluate("asked")
    with page.expect_response("**/renew_tables"):
        page.clock.run_for(700)
    assert (results / "statistics.csv").exists()
    page.context.close()
