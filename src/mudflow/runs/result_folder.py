"""A result folder, opened to review, correct, approve and export its samples."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from mudflow.core.errors import InputError
from mudflow.core.progress import Progress, silent
from mudflow.core.text import counted, listed
from mudflow.core.tree import ROOT, UNGATED, path_text
from mudflow.export import Exporter, outdated_exports
from mudflow.export.scheme import GatingScheme
from mudflow.model.file import load_model
from mudflow.model.model import Model
from mudflow.model.result import Result
from mudflow.result_store import writing
from mudflow.result_store.folder import REPORT_FILE, claim_folder, read_run
from mudflow.result_store.records import (
    Record,
    edited_table_path,
    model_copy_path,
    plots_path,
    read_failures,
    read_records,
    write_record,
)
from mudflow.result_store.stored import Stored
from mudflow.runs.exporting import export_stamps, export_stored
from mudflow.runs.reporting import write_report
from mudflow.signoff import store
from mudflow.signoff.reassign import obstacle, with_edits
from mudflow.study.sources import PathLike, Source, find_sources

_LONGEST_NAME = 200


class Exported(NamedTuple):
    files: list[Path]
    notes: list[str]


def open_results(folder: PathLike) -> ResultFolder:
    """Open a folder that `gate` or `discover` wrote."""
    return ResultFolder(Path(folder))


class ResultFolder:
    """Everything is read from the folder when it is asked for, and each change is saved at once.

    A change renews the tables. It removes the report, until `write_report` is called.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.command: str = read_run(folder)["command"]
        self._model: tuple[str, Model] | None = None
        self._last: tuple[Record, Result] | None = None

    @property
    def records(self) -> Mapping[str, Record]:
        """Each sample's statistics, verdict and input, by its name."""
        return read_records(self.folder)

    @property
    def failures(self) -> dict[str, str]:
        """Why each of the other files has no result."""
        return {each.name: each.reason for each in read_failures(read_run(self.folder))}

    @property
    def finished(self) -> bool:
        """False if the last run was interrupted. The same command then finishes it."""
        return bool(read_run(self.folder).get("finished"))

    @property
    def model(self) -> Model:
        about = read_run(self.folder).get("model", {})
        if self._model is None or self._model[0] != about.get("sha256"):
            if not model_copy_path(self.folder).exists():
                raise InputError(f"{self.folder} holds no model. Give a folder that `gate` wrote.")
            self._model = about["sha256"], load_model(model_copy_path(self.folder))
        return self._model[1]

    def result(self, name: str, *, corrected: bool = True) -> Result:
        """A sample's stored labels, on the events of its input file."""
        record = self._record(name)
        record = record if corrected else record.automatic or record
        last = self._last
        if last is None or last[0] != record:
            stored = Stored(self.folder, record, self._settings().get("channel_map") or {})
            self._last = last = record, stored.result(self.model, stored.source())
        return last[1]

    def edits(self, name: str) -> list[store.Edit]:
        """The sample's corrections, oldest first."""
        return store.read_edits(self.folder, name, self._record(name).input.sha256)

    def correct(
        self,
        name: str,
        events: Any,
        population: str | Sequence[str],
        *,
        remove: bool = False,
        reviewer: str = "",
    ) -> Result:
        """Put events into a population, or with `remove` take them out of it.

        `events` are row numbers from 0, or a flag per event. `ungated` is outside every population.
        """
        with self._changing():
            current, edits = self._up_to_date(name), self.edits(name)
            ungated = population in (UNGATED, (UNGATED,), (), []) and (UNGATED,) not in current.tree
            path = ROOT if ungated and not remove else current.tree.find(population)
            if reason := obstacle(current, path):
                raise InputError(f"{reason}, so it cannot be corrected.")
            rows = _row_numbers(events, current.sample.event_count)
            edit = store.Edit(path, remove, len(rows), _name(reviewer), store.now(), rows)
            corrected = self._with_edits(current, [edit])
            unchanged = np.array_equal(corrected.unassigned, current.unassigned)
            if unchanged and corrected.counts == current.counts:
                where = path_text(path) or UNGATED
                raise InputError(
                    f"Of the {counted(len(rows), 'event')} chosen, none "
                    + (f"is in {where}." if remove else f"is outside {where} and free to join it.")
                )
            self._save(name, [*edits, edit], corrected)
        return self.result(name)

    def undo(self, name: str) -> Result:
        """Take back the sample's last correction."""
        with self._changing():
            if not (edits := self.edits(name)):
                raise InputError(f"{name} has no correction to undo.")
            self._save(name, edits[:-1])
        return self.result(name)

    def approval(self, name: str) -> store.Approval | None:
        return store.read_approval(self.folder, name, self._record(name).labels)

    def approve(self, name: str, reviewer: str) -> None:
        """Sign the sample's labels as they are now."""
        if not _name(reviewer):
            raise InputError("An approval needs the reviewer's name.")
        with self._changing() as run:
            approval = store.Approval(_name(reviewer), store.now(), self._record(name).labels)
            store.write_approval(self.folder, name, approval)
            writing.write_review(self.folder, read_failures(run))

    def withdraw(self, name: str) -> None:
        with self._changing() as run:
            store.write_approval(self.folder, self._record(name).name, None)
            writing.write_review(self.folder, read_failures(run))

    def export(self, kinds: str | Sequence[str], *, progress: Progress = silent) -> Exported:
        """Write or renew exports, as `gate --export` does."""
        with self._changing() as run:
            exporter = Exporter(self.folder, kinds, GatingScheme.of(self.model), run["made_with"])
            channel_map, described = run["settings"]["channel_map"], self._in_workspaces()

            def source_of(record: Record) -> Source:
                source = Stored(self.folder, record, channel_map).source()
                return described.get((record.input.path, record.input.stem), source)

            names = list(self.records)
            files = export_stored(
                exporter, self.model, self.folder, names, source_of, channel_map, progress
            )
        return Exported(files, exporter.notes)

    @property
    def outdated_exports(self) -> list[str]:
        """The kinds of export in the folder that lack a later correction, approval or sample."""
        return outdated_exports(self.folder, lambda: export_stamps(self.folder))

    def write_report(self, *, progress: Progress = silent) -> Path:
        """The report's path. It is written if the folder has none."""
        if (self.folder / REPORT_FILE).exists():
            return self.folder / REPORT_FILE
        with self._changing():
            lacking = [name for name in self.records if not plots_path(self.folder, name).exists()]
            for done, name in enumerate(lacking):
                progress("Drawing", done, len(lacking))
                with suppress(InputError):  # the report says that this sample has no plots
                    writing.write_plots(self.folder, self.result(name))
            return write_report(self.folder, self.model)

    def _record(self, name: str) -> Record:
        records = self.records
        if name not in records:
            raise InputError(f"{self.folder} has no sample {name!r}. It has: {listed(records)}.")
        record = records[name]
        if record.made_with != read_run(self.folder).get("made_with", record.made_with):
            raise self._unfinished()
        return record

    def _settings(self) -> dict[str, Any]:
        return dict(read_run(self.folder).get("settings", {}))

    def _unfinished(self) -> InputError:
        return InputError(f"Gating into {self.folder} was interrupted. Gate again to finish it.")

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Any]]:
        if self.command != "gate":
            raise InputError(
                f"{self.folder} was made by `mudflow {self.command}`, and only running that again "
                "changes it. Corrections, approvals and later exports need a folder from `gate`."
            )
        with claim_folder(self.folder, self.command) as run:
            if not run.get("finished"):
                raise self._unfinished()
            yield run

    def _with_edits(self, result: Result, edits: Sequence[store.Edit]) -> Result:
        settings, assay = self._settings(), None
        if settings.get("assay"):
            from mudflow.assay.assay import Assay

            assay = msgspec.convert(settings["assay"], Assay)
        return with_edits(result, edits, adapt=settings["adapt"], assay=assay)

    def _up_to_date(self, name: str) -> Result:
        """A correction that was saved just before a crash has not reached the record yet."""
        if self._record(name).edits_hash != store.edits_hash(edits := self.edits(name)):
            self._save(name, edits)
        return self.result(name)

    def _save(self, name: str, edits: list[store.Edit], corrected: Result | None = None) -> None:
        record, folder = self._record(name), self.folder
        automatic = record.automatic or record
        if corrected is None:
            corrected = self.result(name, corrected=False)
            corrected = self._with_edits(corrected, edits) if edits else corrected
        writing.drop_summary(folder)
        store.write_edits(folder, name, record.input.sha256, edits)
        # Until its corrected table is replaced, the sample stands as automatic.
        write_record(folder, automatic)
        if edits:
            record = writing.write_edited(folder, automatic, corrected, edits, plots=True)
            self._last = record, corrected.knowing(record.statistics, record.review)
        else:
            writing.write_plots(folder, corrected)
            edited_table_path(folder, name).unlink(missing_ok=True)
        run = read_run(folder)
        writing.write_summary(folder, self.command, run, read_failures(run))

    def _in_workspaces(self) -> dict[tuple[str | None, str], Source]:
        """The samples that came with a workspace, so that exports can extend a copy of it."""
        files: dict[str, dict[str, None]] = {}
        for record in self.records.values():
            if record.workspace and record.input.path and Path(record.input.path).exists():
                files.setdefault(record.workspace, {})[record.input.path] = None
        return {
            (str(source.path), source.name): source
            for workspace, paths in files.items()
            if Path(workspace).exists()
            for source in find_sources([workspace, *paths])[0]
        }

    def __repr__(self) -> str:
        return f"<ResultFolder {str(self.folder)!r}: {counted(len(self.records), 'sample')}>"


def _name(reviewer: str) -> str:
    if len(name := " ".join(reviewer.split())) > _LONGEST_NAME:
        raise InputError(f"A reviewer's name can have {_LONGEST_NAME} characters at most.")
    return name


def _row_numbers(events: Any, count: int) -> list[int]:
    given = np.asarray(events)
    if given.dtype == bool and given.shape == (count,):
        given = np.flatnonzero(given)
    if not given.size:
        raise InputError("No events were chosen, so there is nothing to correct.")
    if given.dtype.kind not in "iu" or given.ndim != 1 or given.min() < 0 or given.max() >= count:
        raise InputError(f"Give row numbers from 0 to {count - 1:,}, or a flag for each event.")
    rows: list[int] = np.unique(given).tolist()
    return rows
