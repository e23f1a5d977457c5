"""Finding density peaks, and following them into another sample.

A peak's position does not depend on how many events its cloud holds, so a change in a sample's
composition cannot pass for drift. Coordinates are shares of the displayed axis.
"""

from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats, Integers

BANDWIDTH = 0.03
FEWEST_IN_PEAK = 15
_FARTHEST_MOVE = 0.16
_CELL = BANDWIDTH / 2
_MOST_CLOUDS = 12
_SEEDS_PER_CLASS = 12
_CLIMBS = 40


class Cells(NamedTuple):
    """Events summarised as the centres of mass of small cells: `points` is `(axes, cells)`."""

    points: Floats
    masses: Floats

    @classmethod
    def of(cls, events: Floats, weights: Floats | None = None) -> "Cells":
        """`events` is `(events, axes)`."""
        keys = np.zeros(len(events), np.int64)
        for values in events.T:
            keys = keys * 1021 + np.floor(np.clip(values, -7, 7) / _CELL).astype(np.int64)
        cells = np.unique(keys, return_inverse=True)[1]
        weights = np.ones(len(events)) if weights is None else weights
        masses = np.bincount(cells, weights)
        points = [np.bincount(cells, weights * values) / masses for values in events.T]
        return cls(np.array(points, np.float32), masses.astype(np.float32))

    def climb(self, starts: Floats) -> tuple[Floats, Floats]:
        """Mean shift from each start: the peak reached, and the events within a bandwidth of it."""
        peaks, masses = starts.astype(np.float32), np.zeros(len(starts), np.float32)
        climbing = np.arange(len(starts))
        for _ in range(_CLIMBS):
            offsets, pull = self._around(peaks[climbing])
            masses[climbing] = pull.sum(axis=1)
            # Overshooting by half more than doubles the pace on a wide cloud.
            steps = 1.5 * (offsets * pull[:, None]).sum(axis=2) / (masses[climbing, None] + 1e-3)
            peaks[climbing] += steps
            climbing = climbing[np.abs(steps).max(axis=1) > 1e-4]
            if not len(climbing):
                break
        return peaks, masses

    def widths(self, peaks: Floats) -> Floats:
        """Each cloud's standard deviation along each axis, from how sharp its peak is."""
        offsets, pull = self._around(peaks)
        seen = (offsets**2 * pull[:, None]).sum(axis=2) / (pull.sum(axis=1)[:, None] + 1e-3)
        flatness = np.minimum(seen / BANDWIDTH**2, 0.96)
        widths: Floats = BANDWIDTH * np.sqrt(flatness / (1 - flatness))
        return widths

    def _around(self, places: Floats) -> tuple[Floats, Floats]:
        """Each cell's offset from each place, and its events under a Gaussian window there."""
        offsets = self.points - places[:, :, None]
        squares = np.minimum(np.square(offsets / BANDWIDTH).sum(axis=1), 100)
        return offsets, np.exp(-0.5 * squares) * self.masses


def find_peaks(events: Floats, weights: Floats, labels: Integers) -> Floats:
    """`(peaks, axes)`, the fullest first. Every class starts some climbs, however small it is."""
    members = [events[labels == label] for label in np.unique(labels)]
    starts = np.concatenate([part[:: -(-len(part) // _SEEDS_PER_CLASS)] for part in members])
    peaks, masses = Cells.of(events, weights).climb(starts)
    kept: list[int] = []
    for peak in np.argsort(-masses, kind="stable"):
        apart = (np.linalg.norm(peaks[kept] - peaks[peak], axis=1) > 2 * BANDWIDTH).all()
        if apart and masses[peak] >= FEWEST_IN_PEAK:
            kept.append(peak)
    return peaks[kept[:_MOST_CLOUDS]]


def follow_peaks(reference: Floats, cells: Cells) -> tuple[Floats, Floats]:
    """Where each reference peak lies in a sample, and its events: none if it is not there."""
    peaks, masses = cells.climb(reference)
    distances = np.linalg.norm(peaks[:, None] - reference, axis=2)
    moves = distances.diagonal()
    # A climb from where an absent cloud used to be ends on its neighbour, or nowhere.
    own = (moves <= distances.min(axis=1, initial=np.inf)) & (moves <= _FARTHEST_MOVE)
    return peaks, np.where(own & (masses >= FEWEST_IN_PEAK), masses, 0)
