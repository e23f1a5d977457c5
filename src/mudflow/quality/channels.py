"""Faults of whole channels. One fault upsets much else, so only the best explanation is given."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.text import listed
from mudflow.core.verdict import Reason
from mudflow.quality.baseline import Baseline
from mudflow.quality.histograms import GainFit
from mudflow.quality.space import Signal, to_bins, to_levels
from mudflow.quality.spillover import leak_reason, leaks, leans, matrix_reason

# What is assumed of a lab before any sample is seen. It counts as two samples.
_PRIOR_SAMPLES, _PRIOR_LOG_GAIN, _PRIOR_MISFIT = 2, 0.22, 0.1
_LEAST_LOG_GAIN = 0.55
_SWAP_SUSPECTS, _SWAP_EVENTS = 5, 500


def detected_quantiles(signals: tuple[Signal, ...], detected: Floats) -> Floats:
    """`(signals, 4)`: the dimmest, middle, bright and brightest levels."""
    ordered = np.sort(to_levels(signals, detected), axis=1)
    return ordered[:, (np.array([0.005, 0.5, 0.95, 0.995]) * ordered.shape[1]).astype(int)]


def gain_spreads(usual: Baseline) -> Floats:
    """How much each channel's log gain varies from sample to sample."""
    squares = usual.log_gains**2
    # A few samples say more about the panel as a whole than about any one channel.
    gated = squares[:, [signal.gated and signal.stained for signal in usual.signals]]
    return _shrunk_root_mean(squares, max(gated.mean() if gated.size else 0, _PRIOR_LOG_GAIN**2))


def gain_limits(usual: Baseline) -> Floats:
    return np.maximum(_LEAST_LOG_GAIN, 3 * gain_spreads(usual))


@dataclass(frozen=True)
class ChannelCheck:
    """`values` and `detected` are `(signals, events)`, after and before compensation.

    `applied` has the coefficients of the matrix between the two.
    """

    usual: Baseline
    values: Floats
    detected: Floats
    applied: Floats | None

    @cached_property
    def levels(self) -> Floats:
        return to_levels(self.usual.signals, self.values)

    @cached_property
    def likeness(self) -> GainFit:
        return self._likeness(to_bins(self.levels))

    def faults(self) -> list[Reason]:
        signals = self.usual.signals
        if self._flat.any():
            return [self._dead_reason(self._flat)]
        leaking = leaks(leans(signals, self.levels), self.usual.leans)
        leaking *= self._misfits > 1.1
        disturbed = (self._misfits > 1.3) | leaking.any(axis=0)
        matrix = matrix_reason(signals, self.applied, self.usual.coefficients, disturbed)
        if matrix and not self._is_compensated:
            return [matrix]
        if pair := self._swapped():
            first, second = (signals[at].title for at in pair)
            text = f"{first} and {second} look swapped: each has the other's usual pattern."
            return [Reason("technical", "swapped_channels", text)]
        if self._dead.any():
            return [self._dead_reason(self._dead)]
        at_detector = self._at_detector
        unexplained = leaking * np.outer(~at_detector, ~at_detector)
        if matrix and not at_detector.any():
            return [matrix]
        is_target = unexplained.any(axis=0)
        if np.count_nonzero(unexplained) > np.count_nonzero(leaking) / 2 and (
            is_target.sum() > 1 or not (self.shifted & ~is_target).any()
        ):
            return [leak_reason(signals, unexplained)]
        return [self._shift_reason()] if self.shifted.any() else []

    @cached_property
    def shifted(self) -> Mask:
        gains, spreads = np.abs(self.likeness.log_gains), gain_spreads(self.usual)
        shifted = gains >= gain_limits(self.usual)
        # Dim and saturated events hide part of a change, which then shows as a poor fit.
        is_pure = self._misfit(self.likeness.at_best) < 1
        is_piled = np.array([signal.blind_bins > 0 for signal in self.usual.signals])
        is_unsure = is_piled | ~is_pure
        shifted |= is_unsure & (self._misfits > 1.5) & (gains > np.maximum(0.35, 1.5 * spreads))
        shifted |= self._misfits > 2.2
        # Stains that no gate uses are often meant to vary, so a gain has to explain all of it.
        is_certain = is_pure & (gains >= np.maximum(0.9, gain_limits(self.usual)))
        gated = np.array([signal.gated for signal in self.usual.signals])
        return np.where(gated, shifted, is_certain & (self._misfits > 1.7))

    @property
    def upset(self) -> Mask:
        """The shifted channels, or all if compensation has spread a detector's fault."""
        return self.shifted | self._at_detector.any()

    @cached_property
    def _at_detector(self) -> Mask:
        """The shifts that show before compensation, and so are no mere result of another."""
        moves = np.abs(self._detected_moves) * self.shifted * self._is_compensated
        at_detector: Mask = moves > max(0.5, 0.6 * moves.max())
        return at_detector

    def _likeness(self, bins: Integers) -> GainFit:
        usual = self.usual
        return GainFit.of(
            usual.signals, usual.reference_histograms.histograms(bins), usual.histograms
        )

    def _misfit(self, overlaps: Floats) -> Floats:
        """Hellinger's distance from the training samples, over its usual size."""
        distances = np.sqrt(np.maximum(1 - overlaps, 0))
        misfits: Floats = distances / _shrunk_root_mean(1 - self.usual.overlaps, _PRIOR_MISFIT)
        return misfits

    @cached_property
    def _misfits(self) -> Floats:
        return self._misfit(self.likeness.as_found)

    @property
    def _is_compensated(self) -> bool:
        return self.applied is not None and bool(self.applied.any())

    @cached_property
    def _quantiles(self) -> Floats:
        return detected_quantiles(self.usual.signals, self.detected)

    @cached_property
    def _detected_moves(self) -> Floats:
        moves: Floats = (self._quantiles - np.median(self.usual.quantiles, axis=0))[:, 2:].mean(1)
        return moves

    @cached_property
    def _reach(self) -> Floats:
        """Each channel's range of linear values, or its top, over the smallest in training."""
        found, usual = (np.sinh(each) for each in (self._quantiles, self.usual.quantiles))
        least = (usual[..., -1] - usual[..., 0]).min(axis=0)
        reach: Floats = (found[:, -1] - found[:, 0]) / np.maximum(least, 1e-9)
        top = usual[..., -1].min(axis=0)
        height = np.maximum(found[:, -1] / np.maximum(top, 1), 0.01)
        return np.minimum(np.where(least > 0.05, reach, 1), np.where(top > 4, height, 1))

    @cached_property
    def _flat(self) -> Mask:
        return self._reach < 1e-4

    @cached_property
    def _dead(self) -> Mask:
        """Lacking a population is no fault: the cells that usually show must be there, and dark."""
        is_dark = self._quantiles[:, -1] < self.usual.quantiles[..., 1].min(axis=0)
        is_dark &= (self._misfit(self.likeness.at_best) > 1.5) & (self._reach < 0.6)
        stained = np.array([signal.stained for signal in self.usual.signals])
        is_lost = (self._reach < 0.12) & (self._misfits > 1.2) & stained
        is_lost &= (self._reach < 0.05) | (self._misfit(self.likeness.at_best) > 1.2)
        dead: Mask = is_dark | is_lost
        return dead

    def _swapped(self) -> tuple[int, int] | None:
        signals, atlas = self.usual.signals, self.usual.reference_histograms
        oddness = self._misfits + self.shifted
        ranked = [int(at) for at in np.argsort(-oddness) if signals[at].stained]
        if len(ranked) < 2 or oddness[ranked[0]] < 1.3:
            return None
        pairs = {*combinations(ranked[:_SWAP_SUSPECTS], 2)}
        pairs |= {(ranked[0], other) for other in ranked[1 : 2 * _SWAP_SUSPECTS]}
        # Stains that change places spill as ever. Detectors that do are compensated wrongly.
        ways = (False, True) if self._is_compensated else (False,)
        trials = [(pair, way) for pair in sorted(pairs) for way in ways]
        some = slice(_SWAP_EVENTS)
        tried = [self.levels[:, some], *(self._unswapped(*trial, some) for trial in trials)]
        costs = atlas.total_costs(to_bins(np.hstack(tried))).min(axis=1)
        costs = costs.reshape(len(tried), -1).mean(axis=1)
        if (saving := costs[0] - costs[1:].min()) < 0.1:
            return None
        pair, way = trials[costs[1:].argmin()]
        mended = self._likeness(to_bins(self._unswapped(pair, way, slice(None)))).as_found
        # Two dim stains look alike, so a slight saving has to mend the sample's worst channel.
        if saving < 0.6 and self._misfit(mended)[ranked].max() > 0.85 * self._misfits[ranked].max():
            return None
        before, by_gain, after = (
            each[list(pair)] for each in (self.likeness.as_found, self.likeness.at_best, mended)
        )
        beats_gain = after.mean() > by_gain.mean() - 0.02
        mends = (after > before - 0.1).all() and (1 - after).sum() < 0.8 * (1 - before).sum()
        return (min(pair), max(pair)) if mends and beats_gain else None

    def _unswapped(self, pair: tuple[int, int], at_detectors: bool, events: slice) -> Floats:
        """The levels that the events would have if two channels changed places."""
        first, second = pair
        if not at_detectors:
            order = np.arange(len(self.levels))
            order[[first, second]] = second, first
            return self.levels[order, events]
        change = self.detected[second, events] - self.detected[first, events]
        weights = (self._unmixing[first] - self._unmixing[second])[:, None]
        return to_levels(self.usual.signals, self.values[:, events] + weights * change)

    @cached_property
    def _unmixing(self) -> Floats:
        assert self.applied is not None
        inverse = np.linalg.pinv(self.applied + np.eye(len(self.applied)))
        return inverse.round(5).astype(np.float32)

    def _dead_reason(self, dead: Mask) -> Reason:
        titles = listed(self.usual.signals[at].title for at in np.flatnonzero(dead))
        return Reason(
            "technical",
            "dead_channel",
            f"No signal in {titles}, where training had some: a dead detector or a missing stain.",
        )

    def _shift_reason(self) -> Reason:
        shifted, log_gains = self.shifted, self.likeness.log_gains
        if self._at_detector.any():
            stained = [signal.stained for signal in self.usual.signals]
            shifted, log_gains = (
                self._at_detector,
                np.where(stained, self._detected_moves, log_gains),
            )

        def told(at: int) -> str:
            title, log_gain = self.usual.signals[at].title, log_gains[at]
            if abs(log_gain) < 0.25:
                return f"{title} has another shape"
            way = "brighter" if log_gain > 0 else "dimmer"
            return f"{title} is about {np.exp(abs(log_gain)):.1f}-fold {way}"

        worst_first = [int(at) for at in np.argsort(-self._misfits) if shifted[at]]
        text = f"Shifted against training, across cell types: {listed(map(told, worst_first), 4)}."
        return Reason("technical", "shifted_channel", text)


def _shrunk_root_mean(squares: Floats, prior: float) -> Floats:
    # A lone training sample is as far from the lab's average as the new one is.
    total = squares.sum(axis=0) + _PRIOR_SAMPLES * prior * (1 if len(squares) else 2)
    root: Floats = np.sqrt(total / (len(squares) + _PRIOR_SAMPLES))
    return root
