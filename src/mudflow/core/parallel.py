"""Threads over fixed pieces of work, so that results do not depend on how many there are."""

import gc
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

TILE_EVENTS = 16_384
_worker = threading.local()


def thread_count() -> int:
    """`MUDFLOW_THREADS`, or the cores that this process may use. A worker gets its share."""
    if share := getattr(_worker, "share", 0):
        return int(share)
    if (asked := os.environ.get("MUDFLOW_THREADS", "")).isdecimal():
        return max(1, int(asked))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def sweep_seldom() -> None:
    """For mudflow's own processes. Numba makes many lasting objects, and the garbage collector's
    sweeps of them would be a fifth of a short run."""
    gc.set_threshold(50_000)


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Work started from this thread uses `count` threads."""
    before, _worker.share = getattr(_worker, "share", 0), count
    try:
        yield
    finally:
        _worker.share = before


def map_threads(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Apply `work` to each item, keeping their order."""
    pending = list(items)
    threads = min(thread_count(), len(pending))
    if threads <= 1:
        return [work(item) for item in pending]
    share = thread_count() // threads
    pool = ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "share", share))
    try:
        return list(pool.map(work, pending))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Run `work`, which cannot be split, beside the body. With one thread it runs first."""
    if thread_count() == 1:
        work()
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(work)
        yield
        outcome.result()


def tiles(count: int, size: int = TILE_EVENTS) -> list[slice]:
    """Consecutive slices that cover `count` events. There is one even when there are none."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]
