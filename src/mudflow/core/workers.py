"""Running one function on many items: here, in worker processes, or on a Dask cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from mudflow.core.errors import InputError, WorkerError

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def give_up(item: object) -> NoReturn:
    raise WorkerError(
        "A worker stopped each time that it was given one piece of this work, most likely for "
        "lack of memory. Give the workers more, or use fewer of them."
    )


class Workers(ABC):
    @abstractmethod
    def run(
        self,
        function: Callable[[Shared, Item], Outcome],
        shared: Shared,
        items: Iterable[Item],
        if_fatal: Callable[[Item], Outcome] = give_up,
    ) -> Iterator[tuple[Item, Outcome]]:
        """Each item with `function(shared, item)`, as they finish. Its exceptions are raised here.

        `shared` is sent to each worker once. An item whose worker dies is tried again, so
        `function` may run more than once. `if_fatal` gives the outcome of one that keeps killing
        its worker.
        """


class ThisProcess(Workers):
    def run(
        self,
        function: Callable[[Shared, Item], Outcome],
        shared: Shared,
        items: Iterable[Item],
        if_fatal: Callable[[Item], Outcome] = give_up,
    ) -> Iterator[tuple[Item, Outcome]]:
        return ((item, function(shared, item)) for item in items)


def check_jobs(jobs: int | None, scheduler: str | None) -> None:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    if jobs not in (None, 1) and scheduler:
        raise InputError("A cluster decides how many samples run at once. Leave out --jobs.")


@contextmanager
def open_workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[Workers]:
    check_jobs(jobs, scheduler)
    if scheduler:
        from mudflow.core.workers_dask import connect

        with connect(scheduler) as cluster:
            yield cluster
    elif jobs > 1:
        from mudflow.core.workers_local import Processes

        yield Processes(jobs)
    else:
        yield ThisProcess()
