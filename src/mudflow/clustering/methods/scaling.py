"""The scales on which the methods measure distance."""

import numpy as np

from mudflow.core.arrays import Floats

WIDEST_DISPLAY_SCALE = 50.0  # logicle spans 1 to 5, and arcsinh up to about 15
_TAIL = 0.001
_EVENTS = 20_000


def limits(points: Floats) -> tuple[Floats, Floats]:
    """Each channel's lowest value and span, leaving out the thinnest tails."""
    some = points[:: -(-len(points) // _EVENTS)]
    low, high = np.quantile(some, [_TAIL, 1 - _TAIL], axis=0).astype(np.float32)
    if (flat := high <= low).any():
        low[flat], high[flat] = points[:, flat].min(axis=0), points[:, flat].max(axis=0)
    return low, high - low


def comparable(points: Floats) -> Floats:
    """Linear channels shrink to the span of a well-stained one. The others keep their ratios."""
    low, span = limits(points)
    linear = span > WIDEST_DISPLAY_SCALE
    if not linear.all():
        span[~linear] = np.quantile(span[~linear], 0.75)
    scaled = points - low
    scaled /= span
    return scaled
