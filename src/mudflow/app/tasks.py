"""The long work that the page can ask for, and the command that would do the same."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

import mudflow
from mudflow.app.folders import check_name, check_records, open_folder
from mudflow.app.root import Root
from mudflow.app.selection import Ticked, read_ticks
from mudflow.app.workspaces import confined_inputs, open_workspace
from mudflow.core.errors import InputError, OutputError
from mudflow.core.progress import Progress
from mudflow.export import check_exports
from mudflow.formats.matrix_choice import read_channel_map
from mudflow.result_store.folder import check_folder, claim_folder, write_run
from mudflow.result_store.records import model_copy_path, read_records

_MATRIX_WORDS = ("acquisition", "training", "none")


class Task(msgspec.Struct, tag_field="kind", tag=str.lower, kw_only=True):
    """Paths are spelt from the app's folder."""

    def words(self, root: Root) -> list[str]:
        """The equivalent command, after `mudflow`."""
        raise NotImplementedError

    def outputs(self, root: Root) -> list[Path]:
        """Everything that it may write."""
        raise NotImplementedError

    def restored(self, root: Root) -> list[Path]:
        """The outputs that are put back as they were, if it is cancelled."""
        return self.outputs(root)

    def check(self, root: Root) -> None:
        """Refuse what can be refused before any work is done."""

    def run(self, root: Root, progress: Progress) -> list[str]:
        """Returns notes for the user."""
        raise NotImplementedError

    def command(self, root: Root) -> str:
        return _quoted(["mudflow", *self.words(root)])


class Demo(Task):
    output: str
    assay: Literal["", "lst"] = ""

    def words(self, root: Root) -> list[str]:
        return ["demo", *_options(assay=self.assay), "-o", self.output]

    def outputs(self, root: Root) -> list[Path]:
        return [root.sealed(self.output)]

    def check(self, root: Root) -> None:
        check_folder(root.path(self.output), "demo")

    def run(self, root: Root, progress: Progress) -> list[str]:
        from mudflow.simulate import write_demo_study
        from mudflow.simulate.knockout import write_knockout_study
        from mudflow.simulate.lst import write_lst_study

        progress("Simulating tubes", 0, 0)
        (folder,) = self.outputs(root)
        with claim_folder(folder, "demo"):
            if self.assay:
                write_lst_study(folder / "study")
            else:
                write_demo_study(folder / "study")
                write_knockout_study(folder / "study" / "knockout")
            write_run(folder, "demo", {"seed": 0, "data": "simulated"})
        return []


class Train(Task):
    """The samples and populations that are left out go by their places in the workspace."""

    workspace: str
    output: str
    files: str = ""
    skipped_samples: frozenset[int] = frozenset()
    skipped_populations: frozenset[int] = frozenset()

    def words(self, root: Root) -> list[str]:
        files, exclude, keep_controls, named = self._choices(root)
        inputs = [self.workspace, *(map(root.name, files) if named or self.files else ())]
        controls = ["--keep-controls"] * keep_controls
        return ["train", *inputs, *_repeated("--exclude", exclude), *controls, "-o", self.output]

    def outputs(self, root: Root) -> list[Path]:
        return [root.path(self.output), root.path(f"{self.output}.html")]

    def check(self, root: Root) -> None:
        _check_new_model(root, self.output)
        self._choices(root)

    def run(self, root: Root, progress: Progress) -> list[str]:
        from mudflow.report.training import write_training_report

        progress("Reading the workspace", 0, 0)
        files, exclude, keep_controls, _ = self._choices(root)
        inputs = [root.path(self.workspace), *files]
        study = mudflow.read_study(inputs, exclude=exclude, keep_controls=keep_controls)
        model = mudflow.train(study, progress=_then("Checking on held-out samples", progress))
        progress("Writing the model and its report", 0, 0)
        model_file, report = self.outputs(root)
        model.save(model_file)
        write_training_report(report, study, model)
        return []

    def _choices(self, root: Root) -> Ticked:
        opened = open_workspace(root, self.workspace, self.files)
        return read_ticks(opened, self.skipped_samples, self.skipped_populations)


class _Applying(Task, kw_only=True):
    """A model is applied to the samples of a folder, a file or a workspace."""

    model: str
    input: str
    output: str
    samples: str = ""
    compensation: str = ""
    channel_map: str = ""
    report: bool = True

    def words(self, root: Root) -> list[str]:
        options = _options(
            samples=self.samples, compensation=self.compensation, channel_map=self.channel_map
        )
        plain = ["--no-report"] * (not self.report)
        return [self._name(), self.model, self.input, *options, *plain, "-o", self.output]

    def outputs(self, root: Root) -> list[Path]:
        return [root.sealed(self.output)]

    def check(self, root: Root) -> None:
        root.path(self.model)
        root.path(self.input)
        self._options(root)
        if root.path(self.output) == root.folder:
            raise OutputError("Give the results a folder name of their own.")
        if check_folder(root.sealed(self.output), self._name()):
            # Earlier inputs are not read again, so a folder that was moved can be gated into.
            for name, record in read_records(root.path(self.output)).items():
                check_name(name, record)

    def _name(self) -> str:
        return str(self.__struct_config__.tag)

    def _options(self, root: Root) -> dict[str, Any]:
        matrix: Path | str | None = self.compensation or None
        if matrix and matrix not in _MATRIX_WORDS:
            matrix = root.path(matrix)
        return {
            "samples": root.path(self.samples) if self.samples else None,
            "compensation": matrix,
            "channel_map": read_channel_map([self.channel_map]) if self.channel_map else None,
        }


class Gate(_Applying):
    assay: str = ""

    def words(self, root: Root) -> list[str]:
        *start, flag, output = super().words(root)
        return [*start, *_options(assay=self.assay), flag, output]

    def restored(self, root: Root) -> list[Path]:
        """The samples that were finished are kept, and the next run carries on."""
        return []

    def run(self, root: Root, progress: Progress) -> list[str]:
        run = mudflow.gate_files(
            root.path(self.model),
            confined_inputs(root, self.input),
            root.sealed(self.output),
            report=self.report,
            progress=_then("Writing the tables and the report", progress),
            **self._options(root),
        )
        return [*run.failures, *run.notes]

    def _options(self, root: Root) -> dict[str, Any]:
        assay = self.assay if self.assay in ("", "lst", "none") else root.path(self.assay)
        return {**super()._options(root), "assay": assay or None}


class Discover(_Applying):
    def run(self, root: Root, progress: Progress) -> list[str]:
        model, inputs = mudflow.load_model(root.path(self.model)), confined_inputs(root, self.input)
        found = mudflow.discover(model, inputs, progress=progress, **self._options(root))
        progress("Writing the results and their report" if self.report else "Writing", 0, 0)
        notes = found.save(root.sealed(self.output), report=self.report)
        return [*found.failures.values(), *found.notes, *notes]


class Retrain(Task):
    """A result folder's model learns that folder's corrections, and the findings in `names`."""

    results: str
    output: str
    names: dict[int, str] = {}

    def words(self, root: Root) -> list[str]:
        names = _repeated("--name", (f"{number}={name}" for number, name in self.names.items()))
        model = model_copy_path(Path(self.results)).as_posix()
        return ["train", "--from", model, "--add", self.results, *names, "-o", self.output]

    def outputs(self, root: Root) -> list[Path]:
        return [root.path(self.output)]

    def check(self, root: Root) -> None:
        _check_new_model(root, self.output)
        check_records(root, root.sealed(self.results))

    def run(self, root: Root, progress: Progress) -> list[str]:
        progress("Retraining", 0, 0)
        model = open_folder(root, self.results).model
        grown = mudflow.retrain(model, root.path(self.results), self.names, progress=progress)
        grown.save(root.path(self.output))
        return list(grown.notes[len(model.notes) :])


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

    def run(self, root: Root, progress: Progress) -> list[str]:
        return open_folder(root, self.results).export(self.kinds, progress=progress).notes


AnyTask = Demo | Train | Gate | Discover | Retrain | Export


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
