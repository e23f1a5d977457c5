"""The events of all samples, pooled and made comparable with the training events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mudflow.clustering.space import Events, Space
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.membership import deepest_population
from mudflow.core.parallel import tiles
from mudflow.core.progress import Progress
from mudflow.core.sample import take_rows
from mudflow.core.sampling import random_events
from mudflow.core.spilling import SpilledArray
from mudflow.core.text import counted
from mudflow.discovery.drift import CohortDrift, SampleDrift
from mudflow.discovery.frame import Frame
from mudflow.discovery.novelty import TrainingMatch
from mudflow.discovery.rare_events import RareGroupFinder
from mudflow.discovery.reservoir import Held, Reservoir
from mudflow.model.inputs import Input, View, masks_of, scaled_events
from mudflow.model.result import Result
from mudflow.numerics.merging import FEWEST_EVENTS
from mudflow.numerics.neighbours import NeighbourIndex
from mudflow.preprocess.panel import Prepared

_TYPICAL_EVENTS = 50_000
_DRIFT_EVENTS = 20_000
_TILE_EVENTS = 131_072


class UngatedSamplesError(InputError):
    """Some inputs could not be gated. `errors` goes by their places."""

    def __init__(self, errors: dict[int, InputError]) -> None:
        super().__init__(next(iter(errors.values())))
        self.errors = errors


@dataclass(frozen=True)
class Drawn:
    """Which of a sample's events are pooled, and the class of every one: -1 if it was cut.

    `result` is kept if the whole cohort was drawn.
    """

    events: Integers
    classes: SpilledArray
    result: Result | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Pool:
    """`scaled` is on the view's axes. `events` are the same events in `space`, less their drift,
    as `training` is. `masks` is `(populations, events)`. Rare events may be drawn more often than
    others: those flagged `typical` were not. `emphasis` is how much more often, for the events of
    a detached group, and otherwise 1. `unsteady` events passed in a clog that no gate cut."""

    view: View
    drawn: Sequence[Drawn]
    scaled: Floats
    events: Events
    training: Events
    masks: Mask
    space: Space
    drift: CohortDrift
    kinds: set[int]
    artefacts: Integers
    typical: Mask
    emphasis: Floats
    unsteady: Mask
    seed: int

    @cached_property
    def index(self) -> NeighbourIndex:
        return NeighbourIndex(self.events.values, self.seed)

    @cached_property
    def match(self) -> TrainingMatch:
        shared = self.events.values[:, : self.training.values.shape[1]]
        same = shared.shape == self.events.values.shape
        index = self.index if same else NeighbourIndex(shared, self.seed)
        return TrainingMatch(self.events, self.training, index)

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Each channel's least and greatest of `scaled`."""
        return self.scaled.min(axis=0), self.scaled.max(axis=0)

    @property
    def is_whole(self) -> bool:
        return self.drawn[0].result is not None

    def rows_of(self, sample: int) -> slice:
        return slice(*np.searchsorted(self.events.samples, [sample, sample + 1]))

    def place(self, scaled: Floats, sample: int) -> Floats:
        """More of a sample's events, as `events` has them."""
        return self.drift.corrected(self.space.place(scaled), sample)


def pool_events(
    view: View, inputs: Sequence[Input], most: int, seed: int, progress: Progress, keeps_rare: bool
) -> Pool:
    """About `most` events at most, less any that have missing values or were cut as unsteady."""
    sizes = np.array([each.source.read().event_count for each in inputs])
    reservoir = Reservoir(sizes, len(view.model.tree) + 1, most, keeps_rare)
    usual = _typical_events(view, inputs, reservoir.rates * sizes, reservoir.is_whole, seed)
    frame = Frame.of(view, usual, seed)
    finder = RareGroupFinder(frame.space.place(usual), most, seed) if reservoir.keeps_rare else None
    drawer, seen, errors = _Drawer(frame, reservoir, finder, seed), [], dict[int, InputError]()
    for sample, each in enumerate(inputs):
        progress("Gating", sample, len(inputs))
        try:
            if errors:
                each.gate(view.model)  # only to learn of every fault at once
            else:
                seen.append(drawer.draw(sample, each.gate(view.model)))
        except InputError as error:
            errors[sample] = error.with_traceback(None)
    if errors:
        raise UngatedSamplesError(errors)
    progress("Gating", len(inputs), len(inputs))

    held, weights = reservoir.drawn()
    scaled, classes, keys, flags = (
        np.concatenate([getattr(each, name) for each in held])
        for name in ("scaled", "classes", "keys", "flags")
    )
    samples = np.repeat(np.arange(len(inputs)), [len(each.events) for each in held])
    events, masks = Events(scaled, classes, samples, weights), np.ascontiguousarray(flags.T[:-1])
    drifts = CohortDrift.of([drift for _, drift in seen], frame.meter.floors)
    return Pool(
        view=view,
        drawn=[
            replace(drawn, events=own.events) for own, (drawn, _) in zip(held, seen, strict=True)
        ],
        scaled=scaled,
        events=drifts.undone(events.with_values(frame.space.place(scaled))),
        training=frame.aligned,
        masks=masks,
        space=frame.space,
        drift=drifts,
        kinds=frame.kinds,
        artefacts=frame.artefacts(events, masks),
        typical=keys < reservoir.rates[samples],
        emphasis=reservoir.plain_weights() / weights,
        unsteady=flags[:, -1],
        seed=seed,
    )


def scaled_tiles(view: View, prepared: Prepared) -> Iterator[tuple[Integers, Floats]]:
    """A sample's complete events and their values on the view's axes, some at a time."""
    projection = prepared.projection(view.axes)
    for tile in tiles(prepared.sample.event_count, _TILE_EVENTS):
        values = projection.scaled(prepared.sample.read_rows(tile.start, tile.stop))
        complete = np.flatnonzero(np.isfinite(values).all(axis=0))
        yield tile.start + complete, values.T[complete]


def _typical_events(
    view: View, inputs: Sequence[Input], shares: Floats, whole: bool, seed: int
) -> Floats:
    counts = np.ceil(shares if whole else shares * _TYPICAL_EVENTS / shares.sum()).astype(int)
    parts = []
    for each, count in zip(inputs, counts, strict=True):
        prepared = each.prepare(view.model.panel)
        events = random_events(prepared.sample.event_count, count, seed)
        values = scaled_events(prepared, view.axes, events)
        parts.append(values[np.isfinite(values).all(axis=1)])
    if (total := sum(map(len, parts))) < 2 * FEWEST_EVENTS:
        raise InputError(
            f"There are only {counted(total, 'complete event')} to look for populations in. "
            f"Give samples with at least {2 * FEWEST_EVENTS}."
        )
    return np.concatenate(parts)


def _unsteady(result: Result, events: Integers) -> Mask:
    if not result.steadiness.gaps:
        return np.zeros(len(events), bool)
    return ~result.steadiness.keeps_rows(take_rows(result.sample, events))


@dataclass(frozen=True)
class _Drawer:
    frame: Frame
    reservoir: Reservoir
    finder: RareGroupFinder | None
    seed: int

    def draw(self, sample: int, result: Result) -> tuple[Drawn, SampleDrift]:
        """Add a sample to the reservoir. Which of its events stay there is not known yet."""
        count, random = result.sample.event_count, np.random.default_rng([self.seed, sample])
        classes = deepest_population(result.tree, result.membership.masks, count) + 1
        groups = self._detached_groups(result.prepared, self.reservoir.rates[sample], random)
        events, keys, numbers = self.reservoir.choose(classes, groups, random)
        scaled = scaled_events(result.prepared, self.frame.view.axes, events)
        flags = np.column_stack([masks_of(result, events).T, _unsteady(result, events)])
        held = Held(events, keys, classes[events], numbers, scaled, flags)
        # A clog's events would pass for a new population.
        self.reservoir.add(held.only(np.isfinite(scaled).all(axis=1) & ~result.cut[events]))
        classes[result.cut] = -1

        if len(events) < count:
            events = random_events(count, _DRIFT_EVENTS, self.seed)
            scaled = scaled_events(result.prepared, self.frame.view.axes, events)
        complete = np.isfinite(scaled).all(axis=1) & ~result.cut[events]
        placed = self.frame.space.place(scaled[complete])
        kept = result if self.reservoir.is_whole else None
        drawn = Drawn(np.empty(0, int), SpilledArray(classes), kept, result.notes)
        return drawn, self.frame.meter.measure(placed, classes[events[complete]])

    def _detached_groups(
        self, prepared: Prepared, rate: float, random: np.random.Generator
    ) -> list[Integers]:
        if self.finder is None or rate == 1:
            return []
        view, space = self.frame.view, self.frame.space
        distances = np.full(prepared.sample.event_count, -1, np.float32)
        for events, values in scaled_tiles(view, prepared):
            distances[events] = self.finder.distances(space.place(values))
        events = self.finder.suspects(distances, random)
        points = space.place(scaled_events(prepared, view.axes, events))
        return [events[rows] for rows in self.finder.detached(points)]
