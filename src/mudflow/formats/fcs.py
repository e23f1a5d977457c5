"""FCS 2.0 to 3.2 and LMD files. Opening one reads its keywords and a glimpse of its events."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, Role, name_key, parse_channel, unique_channels
from mudflow.core.errors import InputError
from mudflow.core.limits import MAX_CHANNELS, MAX_EVENTS
from mudflow.core.sample import Sample, glimpse
from mudflow.formats.channel_roles import judged_channels
from mudflow.formats.fcs_data import Layout, read_layout, read_parameter
from mudflow.formats.fcs_spillover import read_spillover, read_subtractions
from mudflow.formats.fcs_text import DataSet, FcsFault, read_data_sets
from mudflow.formats.spent_matrix import with_matrix_judged

_WELL = re.compile(r"[A-Za-z]{1,2}[0-9]{1,2}")
_ROLE_OF_TYPE = {
    "time": Role.TIME,
    "forwardscatter": Role.SCATTER,
    "sidescatter": Role.SCATTER,
    "mass": Role.MASS,
    "electronicvolume": Role.INSTRUMENT,
    "index": Role.BOOKKEEPING,
    "classification": Role.BOOKKEEPING,
}


def read_fcs(path: Path | str) -> Sample:
    """The file's first tube: of an LMD file, the copy at full resolution."""
    return replace(read_fcs_tubes(path)[0], name=Path(path).stem)


def read_fcs_tubes(path: Path | str, *, judged: bool = True) -> list[Sample]:
    """Every tube in the file. Guava instruments save a whole plate in one.

    Unless `judged`, roles and matrix are as the keywords say, which is enough to know a tube by.
    """
    versions, tubes = _read(Path(path), judged=judged)
    if len(tubes) == 1:
        return tubes
    if len(tubes) == 2 and versions[0] == "2.0" and versions[1] != "2.0":
        return [_join_lmd(*tubes)]
    suffixes = [tube.keywords.get("$WELLID", "") for tube in tubes]
    if len(set(suffixes)) < len(tubes) or not all(map(_WELL.fullmatch, suffixes)):
        suffixes = [str(number) for number in range(1, len(tubes) + 1)]
    return [replace(t, name=f"{t.name}_{end}") for t, end in zip(tubes, suffixes, strict=True)]


def read_fcs_data_sets(path: Path | str) -> list[Sample]:
    """Every data set as it is stored."""
    return _read(Path(path))[1]


def _read(path: Path, *, judged: bool = True) -> tuple[list[str], list[Sample]]:
    versions, samples = [], []
    with _explained(path), path.open("rb") as file:
        status = os.fstat(file.fileno())
        for data_set in read_data_sets(file, status.st_size):
            versions.append(data_set.version)
            sample = _sample(path, status, data_set)
            samples.append(_judged(sample) if judged else sample)
    return versions, samples


def _join_lmd(display: Sample, full: Sample) -> Sample:
    """An LMD file holds its events twice: compensated at 10 bits with the markers' names, then
    uncompensated at 20 bits without them."""

    def sensor(channel: Channel) -> str:
        return re.split(r"[ -]", channel.detector)[0].upper()

    markers = {
        sensor(channel): channel.marker
        for channel in reversed(display.channels)
        if channel.stained and channel.marker not in ("", channel.name)
    }
    channels = tuple(
        msgspec.structs.replace(channel, marker=channel.marker or markers.get(sensor(channel), ""))
        for channel in full.channels
    )
    shared = {k: v for k, v in display.keywords.items() if not re.match(r"[$@]P\d", k)}
    spillover, problem = full.spillover, full.spillover_problem
    if spillover is None:
        fallback = read_subtractions(display.keywords, channels)
        spillover, problem = fallback if any(fallback) else (None, problem)
    return replace(
        full,
        channels=channels,
        keywords={**shared, **full.keywords},
        spillover=spillover,
        spillover_problem=problem,
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FcsFault as fault:
        raise InputError(
            f"Cannot read {path.name}: {fault}. Copy or export the file again from its source."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error


def _sample(path: Path, status: os.stat_result, data_set: DataSet) -> Sample:
    count = data_set.integer("$PAR")
    if count is None or count < 1:
        raise FcsFault("it does not say how many channels it has")
    if count > MAX_CHANNELS:
        raise FcsFault(f"it declares {count:,} channels, and the limit is {MAX_CHANNELS:,}")
    channels, parameters = [], []
    for number in range(1, count + 1):
        marker = data_set.keywords.get(f"$P{number}S", "")
        name = data_set.keywords.get(f"$P{number}N") or marker or f"P{number}"
        declared = _ROLE_OF_TYPE.get(name_key(data_set.keywords.get(f"$P{number}TYPE", "")))
        is_time = name.casefold() == "time" or declared == Role.TIME
        parameters.append(read_parameter(data_set, number, is_time=is_time))
        channel = parse_channel(name, marker, parameters[-1].top)
        if declared and channel.role == Role.FLUORESCENCE:
            channel = msgspec.structs.replace(channel, role=declared)
        channels.append(channel)
    layout = read_layout(data_set, tuple(parameters), status.st_size)
    if layout.event_count > MAX_EVENTS:
        raise FcsFault(f"it holds {layout.event_count:,} events, and the limit is {MAX_EVENTS:,}")
    named = unique_channels(channels)
    spillover, problem = read_spillover(data_set.keywords, named)
    rows = _Rows(path.absolute(), (status.st_size, status.st_mtime_ns), layout)
    return Sample(
        path.stem, named, layout.event_count, rows, spillover, data_set.keywords, path, problem
    )


def _judged(sample: Sample) -> Sample:
    some = glimpse(sample)
    return with_matrix_judged(replace(sample, channels=judged_channels(sample, some)), some)


@dataclass(frozen=True)
class _Rows:
    """Opens the file for each read, so any thread may call it and no handle stays open."""

    path: Path
    version: tuple[int, int]
    layout: Layout

    def __call__(self, start: int, stop: int) -> Floats:
        with _explained(self.path), self.path.open("rb") as file:
            status = os.fstat(file.fileno())
            if (status.st_size, status.st_mtime_ns) != self.version:
                raise InputError(
                    f"{self.path.name} changed while mudflow was using it. "
                    "Wait until it is completely written, then try again."
                )
            return self.layout.read(file, range(self.layout.event_count)[start:stop])


def stored_rows(sample: Sample) -> Callable[[int, int], Floats]:
    """Its `read_rows`, but with no keyword applied: no gain, amplification or time step."""
    if not isinstance(rows := sample.read_rows, _Rows):
        return rows
    plain = tuple(replace(each, decades=0.0, factor=1.0) for each in rows.layout.parameters)
    return replace(rows, layout=replace(rows.layout, parameters=plain))
