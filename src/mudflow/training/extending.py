"""A model's panel, reference events and baseline, once it has gained populations."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats, Mask
from mudflow.core.sample import take_rows
from mudflow.core.sampling import random_events
from mudflow.core.tree import PopulationPath
from mudflow.model.inputs import Input, View
from mudflow.model.model import Model, Reference
from mudflow.numerics.neighbours import NeighbourIndex
from mudflow.preprocess.auto_scale import profile_values
from mudflow.preprocess.panel import Panel
from mudflow.quality.baseline import Baseline

_EVENTS_PER_POPULATION = 2_000
_PROFILE_EVENTS = 20_000


def grown_panel(panel: Panel, view: View, needed: Sequence[int], example: Input) -> Panel:
    """`panel`, gating also on the view's `needed` axes. Earlier gated axes keep their places."""
    if not needed:
        return panel
    wide = view.model.panel
    promoted = tuple(wide.axes[column] for column in needed)
    channels = {c.detector: c for c in (*panel.channels, *map(wide.channel_of, promoted))}
    detectors = {axis.detector for axis in promoted}
    rest = (axis for axis in panel.axes[panel.gated_count :] if axis.detector not in detectors)
    prepared = example.prepare(wide)
    rows = take_rows(prepared.sample, random_events(prepared.sample.event_count, _PROFILE_EVENTS))
    old, new = panel.profile, profile_values(prepared.projection(promoted).unscaled(rows))
    return replace(
        panel,
        channels=tuple(channels.values()),
        axes=(*panel.gated_axes, *promoted, *rest),
        gated_count=panel.gated_count + len(promoted),
        profile=replace(old, quantiles=old.quantiles + new.quantiles, whole=old.whole + new.whole),
    )


def grown_reference(
    old: Model,
    grown: Model,
    view: View,
    values: Floats,
    weights: Floats,
    added: Mapping[PopulationPath, Mask],
) -> Reference:
    """The old reference events and some of each added population, so that it is not found again.

    `values` and `weights` are those of the examples, on the view's axes, which `added` flags.
    """
    reference, panel = old.reference, grown.panel
    rows, shares = [], []
    for inside in added.values():
        every = np.flatnonzero(inside)
        rows.append(every[random_events(len(every), _EVENTS_PER_POPULATION)])
        shares.append(weights[rows[-1]] * (len(every) / len(rows[-1])))
    before = on_axes(reference.values, old.panel, panel)
    examples = on_axes(values, view.model.panel, panel)
    # Each side takes what it never measured from its nearest event on the other.
    shared = np.isfinite(before[0]) & np.isfinite(examples[0])
    before = filled(before, examples, shared)
    joined = np.concatenate([before, filled(examples[np.concatenate(rows)], before, shared)])

    predicted = grown.sequence.run(np.ascontiguousarray(joined[:, : panel.gated_count].T)).masks
    masks = np.array([predicted.get(path, np.zeros(len(joined), bool)) for path in grown.tree])
    known = np.ones_like(masks)
    for place, path in enumerate(grown.tree):
        if path in old.tree:
            earlier = old.tree.paths.index(path)
            masks[place, : len(before)] = reference.masks[earlier]
            known[place, : len(before)] = reference.known[earlier]
        else:
            known[place, : len(before)] = False
            masks[place] &= masks[grown.tree.paths.index(path[:-1])] if path[1:] else True
    new_weights = np.concatenate(shares) * (reference.weights.sum() / weights.sum())
    sample = np.full(len(new_weights), reference.samples.max() + 1, np.int32)
    return Reference(
        joined,
        masks,
        known,
        np.concatenate([reference.weights, new_weights.astype(np.float32)]),
        np.concatenate([reference.samples, sample]),
    )


def grown_baseline(old: Model, grown: Model) -> Baseline | None:
    """What is usual, where the added populations have no usual size but are no longer strange."""
    if (usual := old.baseline) is None:
        return None
    places = [0, *(old.tree.paths.index(p) + 1 if p in old.tree else -1 for p in grown.tree)]
    last_column = ((0, 0), (0, 1))
    counts = np.pad(usual.counts, last_column, constant_values=-1)[:, places]
    doubt = np.pad(usual.doubt, last_column, constant_values=np.nan)[:, places]
    axes = grown.panel.axes
    if all(signal.axis in axes for signal in usual.signals):
        added = grown.reference.values[len(old.reference.values) :]
        values = [s.axis.scale.inverse(added[:, axes.index(s.axis)]) for s in usual.signals]
        usual = usual.knowing(np.array(values))
    return dataclasses.replace(usual, counts=counts, doubt=doubt)


def on_axes(values: Floats, source: Panel, target: Panel) -> Floats:
    """NaN where the source has no such axis, or had another marker on its detector."""
    moved = np.full((len(values), len(target.axes)), np.nan, np.float32)
    for column, axis in enumerate(target.axes):
        if axis in source.axes and source.channel_of(axis) == target.channel_of(axis):
            moved[:, column] = values[:, source.axes.index(axis)]
    return moved


def filled(values: Floats, donors: Floats, shared: Mask) -> Floats:
    if np.isfinite(values[0]).all():
        return values
    spread = np.maximum(donors[:, shared].std(axis=0), 1e-9)
    nearest, _ = NeighbourIndex(donors[:, shared] / spread).search(values[:, shared] / spread, 1)
    return np.where(np.isnan(values), donors[nearest[:, 0]], values)
