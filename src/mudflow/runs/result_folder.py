"""A result folder, opened to review, correct, approve and export its samples."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mudflow.core.errors import InputError
from mudflow.core.files import check_free, remove_file
from mudflow.core.progress import Progress, silent
from mudflow.core.text import counted, listed
from mudflow.core.tree import ROOT, UNGATED, PopulationPath, path_text
from mudflow.export import Exporter, mark_outdated, outdated_exports
from mudflow.export.scheme import GatingScheme
from mudflow.gates.gating import Gate
from mudflow.model.file import load_model
from mudflow.model.gates import PopulationName
from mudflow.model.model import Model
from mudflow.model.result import Result
from mudflow.result_store import summary, writing
from mudflow.result_store.folder import REPORT_FILE, read_run
from mudflow.result_store.records import (
    Record,
    edited_table_path,
    event_table_path,
    model_copy_path,
    plots_path,
    read_failures,
    read_records,
    write_record,
)
from mudflow.result_store.register import read_register
from mudflow.result_store.review_table import REVIEW_FILE
from mudflow.result_store.sample_files import files_of
from mudflow.result_store.sign_off import approval_of, history_of, write_sign_off
from mudflow.result_store.stored import Stored
from mudflow.result_store.upkeep import COMMAND, changing
from mudflow.runs.exporting import export_stamps, export_stored
from mudflow.runs.gate import GatingRun
from mudflow.runs.gate_settings import Shared
from mudflow.runs.reporting import write_report
from mudflow.runs.withdrawal import set_withdrawn
from mudflow.signoff.history import (
    Act,
    Approval,
    ApprovalWithdrawn,
    Edit,
    GateEdit,
    History,
    Redo,
    RowEdit,
    Undo,
    append,
    edits_hash,
    in_force,
    signature,
)
from mudflow.signoff.reassign import obstacle, usable_gate, with_edits
from mudflow.study.sources import PathLike, as_list

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData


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
        self._open: dict[bool, tuple[Record, Result]] = {}
        self._seen: dict[str, str] = {}
        self._entered = self._deferring = False

    @property
    def records(self) -> Mapping[str, Record]:
        """Each sample's statistics, verdict and input, by its name."""
        return read_records(self.folder)

    @property
    def failures(self) -> dict[str, str]:
        """Why each of the other files has no result."""
        return {each.name: each.reason for each in read_failures(read_run(self.folder))}

    @property
    def withdrawn(self) -> list[str]:
        """The samples that were taken out, and that no run adds again."""
        entries = read_register(self.folder, read_run(self.folder)).entries
        return [each.name for each in entries if each.state == "withdrawn"]

    @property
    def statistics(self) -> pd.DataFrame:
        """`statistics.csv`: counts, percentages and medians, with corrections."""
        return summary.table_frame(self.folder, summary.STATISTICS_FILE)

    @property
    def review(self) -> pd.DataFrame:
        """`review.csv`: each sample's verdict, approval and row of the sample sheet."""
        return summary.table_frame(self.folder, REVIEW_FILE)

    @property
    def gates(self) -> pd.DataFrame:
        """`gates.csv`: the source and the doubt of each sample's drawn gates."""
        return summary.table_frame(self.folder, summary.GATES_FILE)

    @property
    def finished(self) -> bool:
        """False if the last run was interrupted. The same command then finishes it."""
        return bool(read_run(self.folder).get("finished"))

    @property
    def model(self) -> Model:
        """The model that the samples were gated with."""
        about = read_run(self.folder).get("model", {})
        if self._model is None or self._model[0] != about.get("sha256"):
            if not model_copy_path(self.folder).exists():
                raise InputError(f"{self.folder} holds no model. Give a folder that `gate` wrote.")
            self._model = about["sha256"], load_model(model_copy_path(self.folder))
        return self._model[1]

    def result(self, name: str, *, corrected: bool = True) -> Result:
        """A sample's stored labels, on the events of its input file."""
        record = self._record(name)
        self._seen[name] = record.shown
        return self._result(record if corrected else record.automatic or record)

    def each_result(self) -> Iterator[Result]:
        """Every sample's `result`, read one at a time. None counts as seen for an approval."""
        return (self._result(self._record(name)) for name in self.records)

    def to_anndata(self, *, events: int | None = None, umap: bool = True) -> AnnData:
        """All samples as one AnnData, like `Result.to_anndata`, with corrections.

        Parameters
        ----------
        events : int, optional
            Keep at most this many of each sample, at random.
        umap : bool
            Whether to embed the events in `obsm["X_umap"]`. A discovery always has its own.

        Examples
        --------
        >>> adata = results.to_anndata(events=100)
        >>> adata.obsm["X_umap"].shape, sorted(set(adata.obs["group"]))
        ((800, 2), ['drug', 'vehicle'])
        """
        from mudflow.model.annotated import joined

        results = self.each_result()
        if self.command != COMMAND:
            results = (
                replace(each, cluster_columns=Stored(self.folder, self._record(each.name)).found())
                for each in results
            )
        return joined(results, umap=umap, most=events)

    def edits(self, name: str) -> list[Edit]:
        """The sample's corrections that are in force, oldest first."""
        return self.history(name).edits

    def history(self, name: str) -> History:
        """Its `acts` are every edit, undo, approval and withdrawal, with who and when."""
        return history_of(self.folder, self._record(name))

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
        with self._changing([name]):
            current = self._result(record := self._up_to_date(name))
            ungated = population in (UNGATED, (UNGATED,), (), []) and (UNGATED,) not in current.tree
            path = ROOT if ungated and not remove else current.tree.find(population)
            if reason := obstacle(current, path):
                raise InputError(f"{reason}, so it cannot be corrected.")
            rows = _row_numbers(events, current.sample.event_count)
            edit = RowEdit(path, remove, len(rows), *signature(reviewer), rows)
            corrected = self._with_edits(record, [*self.edits(name), edit])
            unchanged = np.array_equal(corrected.unassigned, current.unassigned)
            if unchanged and corrected.counts == current.counts:
                where = path_text(path) or UNGATED
                raise InputError(
                    f"Of the {counted(len(rows), 'event')} chosen, none "
                    + (f"is in {where}." if remove else f"is outside {where} and free to join it.")
                )
            self._enter(name, edit, corrected)
        return self.result(name)

    def set_gate(
        self,
        samples: str | Iterable[str],
        population: PopulationName,
        gate: Gate | None,
        *,
        reviewer: str = "",
    ) -> None:
        """Give a population this shape in each of the samples, and count all under it again.

        The other gates stay where they are. None restores the automatic gate, which
        `result(name, corrected=False).gates` has meanwhile.
        """
        self.set_gates(samples, {self.model.settable(population): gate}, reviewer=reviewer)

    def set_gates(
        self,
        samples: str | Iterable[str],
        gates: Mapping[PopulationName, Gate | None],
        *,
        reviewer: str = "",
    ) -> None:
        """`set_gate` for several populations as one edit, such as the four of a quadrant."""
        names = list(dict.fromkeys([samples] if isinstance(samples, str) else samples))
        signed = signature(reviewer)
        with self._changing(set(names)):
            # All are checked before any is changed.
            changes = [self._gate_changes(name, gates) for name in names]
            for name, own in zip(names, changes, strict=True):
                if own:
                    seen = self._seen.get(name) == self._record(name).shown
                    self._enter(name, GateEdit(*signed, tuple(own.items())))
                    if seen:
                        self._seen[name] = self._record(name).shown

    def undo(self, name: str, *, reviewer: str = "") -> Result:
        """Take back the sample's last edit. It stays in the history."""
        with self._changing([name]):
            if not self.edits(name):
                raise InputError(f"{name} has no correction to undo.")
            self._enter(name, Undo(*signature(reviewer)))
        return self.result(name)

    def redo(self, name: str, *, reviewer: str = "") -> Result:
        """Put back the edit that was last undone, unless another has been made since."""
        with self._changing([name]):
            if not self.history(name).undone:
                raise InputError(f"{name} has no correction to redo.")
            self._enter(name, Redo(*signature(reviewer)))
        return self.result(name)

    def approval(self, name: str) -> Approval | None:
        """Who approved the sample, when, and whether it has changed since."""
        return approval_of(self.folder, self._record(name))

    def approve(self, name: str, reviewer: str, *, seen: str | None = None) -> None:
        """Sign the sample's labels, verdict, assay values and row of the sample sheet.

        It is refused if they have changed since they were `seen`. That is the `shown` of the
        record that the reviewer looked at: by default, as it was at the last call of `result`.
        """
        who, when = signature(reviewer)
        if not who:
            raise InputError("An approval needs the reviewer's name.")
        with self._changing([name]):
            loaded = self._record(name).shown
            record = self._up_to_date(name)
            if record.shown != (seen or self._seen.get(name, loaded)):
                raise InputError(
                    f"{name} has changed since you opened it, so it was not approved. "
                    "Look at it again first."
                )
            if record.edits and not plots_path(self.folder, name).exists():
                self._draw(record)  # while its file is still at hand
            self._enter(name, Approval(who, when, record.labels, record.shown))

    def withdraw(self, name: str, *, reviewer: str = "") -> None:
        """Take back the sample's approval. See also `withdraw_samples`."""
        with self._changing([name]):
            if self.approval(name):
                self._enter(name, ApprovalWithdrawn(*signature(reviewer)))

    def withdraw_samples(
        self, samples: str | Sequence[str], *, reviewer: str = "", progress: Progress = silent
    ) -> GatingRun:
        """Take samples out of the tables, the report and later runs. Their history stays."""
        self._check_command()
        return set_withdrawn(self.folder, as_list(samples), reviewer, progress, withdrawn=True)

    def readmit_samples(
        self, samples: str | Sequence[str], *, reviewer: str = "", progress: Progress = silent
    ) -> GatingRun:
        """Gate withdrawn samples again. Their edits and approvals come back with them."""
        self._check_command()
        return set_withdrawn(self.folder, as_list(samples), reviewer, progress, withdrawn=False)

    def export(self, kinds: str | Sequence[str], *, progress: Progress = silent) -> Exported:
        """Write or renew exports, as `gate --export` does, and any table that is out of date."""
        with self._changing() as run:
            exporter = Exporter(self.folder, kinds, GatingScheme.of(self.model), run["made_with"])
            names, notes = list(self.records), list[str]()
            files = export_stored(exporter, self.model, self.folder, names, progress, notes)
            summary.renew_tables(self.folder, run)
        return Exported(files, notes)

    @contextmanager
    def deferring_tables(self) -> Iterator[None]:
        """Changes made meanwhile are saved, but the cohort's tables wait for `renew_tables`."""
        earlier, self._deferring = self._deferring, True
        try:
            yield
        finally:
            self._deferring = earlier

    def renew_tables(self) -> None:
        """Write the tables that a change has removed or outdated, if there are any."""
        if summary.lacks_tables(self.folder):
            with self._changing() as run:
                mark_outdated(self.folder, self.outdated_exports)
                summary.renew_tables(self.folder, run)

    def keep_open(self, record: Record, result: Result) -> None:
        """The result of this record is at hand already, so an edit need not read it again."""
        self._open[bool(record.automatic)] = record, result

    @property
    def outdated_exports(self) -> list[str]:
        """The kinds of export in the folder that lack a later correction, approval or sample."""
        return outdated_exports(self.folder, lambda: export_stamps(self.folder))

    def write_report(self, *, progress: Progress = silent) -> Path:
        """The report's path. It is written if the folder has none."""
        if (self.folder / REPORT_FILE).exists():
            return self.folder / REPORT_FILE
        with self._changing():
            return write_report(self.folder, self.model, progress=progress)

    def _record(self, name: str) -> Record:
        records = self.records
        if name not in records:
            raise InputError(f"{self.folder} has no sample {name!r}. It has: {listed(records)}.")
        record = records[name]
        if record.made_with != read_run(self.folder).get("made_with", record.made_with):
            raise self._unfinished()
        return record

    def _result(self, record: Record) -> Result:
        """One corrected result is kept, and one automatic, since an edit needs both."""
        edited = bool(record.automatic)
        if edited not in self._open or self._open[edited][0] != record:
            channel_map = read_run(self.folder).get("settings", {}).get("channel_map") or {}
            stored = Stored(self.folder, record, channel_map)
            self._open[edited] = record, stored.result(self.model, stored.source())
        return self._open[edited][1]

    def _gate_changes(
        self, name: str, gates: Mapping[PopulationName, Gate | None]
    ) -> dict[PopulationPath, Gate | None]:
        """On the sample's own axes, and without restoring what is automatic already."""
        model, edited = self.model, in_force(self.edits(name))[0]
        record = self._record(name)
        at_hand = (result.prepared for own, result in self._open.values() if own == record)
        prepared = next(at_hand, None) or Stored(self.folder, record).reopen().prepare(model.panel)
        changes: dict[PopulationPath, Gate | None] = {}
        for population, gate in gates.items():
            if gate is not None:
                path, changes[path] = usable_gate(
                    model.for_sample(prepared), prepared, population, gate
                )
            elif (path := model.settable(population)) in edited:
                changes[path] = None
        return changes

    def _draw(self, record: Record) -> None:
        with suppress(InputError):  # the report says that this sample has no plots
            writing.write_plots(self.folder, self._result(record))

    def _unfinished(self) -> InputError:
        return InputError(f"Gating into {self.folder} was interrupted. Gate again to finish it.")

    def _check_command(self) -> None:
        if self.command != COMMAND:
            raise InputError(
                f"{self.folder} was made by `mudflow {self.command}`, and only running that again "
                "changes it. Corrections, approvals and later exports need a folder from `gate`."
            )

    @contextmanager
    def _changing(self, names: Collection[str] = ()) -> Iterator[dict[str, Any]]:
        """The tables are renewed afterwards, if any of these samples was changed."""
        self._check_command()
        with changing(self.folder) as run:
            if not run.get("finished"):
                raise self._unfinished()
            self._entered = False
            try:
                yield run
            finally:
                if self._entered and not self._deferring:
                    summary.write_summary(self.folder, COMMAND, run, read_failures(run), names)
                    mark_outdated(self.folder, self.outdated_exports)

    def _with_edits(self, record: Record, edits: Sequence[Edit]) -> Result:
        automatic, shared = (
            self._result(record.automatic or record),
            Shared.of(read_run(self.folder)),
        )
        return (
            with_edits(automatic, edits, adapt=shared.adapt, assay=shared.assay)
            if edits
            else automatic
        )

    def _up_to_date(self, name: str) -> Record:
        """An edit that was entered just before a crash has not reached the record yet."""
        if self._record(name).edits_hash != edits_hash(self.edits(name)):
            self._enter(name, None)
        return self._record(name)

    def _enter(self, name: str, act: Act | None, corrected: Result | None = None) -> None:
        """Add to the sample's history, then bring its files into line with that."""
        record, folder, acts = self._record(name), self.folder, [act] if act else []
        history = History.of([*self.history(name).acts, *acts])
        automatic = record.automatic or record
        if corrected is None and edits_hash(history.edits) != record.edits_hash:
            corrected = self._with_edits(record, history.edits)
        files = files_of(folder, name, record.input.sha256)
        check_free(file for file in files if file != event_table_path(folder, name))
        self._entered = True
        summary.drop_summary(folder)
        append(folder, record.key, *acts)
        if corrected:
            remove_file(plots_path(folder, name))  # drawn when they are next wanted
            # Until its corrected table is replaced, the sample stands as automatic.
            write_record(folder, automatic)
            if history.edits:
                record = writing.write_edited(
                    folder, automatic, corrected, history.edits, plots=False
                )
                self._open[True] = record, corrected.knowing(record.statistics, record.review)
            else:
                remove_file(edited_table_path(folder, name))
        write_sign_off(folder, record, history)

    def __repr__(self) -> str:
        return f"<ResultFolder {str(self.folder)!r}: {counted(len(self.records), 'sample')}>"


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
