"""Take the manual's pictures again, by following its tutorial in headless Chromium."""

import re
import sys
import tempfile
from pathlib import Path

import mudflow

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from support.app import App, approve, chromium, drag, open_page, settled  # noqa: E402

WINDOW = {"width": 1366, "height": 768}


def target(name):
    return ROOT / "docs" / "images" / f"{name}.png"


def take(page, name):
    page.mouse.move(0, 0)
    page.wait_for_load_state("networkidle")
    page.wait_for_timeout(2000)  # plots are fetched as they come into view
    page.screenshot(path=target(name))


def press(page, name, then=None):
    page.get_by_role("button", name=name, exact=True).click()
    if then:
        page.locator(then).first.wait_for(timeout=300_000)


def step(page, name):
    page.locator("#steps").get_by_role("link", name=name, exact=True).click()


def show_sample(page, name):
    page.locator(".queue-rows").get_by_title(name).first.click()
    settled(page)


def train_and_gate(page):
    press(page, "Train the model", ".model-screen .tiles")
    page.get_by_role("link", name="Gate new samples").click()
    press(page, "Gate the samples", ".queue-rows button")


def tutorial(page):
    press(page, "Open the demo study", "text=Counts agree")
    take(page, "app-train")
    train_and_gate(page)
    show_sample(page, "donor_12")
    take(page, "app-review")

    page.keyboard.press("2")
    page.locator(".tools tr", has_text="CD4 T cells").first.click()
    settled(page)
    drag(page, (0.8, 0.1), (0.77, 0.05))
    page.get_by_text("1 edit saved").wait_for()
    take(page, "app-correct")
    page.get_by_role("button", name="Apply to others").click()
    page.get_by_role("button", name="Previewing").wait_for()
    page.get_by_role("button", name="Previewing").wait_for(state="detached")
    take(page, "app-across")
    press(page, "Cancel")

    page.keyboard.press("1")
    for _ in range(8):
        approve(page)
        settled(page)
    page.get_by_text("8 of 8 approved").wait_for()
    step(page, "Compare")
    press(page, "Compare", ".comparing img")
    take(page, "app-compare")


def discovery(page):
    step(page, "Train")
    page.get_by_label("NK cells", exact=True).uncheck()
    press(page, "Train the model", ".model-screen .tiles")
    step(page, "Discover")
    press(page, "Look for new populations", "canvas")
    take(page, "app-discover")


def screening(page):
    step(page, "Open")
    press(page, "Open the tube demo", "text=Counts agree")
    train_and_gate(page)
    show_sample(page, re.compile("dim"))
    take(page, "app-assay")


def report_and_figure(page, demo):
    mudflow.open_results(demo / "gates-results").write_report()
    page.goto((demo / "gates-results" / "report.html").as_uri())
    page.locator("h2, h3", has_text="donor_15").first.evaluate("(e) => e.scrollIntoView()")
    page.mouse.wheel(0, -10)
    take(page, "report")
    result = mudflow.load_model(demo / "gates.mudflow").gate(demo / "study/trial/donor_11.fcs")
    subsets = ["CD4 T cells", "CD8 T cells"]
    figure = mudflow.figures.plot(result, "CD8", "CD4", parent="T cells", populations=subsets)
    figure.savefig(target("python"), dpi=110)


def main():
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        (folder := Path(scratch) / "cytometry").mkdir()
        with App(folder) as app:
            page = open_page(browser, app, reviewer="AB")
            page.set_viewport_size(WINDOW)
            tutorial(page)
            step(page, "Export")
            press(page, "Export", "a[href*='statistics.xlsx']")
            discovery(page)
            screening(page)
        report_and_figure(page, folder / "mudflow-demo")


if __name__ == "__main__":
    main()
