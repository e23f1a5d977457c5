"""Comparing the groups of a result folder, and writing that to a folder of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mudflow.comparison import wording
from mudflow.comparison.design import Question, choice
from mudflow.comparison.outcome import Compared, Measure, chosen_markers, compare_folder
from mudflow.comparison.sheet import read_sheet
from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path, check_free, file_hash, remove_file
from mudflow.core.tables import write_csv
from mudflow.core.text import counted, unused_name
from mudflow.core.tree import PopulationTree, path_text
from mudflow.result_store.folder import REPORT_FILE, claim_folder, write_run
from mudflow.runs.result_folder import ResultFolder
from mudflow.study.sources import PathLike, as_list

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

COMMAND = "compare"
TABLE_FILE, WORKBOOK_FILE = "comparison.csv", "comparison.xlsx"
FIGURE_FORMATS = ("svg", "pdf")


def compare(
    results: ResultFolder | PathLike,
    by: str,
    *,
    reference: str | float | None = None,
    paired: str | None = None,
    covariate: str | Sequence[str] = (),
    replicates: str | None = None,
    samples: PathLike | pd.DataFrame | None = None,
    exclude: str | Sequence[str] = (),
    markers: str | Sequence[str] | None = None,
) -> Comparison:
    """Test each population's frequency and medians for differences between groups of samples.

    Parameters
    ----------
    results : ResultFolder or path
        A folder from `gate`, `discover` or `cluster`. Corrections are counted.
    by : str
        The sample sheet's column of groups. Three or more numbers are tested as a trend.
    reference : str, optional
        The group that the others are compared with. By default, one named like a control, or
        else the first. With it, numbers are groups too.
    paired : str, optional
        The column of donors, where each has samples in several groups.
    covariate : str or list of str, optional
        Columns to allow for, such as batch or age.
    replicates : str, optional
        The column of donors, where each has several samples in one group. They are averaged.
    samples : path or DataFrame, optional
        A sample sheet, whose columns replace those that the folder keeps.
    exclude : str or list of str, optional
        Samples, groups or donors to leave out.
    markers : str or list of str, optional
        Test only these markers' medians. An empty list tests frequencies alone.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If the samples cannot answer the question, with the reason.

    Examples
    --------
    >>> comparison = mudflow.compare(results, by="group", paired="donor")
    >>> list(comparison.table.columns[:9])
    ['population', 'measure', 'group', 'n', 'effect', 'low', 'high', 'p', 'q']
    >>> figure = comparison.plot("T", marker="CD3")
    """
    folder = results.folder if isinstance(results, ResultFolder) else Path(results)
    named = None if reference is None else str(reference)
    question = Question(by, named, paired, tuple(as_list(covariate)), replicates)
    wanted = None if markers is None else as_list(markers)
    sheet = None if samples is None else read_sheet(samples)
    return Comparison(compare_folder(folder, question, sheet, as_list(exclude), wanted))


def check_figure_format(kind: str) -> str:
    if not (known := choice(kind, FIGURE_FORMATS)):
        raise InputError(f"--figure-format must be svg or pdf, not {kind!r}.")
    return known


def _set_aside(folder: Path, names: Iterable[str], written: Mapping[str, str]) -> Iterator[str]:
    """Clear these files away. One that is not as it was `written` is a person's, and is renamed."""
    for name in sorted(names):
        if (path := folder / name).is_file() and file_hash(path) != written.get(name):
            taken = {each.stem.casefold() for each in path.parent.iterdir()}
            kept = path.rename(path.with_stem(unused_name(f"{path.stem}_edited", taken)))
            yield f"{name} had been changed, so it was kept as {kept.name}."
        remove_file(path)


class Comparison:
    """What `compare` found. It holds the numbers as they were then, whatever is edited later."""

    def __init__(self, compared: Compared) -> None:
        self._compared = compared

    @property
    def table(self) -> pd.DataFrame:
        """`comparison.csv`: a row per population, measure and contrast, the largest hits first."""
        import pandas as pd

        return pd.DataFrame(self._compared.rows)

    @property
    def hits(self) -> pd.DataFrame:
        """The rows of `table` with q under 0.05."""
        return self.table.iloc[: len(self._compared.hits)]

    @property
    def samples(self) -> pd.DataFrame:
        """Each sample's group, and whether it is flagged, approved, left out or failed."""
        import pandas as pd

        from mudflow.comparison.workbook import sample_rows

        return pd.DataFrame(sample_rows(self._compared))

    @property
    def failures(self) -> dict[str, str]:
        """Why each file that has no result has none, by its name."""
        return self._compared.failures

    @property
    def warnings(self) -> tuple[str, ...]:
        """What could make the result misleading."""
        return self._compared.warnings

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return wording.methods(self._compared)

    def figures(self) -> dict[str, Figure]:
        """The report's figures, by the names of their files."""
        from mudflow.comparison.figures import draw_figures

        return dict(draw_figures(self._compared))

    def plot(self, populations: str | Sequence[str], marker: str | None = None) -> Figure:
        """A dot plot or dose curve for each population: of its frequency, or a marker's median."""
        from mudflow.comparison.dot_plots import dot_plots

        compared = self._compared
        tree = PopulationTree(compared.paths.values())
        chosen = chosen_markers(compared.markers, [marker]) if marker else []
        measures = [
            compared.measures.index(Measure(path_text(tree.find(population)), each))
            for population in as_list(populations)
            for each in ([compared.markers[at] for at in chosen] if marker else [None])
        ]
        return dot_plots(compared, measures, wording.headline(compared))

    def save(
        self, folder: PathLike, *, figure_format: str = "svg", report: bool = True
    ) -> list[str]:
        """Write the tables, `figures/` and the report, in place of an earlier comparison's.

        Parameters
        ----------
        folder : path
            A new folder, or an earlier comparison's.
        figure_format : {"svg", "pdf"}
            Text can be edited in both.
        report : bool
            Whether to write the report and the figures.

        Returns
        -------
        list of str
            A note for each file that someone had changed, and that was kept under another name.
        """
        from mudflow.comparison.workbook import workbook
        from mudflow.plots.drawing import vector_file
        from mudflow.report.comparison import write_comparison_report

        kind, folder, compared = check_figure_format(figure_format), Path(folder), self._compared
        with claim_folder(folder, COMMAND) as earlier:
            files, svgs = {WORKBOOK_FILE: workbook(compared)}, {}
            for name, figure in self.figures().items() if report else ():
                svgs[name] = vector_file(figure, "svg")
                content = svgs[name] if kind == "svg" else vector_file(figure, kind)
                files[f"figures/{name}.{kind}"] = content
            written, names = earlier.get("files", {}), [TABLE_FILE, *files]
            figures = {f"figures/{path.name}" for path in folder.glob("figures/*")}
            outdated = {*names, *figures.intersection(written)}
            check_free(folder / name for name in outdated)
            remove_file(folder / REPORT_FILE)
            notes = list(_set_aside(folder, outdated, written))
            write_csv(folder / TABLE_FILE, compared.rows)
            for name, content in files.items():
                with atomic_path(folder / name) as partial:
                    partial.write_bytes(content)
            written = {name: file_hash(folder / name) for name in names}
            about = {"settings": compared.design.question, "summary": wording.summary(compared)}
            write_run(folder, COMMAND, {**about, "files": written})
            if report:
                write_comparison_report(folder / REPORT_FILE, compared, svgs)
        return notes

    def __repr__(self) -> str:
        said = wording.summary(self._compared)
        return "\n".join(
            [
                f"{said.headline}. {said.layout}.",
                f"{counted(said.hits, 'hit')} at q < 0.05 among "
                f"{counted(len(self._compared.tested), 'test')}. Leading:\n",
                *wording.table_lines(said.leading),
                "",
                *(f"- {note}" for note in (*said.warnings, *said.notes)),
            ]
        )
