"""Counts and medians, on the scales on which they are tested. One unit is a doubling."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mudflow.core.arrays import Floats

# The standard error of a median is then over a quarter of the population's own spread.
FEWEST_FOR_MEDIAN = 20
# A median's variance is pi / 2 times that of a mean, and populations are about a doubling wide.
_MEDIAN_NOISE = np.pi / 2
_LN2 = float(np.log(2))


class Response(NamedTuple):
    """`(measures, samples)`. `noise` is each value's variance from its number of events."""

    values: Floats
    noise: Floats


def log_odds(counts: Floats, parents: Floats) -> Response:
    """The log2 odds of being in each population, within its parent.

    Half an event is added to both sides, so that a zero has a value. That would make a population
    look commoner in a small sample than in a large one, so the bias that is expected at its mean
    frequency is taken off again.
    """
    known = np.isfinite(counts) & (parents > 0)
    inside, whole = np.where(known, counts, 0), np.where(known, parents, 1)
    share = (inside / whole).sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1), 1)[:, None]
    known &= (share > 0) & (share < 1)
    expected, rest = (np.maximum(whole * part, 1e-9) for part in (share, 1 - share))
    odds = np.log((inside + 0.5) / (whole - inside + 0.5)) - _bias(expected) + _bias(rest)
    return Response(np.where(known, odds / _LN2, np.nan), (1 / expected + 1 / rest) / _LN2**2)


def _bias(expected: Floats) -> Floats:
    """The mean of log(count + 1/2), less the log of the mean count, for a Poisson count."""
    log_means, mean_logs = _poisson_logs()
    logs = np.log(expected)
    return np.where(logs < log_means[-1], np.interp(logs, log_means, mean_logs) - logs, 0)


@cache
def _poisson_logs() -> tuple[Floats, Floats]:
    means, counts = np.geomspace(1e-4, 30, 400), np.arange(100)
    chances = np.exp(np.log(means)[:, None] * counts - means[:, None] - gammaln(counts + 1))
    return np.log(means), (chances * np.log(counts + 0.5)).sum(axis=1)


def doublings(medians: Floats, cofactor: Floats | float) -> Floats:
    """An arcsinh that rises by 1 when a bright median doubles, and is straight through zero."""
    return np.asarray(np.arcsinh(medians / cofactor) / _LN2)


def median_noise(counts: Floats) -> Floats:
    return np.asarray(_MEDIAN_NOISE / np.fmax(counts, 1))
