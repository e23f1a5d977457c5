"""Dividing samples into folds, so that nothing related to a test sample is trained on."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.membership import Membership
from mudflow.core.sample import take_rows
from mudflow.core.spilling import SpilledArray
from mudflow.core.text import listed
from mudflow.core.tree import PopulationPath
from mudflow.study.study import Study, StudySample

DEFAULT_FOLDS = 5
_PARTS_OF_ONE_SAMPLE = 3
_PERSON = re.compile(r"(donor|patient|subject|participant|mouse|animal)(id)?")


@dataclass(frozen=True)
class Trial:
    """A sample to test on. `held_out` flags the events to score, if that is not all of them."""

    name: str
    gated: StudySample
    held_out: Mask | None = None


@dataclass(frozen=True)
class Fold:
    number: int
    training: Study
    trials: tuple[Trial, ...]


@dataclass(frozen=True)
class FoldPlan:
    folds: list[Fold]
    description: str
    group_by: str | None
    within_sample: bool = False


def deal_folds(groups: Mapping[str, str], folds: int | None, seed: int) -> list[list[str]]:
    """Each fold's test samples, given each sample's group. The order of the samples is irrelevant.

    A group stays whole, and folds are kept alike in size. There are never more folds than groups.
    """
    members = defaultdict(list)
    for sample in sorted(groups):
        members[groups[sample]].append(sample)
    every = list(members.values())
    shuffled = [every[index] for index in np.random.default_rng(seed).permutation(len(every))]
    dealt: list[list[str]] = [[] for _ in range(min(folds or DEFAULT_FOLDS, len(every)))]
    for group in sorted(shuffled, key=len, reverse=True):
        min(dealt, key=len).extend(group)
    return dealt


def plan_folds(study: Study, folds: int | None, group_by: str | None, seed: int) -> FoldPlan:
    if folds is not None and folds < 2:
        raise InputError(f"Cannot evaluate with --folds {folds}. Give 2 or more.")
    if seed < 0:
        raise InputError(f"--seed must not be negative, as {seed} is.")
    if not study.samples:
        raise InputError("The study has no samples to evaluate on.")
    column = _group_column(study, group_by)
    if len(study.samples) == 1 and column is None:
        return _within_one_sample(study, folds or _PARTS_OF_ONE_SAMPLE, seed)
    groups = {
        each.name: each.info[column].strip().casefold() if column else each.name
        for each in study.samples
    }
    dealt = deal_folds(groups, folds, seed)
    if len(dealt) < 2:
        raise InputError(
            f"Every sample has the same {column}, so none can be held out. "
            "Group by another column, or leave out --group-by."
        )
    planned = [
        Fold(
            number,
            study.subset(groups.keys() - set(tested)),
            tuple(Trial(each.name, each) for each in study.subset(tested).samples),
        )
        for number, tested in enumerate(dealt, 1)
    ]
    kept = f"each {column} kept within one" if column else "each sample tested once"
    fewer = ", the most there can be" if folds and len(dealt) < folds else ""
    return FoldPlan(planned, f"{len(groups)} samples in {len(dealt)} folds{fewer}, {kept}", column)


def _group_column(study: Study, asked: str | None) -> str | None:
    """Unless told otherwise, one person's samples stay together where the sheet shows them."""
    columns = {name_key(name): name for each in study.samples for name in each.info}

    def values(column: str) -> list[str]:
        return [each.info.get(column, "").strip().casefold() for each in study.samples]

    if asked is None:
        people = (name for key, name in columns.items() if _PERSON.fullmatch(key))
        count = len(study.samples)
        return next((c for c in people if all(values(c)) and 1 < len(set(values(c))) < count), None)
    if (column := columns.get(name_key(asked))) is None:
        if name_key(asked) == "sample":
            return None
        known = f"Choose from: {listed(columns.values())}" if columns else "Give one with --samples"
        raise InputError(f"No sample sheet has a column {asked!r} to group by. {known}.")
    if blank := [
        s.name for s, value in zip(study.samples, values(column), strict=True) if not value
    ]:
        raise InputError(f"The sample sheet has no {column} for {listed(blank)}. Fill it in.")
    return column


def _within_one_sample(study: Study, folds: int, seed: int) -> FoldPlan:
    (only,) = study.samples
    if (count := only.sample.event_count) < folds:
        raise InputError(f"{only.sample.source} has {count} events, too few for {folds} folds.")
    parts = np.random.default_rng(seed).permutation(count) % folds
    planned = [
        Fold(
            part + 1,
            replace(study, samples=(some_events(only, np.flatnonzero(parts != part)),)),
            (Trial(f"{only.name}, part {part + 1}", only, parts == part),),
        )
        for part in range(folds)
    ]
    return FoldPlan(planned, f"ONE sample, its events dealt into {folds} folds", None, True)


def without_ungated(study: Study) -> Study:
    """Only the events that are in a leaf population, as Abdelaal and Rothwell tested."""
    kept = []
    for each in study.samples:
        masks, gated = study.membership(each).masks, np.zeros(each.sample.event_count, bool)
        for path in study.tree.leaves():
            if path in masks and not study.is_time_gate(path):
                gated |= masks[path]
        if not gated.any():
            raise InputError(
                f"--gated-only leaves no event of {each.sample.source}. "
                "Leave the file out with --exclude."
            )
        kept.append(some_events(each, np.flatnonzero(gated)))
    return replace(study, samples=tuple(kept))


def labelled_once(study: Study) -> Study:
    """The same study, but each sample's gates are applied once, and not for every fold."""

    def keeping(each: StudySample) -> StudySample:
        @cache
        def packed() -> tuple[
            list[dict[PopulationPath, SpilledArray]], Mapping[PopulationPath, str]
        ]:
            manual = each.labelled()
            bits = [
                {path: SpilledArray(np.packbits(mask)) for path, mask in flags.items()}
                for flags in (manual.masks, manual.unknown)
            ]
            return bits, manual.unavailable

        def labelled() -> Membership:
            (bits, unavailable), count = packed(), each.sample.event_count
            masks, unknown = (
                {
                    path: np.unpackbits(own.load(), count=count).view(bool)
                    for path, own in kept.items()
                }
                for kept in bits
            )
            return Membership(masks, unavailable, unknown)

        return replace(each, labelled=labelled)

    return replace(study, samples=tuple(map(keeping, study.samples)))


def some_events(whole: StudySample, events: Integers) -> StudySample:
    def read_rows(start: int, stop: int) -> Floats:
        return take_rows(whole.sample, events[start:stop])

    def labelled() -> Membership:
        manual = whole.labelled()
        masks, unknown = (
            {path: mask[events] for path, mask in flags.items()}
            for flags in (manual.masks, manual.unknown)
        )
        return Membership(masks, manual.unavailable, unknown)

    sample = replace(whole.sample, event_count=len(events), read_rows=read_rows)
    return replace(whole, sample=sample, labelled=labelled)
