"""Event tables: CSV, TSV, Parquet and DataFrames. They are read whole."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, parse_channel
from mudflow.core.errors import InputError
from mudflow.core.membership import Labels
from mudflow.core.sample import Sample
from mudflow.formats import tables_columns as columns
from mudflow.formats import tables_dialect as dialect

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_BYTES = 4 << 20


def read_parquet(path: Path, label_column: str | None) -> tuple[Sample, Labels | None]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with dialect.explained(path), path.open("rb") as stream:
        try:
            file = pq.ParquetFile(stream)
            names = file.schema_arrow.names
            columns.check_size(file.metadata.num_rows, len(names), path.name)
            arrays = (column.combine_chunks() for column in file.read(use_threads=False).columns)
            found, labels = _split_arrays(names, arrays, label_column, path.name)
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            raise InputError(
                f"{path.name} is damaged, or is not a Parquet file. Copy or export it again."
            ) from None
    return columns.build_sample(path.stem, found, path), labels


def read_frame(frame: pd.DataFrame, label_column: str | None) -> tuple[Sample, Labels | None]:
    source = "The DataFrame"
    columns.check_size(*frame.shape, source)
    arrays = (series_to_arrow(series) for _, series in frame.items())
    found, labels = _split_arrays(list(map(str, frame.columns)), arrays, label_column, source)
    return columns.build_sample("sample", found, None), labels


def series_to_arrow(series: pd.Series[Any]) -> Any:
    import pyarrow as pa

    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # mixed types
        array = pa.array(series.astype("string"), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def arrow_labels(array: Any, source: str) -> Labels:
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if _is_numeric(array.type):
        return columns.number_labels(columns.to_floats(array), source)
    if pa.types.is_boolean(array.type):
        labels = columns.text_labels(array.cast(pa.string()), source)
        return Labels(tuple(map(str.title, labels.names)), labels.codes)
    try:
        return columns.text_labels(array.cast(pa.large_string()), source)
    except pa.ArrowException:
        raise InputError(
            f"The label column of {source} holds {array.type}. Choose one of text or numbers."
        ) from None


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind))


def _split_arrays(
    names: Sequence[str], arrays: Iterable[Any], label_column: str | None, source: str
) -> tuple[list[tuple[Channel, Floats]], Labels | None]:
    import pyarrow as pa

    labelled = (
        -1 if label_column is None else columns.find_label_column(names, label_column, source)
    )
    found, labels = [], None
    for at, (name, array) in enumerate(zip(names, arrays, strict=True)):
        channel, values = parse_channel(name), None
        if at == labelled:
            labels = arrow_labels(array, source)
        elif _is_numeric(array.type):
            values = columns.to_floats(array)
        elif len(array) and array.type in (pa.string(), pa.large_string()):
            text = columns.TextColumn()
            text.add(array)
            values = text.numbers(channel, lambda row: f"{source}, row {row + 1}")
        if values is not None:
            found.append((channel, values))
    return found, labels


def read_delimited(path: Path, label_column: str | None) -> tuple[Sample, Labels | None]:
    import pyarrow as pa
    import pyarrow.compute as pc

    with dialect.explained(path):
        table = _Delimited(path)
        names = table.names
        labelled = -1
        if label_column is not None:
            labelled = columns.find_label_column(names, label_column, path.name)
        decimal_mark = table.decimal_mark(labelled)
        texts = {at: columns.TextColumn(decimal_mark) for at in range(len(names)) if at != labelled}
        label_pieces = [pa.nulls(0, pa.string())]
        for batch in table.batches():
            for at, text in texts.items():
                text.add(batch.column(at))
            if labelled >= 0:
                label_pieces.append(batch.column(labelled))
        found = []
        for at, text in texts.items():
            channel = parse_channel(names[at])
            if (values := text.numbers(channel, table.place)) is not None:
                found.append((channel, values))
    sample = columns.build_sample(path.stem, found, path)
    if labelled < 0:
        return sample, None
    cells = pa.concat_arrays(label_pieces)
    cells = pc.utf8_trim_whitespace(cells) if table.padded else cells
    return sample, columns.text_labels(cells, path.name)


class _Delimited:
    """A text table, whose layout is judged from its first lines."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = dialect.read_head(path)
        self._separator = dialect.choose_separator(lines)
        rows = list(dialect.split_rows(lines, self._separator))
        self._header = dialect.find_header(rows, path.name)
        self._head = [row for row in rows if row.line > self._header.line]
        written = lines[self._header.line - 1].rstrip("\r\n").split(self._separator)
        self.padded = len(written) > 1 and all(cell != cell.strip() for cell in written[1:])
        self.names = [cell.strip() for cell in self._header.cells]
        widths = {len(row.cells) for row in self._head}
        if widths == {len(self.names) + 1}:
            # Either a separator ends each row, or R left out the header of its row names.
            has_last = any(row.cells[-1].strip() for row in self._head)
            self.names.insert(0 if has_last else len(self.names), "")
            if has_last and len({row.cells[0] for row in self._head}) < len(self._head):
                raise self._ragged(self._head[0], len(self.names) - 1)
        elif widths == {len(self.names) - 1} and not self.names[-1]:
            self.names.pop()
        columns.check_size(0, len(self.names), path.name)

    def decimal_mark(self, labelled: int) -> str:
        rows = [
            dialect.Row(line, [cell for at, cell in enumerate(cells) if at != labelled])
            for line, cells in self._head
        ]
        return dialect.choose_decimal_mark(rows, self._separator, self._path.name)

    def batches(self) -> Iterator[Any]:
        """Arrow batches of text, without the empty rows."""
        import pyarrow as pa
        import pyarrow.csv as arrow_csv

        if next(self._rows(), None) is None:
            return
        keys = [str(at) for at in range(len(self.names))]
        blank = f' \t"{self._separator}'
        count = 0
        try:
            with self._path.open("rb") as stream:
                for batch in arrow_csv.open_csv(
                    stream,
                    arrow_csv.ReadOptions(
                        use_threads=False,
                        block_size=_BLOCK_BYTES,
                        skip_rows=self._header.line,
                        column_names=keys,
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self._separator,
                        newlines_in_values=True,
                        invalid_row_handler=lambda r: "error" if r.text.strip(blank) else "skip",
                    ),
                    arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
                ):
                    count += len(batch)
                    columns.check_size(count, len(keys), self._path.name)
                    yield _without_empty_rows(batch)
        except pa.ArrowInvalid:
            for row in self._rows():
                if len(row.cells) != len(keys):
                    raise self._ragged(row, len(keys)) from None
            raise InputError(
                f"{self._path.name} is not a table. Check its quotes, or export it again."
            ) from None

    def place(self, row: int) -> str:
        found = next(islice(self._rows(), row, None), None)
        return f"{self._path.name}, " + (f"line {found.line}" if found else f"row {row + 1}")

    def _rows(self) -> Iterator[dialect.Row]:
        with self._path.open(encoding=dialect.ENCODING, newline="") as file:
            rows = dialect.split_rows(file, self._separator)
            yield from (row for row in rows if row.line > self._header.line)

    def _ragged(self, row: dialect.Row, width: int) -> InputError:
        return InputError(
            f"{self._path.name}, line {row.line}: found {len(row.cells)} cells, but the header on "
            f"line {self._header.line} has {width}. Correct or remove the line; if it is the "
            "last, the file may be truncated."
        )


def _without_empty_rows(batch: Any) -> Any:
    empty = np.ones(len(batch), bool)
    for cells in batch.columns:
        empty &= columns.matches(cells, r"^\s*$")
        if not empty.any():
            return batch
    return columns.select(batch, ~empty)
