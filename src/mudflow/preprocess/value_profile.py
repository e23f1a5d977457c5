"""Telling raw values from transformed ones by their range and shape.

A transform moves every channel at once, whereas biology and drift move a few, or move them a
little. So each test here needs most channels to agree, and passes what it cannot be sure of.
"""

import math

import msgspec
import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.errors import InputError
from mudflow.core.quantiles import row_quantiles

_QUANTILES = (0.005, 0.05, 0.25, 0.5, 0.9, 0.995)
_MOST_EVENTS = 50_000
_EVENTS_FOR_RANGE = 20
_EVENTS_FOR_SHAPE = 300
_AXES_FOR_PATTERN = 10
_HIGHEST_UNIT = 1.1  # a logicle from 0 to 1
HIGHEST_COMPACT = 20  # an arcsinh, a logarithm or a z-score
_CHANNEL_RANGE = (400, 16_384)  # channel values end near 1023, 4095 or 10,000
_BEYOND_DRIFT = 3.5
_BEYOND_UNIT = 2

_RAW = "raw values"
_UNIT = "values scaled from 0 to 1, as by a logicle"
_COMPACT = "transformed values, as by an arcsinh"
_CHANNELS = "channel values, such as FlowJo's 0 to 1023"


class ValueProfile(msgspec.Struct, frozen=True):
    """A few quantiles per axis, and whether the axis holds only whole numbers."""

    event_count: int
    quantiles: tuple[tuple[float, ...], ...]
    whole: tuple[bool, ...]


def profile_values(unscaled: Floats) -> ValueProfile:
    """`unscaled` is `(axes, events)`."""
    looked_at = unscaled[:, :: max(1, -(-unscaled.shape[1] // _MOST_EVENTS))]
    whole = ((looked_at == np.rint(looked_at)) | np.isnan(looked_at)).all(axis=1)
    return ValueProfile(
        looked_at.shape[1],
        tuple(map(tuple, row_quantiles(looked_at, _QUANTILES).T.tolist())),
        tuple(whole.tolist()),
    )


class Shape:
    """What a profile says about its axes."""

    def __init__(self, profile: ValueProfile) -> None:
        table = np.array(profile.quantiles).reshape(-1, len(_QUANTILES))
        self.lowest, self.low, self.quarter, self.middle, self.upper = table.T[:-1]
        self.highest: Floats = table[:, -1]
        self.events = profile.event_count
        self.reach = np.maximum(-self.lowest, self.highest)
        self.alive: Mask = self.highest > self.lowest
        self.small: Mask = self.alive & (self.reach <= HIGHEST_COMPACT)
        self._whole: Mask = np.array(profile.whole, bool)
        # A transform squeezes the positive events against the top. Noise always has a tail: by
        # this measure a normal distribution scores 0.44, and raw stains score far more.
        tail, body = self.highest - self.upper, self.upper - self.low
        chance = 2.5 / math.sqrt(max(self.events, 1))
        self.squeezed: Mask = (tail < (0.34 - chance) * body) & (self.events >= _EVENTS_FOR_SHAPE)

    def is_squeezed(self, axes: Mask) -> bool:
        share = _share(self.squeezed, axes)
        return share >= 0.25 or (share >= 0.1 and int((self.squeezed & axes).sum()) > 1)

    @property
    def compact_axes(self) -> Mask:
        """The axes that hold transformed values of a few units. Scatter is often left raw."""
        small = self.small & ~self._whole
        rest_is_scatter = (self.low[self.alive & ~small] > HIGHEST_COMPACT).all()
        convincing = (small.sum() > 1 and self.is_squeezed(small)) or (
            rest_is_scatter and _share(small, self.alive) >= 1 / 3
        )
        return small & bool(convincing)

    @property
    def fits_ten_bits(self) -> bool:
        return bool(self.lowest.min() >= 0 and self.highest.max() <= 1024)

    @property
    def holds_channel_values(self) -> bool:
        """Transformed and stretched over a plot's channels, which puts zero well up the axis."""
        wide = self.alive & ~self.small
        if not wide.any() or not _CHANNEL_RANGE[0] <= self.highest.max() <= _CHANNEL_RANGE[1]:
            return False
        lifted = _share(self.quarter > 0.08 * self.highest, wide) >= 0.5
        # Analogue log amplifiers pile the dimmest events up at zero.
        logged = self.fits_ten_bits and _share(self.middle > 0.05 * self.highest, wide) >= 0.5
        tail = 2.5 if self.fits_ten_bits else 1.8
        return _share(self.highest < tail * self.upper, wide) >= 0.5 and (lifted or logged)

    def describe(self) -> str:
        if (compact := self.compact_axes).any():
            return _UNIT if self.highest[compact].max() <= _HIGHEST_UNIT else _COMPACT
        return _CHANNELS if self.holds_channel_values else _RAW


def check_same_scale(profile: ValueProfile, unscaled: Floats, source_name: str) -> None:
    """Raise `InputError` if `unscaled`, `(axes, events)`, is on another scale than `profile`."""
    trained, new = Shape(profile), Shape(profile_values(unscaled))
    if on_other_scale(trained, new):
        raise InputError(
            f"{source_name} is on another scale than the model's training data. It seems to hold "
            f"{_summary(new)}, but the model learnt from {_summary(trained)}. Export it the way "
            "the training files were exported, or train on files like this one."
        )


def _summary(shape: Shape) -> str:
    return f"{shape.describe()} (typically up to {np.median(shape.highest):,.6g})"


def on_other_scale(trained: Shape, new: Shape) -> bool:
    if trained.events < _EVENTS_FOR_RANGE:
        return False
    compact = trained.compact_axes & new.alive
    return (
        _most(_outgrown(trained, new, compact), compact)
        or _shrunk(trained, new)
        or _stretched(trained, new)
        or _stretched(new, trained)
    )


def _outgrown(compact: Shape, other: Shape, axes: Mask) -> Mask:
    """Those of `axes` on which `other` goes further than `compact`'s transform could."""
    ceiling = compact.highest.max(where=axes, initial=0)
    is_unit = ceiling <= _HIGHEST_UNIT and axes.sum() > 1 and _is_logicle(compact, axes)
    limit = _BEYOND_UNIT if is_unit else max(_BEYOND_DRIFT * float(ceiling), HIGHEST_COMPACT)
    return axes & (other.highest > limit)


def _is_logicle(shape: Shape, axes: Mask) -> bool:
    """Dim arcsinh values also stay under 1, but they lie on both sides of zero, or at it."""
    return _most(shape.quarter > 0.03, axes) and shape.highest[axes].max() > 0.5


def _shrunk(trained: Shape, new: Shape) -> bool:
    """Small values alone prove nothing, since an unstained tube has them too."""
    axes = new.compact_axes & trained.alive
    shrunk = _outgrown(new, trained, axes)
    if new.events < _EVENTS_FOR_RANGE or not _most(shrunk, axes):
        return False
    # Even unstained events are as far from zero as the dimmest training events were.
    below_noise = shrunk & (5 * new.reach < np.abs(trained.lowest))
    stained = _is_stained(new, trained, shrunk) and shrunk.sum() >= trained.alive.sum() / 3
    return stained or _most(below_noise, trained.alive)


def _is_stained(shape: Shape, other: Shape, axes: Mask) -> bool:
    """It has positive events against the top of its scale, or is bright where `other` is."""
    if shape.is_squeezed(axes):
        return True
    axes = axes & (other.low < 0.1 * other.highest)  # scatter is not transformed like the stains
    if axes.sum() < _AXES_FOR_PATTERN or min(shape.events, other.events) < _EVENTS_FOR_SHAPE:
        return False
    ranks = [side.highest[axes].argsort().argsort() for side in (shape, other)]
    return bool(np.corrcoef(ranks)[0, 1] > 0.8)


def _stretched(channels: Shape, raw: Shape) -> bool:
    axes = channels.alive & raw.alive
    if not channels.holds_channel_values or not _is_stained(channels, raw, axes):
        return False
    beyond = axes & (raw.highest > _BEYOND_DRIFT * channels.highest.max())
    if beyond.sum() >= max(2, axes.sum() / 3):
        return True
    near_zero = (channels.low > 0) & (raw.quarter < 0.25 * channels.low)
    is_raw = not raw.holds_channel_values and (
        not raw.fits_ten_bits or _most(raw.highest > 4 * raw.upper, axes)
    )
    return is_raw and raw.events >= _EVENTS_FOR_SHAPE and _most(near_zero, axes)


def _share(flags: Mask, among: Mask) -> float:
    return float(flags[among].mean()) if among.any() else 0.0


def _most(flags: Mask, among: Mask) -> bool:
    return _share(flags, among) > 0.5
