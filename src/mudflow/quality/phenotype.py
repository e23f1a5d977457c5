"""Describing a novel group as a cytometrist would: by the few markers that would gate it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.preprocess.axes import Axis
from mudflow.quality.baseline import Baseline
from mudflow.quality.novelty import STEPS_PER_WIDTH, point_levels

_MOST_MARKERS = 5
# A marker is said to differ from so many nearest training cells, if by this many widths.
_NEAREST_KNOWN, _CLEAR_GAP = 20, 2
# Of the way from a stain's negative cells to its positive ones.
_STAIN_WORDS = {0.3: "-", 0.8: " dim", 1.2: "+", np.inf: " bright"}
# Of training's events that have less.
_SCATTER_WORDS = {1 / 3: " low", 2 / 3: " intermediate", np.inf: " high"}
# In levels, so fiftyfold. It serves for a stain that no normal cell is positive for.
_LEAST_RANGE = 4


@dataclass(frozen=True)
class UnusualCells:
    """`events` are rows of the sample: those of the group that the checks looked at.

    `axes` are the model's, and set the group apart, the most telling first.
    """

    events: Integers
    share: float
    axes: tuple[Axis, ...]
    phenotype: str
    contrast: str

    @classmethod
    def of(cls, events: Integers, share: float, points: Floats, usual: Baseline) -> UnusualCells:
        known, middle = usual.known_points, np.median(points, axis=0)
        nearest = np.argsort(np.square(known - middle).sum(axis=1), kind="stable")[:_NEAREST_KNOWN]
        gaps = (middle - np.median(known[nearest], axis=0)) / STEPS_PER_WIDTH
        oddest = int(np.abs(gaps).argmax())
        signals, contrast = _gating_signals(points, known), ""
        if abs(gaps[oddest]) > _CLEAR_GAP:
            signals = list(dict.fromkeys([*signals[: _MOST_MARKERS - 1], oddest, *signals]))
            way = "more" if gaps[oddest] > 0 else "less"
            contrast = f"{way} {usual.signals[oddest].name} than the nearest known cells"
        signals = signals[:_MOST_MARKERS]
        levels, training = (point_levels(each, usual.widths) for each in (middle, known))
        words = (usual.signals[at].name + _word(usual, at, levels, training) for at in signals)
        axes = tuple(usual.signals[at].axis for at in signals)
        return cls(events, share, axes, ", ".join(words), contrast)


def _gating_signals(points: Floats, known: Floats) -> list[int]:
    """Each next signal is the one whose range in the group shuts out most training cells.

    Once none is left, those that shut out most by themselves complete the picture.
    """
    low, high = np.quantile(points, [0.05, 0.95], axis=0)
    inside = (known >= low) & (known <= high)
    alone, left, chosen = inside.mean(axis=0), inside, list[int]()
    while len(chosen) < min(_MOST_MARKERS, int((alone < 1).sum())):
        kept = np.where(alone < 1, left.sum(axis=0) + alone, np.inf)
        kept[chosen] = np.inf
        chosen.append(best := int(kept.argmin()))
        left = left[left[:, best]]
    return chosen


def _word(usual: Baseline, at: int, levels: Floats, training: Floats) -> str:
    if usual.signals[at].stained:
        negative, positive = usual.stain_ranges[:, at]
        place = (levels[at] - negative) / max(positive - negative, _LEAST_RANGE)
        words = _STAIN_WORDS
    else:
        place, words = np.mean(training[:, at] < levels[at]), _SCATTER_WORDS
    return next(word for limit, word in words.items() if place < limit)
