"""The gates that share one plot, and the vote of the lab's examples on where they go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Gate
from mudflow.gates.handles import dragged, handles_of
from mudflow.placement.densities import in_strips, profiles, read_at
from mudflow.placement.handles import sides_of
from mudflow.placement.rulers import Ruler, positions_of
from mudflow.placement.settling import settled
from mudflow.placement.warping import Warps, warp

# Open sides are worked with at this position, far off any plot.
OFF_PLOT = 50.0
# Drawings that differ by less than this, a tenth of a bin, are one template on other scales.
_UNMOVED = 1e-3
# A histogram of this many events is half noise, and is trusted half.
_NOISY_EVENTS = 2_000
# The whole tube shows a channel's shift even where the parent is small, though less exactly.
_WHOLE_TUBE_WEIGHT = 0.4
# An example that fits twice as well gets 2 to this power times the vote.
_LIKENESS_POWER = 3.0
# The share of the vote that is spread evenly, since even a twin's gate has a hand's error in it.
_EVEN_SHARE = 0.1
# How much of an example's likeness is that of the whole tube: the same day, site or donor.
_TUBE_LIKENESS = 0.5
# A shift is followed by half when its square is this many times its variance.
_SCEPTICISM = 0.3
# A move that changes by this much without the crowd, about a peak's width, followed the crowd.
_DRAGGED = 0.06


class DrawnGate(NamedTuple):
    """The lab's usual gate. `features` are the model's axes that it is drawn on."""

    path: PopulationPath
    gate: Gate
    features: tuple[int, ...]


class Vote(NamedTuple):
    """`(axes, handles)`: where the lab's gates lie in the likest examples, and where they go."""

    usual: Floats
    placed: Floats
    variances: Floats


@dataclass(frozen=True)
class Plot:
    """Siblings on the same axes, as they were drawn on each of some examples.

    Attributes
    ----------
    examples : the examples' numbers.
    handles : `(examples, axes, handles)` of all the gates, as positions.
    counts : `(examples, axes, 2, STRIPS, BINS)`, the parent's events and then the whole tube's.
    """

    gates: tuple[DrawnGate, ...]
    examples: Integers
    handles: Floats
    counts: Floats

    @property
    def features(self) -> tuple[int, ...]:
        return self.gates[0].features

    @cached_property
    def is_template(self) -> bool:
        """Whether the lab has shown, on several samples, that it does not move these gates."""
        return len(self.handles) > 1 and bool(np.ptp(self.handles, axis=0).max() < _UNMOVED)

    def vote(
        self, seen: Floats, controls: Floats | None, voters: Integers, tube_misfits: Floats
    ) -> Vote:
        """`voters` index this plot's examples, whose whole tubes have these log misfits.

        `seen` are the plot's histograms. Where one kind of cell has taken over the tube,
        `controls` are those without the crowd, and a move must hold for them too.
        """
        usual, voted, variances = self._warped(seen, voters, tube_misfits)
        if controls is not None:
            _, checked, unsure = self._warped(controls, voters, tube_misfits)
            dragged_along = np.abs(voted - checked).max(axis=1) > _DRAGGED
            voted[dragged_along] = usual[dragged_along]
            variances[dragged_along] = unsure[dragged_along]
        placed = [
            settled(
                usual[at], voted[at], variances[at], self._across(voted, at), self._sides, parent
            )
            for at, parent in enumerate(seen[:, 0])
        ]
        return Vote(usual, np.array(placed), variances)

    def _warped(self, histograms: Floats, voters: Integers, tube_misfits: Floats) -> Vote:
        counts = in_strips(histograms)
        own, sizes = _curves(counts), counts.sum(axis=(2, 3))
        noise = _NOISY_EVENTS / (self._sizes[voters] + 1) + _NOISY_EVENTS / (sizes + 1)
        trust = (np.array([1, _WHOLE_TUBE_WEIGHT]) / (1 + noise)).repeat(own.shape[1] // 2, axis=2)
        return _tally(self.handles[voters], warp(self._known[voters], own, trust), tube_misfits)

    def _across(self, handles: Floats, axis: int) -> Floats:
        """A range on a histogram runs across all of it."""
        if len(handles) > 1:
            return np.asarray(handles[(axis + 1) % len(handles)])
        return np.arange(handles.shape[1]) % 2.0

    def split(self, handles: Floats) -> list[Floats]:
        """Each gate's part of an array of all handles, on that gate's own order of the axes."""
        return [handles[part] for part in self._parts]

    def shaped(self, scaled: Floats) -> list[Gate]:
        """The gates with their handles there. Open sides stay open."""
        return [
            msgspec.structs.replace(
                each.gate, shape=dragged(each.gate.shape, np.where(np.isinf(own), own, part))
            )
            for each, part, own in zip(self.gates, self.split(scaled), self._own, strict=True)
        ]

    @cached_property
    def usual_handles(self) -> Floats:
        """On their scales, and not as positions."""
        return _side_by_side(self.gates, self._own)

    @cached_property
    def _own(self) -> list[Floats]:
        return [handles_of(each.gate.shape) for each in self.gates]

    @cached_property
    def _parts(self) -> list[tuple[Integers, slice]]:
        ends = [0, *accumulate(each.shape[1] for each in self._own)]
        return [
            (np.array(list(map(self.features.index, each.features))), slice(*span))
            for each, span in zip(self.gates, pairwise(ends), strict=True)
        ]

    @cached_property
    def _sides(self) -> list[list[int]]:
        return list(sides_of([each.gate.shape for each in self.gates]).T.tolist())

    @cached_property
    def _known(self) -> Floats:
        return _curves(self.counts)

    @cached_property
    def _sizes(self) -> Floats:
        return np.asarray(self.counts.sum(axis=(3, 4), dtype=np.float32))


def joined_handles(
    gates: Sequence[DrawnGate], handles: Mapping[PopulationPath, Floats], rulers: Sequence[Ruler]
) -> Floats:
    """The handles of a plot's gates as one array of positions, on the first gate's axes."""
    scaled = _side_by_side(gates, [handles[each.path] for each in gates])
    positions = positions_of([rulers[at] for at in gates[0].features], scaled)
    return np.clip(positions, -OFF_PLOT, OFF_PLOT)


def _side_by_side(gates: Sequence[DrawnGate], handles: Sequence[Floats]) -> Floats:
    rows = (list(map(each.features.index, gates[0].features)) for each in gates)
    return np.hstack([own[order] for own, order in zip(handles, rows, strict=True)])


def _curves(counts: Floats) -> Floats:
    """The parent's profiles and the tube's, as one set of curves."""
    curves = profiles(counts)
    return curves.reshape(*curves.shape[:-3], -1, curves.shape[-1])


def _tally(handles: Floats, warps: Warps, tube_misfits: Floats) -> Vote:
    """The handles' usual places, where the warps put them, and its variance."""
    misfits = (1 - _TUBE_LIKENESS) * np.log(warps.misfits + 1e-9)
    misfits += _TUBE_LIKENESS * tube_misfits[:, None]
    votes = np.exp(_LIKENESS_POWER * (misfits.min(axis=0) - misfits))[..., None]
    votes = (1 - _EVEN_SHARE) * votes / votes.sum(axis=0) + _EVEN_SHARE / len(votes)
    shifts, unsure = read_at(np.array([warps.shifts, warps.variances]), handles)
    usual, shift, variance = (votes * np.array([handles, shifts, unsure])).sum(axis=1)
    voted = usual + shift**3 / (shift**2 + _SCEPTICISM * variance + 1e-12)
    return Vote(usual, voted, variance + (votes * (handles + shifts - voted) ** 2).sum(axis=0))
