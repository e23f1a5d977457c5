"""What the results of `cluster` and `discover` share: one set of clusters over several samples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mudflow.core.errors import InputError
from mudflow.core.parallel import map_threads
from mudflow.core.tables import Cell
from mudflow.core.text import listed
from mudflow.model.result import Result
from mudflow.study.failures import Failure
from mudflow.study.sources import Source

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData
    from matplotlib.figure import Figure

    from mudflow.plots.chart import Chart
    from mudflow.plots.chart_png import Picture


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PooledOutcome(ABC):
    """`samples` are the names of those that were used. The others have `failed`."""

    samples: tuple[str, ...]
    settings: Mapping[str, Any]
    notes: tuple[str, ...]
    failed: tuple[Failure, ...]

    @property
    @abstractmethod
    def sources(self) -> Sequence[Source]:
        """Where each of the `samples` is read from."""

    @abstractmethod
    def result(self, sample: str | int = 0) -> Result:
        """One sample, by name or position."""

    @abstractmethod
    def _charts(self) -> Mapping[str, Callable[[], Chart]]: ...

    def figures(self) -> dict[str, Figure]:
        """By the names of their files in a result folder."""
        from mudflow.plots.chart_figure import as_figure

        return {name: as_figure(chart()) for name, chart in self._charts().items()}

    @property
    def failures(self) -> dict[str, str]:
        """Why each sample that was left out could not be used, by its name."""
        return {each.name: each.reason for each in self.failed}

    def pictures(self, but: Collection[str] = ()) -> dict[str, Picture]:
        """The `figures` as PNG, each drawn once for both the folder and its report."""
        from mudflow.plots.chart_png import paint

        charts = {name: chart for name, chart in self._charts().items() if name not in but}
        new = [name for name in charts if name not in self._painted]
        painted = map_threads(lambda name: paint(charts[name]()), new)
        self._painted.update(zip(new, painted, strict=True))
        return {name: self._painted[name] for name in charts}

    @cached_property
    def _painted(self) -> dict[str, Picture]:
        return {}

    def to_frame(self) -> pd.DataFrame:
        """One row per input event, sample after sample."""
        import pandas as pd

        frames = {name: self.result(name).to_frame() for name in self.samples}
        return pd.concat(frames, names=["sample", "event"])

    def to_anndata(self, *, events: int | None = None, umap: bool = True) -> AnnData:
        """All samples as one AnnData, like `Result.to_anndata`, with `cluster` in `obs`.

        Parameters
        ----------
        events : int, optional
            Keep at most this many of each sample, at random.
        umap : bool
            Whether to embed a clustering in `obsm["X_umap"]`. A discovery always has its own.
        """
        from mudflow.model.annotated import joined

        return joined(map(self.result, self.samples), umap=umap, most=events)

    def _place(self, sample: str | int) -> int:
        if sample not in (*self.samples, *range(len(self.samples))):
            raise InputError(
                f"No sample is called {sample!r}. Choose from: {listed(self.samples)}."
            )
        return self.samples.index(sample) if isinstance(sample, str) else sample

    def _row(
        self, columns: Sequence[str], cells: Sequence[Cell], counts: Sequence[int]
    ) -> dict[str, Cell]:
        """A cluster's row, followed by its events in each sample."""
        names = *columns, *(f"events in {name}" for name in self.samples)
        return dict(zip(names, (*cells, *counts), strict=True))

    @staticmethod
    def _table(rows: Iterable[dict[str, Cell]], columns: Sequence[str]) -> pd.DataFrame:
        import pandas as pd

        every = list(rows)
        return pd.DataFrame(every, columns=None if every else list(columns))
