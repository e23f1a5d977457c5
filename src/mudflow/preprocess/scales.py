"""Axis scales. Each maps scale values to a display axis that runs from about 0 to 1."""

import msgspec
import numpy as np

from mudflow.core.arrays import Floats


class Linear(msgspec.Struct, frozen=True, tag="linear"):
    """The default leaves values as they are."""

    low: float = 0.0
    high: float = 1.0

    def forward(self, values: Floats) -> Floats:
        return (values - self.low) / (self.high - self.low)

    def inverse(self, scaled: Floats) -> Floats:
        return scaled * (self.high - self.low) + self.low


class Arcsinh(msgspec.Struct, frozen=True, tag="arcsinh"):
    """`asinh(value / cofactor)`, then mapped so that `low` and `high` of that become 0 and 1."""

    cofactor: float
    low: float = 0.0
    high: float = 1.0

    def forward(self, values: Floats) -> Floats:
        return (np.arcsinh(values / self.cofactor) - self.low) / (self.high - self.low)

    def inverse(self, scaled: Floats) -> Floats:
        return np.sinh(scaled * (self.high - self.low) + self.low) * self.cofactor


Scale = Linear | Arcsinh
