"""Positions along a plot's axis, from 0 at one end to 1 at the other.

Every length in this package is such a share of an axis, since a person judges a plot by eye.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel
from mudflow.core.sample import Sample
from mudflow.preprocess.auto_scale import choose_scales
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear, Scale, has_ends

# The share of events at each end that does not count toward an axis's range.
STRAYS = 0.001
# The part of an axis left free at each end, where its file gives no range.
_ROOM = 0.08


class Ruler(msgspec.Struct, frozen=True):
    """`scale` is the axis's own. `bend` stands in for it where a gate file gave raw values."""

    scale: Scale
    bend: Scale = Linear()
    low: float = 0.0
    high: float = 1.0

    def positions(self, scaled: Floats) -> Floats:
        if self.bend != Linear():
            scaled = np.where(np.isinf(scaled), scaled, self.bend.forward(scaled))
        return (scaled - self.low) / (self.high - self.low)

    def scaled(self, positions: Floats) -> Floats:
        return self.bend.inverse(positions * (self.high - self.low) + self.low)

    def signal(self, positions: Floats) -> Floats:
        """The detector's linear values, which are what a gain multiplies."""
        return self.scale.inverse(self.scaled(positions))

    def of_signal(self, signal: Floats) -> Floats:
        return self.positions(self.scale.forward(signal))


def rulers_for(axes: Sequence[Axis], channels: Sequence[Channel], scaled: Floats) -> list[Ruler]:
    """`channels` are those of the axes, and `scaled` some training events, `(events, axes)`."""
    raw = {
        axis.detector: at
        for at, axis in enumerate(axes)
        if axis.scale == Linear() and channels[at].stained and not axis.ratio
    }
    # Judged together, as whether a file's values are already transformed shows best in all.
    own = tuple(channels[at] for at in raw.values())
    chosen = choose_scales([Sample.from_array("", own, scaled[:, list(raw.values())])], list(raw))
    bends = dict(zip(raw, chosen, strict=True))
    return [
        _ruler(axis, Linear() if axis.ratio else bends.get(axis.detector, Linear()), values)
        for axis, values in zip(axes, scaled.T, strict=True)
    ]


def _ruler(axis: Axis, bend: Scale, scaled: Floats) -> Ruler:
    scaled = scaled[np.isfinite(scaled)]
    if has_ends(axis.scale) or not len(scaled):
        return Ruler(axis.scale)
    bend = bend if axis.scale == Linear() else Linear()
    low, high = np.quantile(bend.forward(scaled), (STRAYS, 1 - STRAYS)).tolist()
    room = (high - low) * _ROOM / (1 - 2 * _ROOM) or 1.0
    return Ruler(axis.scale, bend, low - room, high + room)


def positions_of(rulers: Sequence[Ruler], scaled: Floats) -> Floats:
    """For `(axes, points)`, with a ruler per axis."""
    return np.array([ruler.positions(row) for ruler, row in zip(rulers, scaled, strict=True)])
