"""Writing a discovery to a result folder, and opening a result folder's samples again."""

import hashlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from mudflow.core.arrays import Array
from mudflow.core.errors import InputError, OutputError
from mudflow.core.files import atomic_path
from mudflow.core.text import counted, listed
from mudflow.discovery.outcome import CLUSTER_COLUMNS, Discovery
from mudflow.discovery.reading import Input
from mudflow.export import EXPORTS, Exporter, check_exports
from mudflow.formats.read import natural_order
from mudflow.model import Model
from mudflow.output.folder import claim_folder, file_hash, read_run
from mudflow.output.records import Identity, Namer, Record, event_table_path, forget, read_records
from mudflow.output.tables import write_csv
from mudflow.output.writing import (
    content_hash,
    describe_model,
    open_model,
    write_report,
    write_result,
    write_summary,
)
from mudflow.predict.steps import Learned
from mudflow.sources import PathLike, Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COMMAND = "discover"
_FIGURES = ("embedding", "markers", "findings")


def save_discovery(
    found: Discovery, output: PathLike, export: Sequence[str], report: bool
) -> list[str]:
    folder = Path(output)
    kinds = check_exports(export)
    sources = [each.source for each in found.inputs]
    identities = [
        Identity(each.name, str(each.path.resolve()) if each.path else None, content_hash(each))
        for each in sources
    ]
    _, model_hash = open_model(found.model)
    settings = {**found.settings, **found.inputs[0].options}
    made_with = hashlib.sha256(msgspec.json.encode([model_hash, settings, identities])).hexdigest()
    exporter = Exporter(folder, kinds, _for_export(found), made_with)
    exporter.check_inputs(path for each in sources for path in (each.path, each.workspace))
    with claim_folder(folder, COMMAND):
        earlier = read_records(folder)
        namer = Namer(earlier.values(), {identity.sha256 for identity in identities})
        found = replace(found, samples=tuple(map(namer.name, identities)))
        _refuse_to_drop(folder, [name for name in earlier if name not in found.samples])
        # An interrupted run must not leave cluster numbers of two runs side by side.
        for name in earlier:
            forget(folder, name)
        records = []
        for name, identity in zip(found.samples, identities, strict=True):
            result = found.result(name)
            records.append(write_result(folder, result, identity, made_with, plots=report))
            if kinds:
                exporter.add(found.result(name, with_findings=True))
        exporter.finish()
        write_csv(folder / "findings.csv", found.rows(found.findings), CLUSTER_COLUMNS)
        write_csv(folder / "clusters.csv", found.rows(found.clusters), CLUSTER_COLUMNS)
        _write_figures(found.figures() if report else {}, folder / "figures")
        about = {
            "model": describe_model(found.model, model_hash),
            "seed": found.settings["seed"],
            "settings": settings,
            "channels": [channel.title for channel in found.pool.view.channels],
        }
        write_summary(folder, COMMAND, records, about)
        if report:
            write_report(folder, found.model, records, found)
    stale = [kind for kind in EXPORTS if kind not in kinds and (folder / kind).is_dir()]
    warning = (
        f"An earlier run wrote {listed(stale)} in {folder}: its findings may differ from these."
    )
    return [*exporter.notes, *([warning] if stale else [])]


def _for_export(found: Discovery) -> Model:
    """The model as exports need to see it: findings exclude each other, and use every axis."""
    model, paths = found.pool.view.model, found.finding_paths().values()
    steps = [
        Learned(parent, tuple(path for path in paths if path[:-1] == parent), ())
        for parent in dict.fromkeys(path[:-1] for path in paths)
    ]
    return replace(
        model,
        panel=msgspec.structs.replace(model.panel, gated_count=len(model.panel.axes)),
        sequence=replace(model.sequence, steps=(*model.sequence.steps, *steps)),
    )


def _refuse_to_drop(folder: Path, names: Sequence[str]) -> None:
    if names:
        raise OutputError(
            f"{folder} holds {counted(len(names), 'other sample')} ({listed(names, 3)}), whose "
            "cluster numbers would no longer fit, so nothing was changed. Give those samples "
            "too, or a new folder."
        )


def _write_figures(figures: "Mapping[str, Figure]", folder: Path) -> None:
    for name in _FIGURES:
        if name not in figures:
            (folder / f"{name}.png").unlink(missing_ok=True)
            continue
        with atomic_path(folder / f"{name}.png") as partial, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figures[name].savefig(partial, format="png", dpi=150)


@dataclass(frozen=True)
class Stored:
    """One sample of a result folder."""

    folder: Path
    record: Record
    channel_map: dict[str, str]

    def column(self, names: Iterable[str]) -> Array:
        """The first of these columns that its event table has."""
        path, wanted = event_table_path(self.folder, self.record.name), list(names)
        try:
            present = pq.read_schema(path).names
            name = next((name for name in wanted if name in present), None)
            if name is None:
                raise InputError(f"{path} has no column {wanted[0]!r}. It has: {listed(present)}.")
            values: Array = pq.read_table(path, columns=[name])[0].to_numpy()
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"Cannot read {path} ({error}). Make the result again.") from error
        if len(values) != self.record.events:
            raise InputError(f"{path} no longer has a row for each event. Make the result again.")
        return values

    def reopen(self) -> Input:
        """Its input file, to be compensated as it was then."""
        known = self.record.input
        if known.path is None:
            raise InputError(f"{self.record.name} in {self.folder} did not come from a file.")
        path = Path(known.path)
        if not path.is_file() or file_hash(path) != known.sha256:
            raise InputError(
                f"{self.folder} was made from {path}, which "
                f"{'has changed since' if path.is_file() else 'is no longer there'}. "
                "Put that file back, or make the result again."
            )
        source = Source.of(path)
        parts = [part for part, _ in source.split()]
        source = next(p for p in parts if p.name == known.stem) if parts[1:] else source
        options = {"channel_map": self.channel_map, "compensation": self.record.matrix or "none"}
        return Input(source, options)


def stored_samples(folder: PathLike) -> list[Stored]:
    folder = Path(folder)
    run, records = read_run(folder), read_records(folder)
    if not records or len(records) != len(run.get("samples", ())):
        raise InputError(f"{folder} holds no finished results with events. Make the result again.")
    channel_map = run.get("settings", {}).get("channel_map") or {}
    return [
        Stored(folder, records[name], channel_map) for name in sorted(records, key=natural_order)
    ]
