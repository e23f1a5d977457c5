"""cytometree (Commenges et al. 2018): split on the most bimodal channel, until none is.

A split needs a gain in AIC per event of `threshold` (0.1), and `smallest` events on each side
(0.1%, at least 5). The original's 5 gives thousands of leaves on mass cytometry. A channel is split
once on a path. The mixture is fitted to 256 bins, from three starts so as not to miss a small peak.
"""

import numpy as np

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common, Count, Positive
from mudflow.clustering.methods.scaling import unit_range
from mudflow.core.arrays import Floats
from mudflow.core.compiled import kernel

MOST_EVENTS = None
_BINS = 256
_MOST_ROUNDS = 200
_TOLERANCE = 1e-6  # in log-likelihood per event
_STARTS = (0.02, 0.5, 0.98)


class Settings(Common, frozen=True):
    threshold: Positive = 0.1
    smallest: Count | None = None


def cluster(points: Floats, settings: Settings) -> Clusters:
    smallest = settings.smallest or max(5, len(points) // 1_000)
    columns = np.ascontiguousarray(unit_range(points).T)
    labels, leaves = np.empty(len(points), np.int32), 0
    pending = [(np.arange(len(points)), list(range(len(columns))))]
    while pending:
        events, unused = pending.pop()
        best, split = settings.threshold, None
        for channel in unused if len(events) >= 2 * smallest else ():
            values = columns[channel].take(events)
            score, cut = bimodality(values)
            if score >= best and smallest <= (values > cut).sum() <= len(events) - smallest:
                best, split = score, (channel, values > cut)
        if split is None:
            labels[events], leaves = leaves, leaves + 1
        else:
            rest = [channel for channel in unused if channel != split[0]]
            pending += [(events[split[1]], rest), (events[~split[1]], rest)]
    return Clusters(labels)


def bimodality(values: Floats) -> tuple[float, float]:
    """What two Gaussians of equal variance gain on one, in AIC per event, and where they cross."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        return -np.inf, low
    mean, spread = values.mean(dtype=float), values.std(dtype=float)
    bins = ((values - low) / (high - low) * (_BINS - 1)).astype(np.intp)
    counts = np.bincount(bins)
    held = counts > 0
    centres = (np.bincount(bins, values)[held] / counts[held] - mean) / spread
    shares = counts[held] / len(values)
    ends = np.unique(np.searchsorted(np.cumsum(shares), _STARTS).clip(0, len(shares) - 2))
    gain, cut = max(_fit_two(centres, shares, centres[end]) for end in ends)
    return 2 * gain - 4 / len(values), mean + spread * cut


@kernel
def _fit_two(centres: Floats, shares: Floats, start: float) -> tuple[float, float]:
    """EM on binned values of mean 0 and variance 1, from a hard split above `start`.

    Returns the gain in log-likelihood per event, and the value at which the posteriors are equal.
    """
    upper = moment = 0.0
    for place in range(len(centres)):
        if centres[place] > start:
            upper += shares[place]
            moment += shares[place] * centres[place]
    gain, cut = -np.inf, start
    for _ in range(_MOST_ROUNDS):
        if not 1e-12 < upper < 1 - 1e-12 or moment <= 0:
            break
        high, low = moment / upper, -moment / (1 - upper)
        variance = max(1 - moment * (high - low), 1e-6)
        slope = (high - low) / variance
        cut = (high + low) / 2 - np.log(upper / (1 - upper)) / slope
        before = gain
        gain = np.log(1 - upper) - np.log(variance) / 2 - (1 + low * low) / (2 * variance) + 0.5
        upper = moment = 0.0
        for place in range(len(centres)):
            odds = slope * (centres[place] - cut)
            lesser = np.exp(-abs(odds))
            gain += shares[place] * (max(odds, 0.0) + np.log(1 + lesser))
            belongs = shares[place] * (1.0 if odds > 0 else lesser) / (1 + lesser)
            upper += belongs
            moment += belongs * centres[place]
        if gain - before < _TOLERANCE:
            break
    return gain, cut
