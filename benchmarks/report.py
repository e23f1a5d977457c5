"""The report of simulated demo tubes: its size, how fast it opens, and what it costs to make.

Usage: python benchmarks/report.py [--samples 100] [--keep report.html]

The peer draws the same panels, from the same number of events, as Matplotlib scatter plots: one
figure per sample, saved as a PNG. Its events are compensated and scaled before its clock starts.
"""

import argparse
import io
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import best_seconds, run_process, show_ratio
from matplotlib.figure import Figure

import mudflow
from mudflow.plots import rendering
from mudflow.preprocess.axes import Projection
from mudflow.report.gating import write_gating_report
from mudflow.result_store.records import Identity
from mudflow.result_store.writing import write_result
from mudflow.simulate import write_demo_study
from mudflow.simulate.events import simulate_tube

PEER_SAMPLES = 5
COLUMNS = 5
CHROMIUM_OPTIONS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--log-level=3",
    "--window-size=1440,900",
]


def scatter_seconds(result):
    rows = result.sample.to_numpy()
    masks = {(): np.ones(len(rows), bool), **result.membership.masks}
    plots = []
    for view in [*rendering.time_view(result), *rendering.gating_views(result)]:
        values = Projection(result.sample, view.axes, result.spillover).scaled(rows)
        events = np.flatnonzero(masks[view.parents[0]])[: rendering.MOST_DOTS]
        layers = {path[-1]: events[masks[path][events]] for path in view.colours}
        rest = np.setdiff1d(events, np.concatenate([events[:0], *layers.values()]))
        plots.append((view, [values[:, part] for part in (rest, *layers.values())]))

    start = time.perf_counter()
    lines = -(-len(plots) // COLUMNS)
    figure = Figure((2.6 * COLUMNS, 2.6 * lines))
    for place, (view, layers) in enumerate(plots, 1):
        axes = figure.add_subplot(lines, COLUMNS, place)
        for points in layers:
            axes.scatter(*points, s=1, linewidths=0)
        axes.set(title=view.title, xlabel=view.shown_as[0].title, ylabel=view.shown_as[1].title)
    figure.savefig(io.BytesIO(), format="png", dpi=100)
    return time.perf_counter() - start


def opening_seconds(page, scratch):
    """From starting Chromium, with a new profile, to a picture of the loaded page."""
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []

    def open_page():
        profile = tempfile.mkdtemp(dir=scratch)
        options = [f"--user-data-dir={profile}", f"--screenshot={scratch / 'page.png'}"]
        command = ["chromium", *CHROMIUM_OPTIONS, *sandbox, *options, page.resolve().as_uri()]
        run_process(command, stderr=subprocess.DEVNULL)

    return best_seconds(open_page)


def main(samples, keep, scratch):
    demo = write_demo_study(scratch / "study", new_donors=1)
    model = mudflow.train(mudflow.read_study(demo.workspace), check=False)
    warm_up = model.gate(demo.new_files[0])
    scatter_seconds(warm_up)

    records, plots, ours, theirs = [], {}, 0.0, []
    for donor in range(samples):
        result = model.gate(simulate_tube(10 + donor).sample)
        records.append(
            write_result(scratch, result, Identity(result.name, None, "0" * 64), "", plots=False)
        )
        start = time.perf_counter()
        plots[result.name] = rendering.sample_plots(result)
        ours += time.perf_counter() - start
        if donor < PEER_SAMPLES:
            theirs.append(scatter_seconds(result))
    start = time.perf_counter()
    page = write_gating_report(
        keep or scratch / "report.html", model, {r.name: r for r in records}, plots.get, {}
    )
    ours += time.perf_counter() - start

    count = len(plots[records[0].name].rendered)
    job = f"A sample's part of the report, {count} panels"
    show_ratio(job, ours / samples, "Matplotlib", float(np.median(theirs)), 5)
    print(f"Size, {samples} samples: {page.stat().st_size / 1e6:.1f} MB (target for 100: under 30)")
    if not shutil.which("chromium"):
        print("Opening was not timed, as chromium is not on PATH.")
        return
    (scratch / "blank.html").write_text("<p>Blank")
    whole, blank = (opening_seconds(each, scratch) for each in (page, scratch / "blank.html"))
    print(
        f"Opening, with Chromium's own start: {whole:.2f} s (target for 100: under 3). "
        f"A blank page takes {blank:.2f} s."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="Write the report here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        main(arguments.samples, arguments.keep, Path(folder))
