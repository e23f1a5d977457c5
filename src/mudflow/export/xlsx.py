"""The statistics for Excel: a row per sample as FlowJo lays it out, and the long table."""

import io
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import xlsxwriter

from mudflow.core.files import atomic_path
from mudflow.core.parallel import tiles
from mudflow.core.text import unique_names
from mudflow.core.workbook import write_sheet
from mudflow.export.contract import Export
from mudflow.model.result import Result

_WIDE_STATISTICS = {
    "percent_of_parent": "Freq. of Parent (%)",
    "percent_of_total": "Freq. of Total (%)",
    "count": "Count",
}
_ROWS_PER_SHEET = 1_048_575


class Workbook(Export):
    def write_sample(self, result: Result) -> list[Path]:
        rows = result.statistics_rows
        paths = unique_names(str(row["population"]) for row in rows)
        figures = {
            f"{path} | {title}": row[column]
            for column, title in _WIDE_STATISTICS.items()
            for path, row in zip(paths, rows, strict=True)
        }
        wide = {"sample": result.name, **result.info, **result.sign_off, **figures}
        self.ledger.rows[result.name] = [wide, *rows]
        return []

    def write_shared(self) -> list[Path]:
        if not self.ledger.rows:
            return []
        content, path = self._workbook(self.left_out), self.claim("statistics", ".xlsx")
        with atomic_path(path) as partial:
            partial.write_bytes(content.getvalue())
        return [path]

    def unchanged_format_1_files(self) -> list[str]:
        """Copying a folder changes its times, so the workbook is known by its content."""
        path = self.folder / "statistics.xlsx"
        if self.ledger.files is None and self.ledger.rows:
            with suppress(OSError, zipfile.BadZipFile):
                return [path.name] if _parts(path) == _parts(self._workbook({})) else []
        return []

    def _workbook(self, left_out: Mapping[str, str]) -> io.BytesIO:
        wide = [rows[0] for rows in self.ledger.by_sample()]
        long = [row for rows in self.ledger.by_sample() for row in rows[1:]]
        content = io.BytesIO()
        with xlsxwriter.Workbook(content, {"in_memory": True, "use_zip64": True}) as book:
            for title, rows in (("Samples", wide), ("Populations", long)):
                for number, part in enumerate(tiles(len(rows), _ROWS_PER_SHEET), 1):
                    write_sheet(book, f"{title} {number}" if number > 1 else title, rows[part])
            if left_out:
                reasons = [{"sample": name, "reason": why} for name, why in left_out.items()]
                write_sheet(book, "Left out", reasons)
        return content


def _parts(workbook: Path | io.BytesIO) -> dict[str, int]:
    """The checksum of each part but the one that says when it was made."""
    with zipfile.ZipFile(workbook) as book:
        return {p.filename: p.CRC for p in book.infolist() if p.filename != "docProps/core.xml"}
