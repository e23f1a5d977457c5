"""Limits from a false-alarm rate: Student's prediction interval, with a prior on the variance.

Training judges each sample against the others, as if it were new. Few samples say little about how
far the next may lie, so their scatter is blended with a prior, and limits widen as they dwindle.
"""

from statistics import NormalDist

import numpy as np

from mudflow.core.arrays import Floats

# The share of untouched samples that a check may flag, over all its channels or populations.
TECHNICAL_ALARMS, BIOLOGY_ALARMS = 0.1, 0.025
# What is assumed before any sample is seen counts as this many samples.
PRIOR_SAMPLES = 3
# For normal data. A median deviation says as much as a mean square of this share of the samples.
_MAD_TO_DEVIATION, _MAD_EFFICIENCY = 1.4826, 0.37


def student_quantile(tail: float, freedom: float) -> float:
    """What `|t|` exceeds with chance `tail`, in closed form, since SciPy is slow to load."""
    normal = NormalDist().inv_cdf(1 - tail / 2) * (8 * freedom + 3) / (8 * freedom + 1)
    return float(np.sqrt(freedom * np.expm1(normal**2 / freedom)))


def blended(found: float | Floats, count: float, prior: float) -> Floats:
    """A figure from `count` samples, drawn toward what was assumed."""
    return np.asarray((count * found + PRIOR_SAMPLES * prior) / (count + PRIOR_SAMPLES))


def upper_limit(scores: Floats, prior: float, prior_spread: float) -> float:
    """What a new sample's score exceeds with the chance `BIOLOGY_ALARMS`.

    It goes by medians, since one abnormal training sample must not excuse all others.
    """
    count, freedom = len(scores), _MAD_EFFICIENCY * max(len(scores) - 1, 0)
    middle = float(np.median(scores)) if count else prior
    spread = _MAD_TO_DEVIATION * float(np.median(abs(scores - middle))) if count else prior_spread
    variance = blended(spread**2, freedom, prior_spread**2) * (1 + 1 / max(count, 1))
    quantile = student_quantile(2 * BIOLOGY_ALARMS, freedom + PRIOR_SAMPLES)
    return float(blended(middle, count, prior) + quantile * np.sqrt(variance))
