"""Writing a clustering to a result folder."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from mudflow.clustering.outcome import CLUSTER_COLUMNS, Clustering
from mudflow.core.errors import OutputError
from mudflow.core.tables import write_csv
from mudflow.core.text import counted, listed
from mudflow.export import EXPORTS, Exporter, check_exports
from mudflow.export.scheme import GatingScheme, exclusive_steps
from mudflow.result_store.fingerprints import identify
from mudflow.result_store.folder import REPORT_FILE, claim_folder
from mudflow.result_store.records import Namer, Record, read_records
from mudflow.result_store.writing import start_afresh, write_figures, write_result, write_summary
from mudflow.study.sources import PathLike

COMMAND = "cluster"
_FIGURES = ("map", "markers", "clusters")


def save_clustering(
    found: Clustering, output: PathLike, export: Sequence[str], report: bool
) -> list[str]:
    folder, kinds, reader = Path(output), check_exports(export), found.reader
    sources = [each.source for each in found.members]
    identities = list(map(identify, sources))
    made_with = hashlib.sha256(msgspec.json.encode([found.settings, reader.axes, identities]))
    made_with.update(found.partition.numbers.tobytes())
    exporter = Exporter(folder, kinds, _scheme(found), made_with.hexdigest())
    exporter.check_inputs(path for each in sources for path in (each.path, each.workspace))
    with claim_folder(folder, COMMAND):
        earlier = read_records(folder)
        namer = Namer(earlier.values(), {identity.sha256 for identity in identities})
        names = [namer.name(identity) for identity in identities]
        if others := sorted(earlier.keys() - set(names)):
            raise OutputError(
                f"{folder} holds the clusters of {counted(len(others), 'sample')} that this run "
                f"lacks ({listed(others, 3)}), so nothing was changed. Give a new folder."
            )
        members = (each._replace(name=n) for each, n in zip(found.members, names, strict=True))
        found = replace(found, members=tuple(members))
        start_afresh(folder, COMMAND)
        records = []
        for place, identity in enumerate(identities):
            result = found.result(place)
            record = write_result(folder, result, identity, made_with.hexdigest(), plots=False)
            records.append(msgspec.structs.replace(record, statistics=[]))
            exporter.add(result)
        exporter.finish()
        write_csv(folder / "clusters.csv", found.rows(), CLUSTER_COLUMNS)
        about: dict[str, Any] = {
            "seed": found.settings["seed"],
            "settings": found.settings,
            "channels": [
                {"channel": channel.title, "compensated": axis.compensated, "scale": axis.scale}
                for channel, axis in zip(reader.channels, reader.axes, strict=True)
            ],
            "notes": found.notes,
        }
        write_summary(folder, COMMAND, about, found.failures)
        write_figures(folder, _FIGURES, {})
        if report:
            _write_report(folder, found, records)
    notes = [*(note for record in records for note in record.notes), *exporter.notes]
    if stale := [kind for kind in EXPORTS if kind not in kinds and (folder / kind).is_dir()]:
        notes.append(f"An earlier run wrote {listed(stale)} in {folder}: its clusters may differ.")
    return notes


def _write_report(folder: Path, found: Clustering, records: Sequence[Record]) -> None:
    from mudflow.plots.drawing import Picture
    from mudflow.report.clustering import write_clustering_report

    pictures = {name: Picture.of(figure) for name, figure in found.figures().items()}
    write_figures(folder, _FIGURES, pictures)
    write_clustering_report(folder / REPORT_FILE, found, records, pictures)


def _scheme(found: Clustering) -> GatingScheme:
    steps = exclusive_steps(found.tree.paths)
    return GatingScheme(found.settings["method"], found.reader.panel.gated_axes, steps)
