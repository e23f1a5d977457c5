"""Gating many samples into a result folder."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from mudflow.core.errors import InputError, OutputError
from mudflow.core.parallel import map_threads, tiles
from mudflow.core.progress import Progress, silent
from mudflow.core.text import counted, listed
from mudflow.core.tree import PopulationTree
from mudflow.export import Exporter, check_exports
from mudflow.formats.matrix_choice import read_compensation
from mudflow.formats.read import natural_order
from mudflow.model import Model
from mudflow.model_file import load_model, model_bytes
from mudflow.output.event_table import write_event_table
from mudflow.output.folder import check_folder, claim_folder, file_hash, write_run
from mudflow.output.records import (
    Identity,
    Namer,
    Record,
    event_table_path,
    forget,
    read_records,
    write_record,
)
from mudflow.output.tables import Row, write_csv
from mudflow.results import STATISTICS_COLUMNS, Result
from mudflow.review.table import REVIEW_COLUMNS, REVIEW_FILE, failed_row, review_row
from mudflow.sources import PathLike, Source, find_sources, read_sheet, with_sheet_row

_COMMAND = "gate"


@dataclass
class GatingRun:
    """`records` are the samples gated in this run. `failures` has a message for each other file."""

    folder: Path
    tree: PopulationTree
    records: list[Record] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    exported: list[Path] = field(default_factory=list)


def gate_files(
    model: Model | PathLike,
    inputs: Any,
    output: PathLike,
    *,
    samples: PathLike | None = None,
    group: str | None = None,
    channel_map: Mapping[str, str] | None = None,
    compensation: Any = None,
    min_confidence: float = 0.0,
    adapt: bool = True,
    export: Sequence[str] = (),
    progress: Progress = silent,
) -> GatingRun:
    """Gate files, folders or a workspace's samples, and write a result folder.

    A file that cannot be gated does not stop the others. Samples that an earlier run put in the
    folder stay there. `samples` is a sample sheet, and the other options are `Model.gate`'s.
    """
    folder = Path(output)
    check_folder(folder, _COMMAND)
    kinds = check_exports(export)
    model, model_hash = open_model(model)
    sheet = read_sheet(samples)
    sources, notes = find_sources(inputs, group=group, ignore=(samples, compensation))
    options: dict[str, Any] = {
        "channel_map": dict(channel_map or {}),
        "compensation": read_compensation(compensation),
        "min_confidence": min_confidence,
        "adapt": adapt,
    }
    made_with = hashlib.sha256(msgspec.json.encode([model_hash, options])).hexdigest()
    hashes = map_threads(content_hash, sources)
    run = GatingRun(folder, model.tree, notes=notes)

    exporter = Exporter(folder, kinds, model, made_with)
    exporter.check_inputs(path for source in sources for path in (source.path, source.workspace))

    with claim_folder(folder, _COMMAND):
        records = read_records(folder)
        _refuse_to_mix(folder, records, made_with, sources, hashes)
        namer = Namer(records.values(), set(hashes))
        failed: list[Row] = []
        for done, (source, digest) in enumerate(zip(sources, hashes, strict=True)):
            progress("Gating", done, len(sources))
            try:
                for part, _ in source.split():
                    identity = Identity(part.name, _resolved(part), digest)
                    part = with_sheet_row(part, sheet, run.notes)
                    result = model.gate(replace(part, name=namer.name(identity)), **options)
                    run.records.append(write_result(folder, result, identity, made_with))
                    run.notes += result.notes
                    run.exported += exporter.add(result)
            except InputError as error:
                run.failures.append(str(error))
                with suppress(InputError):  # the sheet may be why the file failed
                    source = with_sheet_row(source, sheet, [])
                failed.append(failed_row(source.name, str(error), source.info))
        progress("Gating", len(sources), len(sources))
        if not run.records:
            raise InputError("\n".join(dict.fromkeys(run.failures[:5])))

        records |= {record.name: record for record in run.records}
        for name in [name for name, record in records.items() if record.made_with != made_with]:
            forget(folder, records.pop(name).name)
        about: dict[str, Any] = {"model": describe_model(model, model_hash), "settings": options}
        about |= {"failed": run.failures}
        write_summary(folder, _COMMAND, list(records.values()), about, failed)
        run.exported += exporter.finish()
        run.notes += exporter.notes
    return run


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


def write_result(folder: Path, result: Result, identity: Identity, made_with: str) -> Record:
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
    )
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
    seed = about["model"]["seed"]
    write_run(folder, command, {"seed": seed, **about, "samples": [r.summary() for r in ordered]})


def _resolved(source: Source) -> str | None:
    return str(source.path.resolve()) if source.path else None


def _refuse_to_mix(
    folder: Path,
    records: Mapping[str, Record],
    made_with: str,
    sources: Sequence[Source],
    hashes: Sequence[str],
) -> None:
    again = {*hashes, *map(_resolved, sources)} - {None}
    stranded = [
        name
        for name, record in records.items()
        if record.made_with != made_with and not again & {record.input.sha256, record.input.path}
    ]
    if stranded:
        raise OutputError(
            f"{folder} holds {counted(len(stranded), 'sample')} gated with another model or other "
            f"settings ({listed(stranded, 3)}), so nothing was changed. Gate those again too, or "
            "give a new folder."
        )
