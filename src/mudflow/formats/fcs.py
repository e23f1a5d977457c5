"""FCS 2.0 to 3.2 and LMD files. Opening one reads its keywords; events are read on demand."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, Role, parse_channel, unique_channels
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.formats.fcs_data import Layout, read_layout, read_parameter
from mudflow.formats.fcs_spillover import read_spillover
from mudflow.formats.fcs_text import DataSet, FcsFault, read_data_sets

MAX_CHANNELS = 5_000
MAX_EVENTS = 500_000_000


def read_fcs(path: Path | str) -> Sample:
    """The file's first tube: of an LMD, the full-resolution copy."""
    return read_fcs_tubes(path)[0]


def read_fcs_tubes(path: Path | str) -> list[Sample]:
    """Every tube in the file. Guava instruments save a whole plate in one."""
    return read_fcs_data_sets(path)


def read_fcs_data_sets(path: Path | str) -> list[Sample]:
    """Every data set as it is stored."""
    path = Path(path)
    with _explained(path), path.open("rb") as file:
        status = os.fstat(file.fileno())
        return [_sample(path, status, found) for found in read_data_sets(file, status.st_size)]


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
        parameter = read_parameter(data_set, number, is_time=name.casefold() == "time")
        parameters.append(parameter)
        channels.append(parse_channel(name, marker, parameter.top))
    layout = read_layout(data_set, tuple(parameters), status.st_size)
    if layout.event_count > MAX_EVENTS:
        raise FcsFault(f"it holds {layout.event_count:,} events, and the limit is {MAX_EVENTS:,}")
    named = unique_channels(channels)
    spillover, problem = read_spillover(data_set.keywords, named)
    rows = _Rows(path.absolute(), (status.st_size, status.st_mtime_ns), layout)
    return Sample(
        path.stem, named, layout.event_count, rows, spillover, data_set.keywords, path, problem
    )


@dataclass(frozen=True)
class _Rows:
    """Opens the file for each read, so any thread may call it and no handle stays open."""

    path: Path
    version: tuple[int, int]
    layout: Layout

    def __call__(self, start: int, stop: int) -> Floats:
        layout = self.layout
        rows = range(layout.event_count)[start:stop]
        stored = np.empty((len(rows), layout.event_bytes), np.uint8)
        with _explained(self.path), self.path.open("rb") as file:
            file.seek(layout.offset + rows.start * layout.event_bytes)
            received = file.readinto(stored.reshape(-1).data)
            status = os.fstat(file.fileno())
            if received != stored.size or (status.st_size, status.st_mtime_ns) != self.version:
                raise InputError(
                    f"{self.path.name} changed while mudflow was using it. "
                    "Wait until it is completely written, then try again."
                )
            return layout.decode(stored)
