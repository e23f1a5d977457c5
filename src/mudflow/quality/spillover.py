"""Compensation that is missing or has changed, told from the matrix and from the events."""

from collections.abc import Sequence

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.channels import name_key
from mudflow.core.verdict import Reason
from mudflow.preprocess.panel import Prepared
from mudflow.quality.space import Signal

_EVENTS, _BRIGHT_EVENTS, _FEWEST_BRIGHT = 3_000, 300, 30
# In levels. A source's bright cells lie this near its brightest hundredth, and clear of the noise.
_BRIGHT_RANGE, _DIMMEST_SOURCE = 1.5, 2.0
# A leak moves the other stain by a level beyond anything in training. It makes the two rise
# together more closely than cells' markers do, and by a clear margin more than they did.
_LEAST_MOVE, _LEAST_CORRELATION, _LEAST_TIGHTENING = 1.0, 0.7, 0.4
# New controls move a coefficient by up to the first. The second is no longer the same matrix.
_CHANGED, _CHANGED_FOR_CERTAIN = 0.04, 0.15


def applied_coefficients(prepared: Prepared, signals: Sequence[Signal]) -> Floats | None:
    """`(from, into)`: the spillover taken out. None if the file came compensated."""
    channels = [prepared.matched[signal.axis.detector] for signal in signals]
    if any(channel.compensated for channel in channels):
        return None
    coefficients = np.zeros((len(signals), len(signals)), np.float32)
    if matrix := prepared.compensation.matrix:
        places = {name_key(channel.detector): at for at, channel in enumerate(channels)}
        targets = [places.get(name_key(detector)) for detector in matrix.detectors]
        for dye, row in zip(matrix.dyes, matrix.coefficients, strict=True):
            source = places.get(name_key(dye))
            for target, coefficient in zip(targets, row, strict=True):
                if source is not None and target not in (None, source):
                    coefficients[source, target] = coefficient
    return coefficients


def leans(signals: Sequence[Signal], levels: Floats) -> Floats:
    """`(3, from, into)`: another stain among the cells that are bright for one. NaN if none are.

    These are its lowest and highest tenth, and its correlation. Spillover moves every such cell, so
    a single cell type that keeps its place clears the pair.
    """
    found = np.full((3, len(signals), len(signals)), np.nan, np.float32)
    levels, judged = levels[:, :_EVENTS], np.array([s.stained and not s.free for s in signals])
    for source in np.flatnonzero(judged):
        row = levels[source]
        top = np.partition(row, len(row) * 99 // 100)[len(row) * 99 // 100]
        bright = np.flatnonzero(row > max(top - _BRIGHT_RANGE, _DIMMEST_SOURCE))[:_BRIGHT_EVENTS]
        if len(bright) >= _FEWEST_BRIGHT:
            cells = levels[:, bright]
            tenths = len(bright) * np.array([1, 5, 9]) // 10
            low, medians, high = np.sort(cells, axis=1)[:, tenths].T
            # Signs, so that a small group far away counts for no more than its size.
            sides = np.sign(cells - medians[:, None])
            agreement = (sides * sides[source]).mean(axis=1)
            beyond_chance = np.sign(agreement) * np.maximum(abs(agreement) - len(bright) ** -0.5, 0)
            found[:, source] = low, high, np.sin(np.pi / 2 * beyond_chance)
    found[:, :, ~judged] = np.nan
    return found


def leaks(found: Floats, usual: Floats) -> Floats:
    """`(from, into)`: by how many levels a stain follows another as it never did, or else 0."""
    raised, lowered, tightened = found - np.clip(found, *usual)
    moved = np.where(found[2] > 0, np.maximum(raised, 0), np.minimum(lowered, 0))
    is_leak = (np.abs(moved) > _LEAST_MOVE) & (tightened * np.sign(moved) > _LEAST_TIGHTENING)
    # A leak is dimmer than its source, and too much compensation drives a stain below zero.
    is_leak &= np.where(moved > 0, found[0] < found[0].diagonal()[:, None], found[1] < 0)
    return np.where(is_leak & (np.abs(found[2]) > _LEAST_CORRELATION), moved, 0)


def leak_reason(signals: Sequence[Signal], found: Floats) -> Reason:
    source, target = divmod(int(np.abs(found).argmax()), len(signals))
    way = "rises" if found[source, target] > 0 else "falls"
    others = np.count_nonzero(found) - 1
    return Reason(
        "technical",
        "compensation",
        f"Compensation looks {'missing or too weak' if way == 'rises' else 'too strong'}: "
        f"{signals[target].title} {way} with {signals[source].title} as it never did in training"
        + (
            f", and {others} more {'pair does' if others == 1 else 'pairs do'} so."
            if others
            else "."
        ),
    )


def matrix_reason(
    signals: Sequence[Signal], applied: Floats | None, usual: Floats, disturbed: Mask
) -> Reason | None:
    """New controls change a matrix a little, so a small change counts only if it `disturbed`."""
    if applied is None or not len(usual):
        return None
    expected = np.clip(applied, *usual)
    changes = np.abs(applied - expected)
    # A large coefficient varies more, with the detectors' gains.
    certain = changes > np.maximum(_CHANGED_FOR_CERTAIN, np.abs(expected))
    changes *= (certain & applied.any()) | ((changes > _CHANGED) & disturbed)
    if not changes.any():
        return None
    at = divmod(int(changes.argmax()), len(signals))
    pair = f"{signals[at[0]].title} into {signals[at[1]].title}"
    if applied.any():
        text = (
            f"Compensation has changed: the matrix has {applied[at]:.0%} for {pair}, "
            f"against {expected[at]:.0%} in training."
        )
    else:
        text = (
            "Compensation is missing: none was applied, whereas training corrected spillover "
            f"such as {expected[at]:.0%} of {pair}."
        )
    return Reason("technical", "compensation", text)
