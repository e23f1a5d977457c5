"""Which events are in which populations."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mudflow.core.arrays import Integers, Mask
from mudflow.core.tree import PopulationPath


@dataclass(frozen=True)
class Membership:
    """`masks` holds a flag per event for each population that could be decided.

    A child lies within its parent. `unavailable` gives the reason for each of the others: their
    events are unknown, which is not the same as absent. `unknown` flags single events that
    the manual gating says nothing about, such as those cut by a Time gate.
    """

    masks: Mapping[PopulationPath, Mask]
    unavailable: Mapping[PopulationPath, str] = field(default_factory=dict)
    unknown: Mapping[PopulationPath, Mask] = field(default_factory=dict)


@dataclass(frozen=True)
class Labels:
    """A label column: `codes` index `names`, and are -1 where the cell was empty."""

    names: tuple[str, ...]
    codes: Integers
