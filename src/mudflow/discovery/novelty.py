"""Which events lie where the training samples had few or none.

This is density-ratio estimation by a classifier (Bickel et al. 2007), checked by counting.
"""

import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.classify.network_training import Recipe, train_network
from mudflow.clustering.space import Events
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.parallel import map_threads, tiles
from mudflow.numerics.merging import FINEST_SPREAD, Gaussian
from mudflow.numerics.neighbours import NeighbourIndex

_RECIPE = Recipe(hidden=(64, 32), steps=3_000, weight_decay=0.1, prior=1.0)
_NETWORKS = 2
_CORE = 0.7  # of a cluster's events
_LANDMARKS = 512


def log_density_ratio(events: Events, training: Events, blur: Floats, seed: int) -> Floats:
    """For each event, the log of how much commoner such events are now than in training.

    A network learns to tell the two sets apart, and its odds are that ratio. Unlike a distance,
    it finds the one marker that matters among forty. Both sets are blurred by `blur` per channel,
    so that shifts of that size count for nothing.
    """
    random = np.random.default_rng(seed)
    now = events.values[:, : training.values.shape[1]]
    points = np.concatenate([training.values, now])
    sides = np.repeat(np.array([0, 1], np.int32), [len(training), len(events)])
    weights = np.concatenate([side.weights / side.weights.sum() for side in (training, events)])
    weights = (weights * _attention(points, random)).astype(np.float32)
    points += blur * random.standard_normal(points.shape, np.float32)
    both = TrainingSet(points, sides, sides, weights, 2)

    def log_odds(member: int) -> Floats:
        network = train_network(both, _RECIPE, seed * _NETWORKS + member)
        odds = np.concatenate([network.probabilities(now[rows]) for rows in tiles(len(now))])
        return np.asarray(np.log(odds[:, 1] / odds[:, 0]))

    return np.asarray(np.mean(map_threads(log_odds, range(_NETWORKS)), axis=0))


def _attention(points: Floats, random: np.random.Generator) -> Floats:
    """More weight for thinly populated places. It is the same for both sets, so the ratio holds."""
    landmarks = NeighbourIndex(points[random.integers(len(points), size=_LANDMARKS)])
    reach = landmarks.search(points, 3)[1].mean(axis=1)
    return np.asarray(np.clip(reach / max(np.median(reach), FINEST_SPREAD), 0.5, 2.5) ** 3)


class TrainingMatch:
    """Each training event's nearest event now, which says what cluster it would have been in."""

    def __init__(self, events: Events, training: Events, index: NeighbourIndex) -> None:
        """`index` has the events, on the channels of training."""
        self._events, self._training = events, training
        nearest, distances = index.search(training.values, 1, probes=8)
        met, places = np.unique(nearest[:, 0], return_inverse=True)
        spacing = index.search(index.points[met], 4, probes=8)[1][places, -1]
        self._nearest = np.where(distances[:, 0] <= 2 * spacing + FINEST_SPREAD, nearest[:, 0], -1)
        close = self._nearest >= 0
        shares = training.weights[close] / training.count()
        self._shares = np.bincount(self._nearest[close], shares, len(events))

    def like(self, rows: Integers) -> Mask:
        """The training events that would have been among these."""
        return np.isin(self._nearest, rows)

    def share(self, rows: Integers) -> float:
        """Their share of training."""
        return float(self._shares[rows].sum())

    def share_by_core(self, rows: Integers) -> float:
        """No more than its core accounts for: its outskirts take in its neighbours' events."""
        points = self._events.values[rows, : self._training.values.shape[1]]
        distances = Gaussian.of(points).distances(points)
        core = rows[distances <= np.quantile(distances, _CORE)]
        whole = self._shares[core].sum() * self._events.count(rows) / self._events.count(core)
        return min(self.share(rows), float(whole))
