"""From a reviewer's edits to the events that each decision got wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from mudflow.classify.contract import drift_corrected
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.tree import PopulationPath
from mudflow.model.inputs import scaled_events
from mudflow.model.model import Model
from mudflow.model.result import Result
from mudflow.predict.learned_edits import EditedPredictor
from mudflow.predict.passes import sequence_for
from mudflow.predict.sequence import GatingSequence
from mudflow.predict.steps import Drawn, Learned, Step, decided_by, decided_with, time_gates
from mudflow.preprocess.panel import Prepared
from mudflow.training.quotas import thin


@dataclass(frozen=True)
class Reviewed:
    """One sample's labels before and after its edits, which touched the events `edited`."""

    prepared: Prepared
    before: Result
    after: Result
    edited: Mask


@dataclass(frozen=True)
class Lesson:
    """Events of one decision in one sample: the class that each gets, and the one it should.

    `values` is on the panel's axes, with the decision's own aligned. An absent channel is NaN.
    """

    values: Floats
    given: Integers
    wanted: Integers
    weights: Floats


def opened(sequence: GatingSequence, position: int) -> tuple[Learned, EditedPredictor]:
    """A step in a form that can learn edits, and that so far decides as it did.

    For drawn gates it is a further step, which revises them.
    """
    step, base = sequence.steps[position], None
    if isinstance(step, Drawn):
        step = Learned(step.path[:-1], decided_with(step), step.features, revises=True)
    assert isinstance(step, Learned)
    if not step.revises:
        base = sequence.deciders[position]
    step = replace(step, classes=(*decided_by(step), None))
    width, aligned = (
        len(step.features),
        base.classifier.corrections if base and base.classifier else (),
    )
    return step, EditedPredictor(base, width, width, len(step.classes), corrections=aligned)


def _last_decisions(steps: Sequence[Step]) -> list[int]:
    """The position of the last step that has a say on each set of exclusive siblings."""
    last = {decided_with(s): at for at, s in enumerate(steps) if isinstance(s, Drawn | Learned)}
    timed = time_gates(steps)
    return sorted(at for paths, at in last.items() if timed.isdisjoint(paths))


def lessons(
    model: Model, sample: Reviewed, most: int, random: np.random.Generator, *, adapt: bool
) -> Iterator[tuple[int, Lesson]]:
    """For each step that was edited in this sample, its position and about `most` events."""
    sequence = sequence_for(model.panel, model.sequence, sample.prepared, adapt=adapt)
    known = sample.after.membership.masks
    for position in _last_decisions(sequence.steps):
        step, decision = opened(sequence, position)
        if not all(path in known for path in (*decided_by(step), *step.yields_to)):
            continue
        before, after = (
            _classes(step, each.membership.masks, each.sample.event_count)
            for each in (sample.before, sample.after)
        )
        changed = sample.edited & (after >= 0) & (after != before)
        if not changed.any():
            continue
        draw = thin(
            np.where(after < 0, -1, after + changed * np.int16(len(step.classes))), most, random
        )
        values = _on_every_axis(model, sample.prepared, draw.events)
        complete = np.isfinite(values[:, step.features]).all(axis=1)
        events, values = draw.events[complete], values[complete]
        features = np.asfortranarray(values[:, step.features])
        if step.revises:
            gated = np.ascontiguousarray(values[:, : model.panel.gated_count].T)
            given = _classes(step, sequence.run(gated).masks, len(events)) % len(step.classes)
            values = drift_corrected(values, sequence.undoing)
        else:
            given, _ = decision.unedited(features)
            values[:, step.features] = drift_corrected(features, decision.corrections)
        # Elsewhere the model stands, even if the folder was gated with another one.
        wanted = np.where(changed[events], after[events], given)
        if (wanted != given).any():
            yield position, Lesson(values, given, wanted, draw.weights[complete])


def _classes(step: Learned, masks: Mapping[PopulationPath, Mask], count: int) -> Integers:
    """Each event's class, or -1 if the step does not decide on it."""
    classes = np.full(count, len(step.classes) - 1, np.int16)
    for label, path in enumerate(decided_by(step)):
        classes[masks[path]] = label
    if step.parent:
        classes[~masks[step.parent]] = -1
    for path in step.yields_to:
        classes[masks[path]] = -1
    return classes


def _on_every_axis(model: Model, prepared: Prepared, events: Integers) -> Floats:
    axes = model.panel.axes
    present = [at for at, axis in enumerate(axes) if axis.detector in prepared.matched]
    values = np.full((len(events), len(axes)), np.nan, np.float32)
    values[:, present] = scaled_events(prepared, tuple(axes[at] for at in present), events)
    return values
