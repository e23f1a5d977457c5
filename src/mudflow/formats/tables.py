"""Event tables."""

from pathlib import Path

import numpy as np

from mudflow.core.channels import parse_channel, unique_channels
from mudflow.core.errors import InputError
from mudflow.core.membership import Labels
from mudflow.core.sample import Sample


def read_table(source, name, label_column=None):
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet as pq

    path = source if isinstance(source, Path) else None
    if path is None:
        table = pa.Table.from_pandas(source, preserve_index=False)
    elif path.suffix.lower() == ".parquet":
        table = pq.ParquetFile(path).read()
    else:
        table = pyarrow.csv.read_csv(path)
    labels = None
    if label_column is not None:
        if label_column not in table.column_names:
            raise InputError(f"{name} has no column {label_column!r}.")
        coded = table[label_column].cast(pa.string()).combine_chunks().dictionary_encode()
        labels = Labels(tuple(coded.dictionary.to_pylist()), np.from_dlpack(coded.indices))
    names = [
        field.name
        for field in table.schema
        if field.name != label_column
        and (pa.types.is_floating(field.type) or pa.types.is_integer(field.type))
    ]
    values = np.column_stack([np.from_dlpack(table[n].combine_chunks()) for n in names])
    channels = unique_channels([parse_channel(n) for n in names])
    return Sample.from_array(name, channels, values, path=path), labels
