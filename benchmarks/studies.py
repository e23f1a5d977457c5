"""Accuracy from a workspace and raw FCS files: `python benchmarks/studies.py [main] [second]`.

Each study is scored on held-out samples, beside one sample's gates copied unchanged. The drift
check then changes the held-out files as an instrument would, and scores against the labels that
the unchanged events had. `second` is a check that no constant was chosen on.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA

import mudflow
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gate
from mudflow.gates.shapes import Rectangle
from mudflow.model.scores import compare
from mudflow.preprocess.axes import Axis
from mudflow.simulate import write_demo_study
from mudflow.simulate.lst import write_lst_study
from mudflow.study.study import StudySample

FEWEST_EVENTS = 200
EVERYTHING = Gate((Axis("FSC-A"),), Rectangle((None,), (None,)))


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


def show(name, splits, methods, per_node=True):
    rows = [row for method in methods for row in score(splits, method)]
    table = pd.DataFrame(rows, columns=["method", "drift", "node", "F1", "count error %"])
    plain = table[table.drift == "none"]
    nodes = plain.pivot_table(["F1", "count error %"], "node", "method", sort=False)
    nodes.loc["mean"] = nodes.mean()
    print(f"\n{name}\n{(nodes if per_node else nodes[-1:]).round(4).to_string()}")
    print(
        "lowest F1 of any node in any sample:", plain.groupby("method").F1.min().round(3).to_dict()
    )
    print(table.pivot_table("F1", "drift", "method", sort=False).round(4).to_string(), flush=True)


def from_live_singlets(study):
    """The study as it would be had the lab exported only its live singlets."""
    live = study.tree.find("Live")

    def cut(each):
        rows = each.sample.to_numpy()[study.membership(each).masks[live]]
        sample = replace(each.sample, event_count=len(rows), read_rows=lambda a, b: rows[a:b])
        above = {live[:depth]: EVERYTHING for depth in range(1, len(live) + 1)}
        gating = replace(each.gating, definitions={**each.gating.definitions, **above})
        source = replace(each.source, origin=sample)
        return StudySample(source, sample, lambda: apply_gating(sample, gating), gating)

    return replace(study, samples=tuple(map(cut, study.samples)))


def show_cost_of_whole_samples(splits, method):
    below = {
        "/".join(p[-2:]) for p in splits[0][0].tree.descendants(splits[0][0].tree.find("Live"))
    }
    whole, live = (
        np.mean(
            [
                f1
                for _, drift, node, f1, _ in score(each, method)
                if drift == "none" and node in below
            ]
        )
        for each in (splits, [tuple(map(from_live_singlets, split)) for split in splits])
    )
    print(f"{method}, below Live: F1 {whole:.4f} from whole samples, {live:.4f} from live singlets")


def main(methods=("auto", "mlp", "template")):
    for name in ("covid", "spectral"):
        splits = list(three_folds(mudflow.read_study(DATA / "studies" / name)))
        show(name, splits, methods)
    show_cost_of_whole_samples(splits, methods[0])
    with tempfile.TemporaryDirectory() as folder:
        demo = write_demo_study(Path(folder))
        split = mudflow.read_study(demo.workspace), mudflow.read_study(demo.truth_workspace)
        show("demo (simulated)", [split], methods)
        show_cost_of_whole_samples([split], methods[0])


def as_flat_labels(inputs):
    """The leaves as one level of labels, with the gates' shapes hidden from the classifier."""
    study = mudflow.read_study(inputs)
    panel = mudflow.train(study, "template", check=False).panel
    channels = [channel.detector for channel in panel.gated_channels]
    return mudflow.read_study(inputs, populations=list(study.tree.leaves()), channels=channels)


def second():
    with tempfile.TemporaryDirectory() as folder:
        tubes = mudflow.read_study(write_lst_study(Path(folder) / "lst", seed=11).workspace)
        mouse = mudflow.read_study(DATA / "studies" / "mouse")
        show("lymphoid tube (simulated)", list(three_folds(tubes)), ["auto", "template"], False)
        show("mouse, its one sample drifted", [(mouse, mouse)], ["auto", "template"], False)
        demo = write_demo_study(Path(folder) / "demo", seed=11)
        flat = {"demo": [tuple(map(as_flat_labels, (demo.workspace, demo.truth_workspace)))]}
        for name in ("covid", "spectral"):
            flat[name] = list(three_folds(as_flat_labels(DATA / "studies" / name)))
        for name, splits in flat.items():
            show(f"{name}, flat labels", splits, ["auto", "mlp", "cart"], False)


if __name__ == "__main__":
    for job in sys.argv[1:] or ["main", "second"]:
        {"main": main, "second": second}[job]()
