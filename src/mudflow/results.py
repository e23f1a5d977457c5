"""One gated sample."""

from dataclasses import dataclass

from mudflow.core.arrays import Floats
from mudflow.core.membership import Membership
from mudflow.core.sample import Sample, Spillover
from mudflow.core.tree import PopulationTree
from mudflow.preprocess.axes import Axis


@dataclass(frozen=True)
class Result:
    name: str
    sample: Sample
    tree: PopulationTree
    membership: Membership
    confidence: Floats
    spillover: Spillover | None
    stained_axes: tuple[Axis, ...]
