"""One gated sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from mudflow.core.arrays import Array, Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.membership import Membership, Nested, PackedMasks, deepest_population
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample, Spillover
from mudflow.core.tables import Cell
from mudflow.core.text import unique_names, unused_name
from mudflow.core.tree import ROOT, UNASSIGNED, UNGATED, PopulationPath, PopulationTree, path_text
from mudflow.core.verdict import Review
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gate, Gating
from mudflow.model.gates import Gates, GateSource, Placement, PopulationName
from mudflow.predict.doubts import inherited, uninherited
from mudflow.predict.medians import population_medians
from mudflow.predict.passes import sequence_for
from mudflow.predict.recounting import affected_by, recount
from mudflow.predict.steps import Timed, decided_by
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.panel import Prepared
from mudflow.preprocess.steady import Steadiness, find_steadiness
from mudflow.study.sources import Source

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData
    from matplotlib.figure import Figure

    from mudflow.assay.outcome import AssayOutcome
    from mudflow.model.model import Model
    from mudflow.quality.judge import Checked

STATISTICS_COLUMNS = (
    "sample",
    "population",
    "parent",
    "count",
    "percent_of_parent",
    "percent_of_total",
)
EVENT_COLUMNS = ("population", "confidence", "umap_1", "umap_2", "cluster", "status", "rank")


class Categories(NamedTuple):
    """A text column, as an index into `names` per event."""

    names: Sequence[str]
    codes: Integers


class Flags(NamedTuple):
    """A Boolean column, at a bit per event with the lowest bit first."""

    bits: Array


Column = Array | Categories | Flags | None
"""None is a population that is not available: it is shown as missing, never as False."""


class AppliedDriftCorrection(msgspec.Struct, frozen=True):
    """For deciding these populations, a channel's scaled values became `value * gain + offset`."""

    populations: tuple[str, ...]
    channel: str
    gain: float
    offset: float


@dataclass(frozen=True, repr=False)
class Result:
    """Membership per population is the truth. `population` and `statistics` are views of it.

    `source` has the sample's name, sample-sheet row and workspace. `plot_axes` has the axes that
    each population was drawn on, and `stained_axes` every stain on its scale, both under this
    sample's own channel names. `sign_off` says, for exports, who corrected or approved it.
    `placements` has the gate of each population that a shape decided, with its source and doubt.
    `cluster_columns` are what `discover` or `cluster` add to the event table.
    """

    source: Source
    prepared: Prepared
    tree: PopulationTree
    membership: Membership
    confidence: Floats
    unassigned: Mask
    plot_axes: Mapping[PopulationPath, tuple[Axis, ...]] = field(default_factory=dict)
    stained_axes: tuple[Axis, ...] = ()
    corrections: tuple[AppliedDriftCorrection, ...] = ()
    notes: tuple[str, ...] = ()
    model: Model | None = None
    assay: AssayOutcome | None = None
    sign_off: Mapping[str, str] = field(default_factory=dict)
    placements: Mapping[PopulationPath, Placement] = field(default_factory=dict)
    known_steadiness: Steadiness | None = None
    cluster_columns: Mapping[str, Column] = field(default_factory=dict)

    def knowing(self, statistics_rows: list[dict[str, Cell]], review: Review) -> Result:
        """Take these from a stored record, in place of working them out again."""
        vars(self).update(statistics_rows=statistics_rows, review=review)
        return self

    @cached_property
    def packed(self) -> PackedMasks:
        """The membership at a bit per event."""
        return PackedMasks.of(self.membership.masks, self.sample.event_count)

    @property
    def name(self) -> str:
        """The sample's name in tables and result folders."""
        return self.source.name

    @property
    def info(self) -> Mapping[str, str]:
        """The sample-sheet row, under names that no column of ours has."""
        names = unique_names(self.source.info, STATISTICS_COLUMNS)
        return dict(zip(names, self.source.info.values(), strict=True))

    @property
    def sample(self) -> Sample:
        """The events that were gated, as acquired."""
        return self.prepared.sample

    @property
    def spillover(self) -> Spillover | None:
        """The matrix that was applied."""
        return self.prepared.compensation.matrix

    @property
    def gates(self) -> Gates:
        """This sample's gates, by population. Each holds exactly its population's events."""
        return Gates({path: each.gate for path, each in self.placements.items()})

    @property
    def steady_gate(self) -> Gate | None:
        """The gate of `drop_unsteady`. It lies above every population, and is in no path."""
        found = self.model and self.placements.get(self.model.steady_path)
        return found.gate if found else None

    @cached_property
    def analysed(self) -> Mask:
        """The events that gating starts from: all, or those in the `steady_gate`."""
        if self.model and self.steady_gate:
            return self.held_by(self.model.steady_path)
        return np.broadcast_to(True, self.sample.event_count)

    def held_by(self, path: PopulationPath) -> Mask:
        """A population's events or, for a gate above the tree, those that its shape holds."""
        if path in self.membership.masks:
            return self.membership.masks[path]
        alone = Gating({path[-1:]: self.placements[path].gate}, self.spillover)
        return apply_gating(self.sample, alone).masks[path[-1:]]

    @cached_property
    def steadiness(self) -> Steadiness:
        """The run's unsteady stretches, whether or not they were cut."""
        return self.known_steadiness or find_steadiness(self.sample)

    @cached_property
    def cut(self) -> Mask:
        """The events of unsteady stretches that a Time gate keeps out."""
        count = self.sample.event_count
        steps = self.model.sequence.steps if self.model else ()
        timed = [s for s in steps if isinstance(s, Timed) and s.path in self.placements]
        if not (timed or self.steady_gate) or not (found := self.steadiness).gaps:
            return np.broadcast_to(False, count)
        cut = ~self.analysed
        for step in timed:
            cut |= self.held_by(step.path) == step.marks_faults
        for tile in tiles(count):
            cut[tile] &= ~found.keeps_rows(self.sample.read_rows(tile.start, tile.stop))
        return cut

    @property
    def percent_cut(self) -> float:
        """The events that were `cut` as unsteady, as a percentage of the file's."""
        return _percent(int(np.count_nonzero(self.cut)), self.sample.event_count) or 0.0

    def with_gates(
        self,
        gates: Mapping[PopulationName, Gate],
        *,
        source: GateSource = "edited",
        adapt: bool = True,
    ) -> Result:
        """The result with these shapes in place of its own, and all under them counted again.

        The other gates stay where they are. `adapt` is what the sample was gated with. An assay's
        outcome is dropped, as it has to be worked out anew.
        """
        model, prepared = self.model, self.prepared
        if model is None:
            raise InputError(f"{self.name} was not gated by a model, so it has no gates to set.")
        given = {}
        for name, gate in gates.items():
            path, renamed = model.settable(name), model.own_gate(gate, prepared)
            # A detector can carry another stain here than in the model, so names alone mislead.
            on_its_plot = path in self.placements and self.placements[path].gate.axes == gate.axes
            given[path] = gate if source == "manual" or on_its_plot else renamed
        if not given:
            return self
        sequence, steps = model.sequence, model.sequence.steps
        above = {model.steady_path: ROOT}
        changed = [above.get(path, path) for path in given]
        affected = affected_by(steps, changed)
        if any(affected.intersection(decided_by(steps[at])) for at in sequence.deciders):
            sequence = sequence_for(model.panel, sequence, prepared, self.steadiness, adapt=adapt)
        axes = [prepared.own_axis(axis) for axis in model.panel.gated_axes]
        own = {above.get(path, path): gate for path, gate in {**self.gates, **given}.items()}
        counted = recount(sequence, axes, prepared, self.packed, own, changed, self.analysed)
        doubts = {p: each.doubt for p, each in self.placements.items() if each.doubt is not None}
        certain = dict.fromkeys(filter(None, changed), 0.0)
        doubts = inherited(steps, uninherited(steps, doubts) | certain)
        placements = {
            **self.placements,
            **{p: Placement(gate, source) for p, gate in given.items()},
        }
        return replace(
            self,
            membership=replace(self.membership, masks=counted.masks),
            confidence=np.where(counted.moved, np.float32(1), self.confidence),
            unassigned=self.unassigned & ~counted.moved,
            assay=None,
            known_steadiness=self.steadiness,
            placements={
                path: msgspec.structs.replace(each, doubt=doubts.get(path))
                for path, each in placements.items()
            },
        )

    def as_drawn(self) -> Result:
        """With the children of a skipped gate directly under its parent, as a lab draws them."""
        masks = self.membership.masks
        if all(path[:-1] in masks for path in masks if path[1:]):
            return self
        places: dict[PopulationPath, PopulationPath] = {}
        for path in filter(masks.__contains__, self.tree):
            above = next(
                (places[path[:n]] for n in range(len(path))[::-1] if path[:n] in places), ROOT
            )
            taken = {place[-1].casefold() for place in places.values() if place[:-1] == above}
            places[path] = (*above, unused_name(path[-1], taken))
        return replace(
            self,
            tree=PopulationTree(places.values()),
            membership=Membership({place: masks[path] for path, place in places.items()}),
            plot_axes={places[p]: axes for p, axes in self.plot_axes.items() if p in places},
            placements={places[p]: each for p, each in self.placements.items() if p in places},
        )

    def mask(self, population: str | Sequence[str]) -> Mask:
        """Which events are in a population, given by its path or by a name that only it has."""
        path = self.tree.find(population)
        if path not in self.membership.masks:
            reason = self.membership.unavailable[path]
            raise InputError(f"{path_text(path)} is not available. {reason}")
        return self.membership.masks[path]

    @cached_property
    def counts(self) -> dict[PopulationPath, int]:
        """Events per available population. The empty path has the `analysed` ones."""
        counts = {path: self.packed.count(path) for path in self.tree if path in self.packed}
        whole = int(np.count_nonzero(self.analysed))
        return Nested({ROOT: whole, **counts}, whole)

    @cached_property
    def review(self) -> Review:
        """The verdict, `pass` or `review`, with its reasons."""
        return Review(self.checked.reasons + (self.assay.reasons if self.assay else ()))

    @cached_property
    def checked(self) -> Checked:
        """What the quality checks found, with the events that are unlike training's."""
        from mudflow.quality.judge import check_sample

        return check_sample(self)

    @cached_property
    def population_codes(self) -> Categories:
        """`population`, as an index into `ungated`, `unassigned` and the tree's paths."""
        names = [
            UNGATED,
            UNASSIGNED,
            *unique_names(map(path_text, self.tree), (UNGATED, UNASSIGNED)),
        ]
        codes = deepest_population(self.tree, self.membership.masks, len(self.confidence)) + 2
        codes[codes == 1] = 0
        codes[self.unassigned] = 1
        return Categories(names, codes)

    @property
    def population(self) -> Array:
        """Each event's deepest population. Among equally deep ones, the first in the tree."""
        names, codes = self.population_codes
        return np.array(names, object)[codes]

    def columns(self) -> dict[str, Column]:
        """The event table: `population`, `confidence`, and a flag per population."""
        names, packed = flag_columns(self.tree), self.packed
        flags = [Flags(packed.bits[path]) if path in packed else None for path in self.tree]
        leading: dict[str, Column] = {
            "population": self.population_codes,
            "confidence": self.confidence,
            **self.cluster_columns,
        }
        return {**leading, **dict(zip(names, flags, strict=True))}

    def to_frame(self) -> pd.DataFrame:
        """One row per input event, in order."""
        import pandas as pd

        def plain(column: Column) -> object:
            if isinstance(column, Categories):
                return np.array(column.names, object)[column.codes]
            if isinstance(column, Flags):
                return np.unpackbits(column.bits, count=count, bitorder="little").view(bool)
            return pd.Series(index=range(count), dtype="boolean") if column is None else column

        count = len(self.confidence)
        return pd.DataFrame({name: plain(column) for name, column in self.columns().items()})

    def to_anndata(self, *, umap: bool = True) -> AnnData:
        """A row per event. `X` is as acquired, with the layers `compensated` and `scaled`.

        Parameters
        ----------
        umap : bool
            Whether to embed the events in `obsm["X_umap"]`, which takes some seconds.

        Returns
        -------
        AnnData
            `obs` has `sample`, `population`, `confidence`, the sample sheet's columns and a flag
            per population.

        Examples
        --------
        >>> adata = model.gate("tubes/ann_drug.fcs").to_anndata(umap=False)
        >>> adata.var_names.tolist(), sorted(set(adata.obs["population"]))
        (['CD3', 'CD19', 'Time'], ['B', 'T', 'ungated'])
        """
        from mudflow.model.annotated import joined

        return joined([self], umap=umap)

    @cached_property
    def statistics_rows(self) -> list[dict[str, Cell]]:
        """A row per population. One that is not available has no count, rather than a zero."""
        stains, counts = self.prepared.stains(), self.counts
        # A gate that drops nothing has its parent's medians.
        same_as = {ROOT: ROOT}
        for path in filter(counts.__contains__, self.tree):
            whole = len(path) > 1 and counts[path] == counts.get(path[:-1])
            same_as[path] = same_as[path[:-1]] if whole else path
        distinct = [path for path, same in same_as.items() if path == same != ROOT]
        found = population_medians(
            self.sample, list(stains.values()), self.spillover, self.packed, distinct
        )
        medians = dict(zip(distinct, found.tolist(), strict=True))
        rows: list[dict[str, Cell]] = []
        for path in self.tree:
            count = counts.get(path)
            shares = [_percent(count, counts.get(whole)) for whole in (path[:-1], ROOT)]
            cells = [self.name, path_text(path), path_text(path[:-1]), count, *shares]
            row: dict[str, Cell] = dict(zip(STATISTICS_COLUMNS, cells, strict=True))
            values = [np.nan] * len(stains) if count is None else medians[same_as[path]]
            for title, value in zip(stains, values, strict=True):
                row[f"median {title}"] = None if np.isnan(value) else value
            rows.append({**row, **self.info})
        return rows

    @property
    def statistics(self) -> pd.DataFrame:
        """Counts, percentages and medians, as in `statistics.csv`."""
        import pandas as pd

        return pd.DataFrame(self.statistics_rows).astype({"count": "Int64"})

    def figure(self) -> Figure:
        """The gating sequence, as in the report."""
        from mudflow.report.figures import gating_figure

        return gating_figure(self)

    def _repr_html_(self) -> str:
        from mudflow.report.notebook import result_html

        return result_html(self)

    def __repr__(self) -> str:
        lines = [f"{self.name}: {self.sample.event_count:,} events"]
        for path in self.tree:
            count = f"{self.counts[path]:,}" if path in self.counts else "not available"
            lines.append(f"{'  ' * len(path)}{path[-1]}: {count}")
        return "\n".join(lines)


def flag_columns(tree: PopulationTree) -> list[str]:
    """Each population's column in an event table."""
    return unique_names(map(path_text, tree), EVENT_COLUMNS)


def _percent(count: int | None, whole: int | None) -> float | None:
    return 100 * count / whole if whole and count is not None else None
