"""One gated sample under the assay's own names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mudflow.assay.binding import Binding
from mudflow.assay.definition import Definition, MarkerRule
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import ChannelError
from mudflow.core.parallel import tiles
from mudflow.core.sampling import random_events
from mudflow.core.verdict import Reason
from mudflow.preprocess.axes import Axis

if TYPE_CHECKING:
    from mudflow.model.result import Result

_CONTROL_EVENTS = 5_000
_MAD_TO_DEVIATION = 1.4826


class Controls(NamedTuple):
    """The medians of a marker's control populations, as displayed, or why they are no use."""

    negative: float
    positive: float
    cut: float
    problem: str = ""
    failed: bool = False


@dataclass(frozen=True)
class Tube:
    assay: Definition
    binding: Binding
    result: Result

    def __post_init__(self) -> None:
        for name, place in self.binding.markers.items():
            if not self.measured(place) and not self.assay.markers.get(name, MarkerRule()).optional:
                raise ChannelError(
                    f"{self.result.source.file_name} has no channel {self.title(place)}, which the "
                    "assay needs. If it has another name there, give it with --channel-map."
                )

    def has(self, populations: Sequence[str]) -> bool:
        members, masks = self.binding.members, self.result.membership.masks
        return all(name in members and masks.keys() >= set(members[name]) for name in populations)

    def mask(self, populations: Sequence[str]) -> Mask:
        """The events in any of these populations. With none named, every event."""
        mask = np.full(self.result.sample.event_count, not populations)
        for path in self.binding.paths(populations):
            mask |= self.result.mask(path)
        return mask

    def measured(self, place: int) -> bool:
        return self.binding.model.panel.axes[place].detector in self.result.prepared.matched

    def title(self, place: int) -> str:
        panel = self.binding.model.panel
        return panel.channel_of(panel.axes[place]).title

    def axis(self, marker: str) -> Axis | None:
        """The sample's own axis for a marker."""
        if (place := self.binding.markers.get(marker)) is None or not self.measured(place):
            return None
        return self.result.prepared.own_axis(self.binding.model.panel.axes[place])

    def values(self, places: Sequence[int], events: Integers) -> Floats:
        """`(events, places)` on the model's axes. `events` are in rising order."""
        axes = self.binding.model.panel.axes
        projection = self.result.prepared.projection(tuple(axes[place] for place in places))
        values = np.empty((len(events), len(places)), np.float32)
        for tile in tiles(len(events)):
            values[tile] = projection.read(events[tile], scaled=True).T
        return values

    @cached_property
    def controls(self) -> dict[str, Controls]:
        rules = self.assay.markers.items()
        return {name: self._controls(name, rule) for name, rule in rules if rule.negative}

    def control_reasons(self) -> list[Reason]:
        failed = [each for each in self.controls.values() if each.failed]
        advice = "Check that the stain was added, and that the channels are named correctly."
        return [Reason("technical", "internal_control", f"{c.problem} {advice}") for c in failed]

    def _controls(self, marker: str, rule: MarkerRule) -> Controls:
        if self.axis(marker) is None:
            return Controls(np.nan, np.nan, np.nan, f"There is no channel for {marker}.")
        place = self.binding.markers[marker]
        (low, spread), (high, _) = (self._level(place, p) for p in (rule.negative, rule.positive))
        if np.isnan(low) or (np.isnan(high) and rule.positive):
            scarce = rule.negative if np.isnan(low) else rule.positive
            return Controls(low, high, np.nan, f"Too few {scarce} to serve as a {marker} control.")
        if high - low <= spread:
            problem = (
                f"{rule.positive} are no brighter than {rule.negative} in {self.title(place)}."
            )
            return Controls(low, high, np.nan, problem, failed=True)
        return Controls(low, high, low + rule.cut * (high - low))

    def _level(self, place: int, population: str) -> tuple[float, float]:
        if not self.has([population]):
            return np.nan, np.nan
        events = np.flatnonzero(self.mask([population]))
        values = self.values([place], events[random_events(len(events), _CONTROL_EVENTS)])
        values = values[np.isfinite(values)]
        if len(values) < self.assay.fewest_events:
            return np.nan, np.nan
        return float(np.median(values)), float(robust_spread(values))


def robust_spread(values: Floats) -> Floats:
    """A standard deviation per column that a few stray events do not move."""
    distances = np.abs(values - np.median(values, axis=0))
    return np.asarray(_MAD_TO_DEVIATION * np.median(distances, axis=0))
