"""Teaching a model the findings that a user has named.

What the model has learned is not trained again. It gains one decision per parent, so the
populations that it knew keep their events.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as replace_fields
from threadpoolctl import threadpool_limits

from mudflow.classify import DEFAULT_METHOD, METHODS, classifier_type
from mudflow.classify.contract import TrainingSet
from mudflow.clustering.phenotype import best_axes, contrasts
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.text import counted, listed
from mudflow.core.tree import UNASSIGNED, UNGATED, PopulationPath, PopulationTree, path_text
from mudflow.discovery.describe import holder
from mudflow.model.inputs import Input, View, masks_of, scaled_events, shared_view
from mudflow.model.model import Model, Population
from mudflow.numerics.merging import FEWEST_EVENTS, Gaussian, members
from mudflow.predict.sequence import Decider, GatingSequence
from mudflow.predict.steps import Learned, Step, decided_by
from mudflow.preprocess.matching import titles
from mudflow.training.extending import grown_baseline, grown_panel, grown_reference
from mudflow.training.plan import FEWEST_TO_LEARN
from mudflow.training.quotas import thin

MOST_EVENTS = 400_000
_ENOUGH_APART, _MOST_OF_THE_GAP = 8.0, 0.9


def read_names(entries: Sequence[str]) -> dict[int, str]:
    """Each entry is `CLUSTER=NAME`. `1,4=NAME` gives several clusters one name."""
    names: dict[int, str] = {}
    for entry in entries:
        numbers, _, name = entry.partition("=")
        for number in numbers.replace("+", ",").split(","):
            if not number.strip().isdecimal() or not name.strip():
                raise InputError(
                    f"--name: cannot read {entry!r}. Give a cluster's number from findings.csv, "
                    "then its name: --name '1=NK cells'."
                )
            if names.setdefault(int(number), name.strip()) != name.strip():
                raise InputError(f"--name: cluster {int(number)} is given two names. Keep one.")
    return names


@dataclass(frozen=True)
class _Examples:
    """Events on all of a view's axes, with their `(populations, events)` masks."""

    values: Floats
    masks: Mask
    clusters: Integers
    samples: Integers
    weights: Floats


def add_populations(
    model: Model,
    inputs: Sequence[Input],
    clusters: Sequence[Integers],
    names: Mapping[int, str],
    *,
    seed: int = 0,
) -> Model:
    """`clusters` has each input's cluster numbers. Clusters with one name become one population."""
    _check_names(names, clusters)
    with threadpool_limits(1):
        view = shared_view(model, inputs)
        examples = _draw_examples(view, inputs, clusters, seed)
        wanted = _place_in_tree(model, examples, names)
        spread = examples.values[:, list(view.columns)]
        spread = spread / np.maximum(
            np.ptp(np.quantile(spread, [0.001, 0.999], axis=0), axis=0), 1e-9
        )
        needed = _needed_columns(view, examples, spread, wanted)
        panel = grown_panel(model.panel, view, needed, inputs[examples.samples[0]])
        gated = [*range(model.panel.gated_count), *needed]
        method = model.method if model.method in METHODS else DEFAULT_METHOD
        sequence, populations = model.sequence, {each.path: each for each in model.populations}
        for parent in dict.fromkeys(path[:-1] for path in wanted):
            children = {path: mask for path, mask in wanted.items() if path[:-1] == parent}
            training = _training_set(view, examples, gated, children)
            classes = (*children, None)[: training.class_count]
            settings = replace_fields(model.settings, seed=seed, tune=False)
            fitted = classifier_type(method).fit(training, settings) if classes[1:] else None
            step = Learned(parent, classes, tuple(range(len(gated))))
            sequence = _with_step(model, sequence, step, Decider(method, fitted))
            for path, mask in children.items():
                count = round(float(examples.weights[mask].sum()))
                drawn = any(each.plot_axes for each in model.populations)
                axes = _plot_axes(view, spread, gated, mask) if drawn else ()
                populations[path] = Population(path, count, axes)
        tree = PopulationTree(populations)
        grown = replace(
            model,
            panel=panel,
            populations=tuple(populations[path] for path in tree),
            sequence=sequence,
            notes=(*model.notes, *_notes(view, needed, [populations[path] for path in wanted])),
        )
        reference = grown_reference(model, grown, view, examples.values, examples.weights, wanted)
    grown = replace(grown, reference=reference)
    return replace(grown, baseline=grown_baseline(model, grown))


def _check_names(names: Mapping[int, str], clusters: Sequence[Integers]) -> None:
    if not names:
        raise InputError("Say which finding to learn, by its number: --name '1=NK cells'.")
    present = sorted({int(n) for each in clusters for n in np.unique(each)} - {0})
    for number, name in names.items():
        if number not in present:
            raise InputError(
                f"There is no cluster {number}. Choose from: {listed(map(str, present))}."
            )
        if not name.strip() or name.casefold() in (UNGATED, UNASSIGNED):
            raise InputError(f"A population cannot be called {name!r}. Choose another name.")


def _draw_examples(
    view: View, inputs: Sequence[Input], clusters: Sequence[Integers], seed: int
) -> _Examples:
    parts = []
    for number, (each, labels) in enumerate(zip(inputs, clusters, strict=True)):
        result = each.gate(view.model)
        drawn = thin(labels, MOST_EVENTS // len(inputs), np.random.default_rng([seed, number]))
        values = scaled_events(result.prepared, view.model.panel.axes, drawn.events)
        finite = np.isfinite(values).all(axis=1)
        masks, sample = masks_of(result, drawn.events).T, np.full(len(values), number, np.int32)
        parts.append(
            [part[finite] for part in (values, masks, drawn.labels, sample, drawn.weights)]
        )
    values, masks, *rest = map(np.concatenate, zip(*parts, strict=True))
    return _Examples(values, masks.T, *rest)


def _place_in_tree(
    model: Model, examples: _Examples, names: Mapping[int, str]
) -> dict[PopulationPath, Mask]:
    """Each new population's path, and its examples."""
    wanted, tree = {}, model.tree
    for name in dict.fromkeys(names.values()):
        inside = np.isin(examples.clusters, [number for number in names if names[number] == name])
        if inside.sum() < FEWEST_TO_LEARN:
            raise InputError(f"{name} has too few events to learn ({inside.sum()}).")
        parent = holder(tree.paths, examples.masks[:, inside], examples.weights[inside])
        if (*parent, name) in tree:
            raise InputError(
                f"The model already has {path_text((*parent, name))}. Choose another name."
            )
        wanted[*parent, name] = inside & _within(tree, examples.masks, parent)
    return wanted


def _within(tree: PopulationTree, masks: Mask, parent: PopulationPath) -> Mask:
    return masks[tree.paths.index(parent)] if parent else np.ones(masks.shape[1], bool)


def _needed_columns(
    view: View, examples: _Examples, spread: Floats, wanted: Mapping[PopulationPath, Mask]
) -> list[int]:
    """The fewest ungated axes that tell the new populations from the other clusters beside them.

    Every later file must have these, so none is asked for without need.
    """
    chosen = [at for at, column in enumerate(view.columns) if column < view.model.panel.gated_count]
    for path, inside in wanted.items():
        ours = Gaussian.of(spread[inside])
        others = np.flatnonzero(_within(view.model.tree, examples.masks, path[:-1]) & ~inside)
        for rows in members(examples.clusters[others]):
            if len(rows) < FEWEST_EVENTS:
                continue
            theirs = Gaussian.of(spread[others[rows]])
            enough = min(_MOST_OF_THE_GAP * ours.separation(theirs), _ENOUGH_APART)
            while ours.separation(theirs, chosen) < enough:
                rest = [at for at in range(spread.shape[1]) if at not in chosen]
                gaps = [ours.separation(theirs, [*chosen, at]) for at in rest]
                chosen.append(rest[int(np.argmax(gaps))])
    return [view.columns[at] for at in chosen if view.columns[at] >= view.model.panel.gated_count]


def _training_set(
    view: View, examples: _Examples, columns: list[int], children: Mapping[PopulationPath, Mask]
) -> TrainingSet:
    tree, reference, parent = view.model.tree, view.model.reference, next(iter(children))[:-1]
    labels = np.full(len(examples.values), len(children), np.int32)
    for label, mask in enumerate(children.values()):
        labels[mask] = label
    inside = _within(tree, examples.masks, parent)
    parts = [
        [
            part[inside]
            for part in (examples.values[:, columns], labels, examples.samples, examples.weights)
        ]
    ]
    siblings = [tree.paths.index(path) for path in tree.children(parent)]
    if siblings and max(columns) < reference.values.shape[1]:
        # These samples may lack a known population. The new one must not claim it later.
        known = np.flatnonzero(reference.masks[siblings].any(axis=0))
        weights = reference.weights[known] * (
            0.25 * examples.weights.sum() / reference.weights.sum()
        )
        same = (np.full(len(known), n, np.int32) for n in (len(children), examples.samples[-1] + 1))
        parts.append([reference.values[known][:, columns], *same, weights.astype(np.float32)])
    features, labels, samples, weights = map(np.concatenate, zip(*parts, strict=True))
    samples = np.unique(samples, return_inverse=True)[1].astype(np.int32)
    background = len(children) if (labels == len(children)).any() else None
    features = np.ascontiguousarray(features)
    return TrainingSet(features, labels, samples, weights, int(labels.max()) + 1, background)


def _with_step(
    model: Model, sequence: GatingSequence, new: Learned, decider: Decider
) -> GatingSequence:
    """Labels from a column exclude each other, so there the siblings give up the strangers that
    were forced into them. A drawn gate holds whatever lies in it, and may overlap the new one."""
    drawn = {each.path for each in model.populations if each.plot_axes}
    steps: list[tuple[Step, Decider | None]] = []
    pending = True
    for step, own in sequence:
        if isinstance(step, Learned) and step.parent == new.parent and not drawn:
            steps += [(new, decider)] if pending else []
            step, pending = replace_fields(step, yields_to=step.yields_to + decided_by(new)), False
        steps.append((step, own))
    steps += [(new, decider)] if pending else []
    return GatingSequence.of(steps, sequence.placer)


def _plot_axes(view: View, spread: Floats, gated: list[int], inside: Mask) -> tuple[int, ...]:
    usable = [at for at, column in enumerate(view.columns) if column in gated]
    if inside.all() or not usable:
        return ()
    ours, others = spread[inside][:, usable], spread[~inside][:, usable]
    best = dict.fromkeys(best_axes(ours, others, contrasts(ours, others)))
    return tuple(gated.index(view.columns[usable[at]]) for at in best)


def _notes(view: View, needed: Sequence[int], added: Sequence[Population]) -> list[str]:
    panel = view.model.panel
    notes = [
        f"{path_text(each.path)} was learned from {counted(each.training_events, 'event')} that "
        "discovery found. Nobody gated them by hand."
        for each in added
    ]
    if needed:
        channels = titles(panel.channel_of(panel.axes[column]) for column in needed)
        notes.append(f"The model now also gates on {channels}, so new files must have them.")
    return notes
