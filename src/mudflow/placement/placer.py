"""Everything that a model knows about where its gates go, and placing them on one sample."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Gate
from mudflow.placement.densities import BIN_WIDTH, BINS, profiles, to_bins
from mudflow.placement.instrument import InstrumentChange, instrument_changes
from mudflow.placement.margins import Margins
from mudflow.placement.plot import Plot, histograms_of
from mudflow.placement.resemblance import uncrowded
from mudflow.placement.rulers import STRAYS, Ruler, positions_of

# Only the likest examples vote, so that the time per sample does not grow with the study.
_VOTERS = 8
# The next four give a side's uncertainty. They were set so that doubt averages the true error.
# How far a hand strays when it sets a side twice, and how far one example may lie from the lab's
# habit, which more examples average out.
_HAND, _ONE_EXAMPLE = 0.004, 0.012
# The share of a move that may be wrong, and of a move not made that may have been needed.
_MOVE_ERROR = 0.4
# The variance of the vote overstates the error, as disagreeing examples partly cancel.
_VOTE_ERROR = 0.3
# A value that holds this share of a sample is a pile, which this many events are enough to show.
_PILE_SHARE, _PILE_EVENTS = 0.005, 4_000
# Enough to keep a side off a pile through any rounding.
_CLEARANCE = 1e-4


class PlacedGate(NamedTuple):
    gate: Gate
    margins: Margins


@dataclass(frozen=True)
class Placer:
    """`rulers` belong to the model's first axes. The arrays have a row per example.

    Attributes
    ----------
    counts : `(examples, axes, BINS)`, a histogram of each whole tube.
    events : `(examples, axes, KEPT_EVENTS)`, the positions of some of its events.
    piles : `(examples, axes, 2)`, where its events pile up at each end, or NaN.
    """

    rulers: tuple[Ruler, ...]
    plots: tuple[Plot, ...]
    counts: Floats
    events: Floats
    piles: Floats

    @cached_property
    def plot_of(self) -> Mapping[PopulationPath, Plot]:
        return {each.path: plot for plot in self.plots if len(plot.examples) for each in plot.gates}

    @cached_property
    def profiles(self) -> Floats:
        return profiles(self.counts[:, :, None])


def marginal_counts(positions: Floats, weights: Floats | None = None) -> Floats:
    return np.array([np.bincount(row, weights, BINS) for row in to_bins(positions)], np.float32)


def piles_of(positions: Floats) -> Floats:
    """`(axes, 2)`: where events pile up on one value at each end, or NaN."""
    ordered = np.sort(positions[:, :_PILE_EVENTS], axis=1)
    if not ordered.size:
        return np.full((len(ordered), 2), np.nan)
    first, last = (int(share * ordered.shape[1]) for share in (STRAYS, _PILE_SHARE))
    ends, inward = (
        ordered[:, [first, -1 - first]],
        ordered[:, [last + 1, -2 - last] if last else [-1, 0]],
    )
    return np.where(ends == inward, ends, np.nan)


class Placing:
    """One sample, seen as the examples were: with any change of instrument undone."""

    def __init__(self, placer: Placer, summary: Floats, absent: Collection[int] = ()) -> None:
        """`summary` is `(axes, events)`, scaled, in random order. `absent` axes say nothing."""
        self._placer, rulers = placer, placer.rulers
        summary = summary[: len(rulers)]
        self._complete = np.isfinite(summary).all(axis=0)
        if not self._complete.all():
            summary = summary[:, self._complete]
        positions = positions_of(rulers, summary)
        self._piles = piles_of(positions)
        seen = [axis for axis in range(len(rulers)) if axis not in absent]
        changes = instrument_changes(
            [rulers[at] for at in seen],
            placer.counts[:, seen],
            placer.events[:, seen],
            positions[seen],
        )
        self.changes: dict[int, InstrumentChange] = {seen[at]: each for at, each in changes.items()}
        for axis, change in self.changes.items():
            positions[axis] = change.undone(rulers[axis], positions[axis])
        self._bins = to_bins(positions)
        gaps = placer.profiles - profiles(marginal_counts(positions)[:, None])
        self._misfits = np.log(np.square(gaps).sum(axis=(2, 3)) + 1e-9)[:, seen].mean(axis=1)
        self._uncrowded = uncrowded(placer.events[self._misfits.argmin(), seen], positions[seen])

    def undoing(self) -> Iterator[tuple[int, float, float]]:
        """Each changed axis, with the gain and offset that about undo it on its scaled values."""
        for axis, change in self.changes.items():
            ruler = self._placer.rulers[axis]
            usual = np.quantile(self._placer.events[:, axis], (0.05, 0.95)) + np.array(
                [0, BIN_WIDTH]
            )
            (low, high), (start, end) = (
                ruler.scaled(usual),
                ruler.scaled(change.applied(ruler, usual)),
            )
            gain = float((high - low) / max(end - start, 1e-9))
            yield axis, gain, float(low - gain * start)

    def place(self, plot: Plot, parent: Mask) -> dict[PopulationPath, PlacedGate]:
        """`parent` flags the events of the summary that the plot shows."""
        features, misfits = list(plot.features), self._misfits[plot.examples]
        voters = np.argsort(misfits, kind="stable")[:_VOTERS]
        bins, parent = self._bins[features], parent[self._complete]
        seen, controls = histograms_of(bins, parent), None
        if self._uncrowded is not None:
            controls = histograms_of(bins[:, self._uncrowded], parent[self._uncrowded])
        usual, placed, variances = plot.vote(seen, controls, voters, misfits[voters])
        kept = plot.is_template and self.changes.keys().isdisjoint(features)
        errors = _HAND**2 + (_MOVE_ERROR * (placed - usual)) ** 2
        if kept:
            placed = usual
        else:
            errors += _ONE_EXAMPLE**2 / len(voters) + _VOTE_ERROR * variances
        spreads = np.sqrt(errors)
        known_piles = self._placer.piles[plot.examples[voters[0]]]
        scaled, scaled_spreads = np.empty((2, *placed.shape))
        for row, axis in enumerate(features):
            ruler = self._placer.rulers[axis]
            around = np.clip(placed[row], -1, 2) + np.outer([0, -0.5, 0.5], spreads[row])
            if change := self.changes.get(axis):
                around = change.applied(ruler, around.ravel()).reshape(around.shape)
            own = _clear_of_piles(around[0], usual[row], known_piles[axis], self._piles[axis])
            # A vertex far off the plot stays, as pulling it in would turn its sides.
            far = np.abs(usual[row] - 0.5) > 1.5
            scaled[row] = np.where(far, plot.usual_handles[row], ruler.scaled(own))
            scaled_spreads[row] = ruler.scaled(around[2]) - ruler.scaled(around[1])
        gates = [each.gate for each in plot.gates] if kept else plot.shaped(scaled)
        return {
            each.path: PlacedGate(gate, Margins.of(gate.shape, own))
            for each, gate, own in zip(plot.gates, gates, plot.split(scaled_spreads), strict=True)
        }


def _clear_of_piles(placed: Floats, usual: Floats, known: Floats, own: Floats) -> Floats:
    """Events pile up at zero and off the scale, so a handle stays on its side of those places.

    `known` are the piles of an example, and `own` those of the sample.
    """
    for inward, end, pile, its_pile in zip((1, -1), (0, 1), known, own, strict=True):
        placed, drawn = inward * placed, inward * usual
        placed = np.where(drawn <= inward * end, np.minimum(placed, inward * end), placed)
        if np.isfinite(pile + its_pile):
            outside, inside = (inward * its_pile + gap for gap in (-_CLEARANCE, _CLEARANCE))
            beyond = drawn <= inward * pile + _CLEARANCE / 2
            placed = np.where(beyond, np.minimum(placed, outside), np.maximum(placed, inside))
        placed = inward * placed
    return placed
