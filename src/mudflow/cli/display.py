"""What commands print: tables and notes on standard output, progress on a terminal only."""

import shutil
import sys
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from mudflow.core.errors import FileInUseError
from mudflow.core.progress import Progress, silent
from mudflow.core.tree import PopulationPath

if TYPE_CHECKING:
    from mudflow.core.channels import Channel
    from mudflow.preprocess.axes import Axis

_CONTROL_CHARACTERS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")
_COMPILING_ONCE = "Compiling for this computer. This is needed only once."
_COMPILING_ALWAYS = (
    "Compiling. To keep the result, set NUMBA_CACHE_DIR to a folder that you can write to."
)
_compiling_unsaid = threading.Lock()

Saved = TypeVar("Saved")


def say(text: str = "") -> None:
    """Print a line. Names from files cannot send the terminal commands."""
    print(text.translate(_CONTROL_CHARACTERS))


def show_notes(notes: Iterable[str]) -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    for note in notes:
        wrap = sys.stdout.isatty() and "\n" not in note
        say(textwrap.fill(f"- {note}", width, subsequent_indent="  ") if wrap else f"- {note}")


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the others, being numbers, right."""
    table = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in [header, ["-" * width for width in widths], *table[1:]]:
        cells = (
            cell.ljust(width) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        say("  ".join(cells).rstrip())


def show_channels(channels: "Sequence[Channel]", axes: "Iterable[Axis]") -> None:
    """The channels that a command worked on, by their kind of scale, and those it set aside."""
    from mudflow.preprocess.scales import kind_of

    titles = {channel.detector: channel.title for channel in channels}
    lines: dict[str, dict[str, None]] = {}
    for axis in axes:
        lines.setdefault(kind_of(axis.scale), {})[titles[axis.detector]] = None
    say("Channels and scales")
    show_notes(f"{label}: {', '.join(names)}" for label, names in lines.items())
    show_notes(set_aside(channels))
    say()


def set_aside(channels: "Sequence[Channel]") -> Iterator[str]:
    from mudflow.core.channels import Use

    for label, use in (("state markers", Use.STATE), ("ignored", Use.IGNORE)):
        if names := [channel.title for channel in channels if channel.use == use]:
            yield f"{label}: {', '.join(names)}"


def indented(path: PopulationPath) -> str:
    return "  " * (len(path) - 1) + path[-1]


def number(value: object, spec: str = ",") -> str:
    return "-" if value is None else format(value, spec)


@contextmanager
def working() -> Iterator[Progress]:
    """Progress bars on a terminal, and a word on the first run's wait for Numba."""
    from numba.core import event

    from mudflow.core.compiled import is_kept

    class FirstCompilation(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if _compiling_unsaid.acquire(blocking=False):
                kept = is_kept(started.data["dispatcher"])
                print(_COMPILING_ONCE if kept else _COMPILING_ALWAYS, file=sys.stderr)

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", FirstCompilation()):
        if sys.stderr.isatty():
            yield from _bars()
        else:
            yield silent


def saving(save: Callable[[], Saved]) -> Saved:
    """Write what took long to work out. Someone at the keyboard may close a file and go on."""
    while True:
        try:
            with working() as progress:
                progress("Writing the results", 0, 1)
                return save()
        except FileInUseError as error:
            if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            print(f"{error.message} Then press Enter.", file=sys.stderr)
            if not sys.stdin.readline():
                raise


def _bars() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        tasks: dict[str, Any] = {}

        def report(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            # One long piece has nothing to count, so its bar pulses.
            bars.update(tasks[task], completed=done, total=total if total > 1 or done else None)

        yield report
