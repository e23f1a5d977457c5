"""Describing clusters for a biologist, and ranking the findings among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mudflow.clustering.phenotype import (
    CLEAR_DIFFERENCE,
    POSITIVE,
    best_axes,
    contrasts,
    differences,
    marker_levels,
    phenotype,
)
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.quantiles import row_quantiles
from mudflow.core.sampling import spaced
from mudflow.core.short_names import short_names
from mudflow.core.tree import ROOT, PopulationPath, path_text
from mudflow.discovery.groups import Group, Status, labels_of
from mudflow.discovery.history import ABSENT, CHANGED, PRESENT, RARER, UNCLEAR, History, Past
from mudflow.discovery.known import APART, KnownPopulations
from mudflow.discovery.pool import Pool
from mudflow.discovery.set_aside import Suspect
from mudflow.numerics.merging import FEWEST_EVENTS, Gaussian

HELD = 0.9  # of a cluster's events, for a population to be its parent
_COMPARED_EVENTS = 30_000
_WIDEST_GAP = 10.0  # standard deviations; beyond this, farther is no more interesting
_INTEREST = {ABSENT: 2.0, RARER: 1.5, CHANGED: 1.5, UNCLEAR: 1.3, PRESENT: 1.0}


@dataclass(frozen=True)
class DiscoveredCluster:
    """A cluster of events. A finding has a `rank` from 1, which is also its `number`.

    Attributes
    ----------
    parent : the deepest population that holds nine in ten of its events, or `()`.
    nearest : the known population that it most resembles, or `()`.
    nearest_name : as much of that path as tells it from every other.
    separation : how far it is from that population, in standard deviations.
    differences : the markers that separate the two, such as "CD19 higher".
    in_training : "yes", "changed" (it had another phenotype), "far fewer", "no" or "cannot tell".
    percent_in_training : its share of the training events, or None if that cannot be told.
    since_training : the markers in which it differs from the training events most like it.
    looks_like : why it may be no population, such as "debris" or "dead cells", or "".
    levels : each channel's median, from 0 for unstained to 1 for the brightest cells.
    axes : the two channels that show it best.
    counts : its events in each sample.
    """

    number: int
    rank: int
    status: Status
    parent: PopulationPath
    phenotype: str
    nearest: PopulationPath
    nearest_name: str
    separation: float
    differences: tuple[str, ...]
    in_training: str
    percent_in_training: float | None
    since_training: tuple[str, ...]
    looks_like: str
    levels: tuple[float, ...]
    axes: tuple[int, int]
    counts: tuple[int, ...] = ()

    @property
    def events(self) -> int:
        return sum(self.counts)

    @property
    def name(self) -> str:
        if self.rank:
            return f"Finding {self.rank}"
        if self.status == Status.KNOWN and self.nearest:
            return self.nearest_name
        return self.looks_like or "background"


def holder(
    paths: Sequence[PopulationPath], masks: Mask, weights: Floats | None = None
) -> PopulationPath:
    """The deepest population that holds nearly all of some events, given their `masks`."""
    shares = np.average(masks, axis=1, weights=weights)
    holders = (path for path, share in zip(paths, shares, strict=True) if share >= HELD)
    return max(holders, key=len, default=ROOT)


def describe(
    pool: Pool, groups: Sequence[Group], *, keep_statuses: bool = False
) -> tuple[list[DiscoveredCluster], Integers]:
    """The clusters, findings first and best first, and each pooled event's cluster number.

    What is no population is set aside as background, unless `keep_statuses`.
    """
    describer = _Describer(pool, groups)
    described = [describer.cluster(place) for place in range(len(groups))]
    if not keep_statuses:
        described = list(map(_judged, described, describer.in_known))
    sizes = [pool.events.count(group.rows) for group in groups]
    interests = list(map(_interest, described, groups, sizes, describer.marked))
    order = sorted(range(len(groups)), key=lambda at: (-interests[at], -sizes[at]))
    clusters = [
        replace(described[at], number=number, rank=number if interests[at] else 0)
        for number, at in enumerate(order, 1)
    ]
    return clusters, labels_of([groups[at].rows for at in order], len(pool.events))


def _judged(cluster: DiscoveredCluster, in_known: bool) -> DiscoveredCluster:
    if cluster.looks_like:
        return replace(cluster, status=Status.BACKGROUND)
    if cluster.in_training == CHANGED and in_known:
        return replace(cluster, status=Status.SUBPOPULATION)
    return cluster


def _interest(cluster: DiscoveredCluster, group: Group, size: float, marked: bool) -> float:
    """Above 0 for a finding: more if it is distinct, large, novel, clean and stained."""
    if cluster.status in (Status.KNOWN, Status.BACKGROUND):
        return 0.0
    # Absence from training counts as much as the widest gap.
    absent = group.novel and cluster.in_training == ABSENT
    distinct = (
        _WIDEST_GAP
        if absent
        else min(max(cluster.separation, APART * group.novel, 0.01), _WIDEST_GAP)
    )
    kind = (1.0 if cluster.status == Status.NEW else 0.6) * (0.1 if cluster.looks_like else 1.0)
    kind *= 1.0 if marked else 0.5
    return float(distinct * np.log1p(size) * _INTEREST[cluster.in_training] * kind)


class _Describer:
    def __init__(self, pool: Pool, groups: Sequence[Group]) -> None:
        self.pool, self.groups, events = pool, groups, pool.events
        self.paths = (ROOT, *pool.view.model.tree)
        self.names = short_names(self.paths[1:])
        self.labels = labels_of([group.rows for group in groups], len(events)) - 1
        is_finding = np.array([group.is_finding for group in groups])[self.labels]
        self.ordinary = replace(events, classes=np.where(is_finding, 0, events.classes))
        self.known = KnownPopulations(
            self.ordinary, pool.training, pool.kinds, pool.drift.remaining
        )
        self.in_known = [
            np.bincount(events.classes[g.rows], events.weights[g.rows]).argmax() in pool.kinds
            for g in groups
        ]
        self.history = History(pool)
        some = (events.values[spaced(group.rows, _COMPARED_EVENTS)] for group in groups)
        quartiles = np.array([row_quantiles(points.T, [0.25, 0.5, 0.75]) for points in some])
        self.everyone = events.values[spaced(np.flatnonzero(pool.typical), _COMPARED_EVENTS)]
        self.quartiles = marker_levels(quartiles, self.everyone)
        self.levels = self.quartiles[:, 1]
        stained = [channel.stained for channel in pool.view.channels]
        self.marked = [bool((row[stained] >= POSITIVE).any()) for row in self.levels]
        self.known_levels = self.levels[[group.status == Status.KNOWN for group in groups]]
        self.sound = [
            group.status != Status.BACKGROUND and not np.median(pool.artefacts[group.rows])
            for group in groups
        ]

    def cluster(self, place: int) -> DiscoveredCluster:
        pool, group = self.pool, self.groups[place]
        points, channels = pool.events.values[group.rows], pool.view.channels
        separation, nearest = self.known.nearest(points)
        weights = pool.events.weights[group.rows].astype(float)
        usual_class = int(np.bincount(pool.events.classes[group.rows], weights).argmax())
        if group.status in (Status.KNOWN, Status.SUBPOPULATION) and usual_class:
            nearest = usual_class
        rivals = self._events_of(nearest, place)
        if group.status == Status.SUBPOPULATION and len(rivals):
            separation = Gaussian.of(points).separation(Gaussian.of(rivals))
        plain = group.status == Status.KNOWN or not len(rivals)
        contrast = contrasts(points, self.everyone if plain else rivals)
        past = self.history.of(group, nearest, contrast)
        if past.verdict == CHANGED and self.in_known[place]:
            nearest = usual_class
        others = self.levels[[sound and at != place for at, sound in enumerate(self.sound)]]
        return DiscoveredCluster(
            number=0,
            rank=0,
            status=group.status,
            parent=holder(self.paths[1:], pool.masks[:, group.rows], weights),
            phenotype=phenotype(channels, self.quartiles[place], others, contrast),
            nearest=self.paths[nearest],
            nearest_name=self.names.get(path_text(self.paths[nearest]), ""),
            separation=separation,
            differences=() if plain else differences(channels, contrast),
            in_training=past.verdict,
            percent_in_training=None if past.share is None else 100 * past.share,
            since_training=self._since_training(points, past),
            looks_like=self._looks_like(place, past, rivals, contrast),
            levels=tuple(self.levels[place].tolist()),
            axes=best_axes(points, self.everyone, contrast),
        )

    def _events_of(self, kind: int, apart_from: int) -> Floats:
        """A known population now or, if these samples have too little of it, as it was trained."""
        pool = self.pool
        if not kind:
            return pool.events.values[:0]
        now = self.ordinary.classes == kind
        if self.groups[apart_from].status == Status.SUBPOPULATION and now.sum() < len(
            self.groups[apart_from].rows
        ):
            now = (pool.events.classes == kind) & (self.labels != apart_from)
        if now.sum() >= FEWEST_EVENTS:
            return pool.events.values.compress(now, axis=0)
        return pool.training.values.compress(pool.training.classes == kind, axis=0)

    def _since_training(self, points: Floats, past: Past) -> tuple[str, ...]:
        if len(past.then) < FEWEST_EVENTS:
            return ()
        contrast = contrasts(points, past.then)
        same = past.verdict == PRESENT and np.abs(contrast).max() <= CLEAR_DIFFERENCE
        return () if same else differences(self.pool.view.channels, contrast)

    def _looks_like(self, place: int, past: Past, rivals: Floats, contrast: Floats) -> str:
        group = self.groups[place]
        if group.status == Status.KNOWN:
            return ""
        absent = group.novel or past.verdict == ABSENT
        suspect = Suspect(
            self.pool, group.rows, self.levels[place], self.known_levels, rivals, contrast, absent
        )
        return suspect.artefact() or (suspect.objection() if group.is_finding else "")
