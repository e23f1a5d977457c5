"""What the training samples had of a cluster."""

from dataclasses import dataclass

import numpy as np

from mudflow.clustering.phenotype import CLEAR_DIFFERENCE, contrasts
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.discovery.absent import SIZEABLE
from mudflow.discovery.census import Census
from mudflow.discovery.groups import Group, Status
from mudflow.discovery.pool import Pool
from mudflow.numerics.merging import FEWEST_EVENTS, Gaussian

PRESENT, CHANGED, RARER, ABSENT, UNCLEAR = "yes", "changed", "far fewer", "no", "cannot tell"
_RARE, _NEXT_TO_NONE = 0.25, 0.1  # its share of the training events, over its share now
_GROWN = 1.5  # a population that has grown so much has gained cells, not just changed some
_ABOUT_AS_MANY = 0.5
_FEWEST_EXPECTED = 4
_DEFINING_MARKERS = 3
_CORE = 0.9  # of a cluster's events


@dataclass(frozen=True)
class Past:
    """`share` is of all training events. `then` are the ones to compare the cluster with."""

    verdict: str
    share: float | None
    then: Floats


class History:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._census = pool, Census(pool.events, pool.training)
        self._match = pool.match

    def of(self, group: Group, nearest: int, contrast: Floats) -> Past:
        """`contrast` is against the known population `nearest`."""
        pool, census, training = self._pool, self._census, self._pool.training
        kind, share = census.usual_class(group.rows), pool.events.count(group.rows)
        share /= pool.events.count()
        if group.status == Status.KNOWN and kind and (training.classes == kind).any():
            return self._past(PRESENT, training.classes == kind)
        if (
            group.is_finding
            and not group.novel
            and np.abs(contrast).argmax() >= training.values.shape[1]
        ):
            return Past(UNCLEAR, None, training.values[:0])  # its marker was not measured then
        counted = self._match.share_by_core if group.novel else self._match.share
        same = Past(PRESENT, counted(group.rows), training.values[self._match.like(group.rows)])
        then = (same.share or 0) / share
        if then >= _RARE and not group.novel:
            return same
        if group.is_finding and kind in pool.kinds:
            whole = census.part_of(kind, group.rows) > SIZEABLE
            if group.changed or (whole and not census.has_gained(kind, group.rows)):
                return self._past(CHANGED, training.classes == kind)
            alike = self._past(CHANGED, self._counterparts(group.rows, kind))
            as_many = (
                len(alike.then) >= FEWEST_EVENTS and (alike.share or 0) > _ABOUT_AS_MANY * share
            )
            if as_many and census.growth(kind) < _GROWN:
                return alike
        if then > _ABOUT_AS_MANY:
            return Past(CHANGED, same.share, same.then)
        weights = training.weights[training.classes == kind]
        kept_of_each = 1 / (weights.mean() if len(weights) else training.weights.mean())
        if not group.novel and share * training.weights.sum() * kept_of_each < _FEWEST_EXPECTED:
            return Past(UNCLEAR, None, training.values[:0])  # too few were kept to have met it
        rivals = training.classes == nearest
        compared = training.values[rivals] if rivals.sum() >= FEWEST_EVENTS else training.values
        return Past(ABSENT if then < _NEXT_TO_NONE else RARER, same.share, compared)

    def _past(self, verdict: str, chosen: Mask) -> Past:
        training = self._pool.training
        return Past(verdict, training.count(chosen) / training.count(), training.values[chosen])

    def _counterparts(self, rows: Integers, kind: int) -> Mask:
        """The training events that stood out from the same population by the same markers.

        Tregs are CD25+ FoxP3+ among CD4 T cells, whether or not they have been activated since.
        """
        events, training = self._pool.events, self._pool.training
        chosen, others = training.classes == kind, events.classes == kind
        others[rows] = False
        if others.sum() < FEWEST_EVENTS:
            return np.zeros(len(chosen), bool)
        points = events.values[rows, : training.values.shape[1]]
        gaps = np.abs(contrasts(points, events.values[others, : points.shape[1]]))
        defining = np.argsort(-gaps, kind="stable")[:_DEFINING_MARKERS]
        if not len(defining := defining[gaps[defining] > CLEAR_DIFFERENCE]):
            return np.zeros(len(chosen), bool)
        own = Gaussian.of(points[:, defining])
        edge = np.quantile(own.distances(points[:, defining]), _CORE)
        return np.asarray(chosen & (own.distances(training.values[:, defining]) < edge))
