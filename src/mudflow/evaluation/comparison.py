"""One test sample: its predicted gating set against the manual one."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.membership import Membership, deepest_population
from mudflow.core.parallel import map_threads
from mudflow.core.tables import Cell
from mudflow.core.tree import ROOT, PopulationPath, PopulationTree, path_text
from mudflow.evaluation.agreement import central_similarity, confidence_bins
from mudflow.model.result import Result
from mudflow.predict.medians import read_axes
from mudflow.preprocess.axes import Axis

UNGATED_LABEL, UNASSIGNED_LABEL = -1, -2
NOT_LEARNED, NOT_GATED = "not learned", "not gated"


@dataclass(frozen=True)
class Comparison:
    """`paths` are the populations to score, and `axes` the channels that the model classifies on.

    Only `held_out` events count, and for each population only those whose manual label is known.
    `excused` gives the reason for each population that this test says nothing about.
    `merged` gives each population that was found only together with others its whole group. The
    result holds such a group under its first population.
    """

    manual: Membership
    result: Result
    paths: Sequence[PopulationPath]
    axes: tuple[Axis, ...]
    held_out: Mask
    excused: Mapping[PopulationPath, str]
    merged: Mapping[PopulationPath, Sequence[PopulationPath]] = field(default_factory=dict)

    @cached_property
    def available(self) -> list[PopulationPath]:
        return [path for path in self.paths if not self._why_unavailable(path)]

    @cached_property
    def values(self) -> Floats:
        """`(axes, events)`, scaled."""
        values = read_axes(self.result.sample, self.result.prepared.projection(self.axes))
        for row, axis in zip(values, self.axes, strict=True):
            row[:] = axis.scale.forward(row)
        return values

    def known(self, path: PopulationPath) -> Mask:
        unknown = self.manual.unknown.get(path)
        return self.held_out if unknown is None else self.held_out & ~unknown

    def masks(self, path: PopulationPath, among: Mask) -> tuple[Mask, Mask]:
        """The manual and the predicted population."""
        if path == ROOT:
            return among, among
        return self.manual.masks[path] & among, self.result.membership.masks[path] & among

    def score_rows(self, *, central: bool = True) -> list[dict[str, Cell]]:
        def scored(path: PopulationPath) -> dict[str, Cell]:
            row = unscored_row(path, self._why_unavailable(path))
            others = (other for other in self.merged.get(path, ()) if other != path)
            row["merged_with"] = "; ".join(map(path_text, others))
            return row if row["unavailable"] else row | self._measures(path, values)

        values = self.values if central and self.available else None
        return map_threads(scored, self.paths) if central else list(map(scored, self.paths))

    def confusion(self) -> Counter[tuple[int, int]]:
        """Events per manual and predicted label: the place in `paths` of the deepest population."""
        tree, count = PopulationTree(self.paths), len(self.held_out)
        places = {path: place for place, path in enumerate(self.paths)}
        label_of = np.array([*(places.get(path, UNGATED_LABEL) for path in tree), UNGATED_LABEL])
        manual = label_of[deepest_population(tree, self._among(self.manual, self.paths), count)]
        masks = self._among(self.result.membership, self.available)
        predicted = label_of[deepest_population(tree, masks, count)]
        comparable = np.isin(manual, [UNGATED_LABEL, *map(places.__getitem__, self.available)])
        predicted[self.result.unassigned] = UNASSIGNED_LABEL
        size = len(self.paths) + 2
        pairs = ((manual + 2) * size + predicted + 2)[self._wholly_known & comparable]
        counts = np.bincount(pairs, minlength=size**2).reshape(size, size)
        return Counter(
            {(int(i) - 2, int(j) - 2): int(counts[i, j]) for i, j in np.argwhere(counts)}
        )

    def confidence_bins(self) -> Floats:
        """An assigned event is right if it is in all of its manual populations and in no other."""
        right = np.ones(len(self.held_out), bool)
        for path in self.available:
            right &= self.manual.masks[path] == self.result.membership.masks[path]
        counted = self._wholly_known & ~self.result.unassigned
        return confidence_bins(self.result.confidence[counted], right[counted])

    @cached_property
    def _wholly_known(self) -> Mask:
        known = self.held_out & bool(self.available)
        for path in self.available:
            known &= self.known(path)
        return known

    @staticmethod
    def _among(side: Membership, paths: Sequence[PopulationPath]) -> dict[PopulationPath, Mask]:
        return {path: side.masks[path] for path in paths if path in side.masks}

    def _why_unavailable(self, path: PopulationPath) -> str:
        if path not in self.manual.masks:
            return f"no manual gate: {self.manual.unavailable[path]}"
        if path not in self.result.membership.masks:
            return f"{NOT_LEARNED}: {self.result.membership.unavailable[path]}"
        return self.excused.get(path, "")

    def _measures(self, path: PopulationPath, columns: Floats | None) -> dict[str, Cell]:
        known = self.known(path)
        group = [self.masks(each, known) for each in self.merged.get(path, [path])]
        manual, predicted = np.logical_or.reduce([pair[0] for pair in group]), group[0][1]
        total, by_hand, found, shared = (
            int(np.count_nonzero(mask)) for mask in (known, manual, predicted, manual & predicted)
        )
        # A group shares its scores, and says nothing of how many events each of its parts has.
        counts: tuple[float, float] = by_hand, found
        if path in self.merged:
            counts = int(self.masks(path, known)[0].sum()), math.nan
        parents = [int(np.count_nonzero(mask)) for mask in self.masks(path[:-1], known)]
        values = (
            *counts,
            _ratio(shared, found),
            _ratio(shared, by_hand),
            _ratio(2 * shared, by_hand + found),
            math.nan if columns is None else central_similarity(columns, manual, predicted),
            *(100 * _ratio(n, whole) for n, whole in zip(counts, parents, strict=True)),
            *(100 * _ratio(n, total) for n in counts),
        )
        return dict(zip(_MEASURES, map(float, values), strict=True))


_MEASURES = (
    "manual_count",
    "predicted_count",
    "precision",
    "recall",
    "f1",
    "central_similarity",
    "manual_percent_of_parent",
    "predicted_percent_of_parent",
    "manual_percent_of_total",
    "predicted_percent_of_total",
)


def unscored_row(path: PopulationPath, reason: str) -> dict[str, Cell]:
    blank = dict.fromkeys(_MEASURES, math.nan)
    return {"population": path_text(path), **blank, "merged_with": "", "unavailable": reason}


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
