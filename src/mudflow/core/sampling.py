"""Choosing a bounded number of events."""

import numpy as np

from mudflow.core.arrays import Array, Integers


def random_events(count: int, most: int, seed: int = 0) -> Integers:
    """Up to `most` of `count` events, in rising order."""
    return np.sort(np.random.default_rng(seed).choice(count, min(count, most), replace=False))


def spaced(values: Array, most: int) -> Array:
    """At most `most` evenly spaced rows."""
    return values[:: max(1, -(-len(values) // most))]
