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
from mudflow.discovery.artefacts import DEBRIS
from mudflow.discovery.groups import Group, Status, labels_of
from mudflow.discovery.known import KnownPopulations
from mudflow.discovery.novelty import RARE, log_density_ratio, training_shares
from mudflow.numerics.merging import FEWEST_EVENTS, join_near, members, split

# Logarithms of how much commoner events are now than in training.
UNFAMILIAR, NOVEL, BEYOND_DOUBT = 1.5, 2.5, 4.0
# Separations, in standard deviations.
TOUCHING, SAME_POPULATION, APART, SUBPOPULATION_APART = 2.0, 3.0, 4.0, 5.0
# Every tube has its own amount of dirt, so dirt is new only where training had next to none.
RARE_ARTEFACT = 0.05
_MOSTLY = 0.7
_READABLE = 8  # novel findings
_VARIANT = 0.75  # of the separation from the known populations


@dataclass(frozen=True)
class Search:
    """`events` and `training` are in one `Space`, with drift taken out except for `drift`.

    `masks` is `(populations, events)`. `kinds` are the classes that stand for one kind of cell,
    and `artefacts` is from `find_artefacts`. `emphasis` is that of the `Pool`.
    """

    events: Events
    training: Events
    masks: Mask
    kinds: Collection[int]
    artefacts: Integers
    emphasis: Floats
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
        groups = self._novel(ratio, known)
        classes = self.events.classes.copy()
        for group in groups:
            classes[group.rows] = -1

        def look_inside(rows: Integers) -> list[Group]:
            is_kind = classes[rows[0]] in self.kinds
            return list(self._subpopulations(rows) if is_kind else self._unnamed(rows, known))

        remaining = [rows for rows in members(classes) if classes[rows[0]] >= 0]
        groups += [group for found in map_threads(look_inside, remaining) for group in found]
        rest = np.flatnonzero(labels_of([group.rows for group in groups], len(ratio)) == 0)
        return groups + [
            Group(rest[same], Status.BACKGROUND) for same in members(self.artefacts[rest])
        ]

    def _split(self, rows: Integers, apart: float) -> list[Integers]:
        parts = (rows[part] for part in split(self.events.values[rows], apart, self.seed))
        return sorted(parts, key=self.events.count, reverse=True)

    def _novel(self, ratio: Floats, known: KnownPopulations) -> list[Group]:
        """Clusters that the network, a count of training events and their place all find new."""
        values = self.events.values
        unfamiliar = np.flatnonzero(ratio > UNFAMILIAR)
        # Small cells that training never saw may be the very cells that were knocked out.
        dirt = np.where(self.artefacts == DEBRIS, 0, self.artefacts)
        alike = (unfamiliar[rows] for rows in members(dirt[unfamiliar]))
        parts = [part for rows in alike for part in self._split(rows, APART)]
        labels = labels_of(parts, len(ratio))
        shares = training_shares(self.events, labels, self.training, self.seed)[1:]
        novel: dict[int, list[Integers]] = {0: []}
        gaps, total = [], self.events.count()
        for rows, share in zip(parts, shares, strict=True):
            usual_ratio, then = np.median(ratio[rows]), share * total / self.events.count(rows)
            if np.median(self.artefacts[rows]):
                rare = then < RARE_ARTEFACT
            else:
                true_ratio = usual_ratio - np.log(np.median(self.emphasis[rows]))
                rare = then < RARE or true_ratio > BEYOND_DOUBT
            gap, _ = known.nearest(values[rows])
            if (
                rare
                and usual_ratio > NOVEL
                and len(rows) >= FEWEST_EVENTS
                and gap > SAME_POPULATION
            ):
                novel.setdefault(dirt[rows[0]], []).append(rows)
                gaps += [] if dirt[rows[0]] else [gap]
        # A whole new lineage comes in dozens of states. They are reported as a few populations.
        apart = _VARIANT * float(np.median(gaps)) if gaps else 0.0
        clean = join_near(values, novel.pop(0), apart, fewest=_READABLE)
        found = [*clean, *map(np.concatenate, novel.values())]
        return [Group(rows, Status.NEW, novel=True) for rows in found]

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
