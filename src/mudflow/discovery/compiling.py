"""Compiling a discovery's kernels before its samples are ready."""

import numpy as np

from mudflow.classify.contract import TrainingSet


def compile_kernels() -> None:
    """In the order in which a discovery uses them."""
    from mudflow.classify.network_training import Recipe, train_network
    from mudflow.numerics.merging import split
    from mudflow.numerics.neighbours import EXACT_EVENTS
    from mudflow.numerics.umap import embed

    points = np.random.default_rng(0).random((EXACT_EVENTS + 1, 3), np.float32)
    sides = (points[:, 0] > 0.5).astype(np.int32)
    both = TrainingSet(points, sides, sides, np.ones(len(points), np.float32), 2)
    train_network(both, Recipe(steps=1), 0).probabilities(points)
    split(points, 1.0, 0)
    embed(points, sides, epochs=1)
