"""The events that discovery works on, and a space in which their distances mean something."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import Channel
from mudflow.core.sampling import spaced

NOISE_KEPT = 0.4
_RANGE_EVENTS = 50_000


@dataclass(frozen=True)
class Events:
    """Classified events, sample by sample.

    `classes` is 0 outside every population, and otherwise 1 plus a place in the tree. `weights`
    are how many events each stands for. Training events may lack the last few channels, which
    are the markers added since.
    """

    values: Floats
    classes: Integers
    samples: Integers
    weights: Floats

    def __len__(self) -> int:
        return len(self.values)

    def count(self, rows: Integers | Mask | slice = slice(None)) -> float:
        """How many events these rows stand for."""
        return float(self.weights[rows].sum(dtype=float))

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=values)


@dataclass(frozen=True)
class Space:
    """Scaled values, changed so that a typical stain spans 1.

    Compensation spreads unstained cells to both sides of zero, and a scale may show that spread
    as two peaks. So it is shrunk: everything under `noise`, as far above zero as the channel's
    negative values reach below it.
    """

    noise: Floats
    spans: Floats

    @classmethod
    def of(cls, values: Floats, channels: Sequence[Channel], zeros: Floats) -> Self:
        """`zeros` are where each channel's scale puts an unscaled 0."""
        stained = np.array([channel.stained for channel in channels])
        lowest, low, high = np.quantile(spaced(values, _RANGE_EVENTS), [0.001, 0.01, 0.999], axis=0)
        noise = np.where(stained, np.maximum(zeros, 2 * zeros - low), lowest)
        shrunk = cls(noise, np.ones(len(noise)))
        spans = shrunk.place(high) - shrunk.place(lowest)
        typical = np.median(spans[stained & (spans > 0)]) if spans[stained].any() else 1.0
        # Stains on one scale keep their proportions, so that a blank channel stays unimportant.
        shared = np.clip(typical, spans / 1.5, np.where(spans > 0, spans * 4, np.inf))
        spans = np.where(stained | (spans == 0), shared, spans)
        return cls(noise.astype(np.float32), spans.astype(np.float32))

    def place(self, values: Floats) -> Floats:
        noise, spans = self.noise[: values.shape[-1]], self.spans[: values.shape[-1]]
        above = values - noise
        return np.asarray(np.maximum(above, above * np.float32(NOISE_KEPT)) / spans)
