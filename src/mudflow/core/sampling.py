"""Choosing a bounded number of events."""

from collections.abc import Sequence

import numpy as np

from mudflow.core.arrays import Array, Floats, Integers


def random_events(count: int, most: int, seed: int = 0) -> Integers:
    """Up to `most` of `count` events, in rising order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def spaced(values: Array, most: int) -> Array:
    """At most `most` evenly spaced rows."""
    return values[:: max(1, -(-len(values) // most))]


def ceiling_for(sizes: Integers, most: float) -> float:
    """The size to cut the largest groups down to, so that `most` remain of them all."""
    if sizes.sum() <= most:
        return np.inf
    ordered = np.sort(sizes)
    smaller = np.cumsum(ordered) - ordered
    return float(((most - smaller) / np.arange(len(sizes), 0, -1)).max())


def kept_shares(sizes: Integers, most: float) -> Floats:
    """The share of each group that stays, when a budget of `most` is shared by max-min fairness."""
    return np.asarray(np.minimum(1, ceiling_for(sizes, most) / np.maximum(sizes, 1)))


def even_shares(counts: Sequence[int], most: int) -> list[int]:
    """Equal shares of `most`, except that what a small sample cannot fill goes to the others."""
    shares = [0] * len(counts)
    for done, at in enumerate(np.argsort(counts, kind="stable").tolist()):
        shares[at] = min(counts[at], most // (len(counts) - done))
        most -= shares[at]
    return shares
