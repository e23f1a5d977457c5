"""`events/<sample>.parquet`.

Columns are built from raw buffers, since `pyarrow.array` imports pandas, which takes longer than
gating a file.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mudflow.core.files import atomic_path
from mudflow.model.result import Categories, Column, Flags, Result


def write_event_table(path: Path, result: Result) -> None:
    columns = result.columns()
    arrays = [_arrow(column, result.sample.event_count) for column in columns.values()]
    table = pa.Table.from_arrays(arrays, names=list(columns))
    texts = [name for name, column in columns.items() if isinstance(column, Categories)]
    with atomic_path(path) as partial:
        pq.write_table(
            table,
            partial,
            use_dictionary=texts,
            # Flags change from one event to the next, so looking for runs only takes time.
            column_encoding={name: "PLAIN" for name in columns if name not in texts},
            write_statistics=False,
            store_schema=False,
        )


def _arrow(column: Column, count: int) -> Any:
    if column is None:
        return pa.nulls(count, pa.bool_())
    if isinstance(column, Categories):
        encoded = [name.encode() for name in column.names]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
        names = pa.Array.from_buffers(pa.string(), len(encoded), buffers)
        return pa.DictionaryArray.from_arrays(_arrow(column.codes, count), names)
    if isinstance(column, Flags):
        return pa.Array.from_buffers(pa.bool_(), count, [None, pa.py_buffer(column.bits)])
    buffers = [None, pa.py_buffer(np.ascontiguousarray(column))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), count, buffers)
