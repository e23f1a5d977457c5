"""What exports need to know about a set of results, whether gated, discovered or clustered."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from mudflow.core.tree import PopulationPath
from mudflow.model.model import Model
from mudflow.model.result import Result
from mudflow.predict.steps import Learned, Step
from mudflow.preprocess.axes import Axis


@dataclass(frozen=True)
class GatingScheme:
    """How the populations were decided, which is the same in every sample.

    `axes` are those that gates may be drawn on. `steps` index them, and say which populations
    exclude each other.
    """

    method: str
    axes: tuple[Axis, ...]
    steps: tuple[Step, ...]

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.method, model.panel.gated_axes, model.sequence.steps)

    def own_axes(self, result: Result) -> list[Axis]:
        """Those that the sample has, under its own names."""
        return [result.prepared.own_axis(axis) for axis in self.axes if result.prepared.has(axis)]


def exclusive_steps(paths: Collection[PopulationPath]) -> tuple[Step, ...]:
    """Steps for clusters, which never share an event with their siblings."""
    return tuple(
        Learned(parent, tuple(path for path in paths if path[:-1] == parent), ())
        for parent in dict.fromkeys(path[:-1] for path in paths)
    )
