"""SamSPECTRAL (Zare et al. 2010): spectral clustering of evenly spread communities.

The original has no default for `sigma` (here from the distance between communities; higher gives
more clusters) or `separation` (0.7; higher merges less). It aims at up to 3,000 `communities`, by
bisection. Conductances are estimated from 8 members of each, and a community with no link is noise
only if it has at most 8 events.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy import linalg

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common, Positive
from mudflow.clustering.methods.counting import fit_line
from mudflow.clustering.methods.kmeans import k_means, members
from mudflow.clustering.methods.scaling import unit_range
from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel
from mudflow.core.parallel import tiles
from mudflow.numerics.neighbours import nearest_neighbours

MOST_EVENTS = 100_000
COMMUNITIES = 3_000
EIGENVALUES, FEWEST_SPECTRAL = 60, 15
STARTS = 20
SPOKESMEN = 8
_ALONG_CHANNEL = 30
_WIDEST_SIGMA = 25.0
_MOST_TRIES = 30


class Settings(Common, frozen=True):
    sigma: Positive | None = None
    separation: Positive = 0.7
    communities: Annotated[int, Meta(ge=2, le=5_000)] | None = None


def cluster(points: Floats, settings: Settings) -> Clusters:
    unit = unit_range(points)
    # Communities must hold several events, or their conductances say nothing about density.
    supported = max(min(len(unit) // 10, _ALONG_CHANNEL ** unit.shape[1]), _ALONG_CHANNEL)
    community = faithful_sample(unit, settings.communities or min(COMMUNITIES, supported))
    groups = members(community)
    if len(groups) < 2:
        return Clusters(community)
    sigma = settings.sigma or _sigma(unit[[events[0] for events in groups]])
    links = conductance(unit, groups, sigma, np.random.default_rng(settings.seed))
    # A community with no link is noise if it is small, and otherwise a cluster by itself.
    labels = np.where(np.bincount(community) > SPOKESMEN, len(groups) + np.arange(len(groups)), -1)
    if (linked := links.any(axis=1)).any():
        links = links[np.ix_(linked, linked)]
        labels[linked] = combined(links, _spectral(links, settings.seed), settings.separation)
    notes = [f"The events formed {len(groups):,} communities, and sigma was {sigma:.3g}."]
    if max(map(len, groups)) > SPOKESMEN:
        notes.append(f"Conductances come from a subsample of {SPOKESMEN} events per community.")
    return Clusters(labels[community], tuple(notes))


def faithful_sample(unit: Floats, wanted: int) -> Integers:
    """Each event's community. All have one radius, so sparse regions get their share of them."""
    channels = unit.shape[1]
    radius, narrow, wide = wanted ** (-1 / channels) / 2, 0.0, 2.0
    founders = np.empty((channels, int(1.1 * wanted)), np.float32)
    community, best = np.empty(len(unit), np.int32), np.zeros(len(unit), np.int32)
    for _ in range(_MOST_TRIES):
        count = _found(unit, radius, founders, np.empty_like(founders[0]), community)
        if count < 0:
            narrow = radius
        else:
            wide, best = radius, community.copy()
            if count > 0.475 * wanted or count == len(unit):
                break
        radius = (narrow + wide) / 2 if wide < 2 else 1.3 * radius
    return best


@kernel
def _found(
    unit: Floats, radius: float, founders: Floats, apart: Floats, community: Integers
) -> int:
    """An event joins the first founder in reach, or becomes one. Returns how many, or -1."""
    count = 0
    for event in range(len(unit)):
        home = count
        for start in range(0, count, 128):
            size = min(128, count - start)
            for other in range(size):
                apart[other] = 0
            for channel in range(unit.shape[1]):
                own, others = unit[event, channel], founders[channel, start:]
                for other in range(size):
                    apart[other] = max(apart[other], abs(others[other] - own))
            for other in range(size):
                home = min(home, start + other if apart[other] < radius else count)
            if home < count:
                break
        if home == count:
            if count == founders.shape[1]:
                return -1
            for channel in range(unit.shape[1]):
                founders[channel, count] = unit[event, channel]
            count += 1
        community[event] = home
    return count


def _sigma(founders: Floats) -> float:
    """A kernel that reaches from a community to the next, but never across the whole space."""
    spacing = float(np.median(nearest_neighbours(founders, 1)[1]))
    return max(spacing**-2, _WIDEST_SIGMA / founders.shape[1])


def conductance(
    unit: Floats, groups: list[Integers], sigma: float, random: np.random.Generator
) -> Floats:
    """Between each two communities, the sum of exp(-2 sigma distance²) over pairs of members."""
    chosen = [random.permutation(events)[:SPOKESMEN] for events in groups]
    sizes = np.array([len(events) for events in chosen])
    bounds = np.append(0, np.cumsum(sizes))
    spokesmen = unit[np.concatenate(chosen)] - unit.mean(axis=0)
    squares = (spokesmen**2).sum(axis=1)
    links = np.zeros((len(groups), len(groups)))
    for tile in tiles(len(groups), 16):
        first, last = bounds[tile.start], bounds[tile.stop]
        apart = (
            squares[first:last, None]
            + squares[:last]
            - 2 * spokesmen[first:last] @ spokesmen[:last].T
        )
        terms = np.exp(np.clip(np.float32(-2 * sigma) * apart, -60, 0))
        terms = np.add.reduceat(terms, bounds[tile] - first, axis=0)
        links[tile, : tile.stop] = np.add.reduceat(terms, bounds[: tile.stop], axis=1)
    stands_for = np.array([len(events) for events in groups]) / sizes
    links = (np.tril(links, -1) * np.outer(stands_for, stands_for)).round(6)
    return np.asarray(links + links.T)


def _spectral(links: Floats, seed: int) -> Integers:
    scale = links.sum(axis=1) ** -0.5
    top = max(len(links) - EIGENVALUES, 0), len(links) - 1
    values, vectors = linalg.eigh(
        (links * np.outer(scale, scale)).astype(np.float32), subset_by_index=top
    )
    count = min(max(_knee(values[::-1]), FEWEST_SPECTRAL), len(links) // 2)
    rows = vectors[:, -count:]
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    return k_means(rows, count, STARTS, seed)


def _knee(values: Floats) -> int:
    """How many eigenvalues are level at 1, before the rest fall along a line."""

    def error(knee: int) -> float:
        return float((1 - values[:knee]).sum() + fit_line(values, knee, len(values))[0])

    return min(range(2, len(values) - 1), key=error, default=1)


def combined(links: Floats, labels: Integers, separation: float) -> Integers:
    """Merge each cluster that has a link out of `separation` times its strongest link within."""
    groups = members(labels)
    rows = np.array([links[group].max(axis=0) for group in groups])
    strongest = np.array([rows[:, group].max(axis=1) for group in groups])
    while True:
        ratios = strongest / np.maximum(strongest.diagonal(), 1e-30)[:, None]
        np.fill_diagonal(ratios, 0)
        if (mutual := np.minimum(ratios, ratios.T) >= 1).any():
            guest, host = np.argwhere(mutual)[0]
        elif (weak := ratios.max(axis=1) >= separation).any():
            guest = weak.argmax()
            host = ratios[guest].argmax()
        else:
            return labels
        strongest[host] = np.maximum(strongest[host], strongest[guest])
        strongest[:, host] = np.maximum(strongest[:, host], strongest[:, guest])
        strongest[guest] = strongest[:, guest] = 0
        labels = np.where(labels == guest, host, labels)
