"""`train --from`: teaching a model what was done in a result folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from mudflow.core.errors import InputError
from mudflow.core.progress import Progress, silent
from mudflow.discovery.learning import add_populations
from mudflow.model.model import Model
from mudflow.result_store.folder import read_run
from mudflow.result_store.stored import Stored, stored_samples
from mudflow.runs.result_folder import open_results
from mudflow.study.sources import PathLike
from mudflow.training.edited_events import Lesson, Reviewed, lessons
from mudflow.training.learned_edits import with_learned_edits

_EVENTS_PER_DECISION = 200_000


def retrain(
    model: Model,
    folder: PathLike,
    names: Mapping[int, str] | None = None,
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> Model:
    """A model that has also learned a result folder's corrections, or its named findings.

    Whatever else the model knew stays as it was. What it learned is added to its `notes`.

    Parameters
    ----------
    folder : a result of `gate` or `discover`, whose input files are unchanged and where they were.
    names : a population's name for each cluster to learn, by its number.
    """
    if not 0 <= seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}.")
    stored = stored_samples(folder)
    if names:
        clusters = [each.column(["cluster"]) for each in stored]
        return add_populations(
            model, [each.reopen() for each in stored], clusters, names, seed=seed
        )
    # With more threads, BLAS may add in another order.
    with threadpool_limits(1):
        return _learn_edits(model, Path(folder), stored, seed, progress)


def _learn_edits(
    model: Model, folder: Path, stored: Sequence[Stored], seed: int, progress: Progress
) -> Model:
    results = open_results(folder)
    corrected = [each for each in stored if each.record.automatic]
    if not corrected:
        raise InputError(
            f"{folder} has no corrections to learn. Correct a sample first, or say which finding "
            "to learn, by its number: --name '1=NK cells'."
        )
    adapt = read_run(folder)["settings"]["adapt"]
    found: dict[int, list[Lesson]] = {}
    for number, each in enumerate(corrected):
        progress("Reading the corrections", number, len(corrected))
        name, edited = each.record.name, np.zeros(each.record.events, bool)
        for edit in results.edits(name):
            edited[edit.events] = True
            if edit.population and edit.population not in model.available:
                raise InputError(
                    f"In {name}, events were {edit.action}, which this model does not gate. "
                    f"Give the model that {folder} was gated with."
                )
        before, after = results.result(name, corrected=False), results.result(name)
        sample = Reviewed(each.reopen().prepare(model.panel), before, after, edited)
        most, random = _EVENTS_PER_DECISION // len(corrected), np.random.default_rng([seed, number])
        for position, lesson in lessons(model, sample, most, random, adapt=adapt):
            found.setdefault(position, []).append(lesson)
    return with_learned_edits(model, found, corrected[0].reopen(), seed, progress)
