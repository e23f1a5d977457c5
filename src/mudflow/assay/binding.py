"""Finding an assay's populations and markers in a model, however the lab spells them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mudflow.assay.definition import Definition, MarkerRule, as_names, suggestion
from mudflow.core.arrays import Mask
from mudflow.core.errors import InputError
from mudflow.core.text import listed
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.matching import channels_called
from mudflow.preprocess.panel import Panel
from mudflow.preprocess.scales import Linear

if TYPE_CHECKING:
    from mudflow.model.model import Model

_MOST_LISTED = 40
_SPELT_OUT = str.maketrans(
    {"κ": "kappa", "λ": "lambda", "γ": "g", "δ": "d", "\u2212": "-", "\u2013": "-"}  # noqa: RUF001
)
# A quadrant's number, the word "cells", and every dash that is no minus sign.
_NOT_THE_NAME = re.compile(r"^q\d+:|[ _-]*cells?\b|(?<=[a-z])-(?=\w)|[^\w+-]|_")


@dataclass(frozen=True)
class Binding:
    """`members` has the model's populations that add up to each of the assay's.

    `summed` are those that the model has only in parts. `markers` index the panel's axes.
    """

    model: Model
    members: Mapping[str, tuple[PopulationPath, ...]]
    summed: tuple[str, ...]
    markers: Mapping[str, int]

    def paths(self, names: Sequence[str]) -> tuple[PopulationPath, ...]:
        return tuple(dict.fromkeys(path for name in names for path in self.members.get(name, ())))

    def in_training(self, names: Sequence[str]) -> Mask:
        """Which of the model's reference events are in any of these populations."""
        rows = list(map(self.model.tree.paths.index, self.paths(names)))
        return np.asarray(self.model.reference.masks[rows].any(axis=0))


def bind(assay: Definition, model: Model) -> Binding:
    """Raises an `InputError` that lists both sides if the model lacks something."""
    tree, panel = model.tree, model.panel
    own = match_populations(assay, tree)
    unavailable = {each.path: each.unavailable for each in model.populations if each.unavailable}
    members: dict[str, tuple[PopulationPath, ...]] = {}
    for name in reversed(_parents_first(assay)):
        children = [child for child, rule in assay.populations.items() if rule.parent == name]
        complete = all(child in members or assay.populations[child].optional for child in children)
        parts = [own[name]] if name in own else []
        parts += [path for child in children for path in members.get(child, ())]
        if parts and (name in own or complete):
            members[name] = _outermost(parts)
    members = {name: paths for name, paths in members.items() if not unavailable.keys() & paths}
    markers = {
        name: place
        for name in dict.fromkeys(assay.used_markers())
        if (place := _find_marker(name, assay.markers.get(name, MarkerRule()), panel)) is not None
    }

    problems = []
    needed = [n for n in assay.used_populations() if not assay.population_rule(n).optional]
    if lacking := [name for name in dict.fromkeys(needed) if name not in members]:
        names = [*(path[-1] for path in tree), *assay.populations]
        wanted = (n + suggestion(n, set(names) - set(lacking) - set(members)) for n in lacking)
        has = (path_text(path) + " (not available)" * (path in unavailable) for path in tree)
        problems.append(_mismatch("populations", listed(wanted, _MOST_LISTED), list(has), lacking))
    needed = [n for n in assay.used_markers() if not assay.markers.get(n, MarkerRule()).optional]
    if lacking := [name for name in dict.fromkeys(needed) if name not in markers]:
        titles = [channel.title for channel in panel.channels]
        problems.append(_mismatch("markers", listed(lacking, _MOST_LISTED), titles, lacking))
    if problems:
        raise InputError(f"The assay {assay.name!r} does not fit the model. " + "\n".join(problems))
    return Binding(model, members, tuple(name for name in members if name not in own), markers)


def match_populations(assay: Definition, tree: PopulationTree) -> dict[str, PopulationPath]:
    """The tree's own population for each of the assay's, where it has one."""
    by_ending: dict[str, list[PopulationPath]] = {}
    for path in tree:
        for depth in range(len(path)):
            by_ending.setdefault(population_key(path_text(path[depth:])), []).append(path)
    found: dict[str, PopulationPath] = {}
    for name in _parents_first(assay):
        ancestors = [found[each] for each in assay.lineage(name)[:-1] if each in found]
        matches = [
            list(dict.fromkeys(by_ending.get(population_key(spelling), ())))
            for spelling in (*as_names(assay.population_rule(name).called), name)
        ]
        # `CD8+` may be under both T and NK cells, so the nearest ancestor is searched first.
        for within in (*reversed(ancestors), ()):
            inside = ([p for p in paths if p[: len(within)] == within != p] for paths in matches)
            if paths := next(filter(None, inside), None):
                if len(paths) > 1:
                    raise InputError(
                        f"In the assay {assay.name!r}, {name!r} could be any of: "
                        f"{listed(map(path_text, paths))}. {_how_to_map('populations', name)}"
                    )
                found[name] = paths[0]
                break
    return found


def population_key(name: str) -> str:
    """`CD4+ T cells` and `cd4pos_T` have one key, and `CD4- T cells` has another."""
    text = name.casefold().translate(_SPELT_OUT).replace("_", " ")
    text = re.sub(r"(?<=\d)[ -]?pos(itive)?", "+", text)
    text = re.sub(r"(?<=\d)[ -]?neg(ative)?", "-", text)
    return "".join(_NOT_THE_NAME.sub("", part) for part in text.split("/"))


def _parents_first(assay: Definition) -> list[str]:
    names = dict.fromkeys([*assay.populations, *assay.used_populations()])
    return sorted(names, key=lambda name: len(assay.lineage(name)))


def _outermost(paths: Sequence[PopulationPath]) -> tuple[PopulationPath, ...]:
    return tuple(
        path
        for path in dict.fromkeys(paths)
        if not any(path[:depth] in paths for depth in range(len(path)))
    )


def _find_marker(name: str, rule: MarkerRule, panel: Panel) -> int | None:
    """A channel may carry two markers, as `CD20+CD4` and `Lambda_CD8 FITC-A` do."""
    places = {channel.detector: display_axis(panel, channel.detector) for channel in panel.channels}
    channels = [channel for channel in panel.channels if places[channel.detector] is not None]
    for spelling in (*as_names(rule.called), name):
        found = channels_called(spelling, channels) or [
            channel for channel in channels if _words(spelling) <= _words(channel.title)
        ]
        areas = [channel for channel in found if channel.detector.upper().endswith("-A")]
        if len(found := areas or found) > 1:
            raise InputError(
                f"The assay's marker {name!r} could be any of: "
                f"{listed(channel.title for channel in found)}. {_how_to_map('markers', name)}"
            )
        if found:
            return places[found[0].detector]
    return None


def display_axis(panel: Panel, detector: str) -> int | None:
    """Of the model's axes on one detector, the one that a person would look at."""

    def rank(place: int) -> tuple[bool, bool]:
        axis: Axis = panel.axes[place]
        return not axis.compensated, isinstance(axis.scale, Linear)

    own = [at for at, axis in enumerate(panel.axes) if axis.detector == detector and not axis.ratio]
    return min(own, key=rank, default=None)


def _words(text: str) -> set[str]:
    spelt = re.sub(r"cd[ -](?=\d)", "cd", text.casefold().translate(_SPELT_OUT))
    return set(re.findall(r"[^\W_]+", spelt)) or {text}


def _mismatch(what: str, wanted: str, has: Sequence[str], lacking: Sequence[str]) -> str:
    return (
        f"It needs {what} that the model lacks: {wanted}.\n"
        f"The model has: {listed(has, _MOST_LISTED)}.\n{_how_to_map(what, lacking[0])}"
    )


def _how_to_map(section: str, name: str) -> str:
    return f'Give the model\'s name in an assay file, as: {section}."{name}".called = "..."'
