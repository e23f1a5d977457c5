"""The plot on which gates are edited: one population's events, on one axis or two.

Shapes come and go as *places*, which run from 0 to 1 along each of the plot's axes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import Role, name_key, role_of
from mudflow.core.errors import InputError
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.sample import Sample, Spillover, glimpse, take_rows
from mudflow.core.sampling import random_events
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Gate
from mudflow.gates.geometry import moved
from mudflow.gates.handles import can_be_dragged
from mudflow.gates.shapes import Rectangle, Shape
from mudflow.placement.handles import on_axes
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.plots.raster import PIXELS, Dots, rasterise
from mudflow.plots.style import REST
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.scales import Linear, positions

_DOTS = 25_000
_BINS = 128


class Choice(NamedTuple):
    """An axis that a sample can be plotted on. Samples share a `key`, however they name it.

    `shown` has no range if each sample's is fitted to its own events.
    """

    key: str
    axis: Axis
    shown: PlotAxis

    @property
    def title(self) -> str:
        return self.shown.title


@dataclass(frozen=True)
class Tube:
    """What a canvas needs of a sample. `mask` gives a population's events, the root's too."""

    sample: Sample
    spillover: Spillover | None
    choices: Sequence[Choice]
    gates: Mapping[PopulationPath, Gate]
    mask: Callable[[PopulationPath], Mask]

    @cached_property
    def offered(self) -> dict[str, Choice]:
        """The choices, and any other scale that one of this sample's own gates is drawn on."""
        offered = {each.axis: each for each in reversed(self.choices)}
        titles = {each.axis.detector: each.title for each in self.choices}
        own = [
            Choice(f"gate-{axis}", axis, PlotAxis(title, axis.scale, 0, 0))
            for gate in self.gates.values()
            for axis in gate.axes
            if axis not in offered
            for title in [titles.get(axis.detector, axis.detector)]
        ]
        return {each.key: each for each in (*self.choices, *own)}

    def choices_for(self, path: PopulationPath) -> tuple[Choice, ...]:
        """The axes of a population's gate, the same way round as those of its siblings."""
        gate = self.gates[path]
        siblings = (each for other, each in self.gates.items() if other[:-1] == path[:-1])
        axes = next(each.axes for each in siblings if set(each.axes) == set(gate.axes))[:2]
        choices = tuple(self._choice_for(gate, axis) for axis in axes)
        if len(axes) == 1 and role_of(axes[0].detector) == Role.TIME:
            # A clog shows in the signals as well as in the rate.
            others = (each for each in self.choices if role_of(each.axis.detector) != Role.TIME)
            return (*choices, *islice(others, 1))
        return choices

    def _choice_for(self, gate: Gate, axis: Axis) -> Choice:
        """Gating-ML gives rectangles in raw values, which nobody wants to look at."""
        fitting = [each for each in self.offered.values() if _can_show(each.axis, gate, axis)]
        return min(fitting, key=lambda c: (c.axis.scale == Linear(), c.axis != axis))


@dataclass(frozen=True)
class Canvas:
    """With one choice it is a histogram. Its shapes still have two axes, the second left open."""

    tube: Tube
    parent: PopulationPath
    choices: tuple[Choice, ...]
    _values: dict[Axis, Floats] = field(default_factory=dict)

    @cached_property
    def events(self) -> Integers:
        return np.flatnonzero(self.tube.mask(self.parent))

    @cached_property
    def shown(self) -> tuple[PlotAxis, ...]:
        return tuple(map(self._with_range, self.choices))

    def shape_of(self, gate: Gate) -> Shape | None:
        """The gate in places, or None if it is not drawn on these axes."""
        used = [
            at
            for at, each in enumerate(self.choices)
            if any(_can_show(each.axis, gate, axis) for axis in gate.axes)
        ][: len(gate.axes)]
        shape = can_be_dragged(gate.shape) and on_axes(gate, [self.choices[at].axis for at in used])
        if not shape or not (len(used) == 2 or isinstance(shape, Rectangle)):
            return None
        spans, lows = self._ranges(used)
        shape = moved(shape, 1 / spans, -lows / spans)
        if isinstance(shape, Rectangle):
            ends = (dict(zip(used, each, strict=True)) for each in (shape.low, shape.high))
            return Rectangle(*((each.get(0), each.get(1)) for each in ends))
        return shape

    def gate_for(self, shape: Shape, like: Gate | None = None) -> Gate:
        """The gate of a shape in places. It takes the axes of `like`, if it is on its channels.

        In a new gate, events that lie off the plot count where they are shown: on its edge.
        """
        used = list(range(shape.dimensions))
        if isinstance(shape, Rectangle):
            low, high = shape.low, shape.high
            used = [at for at in used if (low[at], high[at]) != (None, None)] or [0]
            shape = Rectangle(tuple(low[at] for at in used), tuple(high[at] for at in used))
        if used[-1] >= len(self.choices):
            raise InputError("Only a range can be drawn on a histogram. Choose a second axis.")
        axes = tuple(self.choices[at].axis for at in used)
        if len(set(axes)) < len(axes):
            raise InputError("A gate needs two different axes. Choose another for one of them.")
        bounds = tuple((self.shown[at].low, self.shown[at].high) for at in used)
        gate = Gate(axes, moved(shape, *self._ranges(used)), True, bounds)
        if like and all(any(_can_show(own, gate, axis) for own in like.axes) for axis in axes):
            same = on_axes(gate, like.axes)
            return replace(like, shape=same) if same else gate
        return gate

    def holds(self, gate: Gate) -> Mask:
        """A flag for each of `events`. Their values are kept, so that a drag costs little."""
        if lacking := [axis for axis in gate.axes if axis not in self._values]:
            self._values.update(zip(lacking, self._read(lacking), strict=True))
        return gate.contains(np.array([self._values[axis] for axis in gate.axes]))

    def picture(self, colours: Mapping[PopulationPath, str], pixels: int = PIXELS) -> bytes:
        """A PNG of some of the events: in pseudocolour, unless populations are given colours."""
        events, places = self._dots(int(_DOTS * max(pixels / PIXELS, 1)))
        inside = {colour: self.tube.mask(path)[events] for path, colour in colours.items()}
        layers = [Dots(places, None, REST if inside else None)]
        for colour in sorted(inside, key=lambda each: -np.count_nonzero(inside[each])):
            layers.append(Dots(places[:, inside[colour]], None, colour))
        return rasterise(layers, pixels)

    def histogram(self) -> list[float]:
        """Heights from 0 to 1. Events that pile up on an end do not set the scale."""
        (places,) = self._dots(4 * _DOTS)[1]
        counts = np.histogram(np.clip(places[np.isfinite(places)], 0, 1), _BINS, (0, 1))[0]
        peak = max(counts[1:-1].max(), 1)
        heights: list[float] = np.minimum(0.92 * counts / peak, 1).round(3).tolist()
        return heights

    def value_at(self, axis: int, place: float) -> float:
        """In the channel's own units, as on the ticks."""
        shown = self.shown[axis]
        with np.errstate(all="ignore"):
            scaled = np.array([shown.low + place * (shown.high - shown.low)])
            return float(shown.scale.inverse(scaled)[0])

    def place_of(self, axis: int, value: float) -> float:
        shown = self.shown[axis]
        return (positions(shown.scale, [value])[0] - shown.low) / (shown.high - shown.low)

    def _dots(self, most: int) -> tuple[Integers, Floats]:
        events = self.events[random_events(len(self.events), most)]
        values = self._projection([each.axis for each in self.choices]).scaled(
            take_rows(self.tube.sample, events)
        )
        return events, np.array([a.places(row) for a, row in zip(self.shown, values, strict=True)])

    def _read(self, axes: Sequence[Axis]) -> Floats:
        sample, projection, events = self.tube.sample, self._projection(axes), self.events
        values = np.empty((len(axes), len(events)), np.float32)

        def read(tile: slice) -> None:
            part = slice(*np.searchsorted(events, [tile.start, tile.stop]))
            rows = sample.read_rows(tile.start, tile.stop)
            values[:, part] = projection.scaled(rows.take(events[part] - tile.start, axis=0))

        map_threads(read, tiles(sample.event_count))
        return values

    def _projection(self, axes: Sequence[Axis]) -> Projection:
        return Projection(self.tube.sample, axes, self.tube.spillover)

    def _ranges(self, used: Sequence[int]) -> tuple[Floats, Floats]:
        lows, highs = np.array([(self.shown[at].low, self.shown[at].high) for at in used]).T
        return highs - lows, lows

    def _with_range(self, choice: Choice) -> PlotAxis:
        """Fitted to the whole tube, so that no edit of a gate above moves the axis."""
        timed, sample = role_of(choice.axis.detector) == Role.TIME, self.tube.sample
        if choice.shown.high > choice.shown.low and not timed:
            return choice.shown
        last = sample.read_rows(max(sample.event_count - 1, 0), sample.event_count)
        values = self._projection([choice.axis]).scaled(np.concatenate([glimpse(sample), last]))
        low, high = room_for(values)
        return replace(choice.shown, low=low, high=high)


def _can_show(shown: Axis, gate: Gate, axis: Axis) -> bool:
    """Another scale would bend any side but a rectangle's."""
    same_channel = name_key(shown.detector) == name_key(axis.detector)
    if isinstance(gate.shape, Rectangle):
        shown = replace(shown, scale=axis.scale)
    return same_channel and replace(shown, detector=axis.detector) == axis
