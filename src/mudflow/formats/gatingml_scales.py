"""The nearest scale that Gating-ML 2.0 allows, and its element."""

import math

import numpy as np

from mudflow.preprocess.scales import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle, Scale

_LN10 = math.log(10)
# So far below an axis's lowest value, a cofactor leaves arcsinh a logarithm to seven digits.
_COFACTOR_DECADES = 3.5
_MOST_DECADES = 20


def standard_scale(scale: Scale) -> Scale:
    """The scale itself if it is within the standard's limits, or else one that bends alike."""
    match scale:
        case Linear():
            return scale if 0 <= -scale.low <= scale.high else Linear()
        case Log():
            # Gating-ML's logarithm has no place for zero and below, which most files hold.
            decades = min(scale.decades + _COFACTOR_DECADES, _MOST_DECADES)
            return Arcsinh.from_decades(scale.top, decades, 0)
        case Arcsinh():
            low = min(scale.low, 0.0)
            return Arcsinh(scale.cofactor, low, max(scale.high, -low))
        case Logicle() | Hyperlog() if (
            2 * scale.width <= scale.decades
            and -scale.width <= scale.negative_decades <= scale.decades - 2 * scale.width
        ):
            return scale
        case _:
            return _logicle_like(scale)


def _logicle_like(scale: Biex | Logicle | Hyperlog) -> Logicle:
    """FlowJo's biex is a logicle but for a few parts in 100,000."""
    curve = scale.curve()
    span = curve.rate / _LN10
    if isinstance(scale, Biex):
        width = 2 * math.log(curve.rate / curve.decay) / (curve.rate + curve.decay) * span
    else:
        width = scale.width
    width = max(width, 0.0)
    negative = max(curve.zero * span - width, 0.0)
    decades = min(max(width + (1 - curve.zero) * span, 2 * width + negative), _MOST_DECADES)
    return Logicle(float(curve.value(np.array((decades - width) / span))), width, decades, negative)


def formula_of(scale: Scale) -> tuple[str, dict[str, float]]:
    """The tag and the constants of a scale that `standard_scale` gave."""
    match scale:
        case Linear():
            return "flin", {"T": scale.high, "A": 0 - scale.low}
        case Arcsinh():
            top = scale.cofactor * math.sinh(scale.high)
            return "fasinh", {"T": top, "M": scale.high / _LN10, "A": (0 - scale.low) / _LN10}
        case Logicle() | Hyperlog():
            constants = scale.top, scale.width, scale.decades, scale.negative_decades
            return type(scale).__name__.lower(), dict(zip("TWMA", constants, strict=True))
    raise ValueError(f"Gating-ML has no scale {scale}")
