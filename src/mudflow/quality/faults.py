"""Faults of whole channels. Each has to account for every cell type that the tube still holds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.quality.baseline import Baseline
from mudflow.quality.cell_types import TYPES
from mudflow.quality.gains import GainFit, votes_cast, votes_of
from mudflow.quality.limits import PRIOR_SAMPLES, TECHNICAL_ALARMS, blended, student_quantile
from mudflow.quality.novelty import SURVEY_EVENTS, Survey, to_points
from mudflow.quality.space import BINS, BINS_PER_LEVEL, to_bins, to_levels

# A channel's top is the level of its brightest thousandth, so that a few aggregates do not count.
_TOP_PART, _FEWEST_AT_TOP = 1000, 3
# A dead detector: this share of all controls should have been above the channel's top.
_DARK_SHARE = 0.4
# A missing stain: this many controls of one type are there, and most should be a level above it.
_FEWEST_CONTROLS = 20
# A gain does not explain a dark channel if it leaves this much misfit, or is beyond sevenfold.
_LEFT_BY_GAIN, _DIMMEST_LOG_GAIN = 0.5, -2
# A swap is tried if it saves this many nats an event, over so many events of each type.
_SWAP_SAVING, _SWAP_EVENTS = 0.05, 16
# It is believed if it leaves this much of the pair's misfit, and about as little as two gains do.
_LEFT_BY_SWAP, _SWAP_AGAINST_GAINS = 0.7, 1.2
# How far a channel's log gain strays from a lab's average, before any sample is seen.
_PRIOR_LOG_GAIN = 0.18
# A tube whose channels all differ, as on another instrument, is allowed this much in each.
_WIDEST_OWN_SPREAD = 0.45
# Below this `GainFit.agreement`, some cell types contradict the gain, so it is biology.
_LEAST_AGREEMENT = 0.4
# The variance of a gain rises only by this power as controls get scarce: most of it is the donor's.
_SCARCITY_POWER = 0.25
# A mild shift is worth a recount if nearly every type agrees, and it would be rare, by this chance,
# on a channel as steady as training's. The prior is that of a well-kept instrument.
_PLAIN_AGREEMENT, _MILD_ALARMS, _STEADIEST_LOG_GAIN = 0.8, 0.02, 0.07


@dataclass(frozen=True)
class Channels:
    """One tube's channels, held against training.

    `values` and `detected` are `(signals, events)`, after and before compensation. `applied` has
    the coefficients of the matrix between the two.
    """

    usual: Baseline
    values: Floats
    detected: Floats
    applied: Floats | None

    @cached_property
    def levels(self) -> Floats:
        return to_levels(self.usual.signals, self.values)

    @cached_property
    def _bins(self) -> Integers:
        return to_bins(self.levels)

    @cached_property
    def fit(self) -> GainFit:
        return self.usual.histograms.fit(self.usual.cell_types.controls(self._bins))

    @cached_property
    def _typed(self) -> tuple[Integers, Floats]:
        return self.usual.cell_types.typed(np.ascontiguousarray(self._bins[:, :SURVEY_EVENTS]))

    @property
    def is_compensated(self) -> bool:
        return self.applied is not None and bool(self.applied.any())

    @cached_property
    def tops(self) -> Floats:
        rank = self.levels.shape[1] - max(self.levels.shape[1] // _TOP_PART, _FEWEST_AT_TOP)
        return np.partition(self.levels, max(rank, 0), axis=1)[:, max(rank, 0)]

    @cached_property
    def flat(self) -> Mask:
        """The channels that have one value, where training's had several."""
        counts = self.usual.controls.sum(axis=2)
        return np.asarray((np.ptp(self.detected, axis=1) == 0) & ((counts > 0).sum(axis=1) > 1))

    @cached_property
    def dead(self) -> Mask:
        """The cells that should show a channel are there, by their other markers, and none does."""
        usual, fit = self.usual, self.fit

        def above(bins: int) -> Floats:
            edges = np.minimum(to_bins(self.tops) + 1 + bins, BINS)
            return np.asarray(1 - usual.histograms.below[np.arange(len(edges)), edges])

        is_dark = (votes_of(fit.sizes) * above(0)).sum(axis=1) > _DARK_SHARE
        lacking = (above(BINS_PER_LEVEL) > 0.5) & (fit.sizes >= _FEWEST_CONTROLS)
        is_unstained = lacking.any(axis=1) & usual.gated & usual.stained & ~usual.free
        unexplained = fit.misfit_at_best > _LEFT_BY_GAIN * fit.misfit
        unexplained |= fit.log_gains < _DIMMEST_LOG_GAIN
        # A stain that no gate uses may be one that a treatment switches off in every cell.
        is_dark &= usual.gated & ~usual.free | (above(0) > 0.5).all(axis=1, where=fit.sizes > 0)
        return np.asarray((is_dark | is_unstained) & unexplained)

    def unswapped(self) -> tuple[tuple[int, int], Self] | None:
        """Two stains that have changed places, and the tube with them put back."""
        pairs = np.array(list(combinations(np.flatnonzero(self.usual.stained), 2)))
        if not len(pairs):
            return None
        # Only a channel that looks wrong can be one of them.
        worst = np.argsort(-self.fit.misfit * self.usual.stained, kind="stable")[:3]
        pairs, types = pairs[np.isin(pairs, worst).any(axis=1)], self._typed[0]
        some = np.concatenate([np.flatnonzero(types == at)[:_SWAP_EVENTS] for at in range(TYPES)])
        savings = self.usual.cell_types.swap_savings(self._bins.take(some, axis=1), pairs)
        if savings.max() < _SWAP_SAVING:
            return None
        pair, order = pairs[savings.argmax()], np.arange(len(self.values))
        order[pair] = pair[::-1]
        mended = self._best_mended(self.values[order], self.detected[order])
        # Stains that no gate uses vary more, so a chance likeness is commoner among them.
        allowed = _LEFT_BY_SWAP if self.usual.gated[pair].any() else _LEFT_BY_SWAP**2
        before, left = self.fit.misfit[pair], mended.fit.misfit[pair]
        mends = (left < before).all() and left.sum() < allowed * before.sum()
        beats_gains = left.sum() < _SWAP_AGAINST_GAINS * self.fit.misfit_at_best[pair].sum()
        if mends and beats_gains and not mended.dead[pair].any():
            return (int(pair[0]), int(pair[1])), mended
        return None

    @cached_property
    def gain_limits(self) -> Floats:
        """Each channel's log gain that an untouched tube stays within.

        Three things say how much gains vary, and count alike: the prior, the training samples
        (half this channel, half the panel), and this tube's other channels. Scatter varies for
        other reasons than stains do, so it goes by itself.
        """
        usual, own = self.usual, self.fit.log_gains**2
        peers, count = usual.gated & usual.stained & ~usual.free, len(usual.log_gains)
        squares = np.square(usual.log_gains).sum(axis=0) / max(count, 1)
        pooled = squares[peers].sum() / max(peers.sum(), 1)
        seen = np.where(usual.stained & peers.any(), (squares + pooled) / 2, squares)
        variance = blended(seen, count, _PRIOR_LOG_GAIN**2 * (1 + 1 / max(count, 1)))
        others = peers.sum() - peers
        own = np.minimum((own[peers].sum() - own * peers) / others.clip(1), _WIDEST_OWN_SPREAD**2)
        variance = np.where(usual.stained & (others > 0), (2 * variance + own) / 3, variance)
        variance = variance * self._scarcity
        freedom = PRIOR_SAMPLES + count + max(peers.sum() - 1, 0)
        gated, ungated = (
            student_quantile(TECHNICAL_ALARMS / max(tested, 1), freedom)
            for tested in (usual.gated.sum(), len(own))
        )
        return np.asarray(np.where(usual.gated, gated, ungated) * np.sqrt(variance))

    @cached_property
    def _scarcity(self) -> Floats:
        """How much less sure a gain is than in training, for the fewer controls in this tube."""
        usual = self.usual.histograms.sizes / len(self.usual.bright)
        ratio = votes_cast(usual) / np.maximum(votes_cast(self.fit.sizes), 1e-3)
        return np.asarray(np.maximum(ratio, 1) ** _SCARCITY_POWER)

    @cached_property
    def is_gain(self) -> Mask:
        """The channels whose best gain no cell type contradicts."""
        return (self.fit.agreement > _LEAST_AGREEMENT) & ~self.usual.free

    @cached_property
    def shifted(self) -> Mask:
        return (np.abs(self.fit.log_gains) > self.gain_limits) & self.is_gain

    @cached_property
    def mildly_shifted(self) -> Mask:
        """Gated channels with a plain gain that is small, but beyond what training had."""
        usual, count = self.usual, len(self.usual.log_gains)
        squares = np.square(usual.log_gains).sum(axis=0) / max(count, 1)
        spreads = np.sqrt(blended(squares, count, _STEADIEST_LOG_GAIN**2) * self._scarcity)
        limits = spreads * student_quantile(_MILD_ALARMS, PRIOR_SAMPLES + count)
        is_plain = (self.fit.agreement > _PLAIN_AGREEMENT) & self.is_gain
        return np.asarray((np.abs(self.fit.log_gains) > limits) & is_plain & usual.gated)

    def unshifted(self, at: int) -> Self:
        """The tube with one channel's gain undone."""
        signal, log_gain = self.usual.signals[at], self.fit.log_gains[at]
        values, detected = self.values.copy(), self.detected.copy()
        for each in (values, detected):
            each[at] = signal.scaled_by(each[at], -log_gain)
        return self._best_mended(values, detected)

    def points(self, count: int) -> Floats:
        """The first events with the tube's gains undone, but for large ones that are biology."""
        gains = self.fit.log_gains
        gains = gains * (self.is_gain | (np.abs(gains) < self.gain_limits))
        levels = [
            np.maximum(signal.amplified(row[:count], -float(gain)), signal.floor)
            for signal, row, gain in zip(self.usual.signals, self.levels, gains, strict=True)
        ]
        return to_points(np.array(levels), self.usual.widths)

    def survey(self) -> Survey:
        return Survey.of(self.points(SURVEY_EVENTS), self._typed[1])

    def _best_mended(self, values: Floats, detected: Floats) -> Self:
        """A fault of a stain spills as ever. One of a detector is compensated wrongly."""
        ways = [replace(self, values=values)]
        if self.applied is not None and self.is_compensated:
            unmixing = np.linalg.pinv(self.applied + np.eye(len(values))).round(5)
            mended = self.values.copy()
            for at in np.flatnonzero((detected != self.detected).any(axis=1)):
                mended += unmixing[at, :, None] * (detected[at] - self.detected[at])
            ways.append(replace(self, values=mended, detected=detected))
        return min(ways, key=lambda way: way.fit.misfit.sum())
