"""Drawing gates around given events, for the highest F1. Points are `(axes, events)`, scaled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.f1 import f1_score
from mudflow.gates.shapes import Polygon, Rectangle

_EVENTS_PER_SIDE, _SEARCHED_PER_SIDE = 5_000, 100_000
_MARGIN = 0.02  # of an axis, around the outermost events
_DIRECTIONS = 32
_MOST_CUTS = 12
_MOST_CHAINED = 4
_WORTH_A_CORNER = 2e-4  # gains in F1
_WORTH_A_DENT = 0.003
_WORTH_A_GATE = 0.01
_CLOSE_ENOUGH = 0.995
_NUDGE_STEPS = (0.16, 0.08, 0.08, 0.04, 0.02, 0.01)  # of the gate's size
_NUDGES = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


class FittedShape(NamedTuple):
    """A shape on some rows of the points."""

    rows: tuple[int, ...]
    shape: Polygon | Rectangle
    inside: bool = True

    def contains(self, points: Floats) -> Mask:
        return np.equal(self.shape.contains(points[list(self.rows)]), self.inside)


def fit_outlines(
    points: Floats, parent: Mask, wanted: Mask, weights: Floats | None = None
) -> list[FittedShape]:
    """Gates whose intersection with `parent` is nearest to `wanted`.

    One gate if there are at most two axes. Otherwise a few, each on the axes that help most.
    `weights` are how many events each point stands for.
    """
    shares: Floats = np.ones(len(parent)) if weights is None else weights.astype(float)
    parent = parent & np.isfinite(points).all(axis=0)

    def score(outlines: list[FittedShape]) -> float:
        found = _within(points, parent, outlines)
        counts = (round(float(shares @ mask)) for mask in (found & wanted, found, wanted))
        return f1_score(*counts, empty=1.0)

    if len(points) <= 2:
        rows = tuple(range(len(points)))
        best = _fit(points, shares, rows, parent, wanted)
        if score([best]) < 0.9 and (parent & wanted).any():
            around_others = _fit(points, shares, rows, parent, parent & ~wanted)._replace(
                inside=False
            )
            best = max(best, around_others, key=lambda outline: score([outline]))
        return [best]

    # The search goes over every axis several times.
    kept, shares = _thinned(shares, parent, wanted, _SEARCHED_PER_SIDE)
    points, parent, wanted = points[:, kept], parent[kept], wanted[kept]
    chain: list[FittedShape] = []
    generous: list[FittedShape] = []
    while len(generous) < _MOST_CHAINED and (not chain or score(chain) < 1 - _WORTH_A_GATE):
        # Each gate first keeps nearly all wanted events, since later ones can remove the others.
        left = _within(points, parent, generous)
        leniency = max(1.0, float(shares @ left) / max(1.0, float(shares @ wanted)))
        rows = _telling_pair(points, shares, left, wanted, leniency)
        generous.append(_fit(points, shares, rows, left, wanted, leniency))
        tightened = generous.copy()
        for at in reversed(range(len(tightened))):
            others = _within(points, parent, tightened[:at] + tightened[at + 1 :])
            tightened[at] = _fit(points, shares, tightened[at].rows, others, wanted)
        if not chain or score(tightened) > score(chain) + _WORTH_A_GATE:
            chain = tightened
    return chain


def _thinned(weights: Floats, parent: Mask, wanted: Mask, most: int) -> tuple[Integers, Floats]:
    """At most so many of the wanted events and of the others, with their new weights."""
    sides = [np.flatnonzero(parent & wanted), np.flatnonzero(parent & ~wanted)]
    kept = [side[:: 1 + len(side) // most] for side in sides]
    shares = [len(side) / max(1, len(few)) for side, few in zip(sides, kept, strict=True)]
    events = np.concatenate(kept)
    return events, weights[events] * np.repeat(shares, list(map(len, kept)))


def _within(points: Floats, parent: Mask, outlines: list[FittedShape]) -> Mask:
    for outline in outlines:
        parent = parent & outline.contains(points)
    return parent


@dataclass(frozen=True)
class _Events:
    """A bounded share of events. Each stands for `weights` of them, `hits` of which are wanted.

    A `leniency` above 1 turns F1 into a score that minds lost events more than stray ones.
    """

    points: Floats
    weights: Floats
    hits: Floats
    wanted_count: float
    leniency: float

    @classmethod
    def of(
        cls, points: Floats, weights: Floats, parent: Mask, wanted: Mask, leniency: float
    ) -> "_Events":
        events, own = _thinned(weights, parent, wanted, _EVENTS_PER_SIDE)
        return cls(points[:, events], own, own * wanted[events], float(weights @ wanted), leniency)

    def f1(self, selected: Mask) -> float:
        return float(self.f1_of(self.hits @ selected, self.weights @ selected))

    def f1_of(self, hits: Floats, selected: Floats) -> Floats:
        return (1 + self.leniency) * hits / (selected + self.leniency * self.wanted_count)


class _Cuts:
    """Straight cuts in fixed directions. Each keeps the events up to its offset."""

    def __init__(self, events: _Events, directions: Floats) -> None:
        self.events = events
        self.distances = directions @ events.points
        self.orders: Integers = np.argsort(self.distances, axis=1, kind="stable")
        self.offsets: dict[int, float] = {}

    def kept(self, without: int = -1) -> Mask:
        kept = np.ones(self.distances.shape[1], bool)
        for direction, offset in self.offsets.items():
            if direction != without:
                kept &= self.distances[direction] <= offset
        return kept

    def best_offset(self, direction: int, kept: Mask) -> tuple[float, float]:
        """The F1 of the best cut, and its offset: midway between two events, or infinite."""
        order = self.orders[direction][kept[self.orders[direction]]]
        events, distances = self.events, np.append(self.distances[direction, order], np.inf)
        f1 = events.f1_of(events.hits[order].cumsum(), events.weights[order].cumsum())
        at = int(np.argmax(f1 * (distances[1:] > distances[:-1])))
        return float(f1[at]), float(distances[at : at + 2].mean())

    def search(self, most: int) -> float:
        """Add the most useful cut, then let the others settle, while that helps. Returns the F1."""
        while len(self.offsets) < most:
            kept = self.kept()
            unused = [at for at in range(len(self.orders)) if at not in self.offsets]
            (f1, offset), direction = max((self.best_offset(at, kept), at) for at in unused)
            if f1 < self.events.f1(kept) + _WORTH_A_CORNER:
                break
            self.offsets[direction] = offset
            for direction in self.offsets:
                self.offsets[direction] = self.best_offset(direction, self.kept(direction))[1]
        return self.events.f1(self.kept())


def _telling_pair(
    points: Floats, weights: Floats, parent: Mask, wanted: Mask, leniency: float
) -> tuple[int, ...]:
    """The axis on which a range does best, and the one on which a second range adds most."""
    rows: list[int] = []
    if not (parent & wanted).any():
        return (0, 1)
    events = _Events.of(points, weights, parent, wanted, leniency)
    for _ in range(2):
        ranges = {
            row: _Cuts(events, np.outer([1, -1], np.eye(len(points))[row]))
            for row in range(len(points))
            if row not in rows
        }
        rows.append(max(ranges, key=lambda row: ranges[row].search(2)))
        kept = ranges[rows[-1]].kept()
        events = _Events(
            events.points[:, kept],
            events.weights[kept],
            events.hits[kept],
            events.wanted_count,
            leniency,
        )
    return tuple(rows)


def _fit(
    points: Floats,
    weights: Floats,
    rows: tuple[int, ...],
    parent: Mask,
    wanted: Mask,
    leniency: float = 1.0,
) -> FittedShape:
    points = points[list(rows)]
    inner = points[:, parent & wanted].astype(np.float64)
    if not inner.size:  # an empty gate, just beyond every event
        inner = points[:, parent].max(axis=1, keepdims=True, initial=0) + 2.0 * _MARGIN
    low, high = inner.min(axis=1) - _MARGIN, inner.max(axis=1) + _MARGIN
    near = parent & Rectangle(tuple(low), tuple(high)).contains(points)
    events = _Events.of(points, weights, near, wanted, leniency)
    directions = np.array([[1.0], [-1.0]]) if len(rows) == 1 else _directions(inner)
    cuts = _Cuts(events, directions)
    if near.any():
        cuts.search(min(_MOST_CUTS, len(directions)))
    if len(rows) == 1:
        start, end = -cuts.offsets.get(1, np.inf), cuts.offsets.get(0, np.inf)
        return FittedShape(
            rows, Rectangle((float(max(low[0], start)),), (float(min(high[0], end)),))
        )
    corners = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
    for direction, offset in cuts.offsets.items():
        corners = _clipped(corners, corners @ directions[direction] - offset)
    return FittedShape(
        rows, _nudged(corners, events, high - low) if near.any() else _polygon(corners)
    )


def _directions(points: Floats) -> Floats:
    """The axes, and directions spread evenly around the cloud's own shape, however thin it is."""
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False)
    variances, main_axes = np.linalg.eigh(np.cov(points, bias=True) + 1e-8 * np.eye(2))
    around = np.column_stack([np.cos(angles), np.sin(angles)]) @ (main_axes / variances**0.5).T
    return np.vstack([around, np.eye(2), -np.eye(2)])


def _clipped(corners: Floats, excess: Floats) -> Floats:
    """The part of a convex polygon where `excess`, given at each corner, is not above zero."""
    kept = []
    for at in range(len(corners)):
        before, here = excess[at - 1], excess[at]
        if (before > 0) != (here > 0):
            kept.append(
                corners[at - 1] + (corners[at] - corners[at - 1]) * before / (before - here)
            )
        if here <= 0:
            kept.append(corners[at])
    return np.array(kept)


def _polygon(corners: Floats) -> Polygon:
    return Polygon(tuple(map(tuple, corners.tolist())))


def _nudged(corners: Floats, events: _Events, size: Floats) -> Polygon:
    """Move single corners and add new ones, which finds in-between angles and dents."""

    def score(corners: Floats) -> float:
        return events.f1(_polygon(corners).contains(events.points))

    def best_move(corners: Floats, at: int, step: float) -> tuple[float, Floats]:
        moves = np.repeat(corners[None], len(_NUDGES), axis=0)
        moves[:, at] += _NUDGES * step * size
        return max(((score(moved), moved) for moved in moves), key=lambda move: move[0])

    best = score(corners)
    for step in _NUDGE_STEPS:
        for at in reversed(range(len(corners) if best < _CLOSE_ENOUGH else 0)):
            f1, moved = best_move(corners, at, step)
            if f1 > best + _WORTH_A_CORNER:
                best, corners = f1, moved
            middle = (corners[at - 1] + corners[at]) / 2
            f1, moved = best_move(np.insert(corners, at, middle, axis=0), at, step)
            if f1 > best + _WORTH_A_DENT:
                best, corners = f1, moved
    return _polygon(corners)
