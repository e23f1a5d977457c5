"""A sample as its workspace sees it: with derived parameters, and any corrected time step."""

import csv
import filecmp
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, Role
from mudflow.core.sample import Sample
from mudflow.formats import tables_dialect as dialect
from mudflow.formats.flowjo.folders import Surroundings, shared_ending, uri_parts
from mudflow.formats.flowjo.parameters import timestep_of
from mudflow.formats.flowjo.read import DerivedParameter, WorkspaceSample
from mudflow.gates.gating import Gate


def as_in_workspace(
    entry: WorkspaceSample, sample: Sample, surroundings: Surroundings, notes: list[str]
) -> Sample:
    """A derived parameter that cannot be read is left out, and `notes` is told why."""
    gates = [gate for gate in entry.gating.definitions.values() if isinstance(gate, Gate)]
    gated = {axis.detector for gate in gates for axis in gate.axes}
    own = {channel.name for channel in sample.channels}
    columns: dict[str, Floats] = {}
    for parameter in {p.name: p for p in entry.derived if p.name not in own}.values():
        if parameter.uri is None:
            if parameter.name in gated:
                columns[parameter.name] = np.arange(1, sample.event_count + 1, dtype=np.float32)
            continue
        try:
            path = _find_table(parameter.uri, surroundings)
            columns[parameter.name] = _read_column(path, parameter, sample.event_count)
        except ValueError as fault:
            notes.append(f"{entry.name}: the parameter {parameter.name!r} is left out: {fault}.")
    sample = _retimed(sample, entry)
    if not columns:
        return sample
    added = tuple(Channel(name, name, role=Role.BOOKKEEPING) for name in columns)
    return replace(
        sample,
        channels=sample.channels + added,
        read_rows=partial(_rows_with_columns, sample, list(columns.values())),
    )


def _rows_with_columns(sample: Sample, columns: list[Floats], start: int, stop: int) -> Floats:
    return np.column_stack([sample.read_rows(start, stop), *(c[start:stop] for c in columns)])


def _retimed(sample: Sample, entry: WorkspaceSample) -> Sample:
    """Users correct a wrong $TIMESTEP in the workspace, which leaves the file as it was."""
    factor = timestep_of(entry.keywords) / timestep_of(sample.keywords)
    if "$TIMESTEP" not in entry.keywords or factor == 1 or not 1e-12 < factor < 1e12:
        return sample
    factors = [factor if channel.name.casefold() == "time" else 1 for channel in sample.channels]
    return replace(sample, read_rows=partial(_rows_times, sample, np.array(factors, np.float32)))


def _rows_times(sample: Sample, factors: Floats, start: int, stop: int) -> Floats:
    return sample.read_rows(start, stop) * factors


def _find_table(uri: str, surroundings: Surroundings) -> Path:
    name = "".join(uri_parts(uri)[-1:])
    if not (paths := surroundings.named_by(uri)):
        raise ValueError(f"its file {name!r} was not found. Put it beside the workspace")
    closest = max(shared_ending(uri, path) for path in paths)
    first, *others = (path for path in paths if shared_ending(uri, path) == closest)
    if not all(filecmp.cmp(first, other, shallow=False) for other in others):
        raise ValueError(f"several different files are called {name!r}. Keep only the right one")
    return first


def _read_column(path: Path, parameter: DerivedParameter, event_count: int) -> Floats:
    try:
        head = dialect.read_head(path)
        separator = dialect.choose_separator(head)
        header = [name.strip() for name in next(csv.reader(head, delimiter=separator), [])]
        column = header.index(parameter.name) if parameter.name in header else int(parameter.column)
        with path.open(encoding=dialect.ENCODING) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # An empty table is reported below.
            values = np.loadtxt(
                (line for line in file if line.strip().strip(separator)),
                np.float32,
                delimiter=separator,
                quotechar='"',
                skiprows=1,
                usecols=column,
                ndmin=1,
                max_rows=event_count + 1,
            )
    except (OSError, ValueError, OverflowError, csv.Error):
        raise ValueError(
            f"{path.name} does not hold it as a column of numbers with decimal points, under "
            "one header line. Use the file that FlowJo imported"
        ) from None
    if len(values) != event_count:
        raise ValueError(
            f"{path.name} does not have one header line and then a row for each of the sample's "
            f"{event_count:,} events. Use the file that FlowJo imported"
        )
    return values
