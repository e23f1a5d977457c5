"""Choosing the number of clusters."""

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask

MOST_CLUSTERS = 40
_EVENTS = 30_000
_BINS = 4  # between the two sides' centres
_DEPTH = 0.5
_STANDARD_ERRORS = 3.0


def count_clusters(points: Floats, leaves: Integers, cuts: list[Integers]) -> tuple[int, str]:
    """The fewest clusters that make every split of the tree that runs through a density valley.

    `leaves` gives each event's leaf. `cuts[k - 1]` puts the leaves into `k` nested clusters.
    Also returns a note for the user.
    """
    step = -(-len(points) // _EVENTS)
    points, leaves = points[::step], leaves[::step]
    count = len(cuts)
    while count > 1:
        coarse, fine = cuts[count - 2], cuts[count - 1]
        parents = np.zeros(fine.max() + 1, int)
        parents[fine] = coarse
        sides = np.flatnonzero(parents == np.bincount(parents).argmax())
        if len(sides) == 2 and _has_valley(points, *((fine == side)[leaves] for side in sides)):
            break
        count -= 1
    return count, (
        f"The number of clusters, {count}, was chosen as the fewest that part all the groups "
        f"with a valley in density between them, up to {MOST_CLUSTERS}."
    )


def _has_valley(points: Floats, one: Mask, other: Mask) -> bool:
    """Whether the events thin out somewhere along the line between two groups' centres."""
    if not one.any() or not other.any():
        return False
    offsets = points - points[one].mean(axis=0)
    axis = offsets[other].mean(axis=0)
    if not (length := np.linalg.norm(axis)):
        return False
    along = offsets @ (axis / length)
    aside = np.einsum("ec,ec->e", offsets, offsets) - along**2
    # Other groups' events count too where they are near the line, as they may fill the gap.
    near = one | other | (aside <= np.median(aside[one | other]))
    counts = np.histogram(along[near] / length, _BINS + 1, (-0.5 / _BINS, 1 + 0.5 / _BINS))[0]
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    certain = peaks - counts > _STANDARD_ERRORS * np.sqrt(peaks + counts)
    return bool((certain & (counts < _DEPTH * peaks)).any())


def fit_line(heights: Floats, first: int, last: int) -> tuple[float, float]:
    """The sum of absolute residuals and the intercept, for a stretch of heights at 1, 2, 3..."""
    steps = np.arange(first, last) + 1
    slope, intercept = np.polyfit(steps, heights[first:last], 1)
    return np.abs(heights[first:last] - intercept - slope * steps).sum(), intercept
