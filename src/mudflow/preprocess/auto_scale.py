"""Choosing each channel's scale when no workspace says what it is."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, Role, name_key
from mudflow.core.errors import ChannelError, CompensationError, InputError
from mudflow.core.sample import Sample, glimpse
from mudflow.core.text import parse_number
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.channel_sheet import ChannelRow
from mudflow.preprocess.scales import Arcsinh, Biex, Linear, Log, Logicle, Scale
from mudflow.preprocess.value_profile import (
    Shape,
    ValueProfile,
    check_same_scale,
    on_other_scale,
    profile_values,
)

__all__ = ["SCALE_CHOICES", "ValueProfile", "check_same_scale", "choose_scales", "profile_values"]

SCALE_CHOICES = ("auto", "none", "logicle", "arcsinh")
MASS_COFACTOR = 5.0
FLUORESCENCE_COFACTOR = 150.0
_MOST_SAMPLES = 32
_USUAL_TOP, _USUAL_DECADES = 262_144.0, 4.5


def choose_scales(
    samples: Sequence[Sample], detectors: Sequence[str], choice: str = "auto"
) -> tuple[Scale, ...]:
    """A scale for each detector, judged from a few thousand events of each of some samples."""
    if choice not in SCALE_CHOICES:
        raise InputError(f"There is no scale {choice!r}. Choose from: {', '.join(SCALE_CHOICES)}.")
    filled = [sample for sample in samples if sample.event_count]
    if not filled or not detectors:
        return (Linear(),) * len(detectors)
    looked_at = filled[:: -(-len(filled) // _MOST_SAMPLES)]
    looks = [_look(sample, detectors) for sample in looked_at]
    _check_one_scale(looked_at, looks)
    if choice == "none":
        return (Linear(),) * len(detectors)

    values = np.concatenate(looks, axis=1)
    channels = [_channel(looked_at[0], detector) for detector in detectors]
    stained = np.array([channel.stained for channel in channels])
    transformed = np.zeros(len(channels), bool)
    if choice == "auto":
        transformed[stained] = Shape(profile_values(values[stained])).compact_axes
        transformed |= _holds_channel_values(looked_at[0], values)
    counts = are_counts(values[stained])
    return tuple(
        Linear()
        if done or (transformed.any() and not (np.abs(axis) > 100).any())
        else _scale(channel, axis[np.isfinite(axis)], choice, counts=counts)
        for channel, axis, done in zip(channels, values, transformed, strict=True)
    )


def stated_scale(row: ChannelRow, samples: Sequence[Sample], detector: str) -> Scale:
    """The kind of scale that a panel file asks for, fitted to the values."""
    filled = [sample for sample in samples if sample.event_count]
    if row.scale == "none" or not filled:
        return Linear()
    looked_at = filled[:: -(-len(filled) // _MOST_SAMPLES)]
    values = np.concatenate([_look(sample, [detector])[0] for sample in looked_at])
    values, channel = values[np.isfinite(values)], _channel(filled[0], detector)
    top = _top(channel, values)
    match row.scale:
        case "linear":
            return Linear(0.0, top)
        case "log":
            return Log(top, max(math.log10(top), 1.0))
        case "biex":
            return Biex(top)
        case "arcsinh" if row.cofactor:
            return Arcsinh(row.cofactor, 0.0, max(math.asinh(top / row.cofactor), 1e-3))
        case _:
            stain = channel if channel.stained else replace(channel, role=Role.FLUORESCENCE)
            return _scale(stain, values, row.scale, counts=are_counts(values[None]))


def _look(sample: Sample, detectors: Sequence[str]) -> Floats:
    """Compensated if the file has a matrix: that is what gives a channel its negative values."""
    rows = glimpse(sample)
    channels = [_channel(sample, detector) for detector in detectors]
    try:
        axes = [Axis(c.detector, c.compensated or bool(sample.spillover)) for c in channels]
        return Projection(sample, axes, sample.spillover).unscaled(rows)
    except CompensationError:
        return rows[:, [sample.channels.index(channel) for channel in channels]].T


def _channel(sample: Sample, detector: str) -> Channel:
    for spelling in (str, name_key):
        for channel in sample.channels:
            if spelling(channel.detector) == spelling(detector):
                return channel
    raise ChannelError(
        f"{sample.source} has no channel {detector!r}. It has: "
        f"{', '.join(channel.detector for channel in sample.channels)}."
    )


def _check_one_scale(samples: Sequence[Sample], looks: Sequence[Floats]) -> None:
    shapes = [Shape(profile_values(look)) for look in looks]
    fullest = max(range(len(shapes)), key=lambda at: shapes[at].events)
    reference = shapes[fullest]
    for sample, shape in zip(samples, shapes, strict=True):
        if on_other_scale(reference, shape) and on_other_scale(shape, reference):
            raise InputError(
                f"{samples[fullest].source} seems to hold {reference.describe()}, but "
                f"{sample.source} {shape.describe()}. Export every sample the same way."
            )


def _holds_channel_values(sample: Sample, values: Floats) -> bool:
    """Log amplification, once decoded, and a spillover matrix both mean linear values."""
    decoded = any(
        parse_number(sample.keywords.get(f"$P{number}E", "").partition(",")[0])
        for number in range(1, len(sample.channels) + 1)
    )
    linear = decoded or sample.spillover is not None
    return not linear and Shape(profile_values(values)).holds_channel_values


def are_counts(stained: Floats) -> bool:
    """Ion counts are often zero, and never below it by more than the randomisation of 1."""
    if not stained.size or (stained < -1).any():
        return False
    return bool(np.median(np.mean(stained <= 0, axis=1)) > 0.1)


def _top(channel: Channel, values: Floats) -> float:
    return float(np.clip(max(channel.top or 0, values.max(initial=0)), 1, 1e12))


def _scale(channel: Channel, values: Floats, choice: str, *, counts: bool) -> Scale:
    top = _top(channel, values)
    if not channel.stained:
        return Linear(0.0, top)
    is_mass = channel.role == Role.MASS or (counts and channel.top is None)
    if choice == "arcsinh" or (choice == "auto" and is_mass):
        cofactor = MASS_COFACTOR if is_mass else FLUORESCENCE_COFACTOR
        return Arcsinh(cofactor, 0.0, math.asinh(top / cofactor))
    top = top if channel.top else max(top, _USUAL_TOP if (values < 0).any() else 10_000.0)
    decades = _USUAL_DECADES + max(0.0, math.log10(top / _USUAL_TOP))
    # Parks, Roederer and Moore fit the width to the fifth percentile of the negative values.
    negative = values[values < 0]
    depth = -float(np.quantile(negative, 0.05)) if len(negative) >= 10 else 0.0
    width = (decades - math.log10(top / depth)) / 2 if depth else 0.0
    return Logicle(top, round(min(max(width, 0.5), decades / 3), 2), round(decades, 2), 0.0)
