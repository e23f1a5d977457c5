"""Time and peak memory of every command and main Python call, on simulated and real studies.

    python benchmarks/commands.py                                everything, in under 10 minutes
    python benchmarks/commands.py gate model.gate --sizes usual  some of it
    python benchmarks/commands.py train --cold small tenfold     more cold runs; --cold alone: none
    python benchmarks/commands.py --cold --sizes --real A/x.wsp  real studies, by their workspaces

A study has 6 gated tubes and 4 new ones of 18 channels, with 3,000 (small), 30,000 (usual) or
300,000 (tenfold) events each. `demo` has one size. A real study is trained on and gated whole.
A cold run starts from an empty NUMBA_CACHE_DIR.
Compiling takes as long at any size, so by default only the small runs are also made cold. A
command is timed from start to exit, and a Python call alone, as the first in its process.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import run_process

SIZES = {"small": 3_000, "usual": 30_000, "tenfold": 300_000}
# Each runs in its study's folder, and writes to `out`. The second part lists what it needs there.
COMMANDS = {
    "--help": ("--help", ()),
    "demo": ("demo -o out", ()),
    "inspect": ("inspect training/gates.wsp", ()),
    "train": ("train training/gates.wsp -o out/lab.mudflow", ()),
    "evaluate": ("evaluate training/gates.wsp -o out --methods auto --folds 3", ()),
    "gate": ("gate lab.mudflow new -o out", ("lab.mudflow",)),
    "discover": ("discover lab.mudflow new -o out", ("lab.mudflow",)),
    "cluster": ("cluster new -o out --method flowsom", ()),
    "export": ("export gated flowjo-polygons xlsx", ("lab.mudflow", "gated")),
    "match": ("match gated gated_training", ("lab.mudflow", "gated", "gated_training")),
}
NEEDS = {
    "lab.mudflow": "train training/gates.wsp -o lab.mudflow --no-check --no-report",
    "gated": "gate lab.mudflow new -o gated --no-report",
    "gated_training": "gate lab.mudflow training/gates.wsp -o gated_training --no-report",
}
_STUDY = "study = mudflow.read_study('training/gates.wsp')"
_MODEL = "model = mudflow.load_model('lab.mudflow')"
# What is done first, and what is timed.
CALLS = {
    "mudflow.read": ("", "mudflow.read('new/donor_07.fcs').to_frame()"),
    "mudflow.read_study": ("", _STUDY),
    "mudflow.train": (_STUDY, "mudflow.train(study)"),
    "mudflow.evaluate": (_STUDY, "mudflow.evaluate(study, methods=['auto'], folds=3)"),
    "mudflow.load_model": ("", _MODEL),
    "model.gate": (_MODEL, "model.gate('new/donor_07.fcs').statistics"),
    "model.discover": (_MODEL, "model.discover('new/donor_07.fcs')"),
}
_TIMED = """import mudflow, time
{}
start = time.perf_counter()
{}
open('out/seconds', 'w').write(str(time.perf_counter() - start))"""
_WRITE = "from mudflow.simulate import write_demo_study as write; write('.', events={})"
REAL = {}
MUDFLOW = [sys.executable, "-m", "mudflow"]


def copy_study(workspace, folder):
    """Under the names that the simulated studies have."""
    (folder / "training").mkdir()
    shutil.copyfile(workspace, folder / "training" / "gates.wsp")
    (folder / "new").mkdir()
    for number, file in enumerate(sorted(workspace.parent.rglob("*.fcs"))):
        copy = shutil.copyfile(file, folder / "training" / file.name)
        (folder / "new" / (file.name if number else "donor_07.fcs")).hardlink_to(copy)


def study_in(scratch, size, job):
    """Made by other processes: a child's peak memory starts from its parent's."""
    folder = scratch / size
    if not folder.exists():
        folder.mkdir()
        if size in SIZES:
            run_process([sys.executable, "-c", _WRITE.format(SIZES[size])], cwd=folder)
        else:
            copy_study(REAL[size], folder)
    for name in COMMANDS[job][1] if job in COMMANDS else ["lab.mudflow"]:
        if not (folder / name).exists():
            run_process([*MUDFLOW, *NEEDS[name].split()], cwd=folder)
    return folder


def measure(job, folder, cache):
    """Seconds, CPU seconds of the whole process, and GB."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    for kind in ("flowjo-polygons", "xlsx"):
        shutil.rmtree(folder / "gated" / kind, ignore_errors=True)
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    is_call = job in CALLS
    command = (
        [sys.executable, "-c", _TIMED.format(*CALLS[job])]
        if is_call
        else [*MUDFLOW, *COMMANDS[job][0].split()]
    )
    before = os.times()
    with tempfile.TemporaryFile("w+") as errors:
        try:
            seconds, memory = run_process(command, cwd=folder, env=environment, stderr=errors)
        except SystemExit:
            errors.seek(0)
            sys.exit(f"{job} failed:\n{errors.read()}")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return float((folder / "out" / "seconds").read_text()) if is_call else seconds, cpu, memory


def is_absent(job):
    asked = [*MUDFLOW, job, "--help"]
    return job in COMMANDS and subprocess.run(asked, capture_output=True, check=False).returncode


def show(job, size, start, seconds, cpu, memory):
    print(f"{job:20}{size:9}{start:6}{seconds:9.2f}{cpu:9.2f}{memory:8.2f}", flush=True)


def main():
    jobs = [*COMMANDS, *CALLS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(jobs[1:])}")
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=list(SIZES))
    parser.add_argument("--cold", nargs="*", choices=SIZES, default=["small"])
    parser.add_argument("--real", nargs="+", type=Path, default=[], metavar="WORKSPACE")
    options = parser.parse_args()
    REAL.update({each.resolve().parent.name: each.resolve() for each in options.real})
    options.sizes += REAL
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"unknown: {', '.join(unknown)}")
    print(f"{'':20}{'size':9}{'start':6}{'seconds':>9}{'CPU':>9}{'GB':>8}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for job in options.jobs or jobs:
            if is_absent(job):
                print(f"{job:20}is not in this version")
                continue
            has_sizes, cache = job not in ("--help", "demo"), None
            for size in options.cold if has_sizes else options.cold[:1]:
                cache = tempfile.mkdtemp(dir=scratch)
                folder = study_in(scratch, size, job)
                show(job, size * has_sizes, "cold", *measure(job, folder, cache))
            if not cache:
                measure(job, study_in(scratch, "small", job), None)
            for size in options.sizes if has_sizes else ["small"]:
                folder = study_in(scratch, size, job)
                show(job, size * has_sizes, "warm", *measure(job, folder, cache))


if __name__ == "__main__":
    main()
