"""The scales on which the methods measure distance."""

import numpy as np

from mudflow.core.arrays import Floats

WIDEST_DISPLAY_SCALE = 50.0  # logicle spans 1 to 5, and arcsinh up to about 15
_TAIL = 0.001
_MARGIN = 0.25
_EVENTS = 20_000


def comparable(points: Floats) -> Floats:
    """Linear channels shrink to the span of a bright stain, which becomes 1.

    The other channels keep their proportions, so that a blank one stays unimportant.
    """
    low, span = _limits(points)
    displayed = (span > 0) & (span <= WIDEST_DISPLAY_SCALE)
    if displayed.any():
        span[displayed] = np.quantile(span[displayed], 0.75)
    scaled = points - low
    scaled /= np.where(span > 0, span, 1)
    return scaled


def unit_range(points: Floats) -> Floats:
    """Each channel from 0 to 1. Far outliers are drawn in, or they would squeeze the rest."""
    low, span = _limits(points)
    kept = np.clip(points, low - _MARGIN * span, low + (1 + _MARGIN) * span)
    return np.asarray((kept - kept.min(axis=0)) / np.ptp(kept, axis=0))


def _limits(points: Floats) -> tuple[Floats, Floats]:
    """Each channel's lowest value and span, without the thinnest tails."""
    some = points[:: -(-len(points) // _EVENTS)]
    low, high = np.quantile(some, [_TAIL, 1 - _TAIL], axis=0).astype(np.float32)
    if (flat := high <= low).any():
        low[flat], high[flat] = points[:, flat].min(axis=0), points[:, flat].max(axis=0)
    return low, high - low
