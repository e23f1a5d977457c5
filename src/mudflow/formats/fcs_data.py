"""The DATA segment of an FCS file: where it lies, and how its bytes become scale values."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BufferedReader

import numpy as np

from mudflow.core.arrays import Array, Floats
from mudflow.core.channels import parse_channel
from mudflow.core.parallel import tiles
from mudflow.core.text import parse_number
from mudflow.formats.fcs_text import DataSet, FcsFault, Span

_FLOAT_BITS = {"F": 32, "D": 64}
_EXACT_IN_FLOAT32 = 1 << 24
_CHECKSUM_BYTES = 8
_MAX_DECADES = 30
_CHANNEL_NAME = re.compile(r"\$P(\d{1,9})N")


@dataclass(frozen=True)
class Parameter:
    """How one channel is stored.

    A stored `v` means `factor * 10 ** (decades * v / range)` under log amplification, and
    `factor * v` otherwise.
    """

    kind: str  # "I", "F", "D" or "A"
    bits: int
    range: float | None
    decades: float
    factor: float

    @property
    def size(self) -> int:
        """In bytes. Beckman Coulter declares 10 bits and stores whole words."""
        return -(-self.bits // 8)

    @property
    def mask(self) -> int:
        """Bits above the range are flags or noise."""
        bits = self.bits
        if self.range and self.range > 1:
            bits = min(bits, (math.ceil(self.range) - 1).bit_length())
        return (1 << bits) - 1

    @property
    def needs_float64(self) -> bool:
        return self.kind in "DA" or (self.kind == "I" and self.mask > _EXACT_IN_FLOAT32)

    @property
    def top(self) -> float | None:
        if self.decades:
            return float(self.factor * 10**self.decades)
        return self.range and self.range * self.factor

    def scale(self, stored: Array) -> Array:
        if self.decades and self.range:
            return self.factor * 10 ** (stored.astype(np.float64) * (self.decades / self.range))
        return stored if self.factor == 1 else stored.astype(np.float64) * self.factor

    def nearest_level(self, value: float) -> float:
        """Of the scale values that a channel of whole numbers can hold, the closest."""
        stored = value / self.factor
        if self.decades and self.range:
            stored = math.log10(max(stored, 1)) * self.range / self.decades
        return float(self.scale(np.rint([stored]))[0])


def stored_parameters(keywords: Mapping[str, str]) -> dict[str, Parameter]:
    """How each channel but Time is stored, by its detector, as far as some keywords say."""
    data_set, found = DataSet("", 0, (0, 0), (0, 0), keywords), dict[str, Parameter]()
    for key, name in keywords.items():
        if (number := _CHANNEL_NAME.fullmatch(key)) and name.casefold() != "time":
            with suppress(FcsFault):
                parameter = read_parameter(data_set, int(number[1]), is_time=False)
                found.setdefault(parse_channel(name).detector, parameter)
    return found


def read_parameter(data_set: DataSet, number: int, *, is_time: bool) -> Parameter:
    keywords, key = data_set.keywords, f"$P{number}"
    kind = keywords.get(f"{key}DATATYPE", keywords.get("$DATATYPE", "")).upper()
    if kind not in ("I", "F", "D", "A"):
        raise FcsFault("its $DATATYPE is missing, or is none of I, F, D and A")
    bits = data_set.integer(f"{key}B") or _FLOAT_BITS.get(kind)
    if kind == "A" and bits is None:
        raise FcsFault("it stores events as delimited text, which mudflow does not read")
    if bits is None or not 0 < bits <= 64 or bits != _FLOAT_BITS.get(kind, bits):
        raise FcsFault(f"{key}B is missing, or is no width for values of type {kind}")
    bits *= 8 if kind == "A" else 1
    top = data_set.positive(f"{key}R")
    if is_time:
        return Parameter(kind, bits, top, 0.0, data_set.positive("$TIMESTEP") or 1.0)

    decades, offset = parse_amplification(keywords.get(f"{key}E", ""), key)
    if not decades:
        return Parameter(kind, bits, top, 0.0, 1 / (data_set.positive(f"{key}G") or 1.0))
    if kind in _FLOAT_BITS:  # the standard has no logarithmic floats; Guava's hold the logarithm
        return Parameter(kind, bits, top, 0.0, 1.0)
    if top is None:
        raise FcsFault(f"channel {number} is logarithmic but has no range in {key}R")
    return Parameter(kind, bits, top, decades, offset)


def parse_amplification(text: str, key: str) -> tuple[float, float]:
    """The decades of a `$PnE`, and the value at the lowest channel."""
    parts = text.split(",") if text else ["0"]
    if len(parts) == 4:  # decimal commas
        parts = [".".join(parts[:2]), ".".join(parts[2:])]
    decades, offset = parse_number(parts[0]), parse_number(parts[1] if parts[1:] else "0")
    if decades is None or offset is None or not 0 <= decades <= _MAX_DECADES or offset < 0:
        raise FcsFault(f"{key}E is not a number of decades and an offset")
    return decades, offset or 1.0  # the standard reads 4,0 as 4,1


@dataclass(frozen=True)
class Layout:
    """`offset` counts from the start of the file. `packed` values ignore byte boundaries."""

    parameters: tuple[Parameter, ...]
    endian: str
    offset: int
    event_count: int
    packed: bool

    def read(self, file: BufferedReader, rows: range) -> Floats:
        """Scale values of consecutive events."""
        with np.errstate(all="ignore"):
            if self._is_floats:
                return self._scale_floats(self._read_bytes(file, rows))
            values = np.empty((len(rows), len(self.parameters)), self.dtype)
            for tile in tiles(len(rows)):
                for column, words in enumerate(self._read_words(file, rows[tile])):
                    parameter = self.parameters[column]
                    values[tile, column] = parameter.scale(self._numbers(words, parameter))
        return values

    @cached_property
    def _is_floats(self) -> bool:
        kinds = {each.kind for each in self.parameters}
        return len(kinds) == 1 and kinds <= _FLOAT_BITS.keys()

    @cached_property
    def _bits(self) -> int:
        return _event_bits(self.parameters, packed=self.packed)

    @cached_property
    def dtype(self) -> type[np.float32 | np.float64]:
        return np.float64 if any(p.needs_float64 for p in self.parameters) else np.float32

    def _read_bytes(self, file: BufferedReader, rows: range) -> Array:
        bits = self._bits
        first = rows.start * bits // 8
        stored = np.empty(-(-(rows.start + len(rows)) * bits // 8) - first, np.uint8)
        file.seek(self.offset + first)
        if file.readinto(stored.data) != len(stored):
            raise FcsFault("it became shorter while mudflow was using it")
        return stored

    def _read_words(self, file: BufferedReader, rows: range) -> Iterator[Array]:
        """Each channel's bytes, `(events, size)`."""
        stored = self._read_bytes(file, rows)
        bits = self._bits
        if not self.packed:
            ends = np.cumsum([parameter.size for parameter in self.parameters])
            yield from np.split(stored.reshape(-1, bits // 8), ends[:-1], axis=1)
            return
        stream = np.unpackbits(stored, bitorder="little")[rows.start * bits % 8 :]
        ends = np.cumsum([parameter.bits for parameter in self.parameters])
        for digits in np.split(stream[: len(rows) * bits].reshape(-1, bits), ends[:-1], axis=1):
            yield np.packbits(digits, axis=1, bitorder="little")

    def _scale_floats(self, stored: Array) -> Floats:
        """The common case, which needs no copy."""
        flat: Floats = stored.view(self.dtype)
        if not np.dtype(f"{self.endian}f4").isnative:
            np.copyto(flat, flat.view(flat.dtype.newbyteorder()))  # faster than `byteswap`
        values = flat.reshape(-1, len(self.parameters))
        for column, parameter in enumerate(self.parameters):
            if parameter.factor != 1:
                values[:, column] = parameter.scale(values[:, column])
        return values

    def _numbers(self, words: Array, parameter: Parameter) -> Array:
        size = parameter.size
        if parameter.kind == "A":
            try:
                return words.view(f"S{size}")[:, 0].astype(np.float64)
            except ValueError:
                raise FcsFault("its events are stored as text, and some are no numbers") from None
        if parameter.kind in _FLOAT_BITS:
            return words.view(f"{self.endian}f{size}")[:, 0]
        if size not in (1, 2, 4, 8):
            padding = (0, 8 - size) if self.endian == "<" else (8 - size, 0)
            words, size = np.pad(words, ((0, 0), padding)), 8
        masked: Array = words.view(f"{self.endian}u{size}")[:, 0] & parameter.mask
        return masked


def read_layout(data_set: DataSet, parameters: tuple[Parameter, ...], file_size: int) -> Layout:
    if data_set.keywords.get("$MODE", "L").upper() != "L":
        raise FcsFault("it holds histograms, not a list of events")
    order = tuple(map(int, re.findall(r"[1-8]", data_set.keywords.get("$BYTEORD", "")[:40])))
    if not order or list(order) not in (sorted(order), sorted(order, reverse=True)):
        raise FcsFault("its $BYTEORD is missing, or is neither little-endian nor big-endian")
    size = file_size - data_set.start
    word_bits, bits = (_event_bits(parameters, packed=packed) for packed in (False, True))
    try:
        first, count = _locate(data_set, word_bits, size)
    except FcsFault:
        if bits == word_bits:
            raise
        # FlowJo's packed integers run from the lowest bit up, whatever $BYTEORD says.
        first, count = _locate(data_set, bits, size, exactly=True)
        return Layout(parameters, "<", data_set.start + first, count, packed=True)
    endian = "<" if order[0] == 1 else ">"
    return Layout(parameters, endian, data_set.start + first, count, packed=False)


def _event_bits(parameters: tuple[Parameter, ...], *, packed: bool) -> int:
    return sum(parameter.bits if packed else 8 * parameter.size for parameter in parameters)


def _locate(data_set: DataSet, bits: int, size: int, *, exactly: bool = False) -> tuple[int, int]:
    """The first byte of the events, and their number.

    HEADER and TEXT both say where the events are, and either can be wrong. The one that is borne
    out by $TOT and by the size of the file is believed. A wrong guess would give plausible noise.
    """
    in_text = (data_set.integer("$BEGINDATA") or 0, data_set.integer("$ENDDATA") or 0)
    text_first, text_last = data_set.text
    spans = [
        span
        for span in dict.fromkeys([data_set.data, in_text])
        if span[0] >= text_last or 0 < span[0] <= span[1] < text_first
    ]
    count = data_set.integer("$TOT")
    if count == 0 and all(last - first < max(1, bits // 8 - 1) for first, last in spans):
        return 0, 0
    if not spans:
        raise FcsFault("it does not say where its events are")
    if (
        not count and not exactly
    ):  # optional in FCS 2.0, and left at 0 by an interrupted acquisition
        count = (spans[0][1] - spans[0][0] + 1) * 8 // bits
    if not count or count < 0:
        raise FcsFault("it does not say how many events it holds")

    needed = -(-count * bits // 8)
    fitting = [span for span in spans if span[0] + needed <= size]
    if not fitting:
        held = max(0, size - spans[0][0]) * 8 // bits
        raise FcsFault(f"it is truncated: it should hold {count:,} events but ends after {held:,}")

    def has_length(span: Span) -> bool:
        return abs(span[1] - span[0] + 1 - needed) <= 1

    def ends_the_file(span: Span) -> bool:
        return size - span[0] - needed in (0, _CHECKSUM_BYTES)

    def is_padded(span: Span) -> bool:
        spare = span[1] - span[0] + 1 - needed
        return len(spans) == 1 and span[1] < size and 0 <= spare < min(count, 4096)

    for is_sound in (has_length,) if exactly else (has_length, ends_the_file, is_padded):
        if sound := list(filter(is_sound, fitting)):
            break
    else:
        raise FcsFault(
            f"its offsets do not enclose the {count:,} events of {bits} bits that it declares"
        )
    for evidence in (
        sound,
        [s for s in sound if s[0] == text_last + 1],
        filter(ends_the_file, sound),
    ):
        if len(starts := {span[0] for span in evidence}) == 1:
            return starts.pop(), count
    raise FcsFault("its header and its keywords disagree on where the events begin")
