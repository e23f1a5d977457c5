"""QFMatch: aligning two sets of populations (Orlova et al. 2018, Meehan et al. 2019)."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.f1 import f1_score
from mudflow.core.tree import UNASSIGNED, UNGATED
from mudflow.numerics.points import as_codes, as_points
from mudflow.numerics.quadratic_form import QuadraticForm, adaptive_bins

MOST_DEVIATIONS = 4.0
MOST_MERGED = 8
LINEAR_ABOVE = 100.0
_BACKGROUND = (0, -1, UNGATED, UNASSIGNED)

Group = tuple[int, ...]
Cost = Callable[[Group, Group], float]


@dataclass(frozen=True)
class Match:
    """Populations that hold the same kind of cells. `cost` is 1 - F1, or the quadratic form."""

    reference: tuple[Hashable, ...]
    test: tuple[Hashable, ...]
    cost: float

    @property
    def similarity(self) -> float:
        return max(0.0, 1.0 - self.cost)


@dataclass(frozen=True)
class Matching:
    """`matches` run from the best to the worst."""

    mode: str
    matches: tuple[Match, ...]
    unmatched_reference: tuple[Hashable, ...]
    unmatched_test: tuple[Hashable, ...]


def qfmatch(
    X: ArrayLike,
    reference: ArrayLike,
    test: ArrayLike,
    *,
    test_X: ArrayLike | None = None,
    mode: str = "auto",
    many_to_many: bool = True,
) -> Matching:
    """Match test populations to reference populations, merging some where that fits better.

    Parameters
    ----------
    X : array of shape (events, channels)
        Compensated and scaled. A channel that exceeds 100 is taken to be linear scatter, and put on
        a log scale.
    reference, test : array
        A label per event. 0, -1, "ungated" and "unassigned" are background.
    test_X : array, optional
        The events that `test` labels, if they are not those of `X`.
    mode : str
        "f1" compares membership, and "qf" distributions. "auto" is "f1" on the same events.
    many_to_many : bool
        Whether reference populations may be merged too. False is one-to-many.

    Returns
    -------
    Matching
    """
    same_events = test_X is None
    mode = mode if mode != "auto" else "f1" if same_events else "qf"
    if mode not in ("f1", "qf"):
        raise InputError(f"No matching mode is called {mode!r}. Choose from: auto, f1, qf.")
    if mode == "f1" and not same_events:
        raise InputError("F1 needs two labellings of the same events. Use mode 'qf'.")
    first = as_points(X, "X")
    second = first if test_X is None else as_points(test_X, "test_X")
    if first.shape[1] != second.shape[1]:
        raise InputError(
            f"X has {first.shape[1]} channels and test_X has {second.shape[1]}. "
            "Give both the same channels, in the same order."
        )
    pooled = _log_scatter(first if same_events else np.concatenate([first, second]))
    ours = _Side(pooled, 0, *as_codes(reference, len(first), "reference"))
    theirs = _Side(pooled, len(pooled) - len(second), *as_codes(test, len(second), "test"))
    accepted: list[tuple[float, Group, Group]] = []
    if ours.names and theirs.names:
        overlap = _overlap(ours, theirs) if same_events else None
        if overlap is not None and mode == "f1":
            cost = _f1_cost(overlap, ours, theirs)
        else:
            cost = _quadratic_cost(pooled, ours, theirs, min(len(first), len(second)))
        accepted = _assign(ours, theirs, cost, overlap, mode, many_to_many)
    matches = tuple(Match(ours.named(a), theirs.named(b), value) for value, a, b in accepted)
    return Matching(
        mode,
        matches,
        tuple(name for name in ours.names if not any(name in m.reference for m in matches)),
        tuple(name for name in theirs.names if not any(name in m.test for m in matches)),
    )


def _log_scatter(points: Floats) -> Floats:
    linear = points.max(axis=0, initial=0) > LINEAR_ABOVE
    return (
        np.where(linear, np.log10(np.maximum(points, 1)) / 2.5, points) if linear.any() else points
    )


class _Side:
    """One labelling: each population's rows among the pooled events."""

    def __init__(self, pooled: Floats, start: int, labels: Floats, codes: Integers) -> None:
        kept = [(i, name) for i, name in enumerate(labels.tolist()) if name not in _BACKGROUND]
        self.pooled = pooled
        self.names: list[Hashable] = [name for _, name in kept]
        self.rows = [start + np.flatnonzero(codes == code) for code, _ in kept]
        self.sizes = np.array([len(rows) for rows in self.rows])
        self._outlines: dict[Group, tuple[Floats, Floats]] = {}

    def named(self, group: Group) -> tuple[Hashable, ...]:
        return tuple(self.names[index] for index in sorted(group))

    def outline(self, group: Group) -> tuple[Floats, Floats]:
        """Each channel's median and deviation. A lone event is near everything."""
        if group not in self._outlines:
            events = self.pooled[np.concatenate([self.rows[index] for index in group])]
            spread = events.std(axis=0, ddof=1) if len(events) > 1 else np.array(np.inf)
            self._outlines[group] = np.median(events, axis=0), spread
        return self._outlines[group]


def _overlap(ours: _Side, theirs: _Side) -> Integers:
    codes = np.full(len(ours.pooled), len(theirs.names))
    for code, rows in enumerate(theirs.rows):
        codes[rows] = code
    return np.array(
        [np.bincount(codes[r], minlength=len(theirs.names) + 1)[:-1] for r in ours.rows]
    )


def _f1_cost(overlap: Integers, ours: _Side, theirs: _Side) -> Cost:
    def cost(a: Group, b: Group) -> float:
        first, second = int(ours.sizes[list(a)].sum()), int(theirs.sizes[list(b)].sum())
        return 1 - f1_score(int(overlap[np.ix_(a, b)].sum()), first, second, empty=0.0)

    return cost


def _quadratic_cost(pooled: Floats, ours: _Side, theirs: _Side, smaller_sample: int) -> Cost:
    bins, centres = adaptive_bins(pooled, int(2 * np.log(smaller_sample)))
    counts = [np.bincount(bins[rows], minlength=len(centres)) for rows in ours.rows + theirs.rows]
    form = QuadraticForm(centres, np.array(counts))
    return lambda a, b: form.dissimilarity(a, [len(ours.names) + index for index in b])


def _assign(
    ours: _Side, theirs: _Side, cost: Cost, overlap: Integers | None, mode: str, both_ways: bool
) -> list[tuple[float, Group, Group]]:
    def near(a: Group, b: Group) -> bool:
        (centre, spread), (other_centre, other_spread) = ours.outline(a), theirs.outline(b)
        limit = MOST_DEVIATIONS * np.maximum(spread, other_spread)
        return bool((np.abs(centre - other_centre) <= limit).all())

    singles = np.full((len(ours.names), len(theirs.names)), np.inf)
    for i, j in np.ndindex(singles.shape):
        # Sets with no event in common are never the same population, whatever is left over.
        if (mode == "qf" or overlap is None or overlap[i, j]) and near((i,), (j,)):
            singles[i, j] = cost((i,), (j,))
    candidates: list[tuple[float, Group, Group]] = [
        (float(singles[i, j]), (i,), (j,)) for i, j in np.argwhere(np.isfinite(singles)).tolist()
    ]
    order = singles if overlap is None else -overlap / theirs.sizes
    for i, unions in _unions(singles, order, mode):
        candidates.append(min((cost((i,), union), (i,), union) for union in unions))
    if both_ways:
        order = singles.T if overlap is None else -overlap.T / ours.sizes
        for j, unions in _unions(singles.T, order, mode):
            candidates.append(min((cost(union, (j,)), union, (j,)) for union in unions))
    taken: tuple[Mask, Mask] = np.zeros(len(ours.names), bool), np.zeros(len(theirs.names), bool)
    accepted = []
    for value, a, b in sorted(candidates, key=lambda each: (each[0], len(each[1] + each[2]))):
        if not (taken[0][list(a)].any() or taken[1][list(b)].any()):
            taken[0][list(a)] = taken[1][list(b)] = True
            if near(a, b):
                accepted.append((value, a, b))
    return accepted


def _unions(singles: Floats, order: Floats, mode: str) -> Iterator[tuple[int, list[Group]]]:
    """For each row that several columns find cheapest, the unions of those columns worth trying."""
    choice = np.where(np.isfinite(singles).any(axis=0), singles.argmin(axis=0), -1)
    for row in range(len(singles)):
        nominees = sorted(np.flatnonzero(choice == row).tolist(), key=order[row].__getitem__)
        if len(nominees) < 2:
            continue
        sizes = range(2, len(nominees) + 1)
        if mode == "f1":  # the best union is a prefix of this order, so no cap is needed
            yield row, [tuple(nominees[:size]) for size in sizes]
        else:
            yield row, [u for size in sizes for u in combinations(nominees[:MOST_MERGED], size)]
