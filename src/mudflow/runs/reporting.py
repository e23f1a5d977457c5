"""Writing a result folder's report from what the folder holds."""

from pathlib import Path
from typing import TYPE_CHECKING

from mudflow.model.model import Model
from mudflow.result_store.folder import REPORT_FILE, read_run
from mudflow.result_store.records import read_records
from mudflow.result_store.sign_off import approval_of
from mudflow.result_store.writing import read_plots

if TYPE_CHECKING:
    from mudflow.discovery.outcome import Discovery


def write_report(folder: Path, model: Model, findings: "Discovery | None" = None) -> Path:
    from mudflow.report.gating import write_gating_report

    return write_gating_report(
        folder / REPORT_FILE,
        model,
        read_records(folder),
        lambda name: read_plots(folder, name),
        read_run(folder),
        findings,
        lambda record: approval_of(folder, record),
    )
