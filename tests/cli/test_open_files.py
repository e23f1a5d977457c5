"""Commands that replace their results whole, while one of those is open in another program."""

import io
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import tubes
from support.platforms import held_open

from mudflow import gate_files
from mudflow.cli import build_app
from mudflow.clustering import pipeline
from mudflow.core.errors import FileInUseError
from mudflow.formats.fcs_write import write_fcs
from mudflow.result_store.folder import read_run

COMMANDS = {
    "cluster": "cluster in --method flowgrid --no-report -o out",
    "discover": "discover m.mudflow in --no-report -o out",
    "evaluate": "evaluate {workspace} --methods template --no-report -o out",
    "compare": "compare gated --by group --no-report -o out",
    "train": "train {workspace} --method template --no-check --no-report -o out/m.mudflow",
}
HELD = {
    "cluster": ("clusters.csv", "statistics.csv", "events/*"),
    "discover": ("findings.csv", "run.json"),
    "evaluate": ("summary.txt", "*.csv", "figures/*"),
    "compare": ("comparison.csv", "comparison.xlsx"),
    "train": ("m.mudflow",),
}


@pytest.fixture
def run(two_colours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    workspace = tubes.workspace(tmp_path / "in", [tubes.tube(seed=1), tubes.tube(seed=2)])
    two_colours.save("m.mudflow")

    def command(name, *more):
        words = [word.format(workspace=workspace) for word in COMMANDS[name].split()]
        build_app()([*words, *more], standalone_mode=False)

    return command


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_earlier_results_stay_whole_and_the_file_is_named(run, tmp_path, command):
    if command == "compare":
        rows = [(write_fcs(Path(f"{n}.fcs"), tubes.tube(seed=n)).path, n % 2) for n in range(6)]
        Path("s.csv").write_text("file,group\n" + "".join(f"{f},g{group}\n" for f, group in rows))
        gate_files(
            "m.mudflow", [file for file, _ in rows], "gated", samples="s.csv", report=False, jobs=1
        )
    run(command)
    before = contents(tmp_path / "out")
    for pattern in HELD[command]:
        file = max((tmp_path / "out").glob(pattern))
        with held_open(file), pytest.raises(FileInUseError, match=file.name):
            run(command, *(["--reference", "g1"] if command == "compare" else ["--seed", "1"]))
        assert contents(tmp_path / "out") == before


def test_a_log_of_the_users_own_may_stay_open(run, tmp_path):
    run("cluster")
    (log := tmp_path / "out" / "log.txt").touch()
    with held_open(log):
        run("cluster", "--seed", "1")
    assert read_run(tmp_path / "out")["seed"] == 1


def test_a_table_opened_during_the_work_can_be_closed_to_go_on(run, tmp_path, monkeypatch):
    run("cluster")
    excel, cluster = ExitStack(), pipeline.cluster

    def opening_a_table(*arguments, **options):
        excel.enter_context(held_open(tmp_path / "out" / "clusters.csv"))
        return cluster(*arguments, **options)

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def readline(self):
            excel.close()
            return "\n"

    monkeypatch.setattr(pipeline, "cluster", opening_a_table)
    monkeypatch.setattr(sys, "stdin", Terminal())
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    with excel:
        run("cluster", "--seed", "1")
    assert "clusters.csv: it is open" in screen.getvalue()
    assert read_run(tmp_path / "out")["seed"] == 1
