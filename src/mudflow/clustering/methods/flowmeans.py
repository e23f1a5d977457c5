"""flowMeans (Aghaeepour et al. 2011): too many k-means clusters, merged up to a change point.

`start` is the number of k-means clusters: by default the channels' modes, but at least 20 and
twice `clusters`, as a change point needs merges on each side. Unlike the original, merging goes on
while the nearest pair is no further apart than the halves of one flat population, channels are not
each scaled to their range, and a constant on each covariance replaces the added noise.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy import ndimage

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common
from mudflow.clustering.methods.counting import fit_line
from mudflow.clustering.methods.kmeans import centres_of, k_means, labelled, members
from mudflow.clustering.methods.scaling import unit_range
from mudflow.core.arrays import Floats, Integers
from mudflow.core.errors import InputError

MOST_EVENTS = 50_000
STARTS = 10
MOST_START = 200
FEWEST_START = 20
# The halves of a flat population are 12 apart in squared Mahalanobis distance.
ONE_POPULATION = 13.0
_JITTER_VARIANCE = 1e-4


class Settings(Common, frozen=True):
    start: Annotated[int, Meta(ge=2, le=MOST_START)] | None = None


def cluster(points: Floats, settings: Settings) -> Clusters:
    wanted = settings.clusters or 0
    if wanted > (most := settings.start or MOST_START):
        raise InputError(f"flowmeans cannot merge {most} clusters into {wanted}. Ask for fewer.")
    start = settings.start or min(max(_start(points), 2 * wanted), MOST_START)
    partitions, distances = merge_all(
        points, members(k_means(points, start, STARTS, settings.seed))
    )
    if wanted:
        return Clusters(labelled(partitions[max(len(partitions) - wanted, 0)]))
    merges = change_point(distances)
    while merges < len(distances) and distances[merges] < ONE_POPULATION + points.shape[1]:
        merges += 1
    groups = partitions[merges]
    note = (
        f"The number of clusters, {len(groups)}, was chosen where the distances turn upwards "
        f"as {len(partitions)} k-means clusters are merged."
    )
    return Clusters(labelled(groups), (note,))


def _start(points: Floats) -> int:
    modes = sum(map(count_modes, unit_range(points).T))
    supported = len(points) // (5 * points.shape[1])  # each cluster needs a covariance
    return max(min(max(modes, FEWEST_START), supported), 1)


def count_modes(unit: Floats) -> int:
    """The stretches of a channel's density that curve downwards beyond doubt."""
    counts = np.histogram(unit, 200, (0, 1))[0].astype(float)
    width = max(200 * float(unit.std()) * len(unit) ** (-1 / 9) / 2, 1.0)
    offsets = np.arange(-int(4 * width), int(4 * width) + 1) / width
    bend = (1 - offsets**2) * np.exp(-(offsets**2) / 2)
    curvature = ndimage.convolve1d(counts, bend, mode="constant")
    error = np.sqrt(ndimage.convolve1d(counts, bend**2, mode="constant"))
    return max(int(ndimage.label(curvature > 3 * error)[1]), 1)


def merge_all(points: Floats, groups: list[Integers]) -> tuple[list[list[Integers]], Floats]:
    """The clusters after 0, 1, 2... merges of the nearest pair, and each merge's distance."""
    jitter = _JITTER_VARIANCE * points.var(axis=0).mean() * np.eye(points.shape[1])

    def precision(events: Integers) -> Floats:
        return np.linalg.inv(np.cov(points[events].T, bias=True) + jitter)

    precisions, centres = [precision(events) for events in groups], list(centres_of(points, groups))
    partitions, distances = [groups], []
    while len(groups) > 1:
        gaps = np.array(centres)[:, None] - np.array(centres)
        # Averaged over a cluster's events, the distance is its centre's plus one per channel.
        apart = (gaps @ np.array(precisions) * gaps).sum(axis=2) + points.shape[1]
        np.fill_diagonal(apart, np.inf)
        i, j = sorted(divmod(int(apart.argmin()), len(groups)))
        distances.append(apart.min())
        groups = groups.copy()
        groups[i] = np.concatenate([groups[i], groups.pop(j)])
        del precisions[j], centres[j]
        precisions[i], centres[i] = precision(groups[i]), points[groups[i]].mean(axis=0)
        partitions.append(groups)
    return partitions, np.array(distances)


def change_point(distances: Floats) -> int:
    """How many merges to keep: the break at which two straight lines fit the distances best."""
    heights = np.append(distances, distances[-1:])

    def error(first: int, last: int) -> float:
        residuals, intercept = fit_line(heights, first, last)
        return float(residuals / np.hypot(1, intercept))

    breaks = range(2, len(heights) - 1)
    return min(breaks, key=lambda i: error(0, i) + error(i, len(heights)), default=0)
