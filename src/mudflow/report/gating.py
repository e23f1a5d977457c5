"""`report.html` of a result folder."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from mudflow.core.short_names import short_names
from mudflow.core.tree import path_text
from mudflow.formats.read import natural_order
from mudflow.plots.frequencies import spreads
from mudflow.plots.rendering import RenderedPlot, SamplePlots
from mudflow.plots.wording import sample_labels, without_folders
from mudflow.report.page import write_page
from mudflow.report.sections import Statistics, channel_rows, compensation_text
from mudflow.result_store.records import Record, read_failures

if TYPE_CHECKING:
    from mudflow.discovery.outcome import Discovery
    from mudflow.model.model import Model
    from mudflow.signoff.history import Approval

MOST_DETAILED = 200
MOST_DETAIL_BYTES = 26_000_000
# The sections of later samples are built after the page has opened. See page.js.
BUILT_AT_ONCE = 8
# Four rows of plots. The others are marked under their samples.
MOST_DOUBTFUL = 16
# In the table of samples against populations. More would make the page slow to open.
MOST_CELLS = 40_000
_BYTES_PER_CELL, _BYTES_PER_PLOT = 14, 900


@dataclass
class Entry:
    """A sample on the page. One past the page's limits has no `plots` or `statistics`."""

    anchor: str
    label: str
    record: Record
    approval: Approval | None = None
    plots: SamplePlots | None = None
    statistics: Statistics | None = None

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def flagged(self) -> bool:
        return bool(self.record.review.reasons)

    @property
    def approved(self) -> bool:
        return self.approval is not None and not self.approval.stale

    @property
    def file_name(self) -> str:
        path = self.record.input.path
        return PurePath(path).name if path else "Given in memory"

    @property
    def compensation(self) -> str:
        return compensation_text(self.record.compensation, self.record.matrix)

    @property
    def assay(self) -> Any:
        return self.record.assay


def write_gating_report(
    path: Path | str,
    model: Model,
    records: Mapping[str, Record],
    plots_of: Callable[[str], SamplePlots | None],
    run: Mapping[str, Any],
    findings: Discovery | None = None,
    approval_of: Callable[[Record], Approval | None] = lambda _: None,
) -> Path:
    """Write one self-contained page, with the samples that need review first.

    Parameters
    ----------
    plots_of : loads a sample's plots by its name, or gives None if they were not kept. It is
        called only for the samples that the page has room to show in full.
    run : the content of `run.json`. Its `failed` has the files that were not gated.
    findings : what `discover` found in these samples.
    """
    ordered, shares = [], {}
    for record in records.values():
        ordered.append(record.brief())
        shares[record.name] = [row["percent_of_parent"] for row in record.statistics]
    ordered.sort(key=lambda r: (not r.review.reasons, not r.edits, natural_order(r.name)))
    labels = sample_labels([record.name for record in ordered])
    entries = [
        Entry(f"sample-{at + 1}", labels[at], each, approval_of(each))
        for at, each in enumerate(ordered)
    ]
    _add_details(entries, records, model, plots_of)
    files = [record.input.path for record in ordered if record.input.path]
    percents = [shares[record.name] for record in ordered]
    detailed = [entry for entry in entries if entry.plots]
    sheets = _sheets(detailed) if detailed[1:] else {}
    discovered = None
    if findings is not None:
        from mudflow.report.findings import Findings

        discovered = Findings.of(findings)
    return write_page(
        path,
        "gating.html",
        model=model,
        names=short_names(model.tree),
        entries=entries,
        detailed=detailed,
        unpacked=BUILT_AT_ONCE,
        flagged=[entry for entry in entries if entry.flagged],
        failed=[without_folders(each.reason, files) for each in read_failures(run)],
        spreads=spreads(model, percents),
        doubtful=_doubtful_plots(detailed),
        most_doubtful=MOST_DOUBTFUL,
        most_cells=MOST_CELLS,
        sheets=sheets,
        first_sheet=next((key for key in sheets if key.startswith("assay")), "gate-1"),
        channels=channel_rows(model),
        settings=settings_rows(run.get("settings", {})),
        run=run,
        discovered=discovered,
    )


def _add_details(
    entries: Sequence[Entry],
    records: Mapping[str, Record],
    model: Model,
    plots_of: Callable[[str], SamplePlots | None],
) -> None:
    tree, room = model.tree, MOST_DETAIL_BYTES
    for entry in entries[:MOST_DETAILED]:
        record = records[entry.name]
        plots = plots_of(record.name) or SamplePlots(())
        room -= sum(len(rendered.png) * 4 // 3 + _BYTES_PER_PLOT for rendered in plots.rendered)
        room -= _BYTES_PER_CELL * sum(map(len, record.statistics))
        if room < 0 and entry is not entries[0]:
            return
        entry.record, entry.plots = record, plots
        entry.statistics = Statistics.of(tree, record.statistics, plots, record.info)


def _doubtful_plots(detailed: Sequence[Entry]) -> list[tuple[Entry, RenderedPlot]]:
    """The plots with a gate to look at, the worst first. An approved sample has had its look."""
    found = [
        (max(doubts), entry, rendered)
        for entry in detailed
        for rendered in (entry.plots.rendered if entry.plots and not entry.approved else ())
        if (doubts := [shown.doubt or 0 for shown in rendered.populations if shown.doubtful])
    ]
    return [each[1:] for each in sorted(found, key=lambda each: -each[0])]


def _sheets(detailed: Sequence[Entry]) -> dict[str, str]:
    """The choices for the sheet of one gate: each plot's key on the page, and its name."""
    sheets: dict[str, str] = {}
    for entry in detailed:
        for key, rendered in entry.plots.keyed() if entry.plots else ():
            if rendered.kind == "unusual":
                continue  # each sample has its own axes
            names = ", ".join(path_text(shown.path[-1:]) for shown in rendered.populations)
            gate = f"{rendered.title} \N{RIGHTWARDS ARROW} {names}"
            sheets.setdefault(key, gate if rendered.kind == "gate" else rendered.title)
    return sheets


def settings_rows(settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    def spelt(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if hasattr(value, "coefficients") or (isinstance(value, dict) and "coefficients" in value):
            return "a given matrix"
        if isinstance(value, Mapping):
            return "; ".join(f"{key} = {spelt(each)}" for key, each in value.items()) or "none"
        if isinstance(value, list | tuple):
            return ", ".join(map(spelt, value)) or "none"
        return "default" if value is None else without_folders(str(value))

    return [(name.replace("_", " ").capitalize(), spelt(each)) for name, each in settings.items()]
