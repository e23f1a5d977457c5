"""Which plots show a model's gating sequence. They are the same for every sample."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.quantiles import row_quantiles
from mudflow.core.tree import PopulationPath
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.predict.steps import time_gates
from mudflow.preprocess.scales import has_ends

if TYPE_CHECKING:
    from mudflow.model.model import Model

MOST_PER_PLOT = 6
_BINS = 16
_MOST_COMPARED = 3_000
_FIRST_CHOICES = 4
_CLEARLY_BETTER = 0.12

_layouts: dict[int, Layout] = {}


@dataclass(frozen=True)
class Step:
    """Siblings that are shown together. `pair` indexes the panel's axes."""

    populations: tuple[PopulationPath, ...]
    pair: tuple[int, int]

    @property
    def parent(self) -> PopulationPath:
        return self.populations[0][:-1]


@dataclass(frozen=True)
class Layout:
    """`axes` correspond to the panel's. `colours` numbers each plotted population's colour."""

    steps: tuple[Step, ...]
    axes: tuple[PlotAxis, ...]
    colours: dict[PopulationPath, int]


def layout_of(model: Model) -> Layout:
    """Worked out once for each model."""
    if id(model) not in _layouts:
        steps = _steps(model)
        shown = [path for step in steps for path in step.populations]
        shown += filter(time_gates(model.sequence.steps).__contains__, model.tree)
        colours = {path: number for number, path in enumerate(shown)}
        _layouts[id(model)] = Layout(steps, _axes(model), colours)
        weakref.finalize(model, _layouts.pop, id(model), None)
    return _layouts[id(model)]


def _steps(model: Model) -> tuple[Step, ...]:
    """On the axes that each gate was drawn on, or else on those that show it best."""
    reference = model.reference
    drawn = {each.path: each.plot_axes for each in model.populations}
    masks = dict(zip(drawn, reference.masks, strict=True))
    timed = time_gates(model.sequence.steps)
    random = np.random.default_rng(0)

    def points(mask: Mask) -> Floats:
        """Drawn by weight, so that a plot's clouds count as they will in a real sample."""
        events = np.flatnonzero(mask)
        if len(events):
            weights = reference.weights[events].astype(float)
            events = random.choice(events, _MOST_COMPARED, p=weights / weights.sum())
        return reference.values[events, : model.panel.gated_count].T

    groups: dict[tuple[PopulationPath, frozenset[int]], tuple[list[int], list[PopulationPath]]] = {}
    for each in model.populations:
        path = each.path
        if each.unavailable or path in timed:
            continue
        pair = list(drawn[path][:2])
        if len(pair) < 2:
            above = (axis for depth in range(1, len(path)) for axis in drawn[path[:-depth]])
            familiar = next((axis for axis in above if pair and axis not in pair), None)
            rest = masks.get(path[:-1], True) & ~masks[path]
            pair = _separating_axes(points(masks[path]), points(rest), pair, familiar)
        groups.setdefault((path[:-1], frozenset(pair)), (pair, []))[1].append(path)
    return tuple(
        Step(tuple(paths[start : start + MOST_PER_PLOT]), (x, y))
        for (x, y), paths in groups.values()
        for start in range(0, len(paths), MOST_PER_PLOT)
    )


def _separating_axes(
    inside: Floats, outside: Floats, given: list[int], familiar: int | None
) -> list[int]:
    """Two axes on which two sets of points, `(axes, points)`, overlap least.

    The `familiar` second axis, that of a gate above, is kept unless another is clearly better.
    """
    both, count = np.concatenate([inside, outside], axis=1), inside.shape[1]
    if len(both) < 2 or not both.size:
        first = given[0] if given else 0
        return [first, (first + 1) % len(both) if familiar is None else familiar]
    low, high = row_quantiles(both, [0.01, 0.99])[..., None]
    places = (both - low) * ((_BINS - 2) / np.maximum(high - low, 1e-30)) + 1
    bins = np.fmin(places.clip(0), _BINS - 1).astype(np.uint8)

    def overlap(cells: Integers) -> float:
        sides = [np.bincount(part, minlength=_BINS**2) for part in (cells[:count], cells[count:])]
        return float(np.sqrt(sides[0] * sides[1]).sum()) / _MOST_COMPARED

    def cost(pair: list[int]) -> float:
        first, second = pair
        return overlap(bins[first] * _BINS + bins[second]) - _CLEARLY_BETTER * (second == familiar)

    every = range(len(both))
    firsts = given or sorted(every, key=lambda axis: overlap(bins[axis]))[:_FIRST_CHOICES]
    pairs = ([first, second] for first in firsts for second in every if first != second)
    best = min(pairs, key=cost)
    return best if given else sorted(best)


def _axes(model: Model) -> tuple[PlotAxis, ...]:
    panel, reference = model.panel, model.reference
    drawn = {axis for each in model.populations for axis in each.plot_axes}
    some = [np.flatnonzero(mask)[:: 1 + mask.sum() // _MOST_COMPARED] for mask in reference.masks]
    some.append(np.arange(0, len(reference.values), 1 + len(reference.values) // 10_000))
    shown = []
    for at, axis in enumerate(panel.axes):
        title = panel.channel_of(axis).title
        title += f" / {axis.ratio.denominator}" if axis.ratio else ""
        if at in drawn and has_ends(axis.scale):
            low, high = 0.0, 1.0
        else:
            low, high = room_for(reference.values[events, at] for events in some)
        shown.append(PlotAxis(title, axis.scale, low, high))
    return tuple(shown)
