"""Measures of agreement with manual gates, beyond F1.

They are central similarity (Meehan et al. 2025), Bland-Altman limits of agreement, and the expected
calibration error.
"""

import math
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.parallel import tiles

CONFIDENCE_BINS = 15
_LIMIT_DEVIATIONS = 1.96


def central_similarity(columns: Floats, manual: Mask, predicted: Mask) -> float:
    """MUDflow's Jaccard index over the 80% of the union nearest its mean (Mahalanobis).

    `columns` is `(channels, events)`. Events with a value that is not finite have no distance and
    are left out. NaN if that leaves both populations empty.
    """
    union = np.flatnonzero(manual | predicted)
    points = columns.take(union, axis=1)
    if not (finite := np.isfinite(points).all(axis=0)).all():
        union, points = union[finite], points[:, finite]
    if not len(union):
        return math.nan
    shared = manual[union] & predicted[union]
    if shared.any() and not shared.all():
        distances, kept = _squared_distances(points), math.ceil(len(union) * 4 / 5)
        edge = np.partition(distances, kept - 1)[kept - 1]
        shared = np.append(shared[distances < edge], shared[distances == edge])[:kept]
    return float(shared.mean())


def _squared_distances(points: Floats) -> Floats:
    mean = points.mean(axis=1, dtype=np.float64, keepdims=True)
    parts = tiles(points.shape[1])
    scatter = np.zeros((len(points), len(points)))
    for part in parts:
        centred = points[:, part] - mean
        scatter += centred @ centred.T
    # Standardised first, or the pseudo-inverse would drop small-valued channels beside scatter.
    spread = np.sqrt(scatter.diagonal())
    spreads = np.outer(*[np.where(spread > 0, spread, 1)] * 2)
    precision = np.linalg.pinv(scatter / spreads, rtol=1e-10, hermitian=True) / spreads
    distances = np.empty(points.shape[1])
    for part in parts:
        centred = points[:, part] - mean
        distances[part] = np.einsum("ce,ce->e", precision @ centred, centred)
    # Rounding keeps exact ties, as among a handful of events, from being broken by noise.
    return distances.astype(np.float32)


class Limits(NamedTuple):
    bias: float
    lower_limit: float
    upper_limit: float


def bland_altman(manual: Floats, predicted: Floats) -> Limits:
    """The mean of predicted minus manual, and where 95% of such differences are expected to lie."""
    differences = (predicted - manual)[~np.isnan(predicted - manual)]
    bias = float(differences.mean()) if len(differences) else math.nan
    spread = float(differences.std(ddof=1)) if len(differences) > 1 else math.nan
    return Limits(bias, bias - _LIMIT_DEVIATIONS * spread, bias + _LIMIT_DEVIATIONS * spread)


def confidence_bins(confidence: Floats, correct: Mask) -> Floats:
    """`(3, bins)`: events, summed confidence and correct events. Samples' bins can be added."""
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(np.intp)
    sums = [np.bincount(bins, values, CONFIDENCE_BINS) for values in (None, confidence, correct)]
    return np.array(sums, np.float64)


def calibration_error(bins: Floats) -> float:
    """The gap between confidence and accuracy in each bin, averaged over events."""
    events, confidence, correct = bins
    return float(np.abs(confidence - correct).sum() / events.sum()) if events.any() else math.nan
