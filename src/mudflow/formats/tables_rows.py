"""A table's numbers, gathered block by block, so that a large one is never whole in memory."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, Role, unique_channels
from mudflow.core.errors import InputError
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample, glimpse
from mudflow.core.spilling import SpilledArray
from mudflow.formats.channel_roles import judged_channels

_BLOCK_VALUES = 1 << 21
_CACHED_ROWS = 2_048
_FEWEST_NUMBERED_ROWS = 10
_VALUES_LOOKED_AT, _ROWS_LOOKED_AT = 10_000_000, 100_000


def block_rows(columns: int) -> int:
    """How many rows to read at a time."""
    return max(_BLOCK_VALUES // max(columns, 1), 1_024)


class TableBuilder:
    """Values are float32 unless that would change one."""

    def __init__(self, width: int) -> None:
        self._blocks: list[SpilledArray] = []
        self._starts = [0]
        self._single = np.ones(width, bool)

    def add(self, columns: Sequence[Floats]) -> None:
        if not len(columns) or not (count := len(columns[0])):
            return
        with np.errstate(over="ignore"):
            single = [
                v.dtype == np.float32 or np.array_equal(v, v.astype(np.float32), equal_nan=True)
                for v in columns
            ]
        rows = np.empty((count, len(columns)), np.float32 if all(single) else np.float64)
        for tile in tiles(count, _CACHED_ROWS):
            for at, values in enumerate(columns):
                rows[tile, at] = values[tile]
        self._single &= single
        self._blocks.append(SpilledArray(rows))
        self._starts.append(self._starts[-1] + count)

    def rows(self, columns: list[int] | None = None) -> Callable[[int, int], Floats]:
        """`Sample.read_rows`, of these columns or of all."""
        kept = list(range(len(self._single))) if columns is None else columns
        dtype = np.float32 if self._single[kept].all() else np.float64
        return _Rows(self._blocks, self._starts, kept, dtype)

    def sample(self, name: str, channels: Mapping[int, Channel], path: Path | None) -> Sample:
        """`channels` has the columns that turned out to hold numbers, by their place."""
        if not channels:
            raise InputError(
                f"{path.name if path else name} has no column of numbers. An event table has a row "
                "per event and a column per channel, separated by commas, semicolons or tabs."
            )
        rows = self.rows(list(channels))
        first = rows(0, min(_ROWS_LOOKED_AT, _VALUES_LOOKED_AT // len(channels)))
        found = [
            msgspec.structs.replace(channel, role=Role.BOOKKEEPING)
            if channel.stained and _numbers_rows(values)
            else channel
            for channel, values in zip(channels.values(), first.T, strict=True)
        ]
        sample = Sample(name, unique_channels(found), self._starts[-1], rows, path=path)
        return replace(sample, channels=judged_channels(sample, glimpse(sample)))


@dataclass(frozen=True)
class _Rows:
    blocks: Sequence[SpilledArray]
    starts: Sequence[int]
    columns: list[int]
    dtype: type

    def __call__(self, start: int, stop: int) -> Floats:
        wanted = range(self.starts[-1])[start:stop]
        rows: Floats = np.empty((len(wanted), len(self.columns)), self.dtype)
        done, at = 0, bisect_right(self.starts, wanted.start) - 1
        while done < len(rows):
            offset = self.starts[at]
            part = self.blocks[at].load(wanted.start + done - offset, wanted.stop - offset)
            if part.shape == rows.shape and part.dtype == rows.dtype:
                return part
            whole = part.shape[1] == len(self.columns)
            rows[done : done + len(part)] = part if whole else part.take(self.columns, axis=1)
            done, at = done + len(part), at + 1
        return rows


def _numbers_rows(values: Floats) -> bool:
    """Row numbers are whole, and either rise or, once shuffled, never repeat."""
    head = values[:_FEWEST_NUMBERED_ROWS]
    if len(head) < _FEWEST_NUMBERED_ROWS or (head != np.rint(head)).any():
        return False
    if not (np.abs(values) < 2**53).all() or values.min() < 0 or (values != np.rint(values)).any():
        return False
    steps = np.diff(values)
    if (steps > 0).all() or np.mean(steps == 1) > 0.9:
        return True
    repeats_by_chance = len(values) ** 2 / (2 * (float(np.ptp(values)) + 1))
    return repeats_by_chance > 20 and len(np.unique(values)) == len(values)
