"""Whether a known population has gained events, or has only changed its phenotype."""

import numpy as np

from mudflow.clustering.space import Events
from mudflow.core.arrays import Integers


class Census:
    """Each class's events now, against what its share in training leads one to expect.

    A large new population makes every other one rarer. So the expectation follows the usual
    class, and not the total.
    """

    def __init__(self, events: Events, training: Events) -> None:
        count = 1 + int(max(events.classes.max(initial=0), training.classes.max(initial=0)))
        self._events = events
        self.now = np.bincount(events.classes, events.weights, count)
        trained = np.bincount(training.classes, training.weights, count) / training.count()
        shares = trained[trained > 0]
        totals = self.now[trained > 0] / shares
        usual = np.quantile(totals, 0.5, weights=np.sqrt(shares), method="inverted_cdf")
        self._expected = trained * usual

    def usual_class(self, rows: Integers) -> int:
        return int(np.bincount(self._events.classes[rows], self._events.weights[rows]).argmax())

    def part_of(self, kind: int, rows: Integers) -> float:
        """The share of a class's events that are among `rows`."""
        return self._held(kind, rows) / max(float(self.now[kind]), 1)

    def has_gained(self, kind: int, rows: Integers) -> bool:
        """Whether most of the class's events among `rows` come on top of those expected."""
        return bool(self.now[kind] - self._expected[kind] > self._held(kind, rows) / 2)

    def growth(self, kind: int) -> float:
        return float(self.now[kind] / max(self._expected[kind], 1))

    def _held(self, kind: int, rows: Integers) -> float:
        return self._events.count(rows[self._events.classes[rows] == kind])
