"""What the gate editor asks of a folder, whether it holds a gated cohort or gates being drawn.

A sample goes by its name and a population by its path. A `revision` stands for all that one
sample shows, and a change is refused unless it was made on the present one.
"""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import msgspec
import numpy as np

from mudflow.app.plots import axis_json
from mudflow.core.errors import InputError
from mudflow.core.tree import ROOT, PopulationPath, PopulationTree, Renaming
from mudflow.gates.gating import Gate
from mudflow.gates.shapes import Shape
from mudflow.plots.canvas import Canvas, Choice, Tube
from mudflow.plots.raster import PIXELS

LARGE_PIXELS = 720
# Each holds its parent's values, which are 8 MB for a million events.
_CANVASES_KEPT = 6

Shapes = list[tuple[PopulationPath, Shape]]
Gates = Mapping[PopulationPath, Gate]


class Folder(msgspec.Struct, frozen=True, kw_only=True):
    folder: str


class Sample(Folder, frozen=True, kw_only=True):
    sample: str


class Plot(Sample, frozen=True, kw_only=True):
    """`parent` on the `axes` with these keys, or else the plot that shows `population`."""

    revision: str = ""
    population: PopulationPath = ROOT
    parent: PopulationPath = ROOT
    axes: tuple[str, ...] = ()


class Picture(Folder, frozen=True, kw_only=True):
    """`training` asks for a training sample alongside: its number from 1, or 0 for all pooled."""

    plot: Plot
    large: bool = False
    coloured: bool = False
    training: int | None = None


class Drawing(msgspec.Struct, frozen=True):
    """Shapes in places on a plot, by the population that each is for."""

    plot: Plot
    shapes: Shapes


class Coordinates(msgspec.Struct, frozen=True):
    """Numbers to convert, each with its axis: 0 for across and 1 for up."""

    plot: Plot
    numbers: list[tuple[Literal[0, 1], float]]
    to: Literal["places", "values"]


class Recount(Sample, frozen=True, kw_only=True):
    """All the edits that have been made since `revision`, and are not yet saved."""

    revision: str
    drawings: list[Drawing]


class Signed(Sample, frozen=True, kw_only=True):
    seen: str
    reviewer: str = ""


class SetGates(Signed, frozen=True, kw_only=True):
    drawing: Drawing


class Restore(Signed, frozen=True, kw_only=True):
    populations: list[PopulationPath]


class Add(msgspec.Struct, frozen=True, tag="add"):
    drawing: Drawing


class Rename(msgspec.Struct, frozen=True, tag="rename"):
    population: PopulationPath
    name: str

    @property
    def renaming(self) -> Renaming:
        return Renaming(self.population, self.name)


class Delete(msgspec.Struct, frozen=True, tag="delete"):
    population: PopulationPath

    @property
    def renaming(self) -> Renaming:
        return Renaming(self.population, None)


TreeChange = Add | Rename | Delete


class Desk(ABC):
    """Every change answers with the entries of the samples that it touched."""

    @property
    @abstractmethod
    def tree(self) -> PopulationTree: ...

    @abstractmethod
    def overview(self) -> dict[str, Any]:
        """The populations, and an entry for each sample."""

    @abstractmethod
    def details(self, name: str) -> dict[str, Any]: ...

    @abstractmethod
    def revision(self, name: str) -> str: ...

    @abstractmethod
    def tube(self, name: str) -> Tube: ...

    @abstractmethod
    def colours(self) -> dict[PopulationPath, str]: ...

    @abstractmethod
    def counts(self, name: str) -> Mapping[PopulationPath, int]:
        """Of each population that is available."""

    @abstractmethod
    def counts_with(
        self, asked: Recount, drawn: Sequence[tuple[Canvas, Gates]]
    ) -> Mapping[PopulationPath, int]:
        """As they would be with the gates that were drawn on each canvas."""

    @abstractmethod
    def replaced_gates(self, name: str) -> Mapping[PopulationPath, Gate | None]:
        """For each population whose gate was edited, the one that restoring it brings back."""

    @abstractmethod
    def usual_axes(self, tube: Tube, path: PopulationPath) -> tuple[Choice, ...]:
        """For a population that has no gate."""

    @abstractmethod
    def set_gates(self, asked: Signed, gates: Mapping[PopulationPath, Gate | None]) -> None: ...

    @abstractmethod
    def undo(self, asked: Signed) -> None: ...

    @abstractmethod
    def redo(self, asked: Signed) -> None: ...

    @abstractmethod
    def entries_after(self, name: str) -> list[dict[str, Any]]:
        """Those that a change to this sample may have touched."""

    def twin(self, canvas: Canvas, asked: Picture, shown: Sequence[PopulationPath]) -> object:
        return None

    @contextmanager
    def changing(self, asked: Signed) -> Iterator[None]:
        if asked.seen != self.revision(asked.sample):
            raise InputError(
                f"{asked.sample} was changed elsewhere after this page showed it, so nothing was "
                "saved. It is now shown as it stands."
            )
        yield

    def canvas(self, plot: Plot) -> Canvas:
        """A sample can lack a channel that the one before it had, and then gets its usual plot."""
        tube, path = self.tube(plot.sample), plot.population
        if plot.axes and all(key in tube.offered for key in plot.axes):
            parent, choices = plot.parent, tuple(tube.offered[key] for key in plot.axes[:2])
        elif path in tube.gates:
            parent, choices = path[:-1], tube.choices_for(path)
        else:
            parent, choices = path[:-1], self.usual_axes(tube, path)
        if not any(path[: len(parent)] == parent for path in self.counts(plot.sample)):
            raise InputError(f"{parent[-1]} is not available in {plot.sample}. Choose another.")
        return Canvas(tube, parent, choices)

    def kept_canvas(self, plot: Plot) -> Canvas:
        return kept_canvas(plot, lambda: self)

    def plot(self, asked: Picture) -> dict[str, Any]:
        name, canvas, colours = asked.plot.sample, self.canvas(asked.plot), self.colours()
        counts, replaced, own = self.counts(name), self.replaced_gates(name), canvas.tube.gates
        children = [path for path in self.tree if path[:-1] == canvas.parent and path in counts]
        shapes = {p: shape for p in children if p in own and (shape := canvas.shape_of(own[p]))}
        gates = [
            {
                "path": path,
                "shape": shape,
                "inside": own[path].inside,
                "edited": path in replaced,
                "ghost": (earlier := replaced.get(path)) and canvas.shape_of(earlier),
                "count": counts[path],
            }
            for path, shape in shapes.items()
        ]
        # A population that no shape decides can be seen only by its colour.
        shapeless = asked.plot.population in children and asked.plot.population not in own
        coloured = children if asked.coloured else [p for p in children if p not in own] * shapeless
        pixels, flat = LARGE_PIXELS if asked.large else PIXELS, len(canvas.choices) == 1
        return {
            "parent": canvas.parent,
            "axes": [
                {"key": choice.key, **axis_json(shown)}
                for choice, shown in zip(canvas.choices, canvas.shown, strict=True)
            ],
            "choices": [(c.key, c.title) for c in canvas.tube.offered.values()] * asked.large,
            "events": counts[canvas.parent],
            "png": None if flat else canvas.picture({p: colours[p] for p in coloured}, pixels),
            "histogram": canvas.histogram() if flat else None,
            "gates": gates,
            "twin": self.twin(canvas, asked, list(shapes) or children),
        }

    def new_gates(self, drawing: Drawing) -> dict[PopulationPath, Gate]:
        if len(dict(drawing.shapes)) < len(drawing.shapes):
            raise InputError("These gates would share a name. Choose two different markers.")
        return self.gates_of(drawing)

    def gates_of(self, drawing: Drawing) -> dict[PopulationPath, Gate]:
        canvas = self.kept_canvas(drawing.plot)
        if strays := [path for path, _ in drawing.shapes if path[:-1] != canvas.parent or not path]:
            raise InputError(f"This plot does not show the parent of {'/'.join(strays[0])}.")
        own = canvas.tube.gates
        return {path: canvas.gate_for(shape, own.get(path)) for path, shape in drawing.shapes}

    def recount(self, asked: Recount) -> list[int | None]:
        drawn = [(self.kept_canvas(each.plot), self.gates_of(each)) for each in asked.drawings]
        counts = self.counts_with(asked, drawn)
        return [counts.get(path) for path in self.tree]

    def warm_up(self, name: str) -> None:  # noqa: B027
        """Load what `counts` needs, as a drag is about to begin."""


_canvases: OrderedDict[Plot, Canvas] = OrderedDict()
_keeping = threading.Lock()


def kept_canvas(plot: Plot, opening: Callable[[], Desk]) -> Canvas:
    """A plot names its sample's revision, so during a drag no file is looked at."""
    if (canvas := _canvases.get(plot)) is None:
        canvas = opening().canvas(plot)
    with _keeping:
        _canvases[plot] = canvas
        _canvases.move_to_end(plot)
        while len(_canvases) > _CANVASES_KEPT:
            _canvases.popitem(last=False)
    return canvas


def count_within(canvas: Canvas, shapes: Shapes) -> list[int]:
    gates = (canvas.gate_for(shape, canvas.tube.gates.get(path)) for path, shape in shapes)
    return [int(np.count_nonzero(canvas.holds(gate))) for gate in gates]


def converted(canvas: Canvas, asked: Coordinates) -> list[float]:
    convert = canvas.place_of if asked.to == "places" else canvas.value_at
    return [convert(min(axis, len(canvas.choices) - 1), number) for axis, number in asked.numbers]
