"""How quickly the app answers, measured in headless Chromium on simulated tubes.

Usage: python benchmarks/app.py [--events 1000000] [--queue 1000]

Each time runs from a key press or a choice in the page until its plots are decoded and a frame
has been painted. A first draw includes reading the sample's labels and events from its files.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import mudflow
from mudflow.formats.fcs_write import write_fcs
from mudflow.simulate import simulate_tube, write_demo_study

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.app import App, chromium, draw_polygon, lengthen_queue, open_page, settled

TARGET_MS = 300
TUBES = 3
TIMED = """async ({ key, axis, button }) => {
  const frame = () => new Promise(requestAnimationFrame), start = performance.now();
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  else if (button) document.querySelector(button).click();
  else {
    const select = document.querySelectorAll(".stage select")[axis];
    select.selectedIndex = (select.selectedIndex + 1) % 12;
    select.dispatchEvent(new Event("change"));
  }
  const before = document.querySelector(".body > *");
  while (before.isConnected) await frame();
  await Promise.all([...document.querySelectorAll("image")].map((image) => image.decode()));
  await frame();
  return performance.now() - start;
}"""


def show(what, times, target=None):
    spread = f" (median of {len(times)}, slowest {max(times):.0f})" if times[1:] else ""
    middle = statistics.median(times)
    verdict = f", target {target} ms {'met' if middle < target else 'MISSED'}" if target else ""
    print(f"  {what}: {middle:.0f} ms{spread}{verdict}", flush=True)


def timed(page, **action):
    return page.evaluate(TIMED, action)


def large_samples(page):
    settled(page)
    show("all gating plots of the next sample", [timed(page, key=key) for key in "jjkk"])
    show("the first large plot since the app started", [timed(page, key="2")])
    show("first draw of another sample", [timed(page, key=key) for key in "jjkkjj"], TARGET_MS)
    show("change of axes", [timed(page, axis=1 + n % 2) for n in range(10)], TARGET_MS)
    show("next gate", [timed(page, key="ArrowRight") for _ in range(10)], TARGET_MS)
    timed(page, key="t")
    show("the same, beside a training sample", [timed(page, key="ArrowLeft") for _ in range(8)])
    timed(page, key="t")
    show("a correction, with its statistics", [correction(page)])
    show("undoing it", [timed(page, key="u")])


def correction(page):
    draw_polygon(page, [(0.02, 0.02), (0.5, 0.02), (0.5, 0.5), (0.02, 0.5)])
    page.locator(".tool.active").wait_for()
    return timed(page, button=".tool .actions button:enabled")


def during_training(app, page):
    redraws, answers = [], []
    app.call("start", kind="train", workspace="large/training/gates.wsp", output="b.mudflow")
    while True:
        start = time.perf_counter()
        job = app.call("job")
        answers.append(1000 * (time.perf_counter() - start))
        if job["state"] != "running":
            break
        redraws.append(timed(page, axis=1))
    assert job["state"] == "done", job
    show("a progress request", answers)
    show("change of axes", redraws, TARGET_MS)
    app.call("start", kind="train", workspace="large/training/gates.wsp", output="c.mudflow")
    app.wait(until=lambda job: job["step"] != "Starting")
    start = time.perf_counter()
    app.call("cancel")
    show("cancelling", [1000 * (time.perf_counter() - start)])


def long_queue(browser, app):
    start = time.perf_counter()
    page = open_page(browser, app, "#review?results=queue&reviewer=Benchmark")
    settled(page)
    show("opening it in a new window", [1000 * (time.perf_counter() - start)])
    show("next sample", [timed(page, key="j") for _ in range(10)])
    show("approve, and next sample", [timed(page, key="a") for _ in range(5)])
    timed(page, key="2")
    show("a correction", [correction(page)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--queue", type=int, default=1_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        study = write_demo_study(folder / "large", new_donors=1, events=100_000)
        model = mudflow.train(mudflow.read_study(study.workspace), check=False)
        for donor in range(TUBES):
            tube = simulate_tube(20 + donor, events=options.events).sample
            write_fcs(folder / "new" / f"{tube.name}.fcs", tube)
        mudflow.gate_files(model, study.new_files, folder / "queue")
        lengthen_queue(folder / "queue", options.queue - 1)
        time.sleep(3)  # A file this new would be hashed again each time that it is opened.
        mudflow.gate_files(model, folder / "new", folder / "results")
        with App(folder) as app, chromium() as browser:
            page = open_page(browser, app, "#review?results=results")
            print(f"Samples of {options.events:,} events")
            large_samples(page)
            print("The same page, while a model is trained on 600,000 events")
            during_training(app, page)
            print(f"A queue of {options.queue:,} samples")
            long_queue(browser, app)


if __name__ == "__main__":
    main()
