"""Writing a result folder's report from what the folder holds."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from mudflow.core.errors import InputError
from mudflow.core.progress import Progress, silent
from mudflow.model.model import Model
from mudflow.result_store.folder import REPORT_FILE, read_run
from mudflow.result_store.records import read_records
from mudflow.result_store.sign_off import approval_of
from mudflow.result_store.stored import Stored
from mudflow.result_store.writing import read_plots, write_plots

if TYPE_CHECKING:
    from mudflow.discovery.outcome import Discovery
    from mudflow.plots.rendering import SamplePlots


def write_report(
    folder: Path, model: Model, findings: "Discovery | None" = None, progress: Progress = silent
) -> Path:
    """Plots that were not kept are drawn now, if the page has room for them."""
    from mudflow.report.gating import MOST_DETAILED, write_gating_report

    run, records, places = read_run(folder), read_records(folder), count()

    def plots_of(name: str) -> "SamplePlots | None":
        place = next(places)
        if plots := read_plots(folder, name):
            return plots
        progress("Drawing", place, min(len(records), MOST_DETAILED))
        stored = Stored(folder, records[name], run.get("settings", {}).get("channel_map") or {})
        with suppress(InputError):  # the report says that this sample has no plots
            write_plots(folder, stored.result(model, stored.source()))
        return read_plots(folder, name)

    return write_gating_report(
        folder / REPORT_FILE,
        model,
        records,
        plots_of,
        run,
        findings,
        lambda record: approval_of(folder, record),
    )
