"""What an assay found in one sample."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from mudflow.core.tables import Cell
from mudflow.core.text import unique_names
from mudflow.core.tree import PopulationPath
from mudflow.core.verdict import Reason
from mudflow.gates.shapes import Ellipsoid
from mudflow.preprocess.axes import Axis

ASSAY_COLUMNS = ("sample", "measure", "value", "unit", "low", "high", "status", "detail")

Status = Literal["", "within range", "low", "high", "not quantifiable", "not available"]


class Measure(msgspec.Struct, frozen=True):
    """One reported figure. `low` and `high` are its reference range, either end being optional.

    `status` is empty where there is no range. `value` is None when the status is `not
    quantifiable` (too few events) or `not available` (such as no blood count), and for a ratio
    that is `low` or `high` with too few events on one side. `detail` then says why.
    """

    name: str
    value: float | None
    unit: str = ""
    low: float | None = None
    high: float | None = None
    status: Status = ""
    detail: str = ""

    @property
    def outside(self) -> bool:
        return self.status in ("low", "high")

    @property
    def value_text(self) -> str:
        """The value with its unit, or what stands in its place."""
        if self.value is None:
            return "not available" if self.status == "not available" else "not quantifiable"
        size = abs(self.value)
        decimals = 0 if size >= 1000 or size == 0 else 1 if size >= 10 else 2 if size >= 0.1 else 3
        return self.with_unit(f"{self.value:,.{decimals}f}")

    @property
    def range_text(self) -> str:
        if self.low is None:
            return "" if self.high is None else self.with_unit(f"up to {self.high:g}")
        if self.high is None:
            return self.with_unit(f"at least {self.low:g}")
        return self.with_unit(f"{self.low:g} to {self.high:g}")

    def with_unit(self, text: str) -> str:
        return text + self.unit if self.unit in ("", "%") else f"{text} {self.unit}"


class Ring(msgspec.Struct, frozen=True):
    """Where the `events` of a flagged cloud lie on a plot. Clouds are numbered from 1."""

    cloud: int
    events: int
    shape: Ellipsoid


class Plot(msgspec.Struct, frozen=True):
    """Show the events of all the `parents` together, on two of the sample's own axes.

    The labels name what a shared channel means here (`Kappa`, on `Kappa+CD56`). With no
    `populations` to colour by, it is a density plot.
    """

    title: str
    parents: tuple[PopulationPath, ...]
    x: Axis
    y: Axis
    x_label: str = ""
    y_label: str = ""
    populations: tuple[PopulationPath, ...] = ()
    rings: tuple[Ring, ...] = ()


class Cloud(msgspec.Struct, frozen=True):
    """B cells that look alike. `light_chain` is `kappa`, `lambda`, `polytypic` or `unclear`."""

    events: int
    percent_of_b_cells: float
    light_chain: str
    phenotype: str = ""
    flagged: bool = False


class AssayOutcome(msgspec.Struct, frozen=True):
    """`reasons` join the sample's verdict. `statements` are printed with every sample."""

    name: str
    measures: tuple[Measure, ...] = ()
    reasons: tuple[Reason, ...] = ()
    plots: tuple[Plot, ...] = ()
    statements: tuple[str, ...] = ()
    clouds: tuple[Cloud, ...] = ()

    def measure(self, name: str) -> Measure:
        return {each.name: each for each in self.measures}[name]

    def rows(self, sample: str, info: Mapping[str, str] | None = None) -> list[dict[str, Cell]]:
        """Rows of `assay.csv`, each followed by `info`, the sample's row of the sample sheet."""
        lines: list[tuple[Cell, ...]] = [
            (each.name, each.value, each.unit, each.low, each.high, each.status, each.detail)
            for each in self.measures
        ]
        for number, cloud in enumerate(self.clouds, 1):
            status = "flagged" if cloud.flagged else ""
            detail = "; ".join(filter(None, (cloud.light_chain, cloud.phenotype)))
            name = f"B-cell cloud {number}, of B cells"
            lines.append((name, cloud.percent_of_b_cells, "%", None, None, status, detail))
        info = info or {}
        extra = dict(zip(unique_names(info, ASSAY_COLUMNS), info.values(), strict=True))
        return [dict(zip(ASSAY_COLUMNS, (sample, *line), strict=True)) | extra for line in lines]
