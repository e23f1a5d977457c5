"""Everything that a model knows about where its gates go, and placing them on one sample."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats, Mask
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Bounds, Gate
from mudflow.placement.densities import (
    BIN_WIDTH,
    TAILS,
    histograms_of,
    marginal_counts,
    profiles,
    to_bins,
)
from mudflow.placement.instrument import HISTOGRAM_EVENTS, InstrumentChange, instrument_changes
from mudflow.placement.margins import Margins
from mudflow.placement.plot import Plot
from mudflow.placement.resemblance import uncrowded
from mudflow.placement.rulers import STRAYS, Ruler, positions_of

# Only the likest examples vote, so that the time per sample does not grow with the study.
_VOTERS = 12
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
# From the middle of a plot: a whole plot beyond its ends, where scales soon overflow.
_FAR_OFF = 1.5
# A handle, and the two ends of its spread.
_AROUND = np.array([[0], [-0.5], [0.5]])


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

    @cached_property
    def tails(self) -> Floats:
        return profiles(self.counts[:, :, None], TAILS)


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
        complete = np.isfinite(summary).all(axis=0)
        self._complete = slice(None) if complete.all() else complete
        summary = summary[:, self._complete]
        positions = positions_of(rulers, summary[:, :HISTOGRAM_EVENTS])
        self._piles = piles_of(positions)
        seen = [axis for axis in range(len(rulers)) if axis not in absent]
        changes = instrument_changes(
            [rulers[at] for at in seen],
            placer.counts[:, seen],
            placer.tails[:, seen],
            placer.events[:, seen],
            positions[seen],
        )
        self.changes: dict[int, InstrumentChange] = {seen[at]: each for at, each in changes.items()}

        def undone(axis: int, events: slice = slice(None)) -> Floats:
            ruler, change = rulers[axis], self.changes.get(axis)
            own = ruler.positions(summary[axis, events])
            return change.undone(ruler, own) if change else own

        # An axis at a time, which stays in the processor's cache.
        self._bins = np.array([to_bins(undone(axis)) for axis in range(len(rulers))])
        gaps = placer.profiles - profiles(marginal_counts(self._bins)[:, None])
        self._misfits = np.log(np.square(gaps).sum(axis=(2, 3)) + 1e-9)[:, seen].mean(axis=1)
        self._uncrowded = uncrowded(
            placer.events[self._misfits.argmin(), seen],
            lambda events: np.array([undone(axis, events) for axis in seen]),
        )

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
        piles = self._placer.piles[plot.examples[voters[0]]]
        scaled, scaled_spreads = np.empty((2, *placed.shape))
        for row, axis in enumerate(features):
            own = usual[row], placed[row], spreads[row], piles[axis]
            scaled[row], scaled_spreads[row] = self._on_scale(axis, *own)
        # A vertex far off the plot stays, as pulling it in would turn its sides.
        scaled = np.where(np.abs(usual - 0.5) > _FAR_OFF, plot.usual_handles, scaled)
        gates = [each.gate for each in plot.gates] if kept else plot.shaped(scaled)
        if self.changes:
            gates = list(map(self._with_room, gates, (each.features for each in plot.gates)))
        return {
            each.path: PlacedGate(gate, Margins.of(gate.shape, own))
            for each, gate, own in zip(plot.gates, gates, plot.split(scaled_spreads), strict=True)
        }

    def _with_room(self, gate: Gate, features: tuple[int, ...]) -> Gate:
        """A gain can carry a population past the end of the axis, so the ends go along."""

        def widened(axis: int, bounds: Bounds) -> Bounds:
            if (change := self.changes.get(axis)) is None:
                return bounds
            ruler, ends = self._placer.rulers[axis], np.array(bounds, float)
            moved = ruler.scaled(change.applied(ruler, ruler.positions(np.nan_to_num(ends))))
            low, high = np.minimum(ends, moved)[0], np.maximum(ends, moved)[1]
            return None if np.isnan(low) else float(low), None if np.isnan(high) else float(high)

        return replace(gate, bounds=tuple(map(widened, features, gate.bounds)))

    def _on_scale(
        self, axis: int, usual: Floats, placed: Floats, spreads: Floats, piles: Floats
    ) -> tuple[Floats, Floats]:
        """Positions and their spreads, on the sample's own scaled values."""
        ruler = self._placer.rulers[axis]
        # A gate that reaches past the end of the plot holds the events that are off the scale.
        least, most = (
            np.where(usual >= 1, 1, 0.5 - _FAR_OFF),
            np.where(usual <= 0, 0, 0.5 + _FAR_OFF),
        )
        around = np.minimum(np.maximum(placed, least), most) + _AROUND * spreads
        if change := self.changes.get(axis):
            around = change.applied(ruler, around.ravel()).reshape(around.shape)
        around[0] = _clear_of_piles(around[0], usual, piles, self._piles[axis])
        middle, below, above = ruler.scaled(around)
        return middle, above - below


def _clear_of_piles(placed: Floats, usual: Floats, known: Floats, own: Floats) -> Floats:
    """Events pile up at zero and where a detector saturates. A handle keeps to its side of them.

    `known` are the piles of an example, and `own` those of the sample.
    """
    for inward, pile, its_pile in zip((1, -1), known, own, strict=True):
        if np.isfinite(pile + its_pile):
            gaps = inward * (placed - its_pile)
            beyond = inward * (usual - pile) <= _CLEARANCE / 2
            gaps = np.where(beyond, np.minimum(gaps, -_CLEARANCE), np.maximum(gaps, _CLEARANCE))
            placed = its_pile + inward * gaps
    return placed
