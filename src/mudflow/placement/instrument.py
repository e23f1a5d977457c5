"""Noticing that the instrument has plainly changed: a gain and an offset on a channel's signal.

Each channel's own histogram proposes changes. One is believed only if it brings the sample's cells
closer to an example's in all channels at once, and in both directions. So the tube's normal cells
are its controls: a population that has moved, grown or vanished alone cannot carry a channel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.compiled import fast_kernel
from mudflow.placement.densities import CENTRES, EDGES, blurred, profiles
from mudflow.placement.rulers import Ruler

KEPT_EVENTS = 600
_COMPARED_EVENTS = 1_500
_HISTOGRAM_EVENTS = 8_000
_FEWEST_EVENTS = 200
# Past fivefold either way a stain has failed, and following it would hide that.
_LOG_GAINS = np.log(5) * np.linspace(-1, 1, 11)
_PEAKS = 3
_PROPOSALS = 2
_REFINEMENTS = 4
# Samples of one run differ by less than this, and such a channel is not searched.
_USUAL_MISFIT = 0.15
# A proposal must leave at most this share of the misfit.
_CLEARLY_BETTER = 0.5
# The misfit that a change is charged for each e-fold of gain, and per unit move of zero.
_GAIN_COST, _OFFSET_COST = 0.01, 0.2
# A change must bring the cells this much closer, as a root mean square.
_PLAINLY = 0.03


class InstrumentChange(NamedTuple):
    """The sample's signal is the examples' times `gain`, plus `offset`."""

    gain: float
    offset: float

    def applied(self, ruler: Ruler, positions: Floats) -> Floats:
        return ruler.of_signal(ruler.signal(positions) * self.gain + self.offset)

    def undone(self, ruler: Ruler, positions: Floats) -> Floats:
        return ruler.of_signal((ruler.signal(positions) - self.offset) / self.gain)


def instrument_changes(
    rulers: Sequence[Ruler], counts: Floats, events: Floats, positions: Floats
) -> dict[int, InstrumentChange]:
    """The axes on which the sample differs from every example, each with its change.

    Parameters
    ----------
    counts : `(examples, axes, BINS)`, their histograms.
    events : `(examples, axes, KEPT_EVENTS)`, the positions of some of their events.
    positions : `(axes, events)` of the sample, finite and in random order.
    """
    if positions.shape[1] < _FEWEST_EVENTS:
        return {}
    proposals, misfits = {}, np.zeros(len(counts))
    for axis, ruler in enumerate(rulers):
        search = _Search(ruler, counts[:, axis], positions[axis, :_HISTOGRAM_EVENTS])
        found, least = search.proposals()
        misfits += np.log(least + 1e-3)
        if found:
            proposals[axis] = found
    if not proposals:
        return {}
    return _confirmed(rulers, proposals, events[misfits.argmin()], positions[:, :_COMPARED_EVENTS])


class _Search:
    """A change is searched for as a log gain about a pivot, and the place that the pivot gets."""

    def __init__(self, ruler: Ruler, counts: Floats, positions: Floats) -> None:
        self._ruler, self._counts = ruler, counts
        self._known = profiles(counts[:, None])
        self._sorted = np.sort(positions)
        self._edges = ruler.signal(EDGES[1:-1])

    def proposals(self) -> tuple[list[InstrumentChange], Floats]:
        """The best few changes, and each example's least misfit."""
        [unchanged] = self._misfits(np.ones(1), np.zeros(1))
        if unchanged.min() < _USUAL_MISFIT:
            return [], unchanged
        ruler = self._ruler
        ours = self._counts / (self._counts.sum(axis=1, keepdims=True) + 1e-9)
        pivots = _peaks(ours.sum(axis=0), CENTRES)
        theirs, edges = np.histogram(self._sorted, len(CENTRES), _extent(self._sorted))
        places = _peaks(theirs, (edges[1:] + edges[:-1]) / 2)
        zero = ruler.of_signal(np.zeros(1))
        pairs = [(pivot, place) for pivot in pivots for place in places] + [(zero[0], zero[0])]
        starts = np.array([(*pair, gain) for pair in pairs for gain in _LOG_GAINS]).T
        costs = self._costs(starts).min(axis=1).reshape(len(pairs), -1)
        best = np.argsort(costs.min(axis=1), kind="stable")[:_PROPOSALS]
        refined = [
            self._refined(starts[:, at * len(_LOG_GAINS) + costs[at].argmin()]) for at in best
        ]
        changes = np.array(refined).T
        costs = self._costs(changes)
        order = np.argsort(costs.min(axis=1), kind="stable")
        gains, offsets = self._lines(changes)
        good = [at for at in order if costs[at].min() < _CLEARLY_BETTER * unchanged.min()]
        found = [InstrumentChange(float(gains[at]), float(offsets[at])) for at in good]
        return found, np.minimum(unchanged, costs.min(axis=0)) if found else unchanged

    def _refined(self, change: Floats) -> Floats:
        """Pattern search, with steps that halve."""
        around = np.array([(0, place, gain) for place in (0, -1, 1) for gain in (0, -1, 1)]).T
        steps = np.array([[0], [0.02], [(_LOG_GAINS[1] - _LOG_GAINS[0]) / 2]])
        for halvings in range(_REFINEMENTS):
            tried = change[:, None] + around * steps / 2**halvings
            change = tried[:, self._costs(tried).min(axis=1).argmin()]
        return change

    def _lines(self, changes: Floats) -> tuple[Floats, Floats]:
        pivots, places = self._ruler.signal(changes[:2])
        gains = np.exp(changes[2])
        return gains, places - gains * pivots

    def _costs(self, changes: Floats) -> Floats:
        gains, offsets = self._lines(changes)
        zeros = self._ruler.of_signal(np.append(offsets, 0))
        charge = _GAIN_COST * np.abs(changes[2]) + _OFFSET_COST * np.abs(zeros[:-1] - zeros[-1])
        return np.asarray(self._misfits(gains, offsets) + charge[:, None])

    def _misfits(self, gains: Floats, offsets: Floats) -> Floats:
        """`(changes, examples)`: between the profiles, once each change is undone."""
        edges = self._ruler.of_signal((np.outer(gains, self._edges) + offsets[:, None]).ravel())
        below = np.searchsorted(self._sorted, edges.astype(np.float32)).reshape(len(gains), -1)
        counts = np.diff(below, prepend=0, append=len(self._sorted))
        gaps = profiles(np.maximum(counts, 0)[:, None])[:, None] - self._known
        return np.asarray(np.square(gaps).sum(axis=(2, 3)))


def _extent(ordered: Floats) -> tuple[float, float]:
    """The axis, and as much more as the events need."""
    low, high = ordered[[len(ordered) // 200, -1 - len(ordered) // 200]]
    return min(low, EDGES[0]), max(high, EDGES[-1])


def _peaks(counts: Floats, places: Floats) -> Floats:
    smooth = np.pad(blurred(counts, 2.0), 1)
    peaks = np.flatnonzero((smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] >= smooth[2:]))
    return places[peaks[np.argsort(-smooth[peaks + 1], kind="stable")[:_PEAKS]]]


def _confirmed(
    rulers: Sequence[Ruler],
    proposals: dict[int, list[InstrumentChange]],
    example: Floats,
    positions: Floats,
) -> dict[int, InstrumentChange]:
    """Starts from every axis's best proposal, since several may have changed together."""
    undone = positions.copy()
    for axis, found in proposals.items():
        undone[axis] = found[0].undone(rulers[axis], positions[axis])

    def distances(axis: int, row: Floats) -> Floats:
        undone[axis] = row
        return _mean_gaps(example, undone)

    chosen = {}
    for axis, found in proposals.items():
        rows = [change.undone(rulers[axis], positions[axis]) for change in found]
        tried = np.array([distances(axis, row) for row in rows])
        best = int(tried.sum(axis=1).argmin())
        closer = distances(axis, positions[axis]) - tried[best]
        if min(closer[0], closer.sum()) > _PLAINLY**2:
            chosen[axis], undone[axis] = found[best], rows[best]
    return chosen


def _mean_gaps(example: Floats, sample: Floats) -> Floats:
    """The mean squared distance from an example's event to the sample's nearest, and back."""
    points = [np.ascontiguousarray(np.clip(each, -1, 4), np.float32) for each in (example, sample)]
    forth, back = (np.full(each.shape[1], 1e9, np.float32) for each in points)
    _nearest(points[0], points[1], np.empty_like(back), forth, back)
    return np.array([forth.mean(), back.mean()])


@fast_kernel
def _nearest(ours: Floats, theirs: Floats, squares: Floats, forth: Floats, back: Floats) -> None:
    for event in range(len(forth)):
        for i in range(len(back)):
            squares[i] = 0
        for axis in range(len(ours)):
            own, others = ours[axis, event], theirs[axis]
            for i in range(len(back)):
                squares[i] += (others[i] - own) * (others[i] - own)
        least = forth[event]
        for i in range(len(back)):
            back[i] = min(back[i], squares[i])
            least = min(least, squares[i])
        forth[event] = least
