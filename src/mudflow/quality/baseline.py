"""What was usual in the training samples. It holds numbers and the panel's channels, no names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from mudflow.core.arrays import Array, Floats, Integers, Mask
from mudflow.core.sampling import spaced
from mudflow.quality.cell_types import TYPES, CellTypes
from mudflow.quality.gains import UsualHistograms
from mudflow.quality.novelty import to_points
from mudflow.quality.space import BIN_LEVELS, BINS, Signal, to_levels

# The arrays by their stored names, in the order of `Baseline`'s fields.
# `d` counts the signals. Any other letter is a size that only has to agree wherever it occurs.
_SHAPES: dict[str, tuple[str | int, ...]] = {
    "costs": ("d", BINS, TYPES),
    "controls": ("d", BINS, TYPES),
    "widths": ("d",),
    "points": ("e", "d"),
    "log_gains": ("h", "d"),
    "enrichments": ("r",),
    "bright": ("s", "d"),
    "leans": (2, 3, "d", "d"),
    "coefficients": ("m", "d", "d"),
    "doubt": ("o", "p"),
    "counts": ("n", "p"),
}
# A type needs this many control cells in training for its median to mean anything.
_FEWEST_CONTROLS = 30
# In levels. A stain whose dimmest type lies this far above the others' has no negative cells.
_ABOVE_NEGATIVE = 2
_ADDED_EVENTS = 1_000


@dataclass(frozen=True)
class Baseline:
    """The arrays that the checks hold a new sample against.

    Attributes
    ----------
    costs, controls, widths : those of `CellTypes`, on the training events.
    points : some training events, as `novelty.to_points` gives them.
    log_gains, enrichments : how each sample looked beside the others. None, if it was alone.
    bright : the level of each sample's brightest hundredth.
    leans : the lowest and the highest `spillover.leans`.
    coefficients : the lowest and highest of the matrices applied, if any was.
    doubt : each sample's share of doubtful events: in all, then in each population.
    counts : each sample's events: in all, then in each population, or -1 if it was not gated.
    """

    signals: tuple[Signal, ...]
    costs: Floats
    controls: Floats
    widths: Floats
    points: Integers
    log_gains: Floats
    enrichments: Floats
    bright: Floats
    leans: Floats
    coefficients: Floats
    doubt: Floats
    counts: Integers

    @cached_property
    def cell_types(self) -> CellTypes:
        return CellTypes(self.costs)

    @cached_property
    def histograms(self) -> UsualHistograms:
        return UsualHistograms(self.signals, self.controls)

    @cached_property
    def known_points(self) -> Floats:
        return self.points.astype(np.float32)

    @cached_property
    def gated(self) -> Mask:
        return np.array([signal.gated for signal in self.signals])

    @cached_property
    def stained(self) -> Mask:
        return np.array([signal.stained for signal in self.signals])

    @cached_property
    def free(self) -> Mask:
        return np.array([signal.free for signal in self.signals])

    @cached_property
    def stain_ranges(self) -> Floats:
        """`(2, signals)`: the levels of negative and of positive cells.

        A stain that every type carries, such as CD45, takes its negative from the other stains.
        """
        sizes = self.histograms.sizes
        medians = BIN_LEVELS[(self.histograms.below[:, 1:] >= 0.5).argmax(axis=1)]
        seen = sizes >= np.minimum(_FEWEST_CONTROLS, sizes.max(axis=1, keepdims=True))
        low, high = (
            medians.min(1, where=seen, initial=np.inf),
            medians.max(1, where=seen, initial=0),
        )
        usual_low = np.median(low[self.stained])
        low = np.where(low > usual_low + _ABOVE_NEGATIVE, usual_low, low)
        return np.array([np.maximum(low, 0), high])

    def knowing(self, values: Floats) -> Self:
        """The baseline to which these cells, `(signals, events)`, are no longer strange."""
        more = to_points(to_levels(self.signals, spaced(values.T, _ADDED_EVENTS).T), self.widths)
        return replace(self, points=np.vstack([self.points, more.astype(np.int8)]))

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
        return {"signals": signals, **{name: getattr(self, name) for name in _SHAPES}}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], population_count: int) -> Self:
        signals = msgspec.json.decode(arrays["signals"].tobytes(), type=tuple[Signal, ...])
        sizes: dict[str | int, int] = {"d": len(signals), "p": 1 + population_count}
        for name, shape in _SHAPES.items():
            for size, found in zip(shape, arrays[name].shape, strict=True):
                if found != (size if isinstance(size, int) else sizes.setdefault(size, found)):
                    raise ValueError(f"the baseline's {name} do not fit the model")
        return cls(signals, *(arrays[name] for name in _SHAPES))
