"""`mudflow gate` on very large files and on very many, all simulated.

`python benchmarks/cohort.py [large] [many]`. It needs 5 GB of temporary space, or the folder
`$MUDFLOW_BENCHMARK_FILES`, which is kept for the next run.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

MUDFLOW = Path(sys.executable).with_name("mudflow")
MILLION, FILES = 1_000_000, 1_000


def prepare(folder):
    import numpy as np

    import mudflow
    from mudflow.formats.fcs_write import write_fcs
    from mudflow.simulate import simulate_tube, write_demo_study

    extra = 40 - len(simulate_tube(1, events=100).sample.channels)
    for name, more in (("large", extra), ("many", 0)):
        demo = write_demo_study(folder / f"{name}-study", new_donors=1, extra_channels=more)
        model = mudflow.train(mudflow.read_study(demo.workspace), check=False)
        model.save(folder / f"{name}.mudflow")
    tube = simulate_tube(9, events=MILLION, extra_channels=extra).sample
    write_fcs(folder / "1M.fcs", tube)
    rows = tube.to_numpy()
    clock = [channel.name for channel in tube.channels].index("Time")

    def ten_times(start, stop):
        """The same cells ten times, each time measured a little differently."""
        rounds, events = np.divmod(np.arange(start, stop), MILLION)
        values = rows[events] * np.random.default_rng(start).normal(1, 0.001, (stop - start, 1))
        values[:, clock] = rows[events, clock] + rounds * rows[-1, clock]
        return values.astype(np.float32)

    write_fcs(folder / "10M.fcs", replace(tube, event_count=10 * MILLION, read_rows=ten_times))
    write_many(folder, FILES)


def write_many(folder, count):
    """Each is another donor. Those that are there already are kept."""
    from mudflow.core.parallel import map_threads
    from mudflow.formats.fcs_write import write_fcs
    from mudflow.simulate import simulate_tube

    def write(number):
        if not (path := folder / "many" / f"{number}.fcs").exists():
            write_fcs(path, simulate_tube(10 + number, events=50_000).sample)
        return path

    return map_threads(write, range(count))


def gate(folder, model, inputs, *options, one_core=False, resume=False):
    if not resume:
        shutil.rmtree(folder / "out", ignore_errors=True)
    command = [MUDFLOW, "gate", folder / f"{model}.mudflow", *inputs, "-o", folder / "out"]
    pinned = (lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])) if one_core else None
    return run_watched([*command, *options], preexec_fn=pinned)


def run_watched(command, **options):
    """Seconds, and the peak memory in GB of the command and its workers together."""
    start, peaks = time.perf_counter(), {}
    run = subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    watched, most = psutil.Process(run.pid), 0.0
    while run.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):
            peaks = {}
            for each in (watched, *watched.children()):
                status = Path(f"/proc/{each.pid}/status").read_text()
                peaks[each.pid] = int(status.split("VmHWM:")[1].split()[0]) / 1e6
        most = max(most, sum(peaks.values()))
        with suppress(subprocess.TimeoutExpired):
            run.wait(0.1 if time.perf_counter() - start > 5 else 0.02)
    if run.returncode:
        raise SystemExit(f"{command[:3]} failed")
    return time.perf_counter() - start, most


def large(folder):
    for options in ([], ["--no-report"]):
        (small, _), (big, memory) = (
            min(gate(folder, "large", [folder / name], *options) for _ in range(3))
            for name in ("1M.fcs", "10M.fcs")
        )
        print(
            f"1M x 40 {small:.2f} s, 10M x 40 {big:.2f} s {' '.join(options)}: {big / small:.1f}x "
            f"(target 11x at most), in {memory:.2f} GB (target 1.5)"
        )


def many(folder):
    files = [folder / "many" / f"{number}.fcs" for number in range(FILES)]
    gate(folder, "many", files[:2])
    one, memory = gate(folder, "many", files, "--jobs", "1", one_core=True)
    print(f"{FILES} files, one job on one core: {one:.1f} s, {memory:.2f} GB")
    for count in (250, 500, FILES):
        two, memory = gate(folder, "many", files[:count], "--jobs", "2")
        print(f"{count} files, two jobs: {two:.1f} s, {memory:.2f} GB")
    print(f"Two jobs are {one / two:.2f}x one (target 1.7x)")
    print(f"The report has {(folder / 'out' / 'report.html').stat().st_size / 1e6:.0f} MB")
    print(f"The same command again: {gate(folder, 'many', files, resume=True)[0]:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("MUDFLOW_BENCHMARK_FILES", scratch))
        if not all((folder / name).exists() for name in ("10M.fcs", f"many/{FILES - 1}.fcs")):
            prepare(folder)
        for job in sys.argv[1:] or ["large", "many"]:
            {"large": large, "many": many}[job](folder)
