"""Noticing that the instrument has plainly changed: a gain and an offset on a channel's signal.

Each channel's own histogram proposes changes. One is believed only if it brings the sample's cells
closer to an example's in all channels at once, and in both directions. So the tube's normal cells
are its controls: a population that has moved, grown or vanished alone cannot carry a channel.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.placement.densities import (
    CENTRES,
    EDGES,
    TAILS,
    blurred,
    marginal_counts,
    profiles,
    to_bins,
)
from mudflow.placement.resemblance import COMPARED_EVENTS, mean_gaps, unmatched_shares
from mudflow.placement.rulers import Ruler

# Of each example: enough for a few events of a population of 1%.
KEPT_EVENTS = 600
# The tails of a histogram are smooth at the first count, and only noise under the second.
HISTOGRAM_EVENTS, _FEWEST_EVENTS = 8_000, 200
# Past fivefold either way a stain has failed, and following it would hide that.
_LOG_GAINS = np.log(5) * np.linspace(-1, 1, 11)
# A stain has a negative, a dim and a bright peak at most. The runner-up among the ways to pair them
# is kept in case the best is the wrong peak, and four halvings fix a gain to 2%.
_PEAKS, _PROPOSALS, _REFINEMENTS = 3, 2, 4
# A change's evidence is the misfit without it, less this many times the misfit that it leaves.
_LEFT_OVER = 1.7
# Donors and stainings of one study seldom give this much evidence, so one channel needs it.
_PLAIN_EVIDENCE = 0.15
# Where this share of the channels give at least the weaker evidence, they vouch for each other.
_MANY_CHANNELS, _FEWEST_CHANNELS, _SOME_EVIDENCE = 0.5, 3, 0.02
# The misfit that a change is charged for each e-fold of gain, and per unit move of zero.
_GAIN_COST, _OFFSET_COST = 0.005, 0.1
# A change must leave at most this share of the misfit. A typical changed channel must then fit
# about as well as another donor's would.
_BETTER, _MOST_LEFT = 0.9, 0.085
# With the changes undone, most of the example's cells must be found in the sample, and hardly more
# of the sample's may be strangers. Otherwise one population was stretched to pass for several.
_MOST_MISSING, _MOST_ESTRANGED = 0.45, 0.05
# A tube of another tissue lacks many of them, but this share of its own must then become known.
_MANY_RECOGNISED = 0.3
# Either way, a change that leaves this share of the cells unknown has explained nothing.
_MOST_STRANGERS = 2 / 3
# As root mean squares: a lone change must bring the cells this much closer, and one of many must
# not take them farther apart than chance does.
_PLAINLY, _NOISE = 0.05, 0.025


class InstrumentChange(NamedTuple):
    """The sample's signal is the examples' times `gain`, plus `offset`."""

    gain: float
    offset: float

    def applied(self, ruler: Ruler, positions: Floats) -> Floats:
        return ruler.of_signal(ruler.signal(positions) * self.gain + self.offset)

    def undone(self, ruler: Ruler, positions: Floats) -> Floats:
        return ruler.of_signal((ruler.signal(positions) - self.offset) / self.gain)


def instrument_changes(
    rulers: Sequence[Ruler], counts: Floats, known: Floats, events: Floats, positions: Floats
) -> dict[int, InstrumentChange]:
    """The axes on which the sample differs from every example, each with its change.

    Parameters
    ----------
    counts : `(examples, axes, BINS)`, their histograms.
    known : the profiles of those, seen as `TAILS`.
    events : `(examples, axes, KEPT_EVENTS)`, the positions of some of their events.
    positions : `(axes, events)`, of up to `HISTOGRAM_EVENTS`, finite and in random order.
    """
    if positions.shape[1] < _FEWEST_EVENTS:
        return {}
    gaps = known - profiles(marginal_counts(to_bins(positions))[:, None], TAILS)
    unchanged = np.square(gaps).sum(axis=(2, 3)).T
    if unchanged.min(axis=1).max() < _PLAIN_EVIDENCE:
        return {}
    searches = [
        _Search(ruler, counts[:, axis], known[:, axis], positions[axis], unchanged[axis])
        for axis, ruler in enumerate(rulers)
    ]
    found = [search.proposals() for search in searches]
    likely = sum(own[0].evidence >= _SOME_EVIDENCE for own in found if own)
    widely = likely >= max(_MANY_CHANNELS * len(found), _FEWEST_CHANNELS)
    proposals = {
        axis: changes
        for axis, own in enumerate(found)
        if (changes := [each.change for each in own if widely or each.evidence >= _PLAIN_EVIDENCE])
    }
    if not proposals:
        return {}
    if np.median([found[axis][0].misfits.min() for axis in proposals]) > _MOST_LEFT:
        return {}
    misfits = [
        found[axis][0].misfits if axis in proposals else search.unchanged
        for axis, search in enumerate(searches)
    ]
    likest = events[np.log(np.add(misfits, 1e-3)).sum(axis=0).argmin()]
    return _confirmed(rulers, proposals, likest, positions[:, :COMPARED_EVENTS], widely)


class _Proposal(NamedTuple):
    """`misfits` are those that the change leaves, with each example."""

    change: InstrumentChange
    evidence: float
    misfits: Floats


class _Search:
    """A change is searched for as a log gain about a pivot, and the place that the pivot gets."""

    def __init__(
        self, ruler: Ruler, counts: Floats, known: Floats, positions: Floats, unchanged: Floats
    ) -> None:
        """`unchanged` is the misfit with each example as things stand."""
        self._ruler, self._counts, self._known, self.unchanged = ruler, counts, known, unchanged
        self._sorted = np.sort(positions)
        self._edges = ruler.signal(EDGES[1:-1])

    def proposals(self) -> list[_Proposal]:
        """The few changes that fit better than none, the best first."""
        if self.unchanged.min() < _SOME_EVIDENCE:
            return []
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
        evidence = (self.unchanged.min() - _LEFT_OVER * costs.min(axis=1)).tolist()
        lines = map(InstrumentChange, *(each.tolist() for each in self._lines(changes)))
        found = sorted(map(_Proposal, lines, evidence, costs), key=lambda each: -each.evidence)
        return [each for each in found if each.misfits.min() < _BETTER * self.unchanged.min()]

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
        gaps = profiles(np.maximum(counts, 0)[:, None], TAILS)[:, None] - self._known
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
    widely: bool,
) -> dict[int, InstrumentChange]:
    """Starts from every axis's best proposal, since several may have changed together."""
    undone = positions.copy()
    for axis, found in proposals.items():
        undone[axis] = found[0].undone(rulers[axis], positions[axis])

    def distances(axis: int, row: Floats) -> Floats:
        undone[axis] = row
        return mean_gaps(example, undone)

    chosen = {}
    for axis, found in proposals.items():
        rows = [change.undone(rulers[axis], positions[axis]) for change in found]
        tried = np.array([distances(axis, row) for row in rows])
        best = int(tried.sum(axis=1).argmin())
        closer = distances(axis, positions[axis]) - tried[best]
        forth, both = (-(_NOISE**2), -(_NOISE**2)) if widely else (0, _PLAINLY**2)
        if closer[0] > forth and closer.sum() > both:
            chosen[axis], undone[axis] = found[best], rows[best]
    before, after = (unmatched_shares(example, each) for each in (positions, undone))
    estranged = after[1] - before[1]
    whole = after[0] < _MOST_MISSING and estranged < _MOST_ESTRANGED
    believed = after[1] < _MOST_STRANGERS and (whole or estranged < -_MANY_RECOGNISED)
    return chosen if believed else {}
