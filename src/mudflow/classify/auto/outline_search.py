"""Recovering drawn gates from labels: the fewest, plainest edges that enclose each population.

Every candidate edge has the whole population on one side, so choosing among them is a set cover of
the other events. Large populations go first and lend their edges to small ones, since populations
of one gating tree share their ancestors' edges and lie on either side of their siblings'.
"""

import numpy as np

from mudflow.classify.auto.arrays import Columns, as_columns
from mudflow.classify.auto.outlines import (
    ACROSS,
    BORROWED_COST,
    COST,
    EDGE_FIELDS,
    INNER,
    LABEL,
    OUTER,
    SLANTED_COST,
    SUPPORT,
    UP,
    UPRIGHT_COST,
    RecoveredGates,
    X,
    Y,
)
from mudflow.classify.contract import TrainingSet
from mudflow.core.arrays import Array, Floats, Integers, Mask
from mudflow.core.compiled import fast_kernel, kernel

_MOST_EDGES = 40
_MOST_IMPURITY = 0.2
_LEAST_PROGRESS = 0.02
_HULL_EVENTS = 2_000
_SCREENING_EVENTS, _FINALISTS, _DECIDING_EVENTS = 256, 8, 4_096
_LENDING_SUPPORT, _LENDING_MEMBERS, _LENDING_DEPTH = 3, 5, 0.4
_BORROWED_SUPPORT = 5  # an edge that another population vouches for counts this many times
_ROUNDING = 1e-5
_FAR = 1e6


def find_outlines(training: TrainingSet, seed: int) -> RecoveredGates:
    """Outline each class that a few edges nearly isolate. Background has no outline."""
    random = np.random.default_rng(seed)
    events = as_columns(training.features.T)
    counts = np.bincount(training.labels, minlength=training.class_count)
    impurity = np.ones(training.class_count)
    outlines, lent = [np.zeros((0, EDGE_FIELDS), np.float32)], list[Floats]()
    for label in np.argsort(-counts, kind="stable"):
        if label == training.background or not counts[label]:
            continue
        is_member = training.labels == label
        cover = _Cover(events, is_member, lent, random)
        cover.extend()
        if len(cover.intruders()) > 2 * _MOST_IMPURITY * counts[label] + 2:
            continue
        cover.simplify(swap=True)
        cover.extend()
        cover.simplify(swap=False)
        share = training.weights[cover.intruders()].sum() / training.weights[is_member].sum()
        if share <= _MOST_IMPURITY and cover.edges:
            edges = cover.measured()
            lent.append(edges[_looks_drawn(edges, cover.members)])
            edges[edges[:, COST] == BORROWED_COST, SUPPORT] *= _BORROWED_SUPPORT
            edges[:, LABEL], impurity[label] = label, share
            outlines.append(edges)
    return RecoveredGates.from_edges(np.concatenate(outlines), impurity)


class _Cover:
    """The edges chosen for one class, and how many of them keep each other event out."""

    def __init__(
        self, events: Columns, is_member: Mask, lent: list[Floats], random: np.random.Generator
    ) -> None:
        self.events, self.random = events, random
        self.members = events.take(np.flatnonzero(is_member), axis=1)
        self.edges: list[Floats] = []
        # Members start at two, so that they count as neither let in nor kept out by one edge.
        self.barriers = is_member * np.int8(2)
        borrowed = [_borrowed(edges, self.members) for edges in lent]
        own = _enclosing(self._some(self.members, _HULL_EVENTS), self.members)
        self.candidates = np.concatenate([*borrowed, own])
        related = [
            mine for mine, all_ in zip(borrowed, lent, strict=True) if 2 * len(mine) >= len(all_)
        ]
        if related:
            others = events.take(self._some(self.intruders(), 4 * _DECIDING_EVENTS), axis=1)
            for edge in max(related, key=lambda edges: _beyond_any(edges, others)):
                self._add(edge)

    def intruders(self) -> Integers:
        return np.flatnonzero(self.barriers == 0)

    def extend(self) -> None:
        """Add the edges that keep out most for their cost."""
        while len(self.edges) < _MOST_EDGES and len(intruders := self.intruders()):
            edge = self._best(intruders, thrifty=True)
            if _beyond(edge, self.events)[intruders].mean() < _LEAST_PROGRESS:
                return
            self._add(edge)

    def simplify(self, swap: bool) -> None:
        """Drop edges that the others make needless, weakest first, and swap in better ones."""
        alone = self.barriers == 1
        self.edges.sort(key=lambda e: (-e[COST], np.count_nonzero(_beyond(e, self.events) & alone)))
        for _ in range(len(self.edges)):
            edge = self.edges.pop(0)
            outside = _beyond(edge, self.events)
            self.barriers -= outside
            intruders = self.intruders()
            if outside[intruders].any():
                rivals = [edge, self._best(intruders, thrifty=False)] if swap else [edge]
                self._add(max(rivals, key=lambda rival: self._merit(rival, intruders)))

    def measured(self) -> Floats:
        edges = np.array(self.edges)
        lonely = self.events.take(np.flatnonzero(self.barriers == 1), axis=1)
        for edge in edges:
            kept_out = _positions(edge, lonely)[_beyond(edge, lonely)]
            edge[SUPPORT], edge[OUTER] = len(kept_out), kept_out.min(initial=edge[OUTER])
        return edges

    def _add(self, edge: Floats) -> None:
        self.edges.append(edge)
        self.barriers += _beyond(edge, self.events)

    def _merit(self, edge: Floats, intruders: Integers) -> tuple[int, float, int]:
        outside = _beyond(edge, self.events)
        return int(outside[intruders].sum()), -edge[COST], int(np.count_nonzero(outside))

    def _some(self, values: Array, most: int) -> Array:
        if values.shape[-1] <= most:
            return values
        return values.take(self.random.choice(values.shape[-1], most, replace=False), axis=-1)

    def _best(self, intruders: Integers, thrifty: bool) -> Floats:
        def ranked(edges: Floats, others: Columns) -> Integers:
            counts = np.zeros(len(edges))
            _count_beyond(edges, others, counts)
            scores = counts / edges[:, COST] if thrifty else counts - edges[:, COST] / 100
            return np.argsort(-scores, kind="stable")

        screening = self.events.take(self._some(intruders, _SCREENING_EVENTS), axis=1)
        finalists = ranked(self.candidates, screening)[:_FINALISTS]
        for index in finalists:  # hulls came from a subsample
            edge = self.candidates[index]
            edge[INNER] = max(edge[INNER], _positions(edge, self.members).max())
        deciding = self.events.take(self._some(intruders, _DECIDING_EVENTS), axis=1)
        best = self.candidates[finalists[ranked(self.candidates[finalists], deciding)[0]]].copy()
        return _turned(best, self.members, deciding) if best[COST] == SLANTED_COST else best


def _positions(edge: Floats, events: Columns) -> Floats:
    positions: Floats = edge[ACROSS] * events[int(edge[X])]
    return positions + edge[UP] * events[int(edge[Y])] if edge[UP] else positions


def _beyond(edge: Floats, events: Columns) -> Mask:
    beyond: Mask = _positions(edge, events) > edge[INNER]
    return beyond


def _beyond_any(edges: Floats, events: Columns) -> int:
    return int(np.any([_beyond(edge, events) for edge in edges], axis=0).sum())


def _looks_drawn(edges: Floats, members: Columns) -> Mask:
    """A drawn edge cuts through events. One that only grazes a population's tail may be chance."""
    near = [(_positions(edge, members) > edge[INNER] - _LENDING_DEPTH).sum() for edge in edges]
    return (np.array(near) >= _LENDING_MEMBERS) & (edges[:, SUPPORT] >= _LENDING_SUPPORT)


def _borrowed(edges: Floats, members: Columns) -> Floats:
    """Those of another population's edges that have all the members on one side, facing away."""
    flipped = edges.copy()
    flipped[:, [ACROSS, UP, INNER, OUTER]] = -edges[:, [ACROSS, UP, OUTER, INNER]]
    both = np.concatenate([edges, flipped])
    reach = np.array([_positions(edge, members).max() for edge in both], np.float32)
    both[:, INNER], both[:, COST] = np.maximum(both[:, INNER], reach), BORROWED_COST
    return both[reach < both[:, OUTER]]


def _enclosing(some: Columns, members: Columns) -> Floats:
    """A threshold at both ends of each feature, and the sides of the hull in each pair."""
    width = len(members)
    edges = np.zeros((2 * width + 20 * width**2, EDGE_FIELDS), np.float32)
    upright, slanted = edges[: 2 * width], edges[2 * width :]
    upright[:, X] = upright[:, Y] = np.tile(np.arange(width), 2)
    upright[:, ACROSS] = np.repeat([1, -1], width)
    upright[:, INNER] = np.r_[members.max(axis=1), -members.min(axis=1)]
    count = _hull_sides(some, np.argsort(some, axis=1, kind="stable"), slanted)
    upright[:, COST], slanted[:count, COST] = UPRIGHT_COST, SLANTED_COST
    edges = edges[: 2 * width + count]
    edges[:, OUTER] = _FAR
    return edges


def _turned(edge: Floats, members: Columns, others: Columns) -> Floats:
    """Turn an edge to keep out the most events, and then to leave the widest margin."""
    x, y = int(edge[X]), int(edge[Y])
    angle = np.arctan2(edge[UP], edge[ACROSS])
    steps = np.array(sorted(range(-6, 7), key=abs))
    for step in (0.05, 0.008, 0.0013):
        angles = (angle + step * steps).astype(np.float32)
        across, up = np.cos(angles)[:, None], np.sin(angles)[:, None]
        reach = (across * members[x] + up * members[y]).max(axis=1, keepdims=True)
        gaps = across * others[x] + up * others[y] - reach
        outside = gaps > _ROUNDING
        best = np.lexsort((-np.where(outside, gaps, _FAR).min(axis=1), -outside.sum(axis=1)))[0]
        angle = angles[best]
    edge[[ACROSS, UP, INNER]] = across[best, 0], up[best, 0], reach[best, 0]
    return edge


@kernel
def _hull_sides(events: Columns, orders: Integers, sides: Floats) -> int:
    """Andrew's monotone chain, above and below, in every pair of features. Returns the count."""
    chain, count = np.empty(events.shape[1], np.int64), 0
    for first in range(len(events)):
        for second in range(first + 1, len(events)):
            x, y = events[first], events[second]
            for sign in (1.0, -1.0):
                length = 0
                for new in orders[first]:
                    if length and x[chain[length - 1]] == x[new]:
                        if sign * y[new] <= sign * y[chain[length - 1]]:
                            continue
                        length -= 1
                    while length > 1:
                        a, b = chain[length - 2], chain[length - 1]
                        turn = (x[b] - x[a]) * (y[new] - y[a]) - (y[b] - y[a]) * (x[new] - x[a])
                        if sign * turn < 0:
                            break
                        length -= 1
                    chain[length] = new
                    length += 1
                for link in range(length - 1):
                    a, b = chain[link], chain[link + 1]
                    across, up = sign * (y[a] - y[b]), sign * (x[b] - x[a])
                    if across != 0 and count < len(sides):
                        side, size = sides[count], np.hypot(across, up)
                        side[X], side[Y] = first, second
                        side[ACROSS], side[UP] = across / size, up / size
                        side[INNER] = (across * x[a] + up * y[a]) / size + _ROUNDING
                        count += 1
    return count


@fast_kernel
def _count_beyond(edges: Floats, events: Columns, counts: Floats) -> None:
    for index in range(len(edges)):
        x, y = events[int(edges[index, X])], events[int(edges[index, Y])]
        across, up, inner = edges[index, ACROSS], edges[index, UP], edges[index, INNER]
        count = np.float32(0)
        for event in range(len(x)):
            count += np.float32(across * x[event] + up * y[event] > inner)
        counts[index] = count
