"""A population tree as numbers: a few label channels, on which each population is a range.

Populations are numbered depth first, so a parent's range holds those of its children. An event
has one number per channel, so populations that may overlap go on different channels.
"""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import NamedTuple

import numpy as np

from mudflow.core.arrays import Integers
from mudflow.core.channels import name_key
from mudflow.core.tables import Cell
from mudflow.core.tree import ROOT, PopulationPath, PopulationTree, path_text
from mudflow.gates.gating import Bounds, Gate
from mudflow.gates.shapes import Rectangle
from mudflow.model.result import Result
from mudflow.predict.steps import Step, rivals, shaped
from mudflow.preprocess.axes import Axis

KEY_COLUMNS = ("sample", "population", "channel", "first_label", "last_label", "count")
_CHANNEL_NAME = "AutoLabel"
_TELLING_EVENTS = 64  # no two acquisitions begin with the same


class LabelRange(NamedTuple):
    channel: str
    first: int
    last: int


@dataclass(frozen=True)
class LabelChannels:
    """`ranges` is in the order of the tree. An event in no range of a channel has 0 there."""

    ranges: dict[PopulationPath, LabelRange]
    columns: dict[str, Integers]

    def meaning(self, result: Result) -> str:
        """Changes when a number comes to stand for another population, or a row another event."""
        sample = result.sample
        first = np.ascontiguousarray(sample.read_rows(0, min(sample.event_count, _TELLING_EVENTS)))
        numbers = ascii([sample.event_count, *self.ranges.items()]).encode()
        return hashlib.sha256(numbers + first.tobytes()).hexdigest()

    def key_rows(self, result: Result) -> list[dict[str, Cell]]:
        return [
            dict(
                zip(KEY_COLUMNS, (result.name, path_text(p), *span, result.counts[p]), strict=True),
                **result.sign_off,
            )
            for p, span in self.ranges.items()
        ]


def label_channels(
    result: Result, steps: Sequence[Step], taken: Iterable[str] = ()
) -> LabelChannels:
    """Number the available populations, on channels named unlike the sample's and `taken`.

    The numbers follow from the model's `steps` alone, so they are the same in every sample. Only
    a population whose gate has come to overlap a neighbour's moves, to a channel of its own.
    """
    masks = result.membership.masks
    tree = PopulationTree(path for path in result.tree if path in masks)
    used = {name_key(name) for name in (*taken, *(c.name for c in result.sample.channels))}
    names = (f"{_CHANNEL_NAME}{number if number > 1 else ''}" for number in count(1))
    unused = (name for name in names if name_key(name) not in used)
    ranges = _Numbering(tree, steps, unused).ranges
    columns: dict[str, Integers] = {}
    for path, (channel, first, _) in ranges.items():
        if channel not in columns:
            columns[channel] = np.zeros(result.sample.event_count, np.int16)
        columns[channel][masks[path]] = first
    for path, (channel, first, last) in list(ranges.items()):
        if not np.array_equal(
            (columns[channel] >= first) & (columns[channel] <= last), masks[path]
        ):
            ranges[path] = LabelRange(next(unused), 1, 1)
            columns[ranges[path].channel] = masks[path].astype(np.int16)
    return LabelChannels({path: ranges[path] for path in tree}, columns)


def _exclusive(steps: Sequence[Step]) -> set[tuple[PopulationPath, ...]]:
    """Gates drawn apart may share a sliver. Rectangles on either side of a line do not."""
    drawn = {path: step.gate for path, step in shaped(steps).items()}
    return {
        pair
        for pair in rivals(steps)
        if not drawn.keys() >= set(pair) or _divided(*map(drawn.__getitem__, pair))
    }


def _divided(first: Gate, second: Gate) -> bool:
    def ranges(gate: Gate) -> dict[Axis, Bounds]:
        if not (isinstance(shape := gate.shape, Rectangle) and gate.inside):
            return {}
        return dict(zip(gate.axes, zip(shape.low, shape.high, strict=True), strict=True))

    ours, theirs = ranges(first), ranges(second)
    return any(
        low is not None and high is not None and high <= low
        for axis in ours.keys() & theirs.keys()
        for low, high in ((ours[axis][0], theirs[axis][1]), (theirs[axis][0], ours[axis][1]))
    )


class _Numbering:
    """`ranges` lists parents before their children."""

    def __init__(self, tree: PopulationTree, steps: Sequence[Step], names: Iterator[str]) -> None:
        self._tree = tree
        self._rivals = _exclusive(steps)
        self.ranges: dict[PopulationPath, LabelRange] = {}
        self._waiting = deque(self._exclusive_groups(ROOT))
        residents: dict[str, list[PopulationPath]] = {}
        highest: dict[str, int] = {}
        while self._waiting:
            group = self._waiting.popleft()
            free = (name for name, paths in residents.items() if self._disjoint(group, paths))
            channel = next(free, None) or next(names)
            residents.setdefault(channel, []).extend(group)
            highest[channel] = self._number(group, channel, highest.get(channel, 0))

    def _number(self, group: list[PopulationPath], channel: str, highest: int) -> int:
        for path in group:
            first = highest + 1
            self.ranges[path] = LabelRange(channel, first, first)
            nested, *others = self._exclusive_groups(path) or [[]]
            self._waiting.extend(others)
            highest = self._number(nested, channel, first)
            self.ranges[path] = LabelRange(channel, first, highest)
        return highest

    def _exclusive_groups(self, parent: PopulationPath) -> list[list[PopulationPath]]:
        """The children, in groups whose members share no event. The largest comes first."""
        groups: list[list[PopulationPath]] = []
        for path in self._tree.children(parent):
            home = next((group for group in groups if self._disjoint([path], group)), None)
            if home is None:
                groups.append(home := [])
            home.append(path)
        return sorted(groups, key=len, reverse=True)

    def _disjoint(self, these: list[PopulationPath], those: list[PopulationPath]) -> bool:
        return all(
            any((one[:depth], other[:depth]) in self._rivals for depth in range(1, len(one) + 1))
            for one, other in product(these, those)
        )
