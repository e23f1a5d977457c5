"""The simulated Lymphoid Screening Tube: twelve antibodies in eight colours, and its cells."""

from collections.abc import Mapping
from dataclasses import replace

from mudflow.simulate.panel import CellType, Level

# Marker: detector. Where two antibodies share a colour, no normal cell carries both.
STAINS = {
    "Lambda+CD8": "FITC-A",
    "Kappa+CD56": "PE-A",
    "CD5": "PerCP-Cy5-5-A",
    "CD19+TCRgd": "PE-Cy7-A",
    "CD3": "APC-A",
    "CD38": "APC-H7-A",
    "CD20+CD4": "V450-A",
    "CD45": "V500-A",
}
SPILLOVER = (
    (1.0, 0.16, 0.02, 0.003, 0.0, 0.0, 0.0, 0.03),
    (0.012, 1.0, 0.17, 0.015, 0.0, 0.0, 0.0, 0.004),
    (0.0, 0.0, 1.0, 0.16, 0.03, 0.05, 0.0, 0.0),
    (0.002, 0.01, 0.04, 1.0, 0.0, 0.05, 0.0, 0.0),
    (0.0, 0.0, 0.01, 0.002, 1.0, 0.12, 0.0, 0.0),
    (0.0, 0.0, 0.0, 0.02, 0.04, 1.0, 0.0, 0.0),
    (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.2),
    (0.01, 0.003, 0.0, 0.0, 0.0, 0.0, 0.08, 1.0),
)

_SMALL = (72_000, 0.10), (21_000, 0.20)
_LARGER = (79_000, 0.11), (26_000, 0.20)
_LYMPHOCYTE = {"CD45": (7_000, 0.2)}
_T = _LYMPHOCYTE | {"CD3": (20_000, 0.33), "CD5": (9_000, 0.4), "CD38": (500, 0.9)}
_CD4, _CD8 = {"CD20+CD4": (6_000, 0.22)}, {"Lambda+CD8": (13_000, 0.42)}
_B = _LYMPHOCYTE | {"CD19+TCRgd": (11_000, 0.3), "CD20+CD4": (15_000, 0.35)}
_KAPPA_SHARE = 0.6
_OTHER_CHAIN = (220, 0.6)  # plasma immunoglobulin that sticks to every B cell

_NORMAL_B = {
    "naive": (0.021, {"CD38": (700, 0.6), "CD5": (120, 1.0)}),
    "memory": (0.010, {"CD38": (150, 0.9), "CD20+CD4": (18_000, 0.35)}),
    "transitional": (0.002, {"CD38": (4_000, 0.4), "CD5": (1_300, 0.6)}),
}


def _chain(kappa: bool, level: Level) -> dict[str, Level]:
    own, other = ("Kappa+CD56", "Lambda+CD8") if kappa else ("Lambda+CD8", "Kappa+CD56")
    return {own: level, other: _OTHER_CHAIN}


CELL_TYPES = {
    "CD4 T": CellType(0.14, *_SMALL, _T | _CD4),
    "CD8 T": CellType(0.075, *_SMALL, _T | _CD8),
    "double-positive T": CellType(0.003, *_SMALL, _T | _CD4 | {"Lambda+CD8": (6_000, 0.5)}),
    "double-negative T": CellType(0.003, *_SMALL, _T),
    "gamma-delta T": CellType(
        0.01, *_LARGER, _T | {"CD19+TCRgd": (6_000, 0.4), "CD5": (3_500, 0.7)}
    ),
    **{
        f"{chain} {stage} B": CellType(
            share * part, *_SMALL, _B | markers | _chain(chain == "kappa", (9_000, 0.55))
        )
        for chain, part in (("kappa", _KAPPA_SHARE), ("lambda", 1 - _KAPPA_SHARE))
        for stage, (share, markers) in _NORMAL_B.items()
    },
    "NK": CellType(
        0.04,
        *_LARGER,
        _LYMPHOCYTE | {"Kappa+CD56": (3_000, 0.5), "Lambda+CD8": (300, 1.1), "CD38": (2_000, 0.5)},
    ),
    "unstained lymphocyte": CellType(0.004, *_SMALL, _LYMPHOCYTE),
    "monocyte": CellType(
        0.07,
        (122_000, 0.10),
        (64_000, 0.17),
        {"CD45": (4_500, 0.22), "CD20+CD4": (900, 0.4), "CD38": (2_500, 0.4)},
        autofluorescence=4.0,
    ),
    "granulocyte": CellType(
        0.52, (128_000, 0.13), (150_000, 0.16), {"CD45": (1_700, 0.3)}, autofluorescence=4.0
    ),
    "debris": CellType(0.05, (17_000, 0.38), (8_000, 0.75), autofluorescence=0.7),
}


def _clone(share: float, markers: Mapping[str, Level]) -> CellType:
    return CellType(share, *_SMALL, {**_B, **markers})


# Each is named after its light chain. `share` is beside the normal cells, which add up to about 1.
_DIM = {"CD5": (4_000, 0.45), "CD20+CD4": (3_500, 0.5), "CD19+TCRgd": (8_000, 0.3)}
CLONES = {
    "kappa bright clone": _clone(
        0.25, _chain(True, (20_000, 0.4)) | {"CD20+CD4": (26_000, 0.3), "CD38": (2_000, 0.5)}
    ),
    "kappa dim CD5+ clone": _clone(0.4, _chain(True, (650, 0.65)) | _DIM),
    "lambda dim CD5+ clone": _clone(0.4, _chain(False, (650, 0.65)) | _DIM),
    "lambda small clone": replace(
        _clone(
            0.006,
            _chain(False, (7_000, 0.4)) | {"CD19+TCRgd": (3_800, 0.3), "CD38": (2_500, 0.45)},
        ),
        forward=_LARGER[0],
    ),
}
