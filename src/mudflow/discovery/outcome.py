"""What `discover` returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from mudflow.clustering.pooled import PooledOutcome
from mudflow.core.arrays import Floats, Integers
from mudflow.core.membership import Nested
from mudflow.core.tables import Cell
from mudflow.core.text import counted, listed, unused_name
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.core.verdict import Review
from mudflow.discovery import wording
from mudflow.discovery.describe import DiscoveredCluster
from mudflow.discovery.groups import Status
from mudflow.discovery.placing import Placement
from mudflow.discovery.pool import Pool
from mudflow.model.inputs import Input
from mudflow.model.model import Model
from mudflow.model.result import Categories, Column, Result
from mudflow.study.sources import PathLike, Source

if TYPE_CHECKING:
    import pandas as pd

    from mudflow.plots.chart import Chart


SHOWN_FINDINGS, _SHOWN_SAMPLES = 10, 6
CLUSTER_COLUMNS = (
    "rank",
    "cluster",
    "status",
    "events",
    "percent_of_total",
    "phenotype",
    "parent",
    "nearest_population",
    "separation",
    "differences",
    "in_training",
    "looks_like",
    "percent_in_training",
    "since_training",
)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Discovery(PooledOutcome):
    """Clusters over one or more samples. `findings` are those that nobody gated, best first.

    `numbers` and `plane` have the cluster and the place of each event of the `pool`.
    `known_reviews` spares checking a sample twice.
    """

    model: Model
    inputs: tuple[Input, ...]
    clusters: tuple[DiscoveredCluster, ...]
    placements: tuple[Placement, ...]
    pool: Pool
    numbers: Integers
    plane: Floats
    known_reviews: dict[int, Review] = field(default_factory=dict)

    @property
    def findings(self) -> tuple[DiscoveredCluster, ...]:
        """The clusters that nobody gated, best first."""
        return tuple(cluster for cluster in self.clusters if cluster.rank)

    @property
    def set_aside(self) -> tuple[DiscoveredCluster, ...]:
        """The clusters that are no population. Each one's `looks_like` says why."""
        return tuple(each for each in self.clusters if each.looks_like and not each.rank)

    @property
    def reviews(self) -> dict[str, Review]:
        """Each sample's verdict, as `gate` gives it."""
        for place in set(range(len(self.samples))) - self.known_reviews.keys():
            self.known_reviews[place] = self.result(place).review
        return {name: self.known_reviews[place] for place, name in enumerate(self.samples)}

    @property
    def sources(self) -> list[Source]:
        return [each.source for each in self.inputs]

    @property
    def event_count(self) -> int:
        """The events of all samples."""
        return sum(placement.event_count for placement in self.placements)

    def rows(self, clusters: Sequence[DiscoveredCluster]) -> Iterator[dict[str, Cell]]:
        """These clusters' rows of `table`."""
        for each in clusters:
            cells: list[Cell] = [
                each.rank,
                each.number,
                str(each.status),
                each.events,
                100 * each.events / self.event_count,
                each.phenotype,
                path_text(each.parent),
                path_text(each.nearest),
                round(each.separation, 1) if each.nearest else None,
                ", ".join(each.differences),
                each.in_training,
                each.looks_like,
                each.percent_in_training,
                ", ".join(each.since_training),
            ]
            shares = {f"percent of {name}": share for name, share in self.percents(each).items()}
            yield self._row(CLUSTER_COLUMNS, cells, each.counts) | shares

    def percents(self, cluster: DiscoveredCluster) -> dict[str, float]:
        """A cluster's share of each sample."""
        parts = zip(self.samples, cluster.counts, self.placements, strict=True)
        return {name: 100 * count / max(own.event_count, 1) for name, count, own in parts}

    def table(self, *, every_cluster: bool = False) -> pd.DataFrame:
        """A row per finding, as in `findings.csv`, with its events in and share of each sample."""
        rows = self.rows(self.clusters if every_cluster else self.findings)
        return self._table(rows, CLUSTER_COLUMNS)

    def result(self, sample: str | int = 0, *, with_findings: bool = False) -> Result:
        """One sample, by name or position. `with_findings` adds them to its population tree."""
        place = self._place(sample)
        gated = self.pool.drawn[place].result or self.inputs[place].gate(self.pool.view.model)
        source = replace(gated.source, name=self.samples[place])
        gated = replace(gated, source=source, model=self.model.for_sample(gated.prepared))
        if with_findings:
            gated = self._with_findings(gated, self.placements[place].clusters)
        return replace(gated, cluster_columns=self._columns(self.placements[place]))

    def _charts(self) -> Mapping[str, Callable[[], Chart]]:
        """`embedding`, `markers` and, if there are any, `findings`."""
        from mudflow.discovery.figures import charts_of

        return charts_of(self)

    def learn(self, names: Mapping[int, str], *, as_gates: bool = False) -> Model:
        """A model that also gates these clusters, under these names. See `retrain`."""
        from mudflow.discovery.learning import add_populations

        clusters = [placement.clusters for placement in self.placements]
        return add_populations(
            self.model, self.inputs, clusters, names, as_gates=as_gates, seed=self.settings["seed"]
        )

    def save(
        self, folder: PathLike, export: Sequence[str] = (), *, report: bool = True
    ) -> list[str]:
        """Write a result folder, as `mudflow discover` does. Returns the exports' notes."""
        from mudflow.runs.discover import DiscoveryFolder

        return DiscoveryFolder(self, folder).save(export, report)

    def finding_paths(self) -> dict[int, PopulationPath]:
        """Where each finding goes in the population tree, by cluster number."""
        taken = {path[-1].casefold() for path in self.model.tree}
        return {
            each.number: (*each.parent, unused_name(each.name, taken)) for each in self.findings
        }

    def _columns(self, placement: Placement) -> dict[str, Column]:
        x, y = np.vstack([self.plane, np.full(2, np.nan, np.float32)])[placement.stand_ins].T
        clusters = placement.clusters
        statuses = [str(status) for status in Status]
        codes = [statuses.index(s) for s in (Status.BACKGROUND, *(c.status for c in self.clusters))]
        ranks = np.array([0, *(cluster.rank for cluster in self.clusters)], np.int32)
        return {
            "umap_1": x,
            "umap_2": y,
            "cluster": clusters,
            "status": Categories(statuses, np.array(codes, np.int8)[clusters]),
            "rank": ranks[clusters],
        }

    def _with_findings(self, gated: Result, clusters: Integers) -> Result:
        masks = Nested(gated.membership.masks, np.ones(len(clusters), bool))
        plot_axes = dict(gated.plot_axes)
        paths, axes = self.finding_paths(), self.pool.view.axes
        for each in self.findings:
            path = paths[each.number]
            masks[path] = (clusters == each.number) & masks.get(each.parent, True)
            plot_axes[path] = tuple(gated.prepared.own_axis(axes[at]) for at in each.axes)
        return replace(
            gated,
            tree=PopulationTree([*gated.tree, *paths.values()]),
            membership=replace(gated.membership, masks=masks),
            plot_axes=plot_axes,
        )

    def __repr__(self) -> str:
        sizes = f"{counted(self.event_count, 'event')} of {counted(len(self.samples), 'sample')}"
        lines = [f"{counted(len(self.findings), 'finding')} among {sizes}."]
        for each in self.findings[:SHOWN_FINDINGS]:
            lines += ["", *self._paragraph(each)]
        if self.set_aside:
            lines += [
                "",
                f"Set aside as no population: {'; '.join(wording.set_aside(self.set_aside))}.",
            ]
        flagged = {name: review for name, review in self.reviews.items() if review.reasons}
        lines += ["", f"To review: {listed(flagged, 3)}." if flagged else "Every sample passed."]
        for name, review in list(flagged.items())[:SHOWN_FINDINGS]:
            lines += [f"  {name}: {' '.join(reason.text for reason in review.reasons)}"]
        return "\n".join(lines)

    def _paragraph(self, finding: DiscoveredCluster) -> list[str]:
        size = (
            f"{counted(finding.events, 'event')} ({100 * finding.events / self.event_count:.3g}%)"
        )
        shares = sorted(self.percents(finding).items(), key=lambda each: -each[1])
        named = (f"{name} {share:.3g}% ({self.reviews[name].verdict})" for name, share in shares)
        lines = [
            f"{wording.what_it_is(finding)}: {size}. {wording.against_nearest(finding)}".strip(),
            wording.in_training(finding),
            f"Of each sample: {listed(named, _SHOWN_SAMPLES)}.",
        ]
        lines += [f"It looks like {finding.looks_like}."] if finding.looks_like else []
        return [f"{finding.rank:>2}. {finding.phenotype}", *(f"    {line}" for line in lines)]
