"""k-means as FLOCK, flowMeans and SamSPECTRAL use it."""

import numpy as np
from sklearn.cluster import KMeans

from mudflow.core.arrays import Floats, Integers


def k_means(points: Floats, count: int, starts: int, seed: int) -> Integers:
    """Labels from 0 without gaps. There are fewer than `count` if fewer points differ."""
    # Rounding makes one of the points that k-means cannot tell apart.
    count = min(count, len(np.unique(points.round(3), axis=0)))
    fitted = KMeans(count, n_init=starts, max_iter=50, random_state=seed).fit(points)
    return np.unique(fitted.labels_, return_inverse=True)[1]


def members(labels: Integers) -> list[Integers]:
    """The events of each cluster that has any."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def labelled(groups: list[Integers]) -> Integers:
    """The inverse of `members`."""
    labels = np.empty(sum(map(len, groups)), np.int32)
    for number, events in enumerate(groups):
        labels[events] = number
    return labels


def centres_of(points: Floats, groups: list[Integers]) -> Floats:
    return np.array([points[events].mean(axis=0, dtype=float) for events in groups])
