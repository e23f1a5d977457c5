"""The manual labels of a whole study, at one bit per event and population."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Array, Mask
from mudflow.core.spilling import SpilledArray
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.study.study import Study, StudySample


@dataclass(frozen=True)
class SampleLabels:
    """Unknown events are in no mask, and `known` says which they are.

    `rows` has the row of `packed` for each population, and `unknown_rows` for its unknown events.
    A `skipped` population is not known, and its mask is what its children were drawn on.
    """

    event_count: int
    packed: SpilledArray
    rows: dict[PopulationPath, int]
    unknown_rows: dict[PopulationPath, int]
    counts: list[int]
    unavailable: dict[PopulationPath, str]
    skipped: tuple[PopulationPath, ...] = ()

    @classmethod
    def read(cls, study: Study, each: StudySample) -> "SampleLabels":
        membership, count = study.membership(each), each.sample.event_count
        masks = {ROOT: np.ones(count, bool), **membership.masks}
        rows = {path: row for row, path in enumerate(masks)}
        unknown_rows = {path: row for row, path in enumerate(membership.unknown, len(rows))}
        packed = np.array(list(map(np.packbits, (*masks.values(), *membership.unknown.values()))))
        for path in rows.keys() & unknown_rows.keys():
            packed[rows[path]] &= ~packed[unknown_rows[path]]
        counts = [int(np.bitwise_count(packed[row]).sum()) for row in rows.values()]
        return cls(
            count,
            SpilledArray(packed),
            rows,
            unknown_rows,
            counts,
            dict(membership.unavailable),
            each.skipped,
        )

    def has(self, path: PopulationPath) -> bool:
        return path in self.rows

    def count(self, path: PopulationPath) -> int:
        return self.counts[self.rows[path]] if self.has(path) else 0

    def count_within(self, parent: PopulationPath) -> int:
        """How many events its children were drawn on."""
        return self.count_within(parent[:-1]) if parent in self.skipped else self.count(parent)

    def bits(self, path: PopulationPath) -> Array:
        """The packed flags of a population that the sample has."""
        return self._row(self.rows[path])

    def mask(self, path: PopulationPath) -> Mask:
        if path in self.skipped:
            return self.mask(path[:-1])
        if not self.has(path):
            return np.zeros(self.event_count, bool)
        return np.unpackbits(self.bits(path), count=self.event_count).view(bool)

    def known(self, path: PopulationPath) -> Mask:
        if path not in self.unknown_rows:
            return np.full(self.event_count, self.has(path))
        return np.unpackbits(~self._row(self.unknown_rows[path]), count=self.event_count).view(bool)

    def _row(self, row: int) -> Array:
        return np.asarray(self.packed.load(row, row + 1)[0])


class Masks(Mapping[PopulationPath, Mask]):
    """A sample's masks, each unpacked only when it is asked for."""

    def __init__(self, labels: SampleLabels) -> None:
        self._labels = labels

    def __contains__(self, path: object) -> bool:
        return path in self._labels.rows

    def __getitem__(self, path: PopulationPath) -> Mask:
        return self._labels.mask(path)

    def __iter__(self) -> Iterator[PopulationPath]:
        return iter(self._labels.rows)

    def __len__(self) -> int:
        return len(self._labels.rows)
