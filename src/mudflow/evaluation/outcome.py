"""What `evaluate` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mudflow.clustering.methods import CLUSTER_METHODS
from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path, file_hash, remove_file
from mudflow.core.tables import write_csv
from mudflow.core.text import unique_names
from mudflow.core.tree import UNASSIGNED, UNGATED, PopulationPath, path_text
from mudflow.evaluation import tables
from mudflow.evaluation.findings import findings
from mudflow.evaluation.folds import FoldPlan
from mudflow.evaluation.steps import GatingStep
from mudflow.result_store.folder import REPORT_FILE, claim_folder, write_run
from mudflow.study.sources import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mudflow.plots.chart import Chart

COMMAND = "evaluate"
TABLES = (
    "summary",
    "populations",
    "samples",
    "scores",
    "repeats",
    "frequencies",
    "difficulty",
    "confusion",
    "calibration",
    "times",
    "learning_curve",
    "anova",
)
_FIGURE_FORMATS = ("png", "pdf", "svg")


@dataclass(frozen=True)
class Example:
    """One test sample's gating plots."""

    method: str
    sample: str
    mean_f1: float
    steps: list[GatingStep]


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Each of `TABLES` is a DataFrame, empty where it does not apply. See docs/evaluate.md."""

    plan: FoldPlan
    paths: tuple[PopulationPath, ...]
    settings: Mapping[str, Any]
    scores: pd.DataFrame
    summary: pd.DataFrame
    populations: pd.DataFrame
    samples: pd.DataFrame
    repeats: pd.DataFrame
    times: pd.DataFrame
    confusion: pd.DataFrame
    calibration: pd.DataFrame
    learning_curve: pd.DataFrame
    anova: pd.DataFrame
    advice: str
    examples: Mapping[str, Example]
    named: tuple[str, ...] = ()  # the methods, if the user chose them

    @property
    def best(self) -> str:
        """The method with the highest mean F1."""
        return str(self.summary["method"].iloc[0])

    @property
    def best_classifier(self) -> str:
        """The best method that can be trained, if any was compared."""
        return tables.best_classifier(self.summary)

    @property
    def featured(self) -> str:
        """The method that is shown in detail: the default, or else the best classifier."""
        return tables.featured_method(self.summary)

    @property
    def clusterers(self) -> list[str]:
        """The clustering methods among those compared."""
        return [method for method in self.summary["method"] if method in CLUSTER_METHODS]

    @property
    def matching(self) -> str | None:
        """How their clusters were matched to the manual populations."""
        entries = self.settings["methods"]
        return next((entries[method]["matching"] for method in self.clusterers), None)

    @property
    def leaves_only(self) -> bool:
        """Whether the tree has parents that were not scored."""
        return bool(self.clusterers or self.settings["gated_only"]) and any(
            path[:-1] for path in self.paths
        )

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """How well each method's frequencies agree with the manual ones."""
        return tables.frequency_table(self.scores)

    @cached_property
    def difficulty(self) -> pd.DataFrame:
        """How low each method's F1 goes, and how small the populations are that fail."""
        return tables.difficulty_table(self.populations)

    def confusion_matrix(self, method: str) -> pd.DataFrame:
        """Test events by their deepest population: manual in the rows, predicted in the columns."""
        own = self.confusion[self.confusion["method"] == method]
        counts = own.pivot(index="manual", columns="predicted", values="events")
        others = (UNGATED, UNASSIGNED)
        order = [*unique_names(map(path_text, self.paths), others), *others]
        rows = [name for name in order if name in counts.index]
        columns = rows + [name for name in order if name in counts.columns and name not in rows]
        return counts.reindex(index=rows, columns=columns).fillna(0).astype(int)

    def figures(self) -> dict[str, Figure]:
        """Every figure, by the name of its file."""
        from mudflow.evaluation.figures import draw_figures
        from mudflow.plots.chart_figure import as_figure

        drawn = draw_figures(self, list(self.summary["method"]))
        return {name: as_figure(each) for name, each in drawn}

    def save(self, folder: PathLike, figure_format: str = "png", *, report: bool = True) -> None:
        """Write `summary.txt`, the tables and `figures/`, in place of an earlier evaluation's."""
        from mudflow.evaluation.figures import draw_figures
        from mudflow.plots.chart_png import paint_all
        from mudflow.report.evaluation import write_evaluation_report

        check_figure_format(figure_format)
        folder = Path(folder)
        with claim_folder(folder, COMMAND) as earlier:
            written = [folder / "summary.txt"]
            with atomic_path(written[0]) as partial:
                partial.write_text(f"{self}\n", encoding="utf-8")
            for name in TABLES:
                if len(table := getattr(self, name)):
                    written.append(write_csv(folder / f"{name}.csv", table.to_dict("records")))
            drawn = dict(draw_figures(self, [self.featured, *self.named]))
            pictures = paint_all(drawn) if figure_format == "png" or report else {}
            for name, each in drawn.items():
                written.append(folder / "figures" / f"{name}.{figure_format}")
                with atomic_path(written[-1]) as partial:
                    png = figure_format == "png"
                    partial.write_bytes(pictures[name].png if png else _vector(each, figure_format))
            remove_file(folder / REPORT_FILE)
            if report:
                written.append(write_evaluation_report(folder / REPORT_FILE, self, pictures))
            files = [path.relative_to(folder).as_posix() for path in written]
            stale = set(earlier.get("files", ())) - set(files)
            for path in (*folder.glob("*.csv"), *folder.glob("figures/*")):
                if path.relative_to(folder).as_posix() in stale:
                    remove_file(path)
            write_run(folder, COMMAND, {**self.settings, **self.input_hashes(), "files": files})

    def input_hashes(self) -> dict[str, Any]:
        """The folds, and the hash of each input file, for `run.json`."""
        folds = self.plan.folds
        sources = [trial.gated.source for fold in folds for trial in fold.trials]
        paths = {path for each in sources for path in (each.path, each.workspace) if path}
        return {
            "group_by": self.plan.group_by,
            "folds": [[trial.name for trial in fold.trials] for fold in folds],
            "inputs": [{"file": path.name, "sha256": file_hash(path)} for path in sorted(paths)],
        }

    def _repr_html_(self) -> str:
        from mudflow.report.notebook import evaluation_html

        return evaluation_html(self)

    def __repr__(self) -> str:
        return findings(self)


def _vector(chart: Chart, kind: str) -> bytes:
    from mudflow.plots.chart_figure import as_figure
    from mudflow.plots.drawing import vector_file

    return vector_file(as_figure(chart), kind)


def check_figure_format(figure_format: str) -> None:
    if figure_format not in _FIGURE_FORMATS:
        known = ", ".join(_FIGURE_FORMATS)
        raise InputError(f"Cannot write figures as {figure_format!r}. Choose from: {known}.")
