"""Rare-event sampling: finding a sample's small, detached groups, which a random draw would lose.

Events are first ranked by a cluster-based outlier score, much as in He et al. (2003): their
distance from the nearest large k-means cell.

Being far from the usual events is not enough. The fringe of a large population is far too, and
would pass for a population of its own if it were drawn more often than its centre.
"""

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.sampling import spaced
from mudflow.numerics.merging import FEWEST_EVENTS, FINEST_SPREAD, Gaussian, members, split
from mudflow.numerics.neighbours import EXACT_EVENTS, NeighbourIndex

_CELLS, _ROUNDS, _FEWEST_IN_CELL = 256, 4, 12
_USUAL_EVENTS = 32_000
_FAR_SHARE, _FEWEST_FAR, _MOST_FAR = 0.03, 300, 30_000
_APART, _DETACHED = 4.0, 4.0  # standard deviations
_NEIGHBOURS, _MEMBERS_ASKED = 10, 300
_ENOUGH_DRAWN = 100


class RareGroupFinder:
    """Knows where the `usual` events lie, as cells with a centre and a radius.

    `drawn` is the size of the random draw.
    """

    def __init__(self, usual: Floats, drawn: int, seed: int) -> None:
        usual, self._seed = spaced(usual, _USUAL_EVENTS), seed
        self._usual, self._drawn = usual, drawn
        count = max(min(_CELLS, len(usual) // (4 * _FEWEST_IN_CELL)), 1)
        centres = usual[np.random.default_rng(seed).choice(len(usual), count, replace=False)]
        for _ in range(_ROUNDS):
            cells = members(NeighbourIndex(centres).search(usual, 1)[0][:, 0])
            # A rare population must not get a cell of its own, and so seem usual.
            cells = [rows for rows in cells if len(rows) >= _FEWEST_IN_CELL]
            centres = np.array([usual[rows].mean(axis=0) for rows in cells])
        offsets = (usual[rows] - centre for rows, centre in zip(cells, centres, strict=True))
        radii = [np.median(np.linalg.norm(each, axis=1)) for each in offsets]
        self._index = NeighbourIndex(centres)
        self._radii = np.maximum(radii, FINEST_SPREAD).astype(np.float32)

    def distances(self, points: Floats) -> Floats:
        """How far each event is from the nearest cell, in that cell's radii."""
        cells, distances = self._index.search(points, 1)
        return np.asarray(distances[:, 0] / self._radii[cells[:, 0]])

    def suspects(self, distances: Floats, random: np.random.Generator) -> Integers:
        """The farthest events and as many others, in rising order.

        An event with a missing value has a negative distance.
        """
        complete = int(np.count_nonzero(distances >= 0))
        count = min(int(np.clip(_FAR_SHARE * complete, _FEWEST_FAR, _MOST_FAR)), complete // 2)
        if not count:
            return np.empty(0, int)
        far = np.argpartition(distances, -count)[-count:].copy()
        events = np.union1d(far, random.choice(len(distances), count, replace=False))
        return np.asarray(events[distances[events] >= 0])

    def detached(self, points: Floats) -> list[Integers]:
        """The groups of `suspects` that are rare in the cohort, and have a gap all round."""
        return [
            rows
            for rows in split(points, _APART, self._seed)
            if FEWEST_EVENTS <= len(rows) < len(points)
            if self._share(points[rows]) * self._drawn < _ENOUGH_DRAWN
            if self._gap(points, rows) > _DETACHED
        ]

    def _share(self, points: Floats) -> float:
        """How common such events are, from the usual ones in the ball that holds half of them."""
        centre = points.mean(axis=0)
        ours, usual = (np.square(each - centre).sum(axis=1) for each in (points, self._usual))
        return 2 * float(np.mean(usual <= np.median(ours)))

    def _gap(self, points: Floats, rows: Integers) -> float:
        """The separation of a group from the other events nearest to it."""
        squares = np.square(points - points[rows].mean(axis=0)).sum(axis=1)
        squares[rows] = np.inf
        count = min(EXACT_EVENTS, len(points) - len(rows))
        others = NeighbourIndex(points[np.argpartition(squares, count - 1)[:count]])
        nearest, _ = others.search(spaced(points[rows], _MEMBERS_ASKED), _NEIGHBOURS)
        return Gaussian.of(points[rows]).separation(Gaussian.of(others.points[np.unique(nearest)]))
