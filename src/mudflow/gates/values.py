"""A sample's unscaled values on the axes that gates use, each worked out once."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats, Mask
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample, Spillover
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.scales import Linear


class AxisValues:
    def __init__(self, sample: Sample, spillover: Spillover | None) -> None:
        self._sample, self._spillover = sample, spillover
        self._rows: dict[Axis, Floats] = {}

    def load(self, axes: Sequence[Axis]) -> list[Floats]:
        """Reads the sample once for all that are new."""
        plain = [replace(axis, scale=Linear()) for axis in axes]
        if new := [axis for axis in dict.fromkeys(plain) if axis not in self._rows]:
            sample, projection = self._sample, Projection(self._sample, new, self._spillover)
            rows = np.empty((len(new), sample.event_count), np.float32)
            for tile in tiles(sample.event_count):
                rows[:, tile] = projection.read(tile, scaled=False)
            self._rows.update(zip(new, rows, strict=True))
        return [self._rows[axis] for axis in plain]

    def unscaled(self, axes: Sequence[Axis], events: Mask | None = None) -> Floats:
        """`(axes, events)`."""
        return np.array([row if events is None else row[events] for row in self.load(axes)])

    def scaled(self, axes: Sequence[Axis]) -> Floats:
        rows = zip(axes, self.load(axes), strict=True)
        return np.array([axis.scale.forward(row) for axis, row in rows], np.float32)
