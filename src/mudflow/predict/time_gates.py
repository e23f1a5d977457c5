"""Giving a sample's Time gates their limits in time, from the steady stretches of its run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Role
from mudflow.core.parallel import TILE_EVENTS, map_threads, tiles
from mudflow.core.sample import Sample
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.gates.gating import Gate
from mudflow.gates.timing import between, time_gate
from mudflow.predict.sequence import GatingSequence
from mudflow.predict.steps import Drawn, Timed
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.panel import Panel, Prepared
from mudflow.preprocess.steady import Steadiness


@dataclass(frozen=True)
class Clocked:
    """A sequence for one run, and the sample's `axes` that it runs on: the gated ones and a clock.

    `gates` are its Time gates. That of `ROOT` keeps the unsteady events out of every population.
    """

    sequence: GatingSequence
    axes: list[Axis]
    gates: dict[PopulationPath, Gate]


def clock_of(sample: Sample, steadiness: Steadiness) -> Axis | None:
    """A run that could not be checked may still have a Time axis."""
    timed = [channel for channel in sample.channels if channel.role == Role.TIME]
    own = timed if steadiness.clock is None else [sample.channels[steadiness.clock]]
    return Axis(own[0].detector, own[0].compensated) if own else None


def axis_beside_time(panel: Panel, prepared: Prepared) -> int | None:
    """The gated axis that a run is plotted on: a scatter, or else the first that it has."""
    own = [at for at, axis in enumerate(panel.gated_axes) if prepared.has(axis)]
    scatters = [at for at in own if panel.channel_of(panel.axes[at]).role == Role.SCATTER]
    return next(iter(scatters or own), None)


def clocked(
    panel: Panel,
    sequence: GatingSequence,
    prepared: Prepared,
    steadiness: Steadiness,
    *,
    drop: bool,
) -> Clocked:
    """`sequence` is adapted to the sample. With `drop`, a Time gate is put above it all."""
    sample, axes = prepared.sample, list(map(prepared.own_axis, panel.gated_axes))
    pairs = [(Timed(ROOT), None), *sequence] if drop else list(sequence)
    has_time_gate = any(isinstance(step, Timed) for step, _ in pairs)
    if not has_time_gate or (clock := clock_of(sample, steadiness)) is None:
        return Clocked(sequence, axes, {})
    if steadiness.clock is None and _has_gaps(sample, clock):
        return Clocked(sequence, axes, {})
    spare = None if (at := axis_beside_time(panel, prepared)) is None else axes[at]
    axes.append(clock)

    def extremes(own: Sequence[Axis]) -> Floats:
        return _extremes(sample, Projection(sample, own, prepared.compensation.matrix))

    gates, drawn = {}, {step.path: step for step in sequence.steps if isinstance(step, Drawn)}
    for position, (step, _) in enumerate(pairs):
        if isinstance(step, Timed):
            limits = None
            if step.narrows:
                on = tuple(axes[at] for at in drawn[step.path].features)
                limits = msgspec.structs.replace(drawn[step.path].gate, axes=on)
            spans = steadiness.gaps if step.marks_faults else between(steadiness.gaps)
            gate = gates[step.path] = time_gate(clock, spans, limits, spare, extremes)
            features = tuple(map(axes.index, gate.axes))
            pairs[position] = msgspec.structs.replace(step, gate=gate, features=features), None
    own = GatingSequence.of(pairs, None)
    return Clocked(replace(sequence, steps=own.steps, deciders=own.deciders), axes, gates)


def _has_gaps(sample: Sample, clock: Axis) -> bool:
    """A gate on a blank Time column would hold nothing."""
    rows = sample.read_rows(0, min(sample.event_count, TILE_EVENTS))
    return not np.isfinite(Projection(sample, [clock], None).unscaled(rows)).all()


def _extremes(sample: Sample, projection: Projection) -> Floats:
    def of_tile(tile: slice) -> list[Floats]:
        values = projection.read(tile, scaled=True)
        finite = np.isfinite(values)
        return [
            values.min(axis=1, initial=np.inf, where=finite),
            values.max(axis=1, initial=-np.inf, where=finite),
        ]

    ends = np.array(map_threads(of_tile, tiles(sample.event_count)), float)
    return np.column_stack([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])
