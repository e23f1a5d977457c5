"""Simulated tables of well-known Gaussian populations, for the tests of discovery."""

import numpy as np
import pandas as pd

import mudflow

MARKERS = ("CD3", "CD19", "CD14", "CD56", "CD4", "CD25")
BRIGHT = {
    "T": ("CD3", "CD4"),
    "B": ("CD19",),
    "Mono": ("CD14",),
    "NK": ("CD56",),
    "Treg": ("CD3", "CD4", "CD25"),
    "NKT": ("CD3", "CD56"),
    "dead": ("CD3", "Zombie"),
    "ungated": (),
}


def table(seed, *, markers=MARKERS, **sizes):
    """Shuffled events with a `label`. A marker is 4 where a population has it, and otherwise 1."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(list(sizes), list(sizes.values())))
    centres = {name: [1 + 3 * (marker in BRIGHT[name]) for marker in markers] for name in sizes}
    values = np.array([centres[label] for label in labels], np.float32).reshape(-1, len(markers))
    values += random.normal(0, 0.3, values.shape).astype(np.float32)
    return pd.DataFrame(values, columns=list(markers)).assign(label=labels)


def unlabelled(events):
    return events.drop(columns="label")


def trained(folder, *tables, method="lda", **options):
    folder.mkdir(exist_ok=True)
    for number, events in enumerate(tables):
        events.to_parquet(folder / f"training{number}.parquet")
    study = mudflow.read_study(folder, label_column="label", scale="none", **options)
    return mudflow.train(study, method, check=False)


def f1(truth, found):
    truth, found = np.asarray(truth), np.asarray(found)
    return 2 * (truth & found).sum() / (truth.sum() + found.sum())
