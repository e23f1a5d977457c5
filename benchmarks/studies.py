"""Accuracy from a workspace and raw FCS files: `python benchmarks/studies.py [METHOD ...]`.

Each study is scored on held-out samples, beside one sample's gates copied unchanged. The drift
check then changes the held-out files as an instrument would, and scores against the labels that
the unchanged events had.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA

import mudflow
from mudflow.evaluation.metrics import compare
from mudflow.simulate import write_demo_study

FEWEST_EVENTS = 200


def three_folds(study):
    names = [each.name for each in study.samples]
    for fold in range(3):
        yield study.subset(set(names) - set(names[fold::3])), study.subset(names[fold::3])


def drifted(sample, kind, random):
    """The same events with each channel's gain or offset changed, or with more spillover."""
    values = sample.to_numpy().astype(np.float32)
    stains = [at for at, channel in enumerate(sample.channels) if channel.stained]
    if kind == "gain":
        gains = np.ones(values.shape[1], np.float32)
        gains[stains] = 3 ** random.uniform(-1, 1, len(stains))
        for side in ("FSC", "SSC"):
            gain = 1.25 ** random.uniform(-1, 1)
            gains[[channel.detector.startswith(side) for channel in sample.channels]] = gain
        if sample.spillover and not any(channel.compensated for channel in sample.channels):
            # New controls would follow the gains, so the dyes' signals scale and nothing leaks.
            names = [channel.detector for channel in sample.channels]
            columns = [names.index(name) for name in sample.spillover.detectors]
            spill = np.array(sample.spillover.coefficients)
            values[:, columns] = values[:, columns] @ np.linalg.inv(spill) * gains[columns] @ spill
            gains[columns] = 1
        values *= gains
    elif kind == "offset":
        noise = np.abs(np.quantile(values[:, stains], 0.1, axis=0))
        values[:, stains] += random.uniform(-1, 1, len(stains)) * noise
    elif kind == "spillover":
        values[:, stains] += 0.03 * values[:, random.permutation(stains)]
    return replace(sample, read_rows=lambda start, stop: values[start:stop])


def score(splits, method):
    rows = []
    for training, test in splits:
        model = mudflow.train(training, method, check=False)
        for number, each in enumerate(test.samples):
            manual = test.membership(each)
            for kind in ("none", "gain", "offset", "spillover"):
                sample = drifted(each.sample, kind, np.random.default_rng([7, number]))
                for one in compare(manual, model.gate(replace(each.source, origin=sample))):
                    if one.manual >= FEWEST_EVENTS and not test.is_time_gate(one.path):
                        error = 100 * abs(one.predicted - one.manual) / one.manual
                        rows.append((method, kind, "/".join(one.path[-2:]), one.f1, error))
    return rows


def show(name, splits, methods):
    rows = [row for method in methods for row in score(splits, method)]
    table = pd.DataFrame(rows, columns=["method", "drift", "node", "F1", "count error %"])
    plain = table[table.drift == "none"]
    nodes = plain.pivot_table(["F1", "count error %"], "node", "method", sort=False)
    nodes.loc["mean"] = nodes.mean()
    print(f"\n{name}\n{nodes.round(4).to_string()}")
    print(
        "lowest F1 of any node in any sample:", plain.groupby("method").F1.min().round(3).to_dict()
    )
    print(table.pivot_table("F1", "drift", "method", sort=False).round(4).to_string(), flush=True)


def main(methods):
    for name in ("covid", "spectral"):
        show(name, list(three_folds(mudflow.read_study(DATA / "studies" / name))), methods)
    with tempfile.TemporaryDirectory() as folder:
        demo = write_demo_study(Path(folder))
        split = mudflow.read_study(demo.workspace), mudflow.read_study(demo.truth_workspace)
        show("demo (simulated)", [split], methods)


if __name__ == "__main__":
    main(sys.argv[1:] or ["auto", "mlp", "template"])
