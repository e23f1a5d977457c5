"""Testing a clustering method on a gated sample."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mudflow.clustering.methods import CLUSTER_METHODS
from mudflow.clustering.partition import MOST_EVENTS, Partition
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.membership import Membership
from mudflow.core.parallel import tiles
from mudflow.core.sampling import random_events
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.evaluation.assignment import assign
from mudflow.evaluation.comparison import Comparison
from mudflow.evaluation.folds import Trial
from mudflow.evaluation.methods import HUNGARIAN
from mudflow.model.result import Result
from mudflow.model.scores import FEWEST_SCORED_EVENTS
from mudflow.study.study import Study
from mudflow.training.panel_design import PanelDesign

_FEWEST_EVENTS = 2


class ClusterTester:
    """Clusters one sample at a time, on the channels that the classifiers learn from.

    With `--root`, only that manual gate's events are clustered, on the channels gated below it.
    """

    def __init__(self, study: Study, leaves: Sequence[PopulationPath], seed: int) -> None:
        self.study, self.leaves, self.seed = study, leaves, seed
        self.root = next(iter(study.flattened))[:-1] if study.flattened else ROOT
        design = PanelDesign(study)
        width = len(design.learning_features(list(study.tree.descendants(self.root))))
        design.learning_features(list(study.tree))
        channels, _, prepared = design.finish()
        self.gated_axes, self.axes = tuple(design.gated_axes), tuple(design.gated_axes[:width])
        by_detector = {channel.detector: channel for channel in channels}
        self.channels = [by_detector[axis.detector] for axis in self.axes]
        self.prepared = {s.name: each for s, each in zip(study.samples, prepared, strict=True)}

    def test(
        self, trial: Trial, method: str, entry: Mapping[str, Any], repeat: int
    ) -> tuple[Comparison, float, tuple[str, ...]]:
        """Also gives the seconds taken to read and cluster the sample, and the method's notes."""
        manual, count = self.study.membership(trial.gated), trial.gated.sample.event_count
        leaves = [path for path in self.leaves if path in manual.masks]
        held_out = np.ones(count, bool) if trial.held_out is None else trial.held_out
        known = held_out.copy()
        for path in filter(manual.unknown.__contains__, leaves):
            known &= ~manual.unknown[path]

        start = time.perf_counter()
        events, scaled = self._read(trial, manual.masks.get(self.root, np.ones(count, bool)))
        masks = [manual.masks[path][events] for path in leaves]
        wanted = entry["clusters"]
        if wanted is None and CLUSTER_METHODS[method].takes_count:
            wanted = _usual_count(masks, entry["matching"])
        numbers, points, notes = self._cluster(scaled, method, wanted, self.seed + repeat)
        seconds = time.perf_counter() - start

        among = known[events]
        # A population too small to score takes no cluster, or it would be scored for that mistake.
        wanted_masks = [m[among] & (m[among].sum() >= FEWEST_SCORED_EVENTS) for m in masks]
        matches = assign(points[among], wanted_masks, numbers[among], entry["matching"])
        # Clusters have no parents, so percentages are of the manual ones.
        found = {**manual.masks, **{path: np.zeros(count, bool) for path in leaves}}
        merged: dict[PopulationPath, tuple[PopulationPath, ...]] = {}
        for places, clusters in matches:
            paths = tuple(leaves[at] for at in sorted(places, key=lambda at: -masks[at].sum()))
            found[paths[0]][events] = np.isin(numbers, clusters)
            merged |= dict.fromkeys(paths if paths[1:] else (), paths)
        result = Result(
            trial.gated.source,
            self.prepared[trial.gated.name],
            self.study.tree,
            Membership(found, manual.unavailable),
            np.full(count, np.nan, np.float32),
            np.zeros(count, bool),
        )
        comparison = Comparison(manual, result, self.leaves, self.gated_axes, held_out, {}, merged)
        return comparison, seconds, notes

    def _read(self, trial: Trial, inside: Mask) -> tuple[Integers, Floats]:
        """The root's complete events, and their scaled values."""
        prepared = self.prepared[trial.gated.name]
        projection, read = prepared.projection(self.axes), prepared.sample.read_rows
        parts = (projection.scaled(read(t.start, t.stop)[inside[t]]).T for t in tiles(len(inside)))
        scaled = np.concatenate(list(parts))
        finite = np.isfinite(scaled).all(axis=1)
        return np.flatnonzero(inside)[finite], scaled[finite]

    def _cluster(
        self, scaled: Floats, method: str, clusters: int | None, seed: int
    ) -> tuple[Integers, Floats, tuple[str, ...]]:
        if len(scaled) < _FEWEST_EVENTS:
            return np.zeros(len(scaled), np.int32), scaled, ()
        drawn = random_events(len(scaled), MOST_EVENTS, seed)
        partition = Partition.find(
            scaled[drawn], self.axes, self.channels, method, clusters=clusters, seed=seed
        )
        numbers, notes = np.full(len(scaled), -1, np.int32), partition.notes
        numbers[drawn] = partition.numbers
        if len(rest := np.flatnonzero(numbers < 0)):
            numbers[rest] = partition.place(scaled[rest])
            notes += (f"{MOST_EVENTS:,} events were clustered. The rest joined their neighbours.",)
        return numbers, scaled / partition.spans, notes


def _usual_count(manual: Sequence[Mask], matching: str) -> int:
    """One cluster per population and one for the background, or twice that if they can merge."""
    kinds = len(manual) + (not np.logical_or.reduce(manual, initial=False).all())
    return max(kinds, 1) * (1 if matching == HUNGARIAN else 2)
