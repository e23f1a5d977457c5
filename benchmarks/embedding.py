"""`mudflow.embed` beside umap-learn and manifolds-rs, and how it grows with the input.

    python benchmarks/embedding.py peers [--events 150000]   needs umap-learn and manifolds-rs
    python benchmarks/embedding.py growth [--events 1000000]

Every program runs once on a few thousand events first, so that compiling is not timed.
"""

import argparse
import sys
import time
import warnings

import numpy as np
import pandas as pd
from common import DATA, best_seconds, run_process, show_ratio

import mudflow

NEIGHBOURS, LOOKED_AT, QUERIES = 15, 150, 5_000
WARM_UP = 5_000


def real_events(name, count, channels, seed=0):
    """Past the set's own size, its events are drawn again with noise. Extra channels are noise."""
    files = sorted((DATA / "benchmark" / name).glob("*.parquet"))
    events = pd.concat(map(pd.read_parquet, files))
    values = events.drop(columns="label").to_numpy(np.float32)[:, :channels]
    random = np.random.default_rng(seed)
    rows = random.choice(len(values), count, replace=count > len(values))
    points = np.pad(values[rows], ((0, 0), (0, channels - values.shape[1])))
    if count > len(values) or channels > values.shape[1]:
        for column in points.T:
            column += 0.3 * random.standard_normal(count, np.float32)
    return points, pd.factorize(events.label)[0][rows]


def neighbours_kept(points, plane):
    """The share of an event's 15 true neighbours that are among its 150 nearest in the plane."""
    from sklearn.neighbors import NearestNeighbors

    queries = np.arange(0, len(points), max(1, len(points) // QUERIES))
    true, shown = (
        NearestNeighbors(n_neighbors=k + 1).fit(space).kneighbors(space[queries])[1][:, 1:]
        for space, k in ((points, NEIGHBOURS), (plane, LOOKED_AT))
    )
    return np.mean([np.isin(a, b).mean() for a, b in zip(true, shown, strict=True)])


def timed(embed, points, labels):
    embed(points[:WARM_UP], None if labels is None else labels[:WARM_UP])
    start = time.perf_counter()
    plane = np.asarray(embed(points, labels))
    return time.perf_counter() - start, neighbours_kept(points, plane)


def peers(events, names):
    def umap_learn(points, labels):
        import umap

        return umap.UMAP(min_dist=0.3).fit_transform(points, labels)

    def manifolds(points, _):
        import manifolds_rs

        return manifolds_rs.UMAP(min_dist=0.3, n_epochs=200).fit_transform(points)

    warnings.simplefilter("ignore")
    points, labels = real_events("spleen", events, 15)
    for job, guide, name, peer, target in (
        ("guided", labels, "umap-learn", umap_learn, 30),
        ("plain", None, "manifolds-rs", manifolds, 15),
    ):
        if name in names:
            ours, kept = min(timed(mudflow.embed, points, guide) for _ in range(2))
            theirs, their_kept = timed(peer, points, guide)
            show_ratio(f"{job} UMAP, {events:,} x 15", ours, name, theirs, target)
            goal = " (target 95%)" if name == "umap-learn" else ""
            print(
                f"  neighbours kept: {kept:.3f}, {kept / their_kept:.0%} of {their_kept:.3f}{goal}"
            )


def growth(events):
    # First, while this process is small: a child's peak memory starts from its parent's.
    _, gigabytes = run_process([sys.executable, __file__, "once", "--events", events])
    seconds = []
    sizes = ((WARM_UP, 15), (events // 10, 40), (events // 10, 30), (events, 30))
    for count, channels in sizes:
        points, labels = real_events("spleen" if channels == 15 else "himc", count, channels)
        seconds.append(best_seconds(lambda p=points, g=labels: mudflow.embed(p, g), 2))
        print(f"{count:,} x {channels}: {seconds[-1]:.2f} s", flush=True)
    print(f"ten times the events take {seconds[-1] / seconds[-2]:.1f}x as long (target under 12x)")
    print(f"peak memory at {events:,} x 30: {gigabytes:.2f} GB (target under 3 GB)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=["peers", "growth", "once"])
    parser.add_argument("--events", type=int)
    parser.add_argument("--peers", nargs="+", default=["umap-learn", "manifolds-rs"])
    given = parser.parse_args()
    if given.job == "peers":
        peers(given.events or 150_000, given.peers)
    elif given.job == "growth":
        growth(given.events or 1_000_000)
    else:
        mudflow.embed(*real_events("himc", given.events, 30))
