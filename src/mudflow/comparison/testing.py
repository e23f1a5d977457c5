"""Testing every frequency and median of a design's samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mudflow.comparison.design import FEWEST_PER_GROUP, Design
from mudflow.comparison.linear import Estimates, adjusted, estimate
from mudflow.comparison.responses import (
    FEWEST_FOR_MEDIAN,
    Response,
    doublings,
    log_odds,
    median_noise,
)
from mudflow.core.arrays import Floats, Integers, Mask

LEVEL = 0.05


class Tests(NamedTuple):
    """Each is `(measures, contrasts)`. `n` and `n_reference` count the units that have a value."""

    effect: Floats
    low: Floats
    high: Floats
    p: Floats
    q: Floats
    n: Integers
    n_reference: Integers


@dataclass(frozen=True)
class Readings:
    """`counts` and `parents` are `(populations, samples)`, and `medians` has markers between.

    The measures are every population's frequency, then each population's medians in turn.
    """

    counts: Floats
    parents: Floats
    medians: Floats
    cofactors: Sequence[float | None]

    @cached_property
    def shown(self) -> Floats:
        """`(measures, samples)`: percentages, and medians in the file's units."""
        percents = 100 * self.counts / np.where(self.parents > 0, self.parents, np.nan)
        enough = np.where(self.counts[:, None] >= FEWEST_FOR_MEDIAN, self.medians, np.nan)
        return np.vstack([percents, enough.reshape(-1, percents.shape[1])])

    @cached_property
    def _medians(self) -> tuple[Response, Floats]:
        """Values without a cofactor are divided by their spread, which is also returned, so that
        markers can lend each other their variances whatever their units."""
        values = self.shown[len(self.counts) :].reshape(self.medians.shape).copy()
        spreads = np.ones(len(self.cofactors))
        for at, cofactor in enumerate(self.cofactors):
            own = values[:, at]
            if cofactor:
                own[:] = doublings(own, cofactor)
            elif np.isfinite(own).any():
                spreads[at] = np.nanstd(own) or 1
                own /= spreads[at]
        noise = np.repeat(median_noise(self.counts), len(spreads), axis=0)
        return Response(values.reshape(noise.shape), noise), np.tile(spreads, len(self.counts))

    @property
    def units(self) -> Floats:
        """`(measures, 1)`: about how much of each measure's effect is worth a doubling."""
        return np.concatenate([np.ones(len(self.counts)), self._medians[1]])[:, None]

    def test(self, design: Design, kept: Mask | None = None) -> Tests:
        """With `kept`, on those samples alone."""
        hidden = 0 if kept is None else np.where(kept, 0, np.nan)
        medians, spreads = self._medians
        frequencies = log_odds(self.counts + hidden, self.parents)
        parts = [_test(frequencies, design, known_noise=True)]
        if len(spreads):
            parts.append(_test(Response(medians.values + hidden, medians.noise), design))
        q = np.vstack(adjusted([found.p for found in parts]))
        effect, low, high, p = map(np.vstack, zip(*parts, strict=True))
        units = self.units
        sizes = _sizes(np.isfinite(design.means(self.shown + hidden)), design)
        return Tests(effect * units, low * units, high * units, p, q, *sizes)


def _test(response: Response, design: Design, known_noise: bool = False) -> Estimates:
    values = design.means(response.values)
    noise = design.means(response.noise + 0 * response.values) / np.bincount(design.units)
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    values = np.where(varies[:, None], values, np.nan)
    found = estimate(values, noise, design.terms, known_noise=known_noise)
    enough = np.minimum(*_sizes(np.isfinite(values), design)) >= FEWEST_PER_GROUP
    return Estimates(*(np.where(enough, each, np.nan) for each in found))


def _sizes(known: Mask, design: Design) -> tuple[Integers, Integers]:
    """Units with a value in each contrast's group, and in the reference. A trend has them all."""
    if design.question.paired:
        blocks = design.terms.blocks
        order = np.argsort(blocks, kind="stable")
        starts = np.searchsorted(blocks[order], np.arange(blocks.max() + 1))
        known = known & (np.add.reduceat(known[:, order], starts, axis=1, dtype=int) > 1)[:, blocks]
    if design.trend:
        return (known.sum(axis=1, keepdims=True),) * 2
    sizes = np.stack(
        [known[:, design.groups == g].sum(axis=1) for g in range(len(design.levels))], 1
    )
    return sizes[:, 1:], np.broadcast_to(sizes[:, :1], sizes[:, 1:].shape)
