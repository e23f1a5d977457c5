"""A sample's gates as objects: how they came to be there, and looking them up by name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import msgspec

from mudflow.core.errors import InputError
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.gates.gating import Gate

GateSource = Literal["placed", "manual", "edited"]
PopulationName = str | Sequence[str]


class Placement(msgspec.Struct, frozen=True):
    """One sample's gate, on that sample's own axes.

    `source` is "placed" for the model's, "manual" for the workspace's and "edited" for a
    reviewer's. `doubt` is the expected 1 - F1 against the lab, if the model can tell.
    """

    gate: Gate
    source: GateSource = "placed"
    doubt: float | None = None


class Gates(Mapping[PopulationPath, Gate]):
    """Keyed by population path. A path as text, or a name that only one has, finds a gate too."""

    def __init__(self, gates: Mapping[PopulationPath, Gate]) -> None:
        self._gates = gates

    def __getitem__(self, population: PopulationName) -> Gate:
        if isinstance(population, tuple):
            return self._gates[population]
        try:
            return self._gates[PopulationTree(self._gates).find(population)]
        except InputError as error:
            raise KeyError(error.message) from None

    def __iter__(self) -> Iterator[PopulationPath]:
        return iter(self._gates)

    def __len__(self) -> int:
        return len(self._gates)

    def __repr__(self) -> str:
        return "\n".join(f"{path_text(path)}: {gate}" for path, gate in self._gates.items())
