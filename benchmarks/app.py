"""How quickly the app answers, measured in headless Chromium on simulated tubes.

Usage: python benchmarks/app.py [--events 1000000] [--queue 1000]

Each time runs from a key press or a move of the mouse until the page has changed, its plots are
decoded and a frame has been painted. The gate that is dragged has all the others under it.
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
from support.app import App, address_of, chromium, lengthen_queue, open_page, pixel, settled

TUBES, GRID, DRAGS = 3, 100, 5
TOP_GATE = ["Time", "Cells"]
# `done` is asked after every change of the page, and is given what `watched` said at the start.
WATCH = """([event, watched, done]) => {
  const text = () => [...document.querySelectorAll(watched)].map((e) => e.textContent).join();
  const has = (selector) => document.querySelector(selector) !== null;
  const tests = {
    changed: (before) => text() !== before,
    saved: (before) => text() !== before && text().includes("saved"),
    shown: (before) => text() !== before && !has("[aria-busy=true]"),
    filled: () => has(".cell") && [...document.querySelectorAll(".cell")].every(
      (cell) => cell.getBoundingClientRect().top > innerHeight || cell.querySelector("image")),
  };
  (window.timings ??= []).push(new Promise((resolve) => addEventListener(event, () => {
    const [start, before] = [performance.now(), text()];
    const watcher = new MutationObserver(async () => {
      if (!tests[done](before)) return;
      watcher.disconnect();
      const images = [...document.querySelectorAll("image")];
      await Promise.allSettled(images.map((image) => image.decode()));
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
    });
    const all = { subtree: true, childList: true, attributes: true, characterData: true };
    watcher.observe(document.body, all);
  }, { once: true, capture: true })));
}"""


def show(what, times, target=None):
    spread = f" (median of {len(times)}, slowest {max(times):.0f})" if times[1:] else ""
    middle = statistics.median(times)
    verdict = f", target {target} ms {'met' if middle < target else 'MISSED'}" if target else ""
    print(f"  {what}: {middle:.0f} ms{spread}{verdict}", flush=True)


def timed(page, action, *watches):
    for watch in watches:
        page.evaluate(WATCH, watch)
    action()
    return page.evaluate("Promise.all(window.timings.splice(0))")


def pressed(page, key, watched=".body, h1", done="shown"):
    return timed(page, lambda: page.keyboard.press(key), ["keydown", watched, done])[0]


def dragged(page, direction):
    """The times of each move, then of the tree and of the save after the release."""
    box = page.locator(".large path.gate.active").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    step = direction * (pixel(page, (0.01, 0))[0] - pixel(page, (0, 0))[0])
    page.mouse.move(x, y)
    page.mouse.down()
    label = ["pointermove", ".large .gate-label", "changed"]
    moves = [
        timed(page, lambda n=n: page.mouse.move(x + n * step, y), label)[0] for n in range(2, 9)
    ]
    tree, saved = ["pointerup", ".tree-rows", "changed"], ["pointerup", ".edits span", "saved"]
    after = timed(page, page.mouse.up, tree, saved)
    settled(page)
    page.keyboard.press("Escape")
    return moves, *after


def editing(page, save_target=None):
    moves, trees, saves = zip(*(dragged(page, (-1) ** n) for n in range(DRAGS)), strict=True)
    show("the percentage follows a drag", [each for own in moves for each in own], 50)
    show("the whole tree follows its release", trees, 200)
    show("the edit is saved", saves, save_target)
    show("undoing it", [pressed(page, "u", ".edits span", "saved")])


def opened(browser, app, results, **place):
    start = time.perf_counter()
    address = address_of("review", results=results, gate=TOP_GATE, **place)
    page = open_page(browser, app, address, reviewer="Benchmark")
    settled(page)
    show("opening it in a new window", [1000 * (time.perf_counter() - start)])
    return page


def large_samples(browser, app):
    page = opened(browser, app, "results")
    show("all gating plots of the next sample", [pressed(page, key) for key in "jjkk"])
    show("the first large plot", [pressed(page, "2")])
    show("the same gate in another sample", [pressed(page, key) for key in "jjkkjj"], 300)
    keys = ["ArrowRight"] * 3 + ["ArrowLeft"] * 3
    show("next gate", [pressed(page, key) for key in keys], 300)
    editing(page)
    page.close()


def grid(browser, app):
    page, times = opened(browser, app, "grid", view="statistics"), []
    for _ in range(3):
        times.append(pressed(page, "5", done="filled"))
        pressed(page, "3")
    show("the grid fills its first screen", times, 1000)
    page.close()


def long_queue(browser, app):
    page = opened(browser, app, "queue", view="correct")
    show("next sample", [pressed(page, "j") for _ in range(10)])
    editing(page, save_target=200)
    page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--queue", type=int, default=1_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, small = Path(scratch), min(options.events, 100_000)
        study = write_demo_study(folder / "study", donors=3, new_donors=1, events=small)
        model = mudflow.train(mudflow.read_study(study.workspace), check=False)
        files = [folder / "new" / f"large_{donor}.fcs" for donor in range(TUBES)]
        for donor, file in enumerate(files):
            write_fcs(file, simulate_tube(20 + donor, events=options.events).sample)
        time.sleep(3)  # A file this new would be hashed again each time that it is opened.
        for name, inputs, size in (
            ("results", files, TUBES),
            ("grid", files[:1], GRID),
            ("queue", study.new_files, options.queue),
        ):
            mudflow.gate_files(model, inputs, folder / name)
            lengthen_queue(folder / name, size - len(inputs))
            mudflow.open_results(folder / name).approve(inputs[-1].stem, "To write the tables")
        with App(folder) as app, chromium() as browser:
            print(f"Samples of {options.events:,} events")
            large_samples(browser, app)
            print(f"{GRID} copies of one such sample")
            grid(browser, app)
            print(f"{options.queue:,} copies of a sample of {small:,} events")
            long_queue(browser, app)


if __name__ == "__main__":
    main()
