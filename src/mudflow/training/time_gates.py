"""What a lab's Time gate means: the steady part of a run, or the clog that a NOT cuts out."""

from collections.abc import Iterator, Sequence

import numpy as np

from mudflow.core.sample import take_rows
from mudflow.core.sampling import random_events
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath, path_text
from mudflow.gates.gating import Gate, is_negated
from mudflow.gates.geometry import coordinates
from mudflow.gates.shapes import Rectangle
from mudflow.predict.steps import Timed
from mudflow.preprocess.axes import Projection
from mudflow.study.study import Study
from mudflow.training.labels import SampleLabels

_MOST_SAMPLES, _EVENTS = 12, 500  # enough to tell most of a run from a small part
_MOST_OF_A_RUN = 0.5


def timed_step(study: Study, labels: Sequence[SampleLabels], path: PopulationPath) -> Timed:
    """A short shape that the gating inverts is drawn round a clog, and only its time matters."""
    gate = study.definitions[path]
    assert isinstance(gate, Gate)
    inverted = not gate.inside or is_negated(path, study.definitions)
    if inverted and _share_of_runs(study, labels, path) < _MOST_OF_A_RUN:
        return Timed(path, marks_faults=gate.inside)
    narrows = study.without_time(gate) is not None
    return Timed(path, marks_faults=not (gate.inside or narrows), narrows=narrows)


def _share_of_runs(study: Study, labels: Sequence[SampleLabels], path: PopulationPath) -> float:
    """Of a sample's events, on average, that came within the shape's limits in time."""
    shares = []
    having = [each for each, own in zip(study.samples, labels, strict=True) if own.has(path)]
    for each in having[:_MOST_SAMPLES]:
        gate = each.gating.definitions.get(path) if each.gating else None
        if not isinstance(gate, Gate) or not each.sample.event_count:
            continue
        for at in study.time_axes(gate)[:1]:
            shape, ends = gate.shape, coordinates(gate.shape)[at]
            if isinstance(shape, Rectangle):
                span = Rectangle((shape.low[at],), (shape.high[at],))
            else:
                span = Rectangle((min(ends),), (max(ends),))
            rows = take_rows(each.sample, random_events(each.sample.event_count, _EVENTS))
            stamps = Projection(each.sample, [gate.axes[at]], None).scaled(rows)
            shares.append(span.contains(stamps).mean())
    return float(np.mean(shares)) if shares else 1.0


def time_gate_notes(study: Study, labels: Sequence[SampleLabels], step: Timed) -> Iterator[str]:
    name, known = path_text(step.path), [each for each in labels if each.has(step.path)]
    if step.marks_faults:
        yield f"{name} is a Time gate that marks faults. It holds a new run's unsteady part."
        return
    cut = sum(each.count(step.path[:-1]) - each.count(step.path) for each in known)
    yield (
        f"{name} is a Time gate. The {counted(cut, 'event')} that it cut were left out of "
        "training. Its limits in time are found anew for each run, round the steady part."
    )
    gate = study.definitions[step.path]
    assert isinstance(gate, Gate)
    if gate.inside and (share := _share_of_runs(study, labels, step.path)) < _MOST_OF_A_RUN:
        yield (
            f"{name} spanned only {share:.0%} of the training runs. If it is a window of a "
            "kinetic assay, new samples will not get that window: set the gate on each of them."
        )
