"""Samples that could not be read or gated, and what to say about them."""

from typing import Any

import msgspec

from mudflow.core.errors import InputError
from mudflow.formats.read import natural_order
from mudflow.study.sources import Source


class Failure(msgspec.Struct, frozen=True):
    """A sample that has no result. `info` is its row of the sample sheet."""

    name: str
    reason: str
    path: str | None = None
    info: dict[str, str] = {}

    def order(self) -> Any:
        return natural_order(self.name)


def explain(source: Source, error: Exception) -> str:
    """For the report. Folder names, and what a library quotes, can identify a patient."""
    if isinstance(error, InputError):
        return str(error).replace(str(source.path or source.name), source.file_name)
    if isinstance(error, MemoryError):
        return f"{source.file_name} needs more memory than is free. Try --jobs 1."
    return (
        f"{source.file_name} met a fault in mudflow ({type(error).__name__}). "
        "In Python, model.gate(file) shows where."
    )
