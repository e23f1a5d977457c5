"""The events of all samples, pooled and made comparable with the training events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.progress import Progress
from mudflow.core.text import counted
from mudflow.discovery.artefacts import find_artefacts, is_forward_scatter
from mudflow.discovery.clouds import FEWEST_EVENTS
from mudflow.discovery.drift import Drift, measure_drift
from mudflow.discovery.known import leaf_classes, uniform_parents
from mudflow.discovery.reading import Input, View, classes_of, masks_of, scaled_events
from mudflow.discovery.space import Events, Space, spaced
from mudflow.predict.passes import random_events
from mudflow.results import Result


@dataclass(frozen=True)
class Drawn:
    """Which of a sample's events are pooled. `result` is kept if all of them were drawn."""

    events: Integers
    event_count: int
    result: Result | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Pool:
    """`scaled` and `scaled_training` are on the view's axes. `events` and `training` are the same
    events in `space`, less their drift. `masks` is `(populations, events)`."""

    view: View
    drawn: Sequence[Drawn]
    scaled: Floats
    scaled_training: Floats
    events: Events
    training: Events
    masks: Mask
    space: Space
    drift: Drift
    kinds: set[int]
    artefacts: Integers

    def rows_of(self, sample: int) -> slice:
        return slice(*np.searchsorted(self.events.samples, [sample, sample + 1]))

    def place(self, scaled: Floats, sample: int) -> Floats:
        """More of a sample's events, as `events` has them."""
        gain, offset = self.drift.gains[sample], self.drift.offsets[sample]
        return np.asarray(self.space.place(scaled) * gain + offset)


def pool_events(
    view: View, inputs: Sequence[Input], most: int, seed: int, progress: Progress
) -> Pool:
    """Every sample gives up to an equal share of `most` events, less any with missing values."""
    model, quota = view.model, max(most // len(inputs), 1)
    drawn, parts, flags = [], [], []
    for done, each in enumerate(inputs):
        progress("Gating", done, len(inputs))
        result = each.gate(model)
        count = result.sample.event_count
        chosen = random_events(count, quota, seed)
        values = scaled_events(result.prepared, view.axes, chosen)
        finite = np.isfinite(values).all(axis=1)
        drawn.append(Drawn(chosen[finite], count, result if count <= quota else None, result.notes))
        parts.append(values[finite])
        flags.append(masks_of(result, chosen[finite]))
    progress("Gating", len(inputs), len(inputs))
    scaled, masks = np.concatenate(parts), np.concatenate(flags, axis=1)
    if len(scaled) < 2 * FEWEST_EVENTS:
        raise InputError(
            f"There are only {counted(len(scaled), 'complete event')} to look for populations in. "
            f"Give samples with at least {2 * FEWEST_EVENTS}."
        )
    samples = np.repeat(np.arange(len(inputs)), [len(part) for part in parts])
    events = Events(scaled, classes_of(model, masks), samples, np.ones(len(scaled), np.float32))
    reference = model.reference
    trained = np.ascontiguousarray(reference.values[:, view.trained_columns])
    training = Events(
        trained, classes_of(model, reference.masks), reference.samples, reference.weights
    )

    zeros = _zeros(view, scaled)
    space = Space.of(scaled, view.channels, zeros)
    available = {each.path for each in model.populations if not each.unavailable}
    leaves = leaf_classes(model.tree.paths, available)
    placed_training = training.with_values(space.place(trained))
    kinds = leaves | uniform_parents(placed_training, reference.masks, leaves, seed)
    sized = np.asarray(masks[_size_gates(view)].any(axis=0))
    from_zero = (s.with_values(s.values - zeros[: s.values.shape[1]]) for s in (events, training))
    artefacts = find_artefacts(next(from_zero), next(from_zero), view.channels, kinds, sized)
    placed = events.with_values(space.place(scaled))
    drift = measure_drift(placed, placed_training, kinds, len(inputs))
    placed = drift.undone(placed)
    # The training samples are aligned alike, or their own differences would look like absences.
    own_drift = measure_drift(placed_training, placed_training, kinds, reference.samples.max() + 1)
    placed_training = own_drift.undone(placed_training)
    return Pool(
        view=view,
        drawn=drawn,
        scaled=scaled,
        scaled_training=trained,
        events=placed,
        training=placed_training,
        masks=masks,
        space=space,
        drift=drift,
        kinds=kinds,
        artefacts=artefacts,
    )


def _size_gates(view: View) -> list[int]:
    """The places in the tree of the populations that were drawn on forward scatter."""
    panel = view.model.panel
    return [
        place
        for place, each in enumerate(view.model.populations)
        if any(is_forward_scatter(panel.channel_of(panel.axes[at])) for at in each.plot_axes)
    ]


def _zeros(view: View, scaled: Floats) -> Floats:
    """Where each scale puts no signal at all, or the lowest events if that is far below them."""
    with np.errstate(all="ignore"):
        zeros = np.concatenate([axis.scale.forward(np.zeros(1)) for axis in view.axes])
    low, high = np.quantile(spaced(scaled, 50_000), [0.001, 0.999], axis=0)
    return np.where(zeros >= low - (high - low), zeros, low).astype(np.float32)
