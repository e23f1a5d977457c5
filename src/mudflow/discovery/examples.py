"""The events that named clusters are learned from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.text import listed
from mudflow.core.tree import UNASSIGNED, UNGATED, PopulationPath, PopulationTree
from mudflow.model.inputs import Input, View, masks_of, scaled_events
from mudflow.training.quotas import thin

MOST_EVENTS = 400_000


def read_names(entries: Sequence[str]) -> dict[int, str]:
    """Each entry is `CLUSTER=NAME`. `1,4=NAME` gives several clusters one name."""
    names: dict[int, str] = {}
    for entry in entries:
        numbers, _, name = entry.partition("=")
        for number in numbers.replace("+", ",").split(","):
            if not number.strip().isdecimal() or not name.strip():
                raise InputError(
                    f"--name: cannot read {entry!r}. Give a cluster's number from clusters.csv, "
                    "then its name: --name '1=NK cells'."
                )
            if names.setdefault(int(number), name.strip()) != name.strip():
                raise InputError(f"--name: cluster {int(number)} is given two names. Keep one.")
    return names


def numbers_by_name(names: Mapping[int, str], clusters: Sequence[Integers]) -> dict[str, list[int]]:
    """Raises `InputError` for a name that is not allowed, or a number that no event has."""
    if not names:
        raise InputError("Say which finding to learn, by its number: --name '1=NK cells'.")
    present = sorted({int(n) for each in clusters for n in np.unique(each)} - {0})
    numbers: dict[str, list[int]] = {}
    for number, name in names.items():
        if number not in present:
            raise InputError(
                f"There is no cluster {number}. Choose from: {listed(map(str, present))}."
            )
        if not name.strip() or name.casefold() in (UNGATED, UNASSIGNED):
            raise InputError(f"A population cannot be called {name!r}. Choose another name.")
        numbers.setdefault(name, []).append(number)
    return numbers


@dataclass(frozen=True)
class Examples:
    """Events on all of a view's axes. `masks` is `(populations, events)`, in the `tree`'s order."""

    tree: PopulationTree
    values: Floats
    masks: Mask
    clusters: Integers
    samples: Integers
    weights: Floats

    @classmethod
    def draw(
        cls, view: View, inputs: Sequence[Input], clusters: Sequence[Integers], seed: int
    ) -> Self:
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
        return cls(view.model.tree, values, masks.T, *rest)

    def within(self, path: PopulationPath) -> Mask:
        return self.masks[self.tree.paths.index(path)] if path else np.ones(len(self.values), bool)
