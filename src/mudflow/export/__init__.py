"""`--export`: results for FlowJo, Excel and AnnData. Importing this loads nothing heavy."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mudflow.core.errors import InputError, OutputError, needs_extra
from mudflow.core.text import listed

if TYPE_CHECKING:
    from mudflow.export.contract import Export
    from mudflow.export.drafts import Draft
    from mudflow.export.scheme import GatingScheme
    from mudflow.model.result import Result

_WRITERS = {
    "flowjo": "flowjo.LabelChannelWorkspace",
    "flowjo-csv": "flowjo.CsvParameterWorkspace",
    "flowjo-polygons": "flowjo_polygons.PolygonWorkspace",
    "gatingml": "gatingml.GatingMLFiles",
    "fcs": "event_files.FcsFiles",
    "csv": "event_files.CsvFiles",
    "h5ad": "h5ad.H5adFiles",
    "xlsx": "xlsx.Workbook",
}
EXPORTS = tuple(_WRITERS)
OUTDATED_FILE = "OUT_OF_DATE.txt"


def check_exports(kinds: str | Iterable[str]) -> tuple[str, ...]:
    """The kinds asked for, each once. Any of the texts may list several, with commas."""
    text = kinds if isinstance(kinds, str) else ",".join(kinds)
    wanted = tuple(dict.fromkeys(text.casefold().replace(",", " ").split()))
    for kind in wanted:
        if kind not in EXPORTS:
            raise InputError(f"There is no export {kind!r}. Choose from: {', '.join(EXPORTS)}.")
    if "h5ad" in wanted and find_spec("anndata") is None:
        raise InputError(needs_extra("--export h5ad", "anndata"))
    return wanted


def _writer(kind: str) -> type[Export]:
    module, name = _WRITERS[kind].split(".")
    writer: type[Export] = getattr(import_module(f"{__name__}.{module}"), name)
    return writer


def draft_exports(
    kinds: Iterable[str], result: Result, scheme: GatingScheme, stage: Path
) -> dict[str, Draft]:
    """For `Exporter.add`, from the kinds that have work to do beforehand."""
    drafts = {}
    for kind in kinds:
        writer = _writer(kind)
        if draft := writer.draft(writer.shaped(result), scheme, stage / kind):
            drafts[kind] = draft
    return drafts


class Exporter:
    """Writes each kind into `folder/<kind>`, from results of one `scheme`, one at a time.

    `add` and `finish` return the paths that they wrote. No result is kept. Samples that an earlier
    run exported stay in the workspaces and tables if its `made_with` was the same. That is any
    text that stands for the model and the options.
    """

    def __init__(
        self, folder: Path, kinds: str | Iterable[str], scheme: GatingScheme, made_with: str
    ) -> None:
        self.kinds = check_exports(kinds)
        self._exports = [_writer(k)(Path(folder) / k, scheme, made_with) for k in self.kinds]
        self._left_out: Mapping[str, str] = {}

    def check_inputs(self, inputs: Iterable[Path | None]) -> None:
        """Refuse inputs that an export could overwrite. `add` does so for its own sample."""
        for path in filter(None, inputs):
            for export in self._exports:
                if path.resolve().is_relative_to(export.folder.resolve()):
                    raise OutputError(
                        f"{path.name} is in {export.folder}, where this export would overwrite "
                        "it. Give another folder for the results."
                    )

    @property
    def names(self) -> set[str]:
        """The samples that any kind holds, or held before this model."""
        return {name for export in self._exports for name in export.held_before}

    def keep_only(self, stamps: Mapping[str, str]) -> None:
        """Drop the samples that were exported with another stamp than they have here."""
        for export in self._exports:
            for name, known in list(export.ledger.samples.items()):
                if stamps.get(name) != known.stamp:
                    export.drop(name)

    def lacking(self, name: str) -> tuple[str, ...]:
        """The kinds that do not have the sample's files."""
        return tuple(export.folder.name for export in self._exports if not export.holds(name))

    def files_of(self, name: str) -> list[Path]:
        """Those of a sample that no kind is `lacking`."""
        return [e.folder / file for e in self._exports for file in e.ledger.samples[name].files]

    def add(
        self, result: Result, stamp: str = "", drafts: Mapping[str, Draft] | None = None
    ) -> list[Path]:
        self.check_inputs([result.source.path, result.source.workspace])
        written = []
        for export in self._exports:
            known = export.ledger.samples.get(result.name)
            if stamp and known and known.stamp == stamp and export.holds(result.name):
                written += [export.folder / file for file in known.files]
            else:
                written += export.add(
                    export.shaped(result), stamp, (drafts or {}).get(export.folder.name)
                )
        return written

    def finish(self, left_out: Mapping[str, str] | None = None) -> list[Path]:
        """Write what covers all samples: workspaces, keys and the workbook.

        `left_out` has the reason for each sample that could not be gated or exported.
        """
        self._left_out = left_out or {}
        return [path for export in self._exports for path in export.finish(self._left_out)]

    @property
    def notes(self) -> list[str]:
        """What to tell the user after `finish`, such as how well the polygons agree."""
        notes = [note for export in self._exports for note in export.notes]
        if self._exports and self._left_out:
            notes.append(f"The exports lack {listed(self._left_out)}. Their left_out.txt says why.")
        return notes

    @property
    def agreement(self) -> dict[str, float]:
        """After `finish`: each population's F1 as gates, over the events of all samples."""
        return {name: f1 for export in self._exports for name, f1 in export.agreement.items()}


def exports_in(folder: Path) -> list[str]:
    return [kind for kind in EXPORTS if (folder / kind).is_dir()]


def mark_outdated(folder: Path, outdated: Collection[str]) -> None:
    """Say so in the export's own folder, for whoever opens that and sees no message."""
    for kind in exports_in(folder):
        mark = folder / kind / OUTDATED_FILE
        with suppress(OSError):
            if kind not in outdated:
                mark.unlink(missing_ok=True)
            elif not mark.exists():
                mark.write_text(
                    "Samples, corrections or approvals have changed since this export was made.\n"
                    f"To renew it: mudflow export FOLDER {kind}\n"
                )


def outdated_exports(folder: Path, stamps: Callable[[], Mapping[str, str]]) -> list[str]:
    """The kinds in a result folder that do not hold exactly its samples, with these stamps."""
    from mudflow.export.ledger import Ledger

    present = exports_in(folder)
    wanted = stamps() if present else {}
    return [
        kind
        for kind in present
        if wanted != {name: s.stamp for name, s in Ledger.read(folder / kind).samples.items()}
    ]
