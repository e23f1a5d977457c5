"""Axes: a channel, compensated or not, on a scale. Gates and classifiers both work on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec
import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.channels import Channel, name_key
from mudflow.core.compiled import kernel
from mudflow.core.errors import ChannelError, CompensationError
from mudflow.core.sample import HeldRows, Sample, Spillover, take_rows
from mudflow.preprocess.scales import Linear, Scale

_BLOCK_EVENTS, _TERMS_AT_ONCE = 256, 4
_WORST_CONDITION = 1e9
_ROUNDING_NOISE = 1e-13

# The detector of an axis whose stain a sample lacks. It reads 0, and nothing may be decided on it.
ABSENT = "(not stained)"

Weights = dict[int, float]


class Ratio(msgspec.Struct, frozen=True):
    """Gating-ML's `a * (channel - b) / (denominator - c)`."""

    denominator: str
    a: float = 1.0
    b: float = 0.0
    c: float = 0.0

    def __post_init__(self) -> None:
        if not all(math.fabs(number) < 1e38 for number in (self.a, self.b, self.c)):
            raise ValueError("a ratio's constants must be finite")


class Axis(msgspec.Struct, frozen=True):
    """`detector` carries no compensation prefix, and is matched exactly or else by `name_key`.

    A compensated axis uses the sample's matrix, unless it names one of its own in `matrix`, as
    only a Gating-ML file with several matrices does.
    """

    detector: str
    compensated: bool = False
    scale: Scale = Linear()
    ratio: Ratio | None = None
    matrix: Spillover | None = None


class Projection:
    """Turns a sample's rows into values on some axes. It never compensates a channel twice."""

    def __init__(self, sample: Sample, axes: Sequence[Axis], spillover: Spillover | None) -> None:
        """Raises `ChannelError` or `CompensationError` if the sample cannot give an axis."""
        self.axes = tuple(axes)
        self._sample, self._spillover, self._width = sample, spillover, len(sample.channels)
        self._ratios = [(row, axis.ratio) for row, axis in enumerate(axes) if axis.ratio]
        columns = _Columns(sample.channels, sample.source)
        self._columns, self._terms, self._weights = _mixing(columns, self.axes, spillover)

    def read(self, events: slice | Integers, *, scaled: bool) -> Floats:
        """`unscaled` or `scaled`, for a tile of the sample or for some events.

        Those must be in rising order, unless the sample is `held`.
        """
        sample = self._sample
        if isinstance(sample.read_rows, HeldRows) and self.axes:
            columns = self._held_columns(sample.read_rows, scaled=scaled)
            if isinstance(events, slice):
                return np.array([each[events] for each in columns])
            values = np.empty((len(columns), len(events)), np.float32)
            for each, row in zip(columns, values, strict=True):
                each.take(events, out=row, mode="clip")
            return values
        if isinstance(events, slice):
            rows = sample.read_rows(events.start, events.stop)
        else:
            rows = take_rows(sample, events)
        return self.scaled(rows) if scaled else self.unscaled(rows)

    def _held_columns(self, held: HeldRows, *, scaled: bool) -> list[Floats]:
        """Each axis is worked out once, whichever projections ask for it."""
        kept = held.columns.setdefault((self._sample.channels, self._spillover), {})
        plain = [msgspec.structs.replace(axis, scale=Linear()) for axis in self.axes]
        if lacking := [axis for axis in plain if axis not in kept]:
            found = Projection(self._sample, lacking, self._spillover).unscaled(held.rows)
            kept.update(zip(lacking, found, strict=True))
        for axis, unscaled in zip(self.axes, plain, strict=True):
            if scaled and axis not in kept:
                kept[axis] = axis.scale.forward(kept[unscaled])
        return [kept[axis] for axis in (self.axes if scaled else plain)]

    def unscaled(self, rows: Floats) -> Floats:
        """`(axes, events)`, C-ordered float32, compensated as each axis asks."""
        if rows.ndim != 2 or rows.shape[1] != self._width:
            raise ValueError(f"Expected rows of {self._width} channels, not shape {rows.shape}.")
        # Always read-only, since Numba would compile a second time for writable rows.
        frozen = np.require(rows, np.float32, ["C", "A"]).view()
        frozen.flags.writeable = False
        values = np.empty((len(self._weights), len(rows)), np.float32)
        block = np.zeros((len(self._columns) + 2, _BLOCK_EVENTS))
        _mix(frozen, self._columns, self._terms, self._weights, block, values)
        for denominator, (row, ratio) in enumerate(self._ratios, len(self.axes)):
            top, bottom = values[[row, denominator]].astype(np.float64)
            with np.errstate(all="ignore"):
                values[row] = ratio.a * (top - ratio.b) / (bottom - ratio.c)
        return values[: len(self.axes)]

    def scaled(self, rows: Floats) -> Floats:
        """The same, on each axis's scale."""
        return self.to_scales(self.unscaled(rows))

    def to_scales(self, values: Floats) -> Floats:
        """Puts `unscaled` values on their scales, in place."""
        for row, axis in zip(values, self.axes, strict=True):
            if axis.scale != Linear():
                row[:] = axis.scale.forward(row)
        return values


@dataclass(frozen=True)
class _Columns:
    """All that a projection depends on in a sample. Its `source` is only for messages."""

    channels: tuple[Channel, ...]
    source: str = field(compare=False)


@lru_cache(maxsize=64)
def _mixing(
    sample: _Columns, axes: tuple[Axis, ...], spillover: Spillover | None
) -> tuple[Integers, Integers, Floats]:
    """The columns that are needed, then each axis's terms as places among those, and their weights.

    Only weights that are not zero have a term, so that a NaN does not spread. Spare terms point
    past the columns.
    """
    wanted = [(axis.detector, axis) for axis in axes]
    wanted += [(axis.ratio.denominator, axis) for axis in axes if axis.ratio]
    mixer = _Mixer(sample)
    mixes = [mixer.weights(name, a.compensated, a.matrix or spillover) for name, a in wanted]
    columns = np.array(sorted({column for mix in mixes for column in mix}), np.int64)
    terms = np.full((len(mixes), len(columns) + _TERMS_AT_ONCE), len(columns))
    weights = np.zeros(terms.shape)
    for places, row, mix in zip(terms, weights, mixes, strict=True):
        places[: len(mix)] = np.searchsorted(columns, sorted(mix))
        row[: len(mix)] = [mix[column] for column in sorted(mix)]
    return columns, terms, weights


@kernel
def _mix(
    rows: Floats, columns: Integers, terms: Integers, weights: Floats, block: Floats, out: Floats
) -> None:
    """`block` has a row for each column, one of zeros, and one for the sum."""
    total = block[len(columns) + 1]
    for start in range(0, len(rows), _BLOCK_EVENTS):
        count, first = min(_BLOCK_EVENTS, len(rows) - start), np.uint64(start)
        for place in range(len(columns)):
            column = np.uint64(columns[place])
            for i in range(count):
                block[place, i] = rows[first + np.uint64(i), column]
        for axis in range(len(terms)):
            for i in range(count):
                total[i] = 0.0
            at = 0
            while weights[axis, at] != 0:
                a, b, c, d = (
                    terms[axis, at],
                    terms[axis, at + 1],
                    terms[axis, at + 2],
                    terms[axis, at + 3],
                )
                p, q = weights[axis, at], weights[axis, at + 1]
                r, s = weights[axis, at + 2], weights[axis, at + 3]
                for i in range(count):
                    so_far = total[i] + p * block[a, i] + q * block[b, i]
                    total[i] = so_far + r * block[c, i] + s * block[d, i]
                at += _TERMS_AT_ONCE
            for i in range(count):
                out[axis, first + np.uint64(i)] = total[i]


class _Mixer:
    """Works out each axis as a weighted sum of one sample's columns."""

    def __init__(self, sample: _Columns) -> None:
        self.sample = sample
        # Reversed, so that the first of two equal names wins.
        numbered = reversed(list(enumerate(sample.channels)))
        self._named = {(channel.name, channel.compensated): at for at, channel in numbered}

    def weights(self, name: str, compensated: bool, matrix: Spillover | None) -> Weights:
        if name == ABSENT:
            return {}
        if (column := self._column(name, compensated)) is not None:
            return {column: 1.0}
        if compensated and matrix and (dye := self._find(name, matrix.dyes)) is not None:
            return self._combined(matrix.detectors, False, self._unmixing(matrix)[:, dye], name)
        if (column := self._column(name, not compensated)) is None:
            known = ", ".join(channel.name for channel in self.sample.channels)
            raise ChannelError(
                f"{self.sample.source} has no channel {name!r}. If it was renamed, say so with "
                f"--channel-map '{name}=FOUND'. The file has: {known}."
            )
        if compensated:
            return {column: 1.0}
        if matrix is None:
            raise CompensationError(
                f"{self.sample.source} has {name!r} only as compensated values, and no matrix to "
                "undo that with. Use the file as it was acquired, or give its matrix."
            )
        if (detector := self._find(name, matrix.detectors)) is None:
            return {column: 1.0}
        return self._combined(matrix.dyes, True, np.array(matrix.coefficients)[:, detector], name)

    def _combined(
        self, names: Sequence[str], compensated: bool, weights: Floats, goal: str
    ) -> Weights:
        used = {name: float(weight) for name, weight in zip(names, weights, strict=True) if weight}
        mix: Weights = {}
        for name, weight in used.items():
            if (column := self._column(name, compensated)) is None or column in mix:
                kind = "compensated" if compensated else "uncompensated"
                raise CompensationError(
                    f"{self.sample.source} has no {kind} channel {name!r}, which the matrix "
                    f"needs for {goal!r}. Use a file with all of the matrix's channels, or give "
                    "the matrix that belongs to this file."
                )
            mix[column] = weight
        return mix

    def _unmixing(self, matrix: Spillover) -> Floats:
        if (inverse := _pseudo_inverse(matrix)) is None:
            raise CompensationError(
                f"The compensation matrix for {self.sample.source} cannot be inverted: a row is "
                "empty, repeats others or is not numbers. Correct it, or give another matrix."
            )
        return inverse

    def _column(self, name: str, compensated: bool) -> int | None:
        if (column := self._named.get((name, compensated))) is not None:
            return column
        channels = self.sample.channels
        columns = [i for i, channel in enumerate(channels) if channel.compensated == compensated]
        found = self._find(name, [channels[column].detector for column in columns])
        return None if found is None else columns[found]

    def _find(self, name: str, names: Sequence[str]) -> int | None:
        if name in names:
            return names.index(name)
        key = name_key(name)
        found = [i for i, other in enumerate(names) if name_key(other) == key]
        if len(found) > 1:
            raise ChannelError(
                f"In {self.sample.source}, {name!r} could be any of "
                f"{', '.join(names[i] for i in found)}. Spell it as the file does."
            )
        return found[0] if found else None


@lru_cache(maxsize=32)
def _pseudo_inverse(matrix: Spillover) -> Floats | None:
    """`(detectors, dyes)`: the inverse, or least squares where there are more detectors."""
    dyes, detectors = len(matrix.dyes), len(matrix.detectors)
    if [len(row) for row in matrix.coefficients] != [detectors] * dyes or dyes > detectors:
        return None
    spill = np.array(matrix.coefficients, np.float64)
    if not np.isfinite(spill).all() or not np.linalg.cond(spill) < _WORST_CONDITION:
        return None
    inverse: Floats = np.linalg.inv(spill) if dyes == detectors else np.linalg.pinv(spill)
    inverse[np.abs(inverse) < _ROUNDING_NOISE * np.abs(inverse).max(axis=0)] = 0
    return inverse
