"""Writing FCS 3.1, a tile at a time."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from mudflow.core.arrays import Array, Floats
from mudflow.core.channels import Channel, name_key, parse_channel
from mudflow.core.files import atomic_path
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample, Spillover
from mudflow.core.text import parse_number
from mudflow.formats.fcs_data import Parameter, read_parameter
from mudflow.formats.fcs_text import HEADER_BYTES, DataSet, FcsFault

_LARGEST_HEADER_OFFSET = 99_999_999
_NO_CHECKSUM = b"00000000"
_DELIMITERS = "|\x0c!~^\x1e"
_ABOUT_STORAGE = re.compile(r"\$P\d+DATATYPE|\$UNICODE|\$PKN?\d+")


def write_fcs(path: Path, sample: Sample, extra: Mapping[str, Array] | None = None) -> Sample:
    """Write the events in order as 32-bit floats, with the sample's keywords.

    `extra` appends a channel per entry. Returns the sample as the new file describes it.
    """
    extra = extra or {}
    columns = list(extra.values())

    def read_rows(start: int, stop: int) -> Floats:
        rows = sample.read_rows(start, stop)
        added = [column[start:stop] for column in columns]
        return np.column_stack([rows, *(values.astype(rows.dtype) for values in added)])

    channels = (
        *_as_parameters(sample),
        *(parse_channel(name, top=_range_of(values)) for name, values in extra.items()),
    )
    factors = np.array([_storage_factor(sample, n, c) for n, c in enumerate(channels, 1)])
    keywords = _keywords(sample, channels, factors) | {"$FIL": path.name}
    head = _header_and_text(keywords, 4 * len(channels) * sample.event_count)
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(head)
        for tile in tiles(sample.event_count):
            file.write(_stored(read_rows(tile.start, tile.stop), factors).data)
        file.write(_NO_CHECKSUM)
    return replace(
        sample, name=path.stem, channels=channels, read_rows=read_rows, keywords=keywords, path=path
    )


def _range_of(values: Array) -> float:
    return float(np.max(values, initial=0, where=np.isfinite(values))) + 1


def _as_parameters(sample: Sample) -> list[Channel]:
    """FCS needs a range for each channel, and keeps the stain apart from the name."""
    tops = [channel.top or 0.0 for channel in sample.channels]
    if unknown := [column for column, top in enumerate(tops) if not top]:
        for tile in tiles(sample.event_count):
            rows = sample.read_rows(tile.start, tile.stop)
            for column in unknown:
                tops[column] = max(tops[column], _range_of(rows[:, column]))
    names = list(map(_parameter_name, sample.channels))
    return [
        msgspec.structs.replace(
            channel, name=name if name and names.count(name) == 1 else channel.name, top=top
        )
        for channel, name, top in zip(sample.channels, names, tops, strict=True)
    ]


def _parameter_name(channel: Channel) -> str:
    """Only its name can tell that a channel is compensated."""
    name = channel.name.partition("::")[0].strip()
    return name if channel.compensated == parse_channel(name).compensated else f"Comp-{name}"


def _is_clock(sample: Sample, number: int, channel: Channel) -> bool:
    return "time" in (channel.name.casefold(), name_key(sample.keywords.get(f"$P{number}TYPE", "")))


def applicable_matrix(matrix: Spillover | None, channels: Sequence[Channel]) -> Spillover | None:
    """The matrix in the channels' spelling, unless they lack a detector or are compensated."""
    raw = {name_key(c.detector): c.name for c in channels if not c.compensated}
    if matrix is None or not raw.keys() >= set(map(name_key, matrix.detectors)):
        return None
    dyes, detectors = (
        tuple(name if name in raw.values() else raw.get(name_key(name), name) for name in side)
        for side in (matrix.dyes, matrix.detectors)
    )
    return Spillover(dyes, detectors, matrix.coefficients)


def _storage_factor(sample: Sample, number: int, channel: Channel) -> float:
    """Stored value over scale value.

    Clock ticks, and values under a gain, go back as they came: programs differ in how they scale
    them, and existing gates must still fit. Logarithmic values are stored decoded.
    """

    def positive(keyword: str) -> float:
        found = parse_number(sample.keywords.get(keyword, ""))
        return found if found and found > 0 else 1.0

    if _is_clock(sample, number, channel):
        return 1 / positive("$TIMESTEP")
    stored = _storage(sample, number)
    return positive(f"$P{number}G") if stored and not stored.decades else 1.0


def _storage(sample: Sample, number: int) -> Parameter | None:
    """How the channel was stored, if it came from an FCS file."""
    if number <= len(sample.channels):
        with suppress(FcsFault):
            data_set = DataSet("", 0, (0, 0), (0, 0), sample.keywords)
            return read_parameter(data_set, number, is_time=False)
    return None


def _originality(sample: Sample, channel_count: int) -> str:
    """FCS 3.1's word for how a copy differs from the instrument's file. A first file has none."""
    before = [each for n in range(len(sample.channels)) if (each := _storage(sample, n + 1))]
    if not before:
        return ""
    said = sample.keywords.get("$ORIGINALITY", "").casefold()
    if said == "datamodified" or any(map(_changes_as_float, before)):
        return "DataModified"
    return "Appended" if said == "appended" or channel_count > len(before) else "NonDataModified"


def _changes_as_float(stored: Parameter) -> bool:
    if stored.kind == "F":
        return False
    return bool(stored.decades) or stored.kind == "D" or (stored.range or 0) > 1 << 24


def _stored(rows: Floats, factors: Floats) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        stored = np.ascontiguousarray(rows, "<f4")
        for column in np.flatnonzero(factors != 1):
            values = rows[:, column].astype(np.float64) * factors[column]
            whole = np.rint(values)
            was_whole = np.abs(values - whole) <= np.abs(whole) * np.finfo(np.float32).eps
            stored[:, column] = np.where(was_whole, whole, values)
    return stored


def _keywords(sample: Sample, channels: tuple[Channel, ...], factors: Floats) -> dict[str, str]:
    keywords = {k: v for k, v in sample.keywords.items() if not _ABOUT_STORAGE.fullmatch(k)}
    keywords |= dict.fromkeys(
        ("$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA"), "0"
    )
    keywords |= {"$BYTEORD": "1,2,3,4", "$DATATYPE": "F", "$MODE": "L"}
    keywords |= {"$PAR": str(len(channels)), "$TOT": str(sample.event_count)}
    keywords["$ORIGINALITY"] = _originality(sample, len(channels))
    for number, (channel, factor) in enumerate(zip(channels, factors, strict=True), 1):
        key = f"$P{number}"
        keywords |= {f"{key}N": channel.name, f"{key}B": "32", f"{key}E": "0,0"}
        keywords[f"{key}R"] = str(max(1, math.ceil(round((channel.top or 1) * factor, 3))))
        keywords[f"{key}S"] = channel.marker
        if factor == 1 and not _is_clock(sample, number, channel) and f"{key}G" in keywords:
            keywords[f"{key}G"] = "1"
        if _is_clock(sample, number, channel):
            keywords["$TIMESTEP"] = f"{1 / factor:.15g}"
    matrix = applicable_matrix(sample.spillover, channels)
    if matrix and matrix.dyes == matrix.detectors and not any("SPILL" in key for key in keywords):
        numbers = [repr(value) for row in matrix.coefficients for value in row]
        keywords["$SPILLOVER"] = ",".join([str(len(matrix.dyes)), *matrix.dyes, *numbers])
    return {key: value for key, value in keywords.items() if value}  # FCS has no empty values


def _header_and_text(keywords: dict[str, str], data_bytes: int) -> bytes:
    """Also enters the offsets of the events in `keywords`."""
    # Readers disagree about escaped delimiters, so use one that needs no escaping if possible.
    used = set("".join(keywords) + "".join(keywords.values()))
    delimiter = next((mark for mark in _DELIMITERS if mark not in used), _DELIMITERS[-1])

    def text(first: int, last: int) -> bytes:
        keywords.update({"$BEGINDATA": f"{first:014}", "$ENDDATA": f"{last:014}"})
        words = (
            word.replace(delimiter, 2 * delimiter) for pair in keywords.items() for word in pair
        )
        return (delimiter + delimiter.join(words) + delimiter).encode(errors="replace")

    first = HEADER_BYTES + len(text(0, 0))
    data = (first, first + data_bytes - 1) if data_bytes else (0, 0)
    in_header = data if data[1] <= _LARGEST_HEADER_OFFSET else (0, 0)
    offsets = "".join(f"{offset:8}" for offset in (HEADER_BYTES, first - 1, *in_header, 0, 0))
    return f"FCS3.1    {offsets}".encode() + text(*data)
