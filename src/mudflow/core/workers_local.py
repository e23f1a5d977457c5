"""Worker processes on this computer.

loky starts them: unlike the standard library's, they do not run the user's script again.
"""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from mudflow.core.parallel import sweep_seldom, thread_count
from mudflow.core.workers import Item, Outcome, Shared, Workers, give_up

_QUEUED_PER_JOB = 2
_worker: dict[str, Any] = {}


class Processes(Workers):
    """The processes share this one's threads between them."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs

    def run(
        self,
        function: Callable[[Shared, Item], Outcome],
        shared: Shared,
        items: Iterable[Item],
        if_fatal: Callable[[Item], Outcome] = give_up,
    ) -> Iterator[tuple[Item, Outcome]]:
        waiting = deque(items)
        while waiting:
            suspects = yield from _until_broken(function, shared, waiting, self.jobs)
            # Any of these may have killed the pool, or only all together. Each gets a run alone.
            for item in suspects:
                if (yield from _until_broken(function, shared, deque([item]), 1)):
                    yield item, if_fatal(item)


def _until_broken(
    function: Callable[[Shared, Item], Outcome], shared: Shared, waiting: deque[Item], jobs: int
) -> Generator[tuple[Item, Outcome], None, list[Item]]:
    """Take items from `waiting`. If a worker dies, stop and return those that were under way."""
    jobs = min(jobs, len(waiting))
    threads = {"MUDFLOW_THREADS": str(max(1, thread_count() // jobs)), "OPENBLAS_NUM_THREADS": "1"}
    pool = ProcessPoolExecutor(
        jobs, initializer=_start, initargs=(function, shared, os.getpid()), env=threads
    )
    running: dict[Future[Outcome], Item] = {}
    try:
        with suppress(BrokenProcessPool):
            while waiting or running:
                while waiting and len(running) < jobs * _QUEUED_PER_JOB:
                    future = pool.submit(_call, waiting[0])
                    running[future] = waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    outcome = future.result()
                    yield running.pop(future), outcome
    finally:
        pool.shutdown(kill_workers=bool(running))
    return list(running.values())


@contextmanager
def spare_process() -> Iterator[Executor]:
    """One more process, which takes what it is given in order. It is stopped on leaving."""
    pool = ProcessPoolExecutor(1, initializer=_start, initargs=(None, None, os.getpid()))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _start(function: Callable[[Any, Any], Any] | None, shared: Any, parent: int) -> None:
    _worker.update(function=function, shared=shared)
    # Ctrl-C reaches every process. The parent answers it, and stops the others.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    sweep_seldom()
    from mudflow.core.compiled import start_without_blas

    start_without_blas()
    gc.freeze()


def _exit_with(parent: int) -> None:
    """A parent that was killed cannot stop its workers."""
    if os.name == "nt" and (started_by := multiprocessing.parent_process()):
        started_by.join()  # Windows keeps giving a dead parent's number
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)


def _call(item: Any) -> Any:
    return _worker["function"](_worker["shared"], item)
