"""Reading several samples on every channel that they share, gated or not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec.structs import replace as replace_fields

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import Channel, Role, Use, name_key
from mudflow.core.membership import deepest_population
from mudflow.core.sample import take_rows
from mudflow.core.sampling import random_events
from mudflow.core.text import listed
from mudflow.model.model import Model
from mudflow.model.result import Result
from mudflow.preprocess.auto_scale import choose_scales, stated_scale
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.channel_sheet import ChannelSheet
from mudflow.preprocess.matching import find_channel, titles
from mudflow.preprocess.panel import Panel, Prepared, detectors_of, unmixed_channels
from mudflow.preprocess.scales import Linear
from mudflow.study.sources import Source

_EVENTS_CHECKED = 1_000
_SCATTER = (("fsca", "fsc", "fs"), ("fsch", "fscw"), ("ssca", "ssc", "ss", "ssch"))


@dataclass(frozen=True)
class Input:
    """A sample, with the `channel_map` and `compensation` that `Model.gate` is to use on it."""

    source: Source
    options: Mapping[str, Any]

    def prepare(self, panel: Panel) -> Prepared:
        return panel.prepare(self.source.read(), own_matrix=self.source.own_matrix, **self.options)

    def gate(self, model: Model) -> Result:
        return model.gate(self.source, **self.options)


@dataclass(frozen=True)
class View:
    """`model` has the axes that all the samples offer. The last few may be new since training,
    and its reference events lack them. `columns` are the axes to discover on, one per channel."""

    model: Model
    columns: tuple[int, ...]
    notes: tuple[str, ...]

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(self.model.panel.axes[column] for column in self.columns)

    @property
    def channels(self) -> tuple[Channel, ...]:
        return tuple(map(self.model.panel.channel_of, self.axes))

    @property
    def trained_columns(self) -> list[int]:
        return [column for column in self.columns if column < self.model.reference.values.shape[1]]


def shared_view(model: Model, inputs: Sequence[Input], exclude: Sequence[str] = ()) -> View:
    trained = model.panel
    first = next(
        (p for each in inputs if (p := each.prepare(trained)).sample.event_count),
        inputs[0].prepare(trained),
    )
    trained = model.for_sample(first).panel
    added = _added_axes(trained, first, inputs[0].options.get("panel") or ChannelSheet())
    # A detector that now carries another marker is another channel.
    channels = {c.detector: c for c in (*trained.channels, *added)}
    replaced = {channel.detector for channel in added}
    kept = [place for place, axis in enumerate(trained.axes) if axis.detector not in replaced]
    axes = (*(trained.axes[place] for place in kept), *added.values())
    panel = replace_fields(trained, channels=tuple(channels.values()), axes=axes)

    missing: set[Axis] = set()
    absent: set[Channel] = set()
    unused: set[str] = set()
    for each in inputs:
        prepared = each.prepare(panel)
        missing |= _missing_axes(panel, prepared)
        absent.update(prepared.absent)
        used = [own for key, own in prepared.matched.items() if key in detectors_of(axes)]
        unused |= {
            c.title for own, c in _offered(prepared).items() if c.stained and own not in used
        }
    unused |= {channels[axis.detector].title for axis in missing} | {c.title for c in absent}
    kept = [place for place in kept if trained.axes[place] not in missing]
    panel = replace_fields(panel, axes=tuple(axis for axis in axes if axis not in missing))
    reference = replace(model.reference, values=model.reference.values[:, kept])
    excluded = {find_channel(name, panel.channels, "The panel").detector for name in exclude}
    excluded |= {c.detector for c in panel.channels if c in absent or c.use == Use.IGNORE}

    notes = (
        [f"Left out, since not every sample has it: {listed(sorted(unused))}."] if unused else []
    )
    if stains := [c for c, axis in added.items() if c.stained and axis not in missing]:
        notes.append(f"Also used, though new since training: {titles(stains)}.")
    widened = replace(model, panel=panel, reference=reference)
    return View(widened, _one_per_channel(panel, excluded), tuple(notes))


def _offered(prepared: Prepared) -> dict[Channel, Channel]:
    """The sample's channels to discover on, each with the model's for it if there is one."""
    known = {own: prepared.known[key] for key, own in prepared.matched.items()}
    offered = unmixed_channels(prepared.sample, prepared.compensation.matrix)
    scatter = {name_key(c.detector): c for c in offered if c.role == Role.SCATTER}
    # Enough scatter to tell debris and doublets by. More would outweigh the stains.
    wanted = [next((scatter[n] for n in names if n in scatter), None) for names in _SCATTER]
    return {c: known.get(c, c) for c in offered if known.get(c, c).described or c in wanted}


def _added_axes(panel: Panel, prepared: Prepared, sheet: ChannelSheet) -> dict[Channel, Axis]:
    taken = detectors_of(panel.gated_axes) | (detectors_of(panel.axes) & prepared.matched.keys())
    added = {own: c for own, c in _offered(prepared).items() if c.detector not in taken}
    stains = [axis for axis in panel.axes if panel.channel_of(axis).stained and not axis.ratio]
    choice = "none" if stains and all(axis.scale == Linear() for axis in stains) else "auto"
    # Scales are judged with all the channels in view. A spectral dye is in no column of the file.
    own = [c.detector for c in _offered(prepared) if c in prepared.sample.channels]
    scales = (
        dict(zip(own, choose_scales([prepared.sample], own, choice), strict=True)) if added else {}
    )
    for detector, row in sheet.by_detector(prepared.sample.channels).items():
        if row.scale:
            scales[detector] = stated_scale(row, [prepared.sample], detector)
    usual = stains[0].scale if stains else Linear()
    compensated = prepared.compensation.matrix is not None or any(a.compensated for a in stains)
    return {
        c: Axis(c.detector, compensated and c.stained, scales.get(found.detector, usual))
        for found, c in added.items()
    }


def _missing_axes(panel: Panel, prepared: Prepared) -> set[Axis]:
    """The ungated axes that a sample lacks, or holds no values for."""
    ungated = panel.axes[panel.gated_count :]
    present = tuple(axis for axis in ungated if axis.detector in prepared.matched)
    if present and (count := prepared.sample.event_count):
        values = scaled_events(prepared, present, random_events(count, _EVENTS_CHECKED))
        filled = np.isfinite(values).mean(axis=0) > 0.5
        present = tuple(axis for axis, usable in zip(present, filled, strict=True) if usable)
    return set(ungated) - set(present)


def _one_per_channel(panel: Panel, excluded: set[str]) -> tuple[int, ...]:
    """Gates may show one channel on several scales. A compensated, transformed one is best."""
    best: dict[str, int] = {}
    for place, axis in sorted(
        enumerate(panel.axes), key=lambda each: (not each[1].compensated, each[1].scale == Linear())
    ):
        if not axis.ratio and axis.detector not in excluded:
            best.setdefault(axis.detector, place)
    return tuple(sorted(best.values()))


def scaled_events(prepared: Prepared, axes: tuple[Axis, ...], events: Integers) -> Floats:
    """`(events, axes)`, for events in rising order."""
    rows = take_rows(prepared.sample, events)
    return np.ascontiguousarray(prepared.projection(axes).scaled(rows).T)


def masks_of(result: Result, events: Integers) -> Mask:
    """`(populations, events)`. A population that is not available holds none."""
    masks, none = result.membership.masks, np.zeros(len(events), bool)
    return np.array([masks[path][events] if path in masks else none for path in result.tree])


def classes_of(model: Model, masks: Mask) -> Integers:
    """As `Events.classes`."""
    tree = model.tree
    return deepest_population(tree, dict(zip(tree, masks, strict=True)), masks.shape[1]) + 1
