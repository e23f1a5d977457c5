"""Event tables: CSV, TSV, Parquet and DataFrames. Each is read once, in blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import parse_channel
from mudflow.core.errors import InputError
from mudflow.core.membership import Labels
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample
from mudflow.formats import tables_columns as columns
from mudflow.formats import tables_dialect as dialect
from mudflow.formats.tables_delimited import Delimited
from mudflow.formats.tables_rows import TableBuilder, block_rows

if TYPE_CHECKING:
    import pandas as pd

_COLUMN_BUFFER_BYTES = 1 << 16
_FRAME = "The DataFrame"


def read_parquet(path: Path, label_column: str | None) -> tuple[Sample, Labels | None]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with dialect.explained(path), path.open("rb") as stream:
        try:
            file = pq.ParquetFile(stream, buffer_size=_COLUMN_BUFFER_BYTES, pre_buffer=False)
            schema = file.schema_arrow
            columns.check_size(file.metadata.num_rows, len(schema), path.name)
            blocks = file.iter_batches(block_rows(len(schema)), use_threads=False)
            return _from_arrow(
                schema.names, schema.types, (b.columns for b in blocks), label_column, path
            )
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            raise InputError(
                f"{path.name} is damaged, or is not a Parquet file. Copy or export it again."
            ) from None


def read_frame(frame: pd.DataFrame, label_column: str | None) -> tuple[Sample, Labels | None]:
    columns.check_size(*frame.shape, _FRAME)
    arrays = [series_to_arrow(series) for _, series in frame.items()]
    blocks = (
        [each[rows] for each in arrays] for rows in tiles(len(frame), block_rows(len(arrays)))
    )
    kinds = [each.type for each in arrays]
    return _from_arrow(list(map(str, frame.columns)), kinds, blocks, label_column, None)


def series_to_arrow(series: pd.Series[Any]) -> Any:
    import pyarrow as pa

    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # mixed types
        array = pa.array(series.astype("string"), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def arrow_labels(array: Any, source: str) -> Labels:
    column = _LabelColumn(array.type, source)
    column.add(array)
    return column.labels()


class _LabelColumn:
    """Arrow arrays of one type, which arrive in pieces."""

    def __init__(self, kind: Any, source: str) -> None:
        self._kind, self._source = kind.value_type if _is_coded(kind) else kind, source
        self._numbers: list[Floats] = []
        self._text = columns.TextLabels(source)

    def add(self, array: Any) -> None:
        import pyarrow as pa

        array = array.dictionary_decode() if _is_coded(array.type) else array
        if _is_numeric(self._kind):
            self._numbers.append(columns.to_floats(array))
            return
        try:
            self._text.add(array.cast(pa.large_string()))
        except pa.ArrowException:
            raise InputError(
                f"The label column of {self._source} holds {self._kind}. "
                "Choose one of text or numbers."
            ) from None

    def labels(self) -> Labels:
        from pyarrow import types

        if self._numbers:
            return columns.number_labels(np.concatenate(self._numbers), self._source)
        found = self._text.labels()
        if types.is_boolean(self._kind):
            return Labels(tuple(map(str.title, found.names)), found.codes)
        return found


def _is_coded(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_dictionary(kind))


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind))


def _from_arrow(
    names: Sequence[str],
    kinds: Sequence[Any],
    blocks: Iterable[Sequence[Any]],
    label_column: str | None,
    path: Path | None,
    decimal_mark: str = ".",
    place: Callable[[int], str] | None = None,
) -> tuple[Sample, Labels | None]:
    """Each block has an Arrow array per column. `place` names a row for a message."""
    import pyarrow as pa

    source = path.name if path else _FRAME
    labelled = _label_place(names, label_column, source)
    labels = _LabelColumn(kinds[labelled], source) if labelled >= 0 else None
    others = [at for at in range(len(names)) if at != labelled]
    text_kinds = pa.string(), pa.large_string()
    texts = {at: columns.TextColumn(decimal_mark) for at in others if kinds[at] in text_kinds}
    used = [at for at in others if at in texts or _is_numeric(kinds[at])]
    table, count = TableBuilder(len(used)), 0
    for block in blocks:
        table.add(
            [
                texts[at].add(block[at]) if at in texts else columns.to_floats(block[at])
                for at in used
            ]
        )
        count += len(block[0]) if block else 0
        if labels:
            labels.add(block[labelled])
    channels = {}
    for column, at in enumerate(used):
        channel = parse_channel(names[at])
        # Without rows, only a text file's columns can still be taken for numbers.
        if at not in texts or (
            (count or place) and texts[at].holds_numbers(channel, place or partial(_row, source))
        ):
            channels[column] = channel
    sample = table.sample(path.stem if path else "sample", channels, path)
    return sample, labels.labels() if labels else None


def _label_place(names: Sequence[str], label_column: str | None, source: str) -> int:
    return -1 if label_column is None else columns.find_label_column(names, label_column, source)


def _row(source: str, row: int) -> str:
    return f"{source}, row {row + 1}"


def read_delimited(path: Path, label_column: str | None) -> tuple[Sample, Labels | None]:
    import pyarrow as pa
    import pyarrow.compute as pc

    with dialect.explained(path):
        table = Delimited(path)
        labelled = _label_place(table.names, label_column, path.name)
        blocks = (
            [
                pc.utf8_trim_whitespace(cells) if table.padded and at == labelled else cells
                for at, cells in enumerate(batch.columns)
            ]
            for batch in table.batches()
        )
        kinds, mark = [pa.string()] * len(table.names), table.decimal_mark(labelled)
        return _from_arrow(table.names, kinds, blocks, label_column, path, mark, table.place)
