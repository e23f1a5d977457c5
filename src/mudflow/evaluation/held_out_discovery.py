"""`evaluate --hide`: hold-out discovery (Meehan et al. 2025), on a lab's own gates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.classify import DEFAULT_METHOD
from mudflow.core.arrays import Mask
from mudflow.core.errors import InputError
from mudflow.core.files import file_hash
from mudflow.core.progress import Progress, silent
from mudflow.core.tables import Cell, write_csv
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.discovery.outcome import SHOWN_FINDINGS, Discovery
from mudflow.discovery.pipeline import Settings, discover_in
from mudflow.evaluation.agreement import central_similarity
from mudflow.evaluation.folds import Fold, plan_folds, some_events
from mudflow.model.inputs import Input
from mudflow.model.scores import FEWEST_SCORED_EVENTS
from mudflow.numerics.qfmatch import qfmatch
from mudflow.result_store.folder import claim_folder, write_run
from mudflow.study.sources import PathLike
from mudflow.study.study import Study, StudySample
from mudflow.training.fit import train

COMMAND = "evaluate --hide"
COLUMNS = (
    "population",
    "fold",
    "events",
    "found",
    "f1",
    "central_similarity",
    "ranks",
    "phenotype",
)


@dataclass(frozen=True)
class HeldOutDiscovery:
    """`rows` has a score for each hidden population in each fold, as in `discovery.csv`."""

    rows: tuple[dict[str, Cell], ...]
    description: str
    settings: dict[str, Any]
    files: tuple[Path, ...]

    def save(self, output: PathLike) -> None:
        folder = Path(output)
        with claim_folder(folder, COMMAND):
            write_csv(folder / "discovery.csv", self.rows, COLUMNS)
            inputs = [{"file": path.name, "sha256": file_hash(path)} for path in self.files]
            write_run(folder, COMMAND, {**self.settings, "inputs": inputs})


def hide_and_discover(
    study: Study,
    populations: Sequence[str],
    *,
    keep_events: bool = False,
    published: bool = False,
    method: str = DEFAULT_METHOD,
    folds: int | None = None,
    group_by: str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> HeldOutDiscovery:
    """Train without some populations, and score the ten best findings in the held-out samples.

    Their events are removed from training, as in a knockout. With `keep_events` only their gates
    are. There are two folds unless `folds` says otherwise.
    """
    hidden = list(dict.fromkeys(map(study.tree.find, populations)))
    tree = PopulationTree(p for p in study.tree if not any(p[: len(h)] == h for h in hidden))
    if not len(tree):
        raise InputError(
            "--hide leaves no population to train on. Hide fewer, or ones further down."
        )
    plan = plan_folds(study, 2 if folds is None else folds, group_by, seed)
    settings = Settings(published=published, seed=seed)
    rows: list[dict[str, Cell]] = []
    for fold in plan.folds:
        progress("Hiding and discovering", fold.number - 1, len(plan.folds))
        samples = fold.training.samples
        if not keep_events:
            samples = tuple(_without(study, each, hidden) for each in samples)
        model = train(
            replace(fold.training, samples=samples, tree=tree), method, seed=seed, check=False
        )
        tested = _tested(fold)
        found = discover_in(model, [_input(study, each) for each in tested], settings)
        rows += [_score(found, study, tested, path) | {"fold": fold.number} for path in hidden]
    progress("Hiding and discovering", len(plan.folds), len(plan.folds))
    rows.sort(key=lambda row: list(map(path_text, hidden)).index(str(row["population"])))
    about = {"hidden": list(map(path_text, hidden)), "keep_events": keep_events, "method": method}
    sources = [each.source for each in study.samples]
    files = sorted({path for each in sources for path in (each.path, each.workspace) if path})
    return HeldOutDiscovery(tuple(rows), plan.description, about | vars(settings), tuple(files))


def _without(study: Study, each: StudySample, hidden: Sequence[PopulationPath]) -> StudySample:
    membership, kept = study.membership(each), np.ones(each.sample.event_count, bool)
    for path in hidden:
        if path not in membership.masks:
            raise InputError(
                f"{each.sample.source} has no gate for {path_text(path)}, so those events cannot "
                "be taken out of it. Leave the file out with --exclude."
            )
        kept &= ~membership.masks[path]
    return some_events(each, np.flatnonzero(kept))


def _tested(fold: Fold) -> list[StudySample]:
    return [
        trial.gated
        if trial.held_out is None
        else some_events(trial.gated, np.flatnonzero(trial.held_out))
        for trial in fold.trials
    ]


def _input(study: Study, each: StudySample) -> Input:
    compensation = (each.gating and each.gating.spillover) or study.choices.compensation
    options = {"channel_map": study.choices.channel_map, "compensation": compensation}
    return Input(replace(each.source, origin=each.sample), options)


def _manual(study: Study, each: StudySample, path: PopulationPath) -> tuple[Mask, Mask]:
    """Which events are in a population, and for which that is known."""
    membership, none = study.membership(each), np.zeros(each.sample.event_count, bool)
    known = ~membership.unknown.get(path, none) if path in membership.masks else none
    return membership.masks.get(path, none), known


def _score(
    found: Discovery, study: Study, tested: Sequence[StudySample], path: PopulationPath
) -> dict[str, Cell]:
    flags = [
        np.array(_manual(study, each, path))[:, drawn.events]
        for each, drawn in zip(tested, found.pool.drawn, strict=True)
    ]
    manual, known = np.concatenate(flags, axis=1)
    manual, values, numbers = manual[known], found.pool.events.values[known], found.numbers[known]
    row: dict[str, Cell] = dict.fromkeys(COLUMNS)
    row |= {"population": path_text(path), "events": int(manual.sum())}
    if manual.sum() < FEWEST_SCORED_EVENTS:
        return row
    ranks = np.where(numbers <= min(len(found.findings), SHOWN_FINDINGS), numbers, 0)
    # A manual gate may hold several kinds of cell, so only shared events count, not distance.
    matches = qfmatch(np.zeros((len(ranks), 1)), manual, ranks, many_to_many=False).matches
    matched = [f for f in found.findings if matches and f.rank in matches[0].test]
    predicted = np.isin(ranks, [each.rank for each in matched])
    return row | {
        "found": int(predicted.sum()),
        "f1": matches[0].similarity if matches else 0.0,
        "central_similarity": central_similarity(values.T, manual, predicted),
        "ranks": " ".join(str(each.rank) for each in matched),
        "phenotype": max(matched, key=lambda each: each.events).phenotype if matched else "",
    }
