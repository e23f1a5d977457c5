"""`auto` from labels on held-out public samples, with one part at a time left out of labelling.

python benchmarks/auto_ablation.py [TASK ...]
"""

import sys
from dataclasses import replace

import numpy as np
from auto_adaptation import gate, trained
from common import DATA, as_arrays, benchmark_set, mean_f1

from mudflow.classify.auto.drift import DriftReference
from mudflow.classify.auto.fitting import standardised
from mudflow.classify.auto.placed_tree import PlacedTree
from mudflow.classify.contract import SUMMARY_EVENTS
from mudflow.numerics.registration import GainOffset

TASKS = "hipc", "hipc@site", "multicenter@site", "gvhd", "lst_simulated", "spectral"


class NoDrift(DriftReference):
    def drift(self, events, classify):
        return GainOffset.none(len(events))


def ablated(auto, names, tables):
    """The tree and the fixed network stand in for each other, and for the aligned network."""
    tree = auto.tree or PlacedTree.fit(
        [
            (standardised(features, auto.centre, auto.gain), names.searchsorted(labels))
            for features, labels in (as_arrays([t.head(SUMMARY_EVENTS)]) for t in tables)
        ],
        len(names),
    )

    def without(**changes):
        return replace(auto, tree=tree, policy=auto.policy._replace(**changes))

    return {
        "whole": auto,
        "tree": without(placed_share=0),
        "fixed network": without(placed_share=1 - auto.policy.aligned_share),
        "aligned network": without(aligned_share=0, placed_share=1.0 * bool(auto.tree)),
        "mixture prior": without(prior_weight=0),
        "drift": replace(auto, reference=NoDrift(**vars(auto.reference))),
    }


def folds(task):
    """Each sample's fold: its place modulo three, or with `@site` its centre."""
    name, _, by_site = task.partition("@")
    files = sorted((DATA / "benchmark" / name).glob("*.parquet"))
    if not by_site:
        return np.arange(len(files)) % 3
    if name == "multicenter":
        return np.arange(len(files)) // 8
    return np.array([f.name.startswith("Yale") + 2 * f.name.startswith("Stanford") for f in files])


def show(task, held_out):
    """`held_out` has each sample's ablated models, class names, features and labels."""
    pairs, confidences, rights = {}, [], []
    for models, names, features, true in held_out:
        auto = models["whole"]
        for part, rest in models.items():
            pairs.setdefault(part, []).append((true, gate(rest, names, features)))
        pairs.setdefault("adapting", []).append((true, gate(auto, names, features, adapt=False)))
        probabilities = auto.adapted(features[:SUMMARY_EVENTS]).probabilities(features)
        confidences.append(probabilities.max(axis=1))
        rights.append(names[probabilities.argmax(axis=1)] == true)
    confidence, right = np.concatenate(confidences), np.concatenate(rights)
    gaps = np.bincount(np.minimum(confidence * 15, 14).astype(int), confidence - right)
    scores = ", ".join(f"{part} {mean_f1(each):.3f}" for part, each in pairs.items())
    print(f"{task}: {scores}; calibration error {np.abs(gaps).sum() / len(right):.3f}", flush=True)


def main(tasks):
    for task in tasks:
        tables, fold, held_out = benchmark_set(task.partition("@")[0]), folds(task), []
        for number in np.unique(fold):
            known = [tables[at] for at in np.flatnonzero(fold != number)]
            auto, names = trained(known)
            print(f"  {auto.policy}", flush=True)
            models = ablated(auto, names, known)
            held_out += [
                (models, names, *as_arrays([tables[at]])) for at in np.flatnonzero(fold == number)
            ]
        show(task, held_out)


if __name__ == "__main__":
    main(sys.argv[1:] or TASKS)
