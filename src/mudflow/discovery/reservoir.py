"""A bounded draw from a cohort, made one sample at a time, that keeps what is rare.

Every event has a random key, and is drawn if that is under its chance. An event's chance is the
best of three: that of its sample, of its class, and of the detached group that it may be in.
Chances only fall as more samples are seen, so what was dropped is never wanted back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.sampling import ceiling_for

_EVENTS_PER_GROUP = 300
_CLASS_PART = _GROUP_PART = 0.1  # of the draw, at most


@dataclass(frozen=True)
class Held:
    """Some events of one sample. `flags` has a row for each event, and `groups` 0 for none."""

    events: Integers
    keys: Floats
    classes: Integers
    groups: Integers
    scaled: Floats
    flags: Mask

    def only(self, rows: Mask) -> "Held":
        return Held(*(getattr(self, field.name)[rows] for field in fields(self)))


class Reservoir:
    """`sizes` are the samples' events. Without `keeps_rare`, each sample is drawn from evenly."""

    def __init__(self, sizes: Integers, class_count: int, most: int, keeps_rare: bool) -> None:
        self.is_whole = bool(sizes.sum() <= most)
        self.keeps_rare = keeps_rare and not self.is_whole
        self._most = most
        even = most * (1 - self.keeps_rare * (_CLASS_PART + _GROUP_PART))
        self.rates: Floats = np.minimum(1, ceiling_for(sizes, even) / np.maximum(sizes, 1))
        self._class_sizes = np.zeros(class_count, np.int64)
        self._group_sizes = [0]
        self._held: list[Held] = []
        self._count = 0

    def choose(
        self, classes: Integers, groups: Sequence[Integers], random: np.random.Generator
    ) -> tuple[Integers, Floats, Integers]:
        """Count the next sample in. Gives the events wanted so far, their keys and groups."""
        numbers = np.zeros(len(classes), np.int32)
        for events in groups:
            numbers[events] = len(self._group_sizes)
            self._group_sizes.append(len(events))
        self._class_sizes += np.bincount(classes, minlength=len(self._class_sizes))
        keys = random.random(len(classes), np.float32)
        chances = self._chances(len(self._held), classes, numbers, self._group_chances())
        events = np.flatnonzero(keys < chances)
        return events, keys[events], numbers[events]

    def add(self, held: Held) -> None:
        self._held.append(held)
        self._count += len(held.events)
        if self._count > 1.25 * self._most:
            self.drawn()

    def drawn(self) -> tuple[list[Held], Floats]:
        """Each sample's events, and how many events each of them stands for."""
        weights, of_groups = [], self._group_chances()
        for sample, held in enumerate(self._held):
            chances = self._chances(sample, held.classes, held.groups, of_groups)
            self._held[sample] = held.only(held.keys < chances)
            weights.append(1 / chances[held.keys < chances])
        self._count = sum(map(len, weights))
        return self._held, np.concatenate(weights)

    def plain_weights(self) -> Floats:
        """What the weights of `drawn` would be if no event were in a group."""
        none = np.zeros(len(self._group_sizes), np.float32)
        parts = enumerate(self._held)
        return 1 / np.concatenate([self._chances(at, e.classes, e.groups, none) for at, e in parts])

    def _group_chances(self) -> Floats:
        sizes = np.array(self._group_sizes)
        each = min(ceiling_for(sizes, _GROUP_PART * self._most), _EVENTS_PER_GROUP)
        return np.where(sizes, np.minimum(each / np.maximum(sizes, 1), 1), 0).astype(np.float32)

    def _chances(
        self, sample: int, classes: Integers, groups: Integers, of_groups: Floats
    ) -> Floats:
        each = self.keeps_rare * _CLASS_PART * self._most / len(self._class_sizes)
        of_classes = np.clip(each / np.maximum(self._class_sizes, 1), self.rates[sample], 1)
        return np.maximum(of_classes.astype(np.float32)[classes], of_groups[groups])
