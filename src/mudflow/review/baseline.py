"""What was usual in the training samples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from mudflow.core.arrays import Array, Integers


@dataclass(frozen=True)
class Baseline:
    """`counts` is `(samples, 1 + populations)`: all events, then each population's, or -1."""

    counts: Integers

    def to_arrays(self) -> dict[str, Array]:
        return dict(vars(self))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["counts"])
