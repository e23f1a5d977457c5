"""One job, two jobs, Dask and an interrupted run give the same folder, byte for byte."""

import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support import tubes
from support.cluster import running_cluster, wait_until

import mudflow
from mudflow.formats.fcs_write import write_fcs

FILES = 40
# Stops taking in results after three, so that the kill always comes midway. Its workers go on.
STALLING = """import sys, time, mudflow
model, output, *inputs = sys.argv[1:]
def progress(task, done, total):
    time.sleep(300 * ((task, done) == ("Gating", 3)))
mudflow.gate_files(model, inputs, output, jobs=2, progress=progress)"""


def contents(folder):
    local = (".lock", ".cache", "place.txt")
    files = (p for p in folder.rglob("*") if p.is_file() and not p.name.endswith(local))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def finished(folder):
    return len(list(folder.glob(".samples/*.json")))


@pytest.fixture(scope="module")
def cohort(small_model, tmp_path_factory):
    """Files whose names collide, one of them cut short, and what one job makes of them."""
    folder = tmp_path_factory.mktemp("cohort")
    for number in range(FILES):
        path = folder / "in" / f"site{number % 2}" / f"t{number // 2}.fcs"
        write_fcs(path, tubes.tube(seed=number))
    path.write_bytes(path.read_bytes()[:-500])
    inputs = sorted((folder / "in").iterdir())
    run = mudflow.gate_files(small_model, inputs, folder / "out", jobs=1)
    assert (len(run.names), len(run.failures)) == (FILES - 1, 1)
    return inputs, contents(folder / "out")


def command(model, inputs, output, *options):
    return [sys.executable, "-m", "mudflow", "gate", model, *inputs, "-o", output, *options]


def test_two_jobs_killed_and_resumed(small_model, cohort, tmp_path):
    inputs, expected = cohort
    with subprocess.Popen([sys.executable, "-c", STALLING, small_model, tmp_path, *inputs]) as run:
        wait_until(lambda: finished(tmp_path) == 3, "the first samples")
        workers = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert len(workers) >= 2
    assert not (tmp_path / "statistics.csv").exists()

    def gone(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: all(map(gone, workers)), "the orphans to stop")
    again = subprocess.run(
        command(small_model, inputs, tmp_path, "--jobs", "2"), capture_output=True, text=True
    )
    assert again.returncode == 3
    assert "Of these, 3 had not changed" in again.stdout
    assert "Not gated: Cannot read t19.fcs" in again.stderr
    assert contents(tmp_path) == expected


def test_dask_with_a_worker_killed_midway(small_model, cohort, tmp_path, tmp_path_factory):
    inputs, expected = cohort
    with running_cluster(tmp_path_factory.mktemp("dask")) as cluster:

        def progress(task, done, total):
            if (task, done) == ("Gating", 4):
                cluster.workers[0].kill()

        mudflow.gate_files(
            small_model, inputs, tmp_path, scheduler=cluster.address, progress=progress
        )
        assert cluster.workers[0].wait(10) != 0
    assert contents(tmp_path) == expected


@pytest.mark.parametrize("too_large", [".samples/model.mudflow", "report.html"])
def test_a_full_disk_leaves_only_whole_files(small_model, cohort, tmp_path, too_large):
    """A limit on the size of a file makes a write fail part of the way, as a full disk does."""
    resource = pytest.importorskip("resource", reason="Windows has no limit on the size of a file")
    inputs, expected = cohort
    room = len(expected[too_large]) - 1
    stopped = subprocess.run(
        command(small_model, inputs, tmp_path, "--jobs", "1"),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert stopped.returncode == 1
    assert "free space" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    left = contents(tmp_path)
    assert too_large not in left
    assert all(expected[name] == content for name, content in left.items() if name != "run.json")
    mudflow.gate_files(small_model, inputs, tmp_path, jobs=1)
    assert contents(tmp_path) == expected
