"""Simulated Lymphoid Screening Tubes of healthy donors and of patients, with their manual gates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import parse_channel
from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path
from mudflow.core.membership import Labels
from mudflow.core.sample import Sample, Spillover
from mudflow.core.tree import PopulationPath
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Definition, Gate, Gating
from mudflow.gates.shapes import Polygon
from mudflow.simulate.events import SCATTER, Tube, measure_signals
from mudflow.simulate.lst_panel import CELL_TYPES, CLONES, SPILLOVER, STAINS
from mudflow.simulate.manual_gates import Plots
from mudflow.simulate.panel import DOUBLET, EVENTS_PER_SECOND, TIMESTEP, TOP, CellType

_BACKGROUND = 55.0
_DOUBLET_SHARE = 0.02
_WHITE_CELLS = 6.5  # x10^9/L, without a clone
_NOT_LYMPHOCYTES = ("monocyte", "granulocyte", "debris", DOUBLET)

# File name: the clone in that tube.
_TRAINING = {
    **{f"donor_{number:02}": None for number in range(1, 6)},
    "patient_01": "kappa bright clone",
    "patient_02": "kappa dim CD5+ clone",
}
_NEW = {
    "healthy_1": None,
    "healthy_2": None,
    "bright_clone": "kappa bright clone",
    "dim_cd5_clone": "lambda dim CD5+ clone",
    "small_clone": "lambda small clone",
}


@dataclass(frozen=True)
class LstTube(Tube):
    """`lymphocyte_count` is what a blood counter would give, in x10^9/L."""

    lymphocyte_count: float = 0.0

    def of_type(self, *names: str) -> Mask:
        """The events whose type's name has any of these in it, such as `kappa` or `clone`."""
        types = self.cell_types.names
        wanted = [code for code, each in enumerate(types) if any(name in each for name in names)]
        return np.isin(self.cell_types.codes, wanted)


@dataclass(frozen=True)
class LstStudy:
    """`workspace` gates the training files. The `new_files` have no gates."""

    workspace: Path
    new_files: tuple[Path, ...]
    sample_sheet: Path


def simulate_lst(
    donor: int = 1,
    clone: str | CellType | None = None,
    *,
    seed: int = 0,
    events: int = 40_000,
    name: str | None = None,
) -> LstTube:
    """One tube of raw, uncompensated events. `clone` is one of `CLONES`, or any cell type."""
    if isinstance(clone, str) and clone not in CLONES:
        raise InputError(f"There is no simulated {clone!r}. Choose from: {', '.join(CLONES)}.")
    types = dict(CELL_TYPES)
    if clone:
        types |= {clone: CLONES[clone]} if isinstance(clone, str) else {"clone": clone}
    random = np.random.default_rng([seed, donor, 3])
    shares = _shares(types, random)
    codes = random.choice(len(types), events, p=shares / shares.sum())
    signal = _light(list(types.values()), codes, random)
    doublets = np.flatnonzero(random.random(events) < _DOUBLET_SHARE)
    partners = signal[random.integers(events, size=len(doublets))]
    heights = np.maximum(signal[doublets, 1], partners[:, 1])
    signal[doublets] += partners
    signal[doublets, 1], codes[doublets] = 1.1 * heights, len(types)

    measured = np.minimum(measure_signals(signal, np.array(SPILLOVER), random), TOP - 1)
    seconds = np.cumsum(random.exponential(1 / EVENTS_PER_SECOND, events))
    values = np.column_stack([measured, np.floor(seconds / TIMESTEP) * TIMESTEP]).astype("f4")
    channels = (
        *(parse_channel(scatter, top=TOP) for scatter in SCATTER),
        *(parse_channel(detector, marker, TOP) for marker, detector in STAINS.items()),
        parse_channel("Time"),
    )
    spillover = Spillover(tuple(STAINS.values()), tuple(STAINS.values()), SPILLOVER)
    sample = Sample.from_array(name or f"donor_{donor:02}", channels, values, spillover=spillover)
    lymphocytes = shares[[each not in _NOT_LYMPHOCYTES for each in types]].sum()
    return LstTube(
        replace(sample, keywords={"$CYT": "mudflow simulation", "$TIMESTEP": str(TIMESTEP)}),
        Labels((*types, DOUBLET), codes),
        {},
        float(_WHITE_CELLS * lymphocytes),
    )


def _shares(types: Mapping[str, CellType], random: np.random.Generator) -> Floats:
    """A donor's B-cell stages vary, but kappa and lambda keep nearly in step."""
    stages = [name.removeprefix("kappa ").removeprefix("lambda ") for name in types]
    factors = {stage: random.lognormal(0, 0.2) for stage in dict.fromkeys(stages)}
    usual = [cell.share * factors[at] for cell, at in zip(types.values(), stages, strict=True)]
    return np.asarray(usual * random.lognormal(0, 0.07, len(types)))


def _light(types: list[CellType], codes: Integers, random: np.random.Generator) -> Floats:
    """Each event's scatter and fluorescence, before the instrument sees them."""
    levels = np.array(
        [
            [cell.forward, cell.forward, cell.side, *(cell.markers.get(m, (0, 0)) for m in STAINS)]
            for cell in types
        ]
    )
    forward, side = random.lognormal(0, 0.04, 2)
    brightness = np.array([forward, 0.82 * forward, side, *random.lognormal(0, 0.12, len(STAINS))])
    size = random.standard_normal((len(codes), 1))
    spread = 0.95 * random.standard_normal((len(codes), len(brightness))) + 0.3 * size
    spread[:, :2] = size + np.array([0, 0.3]) * spread[:, :2]
    # Real stains have a dim tail, so no cloud is Gaussian on any scale.
    spread[:, len(SCATTER) :] -= 0.25 * np.maximum(-spread[:, len(SCATTER) :] - 1, 0) ** 2
    signal = levels[codes, :, 0] * brightness * np.exp(levels[codes, :, 1] * spread)
    glow = _BACKGROUND * np.array([cell.autofluorescence for cell in types])[codes, None]
    signal[:, len(SCATTER) :] += glow * random.lognormal(0, 0.5, (len(codes), len(STAINS)))
    return np.asarray(signal, np.float32)


def draw_lst_gates(tube: LstTube, seed: int = 0) -> Gating:
    """Rothwell's gating sequence, as a simulated operator would fit it to this tube."""
    plots = Plots(tube, np.random.default_rng([seed, 4]))
    kappa, lambda_ = "Kappa+CD56", "Lambda+CD8"
    slope = plots.centre("FSC-H", "CD4 T") / plots.centre("FSC-A", "CD4 T")
    cd45 = plots.centre("CD45", "CD4 T") - 0.11
    side = 2.0 * plots.centre("SSC-A", "CD4 T")
    cd3 = plots.valley("CD3", ["NK", " B"], ["CD4 T"])
    cd19 = plots.valley("CD19+TCRgd", ["CD4 T", "NK"], [" B", "gamma-delta"])
    cd4 = plots.valley("CD20+CD4", ["CD8 T"], ["CD4 T"])
    cd8 = plots.valley(lambda_, ["CD4 T"], ["CD8 T"])
    cd56 = plots.valley(kappa, ["CD8 T"], ["NK"])
    # The line between kappa and lambda goes round a cloud, wherever the cloud lies.
    plots.values["lean"] = (1 + plots.values[kappa] - plots.values[lambda_]) / 2
    shift = 2 * plots.valley("lean", ["lambda"], ["kappa"]) - 1
    line = [(-0.5 + shift, -0.5), (1.5 + shift, 1.5)]
    axes = plots.axes[kappa], plots.axes[lambda_]

    singlets = ("Singlets",)
    lymphocytes = (*singlets, "Lymphocytes")
    t_cells, b_cells = (*lymphocytes, "T cells"), (*lymphocytes, "B cells")
    alpha_beta = (*t_cells, "TCRgd-")
    edges = [(0.1, 0.08 * slope), (1.0, 0.8 * slope), (1.0, 1.2 * slope), (0.1, 0.12 * slope)]
    definitions: dict[PopulationPath, Definition] = {
        singlets: plots.polygon("FSC-A", "FSC-H", edges),
        lymphocytes: plots.box(("CD45", cd45, None), ("SSC-A", None, side)),
        t_cells: plots.box(("CD3", cd3, None), ("CD19+TCRgd", None, None)),
        (*t_cells, "TCRgd+"): plots.box(("CD3", cd3, None), ("CD19+TCRgd", cd19, None)),
        alpha_beta: plots.box(("CD3", cd3, None), ("CD19+TCRgd", None, cd19)),
        (*alpha_beta, "CD4+ CD8-"): plots.box(("CD20+CD4", cd4, None), (lambda_, None, cd8)),
        (*alpha_beta, "CD4- CD8+"): plots.box(("CD20+CD4", None, cd4), (lambda_, cd8, None)),
        (*alpha_beta, "CD4+ CD8+"): plots.box(("CD20+CD4", cd4, None), (lambda_, cd8, None)),
        (*alpha_beta, "CD4- CD8-"): plots.box(("CD20+CD4", None, cd4), (lambda_, None, cd8)),
        b_cells: plots.box(("CD3", None, cd3), ("CD19+TCRgd", cd19, None)),
        (*b_cells, "Kappa"): Gate(axes, Polygon((*line, (1.5 + shift, -0.5)))),
        (*b_cells, "Lambda"): Gate(axes, Polygon((*line, (-0.5 + shift, 1.5)))),
        (*lymphocytes, "CD3- CD19-"): plots.box(("CD3", None, cd3), ("CD19+TCRgd", None, cd19)),
        (*lymphocytes, "CD3- CD19-", "NK cells"): plots.box(
            (kappa, cd56, None), ("CD3", None, cd3)
        ),
    }
    scales = {(axis.detector, axis.compensated): axis.scale for axis in plots.axes.values()}
    return Gating(definitions, tube.sample.spillover, scales)


def write_lst_study(folder: Path | str, *, seed: int = 0, events: int = 40_000) -> LstStudy:
    """Write `training/` with its workspace, `new/`, and `samples.csv` with the blood counts."""
    folder = Path(folder)
    workspace = folder / "training" / "gates.wsp"
    writer, new_files, rows = (
        WorkspaceWriter(workspace),
        [],
        ["file,simulated,Lymphocytes (10^9/L)"],
    )
    for donor, (name, clone) in enumerate((_TRAINING | _NEW).items(), 1):
        tube = simulate_lst(donor, clone, seed=seed, events=events, name=name)
        path = folder / ("training" if name in _TRAINING else "new") / f"{name}.fcs"
        written = write_fcs(path, tube.sample)
        rows.append(f"{path.name},{clone or 'healthy'},{tube.lymphocyte_count:.2f}")
        if name in _TRAINING:
            gating = draw_lst_gates(tube, seed + donor)
            masks = apply_gating(tube.sample, gating).masks
            counts = {population: int(mask.sum()) for population, mask in masks.items()}
            writer.add_sample(written, replace(gating, stored_counts=counts))
        else:
            new_files.append(path)
    writer.save()
    with atomic_path(folder / "samples.csv") as partial:
        partial.write_text("\n".join(rows) + "\n", encoding="utf-8")
    return LstStudy(workspace, tuple(new_files), folder / "samples.csv")
