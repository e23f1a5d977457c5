"""The curve behind every scale that is linear near zero and logarithmic far from it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.compiled import kernel, kernel_floats

FLOAT32_MAX = float(np.finfo(np.float32).max)

# The leading bits of a float32 are a cheap logarithm, so they index a table with 256 knots per
# octave. Interpolating in it is good to about two ten-millionths of an axis.
_FRACTION_BITS = 15
_BITS_OF_ONE = 0x3F800000
_BITS_OF_LAST_KNOT = 0x7F000000
_LAST_KNOT = 2.0**127


class Curve(NamedTuple):
    """Odd about the axis position `zero`. At a distance `d` above it, the value is

    `rising * expm1(rate * d) - falling * expm1(-decay * d) + slope * d`.
    """

    zero: float
    rising: float
    rate: float
    falling: float = 0.0
    decay: float = 0.0
    slope: float = 0.0

    def value(self, distance: Floats) -> Floats:
        value: Floats = self.rising * np.expm1(self.rate * distance) + self.slope * distance
        value -= self.falling * np.expm1(-self.decay * distance)
        return value

    def gradient(self, distance: Floats) -> Floats:
        gradient: Floats = self.rising * self.rate * np.exp(self.rate * distance) + self.slope
        gradient += self.falling * self.decay * np.exp(-self.decay * distance)
        return gradient

    @property
    def knee(self) -> float:
        """A value up to which the curve is nearly straight."""
        return self.rising + (self.falling * self.decay + self.slope) / self.rate

    def through(self, position: float, value: float) -> "Curve":
        """The same shape, stretched to reach `value` at `position`."""
        gain = value / float(self.value(np.array(position - self.zero)))
        return self._replace(
            rising=self.rising * gain, falling=self.falling * gain, slope=self.slope * gain
        )

    def forward(self, values: Floats) -> Floats:
        flat = kernel_floats(values).reshape(-1)
        scaled = np.empty_like(flat)
        _interpolate(flat, _table(self), 1 / self.knee, float(self.zero), scaled)
        return scaled.reshape(np.shape(values))

    def inverse(self, scaled: Floats) -> Floats:
        distance = np.asarray(scaled, np.float64) - self.zero
        with np.errstate(over="ignore"):
            size = np.minimum(self.value(np.abs(distance)), FLOAT32_MAX)
        values: Floats = np.copysign(size, distance)
        return values.astype(np.result_type(scaled, np.float32))


@lru_cache(maxsize=256)
def _table(curve: Curve) -> Floats:
    """The distance from zero at which `1 + value / knee` reaches each knot."""
    step = 1 << _FRACTION_BITS
    bits = np.arange(_BITS_OF_ONE, _BITS_OF_LAST_KNOT + 2 * step, step, dtype=np.int32)
    values = (bits.view(np.float32).astype(np.float64) - 1) * curve.knee
    grid = np.linspace(0, np.log1p(values[-1] / curve.rising) / curve.rate, 4096)
    heights = np.log(curve.value(grid) + curve.knee)
    distances: Floats = np.interp(np.log(values + curve.knee), heights, grid)
    distances -= (curve.value(distances) - values) / curve.gradient(distances)  # Newton's step
    return distances


@kernel
def _interpolate(values: Floats, table: Floats, gain: float, zero: float, out: Floats) -> None:
    for i in range(len(values)):
        value = values[i]
        size = abs(value) * gain + 1.0
        bits = np.float32(size if size < _LAST_KNOT else _LAST_KNOT).view(np.int32) - _BITS_OF_ONE
        knot = np.uint64(bits >> _FRACTION_BITS)
        fraction = (bits & ((1 << _FRACTION_BITS) - 1)) * (1.0 / (1 << _FRACTION_BITS))
        distance = table[knot] + (table[knot + np.uint64(1)] - table[knot]) * fraction
        out[i] = zero + np.copysign(distance, value) if value == value else value
