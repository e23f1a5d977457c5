"""For gates that a person moved for each sample: a tree of cuts, placed as drawn gates are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import (
    Columns,
    as_columns,
    checked,
    normalised,
    prefixed,
    product,
    unprefixed,
)
from mudflow.classify.auto.cut_search import find_cuts
from mudflow.core.arrays import Array, Floats, Integers, Mask
from mudflow.core.f1 import f1_score
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Gate
from mudflow.gates.shapes import Rectangle
from mudflow.placement.learning import (
    MOST_EXAMPLES,
    GatedEvents,
    empty_placer,
    example_of,
    with_examples,
)
from mudflow.placement.placer import PlacedGate, Placer, Placing
from mudflow.placement.plot import DrawnGate
from mudflow.placement.rulers import STRAYS, Ruler, positions_of
from mudflow.placement.storage import example_arrays, with_stored_examples
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear

# Features come without their plots. This share of the events' span is left free at each end.
_ROOM = 0.1
# In events. It leaves no class impossible, and no leaf without a makeup.
_LEAST_COUNT = 1e-3
# Mean F1 on its own training events. Below it, the cuts err about as much as placing them does.
_FAITHFUL = 0.95


@dataclass(frozen=True)
class PlacedTree:
    """Each cut is a gate with one closed side, on a plot of its own in `placer`.

    Attributes
    ----------
    cuts, lows : per node, its cut and its first child. A leaf's cut is negative.
    counts : `(classes, leaves)`, of the training events.
    """

    placer: Placer
    cuts: Integers
    lows: Integers
    counts: Floats

    @property
    def is_faithful(self) -> bool:
        """Whether the cuts give back the labels that they were found in."""
        confusion = self.counts @ np.eye(len(self.counts))[self.counts.argmax(axis=0)]
        true = confusion.sum(axis=1)
        scores = f1_score(np.diag(confusion), true, confusion.sum(axis=0), empty=1.0)
        return bool(scores[true > 0].mean() >= _FAITHFUL)

    @classmethod
    def fit(cls, samples: Sequence[tuple[Columns, Integers]], classes: int) -> Self | None:
        """From shuffled, labelled samples. None where there is no plot, or no cut to make."""
        if len(samples[0][0]) < 2:
            return None
        kept = np.unique(np.linspace(0, len(samples) - 1, MOST_EXAMPLES).round().astype(int))
        samples = [samples[at] for at in kept]
        events, labels = (np.concatenate(part, axis=-1) for part in zip(*samples, strict=True))
        owners = np.repeat(np.arange(len(samples)), [len(own) for _, own in samples])
        rulers = list(map(_ruler, events))
        nodes, cuts = find_cuts(positions_of(rulers, events), labels, owners)
        if not cuts:
            return None
        thresholds = np.array([rulers[cut.feature].scaled(cut.places) for cut in cuts])
        plots = np.array([(cut.feature, cut.companion) for cut in cuts])
        placer = _empty(rulers, plots, as_columns(np.median(thresholds, axis=1)))
        parents: dict[PopulationPath, Mask] = {}
        for node in nodes:
            if node.cut >= 0 and _path(node.cut)[:-1] not in parents:
                parents[_path(node.cut)[:-1]] = np.isin(np.arange(len(labels)), node.events)
        examples = []
        for number, (own, _) in enumerate(samples):
            shapes = {_path(at): _below(place) for at, place in enumerate(thresholds[:, number])}
            mine = owners == number
            masks = {path: parent[mine] for path, parent in parents.items()}
            examples.append(example_of(placer, GatedEvents(own, shapes, masks.__getitem__)))
        counts = [np.bincount(labels[n.events], minlength=classes) for n in nodes if n.cut < 0]
        return cls(
            with_examples(placer, examples),
            np.array([node.cut for node in nodes]),
            np.array([node.low for node in nodes]),
            as_columns(np.transpose(counts)),
        )

    def placed(self, summary: Columns) -> tuple[PlacedGate, ...]:
        """The cuts on one sample's shuffled events. Each is placed at the first node to use it."""
        placing, gates = Placing(self.placer, summary), dict[int, PlacedGate]()
        members = {0: np.ones(summary.shape[1], bool)}
        for node, cut, low in self._branches():
            plot = self.placer.plots[cut]
            if cut not in gates:
                [gates[cut]] = placing.place(plot, members[node]).values()
            below = gates[cut].gate.contains(summary[list(plot.features)])
            members[low], members[low + 1] = members[node] & below, members[node] & ~below
        return tuple(gates[cut] for cut in sorted(gates))

    def probabilities(self, events: Columns, placed: Sequence[PlacedGate]) -> Columns:
        """An event near a cut goes both ways, by the chance that the lab would have put it so."""
        below = []
        for plot, (gate, margins) in zip(self.placer.plots, placed, strict=True):
            points = events[list(plot.features)]
            below.append(np.abs(gate.contains(points) - margins.flip_chances(points)))
        reach = np.ones((len(self.cuts), events.shape[1]), np.float32)
        for node, cut, low in self._branches():
            reach[low] = reach[node] * below[cut]
            reach[low + 1] = reach[node] - reach[low]
        return product(normalised(self.counts + _LEAST_COUNT), reach[self.cuts < 0])

    def _branches(self) -> Iterator[tuple[int, int, int]]:
        for node in np.flatnonzero(self.cuts >= 0).tolist():
            yield node, int(self.cuts[node]), int(self.lows[node])

    def to_arrays(self) -> dict[str, Array]:
        plots = self.placer.plots
        return {
            "nodes": np.array([self.cuts, self.lows], np.int32),
            "counts": self.counts,
            "ranges": np.array([(r.low, r.high) for r in self.placer.rulers], np.float32),
            "plots": np.array([plot.features for plot in plots], np.int32),
            "thresholds": np.array([plot.usual_handles[0, 1] for plot in plots], np.float32),
        } | prefixed("examples", example_arrays(self.placer))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], features: int, classes: int) -> Self:
        count = np.size(arrays["thresholds"])
        cuts, lows = checked(arrays, "nodes", 2, np.size(arrays["nodes"]) // 2).astype(int)
        ranges = checked(arrays, "ranges", features, 2).tolist()
        empty = _empty(
            [Ruler(Linear(), low=low, high=high) for low, high in ranges],
            checked(arrays, "plots", count, 2).astype(int),
            checked(arrays, "thresholds", count),
        )
        placer = with_stored_examples(empty, unprefixed("examples", arrays))
        branches = np.flatnonzero(cuts >= 0)
        if (
            set(cuts[branches].tolist()) != set(range(count))
            or sorted(lows[branches].tolist()) != list(range(1, len(cuts) - 1, 2))
            or (lows[branches] <= branches).any()
            or len(placer.plot_of) != count
        ):
            raise ValueError("the tree of cuts is damaged")
        counts = np.abs(checked(arrays, "counts", classes, len(cuts) - len(branches)))
        return cls(placer, cuts, lows, counts)


def _ruler(values: Floats) -> Ruler:
    ends = np.quantile(values, (STRAYS, 1 - STRAYS))
    room = np.ptp(ends) * _ROOM + 1e-3
    low, high = as_columns(ends + np.array([-room, room])).tolist()
    return Ruler(Linear(), low=low, high=high)


def _path(cut: int) -> PopulationPath:
    return str(cut), "below"


def _below(threshold: float) -> Rectangle:
    return Rectangle((None, None), (float(threshold), None))


def _empty(rulers: Sequence[Ruler], plots: Integers, thresholds: Floats) -> Placer:
    gates = []
    for cut, (features, threshold) in enumerate(zip(plots.tolist(), thresholds, strict=True)):
        gate = Gate(tuple(Axis(str(feature)) for feature in features), _below(threshold))
        gates.append([DrawnGate(_path(cut), gate, tuple(features))])
    return empty_placer(rulers, gates)
