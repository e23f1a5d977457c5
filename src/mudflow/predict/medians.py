"""Exact medians of every stained channel in every population, in bounded memory."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.membership import PackedMasks
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.sample import Sample, Spillover
from mudflow.core.tree import PopulationPath
from mudflow.predict.median_selection import bracketed_medians
from mudflow.preprocess.axes import Axis, Projection

_MOST_VALUES_HELD = 32_000_000
_FEWEST_TO_BRACKET = 500_000
_FEWEST_FOR_THREADS = 50_000  # events. Fewer are done before a thread has started
_VALUES_IN_CACHE = 100_000


def population_medians(
    sample: Sample,
    axes: Sequence[Axis],
    matrix: Spillover | None,
    masks: PackedMasks,
    paths: Sequence[PopulationPath],
) -> Floats:
    """`(paths, axes)`. Missing values are skipped, and an empty population gives NaN."""
    medians, todo = np.full((len(paths), len(axes)), np.nan), np.arange(len(axes))
    if sample.event_count >= _FEWEST_TO_BRACKET and medians.size:
        projection = Projection(sample, axes, matrix)
        medians, missed = bracketed_medians(partial(projection.read, scaled=False), masks, paths)
        todo = np.flatnonzero(missed.any(axis=0))
    at_once = max(1, _MOST_VALUES_HELD // max(sample.event_count, 1))
    for some in (todo[part] for part in tiles(len(todo), at_once) if len(todo)):
        values = read_axes(sample, Projection(sample, [axes[at] for at in some], matrix))
        complete = not np.isnan(values.max(initial=0))
        for row, path in zip(medians, paths, strict=True):
            if len(events := np.flatnonzero(masks[path])):
                median = partial(_medians if complete else _medians_with_gaps, events)
                together = tiles(len(values), max(1, _VALUES_IN_CACHE // len(events)))
                blocks = [values[part] for part in together]
                small = len(events) < _FEWEST_FOR_THREADS
                found = list(map(median, blocks)) if small else map_threads(median, blocks)
                row[some] = np.concatenate(found)
    return medians


def read_axes(sample: Sample, projection: Projection) -> Floats:
    """`(axes, events)` for the whole sample, unscaled."""
    values = np.empty((len(projection.axes), sample.event_count), np.float32)

    def fill(tile: slice) -> None:
        values[:, tile] = projection.read(tile, scaled=False)

    map_threads(fill, tiles(sample.event_count))
    return values


def _medians(events: Integers, columns: Floats) -> Floats:
    values = columns.take(events, axis=1, mode="clip")
    # One partition point keeps NumPy on its vectorised path, which np.median leaves.
    middle = len(events) // 2
    values.partition(middle)
    upper = values[:, middle].astype(float)
    with np.errstate(invalid="ignore"):
        return upper if len(events) % 2 else (values[:, :middle].max(axis=1) + upper) / 2


def _medians_with_gaps(events: Integers, columns: Floats) -> Floats:
    present = ((events[~np.isnan(column[events])], column[None]) for column in columns)
    return np.array([_medians(own, column)[0] if len(own) else np.nan for own, column in present])
