"""Writes `format_1.tar.xz`: simulated models and result folders, and what they gave when new.

Only commit 0723f77 (mudflow 0.1.0) may run this. What a later one writes proves nothing.
Result folders hold the absolute paths of their inputs, so it works in /data/study, which must
not exist yet. The models share most of their bytes, so the archive is far smaller than its files.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import mudflow
from mudflow.core.sample import Sample, Spillover
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.gates.gating import Boolean, Operand
from mudflow.simulate import Drift, draw_gates, simulate_tube

STUDY, KEPT = Path("/data/study"), Path(__file__).parent / "format_1.tar.xz"
METHODS = "auto", "mlp", "lda", "cart", "forest", "xgboost"
CHANNELS = "FSC-A", "SSC-A", "CD3", "CD4", "CD8", "CD19", "CD56", "Time"
EVENTS = 1_500
# With few other cells, so few events still fill each gate.
ABUNDANCE = {"granulocyte": 0.3, "debris": 0.3, "dead": 0, "doublet": 0, "B": 2, "NK": 2}
DRIFTS = {
    1: Drift(),
    2: Drift(gain={"CD3": 2.0, "CD4": 0.5, "FSC-A": 1.15}),
    3: Drift(gain={"CD3": 0.5, "CD8": 2.0, "SSC-A": 1.2}),
    4: Drift(gain={"CD4": 2.0, "CD8": 0.5, "FSC-A": 0.85}),
    5: Drift(gain={"CD3": 1.5, "FSC-A": 1.1}),
    6: Drift(gain={"CD3": 0.3, "CD4": 0.4}),
    7: Drift(),
}
TRAINING, NEW, USUAL = (1, 2, 3, 4), (5, 6), 7
LABELS = {
    "CD4 T": ("naive CD4 T", "memory CD4 T"),
    "CD8 T": ("naive CD8 T", "memory CD8 T"),
    "B": ("B", "plasmablast"),
    "NK": ("NK",),
}
ASSAY = """name = "T-cell subsets"

[blood_counts.ALC]
population = "Lymphocytes"
unit = "cells/uL"

[measures."CD4 count"]
kind = "absolute"
of = "CD4 T cells"
blood_count = "ALC"
low = 500
high = 1500
review = { low = 200 }

[measures."CD4:CD8"]
kind = "ratio"
of = "CD4 T cells"
per = "CD8 T cells"
"""


def run(*arguments):
    subprocess.run([sys.executable, "-m", "mudflow", *arguments], cwd=STUDY, check=True)


def small_tube(donor):
    """Stained for `CHANNELS` alone, and with NK cells only in the new donors."""
    abundance = ABUNDANCE | ({} if donor in NEW else {"NK": 0})
    tube = simulate_tube(donor, events=EVENTS, abundance=abundance, drift=DRIFTS[donor])
    whole, values = tube.sample, tube.sample.to_numpy().copy()
    kept = [at for at, each in enumerate(whole.channels) if (each.marker or each.name) in CHANNELS]
    stains = [at for at, each in enumerate(whole.channels) if each.stained]
    dyes = [stains.index(at) for at in kept if at in stains]
    matrix = np.array(whole.spillover.coefficients)
    part = matrix[np.ix_(dyes, dyes)]
    light = (values[:, stains] @ np.linalg.inv(matrix))[:, dyes]
    values[:, [stains[dye] for dye in dyes]] = light @ part
    detectors = tuple(whole.spillover.detectors[dye] for dye in dyes)
    spillover = Spillover(detectors, detectors, tuple(map(tuple, part.tolist())))
    channels = tuple(whole.channels[at] for at in kept)
    sample = Sample.from_array(whole.name, channels, values[:, kept], spillover=spillover)
    return replace(tube, sample=replace(sample, keywords=whole.keywords))


def small_gating(donor, sample):
    """A Time gate, a polygon, rectangles and a Boolean gate, moved to fit this donor."""
    gating = draw_gates(donor, events=EVENTS, drift=DRIFTS[donor])
    drawn = {path[-1]: gate for path, gate in gating.definitions.items()}
    lymphocytes = "Time", "Lymphocytes"
    b_cells, t_cells = (*lymphocytes, "B cells"), (*lymphocytes, "T cells")
    subsets = (*t_cells, "CD4 T cells"), (*t_cells, "CD8 T cells")
    gates = {path: drawn[path[-1]] for path in (("Time",), lymphocytes, b_cells, t_cells, *subsets)}
    gates[*lymphocytes, "B or T"] = Boolean("or", (Operand(b_cells), Operand(t_cells)))
    detectors = {channel.detector for channel in sample.channels}
    scales = {key: scale for key, scale in gating.scales.items() if key[0] in detectors}
    return replace(gating, definitions=gates, spillover=sample.spillover, scales=scales)


def write_inputs():
    for folder in ("training", "labelled", "new", "models", "expected"):
        (STUDY / folder).mkdir(parents=True)
    workspace = WorkspaceWriter(STUDY / "training" / "gates.wsp")
    for donor in TRAINING:
        tube = small_tube(donor)
        written = write_fcs(STUDY / "training" / f"{tube.sample.name}.fcs", tube.sample)
        workspace.add_sample(written, small_gating(donor, tube.sample))
        table = tube.sample.to_frame().drop(columns="Time")
        stains, matrix = list(tube.sample.spillover.dyes), tube.sample.spillover.coefficients
        table[stains] = table[stains].to_numpy() @ np.linalg.inv(matrix)
        table["label"] = np.select([tube.of_type(*of) for of in LABELS.values()], list(LABELS), "")
        table.to_parquet(STUDY / "labelled" / f"{tube.sample.name}.parquet")
    workspace.save()
    for donor in NEW:
        write_fcs(STUDY / "new" / f"donor_{donor:02}.fcs", small_tube(donor).sample)
    write_fcs(STUDY / "usual.fcs", small_tube(USUAL).sample)
    (STUDY / "new" / "empty.fcs").touch()
    rows = "donor_05.fcs,control,1800", "donor_06.fcs,treated,300", "empty.fcs,treated,"
    (STUDY / "samples.csv").write_text("\n".join(["file,group,ALC", *rows, ""]))
    (STUDY / "assay.toml").write_text(ASSAY)


def write_gated(model, folder):
    """Donor 5 is corrected twice and then approved. The empty file fails."""
    options = {"samples": STUDY / "samples.csv", "assay": STUDY / "assay.toml", "report": False}
    mudflow.gate_files(STUDY / "models" / model, STUDY / "new", STUDY / folder, **options)
    results = mudflow.open_results(STUDY / folder)
    result = results.result("donor_05")
    events = result.sample.to_frame()
    cd3, b_cells = events["BV421-A"].to_numpy(), result.mask("B cells")
    cd4_cells = result.mask("CD4 T cells")
    bright = cd4_cells & (cd3 > np.quantile(cd3[cd4_cells], 0.7))
    results.correct("donor_05", bright, "CD4 T cells", remove=True, reviewer="AB")
    results.correct("donor_05", np.flatnonzero(b_cells)[:3], "CD8 T cells", reviewer="AB")
    results.approve("donor_05", "CD")


def main():
    assert mudflow.__version__ == "0.1.0"
    assert not STUDY.exists()
    write_inputs()
    new, quick = ("new/donor_05.fcs", "new/donor_06.fcs"), ("--no-check", "--no-report")
    for method in METHODS[1:]:
        run(
            "train",
            "training/gates.wsp",
            "--method",
            method,
            "-o",
            f"models/{method}.mudflow",
            *quick,
        )
    run("train", "training/gates.wsp", "-o", "models/auto_drawn.mudflow", "--no-report")
    run("train", "labelled", "--label-column", "label", "-o", "models/auto_labels.mudflow", *quick)
    write_gated("mlp.mudflow", "gate")
    write_gated("auto_drawn.mudflow", "gate_drawn")
    run("discover", "models/mlp.mudflow", *new, "-o", "discover", "--no-report")
    run("cluster", *new, "--clusters", "6", "-o", "cluster", "--no-report")
    run("discover", "models/auto_drawn.mudflow", *new, "-o", "discover_drawn", "--no-report")
    for base, lessons, name in (
        ("mlp", ["gate"], "correction"),
        ("auto_drawn", ["gate_drawn"], "correction_drawn"),
        ("mlp", ["discover", "--name", "1=NK cells"], "finding"),
        ("auto_drawn", ["discover_drawn", "--name", "1=NK cells"], "finding_drawn"),
    ):
        start = f"models/{base}.mudflow"
        run("train", "--from", start, "--add", *lessons, "-o", f"models/{name}.mudflow", *quick)
    run("match", "discover", "cluster", "-o", "expected/matches.csv")

    verdicts = {}
    for file in sorted((STUDY / "models").glob("*.mudflow")):
        model = mudflow.load_model(file)
        results = [
            model.gate(STUDY / each, compensation="acquisition") for each in (*new, "usual.fcs")
        ]
        events = pd.concat([result.to_frame() for result in results], ignore_index=True)
        events.to_parquet(STUDY / "expected" / f"{file.stem}.parquet", compression="zstd")
        verdicts[file.stem] = [result.review.verdict for result in results]
    (STUDY / "expected" / "verdicts.json").write_text(json.dumps(verdicts, indent=1) + "\n")

    with tarfile.open(KEPT, "w:xz") as archive:
        for entry in sorted(STUDY.iterdir()):
            if entry.name not in ("training", "labelled", "discover_drawn"):
                archive.add(entry, entry.name)
    shutil.rmtree(STUDY)


if __name__ == "__main__":
    main()
