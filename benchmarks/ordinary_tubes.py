"""Simulated tubes of the usual size, beside FlowKit and beside another installed mudflow.

    python benchmarks/ordinary_tubes.py OTHER/bin/mudflow                  every part
    python benchmarks/ordinary_tubes.py OTHER/bin/mudflow cohort --files 250

Each line is a ratio from one run: of the time on the clock, then of CPU time. Each program trains
its own model. The cohort needs 4 GB of temporary space, or the folder `$MUDFLOW_BENCHMARK_FILES`,
which is kept for the next run and shared with cohort.py. The part `prepare` only fills it.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cohort import MUDFLOW, run_watched, write_many

WORKSPACE, NEW = "study/training/gates.wsp", "study/new"


class Cost(NamedTuple):
    seconds: float
    cpu: float
    memory: float = 0.0
    messages: str = ""


def show(job, ours, peer, theirs, target):
    ratio = theirs.seconds / ours.seconds
    memory = f"; {ours.memory:.2f} GB against {theirs.memory:.2f}" if ours.memory else ""
    print(
        f"{job}: {ours.seconds:.3g} s, {peer} {theirs.seconds:.3g} s, {ratio:.2f}x "
        f"(target {target}x, {'met' if ratio >= target else 'MISSED'}); "
        f"CPU {ours.cpu:.3g} s against {theirs.cpu:.3g}, {theirs.cpu / ours.cpu:.2f}x{memory}",
        flush=True,
    )


@dataclass
class Bench:
    folder: Path
    kept: Path
    options: argparse.Namespace

    def run(self, program, *arguments, **environment):
        """`MODEL` stands for the program's own model. The output is in a new folder, `out`."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        arguments = [self.model(program) if each == "MODEL" else each for each in arguments]
        with tempfile.TemporaryFile("w+") as errors:
            before = sum(os.times()[2:4])
            try:
                seconds, memory = run_watched(
                    [program, *arguments, "-o", "out"],
                    cwd=self.folder,
                    env=os.environ | environment,
                    stderr=errors,
                )
            finally:
                errors.seek(0)
                messages = errors.read()
                if sys.exception():
                    print(messages, file=sys.stderr)
        return Cost(seconds, sum(os.times()[2:4]) - before, memory, messages)

    def warm(self, program, *arguments, repeats=1):
        """The best of some runs. One that had to compile does not count."""
        costs = [self.run(program, *arguments) for _ in range(repeats)]
        if any("Compiling" in cost.messages for cost in costs):
            costs.append(self.run(program, *arguments))
        return min(costs)

    def compare(self, job, target, *arguments, repeats=1):
        ours, theirs = (self.warm(each, *arguments, repeats=repeats) for each in self.programs)
        show(job, ours, "the other", theirs, target)
        return ours

    @property
    def programs(self):
        return MUDFLOW, self.options.other.absolute()

    def model(self, program):
        path = self.folder / f"{self.programs.index(program)}.mudflow"
        if not path.exists():
            command = [program, "train", WORKSPACE, "-o", path, "--no-check", "--no-report"]
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        return path

    def cohort(self, count):
        """Kernels are compiled first, since workers do not say when they do so."""
        files = write_many(self.kept, count)
        for program in self.programs:
            self.run(program, "gate", "MODEL", files[0])
        return files


def tube(bench):
    """A further tube costs the difference between a longer run and a shorter one."""
    import flowkit

    import mudflow
    from mudflow.core.parallel import limited_threads
    from mudflow.runs.gate import gate_files

    files, few = sorted((bench.folder / "study").rglob("*.fcs")), 2
    workspace = flowkit.Workspace(str(bench.folder / WORKSPACE), load_missing_file_data=True)
    strategy = workspace.get_gating_strategy(workspace.get_sample_ids(loaded_only=False)[0])
    model = bench.model(MUDFLOW)

    def counts(some):
        for file in some:
            assert len(strategy.gate_sample(flowkit.Sample(str(file))).report)

    def gating(report):
        def work(some):
            out = tempfile.mkdtemp(dir=bench.folder)
            assert len(gate_files(model, some, out, report=report, jobs=1).names) == len(some)

        return work

    def cost(work, some):
        start = time.perf_counter(), time.process_time()
        work(some)
        return time.perf_counter() - start[0], time.process_time() - start[1]

    def further(work):
        work(files[:1])
        short, long = (
            map(min, zip(*(cost(work, some) for _ in range(bench.options.repeats)), strict=True))
            for some in (files[:few], files)
        )
        return Cost(*((b - a) / (len(files) - few) for a, b in zip(short, long, strict=True)))

    events = mudflow.read(files[0]).event_count
    with limited_threads(1):
        theirs = further(counts)
        for report, target in ((False, 4), (True, 3)):
            job = f"a further tube of {events:,} events, with{'out' * (not report)} the report"
            show(job, further(gating(report)), "FlowKit's counts", theirs, target)


def cohort(bench):
    files = bench.cohort(bench.options.files)
    bench.compare(f"{len(files):,} files with the report", 3, "gate", "MODEL", *files)


def export(bench):
    files = bench.cohort(bench.options.export_files or bench.options.files)
    job = f"{len(files):,} files with --export flowjo,xlsx"
    ours = bench.compare(job, 1, "gate", "MODEL", *files, "--export", "flowjo,xlsx")
    print(f"  It kept {ours.cpu / ours.seconds:.2f} of {len(os.sched_getaffinity(0))} cores busy.")


def evaluate(bench):
    bench.compare("evaluate", 4, "evaluate", WORKSPACE)


def discover(bench):
    bench.compare("discover", 2, "discover", "MODEL", NEW)


def cluster(bench):
    bench.compare("cluster", 2, "cluster", NEW)


def demo(bench):
    """With no compiled kernels, and no list of fonts."""
    empty = "NUMBA_CACHE_DIR", "MPLCONFIGDIR"
    ours, theirs = (
        bench.run(each, "demo", **dict.fromkeys(empty, tempfile.mkdtemp(dir=bench.folder)))
        for each in bench.programs
    )
    show("the first demo", ours, "the other", theirs, 1.5)
    said, by_them = (each.messages.count("Compiling") for each in (ours, theirs))
    print(f"  Messages about compiling: {said} (target 1), against {by_them}.")


def single(bench):
    arguments = "gate", "MODEL", f"{NEW}/donor_08.fcs"
    bench.compare("one tube, whole process", 1, *arguments, repeats=bench.options.repeats)


def prepare(bench):
    write_many(bench.kept, bench.options.files)


def main():
    parts = {
        f.__name__: f for f in (tube, single, evaluate, discover, cluster, demo, cohort, export)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("other", type=Path, help="the other mudflow command")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)}, prepare")
    parser.add_argument("--files", type=int, default=1_000, help="in the cohort")
    parser.add_argument("--export-files", type=int, help="as many as --files by default")
    parser.add_argument("--events", type=int, default=30_000, help="in a tube of the small study")
    parser.add_argument("--repeats", type=int, default=3, help="of `tube` and `single`")
    options = parser.parse_args()
    chosen, parts = options.parts or list(parts), parts | {"prepare": prepare}
    if unknown := set(chosen) - set(parts):
        parser.error(f"unknown: {', '.join(unknown)}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from mudflow.simulate import write_demo_study

    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(os.environ.get("MUDFLOW_BENCHMARK_FILES", scratch)).absolute()
        write_demo_study(Path(scratch, "study"), events=options.events)
        for part in chosen:
            parts[part](Bench(Path(scratch), kept, options))


if __name__ == "__main__":
    main()
