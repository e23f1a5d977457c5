"""The long work that the page can ask for, and the command that would do the same."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

import mudflow
from mudflow.app import desk
from mudflow.app.comparing import cautions_about, own_sheet
from mudflow.app.drafting import open_draft
from mudflow.app.finding_names import check_same_discovery
from mudflow.app.folders import check_name, check_records, open_folder
from mudflow.app.reviewing import Cohort
from mudflow.app.root import Root
from mudflow.app.selection import Ticked, read_ticks
from mudflow.app.workspaces import confined_inputs, open_workspace
from mudflow.comparison.design import Question
from mudflow.core.errors import InputError, OutputError
from mudflow.core.files import file_hash
from mudflow.core.progress import Progress
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath, check_new_path
from mudflow.export import check_exports
from mudflow.formats.matrix_choice import read_channel_map
from mudflow.result_store.folder import check_folder, claim_folder, write_run
from mudflow.result_store.records import model_copy_path, read_records
from mudflow.runs.reshaping import add_gates, rename_population
from mudflow.study.draft_folder import PANEL_FILE
from mudflow.study.study import Study
from mudflow.training.reshaping import with_renaming

_MATRIX_WORDS = ("auto", "acquisition", "training", "none")


class Ending(NamedTuple):
    """For the user. There is a failure for each file that could not be used."""

    notes: Sequence[str] = ()
    failures: Sequence[str] = ()


class Task(msgspec.Struct, tag_field="kind", tag=str.lower, kw_only=True):
    """Paths are spelt from the app's folder."""

    def words(self, root: Root) -> list[str]:
        """The equivalent command after `mudflow`, if there is one."""
        return []

    def outputs(self, root: Root) -> list[Path]:
        """Everything that it may write."""
        raise NotImplementedError

    def restored(self, root: Root) -> list[Path]:
        """The outputs that are put back as they were, if it is cancelled."""
        return self.outputs(root)

    def check(self, root: Root) -> None:
        """Refuse what can be refused before any work is done."""

    def run(self, root: Root, progress: Progress) -> Ending:
        raise NotImplementedError

    def command(self, root: Root) -> str:
        return _quoted(["mudflow", *words]) if (words := self.words(root)) else ""

    def caution(self, root: Root) -> str:
        """What the user should know before starting it."""
        return ""


class Demo(Task):
    output: str
    assay: Literal["", "lst"] = ""

    def outputs(self, root: Root) -> list[Path]:
        return [root.sealed(self.output)]

    def check(self, root: Root) -> None:
        check_folder(root.path(self.output), "demo")

    def run(self, root: Root, progress: Progress) -> Ending:
        from mudflow.simulate import write_demo_study
        from mudflow.simulate.knockout import write_knockout_study
        from mudflow.simulate.lst import write_lst_study
        from mudflow.simulate.trial import write_trial

        progress("Simulating tubes", 0, 0)
        (folder,) = self.outputs(root)
        if (folder / "study" / "training" / "gates.wsp").exists():  # and may have been edited
            return Ending()
        with claim_folder(folder, "demo"):
            if self.assay:
                write_lst_study(folder / "study")
            else:
                write_demo_study(folder / "study")
                write_trial(folder / "study")
                write_knockout_study(folder / "study" / "knockout")
            write_run(folder, "demo", {"seed": 0, "data": "simulated"})
        return Ending()


class Train(Task):
    """The samples and populations that are left out go by their files and their paths."""

    workspace: str
    output: str
    files: tuple[str, ...] = ()
    skipped_samples: frozenset[str] = frozenset()
    skipped_populations: frozenset[PopulationPath] = frozenset()
    panel: str = ""

    def words(self, root: Root) -> list[str]:
        files, exclude, keep_controls, named = self._choices(root)
        inputs = [self.workspace, *(map(root.name, files) if named or self.files else ())]
        options = [*["--keep-controls"] * keep_controls, *_options(panel=self.panel)]
        return ["train", *inputs, *_repeated("--exclude", exclude), *options, "-o", self.output]

    def outputs(self, root: Root) -> list[Path]:
        return [root.path(self.output), root.path(f"{self.output}.html")]

    def check(self, root: Root) -> None:
        _check_new_model(root, self.output)
        self._choices(root)
        root.path(self.panel)

    def run(self, root: Root, progress: Progress) -> Ending:
        progress("Reading the workspace", 0, 0)
        files, exclude, keep_controls, _ = self._choices(root)
        inputs = [root.path(self.workspace), *files]
        panel = root.path(self.panel) if self.panel else None
        study = mudflow.read_study(
            inputs, exclude=exclude, keep_controls=keep_controls, panel=panel
        )
        return _train(study, self.outputs(root), progress)

    def _choices(self, root: Root) -> Ticked:
        opened = open_workspace(root, self.workspace, self.files)
        return read_ticks(root, opened, self.skipped_samples, self.skipped_populations)


class TrainDrawn(Task):
    """From the standard files of gates that were drawn in the app."""

    draft: str
    output: str

    def words(self, root: Root) -> list[str]:
        files = map(root.name, open_draft(root, root.sealed(self.draft)).files)
        options = _options(gates=self.draft, panel=f"{self.draft}/{PANEL_FILE}")
        return ["train", *files, *options, "-o", self.output]

    def outputs(self, root: Root) -> list[Path]:
        return [root.path(self.output), root.path(f"{self.output}.html")]

    def check(self, root: Root) -> None:
        _check_new_model(root, self.output)
        if not open_draft(root, root.sealed(self.draft)).draft.gates:
            raise InputError("Draw a gate first.")

    def run(self, root: Root, progress: Progress) -> Ending:
        progress("Reading the gates", 0, 0)
        drafts = open_draft(root, root.sealed(self.draft))
        study = mudflow.read_study(
            drafts.files, gates=drafts.folder, panel=drafts.folder / PANEL_FILE
        )
        return _train(study, self.outputs(root), progress)


class _Applying(Task, kw_only=True):
    """A model is applied to the samples of a folder, a file or a workspace."""

    model: str
    output: str
    inputs: tuple[str, ...] = ()
    samples: str = ""
    compensation: str = ""
    channel_map: str = ""
    panel: str = ""
    report: bool = True

    def words(self, root: Root) -> list[str]:
        options = _options(
            samples=self.samples,
            compensation=self.compensation,
            channel_map=self.channel_map,
            panel=self.panel,
        )
        plain = ["--no-report"] * (not self.report)
        return [self._name(), self.model, *self.inputs, *options, *plain, "-o", self.output]

    def outputs(self, root: Root) -> list[Path]:
        return [root.sealed(self.output)]

    def check(self, root: Root) -> None:
        for given in (self.model, *self.inputs):
            root.path(given)
        self._options(root)
        if root.path(self.output) == root.folder:
            raise OutputError("Give the results a folder name of their own.")
        if check_folder(root.sealed(self.output), self._name()):
            # Earlier inputs are not read again, so a folder that was moved can be gated into.
            for name, record in read_records(root.path(self.output)).items():
                check_name(name, record)

    def _inputs(self, root: Root) -> list[Path]:
        return [path for given in self.inputs for path in confined_inputs(root, given)]

    def _name(self) -> str:
        return str(self.__struct_config__.tag)

    def _options(self, root: Root) -> dict[str, Any]:
        matrix: Path | str | None = self.compensation or None
        if matrix and matrix not in _MATRIX_WORDS:
            matrix = root.path(matrix)
        sheet = self.samples if self.samples in ("", "none") else root.path(self.samples)
        return {
            "samples": sheet or None,
            "compensation": matrix,
            "panel": root.path(self.panel) if self.panel else None,
            "channel_map": read_channel_map([self.channel_map]) if self.channel_map else None,
        }


class Gate(_Applying):
    assay: str = ""

    def words(self, root: Root) -> list[str]:
        *start, flag, output = super().words(root)
        return [*start, *_options(assay=self.assay), flag, output]

    def caution(self, root: Root) -> str:
        folder, model = root.path(self.output), root.path(self.model)
        earlier = check_folder(folder, "gate").get("model", {}).get("sha256")
        if earlier is None or not model.is_file() or earlier == file_hash(model):
            return ""
        return (
            f"The {counted(len(read_records(folder)), 'sample')} in {self.output} will be gated "
            "again with this model. Edits are kept. An approval goes stale if its sample changes."
        )

    def restored(self, root: Root) -> list[Path]:
        """The samples that were finished are kept, and the next run carries on."""
        return []

    def run(self, root: Root, progress: Progress) -> Ending:
        run = mudflow.gate_files(
            root.path(self.model),
            self._inputs(root) or None,
            root.sealed(self.output),
            report=self.report,
            progress=_then("Writing the tables and the report", progress),
            **self._options(root),
        )
        return Ending(run.notes, [*run.failures.values()])

    def _options(self, root: Root) -> dict[str, Any]:
        assay = self.assay if self.assay in ("", "lst", "none") else root.path(self.assay)
        return {**super()._options(root), "assay": assay or None}


class Discover(_Applying):
    export: tuple[str, ...] = ()

    def words(self, root: Root) -> list[str]:
        *start, flag, output = super().words(root)
        return [*start, *_options(export=",".join(self.export)), flag, output]

    def check(self, root: Root) -> None:
        super().check(root)
        check_exports(self.export)
        if check_folder(root.path(self.output), "discover"):
            raise OutputError(f"{self.output} holds a discovery already. Give another name.")

    def run(self, root: Root, progress: Progress) -> Ending:
        model, inputs = mudflow.load_model(root.path(self.model)), self._inputs(root)
        found = mudflow.discover(model, inputs, progress=progress, **self._options(root))
        progress("Writing the results and their report" if self.report else "Writing", 0, 0)
        notes = found.save(root.sealed(self.output), self.export, report=self.report)
        return Ending([*found.notes, *notes], list(found.failures.values()))


class Retrain(Task):
    """A result folder's model learns that folder's corrections, and the findings in `names`.

    A clustering has no model, and its `names` make a first one.
    """

    results: str
    output: str
    names: dict[int, str] = {}
    as_gates: bool = False
    revision: str = ""

    def words(self, root: Root) -> list[str]:
        names = _repeated("--name", (f"{number}={name}" for number, name in self.names.items()))
        names += ["--as-gates"] * self.as_gates
        model = model_copy_path(Path(self.results)).as_posix()
        earlier = ["--from", model] if model_copy_path(root.path(self.results)).exists() else []
        return ["train", *earlier, "--add", self.results, *names, "-o", self.output]

    def outputs(self, root: Root) -> list[Path]:
        return [root.path(self.output)]

    def check(self, root: Root) -> None:
        _check_new_model(root, self.output)
        check_records(root, root.sealed(self.results))
        if self.names:
            check_same_discovery(root.path(self.results), self.revision)

    def run(self, root: Root, progress: Progress) -> Ending:
        progress("Retraining", 0, 0)
        results = open_folder(root, self.results)
        model = None if results.command == "cluster" else results.model
        grown = mudflow.retrain(
            model, results.folder, self.names, as_gates=self.as_gates, progress=progress
        )
        grown.save(root.path(self.output))
        return Ending(grown.notes[len(model.notes) if model else 0 :])


class Export(Task):
    results: str
    kinds: list[str] = []

    def words(self, root: Root) -> list[str]:
        return ["export", self.results, ",".join(self.kinds), "--no-report"]

    def outputs(self, root: Root) -> list[Path]:
        return [root.sealed(self.results)]

    def check(self, root: Root) -> None:
        if not check_exports(self.kinds):
            raise InputError("Tick at least one format.")
        open_folder(root, self.results)
        check_records(root, root.sealed(self.results))

    def run(self, root: Root, progress: Progress) -> Ending:
        return Ending(open_folder(root, self.results).export(self.kinds, progress=progress).notes)


class Reshape(Task):
    """Adds, renames or deletes a gate in all of a cohort, and saves the changed model."""

    results: str
    output: str
    change: desk.TreeChange
    reviewer: str = ""

    def outputs(self, root: Root) -> list[Path]:
        return [root.sealed(self.results), root.path(self.output)]

    def check(self, root: Root) -> None:
        _check_new_model(root, self.output)
        check_records(root, root.sealed(self.results))
        if isinstance(self.change, desk.Add):
            for path, _ in self.change.drawing.shapes:
                check_new_path(path, open_folder(root, self.results).model.tree)
        else:
            with_renaming(open_folder(root, self.results).model, self.change.renaming)

    def run(self, root: Root, progress: Progress) -> Ending:
        results, change = open_folder(root, self.results), self.change
        if isinstance(change, desk.Add):
            gates = Cohort(root, results.folder).new_gates(change.drawing)
            run = add_gates(results, change.drawing.plot.sample, gates, progress=progress)
        else:
            path, name = change.population, change.renaming.name
            run = rename_population(results, path, name, reviewer=self.reviewer, progress=progress)
        results.model.save(root.path(self.output))
        return Ending(run.notes, [*run.failures.values()])


class Withdraw(Task):
    results: str
    sample: str
    reviewer: str
    readmit: bool = False

    def words(self, root: Root) -> list[str]:
        options = [*["--undo"] * self.readmit, *_options(reviewer=self.reviewer), "--no-report"]
        return ["withdraw", self.results, self.sample, *options]

    def outputs(self, root: Root) -> list[Path]:
        return [root.sealed(self.results)]

    def check(self, root: Root) -> None:
        check_records(root, open_folder(root, self.results).folder)

    def run(self, root: Root, progress: Progress) -> Ending:
        results = open_folder(root, self.results)
        change = results.readmit_samples if self.readmit else results.withdraw_samples
        run = change(self.sample, reviewer=self.reviewer, progress=progress)
        return Ending(run.notes, [*run.failures.values()] if self.readmit else ())


class Compare(Task):
    results: str
    output: str
    by: str
    reference: str = ""
    paired: str = ""
    replicates: str = ""
    covariates: list[str] = []
    exclude: list[str] = []
    figure_format: Literal["svg", "pdf"] = "svg"

    def words(self, root: Root) -> list[str]:
        sheet = own_sheet(root, self.results)
        return [
            *("compare", self.results, *_options(by=self.by, reference=self.reference)),
            *_options(paired=self.paired, replicates=self.replicates),
            *_repeated("--covariate", self.covariates),
            *_repeated("--exclude", self.exclude),
            *_options(samples=root.name(sheet) if sheet else ""),
            *_options(figure_format=self.figure_format * (self.figure_format != "svg")),
            *("-o", self.output),
        ]

    def outputs(self, root: Root) -> list[Path]:
        return [root.sealed(self.output)]

    def check(self, root: Root) -> None:
        check_folder(root.path(self.output), "compare")

    def caution(self, root: Root) -> str:
        donors = self.paired or None, tuple(self.covariates), self.replicates or None
        question = Question(self.by, self.reference or None, *donors)
        return " ".join(cautions_about(root, self.results, question, self.exclude))

    def run(self, root: Root, progress: Progress) -> Ending:
        progress("Testing", 0, 0)
        check_records(root, root.sealed(self.results))
        comparison = mudflow.compare(
            open_folder(root, self.results),
            self.by,
            reference=self.reference or None,
            paired=self.paired or None,
            replicates=self.replicates or None,
            covariate=self.covariates,
            samples=own_sheet(root, self.results),
            exclude=self.exclude,
        )
        progress("Drawing", 0, 0)
        return Ending(comparison.save(root.sealed(self.output), figure_format=self.figure_format))


AnyTask = (
    Demo | Train | TrainDrawn | Gate | Discover | Retrain | Export | Reshape | Withdraw | Compare
)


def _train(study: Study, outputs: Sequence[Path], progress: Progress) -> Ending:
    from mudflow.report.training import write_training_report

    model = mudflow.train(study, progress=_then("Checking on held-out samples", progress))
    progress("Writing the model and its report", 0, 0)
    model_file, report = outputs
    model.save(model_file)
    write_training_report(report, study, model)
    return Ending()


def _check_new_model(root: Root, name: str) -> None:
    if not name.endswith(".mudflow"):
        raise InputError("A model's file name must end in .mudflow.")
    if root.path(name).exists():
        raise OutputError(f"{name} exists already, and was left as it is. Give another name.")


def _then(next_step: str, progress: Progress) -> Progress:
    """A finished bar would look like a hang, so name what follows it."""
    return lambda step, done, total: (
        progress(step, done, total) if done < total else progress(next_step, 0, 0)
    )


def _quoted(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _options(**values: str) -> Iterator[str]:
    for name, value in values.items():
        yield from (f"--{name.replace('_', '-')}", value) if value else ()


def _repeated(flag: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
