"""Writing gated samples, and the tables and report that cover them all, to a result folder."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mudflow.assay.outcome import ASSAY_COLUMNS
from mudflow.core.files import atomic_path
from mudflow.core.parallel import tiles
from mudflow.formats.read import natural_order
from mudflow.model import Model
from mudflow.model_file import load_model, model_bytes
from mudflow.output.event_table import write_event_table
from mudflow.output.folder import REPORT_FILE, file_hash, read_run, write_run
from mudflow.output.records import (
    Identity,
    Record,
    event_table_path,
    forget,
    plots_path,
    write_record,
)
from mudflow.output.tables import Row, write_csv
from mudflow.results import STATISTICS_COLUMNS, Result
from mudflow.review.table import REVIEW_COLUMNS, REVIEW_FILE, review_row
from mudflow.sources import PathLike, Source

if TYPE_CHECKING:
    from mudflow.discovery.outcome import Discovery


def open_model(model: Model | PathLike) -> tuple[Model, str]:
    """The model, and the hash of its file."""
    if isinstance(model, Model):
        return model, hashlib.sha256(model_bytes(model)).hexdigest()
    return load_model(model), file_hash(Path(model))


def describe_model(model: Model, model_hash: str) -> dict[str, Any]:
    return {"sha256": model_hash, "method": model.method, **msgspec.structs.asdict(model.settings)}


def content_hash(source: Source) -> str:
    if source.path:
        return file_hash(source.path)
    sample, digest = source.read(), hashlib.sha256()
    for tile in tiles(sample.event_count):
        digest.update(sample.read_rows(tile.start, tile.stop).tobytes())
    return digest.hexdigest()


def write_result(
    folder: Path, result: Result, identity: Identity, made_with: str, *, plots: bool
) -> Record:
    """Write a sample's event table, then the record that vouches for it."""
    source, matrix = result.prepared.compensation.source, result.spillover
    record = Record(
        result.name,
        identity,
        made_with,
        result.sample.event_count,
        source,
        matrix,
        result.corrections,
        result.notes,
        result.statistics_rows,
        result.review,
        dict(result.source.info),
        result.assay,
    )
    forget(folder, result.name)
    if plots:
        _write_plots(plots_path(folder, result.name), result)
    write_event_table(event_table_path(folder, result.name), result.columns(), record.events)
    write_record(folder, record)
    return record


def write_summary(
    folder: Path,
    command: str,
    records: Sequence[Record],
    about: Mapping[str, Any],
    failed: Sequence[Row] = (),
) -> None:
    """`statistics.csv`, `review.csv` and `run.json`, for every sample in the folder."""
    ordered = sorted(records, key=lambda record: natural_order(record.name))
    rows = (row for record in ordered for row in record.statistics)
    write_csv(folder / "statistics.csv", rows, STATISTICS_COLUMNS)
    verdicts = (review_row(record.name, record.review, record.info) for record in ordered)
    write_csv(folder / REVIEW_FILE, [*verdicts, *failed], REVIEW_COLUMNS)
    assayed = (r.assay.rows(r.name, r.info) for r in ordered if r.assay)
    if measures := [row for rows in assayed for row in rows]:
        write_csv(folder / "assay.csv", measures, ASSAY_COLUMNS)
    else:
        (folder / "assay.csv").unlink(missing_ok=True)
    # An earlier run's report would no longer match these tables.
    (folder / REPORT_FILE).unlink(missing_ok=True)
    seed = about["model"]["seed"]
    write_run(folder, command, {"seed": seed, **about, "samples": [r.summary() for r in ordered]})


def write_report(
    folder: Path, model: Model, records: Sequence[Record], findings: "Discovery | None" = None
) -> None:
    from mudflow.report.gating import write_gating_report
    from mudflow.report.panels import SamplePlots

    def plots_of(name: str) -> SamplePlots | None:
        try:
            return msgspec.msgpack.decode(plots_path(folder, name).read_bytes(), type=SamplePlots)
        except (OSError, msgspec.DecodeError):
            return None

    write_gating_report(folder / REPORT_FILE, model, records, plots_of, read_run(folder), findings)


def _write_plots(path: Path, result: Result) -> None:
    from mudflow.report.panels import sample_plots

    with atomic_path(path) as partial:
        partial.write_bytes(msgspec.msgpack.encode(sample_plots(result)))
