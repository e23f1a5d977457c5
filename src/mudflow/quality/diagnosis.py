"""The best technical explanation of a tube's channels, and the tube with that fault undone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Mask
from mudflow.core.text import listed
from mudflow.core.verdict import Reason
from mudflow.quality.faults import Channels
from mudflow.quality.spillover import leak_reason, leaks, leans, matrix_reason

# A shift could as well be a change in the cells if under this share of the types show it, or if it
# is under 2.5-fold, as disease often dims or brightens a marker that much.
_WIDE_SUPPORT, _PLAIN_LOG_GAIN = 0.25, np.log(2.5)
# This many cells within a level of training's bright ones show that a stain was added.
_FEWEST_POSITIVE = 5
_MOST_NAMED = 4
_MOST_DETECTORS_TRIED = 2


@dataclass(frozen=True)
class Diagnosis:
    """`mended` is what the biology is judged on, without its `dead` channels."""

    reasons: list[Reason]
    mended: Channels
    dead: Mask


def diagnose(tube: Channels) -> Diagnosis:
    usual, nothing = tube.usual, np.zeros(len(tube.values), bool)
    if tube.flat.any():
        return _dead(tube, tube.flat)
    leaking = leaks(leans(usual.signals, tube.levels), usual.leans)
    disturbed = tube.shifted | leaking.any(axis=0)
    matrix = matrix_reason(usual.signals, tube.applied, usual.coefficients, disturbed)
    if matrix and not tube.is_compensated:
        return Diagnosis([matrix], tube, nothing)
    if at_detector := _gain_at_detector(tube, int(np.count_nonzero(leaking))):
        return at_detector
    if swap := tube.unswapped():
        first, second = (usual.signals[at].title for at in swap[0])
        text = f"{first} and {second} look swapped: each has the other's usual pattern."
        return Diagnosis([Reason("technical", "swapped_channels", text)], swap[1], nothing)
    if tube.dead.any():
        return _dead(tube, tube.dead)
    # New controls after a change of gain give another matrix, and a right one.
    if matrix and (leaking.any() or not tube.shifted.any()):
        return Diagnosis([matrix], tube, nothing)
    found = [leak_reason(usual.signals, leaking)] if leaking.any() else []
    return Diagnosis(found + _shift_reasons(tube, tube.shifted), tube, nothing)


def absent_markers(tube: Channels) -> list[Reason]:
    """Gated stains that no cell shows, in a tube that has no control to say why."""
    usual = tube.usual
    positive = (tube.levels > usual.bright.min(axis=0)[:, None] - 1).sum(axis=1)
    absent = (positive < _FEWEST_POSITIVE) & usual.gated & usual.stained
    if not (absent := absent & ~usual.free & ~tube.shifted).any():
        return []
    text = (
        f"No cell is positive for {_titles(tube, absent)}, as some were in every training sample. "
        "The tube has no control cells to tell whether those cells or the stain are missing."
    )
    return [Reason("biology", "absent_marker", text)]


def fold_change(tube: Channels, at: int) -> str:
    log_gain = tube.fit.log_gains[at]
    way = "brighter" if log_gain > 0 else "dimmer"
    return f"{tube.usual.signals[at].title} is about {np.exp(abs(log_gain)):.1f}-fold {way}"


def _gain_at_detector(tube: Channels, leak_count: int) -> Diagnosis | None:
    """One detector's gain upsets the compensation of its neighbours, so undoing it mends them."""
    usual, shifted = tube.usual, tube.shifted
    if not (tube.is_compensated and shifted.sum() + leak_count > 1) or tube.dead.any():
        return None
    for at in _worst_first(tube, shifted)[:_MOST_DETECTORS_TRIED]:
        mended = tube.unshifted(at)
        left = np.count_nonzero(leaks(leans(usual.signals, mended.levels), usual.leans))
        if left <= leak_count // 2 and not mended.shifted.any():
            reasons = _shift_reasons(tube, np.arange(len(shifted)) == at)
            return Diagnosis(reasons, mended, tube.dead)
    return None


def _dead(tube: Channels, dead: Mask) -> Diagnosis:
    text = (
        f"No signal in {_titles(tube, dead)}, even in the cells that usually show it: "
        "a dead detector or a missing stain."
    )
    return Diagnosis([Reason("technical", "dead_channel", text)], tube, dead)


def _shift_reasons(tube: Channels, shifted: Mask) -> list[Reason]:
    """Where the instrument and the biology both fit, both are said."""
    gated, fit = tube.usual.gated, tube.fit
    is_plain = (fit.support >= _WIDE_SUPPORT) & (np.abs(fit.log_gains) >= _PLAIN_LOG_GAIN)
    templates = (
        (gated, "technical", "shifted_channel", "Shifted against training, across cell types: {}."),
        (
            gated & ~is_plain,
            "biology",
            "shifted_marker",
            "{}. That is slight, or shows in few cell types, so the cells may really have changed.",
        ),
        (
            ~gated,
            "biology",
            "shifted_marker",
            "{} across cell types, from a treatment or from the staining. No gate depends on it.",
        ),
    )
    return [
        Reason(kind, check, text.format(listed(changes, _MOST_NAMED)))  # type: ignore[arg-type]
        for among, kind, check, text in templates
        if (changes := [fold_change(tube, at) for at in _worst_first(tube, shifted & among)])
    ]


def _worst_first(tube: Channels, among: Mask) -> list[int]:
    excess = np.abs(tube.fit.log_gains) / tube.gain_limits
    return [int(at) for at in np.argsort(-excess, kind="stable") if among[at]]


def _titles(tube: Channels, among: Mask) -> str:
    return listed(tube.usual.signals[at].title for at in np.flatnonzero(among))
