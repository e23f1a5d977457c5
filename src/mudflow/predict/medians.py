"""Exact medians of every stained channel in every population, in bounded memory."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.sample import Sample, Spillover
from mudflow.preprocess.axes import Axis, Projection

_MOST_VALUES_HELD = 64_000_000


def population_medians(
    sample: Sample, axes: Sequence[Axis], matrix: Spillover | None, masks: Sequence[Mask]
) -> Floats:
    """`(masks, axes)`. Missing values are skipped, and an empty population gives NaN."""
    medians = np.full((len(masks), len(axes)), np.nan)
    at_once = max(1, _MOST_VALUES_HELD // max(sample.event_count, 1))
    for some in tiles(len(axes), at_once) if axes else ():
        values = read_axes(sample, Projection(sample, axes[some], matrix))
        for row, mask in zip(medians, masks, strict=True):
            if len(events := np.flatnonzero(mask)):
                median = partial(_median, events)
                small = len(events) < 20_000
                row[some] = list(map(median, values)) if small else map_threads(median, values)
    return medians


def read_axes(sample: Sample, projection: Projection) -> Floats:
    """`(axes, events)` for the whole sample, unscaled."""
    values = np.empty((len(projection.axes), sample.event_count), np.float32)

    def fill(tile: slice) -> None:
        values[:, tile] = projection.unscaled(sample.read_rows(tile.start, tile.stop))

    map_threads(fill, tiles(sample.event_count))
    return values


def _median(events: Integers, column: Floats) -> float:
    values = column.take(events, mode="clip")
    if np.isnan(values.max()):
        values = values[~np.isnan(values)]
    if not len(values):
        return np.nan
    # One partition point keeps NumPy on its vectorised path, which np.median leaves.
    middle = len(values) // 2
    values.partition(middle)
    upper = float(values[middle])
    return upper if len(values) % 2 else (float(values[:middle].max()) + upper) / 2
