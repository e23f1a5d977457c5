"""How a delimited text file is laid out: its separator, its header and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mudflow.core.errors import InputError

ENCODING = "utf-8-sig"
MISSING = r"(?i:|na|nan|n/a|#n/a|null|none|<na>)"
# Spaces of any width, and the Swiss apostrophe, can only group thousands.
GROUP_MARK = "[ \u00a0\u2009\u202f'\u2019]"
SPACED_THOUSANDS = f"[0-9]{{1,3}}({GROUP_MARK}[0-9]{{3}})+"
NUMBER_LIKE = f"[-+\u2212]?({SPACED_THOUSANDS}|[.,]?[0-9])[0-9.,]*([eE][-+]?[0-9]+)?"
DOUBTFUL_NUMBER = r"\D?[1-9][0-9]{0,2}[.,][0-9]{3}"
_SEPARATORS = "\t;,|"
_HEAD_CHARACTERS = 1 << 20
_HEAD_LINES = 1_000


class Row(NamedTuple):
    line: int  # the last one, if a quoted cell spans several
    cells: list[str]


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the ways in which reading a table can fail into advice."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(
            f"{path.name} is not UTF-8 text. Save it again as UTF-8: in Excel, as 'CSV UTF-8'."
        ) from None
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table: {error}. Check its quotes.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the path, and that the file is "
            "whole."
        ) from error


def split_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that hold anything."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (Row(reader.line_num, cells) for cells in reader if "".join(cells).strip())


def read_head(path: Path) -> list[str]:
    """The first whole lines."""
    with path.open(encoding=ENCODING, newline="") as file:
        text = file.read(_HEAD_CHARACTERS)
    lines = list(islice(re.finditer(r"[^\r\n]*(\r\n|\r|\n|$)", text), _HEAD_LINES))
    if len(text) == _HEAD_CHARACTERS:
        lines = [line for line in lines if line[1]]
    return [line[0] for line in lines]


def choose_separator(lines: list[str]) -> str:
    """The one that gives most rows the same number of cells."""

    def regular_rows(separator: str) -> int:
        widths = Counter(len(row.cells) for row in split_rows(lines, separator))
        return max(
            (n + widths[width - 1] * (width > 2) for width, n in widths.items() if width > 1),
            default=0,
        )

    return max(_SEPARATORS, key=regular_rows) if any(map(regular_rows, _SEPARATORS)) else ","


def find_header(rows: list[Row], source: str) -> Row:
    """The fullest row above the first row of numbers."""
    if not rows:
        raise InputError(f"{source} is empty. Export it again.")
    counts = [sum(bool(re.fullmatch(NUMBER_LIKE, c.strip())) for c in row.cells) for row in rows]
    usual = Counter(count for count in counts if count).most_common(1)
    first = next((at for at, n in enumerate(counts) if usual and n > usual[0][0] / 2), len(rows))
    if first == 0:
        raise InputError(
            f"{source} has no header: line {rows[0].line} holds numbers. "
            "Add a first row that names the channels."
        )

    def names(row: Row) -> int:
        return sum(not re.fullmatch(f"{MISSING}|{NUMBER_LIKE}", c.strip()) for c in row.cells)

    return max(rows[:first], key=names)


def choose_decimal_mark(rows: list[Row], separator: str, source: str) -> str:
    """A number such as 1,234 proves nothing, since the mark could group thousands."""
    proofs: Counter[str] = Counter()
    doubtful: dict[str, tuple[int, str]] = {}
    for row in rows:
        for cell in map(str.strip, row.cells):
            marks = re.findall("[.,]", cell)
            if not marks or not re.fullmatch(NUMBER_LIKE, cell):
                continue
            if re.fullmatch(DOUBTFUL_NUMBER, cell):
                doubtful.setdefault(marks[0], (row.line, cell))
            elif marks.count(marks[-1]) == 1:
                proofs[marks[-1]] += 1
    if proofs:
        return proofs.most_common(1)[0][0]
    usual = "," if separator == ";" else "."
    for mark, (line, cell) in doubtful.items():
        if mark != usual:
            raise InputError(
                f"{source}, line {line}: {cell} could be a decimal or thousands. Save the file "
                "with commas between cells, decimal points and no thousands separators."
            )
    return usual
