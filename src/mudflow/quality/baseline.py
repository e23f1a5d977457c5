"""What was usual in the training samples. It holds numbers and the panel's channels, no names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from mudflow.core.arrays import Array, Floats, Integers
from mudflow.quality.histograms import CLUSTERS, ReferenceHistograms
from mudflow.quality.space import BINS, Signal

# The arrays by their stored names, in the order of `Baseline`'s fields.
# `d` counts the signals. Any other letter is a size that only has to agree wherever it occurs.
_SHAPES: dict[str, tuple[str | int, ...]] = {
    "costs": ("d", BINS, CLUSTERS),
    "histograms": ("d", CLUSTERS, BINS),
    "points": ("e", "d"),
    "log_gains": ("h", "d"),
    "overlaps": ("h", "d"),
    "novelty": ("h",),
    "quantiles": ("s", "d", 4),
    "leans": (2, 2, "d", "d"),
    "coefficients": ("m", "d", "d"),
    "doubt": ("s", "p"),
    "counts": ("n", "p"),
}


@dataclass(frozen=True)
class Baseline:
    """The arrays that the checks hold a new sample against.

    Attributes
    ----------
    costs, histograms : `ReferenceHistograms.costs`, and the training events' counts.
    points : some training events, as `neighbourhoods.to_points` gives them.
    log_gains, overlaps, novelty : how each sample looked beside the others. None, if it was alone.
    quantiles : each sample's levels before compensation.
    leans : the lowest and the highest `spillover.leans`.
    coefficients : the lowest and highest of the matrices applied, if any was.
    doubt : each sample's share of doubtful events: in all, then in each population.
    counts : each sample's events: in all, then in each population, or -1 if it was not gated.
    """

    signals: tuple[Signal, ...]
    costs: Floats
    histograms: Floats
    points: Integers
    log_gains: Floats
    overlaps: Floats
    novelty: Floats
    quantiles: Floats
    leans: Floats
    coefficients: Floats
    doubt: Floats
    counts: Integers

    @cached_property
    def reference_histograms(self) -> ReferenceHistograms:
        return ReferenceHistograms(self.costs)

    def only(self, places: Integers) -> Self:
        """The baseline for a sample that has just these of the signals."""
        if len(places) == len(self.signals):
            return self
        arrays = self.to_arrays()
        for name, shape in _SHAPES.items():
            for axis in (axis for axis, size in enumerate(shape) if size == "d"):
                arrays[name] = arrays[name].take(places, axis)
        return type(self)(tuple(self.signals[at] for at in places), *(arrays[n] for n in _SHAPES))

    def to_arrays(self) -> dict[str, Array]:
        signals = np.frombuffer(msgspec.json.encode(self.signals), np.uint8)
        return {
            "signals": signals,
            "costs": self.costs,
            "histograms": self.histograms,
            "points": self.points,
            "log_gains": self.log_gains,
            "overlaps": self.overlaps,
            "novelty": self.novelty,
            "quantiles": self.quantiles,
            "leans": self.leans,
            "coefficients": self.coefficients,
            "doubt": self.doubt,
            "counts": self.counts,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], population_count: int) -> Self:
        signals = msgspec.json.decode(arrays["signals"].tobytes(), type=tuple[Signal, ...])
        sizes: dict[str | int, int] = {"d": len(signals), "p": 1 + population_count}
        for name, shape in _SHAPES.items():
            for size, found in zip(shape, arrays[name].shape, strict=True):
                if found != (size if isinstance(size, int) else sizes.setdefault(size, found)):
                    raise ValueError(f"the baseline's {name} do not fit the model")
        return cls(signals, *(arrays[name] for name in _SHAPES))
