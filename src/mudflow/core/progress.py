"""How long work reports its progress, whoever is watching."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import TypeVar

from mudflow.core.parallel import map_threads

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Progress = Callable[[str, int, int], None]
"""Called, from any thread, with what is being done, the pieces finished and their total."""


def silent(task: str, done: int, total: int) -> None:
    pass


def map_tracked(
    work: Callable[[Item], Outcome], items: Sequence[Item], task: str, progress: Progress
) -> list[Outcome]:
    """`map_threads`, reporting each finished item."""
    finished = count(1)

    def tracked(item: Item) -> Outcome:
        outcome = work(item)
        progress(task, next(finished), len(items))
        return outcome

    progress(task, 0, len(items))
    return map_threads(tracked, items)
