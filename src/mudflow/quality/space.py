"""One scale for every kind of file, on which a step of 1 is an e-fold change in a bright signal.

It is an arcsinh, and a level is one unit of it. All stains share it, so that their columns can
be exchanged.
"""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats, Integers
from mudflow.core.channels import Use
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.markers import without_dye
from mudflow.preprocess.panel import Panel
from mudflow.preprocess.scales import Linear
from mudflow.preprocess.value_profile import Shape, profile_values

BINS = 96
BINS_PER_LEVEL = 6
LOWEST_LEVEL = -5
BIN_LEVELS = LOWEST_LEVEL + (np.arange(BINS) + 0.5) / BINS_PER_LEVEL
# Clusters are about a third as wide in scatter as in stains.
SCATTER_STRETCH = 3
_SCATTER_MIDDLE = 5
# From the noise to the brightest cells of a panel. It gives ready-transformed values a unit.
_USUAL_SPAN = 6.5
# Ready-transformed values that end below the first are a logicle, and above the second an arcsinh.
_HIGHEST_LOGICLE, _LOWEST_ARCSINH = 1.1, 4
# A raw stain's cofactor is at least its brightest cells over this, which is `_USUAL_SPAN` or so.
_WIDEST_RANGE = 500
# So many events with a channel's very lowest value were clipped there, or are counts of zero.
_PILE = 0.002


class Signal(msgspec.Struct, frozen=True):
    """A channel. `unit` is a scatter's median, a raw stain's cofactor, or else one level.

    `floor` is the level at which events pile up at the foot of the axis, whatever the gain.
    `free` marks a state marker, which may shift as it likes.
    """

    axis: Axis
    title: str
    stained: bool
    gated: bool
    raw: bool = True
    zero: float = 0.0
    unit: float = 1.0
    floor: float = float(BIN_LEVELS[0])
    free: bool = False

    @property
    def name(self) -> str:
        """The marker alone, if the title has one."""
        return without_dye(self.title.removesuffix(f" ({self.axis.detector})"))

    def levels(self, values: Floats) -> Floats:
        units: Floats = (values - self.zero) / self.unit
        if not self.stained:
            return np.asarray(_SCATTER_MIDDLE + SCATTER_STRETCH * np.log(np.maximum(units, 0.01)))
        return _arcsinh(units) if self.raw else units

    def values(self, levels: Floats) -> Floats:
        if not self.stained:
            return self.unit * np.exp((levels - _SCATTER_MIDDLE) / SCATTER_STRETCH)
        return self.zero + self.unit * (np.sinh(levels) if self.raw else levels)

    def amplified(self, levels: Floats, log_gain: float | Floats) -> Floats:
        """Where levels would lie after a change of gain."""
        if not self.stained:
            return levels + SCATTER_STRETCH * log_gain
        rising = np.exp(np.clip(levels, -20, 20))
        return _arcsinh(np.e**log_gain / 2 * (rising - 1 / rising))

    def scaled_by(self, values: Floats, log_gain: float) -> Floats:
        """What values would be after a change of gain."""
        if self.raw:
            return np.asarray(values * np.float32(np.exp(log_gain)))
        return self.values(self.amplified(self.levels(values), log_gain)).astype(np.float32)

    def fitted(self, values: Floats, raw: bool, zero: float, unit: float) -> Self:
        signal = replace(self, raw=raw, zero=zero, unit=unit if unit > 1e-20 else 1.0)
        foot = np.quantile(values, [0, _PILE])
        if not self.stained or foot[0] < foot[1]:
            return signal
        return replace(signal, floor=float(np.clip(signal.levels(foot)[0], *BIN_LEVELS[[0, -1]])))


def panel_signals(panel: Panel) -> list[Signal]:
    """One per channel of the panel, not yet on a scale."""
    signals: dict[str, Signal] = {}
    for place, axis in enumerate(panel.axes):
        if not axis.ratio and axis.detector not in signals:
            channel, gated = panel.channel_of(axis), place < panel.gated_count
            signals[axis.detector] = Signal(
                axis, channel.title, channel.stained, gated, free=channel.use == Use.STATE
            )
    return list(signals.values())


def fit_signals(signals: Sequence[Signal], values: Floats) -> tuple[Signal, ...]:
    """Put signals on the common scale, given `(signals, events)` of training values."""
    stains = [place for place, signal in enumerate(signals) if signal.stained]
    is_linear = all(isinstance(signals[place].axis.scale, Linear) for place in stains)
    scale = _stain_scale(values[stains], is_linear) if stains else (True, 0.0, 1.0)
    return tuple(
        signal.fitted(own, *scale if signal.stained else (True, 0.0, float(np.median(abs(own)))))
        for signal, own in zip(signals, values, strict=True)
    )


def to_levels(signals: Sequence[Signal], values: Floats) -> Floats:
    levels = np.empty(values.shape, np.float32)
    with np.errstate(over="ignore"):
        for row, signal, own in zip(levels, signals, values, strict=True):
            np.clip(signal.levels(own), signal.floor, BIN_LEVELS[-1], out=row)
    return levels


def to_bins(levels: Floats) -> Integers:
    return ((levels - LOWEST_LEVEL) * BINS_PER_LEVEL).astype(np.uint8)


def _arcsinh(values: Floats) -> Floats:
    """Several times faster than NumPy's own, on most processors."""
    return np.asarray(np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values))


def _stain_scale(values: Floats, may_be_transformed: bool) -> tuple[bool, float, float]:
    """Whether the stains are raw, their zero and their unit."""
    low, high = np.quantile(values, [0.05, 0.995], axis=1)
    shape = Shape(profile_values(values))
    compact = shape.small.sum() > shape.alive.sum() / 2
    if may_be_transformed and (compact or shape.holds_channel_values):
        # A plot's channels put zero well up the axis, where the negative cells lie.
        is_lifted = not compact or high.max() <= _HIGHEST_LOGICLE
        unclipped = (row[row > row.min()] if np.ptp(row) else row for row in values)
        zero = float(np.median([np.quantile(row, 0.1) for row in unclipped])) if is_lifted else 0.0
        unit = (float(high.max()) - zero) / _USUAL_SPAN
        if compact and high.max() > _LOWEST_ARCSINH:
            return False, 0.0, 1.0  # an arcsinh
        return False, zero, unit
    return True, 0.0, float(max(-2 * np.median(low), high.max() / _WIDEST_RANGE))
