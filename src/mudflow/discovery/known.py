"""The known populations, as places in marker space."""

from collections.abc import Collection, Sequence

import numpy as np

from mudflow.clustering.space import Events
from mudflow.core.arrays import Floats, Mask
from mudflow.core.sampling import spaced
from mudflow.core.tree import PopulationPath
from mudflow.numerics.merging import FEWEST_EVENTS, Gaussian, members, split

# Separations, in standard deviations.
TOUCHING, SAME_POPULATION, APART, SUBPOPULATION_APART = 2.0, 3.0, 4.0, 5.0
DRIFT_TOLERANCE = 3.0
_NEARLY_ALL = 0.85
_ONE_KIND = 5.0  # standard deviations
_LOOKED_AT = 3_000


def leaf_classes(
    paths: Sequence[PopulationPath], available: Collection[PopulationPath]
) -> set[int]:
    parents = {path[:-1] for path in available}
    return {
        place for place, path in enumerate(paths, 1) if path in available and path not in parents
    }


def uniform_parents(training: Events, masks: Mask, leaves: Collection[int], seed: int) -> set[int]:
    """Parents that are one kind of cell, such as B cells with a rare gate for plasmablasts."""
    found = set()
    for rows in members(training.classes):
        parent = int(training.classes[rows[0]])
        if parent and parent not in leaves:
            share = training.weights[rows].sum() / training.weights[masks[parent - 1]].sum()
            points = spaced(training.values[rows], _LOOKED_AT)
            if share > _NEARLY_ALL:
                largest = split(points, _ONE_KIND, seed)[0]
                found |= {parent} if share * len(largest) / len(points) > _NEARLY_ALL else set()
    return found


class KnownPopulations:
    """The `kinds` among the classes, both as they were trained and as they are now."""

    def __init__(
        self, events: Events, training: Events, kinds: Collection[int], drift: Floats
    ) -> None:
        def gaussians(side: Events, fewest: int) -> dict[int, Gaussian]:
            by_class = {int(side.classes[rows[0]]): rows for rows in members(side.classes)}
            return {
                kind: Gaussian.of(side.values[rows])
                for kind, rows in by_class.items()
                if kind in kinds and len(rows) >= fewest
            }

        self._trained = gaussians(training, 2)
        self._gaussians = [
            (kind, gaussian.widened(DRIFT_TOLERANCE * drift))
            for kind, gaussian in self._trained.items()
        ]
        self._gaussians += gaussians(events, FEWEST_EVENTS).items()

    def nearest(self, points: Floats) -> tuple[float, int]:
        """The least separation from a population, and that population's class."""
        gaussian = Gaussian.of(points)
        found = ((gaussian.separation(other), kind) for kind, other in self._gaussians)
        return min(found, default=(np.inf, 0))

    def from_training(self, points: Floats, kind: int) -> float:
        """The separation from one population as it was trained."""
        trained = self._trained.get(kind)
        return Gaussian.of(points).separation(trained) if trained else np.inf
