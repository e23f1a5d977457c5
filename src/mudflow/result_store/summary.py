"""The tables and `run.json`, which cover every sample of a folder.

Each sample's lines are kept ready, so that an edit to one of a thousand reads one record.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mudflow.assay.outcome import ASSAY_COLUMNS
from mudflow.core.errors import OutdatedTableError, OutputError
from mudflow.core.files import atomic_path, remove_file
from mudflow.core.tables import Row, csv_lines, write_lines
from mudflow.core.tree import path_text
from mudflow.core.version import __version__
from mudflow.model.result import STATISTICS_COLUMNS
from mudflow.result_store.folder import REPORT_FILE, read_run, write_run
from mudflow.result_store.place import RECORDS_FOLDER, note_place
from mudflow.result_store.records import Record, read_failures, read_records, record_path
from mudflow.result_store.review_table import (
    CUT_COLUMN,
    REVIEW_COLUMNS,
    REVIEW_FILE,
    failed_row,
    review_row,
)
from mudflow.result_store.sign_off import approval_of
from mudflow.signoff.history import history_path
from mudflow.study.failures import Failure

if TYPE_CHECKING:
    import pandas as pd

STATISTICS_FILE, ASSAY_FILE, GATES_FILE = "statistics.csv", "assay.csv", "gates.csv"
AUTOMATIC_COUNT = "automatic_count"
_TABLES = {
    STATISTICS_FILE: STATISTICS_COLUMNS,
    ASSAY_FILE: ASSAY_COLUMNS,
    GATES_FILE: ("sample", "population", "source", "doubt"),
    REVIEW_FILE: REVIEW_COLUMNS,
}
_CACHE = "tables.cache"
# It is there while a table that was in use has not been renewed.
_OUTDATED = Path(RECORDS_FOLDER, "tables.outdated")


class _Lines(msgspec.Struct, array_like=True):
    """One sample's part of a table. It has the columns `own`, laid out under `header`."""

    own: tuple[str, ...]
    header: tuple[str, ...]
    lines: list[bytes]

    @classmethod
    def of(cls, rows: Sequence[Row], header: Sequence[str] = ()) -> "_Lines":
        own = tuple(dict.fromkeys(chain.from_iterable(rows)))
        # Columns at the end are added as commas, so that a new one costs the others nothing.
        header = header[: max(map(header.index, own), default=-1) + 1] if header else own
        return cls(own, tuple(header), csv_lines(rows, header))


class _Ready(msgspec.Struct, array_like=True):
    """It holds while `status` is that of the sample's record and history."""

    key: str
    status: str
    summary: bytes
    tables: dict[str, _Lines]


def table_frame(folder: Path, table: str) -> "pd.DataFrame":
    """From the records, so that numbers are exact and text is as it was typed."""
    import pandas as pd

    rows = [
        row for each in read_records(folder).values() for row in table_rows(folder, each, table)
    ]
    rows += failed_rows(read_failures(read_run(folder))) if table == REVIEW_FILE else []
    frame = pd.DataFrame(rows, columns=list(column_order(chain(_TABLES[table], *rows))))
    counts = {"corrections"} if table == REVIEW_FILE else {"count", AUTOMATIC_COUNT}
    for column in counts.intersection(frame):
        frame[column] = pd.to_numeric(frame[column]).astype("Int64")
    if table == REVIEW_FILE:
        frame[CUT_COLUMN] = pd.to_numeric(frame[CUT_COLUMN])
    return frame.astype({"doubt": float}) if table == GATES_FILE else frame


def table_rows(folder: Path, record: Record, table: str) -> Sequence[Row]:
    if table == STATISTICS_FILE:
        return record.statistics
    if table == ASSAY_FILE:
        return record.assay.rows(record.name, record.info) if record.assay else ()
    if table == GATES_FILE:
        return _gate_rows(record)
    approval = approval_of(folder, record)
    return [review_row(record, approval)]


def _gate_rows(record: Record) -> list[Row]:
    """A population that row edits have taken away from its shape counts as edited."""
    now, rows = dict(record.placements), list[Row]()
    for path in dict((record.automatic or record).placements) | now:
        source, doubt = (now[path].source, now[path].doubt) if path in now else ("edited", None)
        cells = record.name, path_text(path), source, doubt
        rows.append(dict(zip(_TABLES[GATES_FILE], cells, strict=True)))
    return rows


def failed_rows(failures: Iterable[Failure]) -> list[Row]:
    return [failed_row(each.name, each.reason, each.info) for each in failures]


def drop_summary(folder: Path) -> None:
    """For when a sample's result is about to change, and these would no longer be true."""
    for name in (REPORT_FILE, *_TABLES):
        try:
            remove_file(folder / name)
        except OutputError:  # `write_summary` says so, if it is still in use
            (folder / _OUTDATED).touch()


def write_summary(
    folder: Path,
    command: str,
    about: Mapping[str, Any],
    failures: Sequence[Failure] = (),
    changed: Collection[str] | None = None,
) -> None:
    """`changed` names the samples to read again, by default all.

    A table that cannot be replaced stops nothing else: `OutdatedTableError` comes last.
    """
    samples, problems = _ready(folder, changed), []
    unwanted = [REPORT_FILE] + [GATES_FILE] * (command != "gate")
    unwanted += [ASSAY_FILE] * (not _has_rows(samples, ASSAY_FILE))
    for table in (REPORT_FILE, *_TABLES):
        try:
            if table in unwanted:
                remove_file(folder / table)
            else:
                others = failed_rows(failures) if table == REVIEW_FILE else []
                _write_table(folder, table, samples, others)
        except OutputError as error:
            problems.append(error.message)
    seed = about["seed"] if "seed" in about else about["model"]["seed"]
    details = {"seed": seed, "finished": True, **about, "failed": failures}
    write_run(folder, command, details, (msgspec.Raw(each.summary) for each in samples.values()))
    note_place(folder)
    with atomic_path(folder / RECORDS_FOLDER / _CACHE) as partial:
        partial.write_bytes(msgspec.msgpack.encode(samples))
    remove_file(folder / _OUTDATED)
    if problems:
        (folder / _OUTDATED).touch()
        raise OutdatedTableError(
            f"{' '.join(problems)} All else was saved. `mudflow export {folder}` renews the tables."
        )


def lacks_tables(folder: Path) -> bool:
    return (folder / _OUTDATED).exists() or not (folder / STATISTICS_FILE).exists()


def renew_tables(folder: Path, run: Mapping[str, Any]) -> None:
    """If the last change did not get as far as writing them all."""
    if lacks_tables(folder):
        write_summary(folder, run["command"], run, read_failures(run), ())


def _ready(folder: Path, changed: Collection[str] | None) -> dict[str, _Ready]:
    kept: dict[str, _Ready] = {}
    if changed is not None:
        with suppress(OSError, msgspec.DecodeError):
            content = (folder / RECORDS_FOLDER / _CACHE).read_bytes()
            kept = msgspec.msgpack.decode(content, type=dict[str, _Ready])
    records, samples = read_records(folder), {}
    for name in records:
        ready = None if name in (changed or ()) else kept.get(name)
        if ready is None or ready.status != _status(folder, name, ready.key):
            record = records[name]
            tables = {table: _Lines.of(table_rows(folder, record, table)) for table in _TABLES}
            summary = msgspec.json.encode(record.summary())
            ready = _Ready(record.key, _status(folder, name, record.key), summary, tables)
        samples[name] = ready
    return samples


def _status(folder: Path, name: str, key: str) -> str:
    status: list[object] = [__version__, *_TABLES]
    for path in (record_path(folder, name), history_path(folder, key)):
        with suppress(OSError):
            found = path.stat()
            status += found.st_size, found.st_ino, found.st_mtime_ns
    return str(status)


def _has_rows(samples: Mapping[str, _Ready], table: str) -> bool:
    return any(each.tables[table].lines for each in samples.values())


def column_order(columns: Iterable[str]) -> tuple[str, ...]:
    """As first seen, except for the one that only corrected samples have."""
    return tuple(sorted(dict.fromkeys(columns), key=AUTOMATIC_COUNT.__eq__))


def _write_table(
    folder: Path, table: str, samples: Mapping[str, _Ready], others: Sequence[Row]
) -> None:
    distinct = dict.fromkeys(each.tables[table].own for each in samples.values())
    header = column_order(chain(_TABLES[table], *distinct, *others))

    def blocks() -> Iterator[bytes]:
        for name, ready in samples.items():
            part = ready.tables[table]
            if part.header != header[: len(part.header)]:
                rows = table_rows(folder, read_records(folder)[name], table)
                ready.tables[table] = part = _Lines.of(rows, header)
            if part.lines:
                yield (b"," * (len(header) - len(part.header)) + b"\n").join([*part.lines, b""])
        yield from (line + b"\n" for line in csv_lines(others, header))

    write_lines(folder / table, header, blocks())
