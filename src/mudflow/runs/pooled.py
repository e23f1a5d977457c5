"""Writing the result folder of `discover` or `cluster`, whose samples share one set of clusters."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from mudflow.clustering.pooled import PooledOutcome
from mudflow.core.errors import OutputError
from mudflow.core.parallel import meanwhile
from mudflow.core.text import counted, listed
from mudflow.export import EXPORTS, Exporter
from mudflow.export.scheme import GatingScheme
from mudflow.model.result import Result
from mudflow.result_store.fingerprints import identify
from mudflow.result_store.folder import claim_folder
from mudflow.result_store.records import Identity
from mudflow.result_store.register import read_register
from mudflow.result_store.summary import write_summary
from mudflow.result_store.writing import start_afresh, write_figures, write_result
from mudflow.runs import gate_members
from mudflow.study.sources import PathLike

Found = TypeVar("Found", bound=PooledOutcome)


class PooledFolder(ABC, Generic[Found]):
    """One `save`. A subclass says what is particular to its command."""

    command: str
    figure_names: tuple[str, ...]
    counting_figures: tuple[str, ...] = ()  # they wait for the samples, or would place them twice
    plots_each_sample: bool
    drops_failed_samples: bool  # whether a file that now fails may lose its earlier result

    def __init__(self, found: Found, folder: PathLike) -> None:
        self.found, self.folder = found, Path(folder)

    @abstractmethod
    def recipe(self) -> Sequence[object]:
        """All that the results depend on, but for the input files."""

    @abstractmethod
    def about(self) -> Mapping[str, Any]:
        """For `run.json`."""

    @abstractmethod
    def scheme(self) -> GatingScheme: ...

    @abstractmethod
    def write_own_files(self) -> None:
        """Those that only this command writes, once the samples are there."""

    @abstractmethod
    def write_report(self) -> None: ...

    def for_export(self, result: Result) -> Result:
        return result

    def save(self, export: Sequence[str], report: bool) -> list[str]:
        """Replace an earlier run whole. Returns the exports' notes."""
        folder, sources = self.folder, self.found.sources
        identities = list(map(identify, sources))
        made_with = hashlib.sha256(msgspec.json.encode([*self.recipe(), identities])).hexdigest()
        exporter = Exporter(folder, export, self.scheme(), made_with)
        exporter.check_inputs(path for each in sources for path in (each.path, each.workspace))
        with claim_folder(folder, self.command):
            members = self._members(identities)
            found = self.found = replace(self.found, samples=tuple(m.entry.name for m in members))
            start_afresh(folder, self.command)
            plots = report and self.plots_each_sample
            with meanwhile(lambda: report and found.pictures(but=self.counting_figures)):
                for each in members:
                    result, identity = found.result(each.entry.name), each.entry.input
                    write_result(
                        folder, result, identity, made_with, plots=plots, duplicate=each.duplicate
                    )
                    if exporter.kinds:
                        exporter.add(self.for_export(result))
                exporter.finish(found.failures)
                self.write_own_files()
                write_summary(folder, self.command, self.about(), found.failed)
            pictures = found.pictures() if report else {}
            write_figures(folder, self.figure_names, pictures)
            if report:
                self.write_report()
        stale = [k for k in EXPORTS if k not in exporter.kinds and (folder / k).is_dir()]
        warning = f"An earlier run wrote {listed(stale)} in {folder}: its clusters may differ."
        return [*exporter.notes, *([warning] if stale else [])]

    def _members(self, identities: Sequence[Identity]) -> list[gate_members.Member]:
        """Samples are named as by `gate`. Refuses to drop one that this run was not given."""
        earlier, pairs = (
            read_register(self.folder, {}),
            zip(self.found.sources, identities, strict=True),
        )
        given = [gate_members.Found(source, 0, identity, True) for source, identity in pairs]
        keys = {each.key for each in earlier.entries}
        members = gate_members.recognise(
            earlier.entries, given, earlier.reading, keys, lambda _: False
        )
        failed = {
            each.path for each in self.found.failed if each.path and self.drops_failed_samples
        }
        absent = (each.entry for each in members if each.present and not each.found)
        others = [each.name for each in absent if each.input.path not in failed]
        if others:
            raise OutputError(
                f"{self.folder} holds {counted(len(others), 'other sample')} "
                f"({listed(others, 3)}), whose cluster numbers would no longer fit, so nothing "
                "was changed. Give those samples too, or a new folder."
            )
        return members[: len(given)]
