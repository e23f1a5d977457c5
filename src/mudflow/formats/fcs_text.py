"""The HEADER and TEXT segments of an FCS file: where things are, and the keywords."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO

from mudflow.core.limits import MAX_DATA_SETS, MAX_KEYWORDS, MAX_TEXT_BYTES
from mudflow.core.text import parse_number

HEADER_BYTES = 58
_PADDING_BYTES = 512
_VERSIONS = (b"FCS2.0", b"FCS3.0", b"FCS3.1", b"FCS3.2")
_STANDARD_KEYWORD = re.compile(r"\$[A-Z0-9]+")

Span = tuple[int, int]  # the first and last byte, counted from the start of the data set


class FcsFault(Exception):
    """What is wrong with a file. The reader adds the file's name and what to do."""


@dataclass(frozen=True)
class DataSet:
    version: str
    start: int
    text: Span
    data: Span
    keywords: Mapping[str, str]

    def integer(self, keyword: str) -> int | None:
        number = parse_number(self.keywords.get(keyword, ""))
        return int(number) if number is not None and number.is_integer() else None

    def positive(self, keyword: str) -> float | None:
        number = parse_number(self.keywords.get(keyword, ""))
        return number if number is not None and number > 0 else None


def read_data_sets(file: BinaryIO, size: int) -> Iterator[DataSet]:
    start = 0
    for _ in range(MAX_DATA_SETS):
        data_set = _read_data_set(file, start, size)
        yield data_set
        step = data_set.integer("$NEXTDATA") or 0
        if step <= data_set.text[1]:
            return
        file.seek(min(start + step, size))
        if file.read(3) != b"FCS":
            # A tool that extracts one data set may leave its $NEXTDATA behind.
            if size - start - max(data_set.text[1], data_set.data[1]) <= _PADDING_BYTES:
                return
            raise FcsFault("it is truncated or damaged after its first data set")
        start += step
    raise FcsFault(f"it holds more than {MAX_DATA_SETS:,} data sets")


def _read_data_set(file: BinaryIO, start: int, size: int) -> DataSet:
    file.seek(start)
    header = file.read(HEADER_BYTES)
    if not header:
        raise FcsFault("it is empty")
    if header[:6] not in _VERSIONS:
        raise FcsFault("it does not begin as an FCS 2.0, 3.0, 3.1 or 3.2 file does")
    fields = [header[at : at + 8].strip() for at in range(10, 42, 8)]
    text_first, text_last, data_first, data_last = (int(f) if f.isdigit() else 0 for f in fields)
    if not HEADER_BYTES <= text_first < text_last:
        raise FcsFault("its header does not say where the keywords are")
    if start + text_last > size:
        raise FcsFault("it is truncated within its keywords")
    text_span, data_span = (text_first, text_last), (data_first, data_last)
    text = _read_text(file, start, text_span)
    data_set = DataSet(header[3:6].decode(), start, text_span, data_span, parse_text(text))

    first, last = data_set.integer("$BEGINSTEXT") or 0, data_set.integer("$ENDSTEXT") or 0
    end = min(size - start, data_set.integer("$NEXTDATA") or size)
    if text_last < first < last < end:
        file.seek(start + first)
        if file.read(1) == text[:1]:  # Partec keeps other things than keywords here
            supplement = parse_text(_read_text(file, start, (first, last)))
            return replace(data_set, keywords={**supplement, **data_set.keywords})
    return data_set


def _read_text(file: BinaryIO, start: int, span: Span) -> bytes:
    if span[1] - span[0] >= MAX_TEXT_BYTES:
        raise FcsFault(f"its keywords take more than {MAX_TEXT_BYTES >> 20} MB")
    file.seek(start + span[0])
    return file.read(span[1] - span[0] + 1)


def parse_text(text: bytes) -> dict[str, str]:
    """Keywords in upper case, with their values stripped.

    The standard reads a doubled delimiter as a literal one, but some vendors write an empty value
    that way. After a keyword it can be either, so the reading that stays in step wins.
    """
    delimiter = text[:1]
    if text.count(delimiter) > 2 * MAX_KEYWORDS:
        raise FcsFault(f"it has more than {MAX_KEYWORDS:,} keywords")
    pieces = text[1:].split(delimiter)
    readings = [_pair(pieces, delimiter, empty_values=True)]
    if "" in readings[0].values():
        readings.append(_pair(pieces, delimiter, empty_values=False))
    return max(readings, key=lambda keys: sum(map(bool, map(_STANDARD_KEYWORD.fullmatch, keys))))


def _pair(pieces: list[bytes], delimiter: bytes, *, empty_values: bool) -> dict[str, str]:
    words: list[str] = []
    at = 0
    while at < len(pieces):
        first = at
        if len(words) % 2 or not empty_values:
            while at + 2 < len(pieces) and not pieces[at + 1]:
                at += 2
        words.append(_decode(delimiter.join(pieces[first : at + 1 : 2])))
        at += 1
    return {key.upper(): value for key, value in zip(words[::2], words[1::2], strict=False) if key}


def _decode(word: bytes) -> str:
    """FCS 3.1 asks for UTF-8. Older instruments wrote single bytes."""
    try:
        return word.decode().strip(" \t\r\n\0")
    except UnicodeDecodeError:
        return word.decode("latin-1").strip(" \t\r\n\0")
