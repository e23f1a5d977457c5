"""Gating one sample in two passes: a bounded summary of it, then fixed tiles."""

from dataclasses import dataclass, replace

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.errors import InputError
from mudflow.core.membership import PackedMasks
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.sample import held_part
from mudflow.core.sampling import random_events
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Gate
from mudflow.predict.doubts import inherited, own_doubt
from mudflow.predict.sequence import GatingSequence
from mudflow.predict.time_gates import clocked
from mudflow.preprocess.axes import Projection
from mudflow.preprocess.panel import Panel, Prepared
from mudflow.preprocess.steady import Steadiness, find_steadiness
from mudflow.preprocess.value_profile import check_same_scale

# Enough to adapt a decision on a parent that is a few percent of the sample.
_ADAPTATION_EVENTS = 100_000
_SCALE_CHECK_EVENTS = 10_000


@dataclass(frozen=True)
class Gated:
    sequence: GatingSequence
    masks: PackedMasks
    confidence: Floats
    unassigned: Mask
    incomplete_count: int
    doubts: dict[PopulationPath, float]
    steadiness: Steadiness
    time_gates: dict[PopulationPath, Gate]


def sequence_for(
    panel: Panel,
    sequence: GatingSequence,
    prepared: Prepared,
    steadiness: Steadiness | None = None,
    *,
    adapt: bool,
) -> GatingSequence:
    """The first pass: check a sample's values, and adapt the sequence to the steady ones."""
    sample, adapt = prepared.sample, adapt and sequence.adapts
    most = _ADAPTATION_EVENTS if adapt else _SCALE_CHECK_EVENTS
    some = held_part(sample, random_events(sample.event_count, most))
    projection = replace(prepared, sample=some).projection(panel.gated_axes)
    order = np.random.default_rng(0).permutation(some.event_count)
    _check_values(panel, projection.read(order[:_SCALE_CHECK_EVENTS], scaled=False), sample.source)
    if not adapt:
        return sequence
    if (steadiness := steadiness or find_steadiness(sample)).gaps:
        order = order[steadiness.keeps_rows(some.to_numpy())[order]]
    absent = [at for at, axis in enumerate(panel.gated_axes) if not prepared.has(axis)]
    return sequence.adapted(projection.read(order, scaled=True), absent)


def gate_sample(
    panel: Panel,
    sequence: GatingSequence,
    prepared: Prepared,
    paths: list[PopulationPath],
    *,
    adapt: bool,
    min_confidence: float,
    drop_unsteady: bool = False,
) -> Gated:
    sample, count = prepared.sample, prepared.sample.event_count
    steadiness, masks = find_steadiness(sample), PackedMasks(paths, count)
    sequence = sequence_for(panel, sequence, prepared, steadiness, adapt=adapt)
    timed = clocked(panel, sequence, prepared, steadiness, drop=drop_unsteady)
    projection = Projection(sample, timed.axes, prepared.compensation.matrix)
    confidence, unassigned = np.empty(count, np.float32), np.empty(count, bool)

    def gate_tile(tile: slice) -> tuple[int, Floats]:
        values = projection.read(tile, scaled=True)
        outcome = timed.sequence.run(values, min_confidence)
        for path in masks:
            masks.set_tile(path, tile, outcome.masks[path])
        confidence[tile], unassigned[tile] = outcome.confidence, outcome.unassigned
        tally = [(outcome.flips[p], np.count_nonzero(outcome.masks[p])) for p in sequence.margins]
        return int(np.count_nonzero(outcome.incomplete)), np.array(tally, float).reshape(-1, 2)

    incomplete, tally = 0, np.zeros((len(sequence.margins), 2))
    for lacking, part in map_threads(gate_tile, tiles(count)):
        incomplete, tally = incomplete + lacking, tally + part
    own = {
        path: own_doubt(*row) for path, row in zip(sequence.margins, tally.tolist(), strict=True)
    }
    doubts = inherited(sequence.steps, own)
    return Gated(
        sequence, masks, confidence, unassigned, incomplete, doubts, steadiness, timed.gates
    )


def _check_values(panel: Panel, unscaled: Floats, source: str) -> None:
    for axis, values in zip(panel.gated_axes, unscaled, strict=True):
        if len(values) and not np.isfinite(values).any():
            raise InputError(
                f"{source} has only missing values (NaN) in {panel.channel_of(axis).title}, "
                "which the model gates on. Export the file again with that channel filled in."
            )
    check_same_scale(panel.profile, unscaled, source)
