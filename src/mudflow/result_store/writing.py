"""Writing gated samples, and the tables and report that cover them all, to a result folder."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mudflow.assay.outcome import ASSAY_COLUMNS
from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path, file_hash
from mudflow.core.parallel import meanwhile
from mudflow.core.tables import Row, stream_csv, write_csv
from mudflow.model.file import load_model, model_bytes
from mudflow.model.model import Model
from mudflow.model.result import STATISTICS_COLUMNS, Result
from mudflow.result_store.event_table import write_event_table
from mudflow.result_store.folder import REPORT_FILE, write_run
from mudflow.result_store.records import (
    Identity,
    Record,
    edited_table_path,
    event_table_path,
    forget,
    model_copy_path,
    plots_path,
    read_records,
    write_record,
)
from mudflow.result_store.review_table import REVIEW_COLUMNS, REVIEW_FILE, failed_row, review_row
from mudflow.signoff.store import Edit, edits_hash, read_approval
from mudflow.study.failures import Failure
from mudflow.study.sources import PathLike

if TYPE_CHECKING:
    from mudflow.plots.drawing import Picture
    from mudflow.plots.rendering import SamplePlots

_STATISTICS_FILE, _ASSAY_FILE = "statistics.csv", "assay.csv"


def open_model(model: Model | PathLike) -> tuple[Model, str]:
    """The model, and the hash of its file."""
    if isinstance(model, Model):
        return model, hashlib.sha256(model_bytes(model)).hexdigest()
    return load_model(model), file_hash(Path(model))


def describe_model(model: Model, model_hash: str) -> dict[str, Any]:
    return {"sha256": model_hash, "method": model.method, **msgspec.structs.asdict(model.settings)}


def keep_model(folder: Path, model: Model | PathLike, model_hash: str) -> None:
    """With a copy of its model, a folder can be corrected and exported later."""
    copy = model_copy_path(folder)
    with suppress(InputError):
        if file_hash(copy) == model_hash:
            return
    content = model_bytes(model) if isinstance(model, Model) else Path(model).read_bytes()
    with atomic_path(copy) as partial:
        partial.write_bytes(content)


def write_result(
    folder: Path,
    result: Result,
    identity: Identity,
    made_with: str,
    *,
    plots: bool,
    recipe: str = "",
) -> Record:
    """Write a sample's event table, then the record that vouches for it."""
    forget(folder, result.name)
    table = event_table_path(folder, result.name)
    with meanwhile(lambda: write_event_table(table, result)):
        described = _following_the_labels(result, identity)
        if plots:
            write_plots(folder, result)
    record = Record(
        name=result.name,
        input=identity,
        made_with=made_with,
        events=result.sample.event_count,
        compensation=result.prepared.compensation.source,
        matrix=result.spillover,
        corrections=result.corrections,
        info=dict(result.source.info),
        workspace=result.source.real_workspace,
        recipe=recipe,
        table_bytes=table.stat().st_size,
        **described,
    )
    write_record(folder, record)
    return record


def write_edited(
    folder: Path, automatic: Record, result: Result, edits: Sequence[Edit], *, plots: bool
) -> Record:
    """Write corrected labels beside the automatic ones. The record and the plots follow them."""
    changed = _following_the_labels(result, automatic.input)
    changed["statistics"] = [
        {**row, "automatic_count": before["count"]}
        for row, before in zip(result.statistics_rows, automatic.statistics, strict=True)
    ]
    record = msgspec.structs.replace(
        automatic,
        **changed,
        automatic=automatic,
        edits=tuple(edit.note() for edit in edits),
        edits_hash=edits_hash(edits),
    )
    if plots:
        write_plots(folder, result)
    write_event_table(edited_table_path(folder, result.name), result)
    write_record(folder, record)
    return record


def _following_the_labels(result: Result, identity: Identity) -> dict[str, Any]:
    masks = result.packed
    labels = hashlib.sha256(identity.sha256.encode())
    for path in sorted(masks):
        labels.update(ascii(path).encode())
        labels.update(masks.bits[path].data)
    return {
        "notes": result.notes,
        "statistics": result.statistics_rows,
        "review": result.review,
        "assay": result.assay,
        "labels": labels.hexdigest(),
    }


def write_plots(folder: Path, result: Result) -> None:
    from mudflow.plots.rendering import sample_plots

    with atomic_path(plots_path(folder, result.name)) as partial:
        partial.write_bytes(msgspec.msgpack.encode(sample_plots(result)))


def read_plots(folder: Path, name: str) -> "SamplePlots | None":
    """None if they were not kept."""
    from mudflow.plots.rendering import SamplePlots

    try:
        return msgspec.msgpack.decode(plots_path(folder, name).read_bytes(), type=SamplePlots)
    except (OSError, msgspec.DecodeError):
        return None


def write_figures(folder: Path, names: Iterable[str], pictures: "Mapping[str, Picture]") -> None:
    """An earlier run's figure is removed if there is no picture of its name."""
    for name in names:
        path = folder / "figures" / f"{name}.png"
        if name not in pictures:
            path.unlink(missing_ok=True)
            continue
        with atomic_path(path) as partial:
            partial.write_bytes(pictures[name].png)


def start_afresh(folder: Path, command: str) -> None:
    """Forget every sample, lest an interrupted run leave two runs' cluster numbers side by side."""
    write_run(folder, command, {})
    drop_summary(folder)
    for name in read_records(folder):
        forget(folder, name)


def drop_summary(folder: Path) -> None:
    """For when a sample's result is about to change, and these would no longer be true."""
    for name in (REPORT_FILE, _STATISTICS_FILE, REVIEW_FILE, _ASSAY_FILE):
        (folder / name).unlink(missing_ok=True)


def write_summary(
    folder: Path, command: str, about: Mapping[str, Any], failures: Sequence[Failure] = ()
) -> None:
    """The tables and `run.json`, for every sample in the folder, with one in memory at a time."""
    records = read_records(folder).values()

    def table(
        name: str, columns: Sequence[str], rows_of: Callable[[Record], Iterable[Row]]
    ) -> None:
        stream_csv(folder / name, lambda: (row for r in records for row in rows_of(r)), columns)

    table(_STATISTICS_FILE, STATISTICS_COLUMNS, lambda record: record.statistics)
    if about.get("settings", {}).get("assay"):
        table(_ASSAY_FILE, ASSAY_COLUMNS, lambda r: r.assay.rows(r.name, r.info) if r.assay else ())
    write_review(folder, failures)
    seed = about["seed"] if "seed" in about else about["model"]["seed"]
    details = {"seed": seed, "finished": True, **about, "failed": failures}
    write_run(folder, command, details, (record.summary() for record in records))


def write_review(folder: Path, failures: Sequence[Failure]) -> None:
    # An earlier report would no longer match.
    (folder / REPORT_FILE).unlink(missing_ok=True)
    rows = [
        review_row(r.name, r.review, r.info, len(r.edits), read_approval(folder, r.name, r.labels))
        for r in read_records(folder).values()
    ]
    rows += [failed_row(each.name, each.reason, each.info) for each in failures]
    write_csv(folder / REVIEW_FILE, rows, REVIEW_COLUMNS)
