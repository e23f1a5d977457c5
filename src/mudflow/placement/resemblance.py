"""Comparing a sample's cells with an example's, in all channels at once. Both are positions."""

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.compiled import fast_kernel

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


def uncrowded(example: Floats, sample: Floats) -> Mask | None:
    """The events to keep of a tube that one kind of cell has taken over. None for any other.

    Each event goes to the example's nearest, and a crowd at one is cut down: nearest-neighbour
    importance weighting. Blasts then count for little, and the normal cells place the gates.
    """
    owners = _nearest(example, sample[:, :COMPARED_EVENTS])[2]
    sizes = np.bincount(owners, minlength=example.shape[1])
    if sizes[sizes > _CROWDED * max(sizes.mean(), 1)].sum() <= _TAKEN_OVER * len(owners):
        return None
    owners = _nearest(example, sample)[2]
    sizes = np.bincount(owners, minlength=example.shape[1])
    order = np.argsort(owners, kind="stable")
    kept = np.empty(len(owners), bool)
    ranks = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners[order]]
    kept[order] = ranks < _CROWDED * max(np.median(sizes), 1)
    return kept


def _nearest(example: Floats, sample: Floats) -> tuple[Floats, Floats, Integers]:
    """Each side's squared distances to the other, and the example's nearest to each event."""
    ours, theirs = (
        np.ascontiguousarray(np.clip(each, -_FARTHEST, _FARTHEST), np.float32)
        for each in (example, sample)
    )
    forth, back = (np.full(each.shape[1], 1e9, np.float32) for each in (ours, theirs))
    owners = np.zeros(len(back), np.int32)
    _search(ours, theirs, np.empty_like(back), forth, back, owners)
    return forth, back, owners


@fast_kernel
def _search(
    ours: Floats, theirs: Floats, squares: Floats, forth: Floats, back: Floats, owners: Integers
) -> None:
    for event in range(len(forth)):
        for i in range(len(back)):
            squares[i] = 0
        for axis in range(len(ours)):
            own, others = ours[axis, event], theirs[axis]
            for i in range(len(back)):
                squares[i] += (others[i] - own) * (others[i] - own)
        for i in range(len(back)):
            owners[i] = event if squares[i] < back[i] else owners[i]
            back[i] = min(back[i], squares[i])
        # Squares sort as their bits do, and a minimum of integers vectorises.
        bits, least = squares.view(np.int32), np.int32(2**31 - 1)
        for i in range(len(back)):
            least = min(least, bits[i])
        forth.view(np.int32)[event] = least
