"""Putting a cluster into words, and choosing the plot that shows it."""

import re
from collections.abc import Sequence

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, Role, is_forward_scatter, is_viability
from mudflow.core.quantiles import row_quantiles
from mudflow.core.sampling import spaced
from mudflow.core.text import unique_names
from mudflow.numerics.merging import FINEST_SPREAD

# Levels: 0 is an unstained cell, and 1 the brightest.
DIM, POSITIVE, BRIGHT = 0.22, 0.4, 0.8
_MOST_POSITIVE, _MOST_NEGATIVE, _MOST_DIFFERENCES = 5, 3, 3
_SMALLEST_SPAN = 0.6
CLEAR_DIFFERENCE = 1.5  # standard deviations
_OTHER_LEVEL = 0.2  # two clusters this far apart look different on a plot
_TELLS_FROM = 0.25  # of the other clusters, for a marker to be worth naming
_METAL = re.compile(r"^\d{2,3}[A-Z][a-z]?[ _]+(?=\w)")
_PLOTTED_EVENTS = 30_000


def marker_names(channels: Sequence[Channel]) -> list[str]:
    return unique_names(_METAL.sub("", c.marker or c.detector) for c in channels)


def marker_levels(quartiles: Floats, values: Floats) -> Floats:
    """`(clusters, 3, channels)` quartiles as levels. Both arguments are in a `Space`."""
    medians = quartiles[:, 1]
    low, high = row_quantiles(spaced(values, _PLOTTED_EVENTS).T, [0.1, 0.995])
    dimmest = np.minimum(medians.min(axis=0), low)
    # A marker that every cell has, such as CD45, has no negative cells to measure from.
    unstained = np.where(dimmest < POSITIVE, np.maximum(dimmest, 0), 0)
    span = np.maximum(np.maximum(high, medians.max(axis=0)) - unstained, _SMALLEST_SPAN)
    return np.asarray(np.clip((quartiles - unstained) / span, 0, 1))


def contrasts(points: Floats, others: Floats) -> Floats:
    """Per channel, the standard deviations by which `points` lie above `others`, or 0."""
    shared = others.shape[1]
    ours, theirs = (
        np.array(spaced(each[:, :shared], _PLOTTED_EVENTS).T, order="C")
        for each in (points, others)
    )
    spread = np.sqrt((ours.var(axis=1) + theirs.var(axis=1)) / 2 + FINEST_SPREAD**2)
    gaps = (row_quantiles(ours, [0.5]) - row_quantiles(theirs, [0.5]))[0] / spread
    return np.pad(gaps, (0, points.shape[1] - shared))


def phenotype(
    channels: Sequence[Channel], quartiles: Floats, others: Floats, contrast: Floats
) -> str:
    """Such as `CD19+ MHCII hi CD3-`: telling markers that it has, then ones that it lacks.

    `quartiles` are its levels, and `others` the medians of the other clusters of sound cells.
    What nearly all of those share with it is not named. A marker is `hi` only if some of them
    have it but less of it, and `+/-` if only some events have it.
    """
    names, (lower, own, upper) = marker_names(channels), quartiles
    mixed = (upper - lower > POSITIVE) & (lower < POSITIVE) & (upper > POSITIVE)
    stained = np.array([channel.stained for channel in channels])
    telling = np.abs(contrast) > CLEAR_DIFFERENCE
    usual = np.median(others, axis=0) if len(others) else np.zeros_like(own)
    unlike = (np.abs(others - own) > _OTHER_LEVEL) & ((others >= POSITIVE) != (own >= POSITIVE))
    tells = unlike.sum(axis=0) >= _TELLS_FROM * len(others)
    tells |= np.abs(own - usual) > _OTHER_LEVEL
    has = (own >= POSITIVE) | mixed | ((own >= DIM) & telling)
    present = np.flatnonzero(stained & has & tells)
    present = present[np.argsort(-(own - usual / 2 + telling - mixed)[present], kind="stable")]
    # The absences worth naming are those that tell it from the clusters most like it.
    likeness = np.exp(-np.abs(others - own)[:, stained].sum(axis=1, keepdims=True))
    missed = (likeness * (others >= POSITIVE)).max(axis=0, initial=0) * (1 + telling)
    missed[[is_viability(channel) for channel in channels]] = 0
    absent = np.flatnonzero(stained & (own < DIM) & ~mixed & (missed > 0))
    absent = absent[np.argsort(-missed[absent], kind="stable")]

    def suffix(column: int) -> str:
        dimmer = (others[:, column] >= POSITIVE) & (others[:, column] < own[column] - 0.25)
        if mixed[column]:
            return "+/-"
        if own[column] >= BRIGHT and dimmer.any():
            return " hi"
        return "+" if own[column] >= POSITIVE else " lo"

    words = [names[column] + suffix(column) for column in present[:_MOST_POSITIVE]]
    words += [f"{names[column]}-" for column in absent[:_MOST_NEGATIVE]]
    words += [
        f"{names[column]} {'hi' if own[column] > usual[column] else 'lo'}"
        for column in _scatter_columns(channels)
        if len(others) and abs(own[column] - usual[column]) > _OTHER_LEVEL
    ]
    return " ".join(words) or "no marker stands out"


def _scatter_columns(channels: Sequence[Channel]) -> list[int]:
    """One forward and one side scatter: a pulse's height repeats its area."""
    first: dict[bool, int] = {}
    for column, channel in enumerate(channels):
        if channel.role == Role.SCATTER:
            first.setdefault(is_forward_scatter(channel), column)
    return list(first.values())


def differences(channels: Sequence[Channel], contrast: Floats) -> tuple[str, ...]:
    names, order = marker_names(channels), np.argsort(-np.abs(contrast), kind="stable")
    clear = [c for c in order[:_MOST_DIFFERENCES] if abs(contrast[c]) > CLEAR_DIFFERENCE]
    return tuple(
        f"{names[column]} {'higher' if contrast[column] > 0 else 'lower'}"
        for column in clear or order[:1]
        if contrast[column]
    )


def best_axes(points: Floats, others: Floats, contrast: Floats) -> tuple[int, int]:
    """The channel that differs most, and the one that then best clears a box of `others`."""
    low, high = row_quantiles(spaced(points, _PLOTTED_EVENTS).T, [0.05, 0.95])
    some = np.array(spaced(others, _PLOTTED_EVENTS).T, order="C")
    inside = (some >= low[:, None]) & (some <= high[:, None])
    telling = np.where(contrast > 0, contrast, -contrast / 2)  # cells are known by what they have
    first = int(telling.argmax() if contrast.any() else inside.sum(axis=1).argmin())
    # Between channels that clear it about as well, the one that differs more is the better view.
    intruders = np.count_nonzero(inside & inside[first], axis=1) + 0.002 * some.shape[1] + 1
    cost = intruders / (1 + telling)
    cost[first] = np.inf
    return first, int(cost.argmin())
