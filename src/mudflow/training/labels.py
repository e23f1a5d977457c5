"""The manual labels of a whole study, at one bit per event and population."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Array, Mask
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.study import Study, StudySample


@dataclass(frozen=True)
class SampleLabels:
    """Unknown events are in no mask, and `known` says which they are."""

    event_count: int
    packed: dict[PopulationPath, Array]
    packed_unknown: dict[PopulationPath, Array]
    unavailable: dict[PopulationPath, str]

    @classmethod
    def read(cls, study: Study, each: StudySample) -> "SampleLabels":
        membership, count = study.membership(each), each.sample.event_count
        unknown = {path: np.packbits(mask) for path, mask in membership.unknown.items()}
        packed = {ROOT: np.packbits(np.ones(count, bool))}
        for path, mask in membership.masks.items():
            packed[path] = np.packbits(mask) & ~unknown.get(path, np.uint8(0))
        return cls(count, packed, unknown, dict(membership.unavailable))

    def has(self, path: PopulationPath) -> bool:
        return path in self.packed

    def count(self, path: PopulationPath) -> int:
        return int(np.bitwise_count(self.packed[path]).sum()) if self.has(path) else 0

    def mask(self, path: PopulationPath) -> Mask:
        if not self.has(path):
            return np.zeros(self.event_count, bool)
        return np.unpackbits(self.packed[path], count=self.event_count).view(bool)

    def known(self, path: PopulationPath) -> Mask:
        if path not in self.packed_unknown:
            return np.full(self.event_count, self.has(path))
        return np.unpackbits(~self.packed_unknown[path], count=self.event_count).view(bool)


def pooled(labels: Iterable[SampleLabels], path: PopulationPath) -> Array:
    """One population's bits, across the samples given. All of them must have it."""
    return np.concatenate([each.packed[path] for each in labels])
