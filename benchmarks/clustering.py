"""The clustering methods: against their peers, within their limits, and on the public sets.

    python benchmarks/clustering.py [flowsom] [phenograph] [limits] [quality]

flowsom, phenograph   time and matched F1 on 150,000 x 15 mouse spleen events, beside the peers
limits                time and peak memory of each method on 100,000 x 15, beside `phenograph`
quality               matched F1 with default settings, on the largest sample of each public set

The peers are no dependencies: `pip install flowsom flowsom-rs phenograph` in a separate
environment. One that is missing is left out. The `phenograph` package takes minutes a run,
so it runs once, and its F1 is one draw: PhenoGraph's moves by about 0.03 from run to run.
Each job has its own process and is warmed up first, so no time includes compilation.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import as_arrays, benchmark_set, run_process, show_ratio
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mudflow.clustering.methods import CLUSTER_METHODS, cluster_events

METACLUSTERS = 20
SEEDS = 10
SETS = ["hipc", "spleen", "multicenter", "gvhd", "covid", "spectral", "maxpar", "himc"]


def matched_f1(manual, clusters):
    """The mean over populations of at least 10 events, each matched to a cluster of its own."""
    names, rows = np.unique(manual, return_inverse=True)
    counts = np.zeros((len(names), clusters.max() + 2))
    np.add.at(counts, (rows, clusters + 1), 1)
    f1 = 2 * counts / (counts.sum(axis=1)[:, None] + counts.sum(axis=0))
    f1 = f1[(names != "ungated") & (counts.sum(axis=1) >= 10), 1:]
    return f1[linear_sum_assignment(-f1)].sum() / len(f1)


def ours(method, values, seed, clusters=None):
    return cluster_events(values, method, clusters=clusters, seed=seed).labels


def flowsom_package(values, seed):
    """Its `fit_predict` skips the resampling of the consensus."""
    from flowsom.models import FlowSOMEstimator

    return FlowSOMEstimator(n_clusters=METACLUSTERS, seed=seed).fit_predict(values.astype(float))


def flowsom_rs(mode, values, seed):
    """It only trains the map. One average linkage, which costs nothing, gives the metaclusters."""
    import flowsom_rs

    values = values.astype(float)
    grid = np.indices((10, 10)).reshape(2, -1).T
    apart = cdist(grid, grid, "chebyshev")
    start = np.random.default_rng(seed).choice(values, 100, replace=False)
    online = {} if mode == "batch" else {"alphas": (0.05, 0.01), "seed": seed}
    train = getattr(flowsom_rs, f"train_{mode}_som")
    radii = np.quantile(apart, 0.67), 0.0
    codes, nearest, _ = train(values, start, apart, radii=radii, rlen=10, **online)
    return hierarchy.fcluster(hierarchy.average(codes), METACLUSTERS, "maxclust")[nearest]


def phenograph_package(values, seed):
    import phenograph

    return phenograph.cluster(values, seed=seed)[0]


PEERS = {
    "flowsom package": flowsom_package,
    **{f"flowsom_rs {mode}": partial(flowsom_rs, mode) for mode in ("batch", "online", "replicas")},
    "phenograph package": phenograph_package,
}
JOBS = {
    **{method: partial(ours, method) for method in CLUSTER_METHODS},
    "flowsom with a count": partial(ours, "flowsom", clusters=METACLUSTERS),
    **PEERS,
}


def run_job(name, events, seeds, output):
    values, manual = (array[: int(events)] for array in as_arrays(benchmark_set("spleen")[:3]))
    JOBS[name](values[:2_000], 0)
    runs = []
    for seed in range(int(seeds)):
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        labels = JOBS[name](values, seed)
        wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
        runs.append((wall, cpu, matched_f1(manual, labels), len(set(labels.tolist()) - {-1})))
    Path(output).write_text(json.dumps(runs))


def measure(name, events, seeds):
    """The shortest time, the mean F1 and the peak memory. None for a peer that is missing."""
    if name in PEERS and not find_spec(name.split()[0]):
        print(f"  {name}: not installed")
        return None
    with tempfile.TemporaryDirectory() as folder:  # the phenograph package writes where it runs
        output = Path(folder) / "runs.json"
        command = [sys.executable, Path(__file__).resolve(), "--job", name, events, seeds, output]
        memory = run_process(command, cwd=folder)[1]
        wall, cpu, f1, clusters = np.array(json.loads(output.read_text())).T
    print(
        f"  {name}: {wall.min():.2f} s ({cpu.min():.2f} s of CPU), {memory:.2f} GB, "
        f"{clusters.mean():.0f} clusters, F1 {f1.mean():.3f} ({f1.min():.3f} to {f1.max():.3f})",
        flush=True,
    )
    return wall.min(), f1.mean(), memory


def verdict(met):
    return "met" if met else "MISSED"


def against_peers(job, peers, peer_seeds, target):
    seconds, f1, _ = measure(job, 150_000, SEEDS)
    found = {peer: run for peer in peers if (run := measure(peer, 150_000, peer_seeds))}
    if found:
        fastest = min(found, key=lambda peer: found[peer][0])
        show_ratio(job, seconds, fastest, found[fastest][0], target)
        gain = f1 - max(run[1] for run in found.values())
        print(f"F1 against the best peer: {gain:+.3f} (target -0.02, {verdict(gain >= -0.02)})")


def flowsom():
    peers = [name for name in PEERS if name.startswith("flowsom")]
    against_peers("flowsom with a count", peers, SEEDS, 2)


def phenograph():
    against_peers("phenograph", ["phenograph package"], 1, 10)


def limits():
    seconds, _, memory = np.max([measure(method, 100_000, 1) for method in CLUSTER_METHODS], axis=0)
    print(f"most memory: {memory:.2f} GB (target 2 GB, {verdict(memory < 2)})")
    if peer := measure("phenograph package", 100_000, 1):
        show_ratio("slowest method", seconds, "phenograph package", peer[0], 1)


def quality():
    samples = [as_arrays([max(benchmark_set(name), key=len)]) for name in SETS]
    print("| F1 (clusters) | " + " | ".join(SETS) + " | mean |")
    for method in CLUSTER_METHODS:
        found = [(manual, ours(method, values, 0)) for values, manual in samples]
        scores = [matched_f1(*pair) for pair in found]
        cells = [
            f"{f1:.2f} ({labels.max() + 1})" for f1, (_, labels) in zip(scores, found, strict=True)
        ]
        print(f"| `{method}` | {' | '.join(cells)} | {np.mean(scores):.2f} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flowsom, phenograph, limits, quality)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="all of them by default")
    parser.add_argument("--job", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.parts and not parts.keys() >= set(options.parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if options.job:
        run_job(*options.job)
    else:
        for name in options.parts or parts:
            print(name, flush=True)
            parts[name]()
