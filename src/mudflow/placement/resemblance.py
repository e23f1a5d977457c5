"""Comparing a sample's cells with an example's, in all channels at once. Both are positions."""

from collections.abc import Callable

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.compiled import kernel
from mudflow.numerics.simd import (
    LANES,
    broadcast,
    load,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    subtract,
    where_positive,
)

# Enough to show a population of a few percent.
COMPARED_EVENTS = 1_500
# Farther off the plot than this, an event is simply far.
_FARTHEST = 4.0
# A match is as near as this share of an example's own events are to its others.
_MATCHED_IN_ITSELF = 0.9
# A cell of the example may stand for this many times as many events as a typical one does.
_CROWDED = 8
# A tube is thinned only if crowds hold this share of it. Fewer cannot outweigh its other cells.
_TAKEN_OVER = 0.5


def mean_gaps(example: Floats, sample: Floats) -> Floats:
    """The mean squared distance from an example's event to the sample's nearest, and back."""
    forth, back, _ = _nearest(example, sample)
    return np.array([forth.mean(), back.mean()])


def unmatched_shares(example: Floats, sample: Floats) -> tuple[float, float]:
    """The share of the example's events that have no match in the sample, and the reverse."""
    half, other_half = example[:, ::2], example[:, 1::2]
    reach = np.quantile(_nearest(half, other_half)[1], _MATCHED_IN_ITSELF)
    forth, back, _ = _nearest(half, sample)
    return float(np.mean(forth > reach)), float(np.mean(back > reach))


def uncrowded(example: Floats, sample: Callable[[slice], Floats]) -> Mask | None:
    """The events to keep of a tube that one kind of cell has taken over. None for any other.

    Each event goes to the example's nearest, and a crowd at one is cut down: nearest-neighbour
    importance weighting. Blasts then count for little, and the normal cells place the gates.
    `sample` gives the positions of some of its events.
    """
    owners = _nearest(example, sample(slice(COMPARED_EVENTS)))[2]
    sizes = np.bincount(owners, minlength=example.shape[1])
    if sizes[sizes > _CROWDED * max(sizes.mean(), 1)].sum() <= _TAKEN_OVER * len(owners):
        return None
    owners = _nearest(example, sample(slice(None)))[2]
    sizes = np.bincount(owners, minlength=example.shape[1])
    order = np.argsort(owners, kind="stable")
    kept = np.empty(len(owners), bool)
    ranks = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners[order]]
    kept[order] = ranks < _CROWDED * max(np.median(sizes), 1)
    return kept


def _nearest(example: Floats, sample: Floats) -> tuple[Floats, Floats, Integers]:
    """Each side's squared distances to the other, and the example's nearest to each event."""
    count = sample.shape[1]
    ours = np.ascontiguousarray(example.clip(-_FARTHEST, _FARTHEST).T, np.float32)
    # Spare places lie so far off that they are nobody's nearest.
    theirs = np.full((len(sample), count + -count % (2 * LANES)), _FARTHEST**4, np.float32)
    theirs[:, :count] = sample.clip(-_FARTHEST, _FARTHEST)
    forth = np.full((len(ours), LANES), np.inf, np.float32)
    back, owners = np.empty((2, theirs.shape[1]), np.float32)
    _search(ours.ravel(), theirs.ravel(), len(sample), forth.ravel(), back, owners)
    return forth.min(axis=1), back[:count], owners[:count].astype(np.int32)


@kernel
def _search(
    ours: Floats, theirs: Floats, axes: int, forth: Floats, back: Floats, owners: Floats
) -> None:
    """All arrays are flat. Each of `forth` is still to be taken across its lanes."""
    for start in range(0, len(back), 2 * LANES):
        first_least = second_least = splat(np.inf)
        first_owner = second_owner = splat(0.0)
        for event in range(len(forth) // LANES):
            first = second = splat(0.0)
            for axis in range(axes):
                own, at = broadcast(ours, event * axes + axis), axis * len(back) + start
                gap = subtract(load(theirs, at), own)
                first = multiply_add(gap, gap, first)
                gap = subtract(load(theirs, at + LANES), own)
                second = multiply_add(gap, gap, second)
            store(forth, event * LANES, minimum(load(forth, event * LANES), minimum(first, second)))
            # Events' numbers only rise, so the largest is that of the latest improvement.
            number = splat(event)
            first_owner = maximum(first_owner, where_positive(subtract(first_least, first), number))
            second_owner = maximum(
                second_owner, where_positive(subtract(second_least, second), number)
            )
            first_least, second_least = minimum(first_least, first), minimum(second_least, second)
        store(back, start, first_least)
        store(back, start + LANES, second_least)
        store(owners, start, first_owner)
        store(owners, start + LANES, second_owner)
