"""Axis scales. Each maps scale values to a display axis that runs from about 0 to 1.

`forward` never decreases, is finite wherever its input is, and leaves NaN as it is.
"""

import math
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from mudflow.core.arrays import Floats
from mudflow.preprocess.curve import FLOAT32_MAX, Curve

LOWEST_FLOOR = -10.0

_LN10 = math.log(10)
_SMALLEST, _LARGEST = 1e-20, 1e20
_MOST_DECADES = 20
_BIEX_CHANNELS = 4096


def _require(valid: bool, scale: msgspec.Struct) -> None:
    if not valid or not all(abs(number) <= _LARGEST for number in msgspec.structs.astuple(scale)):
        raise ValueError(f"{scale!r} is not a valid scale")


class Linear(msgspec.Struct, frozen=True, tag="linear"):
    """The default leaves values as they are."""

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        _require(self.high - self.low >= _SMALLEST, self)

    def forward(self, values: Floats) -> Floats:
        span = self.high - self.low
        if span >= 1:
            return (values - self.low) / span
        with np.errstate(over="ignore"):
            return np.clip((values - self.low) / span, -FLOAT32_MAX, FLOAT32_MAX)

    def inverse(self, scaled: Floats) -> Floats:
        return scaled * (self.high - self.low) + self.low

    def __str__(self) -> str:
        return "unscaled" if self == Linear() else f"linear ({self.low:g} to {self.high:g})"


class Log(msgspec.Struct, frozen=True, tag="log"):
    """`decades` of logarithm that end at `top`. Lower values pile up at the position `floor`."""

    top: float
    decades: float
    floor: float = 0.0

    def __post_init__(self) -> None:
        sized = self.top >= _SMALLEST and 0.01 <= self.decades <= _MOST_DECADES
        _require(sized and LOWEST_FLOOR <= self.floor < 1, self)

    def forward(self, values: Floats) -> Floats:
        lowest = 10.0 ** ((self.floor - 1) * self.decades)
        share = np.maximum(np.asarray(values, np.float64) / self.top, lowest)
        scaled: Floats = np.maximum(np.log(share) / (_LN10 * self.decades) + 1, self.floor)
        return scaled.astype(np.result_type(values, np.float32))

    def inverse(self, scaled: Floats) -> Floats:
        return self.top * 10.0 ** ((scaled - 1) * self.decades)

    def __str__(self) -> str:
        return f"log ({self.top / 10**self.decades:g} to {self.top:g})"


class _Curved(msgspec.Struct, frozen=True):
    """Linear near zero and logarithmic far from it. `forward` gives float32."""

    def curve(self) -> Curve:
        raise NotImplementedError

    def forward(self, values: Floats) -> Floats:
        return _curve_of(self).forward(values)

    def inverse(self, scaled: Floats) -> Floats:
        return _curve_of(self).inverse(scaled)


@lru_cache(maxsize=1024)
def _curve_of(scale: _Curved) -> Curve:
    return scale.curve()


class Arcsinh(_Curved, frozen=True, tag="arcsinh"):
    """`asinh(value / cofactor)`, then mapped so that `low` and `high` of that become 0 and 1."""

    cofactor: float
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        _require(self.cofactor >= _SMALLEST and self.high - self.low >= 1e-6, self)

    @classmethod
    def from_decades(cls, top: float, decades: float, negative_decades: float) -> "Arcsinh":
        """Gating-ML's `fasinh`, from its T, M and A."""
        if not 0.01 <= decades <= _MOST_DECADES:
            raise ValueError(f"an arcsinh scale cannot have {decades:g} decades")
        return cls(top / math.sinh(decades * _LN10), -negative_decades * _LN10, decades * _LN10)

    def curve(self) -> Curve:
        span, half = self.high - self.low, self.cofactor / 2
        return Curve(-self.low / span, half, span, half, span)

    def __str__(self) -> str:
        return f"arcsinh (cofactor {self.cofactor:.4g})"


class _Logicular(_Curved, frozen=True):
    """The fields are Gating-ML's T, W, M and A."""

    top: float = 262144.0
    width: float = 0.5
    decades: float = 4.5
    negative_decades: float = 0.0

    def __post_init__(self) -> None:
        # Wider than Gating-ML's limits on W and A, which FlowJo does not keep to.
        _require(
            self.top >= _SMALLEST
            and 0 <= self.width <= self.decades - 0.01
            and self.decades <= _MOST_DECADES
            and 0.01 <= self.decades + self.negative_decades <= 2 * _MOST_DECADES,
            self,
        )

    def _layout(self) -> tuple[float, float, float]:
        """Where zero lies, the growth rate, and the linear width as a share of the axis."""
        span = self.decades + self.negative_decades
        return (self.negative_decades + self.width) / span, span * _LN10, self.width / span

    def __str__(self) -> str:
        return (
            f"{type(self).__name__.lower()} (T {self.top:g}, W {self.width:.3g}, "
            f"M {self.decades:.3g}, A {self.negative_decades:.3g})"
        )


class Logicle(_Logicular, frozen=True, tag="logicle"):
    """The logicle scale of Parks, Roederer and Moore."""

    def curve(self) -> Curve:
        zero, rate, width = self._layout()
        decay = _logicle_decay(rate, width)
        return Curve(zero, 1.0, rate, (rate / decay) ** 2, decay).through(1, self.top)


class Hyperlog(_Logicular, frozen=True, tag="hyperlog"):
    """Bagwell's hyperlog, as Gating-ML parametrises it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.width >= 1e-6, self)

    def curve(self) -> Curve:
        zero, rate, width = self._layout()
        return Curve(zero, 1.0, rate, slope=math.exp(rate * width) / width).through(1, self.top)


class Biex(_Curved, frozen=True, tag="biex"):
    """FlowJo's biexponential: a logicle-like curve whose zero is moved onto one of 4096 steps."""

    top: float = 262144.0
    width_basis: float = -10.0
    decades: float = 4.418540
    negative_decades: float = 0.0

    def __post_init__(self) -> None:
        _require(
            self.top >= _SMALLEST
            and -1e10 <= self.width_basis <= -1
            and math.log10(-self.width_basis) / 2 + 0.01 <= self.decades <= _MOST_DECADES
            and self.negative_decades <= _MOST_DECADES,
            self,
        )

    def curve(self) -> Curve:
        half_width = math.log10(-self.width_basis) / 2
        below = max(self.negative_decades, 0) + half_width
        span = self.decades - half_width
        zero = min(int(below * _BIEX_CHANNELS / (below + span)) / _BIEX_CHANNELS, 0.5)
        if zero > 0:
            span = below / zero
        rate = span * _LN10
        decay = _logicle_decay(rate, half_width / span)
        # FlowJo divides a step's number by the count of table entries, which is one more.
        shrink = _BIEX_CHANNELS / (_BIEX_CHANNELS + 1)
        rising = self.top * math.exp(rate * (zero * shrink - 1))
        ratio = math.exp((rate + decay) * ((half_width + below) / span - zero * shrink))
        return Curve(zero, rising, rate * shrink, rising * ratio, decay * shrink)

    def __str__(self) -> str:
        return (
            f"biex (width basis {self.width_basis:.4g}, {self.decades:.3g} decades, "
            f"{self.negative_decades:.3g} negative)"
        )


def _logicle_decay(rate: float, width: float) -> float:
    """The root `d` of `2 ln(d / rate) + width * (rate + d)`, by Newton's method on `ln d`."""
    log_share = 0.0
    for _ in range(60):
        growth = width * rate * math.exp(log_share)
        log_share -= (2 * log_share + width * rate + growth) / (2 + growth)
    return rate * math.exp(log_share)


Scale = Linear | Log | Arcsinh | Logicle | Biex | Hyperlog


def kind_of(scale: Scale) -> str:
    """Its name without the settings that are fitted to each channel."""
    return str(scale) if isinstance(scale, Arcsinh) else str(scale).partition(" (")[0]


def in_units(scale: Scale, unit: float) -> Scale:
    """The scale on which `value * unit` lies where `value` does on this one."""
    if isinstance(scale, Linear):
        return Linear(scale.low * unit, scale.high * unit)
    if isinstance(scale, Arcsinh):
        return msgspec.structs.replace(scale, cofactor=scale.cofactor * unit)
    return msgspec.structs.replace(scale, top=scale.top * unit)


def positions(scale: Scale, values: ArrayLike) -> list[float]:
    """A gate's coordinates on a scale, rounded as events are, so that ties fall the right way."""
    with np.errstate(over="ignore"):
        return [float(position) for position in scale.forward(np.array(values, np.float32))]


def has_ends(scale: Scale) -> bool:
    """Whether the gates' file said where the axis starts and stops."""
    return scale != Linear() and not (
        isinstance(scale, Arcsinh) and scale == Arcsinh(scale.cofactor)
    )
