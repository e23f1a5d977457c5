"""The child process: it reads a task, runs it, and reports in lines of JSON."""

import errno
import gc
import os
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numba.core import event

from mudflow.app.root import Root
from mudflow.app.tasks import AnyTask
from mudflow.core.compiled import start_without_blas
from mudflow.core.errors import MudflowError
from mudflow.core.parallel import sweep_seldom
from mudflow.formats.read import EVENT_SUFFIXES, WORKSPACE_SUFFIX
from mudflow.gates.shapes import Polygon

_NICENESS = 5
_INPUTS = (*EVENT_SUFFIXES, WORKSPACE_SUFFIX, ".xlsx", ".xlsm", ".xls")


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)  # so that the page stays quick while every core is busy
    sweep_seldom()
    start_without_blas()
    # Whatever a library prints goes to the terminal, and not among the reports.
    reports, lock = os.dup(1), threading.Lock()
    os.dup2(2, 1)

    def send(**report: object) -> None:
        # If the server has been killed, finishing is what leaves the outputs whole.
        with lock, suppress(OSError), open(reports, "wb", closefd=False) as pipe:
            pipe.write(msgspec.json.encode(report) + b"\n")

    class Compiling(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            send(compiling=True)

        def on_end(self, _: object) -> None:
            pass

    # It is started while the user is still filling in a form, so Numba can get ready meanwhile.
    Polygon(((0, 0), (1, 0), (0, 1))).contains(np.zeros((2, 2), np.float32))
    if not (asked := sys.stdin.buffer.read()):
        return
    event.register("numba:compile", Compiling())
    root = Root(sys.argv[1])
    sys.addaudithook(partial(_refuse_events_outside, root))
    task: AnyTask = msgspec.json.decode(asked, type=AnyTask)
    try:
        ending = task.run(root, lambda step, done, total: send(step=step, done=done, total=total))
        notes, failures = (list(dict.fromkeys(map(root.for_page, texts))) for texts in ending)
        send(notes=notes, failures=failures)
    except MudflowError as error:
        send(error=error.message)
    gc.freeze()


def _refuse_events_outside(root: Root, action: str, arguments: tuple[Any, ...]) -> None:
    """A run opens the files that its folder remembers, and an export a workspace's others."""
    if action == "open" and not isinstance(arguments[0], int):
        path = os.fsdecode(arguments[0])
        if path.lower().endswith(_INPUTS) and not root.holds(Path(path).absolute()):
            raise PermissionError(errno.EACCES, "it lies outside the app's folder", path)


if __name__ == "__main__":
    main()
