"""Writing gated samples to a result folder."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mudflow.core.errors import InputError
from mudflow.core.files import atomic_path, file_hash, remove_file
from mudflow.core.parallel import meanwhile
from mudflow.core.verdict import Reason
from mudflow.core.version import __version__
from mudflow.model.file import load_model, model_bytes
from mudflow.model.model import Model
from mudflow.model.result import Result
from mudflow.result_store.event_table import write_event_table
from mudflow.result_store.folder import RESULT_FORMAT, write_run
from mudflow.result_store.records import (
    Identity,
    Record,
    edited_table_path,
    event_table_path,
    model_copy_path,
    plots_path,
    read_records,
    with_duplicate,
    write_record,
)
from mudflow.result_store.register import Entry
from mudflow.result_store.sample_files import forget
from mudflow.result_store.summary import AUTOMATIC_COUNT, drop_summary
from mudflow.signoff.history import Edit, edits_hash
from mudflow.study.sources import PathLike

if TYPE_CHECKING:
    from mudflow.plots.chart_png import Picture
    from mudflow.plots.rendering import SamplePlots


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
    entry: Entry | None = None,
    duplicate: Reason | None = None,
) -> Record:
    """Write a sample's event table, then the record that vouches for it."""
    forget(folder, result.name)
    table = event_table_path(folder, result.name)
    key = entry.key if entry else identity.events or identity.sha256
    with meanwhile(lambda: write_event_table(table, result)):
        described = _following_the_labels(result, key, duplicate)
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
        workspace=entry.workspace if entry else result.source.real_workspace,
        recipe=entry.recipe(made_with) if entry else "",
        table_bytes=table.stat().st_size,
        format=RESULT_FORMAT,
        key=key,
        version=__version__,
        channel_map=entry.reading.channel_map if entry else None,
        panel=entry.reading.panel if entry else None,
        **described,
    )
    return write_record(folder, record)


def write_edited(
    folder: Path, automatic: Record, result: Result, edits: Sequence[Edit], *, plots: bool
) -> Record:
    """Write corrected labels beside the automatic ones. The record and the plots follow them."""
    changed = _following_the_labels(result, automatic.key, automatic.duplicate)
    changed["statistics"] = [
        {**row, AUTOMATIC_COUNT: before["count"]}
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
    return write_record(folder, record)


def _following_the_labels(result: Result, key: str, duplicate: Reason | None) -> dict[str, Any]:
    masks = result.packed
    labels = hashlib.sha256(key.partition("-")[0].encode())
    for path in sorted(masks):
        labels.update(ascii(path).encode())
        labels.update(masks.bits[path].data)
    return {
        "notes": result.notes,
        "statistics": result.statistics_rows,
        "review": with_duplicate(result.review, duplicate),
        "assay": result.assay,
        "percent_cut": result.percent_cut,
        "placements": tuple(result.placements.items()),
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
            remove_file(path)
            continue
        with atomic_path(path) as partial:
            partial.write_bytes(pictures[name].png)


def start_afresh(folder: Path, command: str) -> None:
    """Forget every sample, lest an interrupted run leave two runs' cluster numbers side by side."""
    write_run(folder, command, {})
    drop_summary(folder)
    for name in read_records(folder):
        forget(folder, name)
