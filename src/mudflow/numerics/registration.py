"""Landmark registration: a gain and an offset per channel, from where a sample's landmarks lie.

gaussNorm (Hahne et al. 2010) warps each channel so that its peaks meet a reference. Here the warp
is a straight line, so a landmark that moves alone can be outvoted: that is biology, not drift.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.core.arrays import Floats

_MOST_GAIN = 2.0  # either way; on a display scale, more than this means mismatched landmarks


@dataclass(frozen=True)
class GainOffset:
    """Per channel, corrected = value * gain + offset."""

    gain: Floats
    offset: Floats

    @classmethod
    def none(cls, channels: int) -> Self:
        return cls(np.ones(channels), np.zeros(channels))

    @property
    def size(self) -> Floats:
        return np.hypot(self.gain - 1, self.offset)

    def scaled(self, amount: Floats | float) -> Self:
        """This share of the correction, overall or per channel."""
        return type(self)(1 + amount * (self.gain - 1), amount * self.offset)

    def corrected(self, values: Floats) -> Floats:
        """For float32 `(channels, events)`."""
        if not self.size.any():
            return values
        gain, offset = (each.astype(np.float32)[:, None] for each in (self.gain, self.offset))
        return values * gain + offset


def register_landmarks(
    found: Floats,
    wanted: Floats,
    weights: Floats,
    reweighted: Callable[[Floats], Floats],
    *,
    ridge: Floats | float,
    rounds: int,
) -> GainOffset:
    """The lines that take landmarks from where they are `found` to where they are `wanted`.

    Fitted by iteratively reweighted least squares (Holland and Welsch 1977). Arrays are
    `(landmarks, channels)`.

    Parameters
    ----------
    weights : those of the first round.
    reweighted : the next round's weights, given how far each landmark is missed.
    ridge : a variance. Landmarks that spread less than this say little, and the gain stays near 1.
    """
    for _ in range(rounds):
        shares = weights / weights.sum(axis=0)
        source, target = (shares * found).sum(axis=0), (shares * wanted).sum(axis=0)
        restraint = (shares * ridge).sum(axis=0)
        together = (shares * (found - source) * (wanted - target)).sum(axis=0)
        alone = (shares * (found - source) ** 2).sum(axis=0)
        gain = np.clip((together + restraint) / (alone + restraint), 1 / _MOST_GAIN, _MOST_GAIN)
        offset = target - gain * source
        weights = reweighted(np.abs(found * gain + offset - wanted))
    return GainOffset(gain, offset)
