"""What each cluster looks like."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mudflow.clustering.partition import Partition
from mudflow.clustering.phenotype import best_axes, contrasts, differences, marker_levels, phenotype
from mudflow.core.channels import Channel
from mudflow.core.parallel import map_threads
from mudflow.core.quantiles import row_quantiles
from mudflow.core.sampling import spaced

_MOST_COMPARED = 10_000


@dataclass(frozen=True)
class Cluster:
    """`levels` are its medians, from unstained (0) to brightest (1). `differences` set it apart
    from cluster `nearest`, which is 0 if there is no other. `axes` are the two that show it best.
    """

    number: int
    phenotype: str
    levels: tuple[float, ...]
    nearest: int
    differences: tuple[str, ...]
    axes: tuple[int, int]

    @property
    def name(self) -> str:
        return f"Cluster {self.number}"


def describe(partition: Partition, channels: Sequence[Channel]) -> tuple[Cluster, ...]:
    values, numbers = partition.space.place(partition.scaled), partition.numbers
    groups = [
        values[spaced(np.flatnonzero(numbers == n), _MOST_COMPARED)]
        for n in range(1, numbers.max() + 1)
    ]
    if not groups:
        return ()
    quartiles = np.array([row_quantiles(group.T, [0.25, 0.5, 0.75]) for group in groups])
    levels, medians = marker_levels(quartiles, values), quartiles[:, 1]
    some, their_numbers = (spaced(each, _MOST_COMPARED) for each in (values, numbers))

    def described(at: int) -> Cluster:
        group = groups[at]
        distances = ((medians - medians[at]) ** 2).sum(axis=1)
        distances[at] = np.inf
        nearest = int(distances.argmin())
        rest = some.compress(their_numbers != at + 1, axis=0)
        rest = rest if len(rest) else group
        near, overall = contrasts(group, groups[nearest]), contrasts(group, rest)
        others = np.delete(levels[:, 1], at, axis=0)
        return Cluster(
            at + 1,
            phenotype(channels, levels[at], others, near),
            tuple(levels[at, 1].tolist()),
            nearest + 1 if nearest != at else 0,
            differences(channels, near),
            best_axes(group, rest, overall),
        )

    return tuple(map_threads(described, range(len(groups))))
