"""Samples that could not be read or gated, and what to say about them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec

from mudflow.core.errors import InputError
from mudflow.core.text import safe_file_name, unused_name
from mudflow.formats.read import natural_order
from mudflow.study.sheet_rows import with_sheet_rows
from mudflow.study.sources import Source

if TYPE_CHECKING:
    from mudflow.formats.sample_sheet import SampleSheet

_MOST_REASONS_SHOWN = 5


class Failure(msgspec.Struct, frozen=True):
    """A sample that has no result. `info` is its row of the sample sheet."""

    name: str
    reason: str
    path: str | None = None
    info: dict[str, str] = {}

    def order(self) -> Any:
        return natural_order(self.name)


class FailedSamples:
    """Collects the samples that a pooled analysis cannot use, so that the others go on."""

    def __init__(self) -> None:
        self._errors: list[tuple[Source, InputError]] = []

    def add(self, source: Source, error: InputError) -> None:
        # A traceback would keep the sample's events in memory.
        self._errors.append((source, error.with_traceback(None)))

    @contextmanager
    def attempt(self, source: Source) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(source, error)

    def samples_in(
        self, sources: Iterable[Source], sheet: "SampleSheet | None", notes: list[str]
    ) -> list[Source]:
        """The samples in the files that can be read, each with its row of the sheet."""
        parts: list[tuple[Source, InputError | None]] = []
        for source in sources:
            try:
                parts += [(part, None) for part, _ in source.split()]
            except InputError as error:
                parts.append((source, error.with_traceback(None)))
        joined = with_sheet_rows([part for part, _ in parts], sheet, notes)
        outcomes = [(part, problem) for part, (_, problem) in zip(joined, parts, strict=True)]
        self._errors += [(part, problem) for part, problem in outcomes if problem]
        return [part for part, problem in outcomes if not problem]

    def refusal(self) -> InputError:
        """To raise when no sample is left."""
        reasons = dict.fromkeys(explain(*each) for each in self._errors)
        return type(self._errors[0][1])("\n".join(list(reasons)[:_MOST_REASONS_SHOWN]))

    def named(self, used: Sequence[Source]) -> tuple[tuple[str, ...], tuple[Failure, ...]]:
        """The names of the samples that were `used`, and the failures. No two names are alike."""
        taken: set[str] = set()

        def name(source: Source) -> str:
            free = unused_name(safe_file_name(source.name), taken)
            taken.add(free.casefold())
            return free

        return tuple(map(name, used)), tuple(
            Failure(name(source), explain(source, error), source.real_path, dict(source.info))
            for source, error in self._errors
        )


def explain(source: Source, error: Exception) -> str:
    """For the report. Folder names, and what a library quotes, can identify a patient."""
    if isinstance(error, InputError):
        return error.message.replace(str(source.path or source.name), source.file_name)
    if isinstance(error, MemoryError):
        return f"{source.file_name} needs more memory than is free. Try --jobs 1."
    return (
        f"{source.file_name} met a fault in mudflow ({type(error).__name__}). "
        "In Python, model.gate(file) shows where."
    )
