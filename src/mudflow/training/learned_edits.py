"""Teaching a model the edits that reviewers made to its results.

Only the decisions that were edited change. Each keeps what it had learned, and gains a
learned edit that moves the events which are like the edited ones.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as replace_fields

from mudflow.core.errors import InputError
from mudflow.core.progress import Progress, map_tracked
from mudflow.core.text import counted, listed
from mudflow.core.tree import PopulationPath, path_text
from mudflow.model.inputs import Input, View
from mudflow.model.model import Model
from mudflow.predict.learned_edits import WITH_LEARNED_EDITS
from mudflow.predict.sequence import Decider, GatingSequence
from mudflow.predict.steps import Learned
from mudflow.preprocess.matching import titles
from mudflow.training.edit_fitting import Case, cases_of
from mudflow.training.edited_events import Lesson, opened
from mudflow.training.extending import grown_panel, on_axes
from mudflow.training.plan import FEWEST_TO_LEARN


def with_learned_edits(
    model: Model,
    lessons: Mapping[int, Sequence[Lesson]],
    example: Input,
    seed: int,
    progress: Progress,
) -> Model:
    """`lessons` go by the position of their step. `example` is one of the edited samples."""
    cases: dict[int, list[Case]] = {}
    columns: dict[int, list[int]] = {}
    notes, refusals = [], []
    for position in sorted(lessons):
        step, _ = opened(model.sequence, position)
        for case in cases_of(lessons[position], seed):
            moved = f"{counted(round(case.moved), 'event')} {_action(step, case)}"
            if (own := case.columns(columns.get(position, step.features))) is None:
                refusals.append(f"Not learned, as no channel sets them apart: {moved}.")
                continue
            columns[position] = own
            cases.setdefault(position, []).append(case)
            samples = counted(len(lessons[position]), "sample")
            notes.append(f"Learned from corrections in {samples}: {moved}.")
    if not cases:
        raise InputError(
            " ".join(refusals)
            or f"There is nothing to learn. A correction needs {FEWEST_TO_LEARN} events that this "
            "model gates otherwise, and those of a Time gate apply to their own sample only."
        )

    gated_count = model.panel.gated_count
    needed = sorted({axis for own in columns.values() for axis in own if axis >= gated_count})
    panel = grown_panel(model.panel, View(model, (), ()), needed, example)
    pending = [(position, case) for position, own in cases.items() for case in own]
    fitted = map_tracked(lambda job: job[1].fit(columns[job[0]]), pending, "Training", progress)
    steps = list(model.sequence)
    for position, own in sorted(columns.items(), reverse=True):
        step, decision = opened(model.sequence, position)
        features = tuple(at if at < gated_count else gated_count + needed.index(at) for at in own)
        learned_edits = tuple(
            a for (at, _), a in zip(pending, fitted, strict=True) if at == position
        )
        decider = Decider(
            WITH_LEARNED_EDITS, replace(decision, width=len(own), learned_edits=learned_edits)
        )
        # A revision comes after the step, and any other takes its place.
        steps[position + step.revises : position + 1] = [
            (replace_fields(step, features=features), decider)
        ]
    if needed:
        channels = titles(model.panel.channel_of(model.panel.axes[axis]) for axis in needed)
        notes.append(f"The model now also gates on {channels}, so new files must have them.")
    edited = replace(
        model,
        panel=panel,
        sequence=GatingSequence.of(steps, model.sequence.placer),
        reference=replace(
            model.reference, values=on_axes(model.reference.values, model.panel, panel)
        ),
        notes=(*model.notes, *notes, *refusals),
    )
    return _with_expectations(edited, model.sequence)


def _action(step: Learned, case: Case) -> str:
    source, *targets = (step.classes[label] for label in case.targets)
    parts = [f"taken out of {path_text(source)}"] if source else []
    parts += [f"put into {_named(filter(None, targets))}"] if any(targets) else []
    return " and ".join(parts)


def _named(paths: Iterable[PopulationPath]) -> str:
    return listed(map(path_text, paths))


def _with_expectations(model: Model, earlier: GatingSequence) -> Model:
    """Correct the training events alike, or the verdict would flag what was just taught."""
    reference = model.reference
    values = np.ascontiguousarray(reference.values[:, : model.panel.gated_count].T)
    before, after = earlier.run(values).masks, model.sequence.run(values).masks
    masks = dict(zip(model.tree, reference.masks.copy(), strict=True))
    for path in filter(after.__contains__, model.tree):
        moved = before[path] != after[path]
        masks[path][moved] = after[path][moved]
        masks[path] &= masks.get(path[:-1], True)
    flags = np.array(list(masks.values()))
    changed = (flags != reference.masks).any(axis=1)
    populations = tuple(
        replace_fields(each, held_out_f1=None) if outdated else each
        for each, outdated in zip(model.populations, changed, strict=True)
    )
    if baseline := model.baseline:
        then, now = ((each * reference.weights).sum(axis=1) for each in (reference.masks, flags))
        counts = baseline.counts.copy()
        scaled = np.rint(counts[:, 1:] * (now / np.maximum(then, 1)))
        unknown = (counts[:, 1:] < 0) | (then == 0)
        counts[:, 1:] = np.where(changed, np.where(unknown, -1, scaled), counts[:, 1:])
        baseline = replace(baseline, counts=counts)
    return replace(
        model, populations=populations, reference=replace(reference, masks=flags), baseline=baseline
    )
