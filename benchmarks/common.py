"""What the benchmarks share: where the data are, timing, and the table of targets."""

import os
import statistics
import subprocess
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def best_seconds(work, repeats=3):
    """The shortest of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_process(command, **options):
    """Run a command to its end. Returns its wall time in seconds and its peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [str(part) for part in command], stdout=subprocess.DEVNULL, **options
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def show_ratio(job, ours, peer, theirs, target):
    verdict = "met" if theirs / ours >= target else "MISSED"
    print(
        f"{job}: mudflow {ours:.3f} s, {peer} {theirs:.3f} s, "
        f"{theirs / ours:.1f}x (target {target}x, {verdict})",
        flush=True,
    )


def benchmark_set(name):
    """Each sample of a public set, as a table with a `label` column."""
    import pandas as pd

    return [pd.read_parquet(path) for path in sorted((DATA / "benchmark" / name).glob("*.parquet"))]


def as_arrays(tables):
    import numpy as np

    features = [table.drop(columns="label").to_numpy(np.float32) for table in tables]
    return np.concatenate(features), np.concatenate([t.label.to_numpy(str) for t in tables])


def mean_f1(pairs):
    """Over populations, each averaged over the (true, predicted) samples with 10 of its events."""
    scores = {}
    for true, predicted in pairs:
        for name in (set(true) | set(predicted)) - {"ungated"}:
            ours, theirs = predicted == name, true == name
            if max(ours.sum(), theirs.sum()) >= 10:
                f1 = 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
                scores.setdefault(name, []).append(f1)
    return statistics.fmean(map(statistics.fmean, scores.values()))
