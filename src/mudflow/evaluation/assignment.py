"""Naming clusters after the manual populations that they fit best.

Either one to one, as the assignment problem (Kuhn 1955), or by QFMatch (Orlova et al. 2018).
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.f1 import f1_score
from mudflow.evaluation.methods import HUNGARIAN, MANY_TO_MANY
from mudflow.numerics.qfmatch import qfmatch


class Assigned(NamedTuple):
    """The places of some populations, and the numbers of the clusters that stand for them."""

    populations: tuple[int, ...]
    clusters: tuple[int, ...]


def assign(
    points: Floats, manual: Sequence[Mask], numbers: Integers, matching: str
) -> list[Assigned]:
    """`numbers` count from 1, and are 0 for noise. No cluster or population is used twice."""
    if not (len(manual) and len(numbers)):
        return []
    if matching == HUNGARIAN:
        return _one_to_one(manual, numbers)
    # QFMatch needs one label per event. Where gates overlap the smaller keeps it, or could vanish.
    labels = np.zeros(len(numbers), np.int32)
    for place in sorted(range(len(manual)), key=lambda place: -np.count_nonzero(manual[place])):
        labels[manual[place]] = place + 1
    matches = qfmatch(points, labels, numbers, many_to_many=matching == MANY_TO_MANY).matches
    pairs = cast("list[tuple[tuple[int, ...], ...]]", [(m.reference, m.test) for m in matches])
    return [Assigned(tuple(label - 1 for label in ours), theirs) for ours, theirs in pairs]


def _one_to_one(manual: Sequence[Mask], numbers: Integers) -> list[Assigned]:
    """Rothwell's: the largest sum of F1, with noise as one more cluster."""
    from scipy.optimize import linear_sum_assignment

    sizes = np.bincount(numbers)
    shared = np.array([np.bincount(numbers[mask], minlength=len(sizes)) for mask in manual])
    f1 = f1_score(shared, shared.sum(axis=1, keepdims=True), sizes, empty=0.0)
    pairs = np.transpose(linear_sum_assignment(f1, maximize=True)).tolist()
    return [Assigned((place,), (number,)) for place, number in pairs if f1[place, number]]
