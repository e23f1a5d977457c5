"""`train --add`: teaching a model what was done in a result folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from mudflow.core.errors import InputError
from mudflow.core.progress import Progress, silent
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath
from mudflow.model.inputs import Input
from mudflow.model.model import Model
from mudflow.model.result import Result
from mudflow.placement.learning import MOST_EXAMPLES
from mudflow.predict.steps import Drawn
from mudflow.result_store.fingerprints import source_of
from mudflow.result_store.folder import read_run
from mudflow.result_store.format_1_gates import with_placements
from mudflow.result_store.stored import Stored, stored_samples
from mudflow.runs.cluster_model import model_of_clusters
from mudflow.runs.gate_settings import Shared
from mudflow.runs.result_folder import ResultFolder, open_results
from mudflow.signoff.history import in_force
from mudflow.study.sources import PathLike
from mudflow.training.edited_events import Lesson, Reviewed, lessons
from mudflow.training.examples import with_gated_examples
from mudflow.training.learned_edits import with_learned_edits

_EVENTS_PER_DECISION = 200_000
# They mostly repeat what the model does, so they must not crowd out the gates that the lab drew.
_MOST_APPROVED = MOST_EXAMPLES // 2


def retrain(
    model: Model | None,
    folder: PathLike,
    names: Mapping[int, str] | None = None,
    *,
    as_gates: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """A model that has also learned what reviewers did in a result folder, or its named findings.

    Gates that were set, and those of approved samples, become further examples to place gates from.

    Whatever else the model knew stays as it was. What it learned is added to its `notes`.

    Parameters
    ----------
    model : Model or None
        None makes a first model, from the result of `cluster`.
    folder : path
        A result folder, whose input files are unchanged and where they were.
    names : dict, optional
        A population's name for each cluster to learn, by its number.
    as_gates : bool
        Gate those by their `Model.suggested_gates`, and not by a classifier.

    Returns
    -------
    Model
    """
    if not 0 <= seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}.")
    stored = stored_samples(folder)
    if model is None:
        return model_of_clusters(stored, names or {}, as_gates, seed, progress)
    if names or as_gates:
        from mudflow.discovery.learning import add_populations

        clusters = [each.column(["cluster"]) for each in stored]
        return add_populations(
            model,
            [each.reopen() for each in stored],
            clusters,
            names or {},
            as_gates=as_gates,
            seed=seed,
        )
    # With more threads, BLAS may add in another order.
    with threadpool_limits(1):
        return _learn_review(model, Path(folder), stored, seed, progress)


def _learn_review(
    model: Model, folder: Path, stored: Sequence[Stored], seed: int, progress: Progress
) -> Model:
    results = open_results(folder)
    grown = _learn_gates(model, results, stored, seed, progress)
    found = _lessons(grown, results, [each for each in stored if each.record.edits], seed, progress)
    if found is None and grown is model:
        raise InputError(
            f"{folder} has no corrections to learn. Correct or approve a sample first, or say "
            "which finding to learn, by its number: --name '1=NK cells'."
        )
    try:
        return with_learned_edits(grown, *found, seed, progress) if found else grown
    except InputError as error:
        if grown is model:
            raise
        return replace(grown, notes=(*grown.notes, f"Of the other corrections: {error.message}"))


def _learn_gates(
    model: Model, results: ResultFolder, stored: Sequence[Stored], seed: int, progress: Progress
) -> Model:
    """The edited samples come last, since the oldest examples make room."""
    drawn = {step.path for step in model.sequence.steps if isinstance(step, Drawn)}
    approved: list[tuple[Stored, set[PopulationPath]]] = []
    edited: list[tuple[Stored, set[PopulationPath]]] = []
    for each in stored:
        approval, placements = (
            results.approval(each.record.name),
            with_placements(each.record, results.model).placements,
        )
        own = {path for path, _ in placements if path in drawn}
        set_by_hand = {path for path, placed in placements if placed.source == "edited"} & own
        vouched = own if approval and not approval.stale else set_by_hand
        if set_by_hand:
            edited.append((each, vouched))
        elif vouched and source_of(each.record.input):
            approved.append((each, vouched))
    approved = approved[:: -(-len(approved) // _MOST_APPROVED) or 1]
    if not (chosen := [*approved, *edited]):
        return model

    def examples() -> Iterator[tuple[Result, set[PopulationPath]]]:
        for done, (each, vouched) in enumerate(chosen):
            progress("Reading the gates", done, len(chosen))
            result = results.result(each.record.name)
            yield replace(result, prepared=each.reopen().prepare(model.panel)), vouched

    counts = f"{counted(len(edited), 'edited sample')} and {len(approved):,} approved"
    note = f"Took the gates of {counts} as further examples."
    return replace(with_gated_examples(model, examples(), seed), notes=(*model.notes, note))


def _lessons(
    model: Model, results: ResultFolder, corrected: Sequence[Stored], seed: int, progress: Progress
) -> tuple[dict[int, list[Lesson]], Input] | None:
    """From the edits that no shape of the model's can hold, with one of their samples."""
    adapt = Shared.of(read_run(results.folder)).adapt
    drawn = {step.path for step in model.sequence.steps if isinstance(step, Drawn)}
    found: dict[int, list[Lesson]] = {}
    example = None
    for number, each in enumerate(corrected):
        progress("Reading the corrections", number, len(corrected))
        name, edited = each.record.name, np.zeros(each.record.events, bool)
        gates, rows = in_force(results.edits(name))
        for edit in rows:
            edited[edit.events] = True
            if edit.population and edit.population not in model.available:
                raise InputError(
                    f"In {name}, events were {edit.action}, which this model does not gate. "
                    f"Give the model that {results.folder} was gated with."
                )
        classified = gates.keys() & set(model.available) & set(results.model.available) - drawn
        if not (rows or classified):
            continue
        before, after = results.result(name, corrected=False), results.result(name)
        for path in classified:
            edited |= before.mask(path) != after.mask(path)
        example = example or each.reopen()
        sample = Reviewed(each.reopen().prepare(model.panel), before, after, edited)
        most, random = _EVENTS_PER_DECISION // len(corrected), np.random.default_rng([seed, number])
        for position, lesson in lessons(model, sample, most, random, adapt=adapt):
            found.setdefault(position, []).append(lesson)
    return (found, example) if example else None
