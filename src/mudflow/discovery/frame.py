"""What every sample is measured against: one space, and the training events in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.clustering.space import Events, Space
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import is_forward_scatter
from mudflow.core.sampling import spaced
from mudflow.discovery.artefacts import find_artefacts
from mudflow.discovery.drift import DriftMeter, measure_drift
from mudflow.discovery.known import leaf_classes, uniform_parents
from mudflow.model.inputs import View, classes_of


@dataclass(frozen=True)
class Frame:
    """`training` is on the view's axes, and `aligned` the same in `space`, less its drift."""

    view: View
    zeros: Floats
    space: Space
    training: Events
    aligned: Events
    kinds: set[int]
    meter: DriftMeter

    @classmethod
    def of(cls, view: View, scaled: Floats, seed: int) -> Self:
        """`scaled` are typical events of the cohort."""
        model, reference = view.model, view.model.reference
        trained = np.ascontiguousarray(reference.values[:, view.trained_columns])
        classes = classes_of(model, reference.masks)
        training = Events(trained, classes, reference.samples, reference.weights)
        zeros = _zeros(view, scaled)
        space = Space.of(scaled, view.channels, zeros)
        leaves = leaf_classes(model.tree.paths, set(model.available))
        placed = training.with_values(space.place(trained))
        kinds = leaves | uniform_parents(placed, reference.masks, leaves, seed)
        meter = DriftMeter(placed, kinds)
        # The training samples are aligned alike, or their own differences would look like absences.
        aligned = measure_drift(placed, meter).undone(placed)
        return cls(view, zeros, space, training, aligned, kinds, meter)

    def artefacts(self, events: Events, masks: Mask) -> Integers:
        """As `find_artefacts`, for events on the view's axes."""
        model = self.view.model
        size_gates = [
            any(
                is_forward_scatter(model.panel.channel_of(model.panel.axes[at]))
                for at in each.plot_axes
            )
            for each in model.populations
        ]
        now, then = (
            side.with_values(side.values - self.zeros[: side.values.shape[1]])
            for side in (events, self.training)
        )
        sized = np.asarray(masks[size_gates].any(axis=0))
        return find_artefacts(now, then, self.view.channels, self.kinds, sized)


def _zeros(view: View, scaled: Floats) -> Floats:
    """Where each scale puts no signal at all, or the lowest events if that is far below them."""
    with np.errstate(all="ignore"):
        zeros = np.concatenate([axis.scale.forward(np.zeros(1)) for axis in view.axes])
    low, high = np.quantile(spaced(scaled, 50_000), [0.001, 0.999], axis=0)
    return np.where(zeros >= low - (high - low), zeros, low).astype(np.float32)
