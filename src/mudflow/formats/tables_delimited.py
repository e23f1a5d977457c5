"""The cells of a CSV or TSV file, in batches."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.core.errors import InputError
from mudflow.formats import tables_columns as columns
from mudflow.formats import tables_dialect as dialect

_BLOCK_BYTES = 4 << 20


class Delimited:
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
