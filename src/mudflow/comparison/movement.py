"""Gates that lie elsewhere in one group than in another, which can make or hide an effect."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import msgspec
import numpy as np

from mudflow.comparison.design import Design
from mudflow.comparison.linear import estimate
from mudflow.core.arrays import Floats, Integers
from mudflow.core.tree import PopulationPath, path_text
from mudflow.gates.handles import handles_of
from mudflow.gates.shapes import Polygon, Rectangle, Shape
from mudflow.model.model import Model
from mudflow.plots.layout import layout_of
from mudflow.preprocess.axes import Axis

# Less than this share of the plot's width cannot be seen, and moves few events.
LEAST_SHIFT = 0.01
# Not corrected for the number of gates: a missed warning costs more than a needless one.
_LEVEL = 0.05
_EDGES = ("lower edge", "upper edge", "middle")


class _Gate(msgspec.Struct):
    axes: msgspec.Raw
    shape: Shape


class _Placement(msgspec.Struct):
    gate: _Gate


_PLACEMENTS = msgspec.json.Decoder(list[tuple[PopulationPath, _Placement]])


class EdgeReader:
    """Collects each sample's edges. Samples share their axes, so those are decoded only once."""

    def __init__(self) -> None:
        self._first_rows: dict[tuple[PopulationPath, bytes], int] = {}
        self._keys: list[tuple[PopulationPath, Axis]] = []
        self._samples: list[tuple[list[int], Floats]] = []

    def add(self, placements: msgspec.Raw) -> None:
        rows: list[int] = []
        edges: list[tuple[float | None, ...]] = []
        for path, placed in _PLACEMENTS.decode(placements):
            own, key = _edges(placed.gate.shape), (path, bytes(placed.gate.axes))
            if (first := self._first_rows.get(key)) is None:
                first = self._first_rows[key] = len(self._keys)
                self._keys += [(path, a) for a in msgspec.json.decode(key[1], type=list[Axis])]
            rows += range(first, first + len(own))
            edges += own
        self._samples.append((rows, np.array(edges, float).reshape(-1, len(_EDGES))))

    def table(self) -> Iterator[tuple[PopulationPath, Axis, Floats]]:
        """The `(edges, samples)` of each gate, on each of its axes."""
        every = np.full((len(self._keys), len(_EDGES), len(self._samples)), np.nan)
        for at, (rows, edges) in enumerate(self._samples):
            every[rows, :, at] = edges
        return ((*key, edges) for key, edges in zip(self._keys, every, strict=True))


def _edges(shape: Shape) -> list[tuple[float | None, ...]]:
    if isinstance(shape, Rectangle):
        return list(zip(shape.low, shape.high, repeat(None), strict=False))
    rows = zip(*shape.vertices, strict=True) if isinstance(shape, Polygon) else handles_of(shape)
    return [(min(row), max(row), sum(row) / len(row)) for row in rows]


@dataclass(frozen=True)
class GateEdges:
    """`places` is `(edges, samples)`, in widths of the plot. `names` are population, then edge."""

    names: list[tuple[str, str]]
    places: Floats

    @classmethod
    def of(cls, reader: EdgeReader, model: Model | None) -> "GateEdges":
        """Limits in time are left out: they are meant to differ."""
        plots, table = {}, list(reader.table())
        if model and table:
            shown = zip(model.panel.axes, layout_of(model).axes, strict=True)
            plots = {a.detector: p for a, p in shown if model.panel.channel_of(a).role != "time"}
        rows: dict[tuple[str, str], Floats] = {}
        for path, axis, edges in table:
            if plot := plots.get(axis.detector):
                if axis.scale != plot.scale:
                    moved = plot.scale.forward(axis.scale.inverse(np.nan_to_num(edges).ravel()))
                    edges = np.where(np.isnan(edges), np.nan, moved.reshape(edges.shape))
                # An edge beyond the events can move as it likes.
                for edge, places in zip(_EDGES, np.clip(plot.places(edges), 0, 1), strict=True):
                    name = path_text(path), f"{edge} on {plot.title}"
                    rows[name] = np.fmax(rows.get(name, places), places)
        return cls(list(rows), np.array(list(rows.values())))

    def moved(self, design: Design, samples: Integers) -> dict[tuple[str, str], str]:
        """For each population and contrast whose gate moved, its largest move in words."""
        if not self.names:
            return {}
        values = design.means(self.places[:, samples])
        noise = np.full_like(values, (LEAST_SHIFT / 10) ** 2)
        found = estimate(values, noise, design.terms, known_noise=True, moderate=False)
        shifts = found.effect * (np.ptp(design.trend.places) if design.trend else 1)
        real = np.argwhere((found.p < _LEVEL) & (abs(shifts) >= LEAST_SHIFT)).tolist()
        moves = {}
        for row, contrast in sorted(real, key=lambda at: abs(shifts[at[0], at[1]])):
            (population, edge), shift = self.names[row], shifts[row, contrast]
            way = "higher" if shift > 0 else "lower"
            moves[population, design.contrasts[contrast]] = (
                f"its {edge} is {way} by {abs(shift):.0%} of the plot"
            )
        return moves
