"""One weighted linear model per measure, all with the same design, with moderated variances.

Arrays are `(measures, units)`. A missing value is NaN, and takes no part in its measure's fit.
"""

from typing import NamedTuple

import numpy as np
import scipy  # its parts load when they are first used

from mudflow.core.arrays import Floats, Integers
from mudflow.core.parallel import tiles

CONFIDENCE = 0.95
# A cytometry panel has few measures, and they are correlated, so their variances can look more
# alike than they are. The other measures therefore never count for more than this many samples.
MOST_PRIOR_DF = 4.0
_FEWEST_TO_MODERATE = 3
_CELLS_AT_ONCE = 2_000_000
_TINY = 1e-10


class Terms(NamedTuple):
    """`columns` is `(units, terms)`, and its first `tested` terms are the effects.

    Each of the `blocks`, numbered from 0, has an intercept of its own: one block, or one a donor.
    Each of the `strata`, numbered likewise, may have a variance of its own.
    """

    columns: Floats
    tested: int
    blocks: Integers
    strata: Integers


class Fit(NamedTuple):
    """An effect's variance is `unscaled * variance`. One that the data cannot give is NaN.

    `welch_variance` and `welch_df` are each effect's, if the strata differ in their variances.
    """

    effects: Floats
    unscaled: Floats
    variance: Floats
    df: Floats
    welch_variance: Floats
    welch_df: Floats


class Estimates(NamedTuple):
    """Each is `(measures, effects)`."""

    effect: Floats
    low: Floats
    high: Floats
    p: Floats


def least_squares(values: Floats, weights: Floats, terms: Terms) -> Fit:
    """Blocks are swept out by centring, so that 500 donors cost no more than three."""
    step = max(1, _CELLS_AT_ONCE // terms.columns.size)
    parts = [_fit(values[tile], weights[tile], terms) for tile in tiles(len(values), step)]
    return Fit(*map(np.concatenate, zip(*parts, strict=True)))


def _fit(values: Floats, weights: Floats, terms: Terms) -> Fit:
    known = np.isfinite(values)
    weights, units = np.where(known, weights, 0.0), np.arange(len(terms.blocks))
    members = scipy.sparse.csr_array((np.ones(len(units)), (terms.blocks, units)))
    totals = members @ weights.T

    def centred(each: Floats) -> Floats:
        means = (members @ (weights * each).T) / np.where(totals > 0, totals, 1)
        return np.asarray((each - means[terms.blocks].T) * np.sqrt(weights))

    y = centred(np.where(known, values, 0.0))
    x = np.stack([centred(column) for column in terms.columns.T], axis=1)
    spreads, directions = np.linalg.eigh(x @ x.mT)
    used = spreads > _TINY * (weights @ (terms.columns**2).sum(axis=1))[:, None]
    directions = directions * used[:, None, :]
    inverse = (directions / np.where(used, spreads, 1)[:, None, :]) @ directions.mT
    shares = inverse @ x
    effects = (shares @ y[:, :, None])[:, :, 0]
    df = known.sum(axis=1) - (totals > 0).sum(axis=0) - used.sum(axis=1)
    squares = (y - (effects[:, None, :] @ x)[:, 0]) ** 2
    variance = np.where(df > 0, squares.sum(axis=1) / np.maximum(df, 1), np.nan)
    own = slice(terms.tested)
    effects = np.where((directions**2).sum(axis=2) > 1 - 1e-6, effects, np.nan)[:, own]
    unscaled = np.diagonal(inverse, axis1=1, axis2=2)[:, own]
    if not terms.strata.any():
        return Fit(effects, unscaled, variance, df * 1.0, variance[:, None], df[:, None] * 1.0)
    # Satterthwaite's approximation. A stratum's freedom is its units less their leverage.
    strata = np.eye(terms.strata.max() + 1)[terms.strata]
    leverage = (shares * x).sum(axis=1) + weights / np.maximum(totals.T[:, terms.blocks], _TINY)
    free = np.maximum((known - leverage) @ strata, _TINY)[:, None]
    parts = (shares[:, own] ** 2 @ strata) * ((squares @ strata)[:, None] / free + _TINY**2)
    total = parts.sum(axis=2)
    welch_df = total**2 / np.maximum((parts**2 / free).sum(axis=2), np.finfo(float).tiny)
    return Fit(effects, unscaled, variance, df * 1.0, total / np.maximum(unscaled, _TINY), welch_df)


def estimate(
    values: Floats, noise: Floats, terms: Terms, *, known_noise: bool, moderate: bool = True
) -> Estimates:
    """`noise` is the variance that each value has from its limited number of events.

    Samples also differ by a variance of their own, and the two together give the weights. With
    `known_noise`, no measure is taken to vary less than its noise.
    """
    known = np.isfinite(values)
    noise, count = np.where(known, noise, np.inf), np.maximum(known.sum(axis=1), 1)
    least = count / np.maximum((1 / noise).sum(axis=1), _TINY)

    def weighted(between: Floats, terms: Terms) -> Fit:
        weights = 1 / (noise + between[:, None])
        mean = np.maximum(weights.sum(axis=1) / count, _TINY)
        return least_squares(values, weights / mean[:, None], terms)

    # Weights and prior are found without the groups. Otherwise three samples that happen to be
    # alike, as those of one day are, would make every measure look precise at once.
    others = np.column_stack([0 * terms.blocks, terms.columns[:, terms.tested :]])
    blind = weighted(least, Terms(others, 0, terms.blocks, 0 * terms.strata))
    fit = weighted(np.fmax(blind.variance - least, 0), terms)
    # Pairing takes out what a donor's samples share. Without the groups, the effect would be left.
    basis = fit if terms.blocks.any() else blind
    prior, prior_df = _prior(basis.variance, basis.df, least) if moderate else (least, 0.0)
    own, df = np.maximum(fit.variance[:, None], fit.welch_variance), fit.df[:, None]
    total = np.maximum(prior_df + df, _TINY)
    variance = own + prior_df / total * (prior[:, None] - own)
    # A measure that varies more than the others usually has a reason, such as two kinds of donor.
    variance = np.maximum(np.maximum(variance, own), least[:, None] if known_noise else _TINY)
    error = np.sqrt(fit.unscaled * variance)
    # Satterthwaite again. With equal variances, this is the sum of the two degrees of freedom.
    df = total**2 / np.maximum(df * np.maximum(df / np.fmax(fit.welch_df, 1), 1) + prior_df, _TINY)
    effect = np.where(error > 0, fit.effects, np.nan)
    margin = error * scipy.special.stdtrit(df, (1 + CONFIDENCE) / 2)
    return Estimates(
        effect, effect - margin, effect + margin, 2 * scipy.special.stdtr(df, -abs(effect) / error)
    )


def _prior(variance: Floats, df: Floats, noise: Floats) -> tuple[Floats, float]:
    """What the other measures suggest for each variance, and the degrees of freedom that is worth.

    As in limma's empirical Bayes, it is worth less the more their variances differ. It is the
    typical measure's variance between samples, plus this measure's `noise`.
    """
    from scipy.optimize import brentq

    usable = variance > _TINY
    if usable.sum() < _FEWEST_TO_MODERATE:
        return noise, 0.0
    half = df[usable] / 2
    unbiased = variance[usable] * half / np.exp(scipy.special.digamma(half))
    shared = max(float(np.median(unbiased - noise[usable])), 0)
    misfits = np.log(unbiased / (shared + noise[usable]))
    excess = misfits.var(ddof=1) - scipy.special.polygamma(1, half).mean()
    prior_df = most = min(MOST_PRIOR_DF, len(half) - 1.0)
    if excess > scipy.special.polygamma(1, most / 2):
        prior_df = brentq(lambda d: scipy.special.polygamma(1, d / 2) - excess, 1e-6, most)
    return (shared + noise) * np.exp(np.median(misfits)), prior_df


def adjusted(families: list[Floats]) -> list[Floats]:
    """Benjamini and Hochberg's q over all the p values, weighted so that the families share the
    error equally. Thousands of medians would otherwise drown a few frequencies."""
    sizes = [int(np.isfinite(p).sum()) for p in families]
    share = sum(sizes) / max(sum(map(bool, sizes)), 1)
    weighted = [p.ravel() * size / max(share, 1) for p, size in zip(families, sizes, strict=True)]
    q = np.concatenate(weighted)
    # SciPy has these two lines, but in a module that takes half a second to load.
    falling = np.argsort(q)[: sum(sizes)][::-1]
    q[falling] = np.minimum.accumulate(q[falling] * sum(sizes) / np.arange(sum(sizes), 0, -1))
    parts = np.split(np.minimum(q, 1), np.cumsum([p.size for p in families])[:-1])
    return [np.maximum(part.reshape(p.shape), p) for part, p in zip(parts, families, strict=True)]
