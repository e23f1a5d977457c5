"""What `cluster` returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mudflow.clustering.describe import Cluster
from mudflow.clustering.partition import Partition
from mudflow.clustering.pooled import PooledOutcome
from mudflow.clustering.reading import Reader
from mudflow.core.arrays import Integers
from mudflow.core.errors import InputError
from mudflow.core.membership import Membership, PackedMasks
from mudflow.core.parallel import tiles
from mudflow.core.tables import Cell
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.core.verdict import Reason, Review
from mudflow.model.result import Result
from mudflow.study.sources import PathLike, Source

if TYPE_CHECKING:
    import pandas as pd

    from mudflow.plots.chart import Chart

CLUSTER_COLUMNS = ("cluster", "events", "percent", "phenotype", "nearest_cluster", "differences")
UNCHECKED = Reason("technical", "unchecked", "Clustering does not check a sample's quality.")
_MOST_PRINTED = 40
_PLACED_AT_ONCE = 131_072


class Member(NamedTuple):
    """A sample. Of the events `within` its root, those `drawn` were clustered directly."""

    source: Source
    drawn: Integers
    within: int


@dataclass(frozen=True, repr=False, kw_only=True)
class ClusteredResult(Result):
    """A sample whose populations are clusters. `cluster` is each event's number, or 0."""

    cluster: Integers

    @cached_property
    def review(self) -> Review:
        return Review((UNCHECKED,))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Clustering(PooledOutcome):
    """Clusters over one or more samples. No sample's events are held: `result` reads them."""

    reader: Reader
    members: tuple[Member, ...]
    partition: Partition
    clusters: tuple[Cluster, ...]
    _counts: dict[int, Integers] = field(default_factory=dict)

    @property
    def sources(self) -> list[Source]:
        return [each.source for each in self.members]

    @property
    def paths(self) -> list[PopulationPath]:
        """Each cluster's path in the `tree`."""
        return [(*self.reader.root, each.name) for each in self.clusters]

    @property
    def tree(self) -> PopulationTree:
        """The clusters as populations, under the root gate if there is one."""
        return PopulationTree([self.reader.root, *self.paths])

    @cached_property
    def counts(self) -> Integers:
        """`(samples, clusters)`."""
        for place in range(len(self.members)):
            if place not in self._counts:
                self.result(place)
        return np.array([self._counts[place] for place in range(len(self.members))])

    @property
    def event_count(self) -> int:
        """The events of all samples, or of their root gates."""
        return sum(each.within for each in self.members)

    def rows(self) -> Iterator[dict[str, Cell]]:
        """The rows of `table`."""
        for each, counts in zip(self.clusters, self.counts.T.tolist(), strict=True):
            cells: list[Cell] = [
                each.number,
                sum(counts),
                100 * sum(counts) / self.event_count,
                each.phenotype,
                each.nearest or None,
                ", ".join(each.differences),
            ]
            yield self._row(CLUSTER_COLUMNS, cells, counts)

    def table(self) -> pd.DataFrame:
        """A row per cluster, as in `clusters.csv`, with its events in each sample."""
        return self._table(self.rows(), CLUSTER_COLUMNS)

    def result(self, sample: str | int = 0) -> ClusteredResult:
        """One sample, by name or position."""
        place = self._place(sample)
        member, reader = self.members[place], self.reader
        prepared, masks, inside = reader.open(member.source)
        if inside.sum() != member.within:
            raise InputError(f"{member.source.file_name} has changed. Cluster it again.")
        numbers = np.zeros(len(inside), np.int32)
        start = sum(len(each.drawn) for each in self.members[:place])
        numbers[member.drawn] = self.partition.numbers[start : start + len(member.drawn)]
        waiting, projection = inside.copy(), prepared.projection(reader.axes)
        waiting[member.drawn] = False
        for tile in tiles(len(inside), _PLACED_AT_ONCE):
            if len(events := np.flatnonzero(waiting[tile])):
                rows = prepared.sample.read_rows(tile.start, tile.stop)[events]
                values = projection.scaled(rows).T
                finite = np.isfinite(values).all(axis=1)
                numbers[tile.start + events[finite]] = self.partition.place(values[finite])
                waiting[tile.start + events[finite]] = False
        self._counts[place] = np.bincount(numbers, minlength=len(self.clusters) + 1)[1:]

        shown, packed = dict(reader.root_axes), PackedMasks.of(masks, len(numbers))
        for each, path in zip(self.clusters, self.paths, strict=True):
            packed.bits[path] = np.packbits(numbers == each.number, bitorder="little")
            shown[path] = tuple(reader.axes[at] for at in each.axes)
        stains = {
            axis.detector: prepared.own_axis(axis)
            for axis in reversed(reader.panel.axes)
            if axis.detector in prepared.matched and reader.panel.channel_of(axis).stained
        }
        missing = counted(int(waiting.sum()), "event")
        note = f"{member.source.file_name}: {missing} with missing values (NaN) left unassigned."
        return ClusteredResult(
            source=replace(member.source, name=self.samples[place]),
            prepared=prepared,
            tree=self.tree,
            membership=Membership(packed),
            confidence=np.full(len(numbers), np.nan, np.float32),
            unassigned=waiting,
            plot_axes={path: tuple(map(prepared.own_axis, axes)) for path, axes in shown.items()},
            stained_axes=tuple(reversed(stains.values())),
            notes=(note,) if waiting.any() else (),
            cluster=numbers,
            cluster_columns={"cluster": numbers},
        )

    def _charts(self) -> Mapping[str, Callable[[], Chart]]:
        """`map`, `markers` and `clusters`."""
        from mudflow.clustering.figures import charts_of

        return charts_of(self)

    def save(
        self, folder: PathLike, export: Sequence[str] = (), *, report: bool = True
    ) -> list[str]:
        """Write a result folder, as `mudflow cluster` does. Returns notes for the user."""
        from mudflow.runs.cluster import ClusteringFolder

        return ClusteringFolder(self, folder).save(export, report)

    def __repr__(self) -> str:
        return self.summary(_MOST_PRINTED)

    def summary(self, most: int) -> str:
        """A line for each of the `most` largest clusters."""
        within = f" in {path_text(self.reader.root)}" if self.reader.root else ""
        samples = counted(len(self.members), "sample")
        lines = [
            f"{self.settings['method']}: {counted(len(self.clusters), 'cluster')} among "
            f"{counted(self.event_count, 'event')}{within} of {samples}."
        ]
        sizes = self.counts.sum(axis=0).tolist()
        width = len(f"{max(sizes, default=0):,}")
        for each, size in zip(self.clusters[:most], sizes, strict=False):
            share = size / self.event_count
            lines.append(f"{each.number:>3}  {size:>{width},}  {share:>6.2%}  {each.phenotype}")
        if others := self.clusters[most:]:
            lines.append(f"     and {counted(len(others), 'smaller one')}")
        if noise := self.event_count - sum(sizes):
            lines.append(f"In no cluster: {noise:,} ({noise / self.event_count:.2%}).")
        return "\n".join(lines)
