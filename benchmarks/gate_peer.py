"""What `mudflow gate --no-report` writes, from FlowKit and scikit-learn. See gate_command.py."""

import hashlib
import json
import pickle
import sys
from pathlib import Path

import flowkit
import numpy as np
import pandas as pd


def read(path, channels):
    sample = flowkit.Sample(str(path))
    sample.apply_compensation(sample.metadata["spillover"])
    compensated = sample.get_events(source="comp")
    names = sample.pnn_labels
    features = compensated[:, [names.index(name) for name in channels]]
    stained = [names.index(name) in sample.fluoro_indices for name in channels]
    logicle = flowkit.transforms.LogicleTransform(262144, 0.8, 4.5, 0)
    features[:, stained] = logicle.apply(features[:, stained])
    return features, pd.DataFrame(compensated, columns=names).iloc[:, sample.fluoro_indices]


def main(model_path, path, folder):
    """One network predicts the combination of populations that each event is in."""
    channels, network, names, memberships, deepest = pickle.loads(model_path.read_bytes())
    features, stains = read(path, channels)
    chances = network.predict_proba(features.astype(np.float32))
    best = chances.argmax(axis=1)
    flags = pd.DataFrame(memberships[best], columns=names)
    (folder / "events").mkdir(parents=True, exist_ok=True)
    population = pd.Categorical(deepest)[best]
    events = flags.assign(population=population, confidence=chances.max(axis=1))
    events.to_parquet(folder / "events" / f"{path.stem}.parquet")
    counts, values, rows = flags.sum(), stains.to_numpy(), []
    for name in names:
        parent, count = name.rpartition("/")[0], counts[name]
        shares = 100 * count / counts.get(parent, len(flags)), 100 * count / len(flags)
        medians = np.median(values[flags[name].to_numpy()], axis=0) if count else []
        rows.append([path.stem, name, parent, count, *shares, *medians])
    pd.DataFrame(rows).to_csv(folder / "statistics.csv")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    (folder / "run.json").write_text(json.dumps({"sha256": digest}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
