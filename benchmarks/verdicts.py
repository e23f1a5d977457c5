"""How often the verdict is right: `python benchmarks/verdicts.py [--method M] [SET ...]`.

Every sample is held out once. It is gated as it is, and then once with each fault.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA
from studies import three_folds
from verdict_faults import FAULTS, Target

import mudflow
from mudflow.classify import DEFAULT_METHOD
from mudflow.core.channels import name_key
from mudflow.evaluation.folds import some_events
from mudflow.formats.fcs_write import write_fcs
from mudflow.model.scores import compare
from mudflow.simulate import write_demo_study

RAW = ("demo", "studies/covid", "studies/spectral", "studies/mouse")
SCALED = ("spleen", "covid", "spectral", "gvhd", "lst_simulated", "himc", "maxpar", "nilsson")
# Their folds mix the sites, so that no held-out sample comes from a site shift.
MIXED_SITES = ("hipc", "multicenter")


def on_arcsinh(zero, unit):
    return lambda values, gain: zero + unit * np.arcsinh(gain * np.sinh((values - zero) / unit))


# The ready-scaled sets do not state their scales. These are assumed: 4 decades of logarithm over
# 1024 channels, 4.5 decades of a biexponential over 4096 or 8192, and otherwise a plain arcsinh.
AMPLIFIERS = {
    "gvhd": lambda values, gain: np.clip(values + (values > 0) * 256 * np.log10(gain), 0, 1023),
    "hipc": on_arcsinh(1000, 395),
    "lst_simulated": on_arcsinh(2300, 790),
}


def splits(name, scratch):
    """Pairs of a training study and a held-out one."""
    if name == "demo":
        demo = write_demo_study(scratch / "demo", new_donors=20)
        return [(mudflow.read_study(demo.workspace), mudflow.read_study(demo.truth_workspace))]
    if name in RAW:
        study = mudflow.read_study(DATA / name)
    else:
        study = mudflow.read_study(DATA / "benchmark" / name, label_column="label")
    if name == "lst_simulated":
        # A lymphoma tube is no untouched sample: it should be flagged.
        study = study.subset(each.name for each in study.samples if each.name.endswith("HD"))
    if len(study.samples) > 1:
        return list(three_folds(study))
    (only,) = study.samples
    parts = np.random.default_rng(0).permutation(only.sample.event_count) % 3
    return [
        tuple(
            replace(study, samples=(some_events(only, np.flatnonzero(events)),))
            for events in (parts != part, parts == part)
        )
        for part in range(3)
    ]


def trials(name, model, test, seed, scratch, faults=FAULTS):
    """Each held-out sample's results: the fault, the markers to name, the result, the true F1."""
    gated = {name_key(c.detector) for c in model.panel.gated_channels if c.stained}
    for number, each in enumerate(test.samples):
        matrix, manual = each.gating and each.gating.spillover, test.membership(each)
        result = model.gate(each.sample, compensation=matrix)
        yield "none", [], result, np.mean([s.f1 for s in compare(manual, result) if s.scored])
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
            yield fault, markers, model.gate(sample, compensation=used), np.nan


def row(name, fault, markers, result, f1):
    reasons = result.review.reasons
    right = [
        reason
        for reason in reasons
        if fault in FAULTS and reason.check == FAULTS[fault][1]
        if all(marker in reason.text for marker in markers)
    ]
    return {
        "set": name,
        "fault": fault,
        "review": bool(reasons),
        "technical": any(reason.kind == "technical" for reason in reasons),
        "right": bool(right),
        "alone": bool(right) and len(reasons) == 1,
        "f1": f1,
    }


def show(table):
    def share(flags):
        return f"{flags.sum()}/{len(flags)}"

    clean, faulted = table[table.fault == "none"], table[table.fault != "none"]
    by_set = faulted.pivot_table("right", "set", "fault", share, "-", sort=False)
    by_set.insert(0, "pass", (~clean.review).groupby(clean.set).agg(share))
    by_set.insert(0, "no technical", (~clean.technical).groupby(clean.set).agg(share))
    print(by_set.to_string())
    print(f"\nUntouched, no technical reason: {1 - clean.technical.mean():.1%} (target 90%)")
    print(f"Untouched, pass: {1 - clean.review.mean():.1%} of {len(clean)} (target 80%)")
    print("Faulted: flagged, with the right reason (target 95%), and with that reason alone")
    for fault, rows in [*faulted.groupby("fault", sort=False), ("all", faulted)]:
        shares = "  ".join(f"{rows[column].mean():6.1%}" for column in ("review", "right", "alone"))
        print(f"  {fault:13} {shares}  of {len(rows)}")
    for among, ranks in (("its set", clean.groupby("set").f1), ("all sets", clean.f1)):
        sizes = clean.groupby("set").f1.transform("size") if among == "its set" else len(clean)
        worst = ranks.rank(method="first") <= np.round(sizes / 10)
        print(
            f"Flagged in the worst tenth of {among} by F1: {share(clean.review[worst])}, others "
            f"{share(clean.review[~worst])} (target: twice as often)"
        )


def show_lymphomas(fit):
    study = mudflow.read_study(DATA / "benchmark" / "lst_simulated", label_column="label")
    healthy = study.subset(each.name for each in study.samples if each.name.endswith("HD"))
    model = fit(healthy)
    print("\nSimulated lymphoma tubes, by a model of the healthy tubes (target: all flagged)")
    for each in study.samples:
        if not each.name.endswith("HD"):
            review = model.gate(each.sample).review
            print(
                f"  {each.name}: {review.verdict}", *(r.text for r in review.reasons), sep="\n    "
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*RAW, *SCALED, *MIXED_SITES])
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("--seed", type=int, default=0, help="chooses the faults")
    parser.add_argument("--train-on", type=int, help="use only so many training samples")
    asked = parser.parse_args()

    def fit(study):
        study = replace(study, samples=study.samples[: asked.train_on])
        return mudflow.train(study, asked.method, check=False)

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in asked.sets:
            for fold, (training, test) in enumerate(splits(name, Path(folder))):
                seed = [asked.seed, fold, *name.encode()]
                found = trials(name, fit(training), test, seed, Path(folder))
                rows += [row(name, *trial) for trial in found]
    show(pd.DataFrame(rows))
    if "lst_simulated" in asked.sets:
        show_lymphomas(fit)


if __name__ == "__main__":
    main()
