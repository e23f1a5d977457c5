"""Small simulated training sets."""

import numpy as np

from mudflow.classify.contract import TrainingSet


def training_set(features, labels, weights=None, samples=3):
    count = len(labels)
    return TrainingSet(
        np.asarray(features, np.float32),
        np.asarray(labels, np.int32),
        (np.arange(count) * samples // count).astype(np.int32),
        np.ones(count, np.float32) if weights is None else np.asarray(weights, np.float32),
        int(np.max(labels)) + 1,
    )


def clouds(count=900, classes=3, distance=6.0, seed=0, samples=3):
    """Unit Gaussians in four channels, each class bright in one of them."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count)
    features = random.normal(size=(count, 4)) + distance * np.eye(4)[labels]
    return training_set(features, labels, samples=samples)
