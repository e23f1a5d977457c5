"""A sample: one tube's events, read on demand so that a large file need not fit in memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.channels import Channel
from mudflow.core.parallel import map_threads, tiles

if TYPE_CHECKING:
    import pandas as pd

_STRETCHES, _STRETCH_EVENTS = 16, 256
# 100,000 events of 40 channels. Larger samples gain more from threads over their tiles.
_MOST_VALUES_HELD = 4_000_000


class Spillover(msgspec.Struct, frozen=True):
    """A spillover or spectral matrix: a row per dye, a column per detector.

    Compensated values are the detectors' values times its (pseudo-)inverse. In an ordinary
    matrix `dyes` equals `detectors`. Names carry no compensation prefix.
    """

    dyes: tuple[str, ...]
    detectors: tuple[str, ...]
    coefficients: tuple[tuple[float, ...], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """One tube.

    `read_rows(start, stop)` gives those events' scale values, `(events, channels)`, as the file
    has them: decoded but neither compensated nor transformed, with Time in seconds. Any thread
    may call it, and its result must not be written to. `spillover` is the acquisition matrix.
    `keywords` (upper-case names) may hold patients' names: they go into no model, result or log.
    `spillover_problem` says why a matrix that the file does hold cannot be used ("its SPILL
    keyword ..."): such a sample must not pass for one that needs no compensation.
    `withheld_spillover` is a matrix that the file holds, but which its values have been through
    already or, with a `spillover_problem`, may have been. Only the user can have it applied.
    """

    name: str
    channels: tuple[Channel, ...]
    event_count: int
    read_rows: Callable[[int, int], Floats]
    spillover: Spillover | None = None
    keywords: Mapping[str, str] = field(default_factory=dict)
    path: Path | None = None
    spillover_problem: str = ""
    withheld_spillover: Spillover | None = None

    @classmethod
    def from_array(
        cls,
        name: str,
        channels: tuple[Channel, ...],
        values: Floats,
        *,
        spillover: Spillover | None = None,
        path: Path | None = None,
    ) -> Sample:
        """A sample of `(events, channels)` values, with a `Channel` for each column."""
        return cls(
            name, channels, len(values), lambda start, stop: values[start:stop], spillover, {}, path
        )

    @property
    def source(self) -> str:
        """How messages name this sample."""
        return self.path.name if self.path else self.name

    @property
    def was_compensated(self) -> bool:
        """Whether its values were compensated before they were saved, under unchanged names."""
        return self.withheld_spillover is not None and not self.spillover_problem

    def to_numpy(self) -> Floats:
        """Scale values, uncompensated, as `(events, channels)`."""
        return self.read_rows(0, self.event_count)

    def to_frame(self) -> pd.DataFrame:
        """Scale values, uncompensated, with a column per channel name."""
        import pandas as pd

        values = self.to_numpy()
        names = [channel.name for channel in self.channels]
        return pd.DataFrame(values, columns=names, copy=not values.flags.owndata)

    def __repr__(self) -> str:
        return f"<Sample {self.name!r}: {self.event_count:,} events, {len(self.channels)} channels>"


def glimpse(sample: Sample) -> Floats:
    """A few thousand rows, in stretches from all along the file."""
    count = sample.event_count
    step = max(_STRETCH_EVENTS, -(-count // _STRETCHES))
    starts = range(0, max(count, 1), step)
    return np.concatenate([sample.read_rows(at, min(at + _STRETCH_EVENTS, count)) for at in starts])


def take_rows(sample: Sample, events: Integers) -> Floats:
    """The rows of some events, given in rising order, without holding the whole file."""

    def take(some: Integers) -> Floats:
        rows: Floats = sample.read_rows(int(some[0]), int(some[-1]) + 1)
        return np.asarray(rows.take(some - some[0], axis=0))

    edges = np.searchsorted(events, [tile.stop for tile in tiles(sample.event_count)])
    parts = map_threads(take, filter(len, np.split(events, edges)))
    return np.concatenate(parts) if parts else np.empty((0, len(sample.channels)), np.float32)


@dataclass(frozen=True)
class HeldRows:
    """A `read_rows` from memory. `columns` keeps what has been worked out for all the events."""

    rows: Floats
    columns: dict[Hashable, dict[Hashable, Floats]] = field(default_factory=dict)

    def __call__(self, start: int, stop: int) -> Floats:
        return self.rows[start:stop]


def held(sample: Sample) -> Sample:
    """With its events in memory, if they are few, for work that goes over them several times."""
    is_large = sample.event_count * len(sample.channels) > _MOST_VALUES_HELD
    return sample if is_large else held_part(sample, np.arange(sample.event_count))


def held_part(sample: Sample, events: Integers) -> Sample:
    """Some distinct events, given in rising order, as a sample in memory."""
    is_whole = len(events) == sample.event_count
    if is_whole and isinstance(sample.read_rows, HeldRows):
        return sample
    rows = (sample.to_numpy() if is_whole else take_rows(sample, events)).view()
    rows.flags.writeable = False
    return replace(sample, event_count=len(events), read_rows=HeldRows(rows))
