"""The default search for populations, which looks in marker space rather than in the plane.

Events unlike any in training are taken out first, whatever class they were forced into. Then
the background and each known population are split on their own, so that a rare group competes
only with its neighbours.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mudflow.clustering.space import Events
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.parallel import map_threads
from mudflow.discovery.absent import UNFAMILIAR, AbsentSearch
from mudflow.discovery.groups import Group, Status, labels_of
from mudflow.discovery.known import APART, SUBPOPULATION_APART, TOUCHING, KnownPopulations
from mudflow.discovery.novelty import TrainingMatch, log_density_ratio
from mudflow.numerics.merging import FEWEST_EVENTS, members, split

_MOSTLY = 0.7


@dataclass(frozen=True)
class Search:
    """`events` and `training` are in one `Space`, with drift taken out except for `drift`.

    `masks` is `(populations, events)`. `kinds` are the classes that stand for one kind of cell,
    and `artefacts` is from `find_artefacts`. `emphasis` and `match` are those of the `Pool`.
    """

    events: Events
    training: Events
    masks: Mask
    kinds: Collection[int]
    artefacts: Integers
    emphasis: Floats
    match: TrainingMatch
    drift: Floats
    seed: int

    def groups(self) -> list[Group]:
        """Every event is in exactly one."""
        # At its true weight, a group in one sample of many would be too faint for the network.
        stressed = replace(self.events, weights=self.events.weights * self.emphasis)
        ratio = log_density_ratio(stressed, self.training, self.drift, self.seed)
        familiar = replace(
            self.events, classes=np.where(ratio > UNFAMILIAR, 0, self.events.classes)
        )
        known = KnownPopulations(familiar, self.training, self.kinds, self.drift)
        groups = AbsentSearch(
            self.events,
            self.training,
            self.kinds,
            self.artefacts,
            self.emphasis,
            ratio,
            known,
            self.match,
            self.seed,
        ).groups()
        classes = self.events.classes.copy()
        for group in groups:
            classes[group.rows] = -1

        def look_inside(rows: Integers) -> list[Group]:
            is_kind = classes[rows[0]] in self.kinds
            return list(self._subpopulations(rows) if is_kind else self._unnamed(rows, known))

        remaining = [rows for rows in members(classes) if classes[rows[0]] >= 0]
        # The largest start first, so that the threads end together.
        turns = sorted(range(len(remaining)), key=lambda at: -len(remaining[at]))
        found = map_threads(look_inside, (remaining[at] for at in turns))
        groups += [group for at in np.argsort(turns) for group in found[at]]
        rest = np.flatnonzero(labels_of([group.rows for group in groups], len(ratio)) == 0)
        return groups + [
            Group(rest[same], Status.BACKGROUND) for same in members(self.artefacts[rest])
        ]

    def _split(self, rows: Integers, apart: float) -> list[Integers]:
        parts = (rows[part] for part in split(self.events.values[rows], apart, self.seed))
        return sorted(parts, key=self.events.count, reverse=True)

    def _subpopulations(self, rows: Integers) -> Iterator[Group]:
        main, *others = self._split(rows, SUBPOPULATION_APART)
        known, usual = [main], self.masks[:, main].mean(axis=1)
        for part in others:
            # An overlapping gate, such as Ki-67+, may have named it already.
            gated = (self.masks[:, part].mean(axis=1) > _MOSTLY) & (usual < 1 - _MOSTLY)
            if len(part) < FEWEST_EVENTS or gated.any():
                known.append(part)
            else:
                yield Group(part, Status.SUBPOPULATION)
        yield Group(np.concatenate(known), Status.KNOWN)

    def _unnamed(self, rows: Integers, known: KnownPopulations) -> Iterator[Group]:
        """Look among the events of the background, or of a parent but none of its children."""
        sizes = [0, *map(self.events.count, self.masks)]
        for part in self._split(rows[self.artefacts[rows] == 0], APART):
            gap, nearest = known.nearest(self.events.values[part])
            # What spills over a gate's edge is smaller than what the gate holds.
            needed = TOUCHING if self.events.count(part) > sizes[nearest] else APART
            if gap > needed and len(part) >= FEWEST_EVENTS:
                yield Group(part, Status.NEW)
