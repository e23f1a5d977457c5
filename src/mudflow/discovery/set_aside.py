"""Telling what is not a population, so that it is not offered as a finding."""

from dataclasses import dataclass

import numpy as np

from mudflow.clustering.phenotype import DIM, POSITIVE
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import Role, is_forward_scatter, is_viability
from mudflow.discovery.artefacts import ARTEFACTS, DEAD, DEBRIS
from mudflow.discovery.known import SAME_POPULATION
from mudflow.discovery.pool import Pool
from mudflow.numerics.merging import FEWEST_EVENTS, Gaussian

PILE, TAIL, UNSTAINED = "a pile on an axis", "the tail of a known population", "unstained events"
CLOG = "a clog's events"
_DURING_A_CLOG = 0.75  # of its events; unsteady stretches hold at most half of a run
_CLEARLY_DYED = 2.5  # standard deviations above the nearest known population
_SMALL = 0.75  # of the least forward scatter of the known populations
_FADED = 0.85  # of the least that any of them has of a marker that they all have
_USUAL_AT_AN_END = 0.1  # of other events: mass cytometry has many true zeros
_STEPS = 6  # of a histogram, from one median to the other
_RISE = 1.25  # over the valley's floor, for a peak to be more than noise


@dataclass(frozen=True)
class Suspect:
    """A cluster's `rows` of the pool, with its median `levels`.

    `rivals` are events of the nearest known population, and `contrast` is against them.
    `known_levels` has a row for each known cluster.
    """

    pool: Pool
    rows: Integers
    levels: Floats
    known_levels: Floats
    rivals: Floats
    contrast: Floats
    is_absent: bool

    def artefact(self) -> str:
        """What most of its events were flagged as, one by one."""
        if self.pool.unsteady[self.rows].mean() > _DURING_A_CLOG:
            return CLOG
        counts = np.bincount(self.pool.artefacts[self.rows], minlength=len(ARTEFACTS))
        if counts[0] < len(self.rows) / 2:
            artefact = 1 + int(counts[1:].argmax())
            # Small, brightly stained and never seen before: more likely cells than fragments.
            cells = artefact == DEBRIS and self._positive.any() and self.is_absent
            return "" if cells else ARTEFACTS[artefact]
        # One autofluorescent population can lift the limit for single events above the dead.
        dyed = (self.levels >= DIM) & (self.contrast > _CLEARLY_DYED)
        return (
            ARTEFACTS[DEAD] if dyed[list(map(is_viability, self.pool.view.channels))].any() else ""
        )

    def objection(self) -> str:
        """Why a would-be finding is no population, or ""."""
        if self._is_pile():
            return PILE
        if len(self.known_levels):
            size = list(map(is_forward_scatter, self.pool.view.channels))
            small = self.levels[size].sum() < _SMALL * self.known_levels[:, size].sum(axis=1).min()
            if small and not self._positive.any():
                return ARTEFACTS[DEBRIS]
            if not any(size) and self._is_unstained():
                return UNSTAINED
        return TAIL if not self.is_absent and self._is_tail() else ""

    @property
    def _positive(self) -> Mask:
        stained = np.array([channel.stained for channel in self.pool.view.channels])
        return np.asarray(stained & (self.levels >= POSITIVE))

    def _is_unstained(self) -> bool:
        """It has only what every cell has, such as CD45, and less of that."""
        least = self.known_levels.min(axis=0)
        faded = (least >= POSITIVE) & (self.levels < _FADED * least)
        return bool(faded.any() and not (self._positive & ~faded).any())

    def _is_pile(self) -> bool:
        """Most of it is at a channel's very end. Cells that are off scale in one stain, as the
        brightest blasts may be, are a pile only if nothing else sets them apart."""
        scaled, channels = self.pool.scaled, self.pool.view.channels
        own, count = scaled[self.rows], self.rivals.shape[1]
        for ends in self.pool.ends:
            piled = (own == ends).sum(axis=0)
            for column in np.flatnonzero(piled > len(own) / 2).tolist():
                elsewhere = (scaled[:, column] == ends[column]).sum() - piled[column]
                if elsewhere >= _USUAL_AT_AN_END * (len(scaled) - len(own)):
                    continue
                if channels[column].role == Role.SCATTER and not (
                    self.is_absent and self._positive.any()
                ):
                    return True
                rest = [at for at in range(count) if at != column]
                if len(self.rivals) and rest and self._apart_on(rest) < SAME_POPULATION:
                    return True
        return False

    def _apart_on(self, columns: list[int]) -> float:
        ours = Gaussian.of(self.pool.events.values[self.rows])
        return ours.separation(Gaussian.of(self.rivals), columns)

    def _is_tail(self) -> bool:
        """From the nearest population's middle to its own, the events only ever get fewer."""
        if len(self.rivals) < max(FEWEST_EVENTS, len(self.rows)):
            return False
        values = self.pool.events.values[:, : self.rivals.shape[1]]
        ours, theirs = Gaussian.of(values[self.rows]), Gaussian.of(self.rivals)
        direction = theirs.direction_to(ours)
        own, other = values[self.rows] @ direction, self.rivals @ direction
        start, stop = np.median(other), np.median(own)
        edges = start + (stop - start) * (np.arange(_STEPS + 2) - 0.5) / _STEPS
        if stop <= start:
            return False
        counts = np.histogram(np.concatenate([own, other]), edges)[0]
        return bool((counts <= _RISE * np.minimum.accumulate(counts)).all())
