"""Adding, renaming and deleting gates in a finished cohort. Its edits are kept."""

from collections.abc import Mapping
from pathlib import Path

from mudflow.core.progress import Progress, silent
from mudflow.core.tree import PopulationPath, Renaming
from mudflow.gates.gating import Gate
from mudflow.model.gates import PopulationName
from mudflow.model.model import Model
from mudflow.result_store.register import read_register
from mudflow.result_store.stored import stored_samples
from mudflow.result_store.upkeep import changing
from mudflow.runs.gate import Asked, GatingRun, bring_up_to_date
from mudflow.runs.gate_settings import settings_for
from mudflow.runs.result_folder import ResultFolder
from mudflow.signoff.history import PopulationRenamed, append, read_history, signature
from mudflow.training.reshaping import with_added_gates, with_renaming


def add_gates(
    results: ResultFolder,
    sample: str,
    gates: Mapping[PopulationPath, Gate],
    *,
    progress: Progress = silent,
) -> GatingRun:
    """Give every sample these new populations, with the shapes that were drawn on `sample`.

    `results.model` has them afterwards, and can be saved for later samples.
    """
    results.result(sample)
    example = next(s for s in stored_samples(results.folder) if s.record.name == sample).reopen()
    return _gate_with(
        results.folder, with_added_gates(results.model, example, gates), None, progress
    )


def rename_population(
    results: ResultFolder,
    population: PopulationName,
    name: str | None,
    *,
    reviewer: str = "",
    progress: Progress = silent,
) -> GatingRun:
    """Rename a population in every sample. None deletes it, with all that lie within it."""
    renaming = Renaming(results.model.tree.find(population), name)
    act = PopulationRenamed(*signature(reviewer), renaming.path, name)
    return _gate_with(results.folder, with_renaming(results.model, renaming), act, progress)


def _gate_with(
    folder: Path, model: Model, act: PopulationRenamed | None, progress: Progress
) -> GatingRun:
    with changing(folder) as before:
        # Whatever can refuse does so before any history is added to.
        settings = settings_for(folder, before, model, {})
        for each in stored_samples(folder):
            each.source()
        for entry in read_register(folder, before).entries:
            if act and entry.key and read_history(folder, entry.key).acts:
                append(folder, entry.key, act)
        return bring_up_to_date(folder, before, settings, None, Asked(), progress)
