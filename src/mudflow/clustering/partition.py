"""Clusters among a bounded number of events, which any other event can then join."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mudflow.clustering.methods import cluster_events
from mudflow.clustering.space import Space
from mudflow.core.arrays import Floats, Integers
from mudflow.core.channels import Channel
from mudflow.numerics.neighbours import NeighbourIndex
from mudflow.preprocess.axes import Axis

MOST_EVENTS = 250_000
_PROBES = 6


@dataclass(frozen=True)
class Partition:
    """`scaled` is `(events, channels)` and finite, and was clustered after division by `spans`.
    `numbers` count from 1, largest cluster first, and are 0 for noise."""

    scaled: Floats
    space: Space
    spans: Floats
    numbers: Integers
    seed: int
    notes: tuple[str, ...]

    @classmethod
    def find(
        cls,
        scaled: Floats,
        axes: Sequence[Axis],
        channels: Sequence[Channel],
        method: str,
        *,
        clusters: int | None,
        seed: int,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        with np.errstate(all="ignore"):
            zeros = np.concatenate([axis.scale.forward(np.zeros(1)) for axis in axes])
        space = Space.of(scaled, channels, np.where(np.isfinite(zeros), zeros, scaled.min(axis=0)))
        # Only the ranges are evened out, so that linear scatter cannot drown the stains.
        own = dict(settings or {})
        spans = space.spans if own.get("rescale", True) else np.ones_like(space.spans)
        found = cluster_events(scaled / spans, method, clusters=clusters, seed=seed, **own)
        return cls(scaled, space, spans, (found.labels + 1).astype(np.int32), seed, found.notes)

    @property
    def points(self) -> Floats:
        """What the method saw."""
        return np.asarray(self.scaled / self.spans)

    def place(self, scaled: Floats) -> Integers:
        """The cluster of each event's nearest clustered one."""
        if not len(scaled):
            return np.zeros(0, np.int32)
        nearest, _ = self._index.search(scaled / self.spans, 1, _PROBES)
        return np.asarray(self.numbers[nearest[:, 0]])

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.points, self.seed)
