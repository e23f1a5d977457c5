"""The examples that gates are placed from: the study's samples, and later the reviewed ones."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as replace_fields

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import Role, name_key
from mudflow.core.parallel import map_threads
from mudflow.core.sample import take_rows
from mudflow.core.sampling import random_events
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Definition, Gate
from mudflow.gates.handles import can_be_dragged
from mudflow.gates.shapes import Shape
from mudflow.gates.timing import limits_on
from mudflow.model.model import Model, Reference
from mudflow.model.placers import placer_for, placer_from_reference
from mudflow.model.result import Result
from mudflow.placement.handles import on_axes
from mudflow.placement.learning import (
    EXAMPLE_EVENTS,
    MOST_EXAMPLES,
    Example,
    GatedEvents,
    example_of,
    with_examples,
)
from mudflow.placement.placer import Placer
from mudflow.predict.sequence import GatingSequence
from mudflow.predict.steps import Drawn, time_gates
from mudflow.preprocess.panel import Panel, Prepared
from mudflow.training.plan import TrainingPlan


def learn_placer(
    plan: TrainingPlan, panel: Panel, prepared: Sequence[Prepared], reference: Reference, seed: int
) -> Placer | None:
    """None if no gate was drawn. A large study gives samples from all along it."""
    # Classifiers leave only the Time gates to be placed.
    timed = time_gates(plan.steps)
    drawn = [
        s for s in plan.steps if isinstance(s, Drawn) and (plan.keeps_gates or s.path in timed)
    ]
    if not drawn:
        return None
    gatings = [each.gating.definitions if each.gating else {} for each in plan.study.samples]
    shapes = [_own_shapes(drawn, panel, *each) for each in zip(prepared, gatings, strict=True)]
    holders = {
        step.path: tuple(
            at
            for at, own in enumerate(shapes)
            if step.path in own and plan.labels[at].has(step.path)
        )
        for step in drawn
    }
    placer = placer_for(drawn, panel, reference, holders)

    def example(at: int) -> Example | None:
        events, values = example_events(prepared[at], panel, seed)
        own = {path: shape for path, shape in shapes[at].items() if plan.labels[at].has(path)}
        return example_of(
            placer, GatedEvents(values, own, lambda p: plan.labels[at].mask(p)[events])
        )

    chosen = _spread(range(len(prepared)))
    for numbers in dict.fromkeys(holders.values()):
        chosen |= _spread(numbers) if chosen.isdisjoint(numbers) else set()
    return with_examples(placer, map_threads(example, sorted(chosen)))


def with_gated_examples(
    model: Model, examples: Iterable[tuple[Result, Collection[PopulationPath]]], seed: int = 0
) -> Model:
    """The model, also placing its drawn gates as they lie in these results.

    Each result comes with the populations whose gates a person has set or approved. The plots
    that show those become further examples. A model with no drawn gate comes back as it is.
    """
    panel, drawn = model.panel, [step for step in model.sequence.steps if isinstance(step, Drawn)]
    if not drawn:
        return model
    placer = model.sequence.placer or placer_from_reference(model)

    def example(result: Result, vouched: Collection[PopulationPath]) -> Example | None:
        events, values = example_events(result.prepared, panel, seed)
        shapes = _own_shapes(drawn, panel, result.prepared, result.gates)
        masks = _run_with(model.sequence, shapes, values)
        masks |= {path: result.packed.at(path, events) for path in result.packed}
        return example_of(placer, GatedEvents(values, shapes, masks.__getitem__), vouched)

    grown = with_examples(placer, (example(*each) for each in examples))
    return replace(model, sequence=replace(model.sequence, placer=grown))


def _run_with(
    sequence: GatingSequence, shapes: Mapping[PopulationPath, Shape], values: Floats
) -> dict[PopulationPath, Mask]:
    """A model of leaves alone has gates above them, whose events a result does not keep."""
    steps = (
        replace_fields(step, gate=replace_fields(step.gate, shape=shapes[step.path]))
        if isinstance(step, Drawn) and step.path in shapes
        else step
        for step in sequence.steps
    )
    return replace(sequence, steps=tuple(steps)).run(values).masks


def _spread(numbers: Sequence[int]) -> set[int]:
    places = np.linspace(0, len(numbers) - 1, min(len(numbers), MOST_EXAMPLES))
    return {numbers[at] for at in places.round().astype(int)}


def example_events(prepared: Prepared, panel: Panel, seed: int) -> tuple[Integers, Floats]:
    """Their numbers and their values on the gated axes, in random order."""
    events = random_events(prepared.sample.event_count, EXAMPLE_EVENTS, seed)
    order = np.random.default_rng(seed).permutation(len(events))
    rows = take_rows(prepared.sample, events)[order]
    return events[order], prepared.projection(panel.gated_axes).scaled(rows)


def _own_shapes(
    drawn: Sequence[Drawn],
    panel: Panel,
    prepared: Prepared,
    definitions: Mapping[PopulationPath, Definition],
) -> dict[PopulationPath, Shape]:
    """A sample's gates on the model's axes. One that was drawn on other channels is left out."""
    shapes = {}
    clocks = {name_key(c.detector) for c in prepared.sample.channels if c.role == Role.TIME}
    for step in drawn:
        gate = definitions.get(step.path)
        if (
            isinstance(gate, Gate)
            and gate.inside == step.gate.inside
            and can_be_dragged(gate.shape)
        ):
            axes = [prepared.own_axis(panel.axes[at]) for at in step.features]
            timeless = [at for at, a in enumerate(gate.axes) if name_key(a.detector) not in clocks]
            own = gate if len(timeless) == len(gate.axes) else limits_on(gate, timeless)
            if own and (shape := on_axes(own, axes)):
                shapes[step.path] = shape
    return shapes
