"""`auto` on public samples given simulated drift or a changed composition.

python benchmarks/auto_adaptation.py [SET ...]
"""

import sys

import numpy as np
from common import as_arrays, benchmark_set, mean_f1

from mudflow.classify.auto import Auto
from mudflow.classify.contract import SUMMARY_EVENTS, Settings, TrainingSet


def trained(tables):
    features, labels = as_arrays(tables)
    names, labels = np.unique(labels, return_inverse=True)
    samples = np.repeat(np.arange(len(tables), dtype=np.int32), [len(t) for t in tables])
    background = list(names).index("ungated") if "ungated" in names else None
    weights = np.ones(len(labels), np.float32)
    training = TrainingSet(
        features, labels.astype(np.int32), samples, weights, len(names), background
    )
    return Auto.fit(training, Settings()), names


def gate(auto, names, features, adapt=True):
    features = features.astype(np.float32)
    predictor = auto.adapted(features[:SUMMARY_EVENTS]) if adapt else auto
    return names[predictor.probabilities(features).argmax(axis=1)]


def drifted(auto, features, random, size, leak):
    """Per channel, an offset of about `size` population spreads and a gain of `size` x 20%."""
    width = features.shape[1]
    values = (features - auto.centre) * auto.gain
    values = values + values @ (random.normal(0, leak, (width, width)) * (1 - np.eye(width)))
    values = values * np.exp(random.normal(0, size / 5, width)) + random.normal(0, size, width)
    return values / auto.gain + auto.centre


def show_drift(auto, names, samples, random):
    for size, leak in ((0, 0), (0.25, 0), (0.5, 0), (1, 0), (0, 0.03)):
        moved = [(drifted(auto, x, random, size, leak), true) for x, true in samples]
        before, after = (
            mean_f1((true, gate(auto, names, x, adapt)) for x, true in moved)
            for adapt in (False, True)
        )
        print(f"  drift {size}, leak {leak}: F1 {before:.3f} unadapted, {after:.3f} adapted")


def show_composition(auto, names, features, true, random):
    for change in ("absent", "tenfold", "80%"):
        errors = []
        for name in names[[(true == name).sum() >= 50 for name in names]]:
            share = (true == name).mean()
            factor = {"absent": 0, "tenfold": 10, "80%": 4 * (1 - share) / share}[change]
            odds = np.where(true == name, factor, 1.0)
            drawn = random.choice(len(true), SUMMARY_EVENTS, p=odds / odds.sum())
            found = [gate(auto, names, features[drawn], adapt) for adapt in (False, True)]
            errors.append([abs((f == name).mean() - (true[drawn] == name).mean()) for f in found])
        mean, worst = 100 * np.mean(errors, axis=0), 100 * np.max(np.diff(errors))
        print(
            f"  {change}: frequency off by {mean[0]:.1f} points unadapted, {mean[1]:.1f} adapted;"
            f" adapting adds {worst:.1f} at worst"
        )


def main(sets):
    for name in sets:
        tables = benchmark_set(name)
        auto, names = trained([table for index, table in enumerate(tables) if index % 3 != 1])
        samples = [as_arrays([table]) for table in tables[1::3]]
        random = np.random.default_rng(7)
        print(name, flush=True)
        show_drift(auto, names, samples, random)
        show_composition(auto, names, *samples[0], random)


if __name__ == "__main__":
    main(sys.argv[1:] or ["hipc", "spleen", "covid", "spectral", "lst_simulated"])
