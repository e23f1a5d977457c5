"""Debris, doublets and dead cells, judged against the cells that the lab did gate."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from mudflow.clustering.space import Events
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import (
    VIABILITY,
    Channel,
    is_forward_scatter,
    name_key,
    stains_named,
)

ARTEFACTS = ("", "debris", "doublets", "dead cells")
DEBRIS, DOUBLETS, DEAD = 1, 2, 3

SMALLEST_CELL = 0.5  # of the forward scatter, or DNA stain, of the smallest gated population
_FEWEST_EVENTS = 50
_DNA = re.compile(r"(?<![a-z])dna(?![a-z])|intercalator", re.IGNORECASE)


def find_artefacts(
    events: Events,
    training: Events,
    channels: Sequence[Channel],
    kinds: Collection[int],
    large_enough: Mask,
) -> Integers:
    """Each event's place in `ARTEFACTS`. Values must be scaled, with zero left at zero.

    `kinds` are the classes of real cells. `large_enough` events have passed the lab's size gate.
    """
    found = np.zeros(len(events), np.int8)

    def gated(column: int) -> list[Floats]:
        """Each gated population, as trained or, for a channel added since, as classified."""
        side = training if column < training.values.shape[1] else events
        groups = (side.values[side.classes == kind] for kind in kinds)
        return [group for group in groups if len(group) >= _FEWEST_EVENTS]

    forward = [column for column, channel in enumerate(channels) if is_forward_scatter(channel)]
    for column in (forward or stains_named(channels, _DNA))[:1]:
        smallest = min((np.median(group[:, column]) for group in gated(column)), default=-np.inf)
        found[(events.values[:, column] < SMALLEST_CELL * smallest) & ~large_enough] = DEBRIS
    for column in stains_named(channels, VIABILITY):
        stain = [group[:, column] for group in gated(column)]
        found[_above_all(events.values[:, column], stain)] = DEAD
    scatter = {name_key(channel.detector): column for column, channel in enumerate(channels)}
    area, height, width = (scatter.get(f"fsc{pulse}") for pulse in "ahw")
    doublets = np.zeros(len(events), bool)
    if area is not None and height is not None:

        def length(values: Floats) -> Floats:
            return np.asarray(values[:, area] / np.maximum(values[:, height], 1e-6))

        doublets = _above_all(length(events.values), list(map(length, gated(max(area, height)))))
    elif width is not None:
        doublets = _above_all(events.values[:, width], [group[:, width] for group in gated(width)])
    found[doublets & (found != DEBRIS)] = DOUBLETS
    return found


def _above_all(values: Floats, populations: Sequence[Floats]) -> Mask:
    """Clear of the upper tail of every population."""
    tails = (np.quantile(population, [0.5, 0.98]) for population in populations)
    limit = max((top + (top - middle) / 2 for middle, top in tails), default=np.inf)
    return values > limit
