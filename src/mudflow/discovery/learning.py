"""Teaching a model the findings that a user has named.

What the model has learned is not trained again. It gains one decision per parent, so the
populations that it knew keep their events.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec.structs import replace as replace_fields
from threadpoolctl import threadpool_limits

from mudflow.classify import DEFAULT_METHOD, METHODS, classifier_type
from mudflow.classify.contract import TrainingSet
from mudflow.clustering.phenotype import best_axes, contrasts
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.discovery.describe import holder
from mudflow.discovery.examples import Examples, numbers_by_name
from mudflow.discovery.suggesting import suggest_gates, suggestion_note
from mudflow.model.inputs import Input, View, shared_view
from mudflow.model.model import Model, Population, SuggestedGates
from mudflow.numerics.merging import FEWEST_EVENTS, Gaussian, members
from mudflow.predict.sequence import Decider, GatingSequence
from mudflow.predict.steps import Drawn, Learned, Step, decided_by
from mudflow.preprocess.matching import titles
from mudflow.training.extending import grown_baseline, grown_panel, grown_reference
from mudflow.training.plan import FEWEST_TO_LEARN

_ENOUGH_APART, _MOST_OF_THE_GAP = 8.0, 0.9


def add_populations(
    model: Model,
    inputs: Sequence[Input],
    clusters: Sequence[Integers],
    names: Mapping[int, str],
    *,
    as_gates: bool = False,
    seed: int = 0,
) -> Model:
    """`clusters` has each input's cluster numbers. Clusters with one name become one population.

    A classifier decides it or, with `as_gates`, its suggested gates.
    """
    numbers = numbers_by_name(names, clusters)
    with threadpool_limits(1):
        view = shared_view(model, inputs)
        examples = Examples.draw(view, inputs, clusters, seed)
        wanted = _place_in_tree(examples, numbers)
        suggested = {path: suggest_gates(view, examples, path, wanted[path]) for path in wanted}
        lesson = _Lesson(view, inputs, examples, wanted, suggested)
        return lesson.as_gates(model) if as_gates else lesson.as_classifiers(model, seed)


def with_suggested_gates(
    model: Model,
    inputs: Sequence[Input],
    clusters: Sequence[Integers],
    numbers: Mapping[PopulationPath, Sequence[int]],
    *,
    as_gates: bool,
    seed: int,
) -> Model:
    """For a model that was trained on these clusters alone, each population by its `numbers`."""
    if lost := [path for path in numbers if path not in model.available]:
        raise InputError(f"{lost[0][-1]} has too few events to learn.")
    with threadpool_limits(1):
        view = shared_view(model, inputs)
        examples = Examples.draw(view, inputs, clusters, seed)
        wanted = {path: np.isin(examples.clusters, own) for path, own in numbers.items()}
        suggested = {path: suggest_gates(view, examples, path, wanted[path]) for path in wanted}
        lesson = _Lesson(view, inputs, examples, wanted, suggested)
        if as_gates:
            return lesson.as_gates(model, afresh=True)
    populations = (replace_fields(p, suggested=suggested.get(p.path)) for p in model.populations)
    notes = (*model.notes, *lesson.notes())
    return replace(model, populations=tuple(populations), notes=notes)


@dataclass(frozen=True)
class _Lesson:
    """`wanted` has each new population's examples."""

    view: View
    inputs: Sequence[Input]
    examples: Examples
    wanted: Mapping[PopulationPath, Mask]
    suggested: Mapping[PopulationPath, SuggestedGates]

    def as_classifiers(self, model: Model, seed: int) -> Model:
        view, examples, wanted = self.view, self.examples, self.wanted
        spread = examples.values[:, list(view.columns)]
        spread = spread / np.maximum(
            np.ptp(np.quantile(spread, [0.001, 0.999], axis=0), axis=0), 1e-9
        )
        needed = _needed_columns(view, examples, spread, wanted)
        gated = [*range(model.panel.gated_count), *needed]
        method = model.method if model.method in METHODS else DEFAULT_METHOD
        sequence, added = model.sequence, []
        for parent in dict.fromkeys(path[:-1] for path in wanted):
            children = {path: mask for path, mask in wanted.items() if path[:-1] == parent}
            training = _training_set(view, examples, gated, children)
            classes = (*children, None)[: training.class_count]
            settings = replace_fields(model.settings, seed=seed, tune=False)
            fitted = classifier_type(method).fit(training, settings) if classes[1:] else None
            step = Learned(parent, classes, tuple(range(len(gated))))
            sequence = _with_step(model, sequence, step, Decider(method, fitted))
            for path, mask in children.items():
                drawn = any(each.plot_axes for each in model.populations)
                axes = _plot_axes(view, spread, gated, mask) if drawn else ()
                count = _count(examples, mask)
                added.append(Population(path, count, axes, suggested=self.suggested[path]))
        return self._grown(model, needed, sequence, [*model.populations, *added])

    def as_gates(self, model: Model, *, afresh: bool = False) -> Model:
        """With `afresh`, the gates take the place of all that the model decides."""
        axes, examples, count = self.view.model.panel.axes, self.examples, model.panel.gated_count
        used = (axes.index(a) for s in self.suggested.values() for g in s.gates for a in g.axes)
        needed = sorted({column for column in used if column >= count})
        gated = [*range(count), *needed]
        steps, populations = ([], []) if afresh else (list(model.sequence), [*model.populations])
        for path, suggested in self.suggested.items():
            held, chain = examples.within(suggested.parent), suggested.steps(path[-1])
            for place, gate in chain.items():
                _refuse_if_taken(place, [each.path for each in populations])
                columns = list(map(axes.index, gate.axes))
                held = held & gate.contains(examples.values[:, columns].T)
                features = tuple(map(gated.index, columns))
                steps.append((Drawn(place, gate, features), None))
                populations.append(Population(place, _count(examples, held), features))
            populations[-1] = replace_fields(populations[-1], suggested=suggested)
        sequence = GatingSequence.of(steps, model.sequence.placer)
        return self._grown(model, needed, sequence, populations)

    def notes(self) -> Iterator[str]:
        for path, inside in self.wanted.items():
            yield (
                f"{path[-1]} was learned from {counted(_count(self.examples, inside), 'event')} "
                "that were clustered together. Nobody gated them by hand."
            )
            yield suggestion_note(self.view, path[-1], self.suggested[path])

    def _grown(
        self,
        model: Model,
        needed: Sequence[int],
        sequence: GatingSequence,
        populations: Sequence[Population],
    ) -> Model:
        view, examples = self.view, self.examples
        notes = [*model.notes, *self.notes()]
        if needed:
            wide = view.model.panel
            channels = titles(wide.channel_of(wide.axes[column]) for column in needed)
            notes.append(f"The model now also gates on {channels}, so new files must have them.")
        by_path = {each.path: each for each in populations}
        grown = replace(
            model,
            panel=grown_panel(model.panel, view, needed, self.inputs[examples.samples[0]]),
            populations=tuple(by_path[path] for path in PopulationTree(by_path)),
            sequence=sequence,
            notes=tuple(notes),
        )
        values, weights = examples.values, examples.weights
        grown = replace(
            grown, reference=grown_reference(model, grown, view, values, weights, self.wanted)
        )
        return replace(grown, baseline=grown_baseline(model, grown))


def _count(examples: Examples, inside: Mask) -> int:
    return round(float(examples.weights[inside].sum()))


def _place_in_tree(
    examples: Examples, numbers: Mapping[str, Sequence[int]]
) -> dict[PopulationPath, Mask]:
    """Each new population's path, and its examples."""
    wanted = {}
    for name, own in numbers.items():
        inside = np.isin(examples.clusters, own)
        if inside.sum() < FEWEST_TO_LEARN:
            raise InputError(f"{name} has too few events to learn ({inside.sum()}).")
        parent = holder(examples.tree.paths, examples.masks[:, inside], examples.weights[inside])
        _refuse_if_taken((*parent, name), examples.tree.paths)
        wanted[*parent, name] = inside & examples.within(parent)
    return wanted


def _refuse_if_taken(path: PopulationPath, taken: Sequence[PopulationPath]) -> None:
    if path in taken:
        raise InputError(f"The model already has {path_text(path)}. Choose another name.")


def _needed_columns(
    view: View, examples: Examples, spread: Floats, wanted: Mapping[PopulationPath, Mask]
) -> list[int]:
    """The fewest ungated axes that tell the new populations from the other clusters beside them.

    Every later file must have these, so none is asked for without need.
    """
    chosen = [at for at, column in enumerate(view.columns) if column < view.model.panel.gated_count]
    for path, inside in wanted.items():
        ours = Gaussian.of(spread[inside])
        others = np.flatnonzero(examples.within(path[:-1]) & ~inside)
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
    view: View, examples: Examples, columns: list[int], children: Mapping[PopulationPath, Mask]
) -> TrainingSet:
    tree, reference, parent = view.model.tree, view.model.reference, next(iter(children))[:-1]
    labels = np.full(len(examples.values), len(children), np.int32)
    for label, mask in enumerate(children.values()):
        labels[mask] = label
    inside = examples.within(parent)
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
