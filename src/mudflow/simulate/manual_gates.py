"""A simulated operator, who moves one gating template to fit each donor's clouds."""

from collections.abc import Sequence

import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Boolean, Definition, Gate, Gating, Operand
from mudflow.gates.shapes import Polygon, Rectangle
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.scales import Linear, Logicle
from mudflow.simulate import panel
from mudflow.simulate.events import UNSTEADY_SHARE, InstrumentDrift, Tube, simulate_tube

_FLUORESCENCE_SCALE = Logicle(panel.TOP, 0.8, 4.5, 0.0)
_HAND_TREMOR = 0.003  # of an axis: about one pixel of a plot
_SMOOTHING = 0.035
_EVENTS_SEEN = 12_000

_CD4_T = ("naive CD4 T", "memory CD4 T")
_CD8_T = ("naive CD8 T", "memory CD8 T")
_T = (*_CD4_T, *_CD8_T)
_LYMPHOCYTES = (*_T, "B", "NK")


def draw_gates(
    donor: int = 1, *, seed: int = 0, events: int = 30_000, drift: InstrumentDrift | None = None
) -> Gating:
    """The manual gates for the tubes that `simulate_tube` gives with the same arguments.

    They are placed on a tube in which every cell type is plentiful, so they also hold for a
    tube that lacks one or is not stimulated.
    """
    even = {name: 1 / cell.share for name, cell in panel.CELL_TYPES.items()}
    tube = simulate_tube(donor, seed=seed, events=_EVENTS_SEEN, abundance=even, drift=drift)
    plots = Plots(tube, np.random.default_rng([seed, donor, 2]))

    duration = events / panel.EVENTS_PER_SECOND
    clock = Axis("Time", scale=Linear(0.0, 1.1 * duration))
    # Between two ticks of the clock, so that no event lies on the edge.
    settled = round(1.2 * UNSTEADY_SHARE * duration, 2) + panel.TIMESTEP / 2
    definitions: dict[PopulationPath, Definition] = {
        ("Time",): Gate((clock,), Rectangle((settled / (1.1 * duration),), (None,)))
    }
    for path, definition in _template(plots).items():
        definitions["Time", *path] = definition
    scales = {
        (axis.detector, axis.compensated): axis.scale for axis in (*plots.axes.values(), clock)
    }
    return Gating(definitions, tube.sample.spillover, scales)


class Plots:
    """Where one donor's clouds lie on the displayed axes, which go by marker."""

    def __init__(self, tube: Tube, random: np.random.Generator) -> None:
        self.tube, self.random = tube, random
        self.axes = {
            channel.marker or channel.name: Axis(
                channel.detector,
                channel.stained,
                _FLUORESCENCE_SCALE if channel.stained else Linear(0.0, panel.TOP),
            )
            for channel in tube.sample.channels[:-1]
        }
        projection = Projection(tube.sample, list(self.axes.values()), tube.sample.spillover)
        self.values = dict(zip(self.axes, projection.scaled(tube.sample.to_numpy()), strict=True))

    def centre(self, marker: str, *types: str) -> float:
        return float(np.median(self.values[marker][self.tube.of_type(*types)]))

    def valley(self, marker: str, dim: Sequence[str], bright: Sequence[str]) -> float:
        return self._between(marker, self.tube.of_type(*dim), self.tube.of_type(*bright))

    def positive(self, state: str) -> float:
        cells, active = self.tube.of_type(*_T), self.tube.states[state]
        return self._between(state, cells & ~active, cells & active)

    def _between(self, marker: str, dim: Mask, bright: Mask) -> float:
        """The lowest point of the smoothed histogram between two clouds."""
        values = self.values[marker]
        cuts = np.linspace(np.median(values[dim]), np.median(values[bright]), 200)
        counts, edges = np.histogram(values[dim | bright], 256, (0, 1))
        distances = cuts[:, None] - (edges[:-1] + edges[1:]) / 2
        density = np.exp(-0.5 * (distances / _SMOOTHING) ** 2) @ counts
        return float(cuts[density.argmin()] + self.random.normal(0, _HAND_TREMOR))

    def box(self, *sides: tuple[str, float | None, float | None]) -> Gate:
        markers, low, high = zip(*sides, strict=True)
        return Gate(tuple(self.axes[marker] for marker in markers), Rectangle(low, high))

    def polygon(self, x: str, y: str, corners: Floats | Sequence[tuple[float, float]]) -> Gate:
        drawn = np.array(corners) + self.random.normal(0, _HAND_TREMOR, (len(corners), 2))
        return Gate((self.axes[x], self.axes[y]), Polygon(tuple(map(tuple, drawn.tolist()))))

    def around(self, types: Sequence[str], multiples: Sequence[tuple[float, float]]) -> Gate:
        """A polygon on scatter, with its corners at multiples of a cloud's centre."""
        centre = np.array([self.centre("FSC-A", *types), self.centre("SSC-A", *types)])
        return self.polygon("FSC-A", "SSC-A", centre * np.array(multiples))


def _template(plots: Plots) -> dict[PopulationPath, Definition]:
    cells = ("Cells",)
    singlets = (*cells, "Singlets")
    live = (*singlets, "Live")
    lymphocytes = (*live, "Lymphocytes")
    edge = 0.58 * plots.centre("FSC-A", *_LYMPHOCYTES)
    slope = plots.centre("FSC-H", *_LYMPHOCYTES) / plots.centre("FSC-A", *_LYMPHOCYTES)
    cd14 = plots.valley("CD14", ["granulocyte"], ["monocyte"])
    side = plots.centre("SSC-A", "monocyte")
    cd3 = plots.valley("CD3", ["B", "NK"], _T)
    cd4, cd8 = plots.valley("CD4", _CD8_T, _CD4_T), plots.valley("CD8", _CD4_T, _CD8_T)
    t_cells, b_cells = (*lymphocytes, "T cells"), (*lymphocytes, "B cells")
    return {
        cells: plots.polygon(
            "FSC-A",
            "SSC-A",
            [(edge, -0.02), (1.05, -0.02), (1.05, 1.05), (1.3 * edge, 1.05), (0.9 * edge, 0.2)],
        ),
        singlets: plots.polygon(
            "FSC-A",
            "FSC-H",
            [(0.1, 0.075 * slope), (0.9, 0.79 * slope), (0.9, 1.05 * slope), (0.1, 0.14 * slope)],
        ),
        live: plots.box(
            ("Viability", None, plots.valley("Viability", ["granulocyte", *_T], ["dead"])),
            ("SSC-A", None, 1.05),
        ),
        (*live, "Granulocytes"): plots.box(("CD14", None, cd14), ("SSC-A", 1.4 * side, None)),
        (*live, "Monocytes"): plots.box(("CD14", cd14, None), ("SSC-A", 0.55 * side, 1.7 * side)),
        lymphocytes: plots.around(
            _LYMPHOCYTES,
            [
                (0.7, 0.4),
                (1.1, 0.35),
                (1.42, 0.8),
                (1.42, 1.6),
                (1.15, 1.85),
                (0.85, 1.7),
                (0.68, 1),
            ],
        ),
        b_cells: plots.box(("CD3", None, cd3), ("CD19", plots.valley("CD19", _T, ["B"]), None)),
        (*b_cells, "Plasmablasts"): plots.box(
            ("CD19", 0.0, None), ("CD38", plots.valley("CD38", ["B"], ["plasmablast"]), None)
        ),
        (*lymphocytes, "NK cells"): plots.box(
            ("CD3", None, cd3), ("CD56", plots.valley("CD56", ["B", *_T], ["NK"]), None)
        ),
        (*lymphocytes, "Progenitors"): plots.box(
            ("CD3", None, cd3), ("CD34", plots.centre("CD34", "progenitor") - 0.12, None)
        ),
        t_cells: plots.box(("CD3", cd3, None), ("CD19", None, 0.55)),
        (*t_cells, "CD4 T cells"): plots.box(("CD4", cd4, None), ("CD8", None, cd8)),
        **_subsets(plots, (*t_cells, "CD4 T cells"), *_CD4_T),
        (*t_cells, "CD8 T cells"): plots.box(("CD4", None, cd4), ("CD8", cd8, None)),
        **_subsets(plots, (*t_cells, "CD8 T cells"), *_CD8_T),
    }


def _subsets(
    plots: Plots, parent: PopulationPath, naive: str, memory: str
) -> dict[PopulationPath, Definition]:
    cd45ra = plots.valley("CD45RA", [memory], [naive])
    cytokines = [(*parent, f"{cytokine}+") for cytokine in panel.CYTOKINES]
    return {
        (*parent, "Naive"): plots.box(("CD45RA", cd45ra, None)),
        (*parent, "Memory"): plots.box(("CD45RA", None, cd45ra)),
        **{
            (*parent, f"{state}+"): plots.box((state, plots.positive(state), None))
            for state in panel.INTRACELLULAR
        },
        (*parent, "IFNg+ and TNFa+"): Boolean(
            "and", tuple(Operand(("Time", *path)) for path in cytokines)
        ),
    }
