"""Axes: a channel, compensated or not, on a scale. Gates and classifiers both work on them."""

from collections.abc import Sequence

import msgspec

from mudflow.core.arrays import Floats
from mudflow.core.sample import Sample, Spillover
from mudflow.preprocess.scales import Linear, Scale


class Ratio(msgspec.Struct, frozen=True):
    """Gating-ML's `a * (channel - b) / (denominator - c)`."""

    denominator: str
    a: float = 1.0
    b: float = 0.0
    c: float = 0.0


class Axis(msgspec.Struct, frozen=True):
    """`detector` carries no compensation prefix, and is matched by `name_key`.

    A compensated axis uses the sample's matrix, unless it names one of its own in `matrix`, as
    only a Gating-ML file with several matrices does.
    """

    detector: str
    compensated: bool = False
    scale: Scale = Linear()
    ratio: Ratio | None = None
    matrix: Spillover | None = None


class Projection:
    """Turns a sample's rows into values on some axes. It never compensates a channel twice."""

    def __init__(self, sample: Sample, axes: Sequence[Axis], spillover: Spillover | None) -> None:
        """Raises `ChannelError` or `CompensationError` if the sample cannot give an axis."""
        raise NotImplementedError

    def unscaled(self, rows: Floats) -> Floats:
        """`(axes, events)`, C-ordered float32, compensated as each axis asks."""
        raise NotImplementedError

    def scaled(self, rows: Floats) -> Floats:
        """The same, on each axis's scale."""
        raise NotImplementedError
