"""Long work: its equivalent command, and what cancelling leaves behind."""

import shlex
import shutil
import signal
from contextlib import suppress

import msgspec
import psutil
import pytest
from support.app import App
from support.firefox import until
from support.platforms import WINDOWS, WINE
from typer.testing import CliRunner

import mudflow
from mudflow.app.root import Root
from mudflow.app.selection import exactly
from mudflow.app.snapshot import Snapshot
from mudflow.app.tasks import Train
from mudflow.cli import build_app
from mudflow.cli.options import split_names
from mudflow.core.files import atomic_path
from mudflow.core.progress import silent
from mudflow.study.sources import Source

TUBES = [f"training/donor_0{number}.fcs" for number in range(1, 5)]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_cancelling_a_rerun_keeps_the_finished_samples(app, scratch, results):
    (tubes := scratch / "tubes").mkdir()
    for number in range(24):
        shutil.copy(app.folder / "training" / "donor_01.fcs", tubes / f"tube_{number}.fcs")
    asked = app.signed("scratch/results", "donor_05")
    app.call("approve", **asked)
    task = {"model": "lab.mudflow", "inputs": ["scratch/tubes"], "output": "scratch/results"}
    app.call("start", kind="gate", **task)
    assert "under way" in app.refusal("start", kind="demo", output="scratch/demo")
    assert "being written to" in app.refusal("withdraw", **asked)
    app.wait(until=lambda job: any(results.glob(".samples/tube_*.json")))
    app.call("cancel")
    assert app.call("job")["state"] == "cancelled"
    assert "tube_0" in mudflow.open_results(results).records
    assert app.run(kind="gate", report=False, **task | {"inputs": ["new"]})["state"] == "done"
    assert len(mudflow.open_results(results).records) == 26
    assert not mudflow.open_results(results).approval("donor_05").stale


@pytest.mark.skipif(WINE, reason="Wine cannot send Ctrl+Break to a process")
def test_an_app_on_the_working_folder_cancels_its_work_when_stopped(tmp_path):
    with App(tmp_path, named=False) as app:
        app.call("start", kind="demo", output="demo")
        assert app.wait(until=lambda job: any(tmp_path.rglob("*.fcs")))["state"] == "running"
        if WINDOWS:  # where `terminate` gives it no chance to tidy up
            app.process.send_signal(signal.CTRL_BREAK_EVENT)
            app.process.wait(60)
    assert list(tmp_path.iterdir()) == []


def test_a_form_starts_the_worker_early_and_a_killed_app_leaves_none(tmp_path):
    task = {"kind": "demo", "output": "demo"}
    with App(tmp_path) as app:
        server = psutil.Process(app.process.pid)
        before = set(server.children(recursive=True))
        app.call("preview", **task)
        waiting = set(server.children(recursive=True)) - before
        assert waiting
        for process in (*before, server):
            process.kill()
        until(lambda: all(map(has_ended, waiting)))
    assert list(tmp_path.iterdir()) == []


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_snapshot_removes_new_outputs_and_leaves_the_neighbours(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    snapshot = Snapshot([tmp_path / "a" / "b" / "lab.mudflow"])
    with atomic_path(tmp_path / "a" / "b" / "lab.mudflow") as partial:
        partial.write_text("half")
        shutil.copy(partial, partial.with_name(".killed.partial"))
    snapshot.restore()
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"kind": "train", "output": "lab.mudflow"}, "exists already"),
        ({"kind": "train", "output": "samples.csv"}, "must end in .mudflow"),
        ({"kind": "train", "output": "b.mudflow", "skipped_samples": TUBES}, "Tick at"),
        ({"kind": "gate", "output": "training"}, "files that mudflow did not write"),
        ({"kind": "gate", "output": ""}, "name of their own"),
        ({"kind": "discover", "output": "results"}, "results of `mudflow gate`"),
    ],
)
def test_work_that_would_overwrite_something_is_refused_before_it_starts(app, task, message):
    task = {"workspace": "training/gates.wsp", "model": "lab.mudflow", "inputs": ["new"], **task}
    assert message in app.call("preview", **task)["problem"]
    assert message in app.refusal("start", **task)


def test_the_command_shown_trains_the_same_model(app, scratch, monkeypatch):
    tree = app.call("workspace", path="training/gates.wsp")["populations"]
    unticked = [tuple(path) for path in tree if {"CD4 T cells", "Ki-67+"} & set(path)]
    (scratch / "panel.csv").write_text("channel,marker\nCD3,CD3e\n")
    task = Train(
        "training/gates.wsp",
        "scratch/app.mudflow",
        skipped_samples=frozenset(TUBES) - {TUBES[1]},
        skipped_populations=frozenset(unticked),
        panel="scratch/panel.csv",
    )
    task.run(Root(app.folder), silent)
    shown = msgspec.structs.replace(task, output="scratch/command.mudflow")
    monkeypatch.chdir(app.folder)
    words = shlex.split(shown.command(Root(app.folder)))[1:]
    assert CliRunner().invoke(build_app(), [*words, "--no-report"]).exit_code == 0
    model = mudflow.load_model(scratch / "app.mudflow")
    assert (model.sample_count, len(model.tree)) == (1, len(tree) - len(unticked))
    assert "CD3e" in {each.marker for each in model.panel.channels}
    assert (scratch / "app.mudflow").read_bytes() == (scratch / "command.mudflow").read_bytes()


def test_of_two_samples_with_one_name_only_the_ticked_one_is_learned(app, scratch):
    text = (app.folder / "training" / "gates.wsp").read_text()
    for plate, donor in (("a", "donor_01"), ("b", "donor_02")):
        (scratch / plate).mkdir()
        shutil.copy(app.folder / "training" / f"{donor}.fcs", scratch / plate / "A1.fcs")
        text = text.replace(f'uri="{donor}.fcs', f'uri="{plate}/A1.fcs')
    (scratch / "gates.wsp").write_text(text)
    task = {"kind": "train", "workspace": "scratch/gates.wsp", "output": "b.mudflow"}
    command = app.call("preview", **task, skipped_samples=["scratch/a/A1.fcs"])["command"]
    assert command == "mudflow train scratch/gates.wsp scratch/b/A1.fcs -o b.mudflow"


@pytest.mark.parametrize("name", ["a,b", "tube [1]", "all*", "Q1: CD4- , CD8+"])
def test_an_unticked_name_excludes_itself_alone(name):
    (pattern,) = split_names([exactly(name)])
    assert Source(name, None).is_called(pattern)
    assert not any(Source(other, None).is_called(pattern) for other in ("a", "tube 1", "all of it"))
