"""How far a sample's neighbourhoods lie from the nearest training events.

A single event is too noisy to call new, so the mean of a few dozen neighbours is judged instead:
two steps of mean shift over nearest neighbours.
Points are whole numbers, which every BLAS multiplies exactly, whatever its threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.quality.space import Signal

STEPS_PER_WIDTH = 4
NEIGHBOURS = 20
_SEEDS = 96
_TRAINING_NEIGHBOURS = 4
_MIDDLE_LEVEL = 3


@dataclass(frozen=True)
class Neighbourhoods:
    """`centres` is `(neighbourhoods, signals)`. `nearest` is each event's centre."""

    centres: Floats
    nearest: Integers

    @classmethod
    def of(cls, points: Floats, oddness: Floats) -> "Neighbourhoods":
        """Neighbourhoods of events taken at random, and of the oddest."""
        odd = np.sort(np.argsort(-oddness, kind="stable")[: max(len(points) // 12, 1)])
        seeds = np.concatenate([np.arange(len(points))[:_SEEDS], odd[:: -(-len(odd) // _SEEDS)]])
        centres = points[np.unique(seeds)]
        for _ in range(2):
            centres = np.rint(_mean_of_nearest(centres, points, NEIGHBOURS))
        return cls(centres, _distances(centres, points).argmin(axis=0))

    def gaps(self, known: Floats) -> Floats:
        """`(neighbourhoods, signals)`: from the nearest known points to each centre, in widths."""
        nearest = _mean_of_nearest(self.centres, known, _TRAINING_NEIGHBOURS)
        return (self.centres - nearest) / STEPS_PER_WIDTH


def to_points(
    signals: Sequence[Signal], levels: Floats, log_gains: Floats, widths: Floats
) -> Floats:
    """`(events, signals)`, with the sample's gains undone, in steps of a cluster's usual width."""
    aligned = np.array(
        [
            signal.amplified(row, -float(log_gain)) if log_gain else row
            for signal, row, log_gain in zip(signals, levels, log_gains, strict=True)
        ]
    )
    steps = (aligned.T - _MIDDLE_LEVEL) * (STEPS_PER_WIDTH / widths)
    return np.ascontiguousarray(np.clip(np.rint(steps), -127, 127), np.float32)


def _distances(centres: Floats, points: Floats) -> Floats:
    """Squared, `(centres, points)`."""
    distances = (-2 * centres) @ points.T
    distances += np.square(points).sum(axis=1)
    distances += np.square(centres).sum(axis=1)[:, None]
    return distances


def _mean_of_nearest(centres: Floats, points: Floats, count: int) -> Floats:
    """Points that tie for the last place all count."""
    distances, last = _distances(centres, points), min(count, len(points)) - 1
    reach = np.partition(distances, last, axis=1)[:, last, None]
    rows, columns = np.divmod(np.flatnonzero(distances <= reach), len(points))
    sizes = np.bincount(rows)
    sums = np.add.reduceat(points[columns], np.cumsum(sizes) - sizes)
    means: Floats = sums / sizes[:, None].astype(np.float32)
    return means
