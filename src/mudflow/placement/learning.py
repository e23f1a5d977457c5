"""Turning gated samples into a placer's examples. Nothing is fitted, so more can be added later."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mudflow.core.arrays import Array, Floats, Mask
from mudflow.core.sampling import random_events
from mudflow.core.tree import PopulationPath
from mudflow.gates.handles import handles_of
from mudflow.gates.shapes import Shape
from mudflow.placement.densities import (
    BINS,
    STRIPS,
    histograms_of,
    in_strips,
    marginal_counts,
    to_bins,
)
from mudflow.placement.handles import matching_handles
from mudflow.placement.instrument import KEPT_EVENTS
from mudflow.placement.placer import Placer, piles_of
from mudflow.placement.plot import DrawnGate, Plot, joined_handles
from mudflow.placement.rulers import Ruler, positions_of

# More add little, as only the likest few vote, and each costs the model 8 kB a plot.
MOST_EXAMPLES = 32
# The counts are kept as 16-bit floats, which end at 65,504.
EXAMPLE_EVENTS = 60_000


@dataclass(frozen=True)
class GatedEvents:
    """At most `EXAMPLE_EVENTS` of one sample, in random order, and how a person gated them.

    Attributes
    ----------
    values : `(axes, events)`, scaled.
    shapes : the sample's own gates, on the axes of the usual ones.
    mask : which of the events are in a population.
    weights : how many events each stands for, if that differs between them.
    """

    values: Floats
    shapes: Mapping[PopulationPath, Shape]
    mask: Callable[[PopulationPath], Mask]
    weights: Floats | None = None


@dataclass(frozen=True)
class Example:
    """A row for each of a `Placer`'s arrays, and handles and counts for each plot that it shows."""

    counts: Floats
    events: Floats
    piles: Floats
    plots: Mapping[int, tuple[Floats, Floats]]


def empty_placer(rulers: Sequence[Ruler], plots: Iterable[Sequence[DrawnGate]]) -> Placer:
    def empty(gates: Sequence[DrawnGate]) -> Plot:
        axes, count = len(gates[0].features), sum(handles_of(g.gate.shape).shape[1] for g in gates)
        counts = np.empty((0, axes, 2, STRIPS, BINS), np.float16)
        return Plot(tuple(gates), np.empty(0, np.int64), np.empty((0, axes, count)), counts)

    rows = (np.empty((0, len(rulers), size), np.float32) for size in (BINS, KEPT_EVENTS, 2))
    return Placer(tuple(rulers), tuple(map(empty, plots)), *rows)


def example_of(
    placer: Placer, gated: GatedEvents, only: Collection[PopulationPath] | None = None
) -> Example | None:
    """None if it has no events. With `only`, just the plots that show one of those are taken."""
    values = gated.values[: len(placer.rulers)]
    complete = np.isfinite(values).all(axis=0)
    if not complete.any():
        return None
    positions = positions_of(placer.rulers, values[:, complete])
    weights = None if gated.weights is None else gated.weights[complete]
    bins, plots = to_bins(positions), {}
    for number, plot in enumerate(placer.plots):
        paths = [each.path for each in plot.gates]
        if all(p in gated.shapes for p in paths) and (
            only is None or any(p in only for p in paths)
        ):
            own = {g.path: matching_handles(g.gate.shape, gated.shapes[g.path]) for g in plot.gates}
            parent = gated.mask(paths[0][:-1])[complete]
            counts = in_strips(histograms_of(bins[list(plot.features)], parent, weights))
            plots[number] = (
                joined_handles(plot.gates, own, placer.rulers),
                counts.astype(np.float16),
            )
    count = positions.shape[1]
    kept = np.resize(random_events(count, KEPT_EVENTS), KEPT_EVENTS)
    if weights is not None:
        chances = weights.astype(float) / weights.sum(dtype=float)
        kept = np.random.default_rng(0).choice(count, KEPT_EVENTS, p=chances)
    return Example(marginal_counts(bins, weights), positions[:, kept], piles_of(positions), plots)


def with_examples(placer: Placer, examples: Iterable[Example | None]) -> Placer:
    """A sample that is an example already has its gates replaced. The oldest make room."""
    for example in examples:
        if example and example.plots:
            placer = _with_example(placer, example)
    used = np.unique([number for plot in placer.plots for number in plot.examples]).astype(int)
    return Placer(
        placer.rulers,
        tuple(replace(plot, examples=used.searchsorted(plot.examples)) for plot in placer.plots),
        placer.counts[used],
        placer.events[used],
        placer.piles[used],
    )


def _with_example(placer: Placer, example: Example) -> Placer:
    same = np.flatnonzero((placer.counts == example.counts).all(axis=(1, 2)))
    plots = list(placer.plots)
    for at, (handles, counts) in example.plots.items():
        plot = plots[at]
        others = np.flatnonzero(~np.isin(plot.examples, same))[1 - MOST_EXAMPLES :]
        plots[at] = Plot(
            plot.gates,
            np.append(plot.examples[others], len(placer.counts)),
            _appended(plot.handles[others], handles),
            _appended(plot.counts[others], counts),
        )
    return Placer(
        placer.rulers,
        tuple(plots),
        _appended(placer.counts, example.counts),
        _appended(placer.events, example.events),
        _appended(placer.piles, example.piles),
    )


def _appended(rows: Array, row: Array) -> Array:
    return np.concatenate([rows, row[None].astype(rows.dtype)])
