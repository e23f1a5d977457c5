"""The simulated assay: a whole-blood panel, its instrument, and the cells that it stains."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mudflow.core.arrays import Floats

TOP = 262_144.0
TIMESTEP = 0.01
EVENTS_PER_SECOND = 500

# Marker: (detector, laser, peak of emission in nm).
STAINS = {
    "CD3": ("BV421-A", 405, 421),
    "Viability": ("BV510-A", 405, 510),
    "CD4": ("BV605-A", 405, 605),
    "CD45RA": ("BV711-A", 405, 711),
    "HLA-DR": ("BV786-A", 405, 786),
    "IFNg": ("FITC-A", 488, 520),
    "CD14": ("PerCP-Cy5-5-A", 488, 695),
    "CD56": ("PE-A", 561, 578),
    "CD34": ("PE-CF594-A", 561, 612),
    "TNFa": ("PE-Cy7-A", 561, 780),
    "Ki-67": ("APC-A", 640, 660),
    "CD8": ("APC-Cy7-A", 640, 780),
    "CD19": ("BUV395-A", 355, 395),
    "CD38": ("BUV737-A", 355, 737),
}
MARKERS = tuple(STAINS)

Level = tuple[float, float]  # a log-normal signal: its median, and the deviation of its logarithm


@dataclass(frozen=True)
class CellType:
    """`states` gives the share of these cells in each of the `STATES`."""

    share: float
    forward: Level
    side: Level
    markers: Mapping[str, Level] = field(default_factory=dict)
    states: Mapping[str, float] = field(default_factory=dict)
    autofluorescence: float = 1.0


# States cut across cell types. Each lights up one marker.
STATES: dict[str, Level] = {
    "Ki-67": (4_500, 0.6),
    "IFNg": (7_000, 0.95),
    "TNFa": (5_000, 0.9),
    "HLA-DR": (5_000, 0.45),
}
CYTOKINES = ("IFNg", "TNFa")
INTRACELLULAR = ("Ki-67", *CYTOKINES)  # stained after permeabilising, which raises the background

_SMALL = (72_000, 0.10), (21_000, 0.20)
_LARGER = (78_000, 0.11), (26_000, 0.20)
_CD4_T = {"CD3": (13_000, 0.33), "CD4": (8_000, 0.25)}
_CD8_T = {"CD3": (10_000, 0.35), "CD8": (14_000, 0.42)}
_NAIVE = {"CD45RA": (8_000, 0.45), "CD38": (1_300, 0.55)}
_MEMORY = {"CD45RA": (480, 0.8), "CD38": (300, 0.9)}

CELL_TYPES = {
    "naive CD4 T": CellType(0.095, *_SMALL, _CD4_T | _NAIVE, {"Ki-67": 0.01, "TNFa": 0.06}),
    "memory CD4 T": CellType(
        0.105, *_SMALL, _CD4_T | _MEMORY, {"Ki-67": 0.09, "IFNg": 0.2, "TNFa": 0.35, "HLA-DR": 0.04}
    ),
    "naive CD8 T": CellType(
        0.05, *_SMALL, _CD8_T | _NAIVE, {"Ki-67": 0.01, "IFNg": 0.03, "TNFa": 0.04}
    ),
    "memory CD8 T": CellType(
        0.055, *_LARGER, _CD8_T | _MEMORY, {"Ki-67": 0.1, "IFNg": 0.45, "TNFa": 0.4, "HLA-DR": 0.2}
    ),
    "gamma-delta T": CellType(
        0.012, *_LARGER, {"CD3": (19_000, 0.3), "CD45RA": (2_000, 0.9)}, {"IFNg": 0.4, "TNFa": 0.3}
    ),
    "B": CellType(
        0.05,
        (68_000, 0.10),
        (19_000, 0.20),
        {
            "CD19": (6_000, 0.35),
            "CD45RA": (14_000, 0.35),
            "CD38": (1_200, 0.7),
            "HLA-DR": (16_000, 0.45),
        },
        {"Ki-67": 0.03},
    ),
    "plasmablast": CellType(
        0.003,
        (86_000, 0.10),
        (30_000, 0.18),
        {
            "CD19": (3_600, 0.35),
            "CD45RA": (7_000, 0.45),
            "CD38": (48_000, 0.35),
            "HLA-DR": (6_000, 0.6),
        },
        {"Ki-67": 0.85},
    ),
    "NK": CellType(
        0.055,
        *_LARGER,
        {"CD56": (2_600, 0.55), "CD45RA": (11_000, 0.4), "CD38": (3_500, 0.5), "CD8": (300, 1.1)},
        {"Ki-67": 0.05, "IFNg": 0.25, "TNFa": 0.1},
    ),
    "basophil": CellType(0.006, *_LARGER, {"CD38": (9_000, 0.3), "CD45RA": (500, 0.6)}),
    "progenitor": CellType(
        0.00005, *_LARGER, {"CD34": (22_000, 0.35), "CD38": (4_000, 0.6), "HLA-DR": (5_000, 0.5)}
    ),
    "monocyte": CellType(
        0.085,
        (122_000, 0.10),
        (64_000, 0.17),
        {"CD14": (16_000, 0.45), "CD4": (1_200, 0.4), "CD38": (4_000, 0.4), "HLA-DR": (9_000, 0.6)},
        {"TNFa": 0.3},
        autofluorescence=2.5,
    ),
    "granulocyte": CellType(
        0.30, (128_000, 0.13), (150_000, 0.16), {"CD14": (600, 0.5)}, autofluorescence=3.5
    ),
    "dead": CellType(
        0.045,
        (56_000, 0.22),
        (34_000, 0.38),
        {"Viability": (14_000, 0.65), "CD3": (1_200, 1.2), "CD45RA": (900, 1.0)},
        autofluorescence=5.0,
    ),
    "debris": CellType(0.10, (17_000, 0.38), (8_000, 0.75), autofluorescence=0.7),
}
DOUBLET = "doublet"
DOUBLET_SHARE = 0.04
TYPE_NAMES = (*CELL_TYPES, DOUBLET)


def stains(extra_channels: int) -> dict[str, tuple[str, int, int]]:
    """The panel, widened by made-up markers on one more laser."""
    return STAINS | {
        f"M{number}": (f"FL{number}-A", 808, 820 + 45 * number)
        for number in range(1, extra_channels + 1)
    }


def spillover_coefficients(extra_channels: int) -> Floats:
    """Dyes spill most into longer wavelengths on their own laser, and a little across lasers."""
    _, lasers, peaks = map(np.array, zip(*stains(extra_channels).values(), strict=True))
    gap = peaks[None, :] - peaks[:, None]
    same_laser = np.where(gap > 0, 0.42 * np.exp(-gap / 70), 0.2 * np.exp(-np.abs(gap) / 35))
    other_laser = 0.09 * np.exp(-np.abs(gap) / 30)
    coefficients: Floats = np.where(lasers[None, :] == lasers[:, None], same_laser, other_laser)
    np.fill_diagonal(coefficients, 1)
    return coefficients
