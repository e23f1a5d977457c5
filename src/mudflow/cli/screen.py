"""A command's output, cut down until it fits one screen. Its files hold what is left out."""

import re
import shutil
import sys
import textwrap
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from mudflow.cli.display import say
from mudflow.core.short_names import shortened
from mudflow.core.text import counted, listed
from mudflow.core.tree import PopulationPath, PopulationTree

# A terminal that fills a small laptop's screen. A taller window is shown more.
LINES, COLUMNS = 40, 100
# Fewer than these would say too little, so the screen is overrun first.
_FEWEST_ROWS, _FEWEST_NOTES = 5, 5
_MOST_FAILURES = 3


@dataclass
class _Part:
    """`lines(n)` shows the n items that matter most, and says that there are others."""

    lines: Callable[[int], list[str]]
    shown: int = 0
    fewest: int = 0


class Screen:
    """Collects a command's output. With `whole`, none of it is left out."""

    def __init__(self, *, whole: bool = False, lines: int | None = None) -> None:
        size = shutil.get_terminal_size() if sys.stdout.isatty() else None
        self.whole = whole
        self.columns = min(size.columns, COLUMNS) if size else COLUMNS
        self._lines = lines or max(LINES, size.lines - 2 if size else 0)
        self._wrapper = textwrap.TextWrapper(
            self.columns, break_long_words=False, break_on_hyphens=False
        )
        self._parts: list[_Part] = []
        self._failures: list[str] = []

    def say(self, *lines: str) -> None:
        self._parts.append(_Part(lambda _: list(lines) or [""]))

    def some(self, lines: Callable[[int], list[str]], count: int, fewest: int = 1) -> None:
        """A part with `count` items, of which `lines(n)` shows n."""
        self._parts.append(_Part(lines, count, fewest))

    def notes(self, notes: Iterable[str], rest: str = "", files: Collection[str] = ()) -> None:
        """`rest` says where those that do not fit are. Without it, all are shown."""
        every = list(dict.fromkeys(notes)) if self.whole else merged(notes, files)

        def lines(count: int) -> list[str]:
            more = [f"And {counted(len(every) - count, 'more note')}. {rest}"] * (
                count < len(every)
            )
            return [f"- {note}" for note in (*every[:count], *more)]

        self.some(lines, len(every), _FEWEST_NOTES if rest else len(every))

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[str]], rest: str, text_columns: int = 1
    ) -> None:
        """The first rows. `rest` says where the others are."""
        every = list(rows)

        def lines(count: int) -> list[str]:
            more = [f"And {len(every) - count:,} more. {rest}"] * (count < len(every))
            return table_lines(header, every[:count], text_columns) + more

        self.some(lines, len(every), _FEWEST_ROWS)

    def tree(
        self,
        header: Sequence[str],
        rows: Mapping[PopulationPath, Sequence[str]],
        rest: str,
        rank: Callable[[PopulationPath], float] = len,
    ) -> None:
        """A row per population: those of lowest `rank` first, with their parents."""
        ranked = sorted(rows, key=rank)

        def lines(count: int) -> list[str]:
            kept = PopulationTree(ranked[:count])
            shown = [[self._indented(path), *cells] for path, cells in rows.items() if path in kept]
            more = f"And {counted(len(rows) - len(shown), 'more population')}. {rest}"
            return table_lines(["population", *header], shown) + [more] * (len(shown) < len(rows))

        self.some(lines, len(rows), _FEWEST_ROWS)

    def lists(self, names: Mapping[str, Sequence[str]]) -> None:
        self.some(partial(list_lines, names), max(map(len, names.values()), default=0), 3)

    def failures(self, label: str, reasons: Iterable[str], rest: str) -> None:
        """They go to standard error, last."""
        every = list(reasons)
        most = len(every) if self.whole else _MOST_FAILURES
        self._failures = [f"{label}: {reason}" for reason in every[:most]]
        if others := every[most:]:
            self._failures.append(f"{label}: {len(others):,} more. {rest}")

    def show(self) -> None:
        if not self.whole:
            self._fit()
        for part in self._parts:
            for line in part.lines(part.shown):
                say("\n".join(self._wrapped(line)) if sys.stdout.isatty() else line)
        sys.stdout.flush()
        for line in self._failures:
            say(line, sys.stderr)

    def _fit(self) -> None:
        """The tallest part that can still give way loses an item, until all fit."""
        for part in self._parts:
            part.shown = self._most_alone(part)
        heights = [self._height(part.lines(part.shown)) for part in self._parts]
        while sum(heights) + self._height(self._failures) > self._lines:
            able = [at for at, part in enumerate(self._parts) if part.shown > part.fewest]
            if not able:
                return
            part = self._parts[tallest := max(able, key=heights.__getitem__)]
            part.shown -= 1
            heights[tallest] = self._height(part.lines(part.shown))

    def _most_alone(self, part: _Part) -> int:
        """What would fit with nothing else, so that a cohort's thousands are not tried in turn."""
        counts = range(min(part.fewest, part.shown), part.shown + 1)
        fitting = bisect(counts, self._lines, key=lambda count: self._height(part.lines(count)))
        return counts[max(fitting - 1, 0)]

    def _height(self, lines: Iterable[str]) -> int:
        return sum(len(self._wrapped(line)) for line in lines)

    def _wrapped(self, text: str) -> list[str]:
        """Paths stay in one piece, so that they can be copied."""
        wrapper, wrapped = self._wrapper, []
        for line in text.split("\n"):
            wrapper.subsequent_indent = " " * (len(line) - len(line.lstrip("- ")))
            wrapped += [line] if len(line) <= self.columns else wrapper.wrap(line)
        return wrapped

    def _indented(self, path: PopulationPath) -> str:
        return "  " * (len(path) - 1) + (path[-1] if self.whole else shortened(path[-1]))


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1
) -> list[str]:
    """The first `text_columns` are aligned left, and the others, being numbers, right."""
    table = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in [header, ["-" * width for width in widths], *table[1:]]
    ]


def list_lines(names: Mapping[str, Sequence[str]], most: int) -> list[str]:
    return [f"- {label}: {listed(own, most)}" for label, own in names.items() if own]


def merged(notes: Iterable[str], files: Collection[str]) -> list[str]:
    """Notes that differ only in the file that they begin with become one."""
    subjects: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        starts = (note[: gap.start()] for gap in re.finditer(":? ", note))
        file = next((start for start in starts if start in files), "")
        subjects.setdefault(note.removeprefix(file), []).append(file)
    return [
        ("Each of " if own[1:] and rest[0] != ":" else "") + listed(own, 3) + rest
        for rest, own in subjects.items()
    ]
