"""From a folder to a report in headless Chromium, as a user clicks and types it."""

import re
import shutil
import zipfile

import pandas as pd
import psutil
import pytest
from lxml import etree
from support.app import App, approve, draw_polygon, open_page, settled
from support.firefox import until

import mudflow

expect = pytest.importorskip("playwright.sync_api").expect

REVIEWER = "Ada Lovelace"


def test_the_demo(browser, tmp_path):
    with App(tmp_path) as app:
        user = User(browser, app, tmp_path / "mudflow-demo")
        user.press("Open the demo study")
        user.train(without=["donor_03", "donor_04", "donor_05", "donor_06", "NK cells"])
        user.discover(["study", "new", "donor_07.fcs"])
        assert "CD56+" in user.phenotype


def test_the_spectral_study(browser, tmp_path, shared_data):
    source = shared_data / "studies" / "spectral"
    (tmp_path / "spectral").mkdir()
    for file in [*source.glob("*INF052*.fcs"), *source.glob("*INF100*.fcs"), source / "gates.wsp"]:
        shutil.copyfile(file, tmp_path / "spectral" / file.name)
    with App(tmp_path) as app:
        user = User(browser, app, tmp_path / "spectral")
        user.press("Change folder…")
        user.press("spectral")
        user.page.locator(".trail", has_text="spectral").wait_for()
        user.press("Choose this folder")
        user.page.get_by_text(f"{tmp_path.name}/spectral").wait_for()
        user.page.get_by_role("link", name="gates.wsp").click()
        user.page.get_by_text("The files of 2 samples were not found").wait_for()
        tubes = sorted(file.stem for file in source.glob("*INF100*.fcs"))
        user.train(without=tubes, meanwhile=user.save_the_workspace_again)
        user.follow_the_path("CD4+", below=0.68)


class User:
    def __init__(self, browser, app, home):
        self.app, self.home, self.page = app, home, open_page(browser, app)
        self.folder = home / "gates-results"

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def key(self, key):
        self.page.keyboard.press(key)
        settled(self.page)

    def address_at(self, sample):
        """The address follows the screen a moment later."""
        self.page.wait_for_url(re.compile(re.escape(sample)))
        return "#" + self.page.url.partition("#")[2]

    def step(self, name):
        self.page.locator("#steps").get_by_role("link", name=name, exact=True).click()

    def run(self, button, then):
        """Start some work, and wait for the page that it leads to."""
        self.press(button)
        failure = self.page.locator("#job.failed, #message > div")
        self.page.locator(then).or_(failure).first.wait_for()
        assert failure.all_inner_texts() == []

    def train(self, without, meanwhile=None):
        page = self.page
        page.get_by_text("Counts agree").first.wait_for()
        for name in without:
            page.get_by_label(name, exact=True).uncheck()
        expect(page.locator(".command")).to_contain_text(f"--exclude {without[0]}", timeout=60_000)

        (meanwhile or self.cancel_once)()
        assert not page.get_by_label(without[-1], exact=True).is_checked()
        self.check_the_model(without)

    def save_the_workspace_again(self):
        """Without a sample whose file is missing, and with the others in reverse."""
        document = etree.parse(file := self.home / "gates.wsp")
        listed = document.find("SampleList")
        absent = next(each for each in listed if "INF179" in each.find("DataSet").get("uri"))
        listed[:] = [each for each in reversed(listed) if each is not absent]
        document.write(file)
        self.page.evaluate("dispatchEvent(new Event('focus'))")
        self.page.get_by_text("The files of 1 sample").wait_for()

    def cancel_once(self):
        page = self.page
        before = set(self.home.rglob("*"))
        # The form has started the worker, which would finish before the page had reloaded.
        for worker in psutil.Process(self.app.process.pid).children(recursive=True):
            if "mudflow.app.worker" in worker.cmdline():
                worker.suspend()
        self.press("Train the model")
        page.locator("#job.running").wait_for()
        page.reload()
        self.press("Cancel")
        page.get_by_text("Nothing was changed.").wait_for()
        assert set(self.home.rglob("*")) == before

    def check_the_model(self, without):
        page = self.page
        self.run("Train the model", ".model-screen .tiles")
        self.model = mudflow.load_model(self.home / "gates.mudflow")
        assert self.model.sample_count == 2
        report = (self.home / "gates.mudflow.html").read_text()
        assert not any(f"{name}.fcs" in report for name in without)
        assert not {path[-1] for path in self.model.tree} & set(without)
        last = [each for each in self.model.populations if each.held_out_f1][-1]
        assert f"{last.held_out_f1:.3f}" in page.inner_text("tbody")

    def follow_the_path(self, population, below):
        """`population` is dragged in one sample, and redrawn under `below` in another."""
        self.below = below
        self.page.get_by_role("link", name="Gate new samples").click()
        self.run("Gate the samples", ".thumbnail")
        self.results = mudflow.open_results(self.folder)
        self.review()
        self.correct(population)
        self.approve()
        self.approve_in_a_tab_that_is_behind()
        self.restart_and_gate_again()
        self.export()
        self.retrain()
        assert self.page.faults == []

    def review(self):
        queue = [
            row.get_attribute("title") for row in self.page.locator(".queue-rows button").all()
        ]
        verdicts = [self.results.records[name].review.verdict for name in queue]
        assert len(queue) == 4
        assert verdicts == sorted(verdicts, reverse=True)
        for key, at in (("j", 1), ("ArrowDown", 2), ("k", 1)):
            self.key(key)
            assert self.page.inner_text("h1") == queue[at]
        self.sample, self.following = queue[1:3]

        self.key("2")
        self.key("ArrowRight")
        self.key("t")
        assert "Training sample 1" in self.page.locator(".large figcaption").last.inner_text()
        across = self.page.locator(".stage select").nth(1)
        across.select_option(index=4)
        settled(self.page)
        assert self.page.locator(".large .title").first.text_content() == (
            across.locator("option").nth(4).inner_text()
        )

    def stored_count(self):
        """The tables follow once the page is at rest."""
        until((self.folder / "statistics.csv").exists)
        table = pd.read_csv(self.folder / "statistics.csv").set_index(["sample", "population"])
        return table.loc[(self.sample, "/".join(self.path)), "count"]

    def correct(self, population):
        self.key("t")
        self.path = self.model.tree.find(population)
        self.place = self.model.tree.paths.index(self.path)
        row = self.page.locator(".tools tr").nth(self.place)
        labels = self.folder / "events" / f"{self.sample}.parquet"
        automatic, self.automatic_count = labels.read_bytes(), self.stored_count()
        row.click()
        settled(self.page)
        shown = row.inner_text()
        box = self.page.locator("path.gate.active").bounding_box()
        self.page.mouse.move(x := box["x"] + box["width"] / 2, y := box["y"] + box["height"] / 2)
        self.page.mouse.down()
        self.page.mouse.move(x, y - box["height"] / 3)
        self.page.mouse.up()
        self.page.get_by_role("dialog").get_by_label("Your name").fill(REVIEWER)
        self.press("Go on")
        self.page.get_by_text("1 edit saved").wait_for()
        settled(self.page)
        self.corrected_count = self.stored_count()
        assert self.corrected_count < 0.95 * self.automatic_count
        assert row.inner_text() != shown
        self.key("u")
        assert (self.stored_count(), row.inner_text()) == (self.automatic_count, shown)
        self.key("Control+y")
        assert labels.read_bytes() == automatic

    def redraw(self):
        page, top = self.page, self.below
        draw_polygon(page, [(-0.02, -0.02), (1.02, -0.02), (1.02, top), (-0.02, top)])
        count = int(
            page.get_by_text(re.compile(r"\d events, ")).inner_text().split()[0].replace(",", "")
        )
        page.get_by_role("button", name="Use it for").click()
        page.get_by_text("1 edit saved").wait_for()
        settled(page)
        return count

    def approve(self):
        approve(self.page)
        self.page.get_by_role("heading", name=self.following).wait_for()
        self.key("k")
        self.key("u")
        self.page.get_by_text("Approval is stale").wait_for()
        self.key("Control+y")
        assert f"Approved by {REVIEWER}" in self.page.inner_text("header")

    def approve_in_a_tab_that_is_behind(self):
        self.key("j")
        other = open_page(None, self.app, self.address_at(self.following), beside=self.page)
        # A real tab catches up when it is clicked, which may be too late.
        other.evaluate("addEventListener('focus', (e) => e.stopImmediatePropagation(), true)")
        settled(other)
        count = self.redraw()
        assert self.results.result(self.following).counts[self.path] == count
        approve(other)
        other.get_by_text("was changed elsewhere").wait_for()
        other.get_by_text("1 edit", exact=True).wait_for()
        assert self.results.approval(self.following) is None
        other.close()
        self.key("u")
        self.key("k")

    def restart_and_gate_again(self):
        page, address = self.page, self.address_at(self.sample)
        self.app.restart()
        page.keyboard.press("1")
        page.get_by_text("Open the link that").wait_for()
        page.goto(self.app.link + address)
        settled(page)
        assert page.inner_text("h1") == self.sample
        assert "1 edit saved" in page.inner_text(".edits")

        self.step("Gate")
        self.run("Gate the samples", ".queue-rows button")
        page.locator(".queue-rows").get_by_title(self.sample).click()
        settled(page)
        assert f"Approved by {REVIEWER}" in page.inner_text("header")
        assert self.stored_count() == self.corrected_count

    def export(self):
        self.step("Export")
        self.run("Export", "a[href*='statistics.xlsx']")
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name="statistics.xlsx").click()
        with zipfile.ZipFile(download.value.path()) as workbook:
            assert any(REVIEWER.encode() in workbook.read(part) for part in workbook.namelist())
        (workspace,) = self.folder.glob("flowjo-polygons/*.wsp")
        assert f'count="{self.corrected_count}"' in workspace.read_text()
        with self.page.expect_popup() as report:
            self.page.get_by_role("link", name="Open the report").click()
        report.value.get_by_text(REVIEWER).first.wait_for(state="attached")
        report.value.close()

    def retrain(self):
        self.run("Retrain", "h1:text('gates-2.mudflow')")
        model = mudflow.load_model(self.home / "gates-2.mudflow")
        count = model.gate(self.results.records[self.sample].input.path).counts[self.path]
        assert abs(count - self.corrected_count) < abs(self.automatic_count - self.corrected_count)

    def discover(self, trail):
        page = self.page
        self.step("Discover")
        page.locator(".discover-screen select").nth(1).select_option(label="Choose…")
        for name in ["Top folder", self.home.name, *trail, "Choose 1 item"]:
            self.press(name)
        page.get_by_text("More options").click()
        page.get_by_label("Write a report too").uncheck()
        self.run("Look for new populations", "canvas")
        findings = pd.read_csv(self.home / "gates-findings" / "findings.csv")
        self.phenotype = findings.phenotype[0]
        page.locator(".finding").nth(len(findings) - 1).click()
        assert findings.phenotype.iloc[-1] in page.inner_text(".about h2")
        label = page.locator("text.label").first.bounding_box()
        page.mouse.click(label["x"] + label["width"] / 2, label["y"] + label["height"] / 2)
        assert self.phenotype in page.inner_text(".about h2")
        page.get_by_label("Name it").fill("My cells")
        self.press("Add 1 to the model")
        self.run("Save the new model", "h1:text('gates-2.mudflow')")
        assert "My cells" in page.inner_text("tbody")
        grown = mudflow.load_model(self.home / "gates-2.mudflow")
        found = grown.gate(next(self.home.rglob(trail[-1]))).mask("My cells").sum()
        assert found == pytest.approx(findings.events[0], rel=0.3)
        page.get_by_role("button", name="My cells").click()
        shown = page.locator(".plot p", has_text="My cells").locator("b").inner_text()
        path = grown.tree.find("My cells")
        counts = grown.gate(next(self.home.rglob(trail[-1]))).counts
        assert float(shown.strip("%")) == pytest.approx(100 * found / counts[path[:-1]], rel=0.5)
        assert page.faults == []
