"""Labelling with our tree predictor and with scikit-learn, on the same trees and threads.

Each gets its events in the memory order that suits it. scikit-learn is timed both in one call and
on the same tiles and thread pool as ours, and the faster counts.
"""

import argparse

import numpy as np
import pandas as pd
from common import DATA, best_seconds, show_ratio
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from mudflow.classify.forest import TREES, Forest
from mudflow.classify.trees import Tree, TreeEnsemble
from mudflow.core.parallel import map_threads, thread_count, tiles


def compare(job, estimator, events):
    trees = getattr(estimator, "estimators_", [estimator])
    packed = [Tree.from_scikit_learn(tree).packed() for tree in trees]
    ensemble = TreeEnsemble.join(packed, events.shape[1], estimator.n_classes_)
    ours = ensemble.totals if len(trees) == 1 else Forest(ensemble).probabilities
    rows = [events[tile] for tile in tiles(len(events))]
    columns = [np.asfortranarray(piece) for piece in rows]
    np.testing.assert_allclose(ours(columns[0]), estimator.predict_proba(rows[0]), atol=1e-6)

    def label(probabilities, pieces):
        return best_seconds(lambda: map_threads(lambda piece: len(probabilities(piece)), pieces))

    theirs = best_seconds(lambda: estimator.predict_proba(events))
    estimator.n_jobs = 1
    theirs = min(theirs, label(estimator.predict_proba, rows))
    show_ratio(job, label(ours, columns), "scikit-learn", theirs, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--training-events", type=int, default=100_000)
    options = parser.parse_args()
    for name in ("hipc", "spleen"):
        files = sorted((DATA / "benchmark" / name).glob("*.parquet"))
        training = pd.concat(map(pd.read_parquet, files[::2]))
        training = training.sample(options.training_events, random_state=0)
        unseen = pd.concat(map(pd.read_parquet, files[1::2])).drop(columns="label")
        events = unseen.sample(options.events, replace=True, random_state=0).to_numpy(np.float32)
        labels = pd.factorize(training.pop("label"))[0]
        for method, estimator in {
            "cart": DecisionTreeClassifier(random_state=0),
            "forest": RandomForestClassifier(TREES, n_jobs=thread_count(), random_state=0),
        }.items():
            estimator.fit(training.to_numpy(np.float32), labels)
            job = f"{method}, {name}, {options.events:,} events, {thread_count()} threads"
            compare(job, estimator, np.ascontiguousarray(events))


if __name__ == "__main__":
    main()
