"""The scales on which the methods measure distance."""

import numpy as np

from mudflow.core.arrays import Floats

WIDEST_DISPLAY_SCALE = 50.0  # logicle spans 1 to 5, and arcsinh up to about 15
_GAP = 4.0
_TAIL = 0.001
_MARGIN = 0.25
_EVENTS = 20_000


def comparable(points: Floats) -> Floats:
    """Bring each family of channels, such as stains or linear scatter, to a span of about 1.

    Within a family the channels keep their proportions, so that a blank one stays unimportant.
    """
    low, span = _limits(points)
    order = np.argsort(span)[np.count_nonzero(span == 0) :]
    narrower, wider = span[order[:-1]], span[order[1:]]
    new_scale = (wider > WIDEST_DISPLAY_SCALE) & (wider > _GAP * narrower)
    divisors = np.ones_like(span)
    for family in np.split(order, np.flatnonzero(new_scale) + 1) if len(order) else ():
        divisors[family] = np.quantile(span[family], 0.75)
    scaled = points - low
    scaled /= divisors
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
