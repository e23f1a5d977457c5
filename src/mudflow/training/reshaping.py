"""Adding, renaming and deleting a model's populations. Every other gate is placed as before."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import msgspec
import numpy as np

from mudflow.core.channels import Role
from mudflow.core.errors import InputError
from mudflow.core.sampling import random_events
from mudflow.core.tree import PopulationPath, PopulationTree, Renaming, check_new_path, path_text
from mudflow.gates.gating import Gate, renamed_definition
from mudflow.gates.geometry import drawn_apart
from mudflow.gates.handles import handles_of
from mudflow.model.inputs import Input, View, scaled_events
from mudflow.model.model import Model, Population
from mudflow.model.placers import placer_for
from mudflow.placement.placer import Placer
from mudflow.placement.plot import Plot
from mudflow.predict.sequence import Decider, GatingSequence
from mudflow.predict.steps import Combined, Drawn, Learned, Step, decided_by
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.panel import unmixed_channels
from mudflow.training.extending import filled, grown_baseline, grown_panel, on_axes

_EXAMPLE_EVENTS = 20_000


def with_renaming(model: Model, renaming: Renaming) -> Model:
    renaming.check(_all_paths(model))
    kept = [at for at, path in enumerate(model.tree) if renaming(path)]
    if not kept:
        raise InputError("A model needs at least one population, so this one cannot be deleted.")
    populations = tuple(
        msgspec.structs.replace(each, path=renaming(each.path))
        for each in map(model.populations.__getitem__, kept)
    )
    placer, reference = model.sequence.placer, model.reference
    if placer:
        plots = (_renamed_plot(plot, renaming) for plot in placer.plots)
        placer = replace(placer, plots=tuple(filter(None, plots)))
    changed = replace(
        model,
        populations=populations,
        sequence=GatingSequence.of(_renamed_steps(model.sequence, renaming), placer),
        reference=replace(reference, masks=reference.masks[kept], known=reference.known[kept]),
        notes=(*model.notes, f"{renaming}."),
    )
    return changed if renaming.name else replace(changed, baseline=grown_baseline(model, changed))


def with_added_gates(model: Model, example: Input, gates: Mapping[PopulationPath, Gate]) -> Model:
    """`gates` are on the example's own axes. Every sample gets these same shapes."""
    for path in gates:
        check_new_path(path, _all_paths(model))
        if path[:-1] and path[:-1] not in model.available:
            raise InputError(f"{path_text(path[:-1])} is not available, so no gate can lie in it.")
    wide, places = _gating_on(model, example, [axis for g in gates.values() for axis in g.axes])
    steps = [
        Drawn(
            path,
            msgspec.structs.replace(
                gate, axes=tuple(wide.panel.axes[places[a]] for a in gate.axes)
            ),
            tuple(places[axis] for axis in gate.axes),
            tuple(p for p, other in gates.items() if p == path or drawn_apart(gate, other)),
        )
        for path, gate in gates.items()
    ]
    reference, sequence = wide.reference, model.sequence
    masks = dict(zip(model.tree, reference.masks, strict=True))
    known = dict(zip(model.tree, reference.known, strict=True))
    populations, everything = (
        {p.path: p for p in model.populations},
        np.ones_like(reference.masks[0]),
    )
    for step in steps:
        path, values = step.path, np.ascontiguousarray(reference.values.T[list(step.features)])
        masks[path] = masks.get(path[:-1], everything) & step.gate.contains(values)
        known[path] = known.get(path[:-1], everything)
        events = round(float(reference.weights[masks[path]].sum()))
        populations[path] = Population(path, events, step.features)
    tree = PopulationTree(populations)
    placer = sequence.placer and _ready_for(sequence.placer, wide, steps)
    grown = replace(
        wide,
        populations=tuple(populations[path] for path in tree),
        sequence=GatingSequence.of([*sequence, *((step, None) for step in steps)], placer),
        reference=replace(
            reference,
            masks=np.array([masks[path] for path in tree]),
            known=np.array([known[path] for path in tree]),
        ),
        notes=(*model.notes, f"Added {', '.join(map(path_text, gates))}, as drawn on one sample."),
    )
    return replace(grown, baseline=grown_baseline(model, grown))


def _all_paths(model: Model) -> PopulationTree:
    """A model of leaves alone has gates that are not in its tree."""
    decided = (path for step in model.sequence.steps for path in decided_by(step))
    return PopulationTree([*model.tree, *decided])


def _gating_on(model: Model, example: Input, own: list[Axis]) -> tuple[Model, dict[Axis, int]]:
    """The model with these axes of the example among its gated ones, and the place of each."""
    panel, prepared = model.panel, example.prepare(model.panel)
    theirs = {prepared.own_axis(axis): axis for axis in reversed(panel.axes)}
    names = {channel.detector: detector for detector, channel in prepared.matched.items()}
    offered = {
        c.detector: c for c in unmixed_channels(prepared.sample, prepared.compensation.matrix)
    }
    channels, axes = {each.detector: each for each in panel.channels}, list(panel.axes)
    for axis in dict.fromkeys(each for each in own if each not in theirs):
        channel = offered.get(axis.detector)
        if channel is None or channel.role in (Role.TIME, Role.BOOKKEEPING):
            raise InputError(
                f"A gate on {axis.detector} belongs to one run, so it cannot be added."
            )
        name = names.get(axis.detector, axis.detector)
        channels.setdefault(name, channel)
        axes.append(theirs.setdefault(axis, msgspec.structs.replace(axis, detector=name)))
    wide = msgspec.structs.replace(panel, channels=tuple(channels.values()), axes=tuple(axes))
    needed = [
        at for axis in dict.fromkeys(own) if (at := axes.index(theirs[axis])) >= panel.gated_count
    ]
    grown = grown_panel(panel, View(replace(model, panel=wide), (), ()), needed, example)
    # The training events take what the model never kept from their nearest event of the example.
    before, prepared = on_axes(model.reference.values, panel, grown), example.prepare(grown)
    events = random_events(prepared.sample.event_count, _EXAMPLE_EVENTS)
    donors = scaled_events(prepared, grown.axes, events)
    values = filled(before, donors, np.isfinite(before[0]) & np.isfinite(donors).all(axis=0))
    changed = replace(model, panel=grown, reference=replace(model.reference, values=values))
    return changed, {axis: grown.axes.index(theirs[axis]) for axis in own}


def _ready_for(placer: Placer, model: Model, steps: list[Drawn]) -> Placer:
    """With an empty plot for each new gate, so that retraining can give it examples."""
    placeable = [step for step in steps if max(step.features) < len(placer.rulers)]
    added = placer_for(placeable, model.panel, model.reference, {}).plots
    return replace(placer, plots=(*placer.plots, *added))


def _renamed_steps(
    sequence: GatingSequence, renaming: Renaming
) -> Iterator[tuple[Step, Decider | None]]:
    def kept(paths: tuple[PopulationPath, ...]) -> tuple[PopulationPath, ...]:
        return tuple(filter(None, map(renaming, paths)))

    for step, decider in sequence:
        if not (paths := kept(decided_by(step))):
            continue
        changes: dict[str, object] = {"path": paths[0]}
        if isinstance(step, Drawn):
            changes["apart"] = kept(step.apart)
        elif isinstance(step, Combined):
            changes["boolean"] = renamed_definition(paths[0], step.boolean, renaming)
        elif isinstance(step, Learned):
            if kept(step.yields_to) != tuple(map(renaming, step.yields_to)) or (
                step.revises and len(paths) < len(decided_by(step))
            ):
                raise InputError(
                    f"{path_text(paths[0])} was learned together with {path_text(renaming.path)}, "
                    "which therefore cannot be deleted alone. Train a model without it."
                )
            classes = tuple(path and renaming(path) for path in step.classes)
            changes = {
                "parent": paths[0][:-1],
                "classes": classes,
                "yields_to": kept(step.yields_to),
            }
        yield msgspec.structs.replace(step, **changes), decider


def _renamed_plot(plot: Plot, renaming: Renaming) -> Plot | None:
    gates = tuple(g._replace(path=path) for g in plot.gates if (path := renaming(g.path)))
    if not gates:
        return None
    sizes = [handles_of(each.gate.shape).shape[1] for each in plot.gates]
    kept = np.repeat([bool(renaming(each.path)) for each in plot.gates], sizes)
    axes = list(map(plot.features.index, gates[0].features))
    return Plot(gates, plot.examples, plot.handles[:, axes][:, :, kept], plot.counts[:, axes])
