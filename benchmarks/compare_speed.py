"""`mudflow compare` on 1,000 simulated samples, 100 populations and 30 markers.

    python benchmarks/compare_speed.py [FOLDER]

Four samples are gated, and the others are their records with other numbers. The second group
differs in a tenth of its measures. A FOLDER keeps the results for the next run.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import run_process
from msgspec.structs import replace

import mudflow
from mudflow.core.channels import parse_channel
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.gates.gating import Gate, Gating
from mudflow.gates.shapes import Rectangle
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Logicle
from mudflow.result_store.records import event_table_path, write_record

SAMPLES, GATED, POPULATIONS, MARKERS, EVENTS, TARGET = 1000, 4, 100, 30, 20_000, 10


def gated(folder, random):
    channels = tuple(parse_channel(f"FL{n}-A", f"CD{n + 1}") for n in range(MARKERS))
    axes = [Axis(channel.detector, False, Logicle(262144, 0.8, 4.5, 0)) for channel in channels]
    for number in range(GATED):
        shape = EVENTS, MARKERS
        values = random.normal(0, 120, shape) + random.lognormal(10, 0.3, shape) * (
            random.random(shape) < 0.5
        )
        sample = mudflow.Sample.from_array("", channels, values.astype(np.float32))
        written = write_fcs(folder / "in" / f"s{number}.fcs", sample)
    gates, paths = {}, [()]
    for at in range(POPULATIONS):
        plot, high = at // 4, (at % 2, at // 2 % 2)
        sides = [(0.5, None) if each else (None, 0.5) for each in high]
        pair = tuple(axes[(2 * plot + n) % (MARKERS - 1)] for n in (0, 1))
        paths.append((*paths[plot], f"P{at}"))
        gates[paths[-1]] = Gate(pair, Rectangle(*zip(*sides, strict=True)))
    writer = WorkspaceWriter(folder / "gates.wsp")
    writer.add_sample(written, Gating(gates, None))
    model = mudflow.train(mudflow.read_study(writer.save()), "template", check=False)
    return mudflow.gate_files(model, folder / "in", folder / "results", report=False).records


def build(folder):
    random, results = np.random.default_rng(0), folder / "results"
    records = gated(folder, random)
    columns = [c for c in records[0].statistics[0] if c.startswith(("median", "count", "percent"))]
    changes = 1 - 0.2 * (random.random((POPULATIONS, len(columns))) < 0.1)
    for number in range(SAMPLES):
        record, name = records[number % GATED], f"s{number}"
        factors = random.lognormal(0, 0.2, changes.shape) * changes ** (number % 2)
        factors[:, :2] = np.minimum(factors[:, :1], 1)  # the count and its percentage
        rows = [
            row
            | {c: row[c] and type(row[c])(row[c] * f) for c, f in zip(columns, own, strict=True)}
            for row, own in zip(record.statistics, factors, strict=True)
        ]
        if number >= GATED:
            os.link(event_table_path(results, record.name), event_table_path(results, name))
        info = {"group": "ab"[number % 2], "donor": f"d{number // 2}"}
        own = replace(record.input, events=f"{number:x}")
        write_record(results, replace(record, name=name, input=own, statistics=rows, info=info))


def main(folder):
    if not (folder / "results").exists():
        build(folder)
    command = [sys.executable, "-m", "mudflow", "compare", folder / "results", "--by", "group"]
    for label, options in (("two groups", []), ("paired", ["--paired", "donor"])):
        before = sum(os.times()[2:4])
        seconds, memory = run_process([*command, *options, "-o", folder / label])
        cpu, verdict = sum(os.times()[2:4]) - before, "met" if seconds < TARGET else "MISSED"
        print(f"{label}: {seconds:.1f} s, {cpu:.1f} s of CPU, {memory:.2f} GB ({verdict})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
