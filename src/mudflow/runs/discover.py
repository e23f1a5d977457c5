"""Writing a discovery to a result folder."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from mudflow.core.errors import OutputError
from mudflow.core.tables import write_csv
from mudflow.core.text import counted, listed
from mudflow.discovery.outcome import CLUSTER_COLUMNS, Discovery
from mudflow.export import EXPORTS, Exporter, check_exports
from mudflow.export.scheme import GatingScheme, exclusive_steps
from mudflow.result_store.fingerprints import identify
from mudflow.result_store.folder import claim_folder
from mudflow.result_store.records import Namer, read_records
from mudflow.result_store.writing import (
    describe_model,
    keep_model,
    open_model,
    start_afresh,
    write_figures,
    write_result,
    write_summary,
)
from mudflow.runs.reporting import write_report
from mudflow.study.sources import PathLike

COMMAND = "discover"
_FIGURES = ("embedding", "markers", "findings")


def save_discovery(
    found: Discovery, output: PathLike, export: Sequence[str], report: bool
) -> list[str]:
    folder = Path(output)
    kinds = check_exports(export)
    sources = [each.source for each in found.inputs]
    identities = list(map(identify, sources))
    _, model_hash = open_model(found.model)
    settings = {**found.settings, **found.inputs[0].options}
    made_with = hashlib.sha256(msgspec.json.encode([model_hash, settings, identities])).hexdigest()
    exporter = Exporter(folder, kinds, _scheme(found), made_with)
    exporter.check_inputs(path for each in sources for path in (each.path, each.workspace))
    with claim_folder(folder, COMMAND):
        earlier = read_records(folder)
        namer = Namer(earlier.values(), {identity.sha256 for identity in identities})
        found = replace(found, samples=tuple(map(namer.name, identities)))
        failed = {each.path for each in found.failed if each.path}
        absent = (name for name in earlier if name not in found.samples)
        _refuse_to_drop(folder, [name for name in absent if earlier[name].input.path not in failed])
        start_afresh(folder, COMMAND)
        keep_model(folder, found.model, model_hash)
        for name, identity in zip(found.samples, identities, strict=True):
            result = found.result(name)
            write_result(folder, result, identity, made_with, plots=report)
            if kinds:
                exporter.add(found.result(name, with_findings=True))
        exporter.finish()
        write_csv(folder / "findings.csv", found.rows(found.findings), CLUSTER_COLUMNS)
        write_csv(folder / "clusters.csv", found.rows(found.clusters), CLUSTER_COLUMNS)
        write_figures(folder, _FIGURES, found.pictures if report else {})
        about = {
            "model": describe_model(found.model, model_hash),
            "seed": found.settings["seed"],
            "settings": settings,
            "channels": [channel.title for channel in found.pool.view.channels],
        }
        write_summary(folder, COMMAND, about, found.failed)
        if report:
            write_report(folder, found.model, found)
    stale = [kind for kind in EXPORTS if kind not in kinds and (folder / kind).is_dir()]
    warning = (
        f"An earlier run wrote {listed(stale)} in {folder}: its findings may differ from these."
    )
    return [*exporter.notes, *([warning] if stale else [])]


def _scheme(found: Discovery) -> GatingScheme:
    """Findings may lie on any axis, gated or not."""
    model, findings = found.pool.view.model, exclusive_steps(found.finding_paths().values())
    return GatingScheme(model.method, model.panel.axes, model.sequence.steps + findings)


def _refuse_to_drop(folder: Path, names: Sequence[str]) -> None:
    if names:
        raise OutputError(
            f"{folder} holds {counted(len(names), 'other sample')} ({listed(names, 3)}), whose "
            "cluster numbers would no longer fit, so nothing was changed. Give those samples "
            "too, or a new folder."
        )
