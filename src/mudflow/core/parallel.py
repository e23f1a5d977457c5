"""Threads over fixed pieces of work, so that results do not depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

TILE_EVENTS = 16_384
_WORKER_NAME = "mudflow-worker"


def thread_count() -> int:
    """`MUDFLOW_THREADS`, or the cores that this process may use."""
    if (asked := os.environ.get("MUDFLOW_THREADS", "")).isdecimal():
        return max(1, int(asked))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_threads(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Apply `work` to each item, keeping their order. A nested call stays on its own thread."""
    pending = list(items)
    threads = min(thread_count(), len(pending))
    if threads <= 1 or threading.current_thread().name.startswith(_WORKER_NAME):
        return [work(item) for item in pending]
    pool = ThreadPoolExecutor(threads, _WORKER_NAME)
    try:
        return list(pool.map(work, pending))
    finally:
        pool.shutdown(cancel_futures=True)


def tiles(count: int, size: int = TILE_EVENTS) -> list[slice]:
    """Consecutive slices that cover `count` events. There is one even when there are none."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]
