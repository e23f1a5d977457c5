"""Kappa and lambda on the simulated lymphoid tubes of optimalFlowData, and the assay's flags.

    python benchmarks/lymphoid_tube.py [--method M] [--seed N] [--own]

Three of the healthy tubes have two pairs of columns swapped, so everything is measured twice: as
distributed, and with those columns put back. `--own` adds mudflow's own simulated patients.
"""

import argparse
import tempfile
from collections import defaultdict

import numpy as np
import pandas as pd
from common import DATA

import mudflow
from mudflow.assay import load_assay
from mudflow.classify import DEFAULT_METHOD
from mudflow.simulate.lst import simulate_lst, write_lst_study
from mudflow.simulate.lst_panel import CLONES

CHAINS = ("Kappa B cell", "Lambda B cell")
SWAPPED = {"Kappa+CD56": "CD5", "CD5": "Kappa+CD56", "CD38": "CD20+CD4", "CD20+CD4": "CD38"}
FEWEST_SCORED_EVENTS = 10
TARGET = 0.93
LST = load_assay("lst")


def restored(tube):
    """CD4 T cells carry CD5, and neither kappa nor CD56."""
    helpers = tube[tube.label == "CD4+ T cell"]
    swapped = helpers["Kappa+CD56"].median() > helpers["CD5"].median()
    return tube.rename(columns=SWAPPED)[tube.columns] if swapped else tube


def folds(tubes, options):
    """Three folds of whole tubes: a model, and the names that it has not seen."""
    for fold in range(3):
        held_out = list(tubes)[fold::3]
        training = [tube for name, tube in tubes.items() if name not in held_out]
        study = mudflow.read_study(training, label_column="label", scale="none")
        yield mudflow.train(study, options.method, seed=options.seed, check=False), held_out


def add_f1(scores, truth, found):
    if max(truth.sum(), found.sum()) >= FEWEST_SCORED_EVENTS:
        scores.append(2 * (truth & found).sum() / (truth.sum() + found.sum()))


def accuracy(tubes, options):
    scores = defaultdict(list)
    for model, held_out in folds(tubes, options):
        for name in held_out:
            plain = model.gate(tubes[name].drop(columns="label"))
            for step, result in (("model", plain), ("assay", LST.apply(plain)[0])):
                for chain in CHAINS:
                    truth = (tubes[name].label == chain).to_numpy()
                    add_f1(scores[chain, step], truth, result.mask(chain))
    for chain in CHAINS:
        alone, assayed = (np.mean(scores[chain, step]) for step in ("model", "assay"))
        verdict = "met" if assayed >= TARGET else "MISSED"
        print(f"  {chain} F1: model {alone:.3f}, with the assay {assayed:.3f} ({verdict})")


def flags(tubes, options):
    """Healthy tubes are held out in turn. A lymphoma counts if all three models flag it."""
    healthy = {name: tube for name, tube in tubes.items() if name.endswith("_HD")}
    patients = [name for name in tubes if name not in healthy]
    flagged = defaultdict(lambda: defaultdict(list))
    for model, held_out in folds(healthy, options):
        for name in (*held_out, *patients):
            result, outcome = LST.apply(model.gate(tubes[name].drop(columns="label")))
            biology = [reason for reason in outcome.reasons if reason.kind == "biology"]
            flagged["the assay's biology flags"][name].append(bool(biology))
            flagged["any reason of the assay"][name].append(bool(outcome.reasons))
            flagged["the whole verdict"][name].append(bool(outcome.reasons + result.review.reasons))
    for what, by_tube in flagged.items():
        caught = sum(all(by_tube[name]) for name in patients)
        false = [name for name in healthy if any(by_tube[name])]
        print(
            f"  {what}: {caught} of {len(patients)} lymphomas, "
            f"{len(false)} of {len(healthy)} healthy {' '.join(false)}"
        )


def own_simulation(options, donors=20):
    with tempfile.TemporaryDirectory() as folder:
        study = mudflow.read_study(write_lst_study(folder, seed=options.seed).workspace)
        model = mudflow.train(study, options.method, seed=options.seed, check=False)
    for clone in (None, *CLONES):
        flagged, normal, scores = 0, 0, defaultdict(list)
        for donor in range(100, 100 + donors):
            tube = simulate_lst(donor, clone, seed=options.seed)
            plain = model.gate(tube.sample)
            assayed, outcome = LST.apply(plain)
            flagged += any(cloud.flagged for cloud in outcome.clouds)
            normal += outcome.measure("Kappa:lambda").status == "within range"
            for chain in ("kappa", "lambda"):
                add_f1(scores[chain, "model"], tube.of_type(chain), plain.mask(chain))
                add_f1(scores[chain, "assay"], tube.of_type(chain), assayed.mask(chain))
        f1 = ", ".join(f"{' '.join(key)} {np.mean(each):.3f}" for key, each in scores.items())
        print(f"  {clone or 'healthy'}: of {donors}, {flagged} flagged, {normal} in range. F1 {f1}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--own", action="store_true")
    options = parser.parse_args()
    files = sorted((DATA / "benchmark" / "lst_simulated").glob("*.parquet"))
    if not files:
        raise SystemExit(f"The lst_simulated tubes are not in {DATA / 'benchmark'}.")
    given = {file.stem: pd.read_parquet(file) for file in files}
    put_back = {name: restored(tube) for name, tube in given.items()}
    for title, tubes in (("as distributed", given), ("swapped columns put back", put_back)):
        print(f"Simulated tubes, {title} ({options.method}):")
        accuracy(tubes, options)
        flags(tubes, options)
    if options.own:
        print("mudflow's own simulated tubes:")
        own_simulation(options)


if __name__ == "__main__":
    main()
