"""From a table's columns to channels and labels.

Arrow arrays are read through their buffers, and computed on without Python scalars, because
pyarrow's own conversions import pandas.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from mudflow.core.arrays import Array, Floats, Integers, Mask
from mudflow.core.channels import Channel, Role
from mudflow.core.errors import InputError
from mudflow.core.limits import MAX_CHANNELS, MAX_EVENTS, MAX_LABELS, MAX_TABLE_VALUES
from mudflow.core.membership import Labels
from mudflow.formats.tables_dialect import GROUP_MARK, MISSING, NUMBER_LIKE, SPACED_THOUSANDS

_NUMBER = r"^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity|nan))$"


def check_size(rows: int, columns: int, source: str) -> None:
    if rows > MAX_EVENTS or columns > MAX_CHANNELS or rows * columns > MAX_TABLE_VALUES:
        raise InputError(
            f"{source} is too large: a table may have {MAX_EVENTS:,} rows, {MAX_CHANNELS:,} "
            f"columns and {MAX_TABLE_VALUES:,} cells. Keep events in rows, and split it."
        )


def to_floats(array: Any) -> Floats:
    """An Arrow array of numbers, with NaN for its nulls."""
    import pyarrow as pa

    single = array.type == pa.float32()
    array = array.cast(pa.float32() if single else pa.float64(), safe=False)
    values = _buffer(array, np.float32 if single else np.float64)
    return np.where(to_mask(array.is_null()), np.nan, values) if array.null_count else values


def to_mask(flags: Any) -> Mask:
    import pyarrow as pa

    return _buffer(flags.cast(pa.uint8()), np.uint8).view(bool)


def _buffer(array: Any, dtype: type) -> Array:
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def matches(cells: Any, pattern: str) -> Mask:
    import pyarrow.compute as pc

    return to_mask(pc.match_substring_regex(cells, pattern)) & ~to_mask(cells.is_null())


class TextColumn:
    """Cells of text, which arrive in pieces and may turn out to be numbers."""

    def __init__(self, decimal_mark: str = ".") -> None:
        self._decimal_mark = decimal_mark
        self._rows = self._number_like = self._words = 0
        self._first_bad: tuple[int, str] | None = None

    def add(self, cells: Any) -> Floats:
        """The cells as numbers, with NaN for any that is none."""
        import pyarrow as pa

        try:
            values = to_floats(cells) if self._decimal_mark == "." else self._parse(cells)
        except pa.ArrowInvalid:
            values = self._parse(cells)
        self._number_like += int(np.count_nonzero(~np.isnan(values)))
        self._rows += len(values)
        return values

    def _parse(self, cells: Any) -> Floats:
        import pyarrow.compute as pc

        cells = pc.utf8_trim_whitespace(cells)
        mark, group = (".", ",") if self._decimal_mark == "." else (",", ".")
        plain = pc.replace_substring(pc.replace_substring(cells, group, ""), "\u2212", "-")
        plain = pc.replace_substring(plain, mark, ".")
        if (spaced := matches(cells, GROUP_MARK)).any():
            plain = pc.replace_substring_regex(plain, GROUP_MARK, "")
            spaced &= ~matches(cells, rf"^\D?{SPACED_THOUSANDS}(\{mark}[0-9]*)?$")
        good = matches(plain, _NUMBER) & ~spaced
        if (grouped := matches(cells, re.escape(group))).any():
            thousands = rf"^\D?[1-9][0-9]{{0,2}}(\{group}[0-9]{{3}})+(\{mark}[0-9]*)?$"
            good &= ~grouped | matches(cells, thousands)
        if good.all():
            return to_floats(plain)
        bad = ~(good | matches(cells, f"^{MISSING}$") | to_mask(cells.is_null()))
        misspelt = int(np.count_nonzero(bad & matches(cells, f"^{NUMBER_LIKE}$")))
        self._number_like += misspelt
        self._words += int(np.count_nonzero(bad)) - misspelt
        if bad.any() and self._first_bad is None:
            row = int(bad.argmax())
            self._first_bad = self._rows + row, cells[row].as_py()
        values = np.full(len(cells), np.nan)
        values[good] = to_floats(select(plain, good))
        return values

    def holds_numbers(self, channel: Channel, place: Callable[[int], str]) -> bool:
        """False for a column of text or of nothing. `place` names a row for a message."""
        if self._words > self._number_like or (self._rows and not self._number_like):
            return False
        if self._first_bad is None:
            return True
        if channel.role == Role.BOOKKEEPING:
            return False
        row, cell = self._first_bad
        raise InputError(
            f"{place(row)}: the column {channel.name!r} holds numbers, but this cell is "
            f"{cell[:40]!r}. Correct it, empty it, or remove the row."
        )


def select(arrow: Any, keep: Mask) -> Any:
    """Some rows of an Arrow array or batch."""
    import pyarrow as pa

    bits = pa.py_buffer(np.packbits(keep, bitorder="little"))
    return arrow.filter(pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits]))


def find_label_column(names: Sequence[str], wanted: str, source: str) -> int:
    for spelling in (str, lambda name: name.strip().casefold()):
        found = [at for at, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"{source} has several columns called {wanted!r}. Rename all but one.")
    raise InputError(
        f"{source} has no column called {wanted!r}. Choose the label column from: "
        f"{', '.join(filter(None, names))}."
    )


class TextLabels:
    """Cells of text, which arrive in pieces."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._written: dict[str, int] = {}
        self._codes: list[Integers] = [np.empty(0, np.int16)]

    def add(self, cells: Any) -> None:
        coded, written = cells.dictionary_encode(), self._written
        found = [written.setdefault(text, len(written)) for text in coded.dictionary.to_pylist()]
        _check_label_count(len(written), self._source)
        codes = np.where(to_mask(cells.is_null()), -1, _buffer(coded.indices, np.int32))
        self._codes.append(np.array([*found, -1], np.int16)[codes])

    def labels(self) -> Labels:
        """As written. One is tidied only if it also occurs without its invisible differences."""
        written = self._written
        tidied = [normalize("NFC", text).replace("\xa0", " ").strip() for text in written]
        meant = [
            tidy if tidy in written else text for text, tidy in zip(written, tidied, strict=True)
        ]
        names = {text: code for code, text in enumerate(dict.fromkeys(filter(str.strip, meant)))}
        recoded = np.array([names.get(text, -1) for text in meant] + [-1], np.int32)
        return Labels(tuple(names), recoded[np.concatenate(self._codes)])


def number_labels(values: Array, source: str) -> Labels:
    """3.0 is the label `3`, and NaN is none."""
    known = ~np.isnan(values)
    numbers, found = np.unique(values[known] + 0, return_inverse=True)
    _check_label_count(len(numbers), source)
    codes: Integers = np.full(len(values), -1, np.int32)
    codes[known] = found
    return Labels(tuple(np.format_float_positional(n, trim="-") for n in numbers), codes)


def _check_label_count(count: int, source: str) -> None:
    if count > MAX_LABELS:
        raise InputError(
            f"The label column of {source} has {count:,} different values or more, and the limit "
            f"is {MAX_LABELS:,}. Choose the column that names each event's population."
        )
