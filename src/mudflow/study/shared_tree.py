"""One tree for a study in which the lab left out a gate wherever its stain was missing."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

from msgspec import structs

from mudflow.core.membership import Membership
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.gates.gating import Boolean, Definition
from mudflow.study.study import Study, StudySample

Value = TypeVar("Value")
Moves = Mapping[PopulationPath, PopulationPath]


def with_one_tree(study: Study) -> Study:
    """`T cells` in a tube with no CD19 becomes the `non-B/T cells` of the tubes that have it."""
    tree, samples = set(study.tree), []
    for each in study.samples:
        if each.gating and (lacking := study.lacking(each)):
            each = _grafted(each, _moves(each.gating.definitions, tree, lacking))
        samples.append(each)
    paths = (path for each in samples if each.gating for path in each.gating.definitions)
    return replace(
        study,
        samples=tuple(samples),
        tree=PopulationTree(paths),
        panels={tuple(study.offered(each)): study.channels_of(each) for each in samples},
        skippable=frozenset(path for each in samples for path in each.skipped),
    )


def _moves(
    own: Collection[PopulationPath], tree: set[PopulationPath], lacking: set[PopulationPath]
) -> Moves:
    """Where each of a sample's populations lies in the others' tree."""

    def places(parent: PopulationPath, name: str) -> list[PopulationPath]:
        """Those that are reached only through gates which the sample could not have."""
        skipped = [path for path in sorted(lacking - {*moves.values()}) if path[:-1] == parent]
        here = [(*path, name) for path in skipped if (*path, name) in tree]
        return here + [place for path in skipped for place in places(path, name)]

    moves: dict[PopulationPath, PopulationPath] = {(): ()}
    for path in own:
        parent = moves[path[:-1]]
        found = [place for place in places(parent, path[-1]) if place not in own]
        moves[path] = found[0] if len(found) == 1 else (*parent, path[-1])
    return moves


def _grafted(each: StudySample, moves: Moves) -> StudySample:
    assert each.gating is not None
    skipped = tuple(
        path for path in PopulationTree(filter(None, moves.values())) if path not in moves.values()
    )
    if not skipped:
        return each

    def moved(definition: Definition) -> Definition:
        if not isinstance(definition, Boolean):
            return definition
        parts = (structs.replace(part, path=moves[part.path]) for part in definition.operands)
        return structs.replace(definition, operands=tuple(parts))

    gating = replace(
        each.gating,
        definitions={moves[path]: moved(own) for path, own in each.gating.definitions.items()},
        stored_counts=_rekeyed(each.gating.stored_counts, moves),
    )
    labelled = partial(_moved_membership, each.labelled, moves)
    return replace(each, gating=gating, labelled=labelled, skipped=skipped)


def _moved_membership(labelled: Callable[[], Membership], moves: Moves) -> Membership:
    own = labelled()
    return Membership(
        _rekeyed(own.masks, moves), _rekeyed(own.unavailable, moves), _rekeyed(own.unknown, moves)
    )


def _rekeyed(values: Mapping[PopulationPath, Value], moves: Moves) -> dict[PopulationPath, Value]:
    return {moves[path]: value for path, value in values.items()}
