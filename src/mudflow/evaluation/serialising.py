"""Sending a study to workers without its events, which they read from the files themselves."""

import hashlib
import io
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import cloudpickle

from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.formats.read import read_all

_EVENTS_CHECKED = 1_000


def packed(content: object) -> bytes:
    """A pickle. Only samples that came from no file carry their events."""
    file = io.BytesIO()
    _Packer(file).dump(content)
    return file.getvalue()


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, content: object) -> Any:
        if not isinstance(content, Sample) or content.path is None:
            return super().reducer_override(content)
        names = tuple(channel.name for channel in content.channels)
        first = content.read_rows(0, min(_EVENTS_CHECKED, content.event_count))
        rows = _FileRows(content.path.resolve(), names, content.event_count, _digest(first))
        parts = {field.name: getattr(content, field.name) for field in fields(Sample)}
        return Sample, tuple((parts | {"read_rows": rows}).values())


@dataclass(frozen=True)
class _FileRows:
    """A file can hold several samples and a label column, so ours is known by how it begins."""

    path: Path
    channels: tuple[str, ...]
    event_count: int
    beginning: str

    def __call__(self, start: int, stop: int) -> Floats:
        sample, columns = self._opened
        return sample.read_rows(start, stop).take(columns, axis=1)

    @cached_property
    def _opened(self) -> tuple[Sample, list[int]]:
        if not self.path.is_file():
            raise InputError(
                f"A worker cannot see {self.path}. Put the samples in a folder that every worker "
                "has under the same path."
            )
        for sample, _ in read_all(self.path):
            names = [channel.name for channel in sample.channels]
            if sample.event_count == self.event_count and set(self.channels) <= set(names):
                columns = [names.index(name) for name in self.channels]
                first = sample.read_rows(0, min(_EVENTS_CHECKED, self.event_count))
                if _digest(first[:, columns]) == self.beginning:
                    return sample, columns
        raise InputError(
            f"A worker found other events in {self.path} than the study has. Read the study "
            "again, or run without --scheduler."
        )


def _digest(rows: Floats) -> str:
    return hashlib.sha256(rows.astype("<f4").tobytes()).hexdigest()
