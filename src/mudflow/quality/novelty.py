"""Groups of cells that lie where training had next to none, whatever name they were given.

This is novelty detection by distance to the nearest neighbours (Ramaswamy et al. 2000), applied to
local means in place of single events.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.verdict import Reason
from mudflow.quality.baseline import Baseline
from mudflow.quality.histograms import ReferenceHistograms
from mudflow.quality.neighbourhoods import NEIGHBOURS, Neighbourhoods, to_points
from mudflow.quality.space import Signal, to_bins
from mudflow.quality.summary import Summary

# A group is reported from this share of the sample, or from half of it if it is twice as far.
_LEAST_SHARE = 0.01
_LEAST_NOVELTY, _PRIOR_NOVELTY = 0.4, 0.8
_LARGEST_ALIGNMENT = 1.2
_MOST_GROUPS = 2


@dataclass(frozen=True)
class Survey:
    """Some `events` of a summary, and the share of the sample that each stands for."""

    events: Integers
    shares: Floats
    points: Floats
    neighbourhoods: Neighbourhoods

    @classmethod
    def of(
        cls,
        summary: Summary,
        levels: Floats,
        signals: Sequence[Signal],
        reference_histograms: ReferenceHistograms,
        gains: Floats,
    ) -> Survey:
        events, shares = summary.balanced()
        levels, gains = levels[:, events], np.clip(gains, -_LARGEST_ALIGNMENT, _LARGEST_ALIGNMENT)
        points = to_points(signals, levels, gains, reference_histograms.widths)
        oddness = reference_histograms.total_costs(to_bins(levels)).min(axis=1)
        return cls(events, shares, points, Neighbourhoods.of(points, oddness))

    def novelty(self, known: Floats) -> float:
        """How far the newest hundredth of the sample lies from the known points."""
        distances = _distances(self.neighbourhoods.gaps(known))
        order = np.argsort(-distances, kind="stable")
        covered = np.cumsum(
            np.bincount(self.neighbourhoods.nearest, self.shares, len(order))[order]
        )
        return float(distances[order[np.searchsorted(covered, _LEAST_SHARE)]])


@dataclass(frozen=True)
class NovelGroup:
    """`members` flags a survey's events. `gaps` are from the nearest training cells, in widths."""

    members: Mask
    share: float
    gaps: Floats

    @property
    def markers(self) -> list[int]:
        """The signals that set it apart, the clearest first."""
        sizes = np.abs(self.gaps)
        return [int(at) for at in np.argsort(-sizes)[:3] if sizes[at] >= 0.6 * sizes.max()]


def novel_groups(survey: Survey, usual: Baseline) -> list[NovelGroup]:
    """The largest first."""
    typical = np.median(usual.novelty) if len(usual.novelty) else _PRIOR_NOVELTY
    limit = _LEAST_NOVELTY + 0.75 * float(typical)
    gaps = survey.neighbourhoods.gaps(usual.points.astype(np.float32))
    distances, nearest = _distances(gaps), survey.neighbourhoods.nearest
    shares = np.bincount(nearest, survey.shares, len(gaps))
    new, found = distances > limit, []
    directions = gaps / np.maximum(np.linalg.norm(gaps, axis=1), 1e-9)[:, None]
    while new.any():
        # Neighbourhoods that depart from training in the same way are parts of one group.
        leader = np.argmax(new * (shares + 1e-9) * distances)
        parts = new & ((directions * directions[leader]).sum(axis=1) > 0.3)
        new &= ~parts
        share, members = float(shares[parts].sum()), parts[nearest]
        is_clear = shares[parts & (distances > 2 * limit + 0.5)].sum() >= _LEAST_SHARE / 2
        if (share >= _LEAST_SHARE or is_clear) and members.sum() >= NEIGHBOURS:
            found.append(NovelGroup(members, share, np.average(gaps[parts], 0, shares[parts])))
    return sorted(found, key=lambda group: -group.share)[:_MOST_GROUPS]


def novelty_reason(group: NovelGroup, signals: Sequence[Signal], filed: str) -> Reason:
    *first, last = (
        f"{'more' if group.gaps[at] > 0 else 'less'} {signals[at].title}" for at in group.markers
    )
    markers = f"{', '.join(first)} and {last}" if first else last
    return Reason(
        "biology",
        "unseen_cloud",
        f"About {group.share:.1%} of events form a cloud unlike anything in training, with "
        f"{markers} than the nearest known cells; {filed}.",
    )


def _distances(gaps: Floats) -> Floats:
    """Donors differ a little in every channel, so only what exceeds a cluster's width counts."""
    distances: Floats = np.linalg.norm(np.maximum(np.abs(gaps) - 1, 0), axis=1)
    return distances
