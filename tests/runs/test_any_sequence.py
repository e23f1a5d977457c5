"""Whatever is done to a study and its result folder, in whatever order: no edit is lost, no valid
approval covers anything unseen, and no sample carries another's row."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import tubes

import mudflow
from mudflow.formats.fcs_write import write_fcs

pytestmark = pytest.mark.usefixtures("no_flushing")
any_one = st.integers(0, 11)


@pytest.fixture
def no_flushing(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


def events_of(patient):
    """A tube's size says whose it is, so that the checks need none of mudflow's hashes."""
    return 400 + patient


@dataclass
class Work:
    edits: list = field(default_factory=list)
    undone: list = field(default_factory=list)
    acts: int = 0
    approved: object = None

    @property
    def rows(self):
        return [edit for edit in self.edits if isinstance(edit, np.ndarray)]

    @property
    def t_gate(self):
        """The dimmest CD3 of the gate that is in force, if one is."""
        return [None, *(edit for edit in self.edits if not isinstance(edit, np.ndarray))][-1]


class Lab(RuleBasedStateMachine):
    def __init__(self, models, parent):
        super().__init__()
        self.models, self.root = models, Path(tempfile.mkdtemp(dir=parent)).resolve() / "study"
        self.files, self.work, self.withdrawn, self.numbers = {}, {}, set(), count()

    @property
    def results(self):
        return mudflow.open_results(self.root / "out")

    def samples(self):
        return {each.events - events_of(0): each for each in self.results.records.values()}

    def write(self, file, patient, **keywords):
        tube = tubes.tube(seed=patient, events=events_of(patient))
        write_fcs(self.root / file, replace(tube, keywords=keywords))
        self.files[file] = patient

    def new_patient(self, file):
        self.write(file, patient := next(self.numbers), PATIENT="Jane Roe")
        self.work[patient] = Work()

    def file(self, which):
        return sorted(self.files)[which % len(self.files)]

    def sample(self, which):
        """A patient whose file is where the folder last saw it, and the sample's name."""
        at_hand = [
            (patient, record.name)
            for patient, record in self.samples().items()
            for file, owner in self.files.items()
            if (owner, str(self.root / file)) == (patient, record.input.path)
        ]
        return at_hand[which % len(at_hand)] if at_hand and self.results.finished else (None, None)

    def gate(self, model=None, inputs=None, **options):
        return mudflow.gate_files(model, inputs, self.root / "out", report=False, **options)

    @initialize()
    def start(self):
        self.new_patient("day1/A1.fcs")
        self.new_patient("day2/A1.fcs")
        self.gate(self.models[0], self.root)
        self.change_the_sheet("one")

    # What happens to the files

    @precondition(lambda self: len(self.files) < 5)
    @rule(day=st.sampled_from(["day1", "day2", "day3"]), well=st.sampled_from(["A1", "A2"]))
    def add(self, day, well):
        if (file := f"{day}/{well}.fcs") not in self.files:
            self.new_patient(file)

    @rule(which=any_one)
    def rename(self, which):
        old = self.file(which)
        new = f"{Path(old).parent}/S{next(self.numbers)}.fcs"
        (self.root / old).rename(self.root / new)
        self.files[new] = self.files.pop(old)

    @rule(which=any_one, archived=st.booleans())
    def reuse_a_name(self, which, archived):
        file = self.file(which)
        if archived and len(self.files) < 5:
            self.write(f"old{next(self.numbers)}/{Path(file).name}", self.files[file])
        self.new_patient(file)

    @rule(which=any_one)
    def anonymise(self, which):
        self.write(file := self.file(which), self.files[file], PATIENT=str(next(self.numbers)))

    @rule()
    def move_the_study(self):
        self.root = self.root.rename(self.root.with_name(f"study{next(self.numbers)}"))

    # Runs

    @rule(which=any_one, scope=st.sampled_from(["all", "all", "one", "remembered"]))
    def gate_again(self, which, scope):
        inputs = {"all": self.root, "one": self.root / self.file(which), "remembered": None}[scope]
        self.settle(lambda: self.gate(None, inputs))
        if scope == "all":
            samples = self.samples()
            for file, patient in self.files.items():
                assert (patient in samples) != (patient in self.withdrawn)
                assert patient in self.withdrawn or samples[patient].name.startswith(
                    Path(file).stem
                )

    @rule(model=st.integers(0, 1), stop=st.sampled_from([None, None, 1, 2]))
    def change_the_model(self, model, stop):
        def progress(task, done, total):
            if (task, done) == ("Gating", stop):
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            self.settle(lambda: self.gate(self.models[model], self.root, progress=progress))

    @rule(group=st.sampled_from(["one", "two"]))
    def change_the_sheet(self, group):
        rows = [f"{file},P{patient},{group}" for file, patient in self.files.items()]
        (self.root / "sheet.csv").write_text("\n".join(["file,patient,group", *rows]))
        self.settle(lambda: self.gate(None, self.root, samples=self.root / "sheet.csv"))
        for patient, record in self.samples().items():
            if patient in self.files.values():
                assert record.info == {"patient": f"P{patient}", "group": group}

    def settle(self, run):
        """A new model is refused for samples without files. They are withdrawn, as it advises."""
        try:
            run()
        except mudflow.MudflowError as error:
            assert "withdraw" in str(error)  # noqa: PT017
            lost = {p: r.name for p, r in self.samples().items() if p not in self.files.values()}
            self.withdraw(lost)
            run()

    def withdraw(self, names):
        for patient in names:
            self.withdrawn.add(patient)
            self.work[patient].acts += 1
        self.results.withdraw_samples(list(names.values()))

    @rule(which=any_one)
    def withdraw_and_readmit(self, which):
        patient, name = self.sample(which)
        if name:
            self.withdraw({patient: name})
            assert patient not in self.samples()
            self.results.readmit_samples(name)
            self.withdrawn.remove(patient)
            self.work[patient].acts += 1

    @rule()
    def export(self):
        if self.results.finished and not self.results.export("xlsx").notes:
            assert self.results.outdated_exports == []
            if self.samples():
                book = pd.read_excel(self.root / "out/xlsx/statistics.xlsx", engine="calamine")
                assert sorted(book["sample"]) == sorted(self.results.records)

    # Review

    def entered(self, patient):
        self.work[patient].acts += 1
        return self.work[patient]

    @rule(which=any_one)
    def correct(self, which):
        patient, name = self.sample(which)
        if name and len(rows := np.flatnonzero(self.results.result(name).mask("B"))[:3]):
            self.results.correct(name, rows, "B", remove=True, reviewer="AB")
            work = self.entered(patient)
            work.edits, work.undone = [*work.edits, rows], []

    @rule(which=any_one, dimmest=st.sampled_from([15_000, 25_000, None]), everyone=st.booleans())
    def set_gate(self, which, dimmest, everyone):
        chosen = dict(self.sample(at) for at in (range(12) if everyone else [which]))
        if None not in chosen:
            self.results.set_gate(chosen.values(), "T", dimmest and tubes.t_gate(dimmest))
            for patient in chosen:
                if dimmest or self.work[patient].t_gate:
                    work = self.entered(patient)
                    work.edits, work.undone = [*work.edits, dimmest], []

    @rule(which=any_one)
    def undo(self, which):
        patient, name = self.sample(which)
        if name and self.work[patient].edits:
            self.results.undo(name)
            work = self.entered(patient)
            work.undone.append(work.edits.pop())

    @rule(which=any_one)
    def redo(self, which):
        patient, name = self.sample(which)
        if name and self.work[patient].undone:
            self.results.redo(name)
            work = self.entered(patient)
            work.edits.append(work.undone.pop())

    @rule(which=any_one, overtaken=st.booleans())
    def approve(self, which, overtaken):
        patient, name = self.sample(which)
        if not name:
            return
        tab = self.results
        tab.result(name)
        seen = self.shown(self.samples()[patient])
        if overtaken:
            self.correct(which)
        if seen != self.shown(self.samples()[patient]):
            with pytest.raises(mudflow.MudflowError, match="changed since"):
                tab.approve(name, "CD")
        else:
            tab.approve(name, "CD")
            self.entered(patient).approved = seen

    # What must always hold

    def labels(self, record):
        folder = "corrections" if record.edits else "events"
        return pd.read_parquet(self.root / "out" / folder / f"{record.name}.parquet")

    def shown(self, record):
        flags, row = self.labels(record)[["T", "B"]], {k: v for k, v in record.info.items() if v}
        return flags.to_numpy().tobytes(), {each.check for each in record.review.reasons}, row

    @invariant()
    def nothing_is_lost_unseen_or_mixed_up(self):
        results, samples = self.results, self.samples()
        assert len(samples) == len(results.records)
        for patient, work in self.work.items():
            assert patient in samples or patient in self.withdrawn or not work.acts
        for patient, record in samples.items():
            work, labels = self.work[patient], self.labels(record)
            assert record.info.get("patient", "") in ("", f"P{patient}")
            assert len(record.edits) == len(work.edits)
            assert not any(labels.B[rows].any() for rows in work.rows)
            assert (dict(record.placements)["T",].source == "edited") == bool(work.t_gate)
            if work.t_gate:
                cd3, cd19 = tubes.signals(events_of(patient), patient)[0].T
                assert (labels["T"] != ((cd3 >= work.t_gate) & (cd19 < 1500))).sum() <= 1
            if results.finished:
                assert len(results.history(record.name).acts) == work.acts
                approval = results.approval(record.name)
                assert bool(approval and not approval.stale) == (
                    self.shown(record) == work.approved
                )

    @invariant()
    def the_tables_are_true_or_absent(self):
        table = self.root / "out" / "statistics.csv"
        if self.results.finished:
            written, expected = pd.read_csv(table), self.results.statistics
            for column in ("sample", "count"):
                assert written[column].tolist() == expected[column].tolist()

    def teardown(self):
        shutil.rmtree(self.root.parent)


def test_any_sequence(small_model, other_model, tmp_path):
    models = [mudflow.load_model(small_model), mudflow.load_model(other_model)]
    chosen = settings(
        max_examples=12,
        stateful_step_count=30,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(lambda: Lab(models, tmp_path), settings=chosen)
