"""Carrying the pooled events' clusters and places over to all of a sample's events."""

from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Integers
from mudflow.core.spilling import SpilledArray
from mudflow.discovery.pool import Pool, scaled_tiles
from mudflow.model.inputs import Input

_STAND_INS = 5


@dataclass(frozen=True)
class Placement:
    """For each of a sample's events, the pooled event that stands for it, and its cluster.

    An event that has a missing value, or was cut as unsteady, has -1 and 0. `numbers` are the
    pooled events' clusters, then 0.
    """

    spilled: SpilledArray
    numbers: Integers

    @property
    def event_count(self) -> int:
        return len(self.spilled)

    @property
    def stand_ins(self) -> Integers:
        return self.spilled.load()

    @property
    def clusters(self) -> Integers:
        return self.numbers[self.stand_ins]


class Placer:
    def __init__(self, pool: Pool, numbers: Integers) -> None:
        self._pool, self._numbers = pool, np.pad(numbers, (0, 1))
        self._index = None if pool.is_whole else pool.index

    def place(self, sample: int, given: Input) -> Placement:
        pool, drawn, rows = self._pool, self._pool.drawn[sample], self._pool.rows_of(sample)
        stand_ins = np.full(len(drawn.classes), -1, np.int32)
        stand_ins[drawn.events] = np.arange(rows.start, rows.stop)
        if self._index:
            classes = drawn.classes.load()
            for complete, values in scaled_tiles(pool.view, given.prepare(pool.view.model.panel)):
                wanted = (stand_ins[complete] < 0) & (classes[complete] >= 0)
                events, points = complete[wanted], pool.place(values[wanted], sample)
                nearest, _ = self._index.search(points, _STAND_INS, probes=6)
                # A neighbour of its own class, if any, keeps clusters within the gates' edges.
                alike = (pool.events.classes[nearest] == classes[events, None]).argmax(axis=1)
                stand_ins[events] = nearest[np.arange(len(events)), alike]
        return Placement(SpilledArray(stand_ins), self._numbers)
