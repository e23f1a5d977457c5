"""Splitting events into groups that stand apart: Louvain communities, merged agglomeratively.

Each group is summarised as a Gaussian, and the closest two are merged (as in Hennig 2010), here by
the Mahalanobis distance between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.numerics.louvain import louvain
from mudflow.numerics.neighbours import NeighbourIndex
from mudflow.numerics.umap_graph import fuzzy_graph

FEWEST_EVENTS = 15
FINEST_SPREAD = 0.03  # of a stain's span: tighter groups are an artefact of zeros or clipping
_NEIGHBOURS, _PROBES = 14, 8
_RESOLUTION = 2.0


@dataclass(frozen=True)
class Gaussian:
    """The size, mean and covariance of some events."""

    size: int
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, points: Floats) -> Self:
        mean = points.mean(axis=0, dtype=float)
        centred = points - mean
        return cls(len(points), mean, centred.T @ centred / len(points))

    def joined(self, other: "Gaussian") -> "Gaussian":
        share, gap = other.size / (self.size + other.size), other.mean - self.mean
        within = (1 - share) * self.covariance + share * other.covariance
        between = share * (1 - share) * np.outer(gap, gap)
        return Gaussian(self.size + other.size, self.mean + share * gap, within + between)

    def widened(self, spread: Floats) -> "Gaussian":
        return Gaussian(self.size, self.mean, self.covariance + np.diag(spread**2))

    def distances(self, points: Floats) -> Floats:
        """Each point's Mahalanobis distance from the mean."""
        whitening = np.linalg.inv(np.linalg.cholesky(_steadied(self.covariance, self.size)))
        return np.asarray(np.linalg.norm((points - self.mean) @ whitening.T, axis=1))

    def direction_to(self, other: "Gaussian") -> Floats:
        """Fisher's discriminant: the direction that parts the two best."""
        pooled = _steadied((self.covariance + other.covariance) / 2, min(self.size, other.size))
        return np.asarray(np.linalg.solve(pooled, other.mean - self.mean))

    def separation(self, other: "Gaussian", channels: Sequence[int] | None = None) -> float:
        """Standard deviations between the two, in the direction that parts them best.

        The halves of one Gaussian are 2.7 apart, and those of a uniform group 3.5. By default the
        channels that both have count, and what chance gives small groups is taken off.
        """
        used = slice(min(len(self.mean), len(other.mean))) if channels is None else list(channels)
        return float(self.separations([other], used)[0])

    def separations(
        self, others: Sequence["Gaussian"], used: slice | list[int] = slice(None)
    ) -> Floats:
        """The `separation` from each, at little more than the cost of one."""
        sizes = np.array([each.size for each in others])
        gaps = self.mean[used] - np.array([each.mean[used] for each in others])
        theirs = np.array([each.covariance for each in others])[:, used][:, :, used]
        pooled = (self.covariance[used][:, used] + theirs) / 2
        steadied = _steadied(pooled, np.minimum(self.size, sizes))
        squares = np.vecdot(gaps, np.linalg.solve(steadied, gaps[..., None])[..., 0])
        chance = gaps.shape[1] * (1 / self.size + 1 / sizes)
        return np.asarray(np.sqrt(np.maximum(squares - chance, 0)))


def _steadied(covariance: Floats, size: int | Integers) -> Floats:
    """Shrunk toward its diagonal, the more so the fewer events it rests on. It may be a stack."""
    diagonal = np.arange(covariance.shape[-1])
    doubt = np.asarray(len(diagonal) / (len(diagonal) + size))[..., None]
    steadied = (1 - doubt[..., None]) * covariance
    steadied[..., diagonal, diagonal] += (
        doubt * covariance[..., diagonal, diagonal] + FINEST_SPREAD**2
    )
    return np.asarray(steadied)


def members(labels: Integers) -> list[Integers]:
    """The positions of each label that occurs, in the labels' order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []


def split(points: Floats, apart: float, seed: int) -> list[Integers]:
    """Groups of rows, largest first, each at least `apart` from every other.

    Communities of the neighbour graph cut finely, and never miss a small detached group. They
    are then joined again until the gaps between them are real.
    """
    if len(points) < 2 * FEWEST_EVENTS:
        return [np.arange(len(points))] if len(points) else []
    graph = fuzzy_graph(*NeighbourIndex(points, seed).among_themselves(_NEIGHBOURS, _PROBES))
    return join_near(points, members(louvain(graph, _RESOLUTION, seed)), apart)


def join_near(
    points: Floats, groups: list[Integers], apart: float, fewest: int = 1
) -> list[Integers]:
    """Join the two least separated groups of rows until all are `apart`, or `fewest` are left."""
    moments = {index: Gaussian.of(points[rows]) for index, rows in enumerate(groups)}
    groups = list(groups)
    gaps = np.full((len(groups), len(groups)), np.inf)
    for first in range(len(groups) - 1):
        gaps[first, first + 1 :] = moments[first].separations([*moments.values()][first + 1 :])
    while len(moments) > fewest and gaps.min() < apart:
        kept, gone = divmod(int(gaps.argmin()), len(groups))
        moments[kept] = moments[kept].joined(moments.pop(gone))
        groups[kept] = np.concatenate([groups[kept], groups[gone]])
        gaps[gone] = gaps[:, gone] = np.inf
        if others := [other for other in moments if other != kept]:
            pairs = np.minimum(kept, others), np.maximum(kept, others)
            gaps[pairs] = moments[kept].separations([moments[other] for other in others])
    return sorted((groups[index] for index in moments), key=len, reverse=True)
