"""How often the verdict is right: `python benchmarks/verdicts.py [--train-on N] [SET ...]`.

Models learn from a few samples, drawn at random. Each other sample is gated as it is, and then once
with each fault. The marrow's patients are never trained on, and are counted apart.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA
from verdict_faults import FAULTS, Target

import mudflow
from mudflow.core.channels import name_key
from mudflow.formats.fcs_write import write_fcs
from mudflow.simulate import write_demo_study

RAW = ("tissues", "spectral", "covid", "demo")
SETS = ("marrow", "hipc", "tissues", "spectral", "covid", "multicenter", "demo")
PATIENTS = "patients"
MOST_TESTED = 10


def on_arcsinh(zero, unit, low=-np.inf, high=np.inf):
    def amplify(values, gain):
        return np.clip(zero + unit * np.arcsinh(gain * np.sinh((values - zero) / unit)), low, high)

    return amplify


# The ready-scaled sets do not state their scales. These are assumed: 4.5 decades of a biexponential
# over 4096 channels, and otherwise a plain arcsinh.
AMPLIFIERS = {"marrow": on_arcsinh(455, 395, 0, 4095), "hipc": on_arcsinh(1000, 395)}


def read(name, scratch):
    if name == "demo":
        return mudflow.read_study(write_demo_study(scratch / "demo", new_donors=13).truth_workspace)
    if name == "marrow":
        return mudflow.read_study(
            sorted(DATA.glob("marrow/*.parquet")), gates=DATA / "marrow/gates.xml"
        )
    if name in ("hipc", "tissues"):
        plan = json.loads((DATA / "placement" / name / "tasks.json").read_text())
        study = mudflow.read_study(DATA / "placement" / name / plan["workspace"])
        return study.subset(plan["samples"])
    if name in RAW:
        return mudflow.read_study(DATA / "studies" / name)
    return mudflow.read_study(DATA / "benchmark" / name, label_column="label")


def is_patient(each):
    return each.name.startswith("PATIENT")


def split(study, size, random):
    normal = [each.name for each in study.samples if not is_patient(each)]
    training = set(random.permutation(normal)[: min(size, len(normal) - 1)])
    others = [each.name for each in study.samples if each.name not in training]
    return study.subset(training), study.subset(random.permutation(others)[:MOST_TESTED])


def trials(name, model, test, seed, scratch, faults=FAULTS):
    """Each held-out sample's results: its set, the fault, the markers to name, the result."""
    gated = {name_key(c.detector) for c in model.panel.gated_channels if c.stained}
    for number, each in enumerate(test.samples):
        matrix, manual = each.gating and each.gating.spillover, test.membership(each)
        group = PATIENTS if is_patient(each) else name
        yield group, "none", [], model.gate(each.sample, compensation=matrix)
        target = Target(
            each.sample,
            [at for at, c in enumerate(each.sample.channels) if name_key(c.detector) in gated],
            matrix,
            np.multiply if name in RAW else AMPLIFIERS.get(name, on_arcsinh(0, 1)),
            name in RAW,
            [manual.masks[path] for path in test.tree.leaves() if path in manual.masks],
        )
        for kind, (fault, (put_in, _)) in enumerate(FAULTS.items()):
            random = np.random.default_rng([*seed, number, kind])
            if fault not in faults or not (faulted := put_in(target, random)):
                continue
            sample, markers = faulted
            used = matrix if sample.spillover is each.sample.spillover else "acquisition"
            if fault in ("clog", "compensation"):
                write_fcs(path := scratch / f"{sample.name}.fcs", sample)
                sample = mudflow.read(path)
            yield group, fault, markers, model.gate(sample, compensation=used)


def row(name, fault, markers, result):
    reasons = result.review.reasons
    checks = {reason.check for reason in reasons}
    return {
        "set": name,
        "fault": fault,
        "flagged": bool(reasons),
        "technical": any(reason.kind == "technical" for reason in reasons),
        "dead or swapped": bool(checks & {"dead_channel", "swapped_channels"}),
        "unseen cells": "unseen_cloud" in checks,
        "right": any(
            reason.check == FAULTS[fault][1] and all(marker in reason.text for marker in markers)
            for reason in (reasons if fault in FAULTS else ())
        ),
        "checks": sorted(checks),
    }


def show(table):
    def share(flags):
        return f"{flags.sum()}/{len(flags)}"

    clean, faulted = table[table.fault == "none"], table[table.fault != "none"]
    columns = ["technical", "dead or swapped", "unseen cells", "flagged"]
    print("Untouched", clean.groupby("set", sort=False)[columns].agg(share), sep="\n")
    real = clean[~clean.set.isin(["demo", PATIENTS])]
    print(f"Of {len(real)} real samples:", *(f"{c} {real[c].mean():.1%};" for c in columns))
    print(clean.explode("checks").pivot_table("fault", "set", "checks", len, 0).to_string())
    for column in ("flagged", "technical", "right") if len(faulted) else ():
        by_set = faulted.pivot_table(column, "set", "fault", share, "-", sort=False, margins=True)
        print(
            f"\nWith a fault: {column}, {faulted[column].mean():.1%}", by_set.to_string(), sep="\n"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--seed", type=int, default=0, help="chooses the samples and the faults")
    parser.add_argument("--train-on", type=int, default=3, help="training samples in each model")
    parser.add_argument("--models", type=int, default=4, help="models for each set")
    parser.add_argument("--faults", nargs="*", default=FAULTS)
    asked, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in asked.sets:
            study = read(name, Path(folder))
            for number in range(asked.models):
                seed = [asked.seed, number, *name.encode()]
                training, test = split(study, asked.train_on, np.random.default_rng(seed))
                model = mudflow.train(training, check=False)
                found = trials(name, model, test, seed, Path(folder), asked.faults)
                rows += [row(*trial) for trial in found]
    show(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
