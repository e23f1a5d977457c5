"""Populations that the training samples lacked, with or without a gap round them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mudflow.clustering.space import Events
from mudflow.core.arrays import Floats, Integers
from mudflow.discovery.artefacts import DEBRIS
from mudflow.discovery.census import Census
from mudflow.discovery.groups import Group, Status, labels_of
from mudflow.discovery.known import APART, SAME_POPULATION, TOUCHING, KnownPopulations
from mudflow.discovery.novelty import TrainingMatch
from mudflow.numerics.merging import FEWEST_EVENTS, Gaussian, join_near, members, split

# Logarithms of how much commoner events are now than in training. At twice as common, an event
# is as likely to be new as not.
LIKELY_NEW, UNFAMILIAR, NOVEL, BEYOND_DOUBT = 0.7, 1.5, 2.0, 4.0
# Every tube has its own amount of dirt, so dirt is new only where training had next to none.
RARE_ARTEFACT = 0.05
MANYFOLD = 3.0  # donors differ by less in the size of a main population
SIZEABLE = 0.2  # of a class: the coming or going of fewer events is lost in its usual variation
_OTHER_PHENOTYPE = 2.5  # standard deviations; a population's own far side lies about 2 from it
_READABLE = 8  # findings
_VARIANT = 0.75  # of the separation from the known populations
_A_LINEAGE = 0.1  # of a group's events
_OWN_POPULATION = 0.1  # of a sample's events, for them to be compared with other samples'
_CORE = 0.99  # of a group's events, whose spread is how far it may reach


@dataclass(frozen=True)
class AbsentSearch:
    """As `Search`. `ratio` is from `log_density_ratio`."""

    events: Events
    training: Events
    kinds: Collection[int]
    artefacts: Integers
    emphasis: Floats
    ratio: Floats
    known: KnownPopulations
    match: TrainingMatch
    seed: int

    @cached_property
    def census(self) -> Census:
        return Census(self.events, self.training)

    @cached_property
    def dirt(self) -> Integers:
        """Small cells that training never saw may be the very cells that were knocked out."""
        return np.where(self.artefacts == DEBRIS, 0, self.artefacts)

    def groups(self) -> list[Group]:
        values, clean, gaps = self.events.values, [], []
        dirty: dict[int, list[Integers]] = {}
        for rows in self._unseen_parts():
            gap, nearest = self.known.nearest(values[rows])
            if gap > SAME_POPULATION and self.dirt[rows[0]]:
                dirty.setdefault(self.dirt[rows[0]], []).append(rows)
            elif gap > SAME_POPULATION or (
                not self.dirt[rows[0]] and self._is_other(rows, nearest)
            ):
                clean.append(rows)
                gaps.append(gap)
        # A whole new lineage comes in dozens of states. They are reported as a few populations.
        apart = _VARIANT * float(np.median(gaps)) if gaps else 0.0
        whole = self._completed(join_near(values, clean, apart, fewest=_READABLE))
        groups = [
            replace(group, rows=own)
            for rows in whole
            for group in self._by_lineage(rows)
            for own in self._by_sample(group.rows)
        ]
        return groups + [Group(np.concatenate(e), Status.NEW, novel=True) for e in dirty.values()]

    def _unseen_parts(self) -> Iterator[Integers]:
        """Clusters that both the network and a count of training events find new."""
        events, unfamiliar = self.events, np.flatnonzero(self.ratio > UNFAMILIAR)
        alike = (unfamiliar[rows] for rows in members(self.dirt[unfamiliar]))
        parts = [rows[p] for rows in alike for p in split(events.values[rows], APART, self.seed)]
        for rows in parts:
            then = self.match.share(rows) * events.count() / events.count(rows)
            if np.median(self.artefacts[rows]):
                rare = then < RARE_ARTEFACT
            else:
                # A few events can lack training events by chance, so two standard errors are added.
                rare = (
                    then * (1 + 2 / len(rows) ** 0.5) < 1 / MANYFOLD
                    or self._true_ratio(rows) > BEYOND_DOUBT
                )
            if rare and np.median(self.ratio[rows]) > NOVEL and len(rows) >= FEWEST_EVENTS:
                yield rows

    def _is_other(self, rows: Integers, nearest: int) -> bool:
        """Whether events with no gap round them are more than a known population's far side.

        Any slight shift leaves that side short of training events. It adds none to the class.
        """
        if self._true_ratio(rows) > BEYOND_DOUBT:
            return True
        moved = self.known.from_training(self.events.values[rows], nearest)
        return moved > _OTHER_PHENOTYPE and self.census.has_gained(
            self.census.usual_class(rows), rows
        )

    def _true_ratio(self, rows: Integers) -> float:
        return float(np.median(self.ratio[rows]) - np.log(np.median(self.emphasis[rows])))

    def _completed(self, cores: list[Integers]) -> list[Integers]:
        """A group that overlaps a known population is given its fringe, where the two mix."""
        values, labels = self.events.values, labels_of(cores, len(self.events))
        for label, rows in enumerate(cores, 1):
            if self.known.nearest(values[rows])[0] <= SAME_POPULATION:
                own = Gaussian.of(values[rows])
                free = np.flatnonzero((labels == 0) & (self.ratio > LIKELY_NEW) & (self.dirt == 0))
                edge = np.quantile(own.distances(values[rows]), _CORE)
                labels[free[own.distances(values[free]) < edge]] = label
        return [np.flatnonzero(labels == label) for label in range(1, len(cores) + 1)]

    def _by_lineage(self, rows: Integers) -> Iterator[Group]:
        """Known lineages that have changed, as after a stimulation, each stay what they are."""
        census, classes, values = self.census, self.events.classes[rows], self.events.values
        kinds = [
            kind
            for kind in np.flatnonzero(np.bincount(classes) > _A_LINEAGE * len(rows)).tolist()
            if kind in self.kinds and (classes == kind).sum() >= FEWEST_EVENTS
        ]
        pieces = [rows[classes == kind] for kind in kinds]
        unchanged_in_size = [
            piece
            for kind, piece in zip(kinds, pieces, strict=True)
            if not census.has_gained(kind, piece)
        ]
        several = (
            len(join_near(values, unchanged_in_size, SAME_POPULATION)) > 1
            if unchanged_in_size
            else False
        )
        changed = [
            piece
            for piece in unchanged_in_size
            if several or census.part_of(census.usual_class(piece), piece) > SIZEABLE
        ]
        for piece in changed:
            yield Group(piece, Status.SUBPOPULATION, novel=True, changed=True)
        rest = rows[labels_of(changed, len(self.events))[rows] == 0]
        if len(rest) >= FEWEST_EVENTS:
            yield Group(rest, self._status(rest), novel=True)

    def _status(self, rows: Integers) -> Status:
        """Without a gap, it is new only if its population has grown manyfold."""
        kind = self.census.usual_class(rows)
        if (
            kind not in self.kinds
            or self.known.nearest(self.events.values[rows])[0] > SAME_POPULATION
        ):
            return Status.NEW
        return Status.NEW if self.census.growth(kind) > MANYFOLD else Status.SUBPOPULATION

    def _by_sample(self, rows: Integers) -> list[Integers]:
        """Patients' clones differ, though other patients' cells may bridge the gap between them."""
        events, values = self.events, self.events.values
        sizes = np.bincount(events.samples, events.weights)
        pieces = [
            own
            for own in (rows[same] for same in members(events.samples[rows]))
            if len(own) >= FEWEST_EVENTS
            and events.count(own) > _OWN_POPULATION * sizes[events.samples[own[0]]]
        ]
        clones = join_near(values, pieces, TOUCHING) if pieces[1:] else []
        if len(clones) < 2:
            return [rows]
        labels = labels_of(clones, len(events))[rows]
        others = values[rows[labels == 0]]
        distances = [Gaussian.of(values[clone]).distances(others) for clone in clones]
        labels[labels == 0] = np.argmin(distances, axis=0) + 1
        return [rows[same] for same in members(labels)]
