"""False hits, coverage and power of `compare`, on real samples dealt into groups at random.

    python benchmarks/compare_calibration.py [SET ...]

A change is planted in one population of the second group: its count is thinned, or one of its
medians is shifted. With R, limma and edgeR installed, they are given the same tables.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import benchmark_set
from scipy.stats import false_discovery_control

from mudflow.comparison.design import Question, design_of
from mudflow.comparison.testing import LEVEL, Readings

KEPT_SHARES = (1 / 2, 1 / 4, 1 / 8)
SHIFTS = (1, 2, 4)  # in standard deviations of that median between samples
PLANTS = np.array(["none"] * 500 + ["frequency"] * 250 + ["median"] * 250)
SIZES = (3, 6, 9)


def tables(name):
    """`(populations, samples)` counts and `(populations, markers, samples)` medians."""
    samples = benchmark_set(name)
    labels = sorted(set().union(*(each.label for each in samples)))
    groups = [each.groupby("label", observed=True) for each in samples]
    counts = np.stack([each.size().reindex(labels, fill_value=0) for each in groups], -1)
    medians = np.stack([each.median().reindex(labels) for each in groups], -1)
    return counts.astype(float), medians.astype(float)


def deal(counts, medians, size, plant, random):
    """One experiment, the measure that was changed, and its true effect."""
    chosen = random.permutation(counts.shape[1])[: 2 * size]
    own, levels = counts[:, chosen], medians[:, :, chosen]
    population, marker = (random.integers(n) for n in medians.shape[:2])
    if plant == "frequency":
        share = random.choice(KEPT_SHARES)
        own[population, size:] = random.binomial(own[population, size:].astype(int), share)
        return own, levels, population, np.log2(share)
    shift = random.choice(SHIFTS) * np.nanstd(medians[population, marker]) * (plant == "median")
    levels[population, marker, size:] += shift
    return own, levels, len(own) + population * medians.shape[1] + marker, shift


def experiments(counts, medians, size):
    random = np.random.default_rng(size)
    return [deal(counts, medians, size, plant, random) for plant in PLANTS]


def ours(trials, size, paired=None):
    """Effect, low, high, p and q, each `(trials, measures)`."""
    sheet = {str(at): {"group": "ab"[at // size], "pair": str(at % size)} for at in range(2 * size)}
    design = design_of(sheet, Question("group", paired=paired))
    readings = (Readings(c, c.sum(0) + 0 * c, m, [None] * m.shape[1]) for c, m, *_ in trials)
    return np.array([each.test(design)[:5] for each in readings])[..., 0].transpose(1, 0, 2)


def theirs(trials):
    """q with edgeR for the frequencies, and with voom. limma tests the medians in both."""
    populations, markers, samples = trials[0][1].shape
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "given"), Path(folder, "found")
        np.array([np.vstack([c, m.reshape(-1, samples)]) for c, m, *_ in trials]).tofile(given)
        shape = len(trials), populations, markers, samples, (PLANTS != "median").sum()
        script = Path(__file__).with_name("diffcyt.R")
        subprocess.run(["Rscript", script, given, found, *map(str, shape)], check=True)
        p = np.fromfile(found).reshape(len(trials), -1)
    edger, voom, limma = parts = np.split(p, [populations, 2 * populations], axis=1)
    # diffcyt corrects its frequencies and its medians separately.
    for row in (row for part in parts for row in part if np.isfinite(row).any()):
        row[np.isfinite(row)] = false_discovery_control(row[np.isfinite(row)])
    return {"edgeR, limma": np.hstack([edger, limma]), "voom, limma": np.hstack([voom, limma])}


def main(names):
    print("set, samples a group, method: any false hit | power at q < 0.05 (frequency, median)")
    print("  | power at the q that gives 5% false | coverage | any false hit, paired at random")
    null, planted = PLANTS == "none", [PLANTS == "frequency", PLANTS == "median"]
    for name in names:
        counts, medians = tables(name)
        for size in (size for size in SIZES if 2 * size <= counts.shape[1]):
            trials = experiments(counts, medians, size)
            at = np.arange(len(trials)), np.array([each[2] for each in trials])
            truth = np.array([each[3] for each in trials])
            _, low, high, _, q = ours(trials, size)
            every = {"mudflow": q} | (theirs(trials) if shutil.which("Rscript") else {})
            covered, tested = (low[at] <= truth) & (truth <= high[at]), np.isfinite(low[at])
            for method, q in every.items():
                least = np.nanmin(q[null], axis=1)
                cells = [f"{np.mean(least < LEVEL):.1%}"]
                for level in (LEVEL, np.quantile(least, LEVEL)):
                    cells.append(" ".join(f"{np.mean(q[at][k] < level):.1%}" for k in planted))
                if method == "mudflow":
                    cells.append(" ".join(f"{covered[k & tested].mean():.1%}" for k in planted))
                    paired = ours(trials[: null.sum()], size, "pair")[-1]
                    cells.append(f"{(paired < LEVEL).any(axis=1).mean():.1%}")
                print(f"{name}, {size}, {method}: {' | '.join(cells)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["hipc", "covid"])
