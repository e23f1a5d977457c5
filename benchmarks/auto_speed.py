"""`auto` beside XGBoost and scikit-learn's CART.

python benchmarks/auto_speed.py [boost] [cohort]

mudflow's times run from tables in memory to a model, and from a table to labels, through the
Python API. The peers start from ready arrays.
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from common import as_arrays, benchmark_set, best_seconds, show_ratio

import mudflow


def timed(work):
    start = time.perf_counter()
    outcome = work()
    return time.perf_counter() - start, outcome


def train(tables, check=False):
    return mudflow.train(
        mudflow.read_study(tables, label_column="label", scale="none"), check=check
    )


def boost():
    for name in ("hipc", "spleen"):
        against_xgboost(name)


def against_xgboost(name):
    from xgboost import XGBClassifier

    first = benchmark_set(name)[:2]
    train(first).gate(first[0])
    tables = benchmark_set(name)
    training = [table for at, table in enumerate(tables) if at % 3]
    features, labels = as_arrays(training)
    peer = XGBClassifier(n_estimators=200, max_depth=7, learning_rate=0.1)
    codes = np.unique(labels, return_inverse=True)[1]
    theirs, _ = timed(lambda: peer.fit(features, codes))
    ours, model = timed(lambda: train(training))
    show_ratio(f"train on {name}", ours, "XGBoost", theirs, 2)
    print(f"  with the held-out check: {timed(lambda: train(training, True))[0]:.1f} s")
    events = np.resize(as_arrays(tables[:1])[0], (1_000_000, features.shape[1]))
    sample = mudflow.read(pd.DataFrame(events, columns=tables[0].columns[:-1]))
    ours = best_seconds(lambda: model.gate(sample), 2)
    show_ratio(f"label 1M, {name}", ours, "XGBoost", timed(lambda: peer.predict(events))[0], 2)


def cohort(samples=137, events=100_000):
    """Rothwell's size. Each simulated tube is resampled from one of lst_simulated, with noise."""
    from sklearn.tree import DecisionTreeClassifier

    random, originals, tables = np.random.default_rng(0), benchmark_set("lst_simulated"), []
    for number in range(samples):
        values, labels = as_arrays([originals[number % len(originals)]])
        rows, spread = random.integers(len(values), size=events), values.std(axis=0)
        noise = random.normal(0, 0.05, (events, len(spread))) + random.normal(0, 0.03, len(spread))
        table = pd.DataFrame(values[rows] + noise * spread, columns=originals[0].columns[:-1])
        tables.append(table.astype(np.float32).assign(label=pd.Categorical(labels)[rows]))
    train(originals[:2])
    ours, _ = timed(lambda: train(tables))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"auto: {ours:.1f} s, peak memory {peak:.2f} GB with the tables", flush=True)
    features = np.concatenate([table.iloc[:, :-1].to_numpy() for table in tables])
    codes = pd.api.types.union_categoricals([table.label for table in tables]).codes
    theirs, _ = timed(lambda: DecisionTreeClassifier(random_state=0).fit(features, codes))
    show_ratio(f"train on {samples} x {events:,} events", ours, "CART", theirs, 10)


if __name__ == "__main__":
    for job in sys.argv[1:] or ["boost", "cohort"]:
        {"boost": boost, "cohort": cohort}[job]()
