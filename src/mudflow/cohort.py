"""Gating many samples into a result folder."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from mudflow.assay import load_assay
from mudflow.core.errors import InputError, OutputError
from mudflow.core.parallel import map_threads
from mudflow.core.progress import Progress, silent
from mudflow.core.text import counted, listed
from mudflow.core.tree import PopulationTree
from mudflow.export import Exporter, check_exports
from mudflow.formats.matrix_choice import read_compensation
from mudflow.model import Model
from mudflow.output.folder import check_folder, claim_folder
from mudflow.output.records import (
    Identity,
    Namer,
    Record,
    forget,
    read_records,
)
from mudflow.output.tables import Row
from mudflow.output.writing import (
    content_hash,
    describe_model,
    open_model,
    write_report,
    write_result,
    write_summary,
)
from mudflow.review.table import failed_row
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
    assay: Any = None,
    export: Sequence[str] = (),
    report: bool = True,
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
    if assay is not None:
        options["assay"] = load_assay(assay)
        options["assay"].check(model)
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
                    record = write_result(folder, result, identity, made_with, plots=report)
                    run.records.append(record)
                    run.notes += result.notes
                    run.exported += exporter.add(result)
            except InputError as error:
                # Folder names can identify a patient, and this goes into the report.
                message = str(error).replace(str(source.path or source.name), source.file_name)
                run.failures.append(message)
                with suppress(InputError):  # the sheet may be why the file failed
                    source = with_sheet_row(source, sheet, [])
                failed.append(failed_row(source.name, message, source.info))
        progress("Gating", len(sources), len(sources))
        if not run.records:
            raise InputError("\n".join(dict.fromkeys(run.failures[:5])))

        records |= {record.name: record for record in run.records}
        for name in [name for name, record in records.items() if record.made_with != made_with]:
            forget(folder, records.pop(name).name)
        about: dict[str, Any] = {"model": describe_model(model, model_hash), "settings": options}
        about |= {"failed": run.failures}
        write_summary(folder, _COMMAND, list(records.values()), about, failed)
        if report:
            write_report(folder, model, list(records.values()))
        run.exported += exporter.finish()
        run.notes += exporter.notes
    return run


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
