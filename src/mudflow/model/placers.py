"""Setting up the placer of a model's drawn gates, and storing it."""

from collections.abc import Hashable, Mapping, Sequence

import msgspec
import numpy as np

from mudflow.core.arrays import Array
from mudflow.core.tree import PopulationPath
from mudflow.gates.handles import can_be_dragged
from mudflow.gates.shapes import Shape
from mudflow.model.model import Model, Reference
from mudflow.placement.learning import (
    EXAMPLE_EVENTS,
    Example,
    GatedEvents,
    empty_placer,
    example_of,
    with_examples,
)
from mudflow.placement.placer import Placer
from mudflow.placement.plot import DrawnGate
from mudflow.placement.recovering import recovered_shapes
from mudflow.placement.rulers import Ruler, rulers_for
from mudflow.placement.storage import example_arrays, with_stored_examples
from mudflow.predict.steps import Drawn, Step
from mudflow.preprocess.panel import Panel

# Their gates are searched for whenever such a model is opened, which has to stay quick.
_MOST_RECOVERED = 12


class StoredPlacer(msgspec.Struct, frozen=True):
    rulers: tuple[Ruler, ...]
    plots: tuple[tuple[PopulationPath, ...], ...]


def placer_for(
    drawn: Sequence[Drawn],
    panel: Panel,
    reference: Reference,
    holders: Mapping[PopulationPath, Hashable],
) -> Placer:
    """A placer with no examples yet. Siblings share a plot only if they have the same `holders`."""
    plots: dict[Hashable, list[DrawnGate]] = {}
    for step in drawn:
        # A gate that has one channel on two axes stays as it was drawn.
        if len(set(step.features)) == len(step.features) and can_be_dragged(step.gate.shape):
            key = step.path[:-1], frozenset(step.features), holders.get(step.path)
            plots.setdefault(key, []).append(DrawnGate(step.path, step.gate, step.features))
    channels = list(map(panel.channel_of, panel.gated_axes))
    rulers = rulers_for(panel.gated_axes, channels, reference.values[:, : panel.gated_count])
    return empty_placer(rulers, plots.values())


def placer_from_reference(model: Model) -> Placer:
    """For a model that holds only its usual gates and its share of the training events."""
    reference, drawn = model.reference, [s for s in model.sequence.steps if isinstance(s, Drawn)]
    placer = placer_for(drawn, model.panel, reference, {})

    def example(number: int) -> Example | None:
        events = np.random.default_rng(0).permutation(np.flatnonzero(reference.samples == number))
        events = events[:EXAMPLE_EVENTS]
        values = np.ascontiguousarray(reference.values[events, : model.panel.gated_count].T)
        masks = model.sequence.run(values).masks
        masks |= dict(zip(model.tree, reference.masks[:, events], strict=True))
        known = dict(zip(model.tree, reference.known[:, events], strict=True))
        shapes: dict[PopulationPath, Shape] = {}
        for plot in placer.plots:
            paths = [each.path for each in plot.gates]
            judged = np.logical_and.reduce([known.get(path, masks[()]) for path in paths])
            if judged.any():
                shown = masks[paths[0][:-1]] & judged
                held = {path: masks[path][shown] for path in paths}
                shapes |= recovered_shapes(plot, placer.rulers, values[:, shown], held)
        gated = GatedEvents(values, shapes, masks.__getitem__, reference.weights[events])
        return example_of(placer, gated)

    # Samples past the count are the findings that the model has learned since.
    numbers, sizes = np.unique(
        reference.samples[reference.samples < model.sample_count], return_counts=True
    )
    fullest = np.sort(numbers[np.argsort(-sizes, kind="stable")[:_MOST_RECOVERED]])
    return with_examples(placer, map(example, fullest))


def stored_placer(placer: Placer) -> tuple[StoredPlacer, dict[str, Array]]:
    plots = tuple(tuple(each.path for each in plot.gates) for plot in placer.plots)
    return StoredPlacer(placer.rulers, plots), example_arrays(placer)


def placer_from(stored: StoredPlacer, steps: Sequence[Step], arrays: Mapping[str, Array]) -> Placer:
    """Raises `ValueError` or `LookupError` unless all fits: the kernels check no bounds."""
    drawn = {s.path: DrawnGate(s.path, s.gate, s.features) for s in steps if isinstance(s, Drawn)}
    empty = empty_placer(stored.rulers, ([drawn[path] for path in plot] for plot in stored.plots))
    return with_stored_examples(empty, arrays)
