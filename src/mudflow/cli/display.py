"""Printing a line, and showing on a terminal that work is under way."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO, TypeVar

from mudflow.core.errors import FileInUseError
from mudflow.core.progress import Progress, silent

_CONTROL_CHARACTERS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")
_COMPILING_ONCE = "Compiling for this computer. This is needed only once."
_COMPILING_ALWAYS = (
    "Compiling. To keep the result, set NUMBA_CACHE_DIR to a folder that you can write to."
)
_compiling_unsaid = threading.Lock()

Saved = TypeVar("Saved")


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print a line. Names from files cannot send the terminal commands."""
    print(text.translate(_CONTROL_CHARACTERS), file=stream)


def number(value: object, spec: str = ",") -> str:
    return "-" if value is None else format(value, spec)


@contextmanager
def working() -> Iterator[Progress]:
    """Progress bars on a terminal, and a word on the first run's wait for Numba."""
    from numba.core import event

    from mudflow.core.compiled import is_kept, start_without_blas

    start_without_blas()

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
