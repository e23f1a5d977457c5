"""Manual gates: counts beside FlowJo's and FlowKit's, and speed beside FlowKit's.

python benchmarks/manual_gates.py [EVENTS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import DATA, best_seconds, show_ratio

from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.gates.apply import apply_gating

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import gate_files as files
from support.recount import compare_counts, flowjo_grid_counts, flowkit_results

SCATTER = ["FSC-A", "FSC-H", "SSC-A"]
STAINS = [f"FL{number}-A" for number in range(1, 28)]


def show_counts():
    print("study, populations, within 1% or 5 events (mudflow, FlowKit), exact on FlowJo's grid")
    for study in ("covid", "mouse", "spectral"):
        path = next((DATA / "studies" / study).glob("*.wsp"))
        counts = compare_counts(path)
        exact = sum(
            count == entry.gating.stored_counts[population]
            for entry, sample in locate_samples(read_workspace(path)).found
            for population, count in flowjo_grid_counts(sample, entry.gating).items()
        )
        ours, theirs = (
            sum(c.near(c.mudflow) for c in counts),
            sum(c.near(c.flowkit) for c in counts),
        )
        verdict = "met" if all(count.acceptable for count in counts) else "MISSED"
        print(f"{study}, {len(counts)}, ({ours}, {theirs}), {exact}: {verdict}")
        for c in counts:
            if not c.near(c.mudflow):
                print(
                    f"  {c.sample} {'/'.join(c.path[-2:])}: "
                    f"FlowJo {c.flowjo}, mudflow {c.mudflow}, FlowKit {c.flowkit}"
                )


def write_study(folder, events):
    """Simulated events under a chain of ten gates: six octagons and four rectangles."""
    random = np.random.default_rng(0)
    spill = np.eye(27) + random.uniform(0, 0.03, (27, 27)) * (1 - np.eye(27))
    stains = random.lognormal(7.5, 0.8, (events, 27)) @ spill
    values = np.column_stack([random.normal(1e5, 2e4, (events, 3)), stains])
    keywords = files.write_tube(
        folder / "tube.fcs", dict(zip(SCATTER + STAINS, values.T, strict=True))
    )
    turns = np.arange(8) * np.pi / 4
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    compensated = [f"Comp-{name}" for name in STAINS]
    planes = [SCATTER[:2], SCATTER[::2], *(compensated[i : i + 2] for i in range(0, 16, 2))]
    gates = []
    for number, plane in reversed(list(enumerate(planes))):
        if number < 6:
            corners = 1e5 + 5e4 * circle if number < 2 else np.exp(7.5 + 2 * circle)
            shape = "PolygonGate", *map(files.dimension, plane), files.vertices(*corners)
        else:
            shape = "RectangleGate", *(files.dimension(name, 300, 2e4) for name in plane)
        gates = [files.population(f"gate {number}", *shape, below=gates)]
    biex = {"length": 256, "maxRange": 262144, "width": -100, "pos": 4.41854, "neg": 0}
    scales = [files.scale("linear", name, minRange=0, maxRange=262144) for name in SCATTER]
    scales += [files.scale("biex", name, **biex) for name in STAINS + compensated]
    matrix = files.matrix(STAINS, STAINS, spill)
    entry = files.workspace_sample("tube.fcs", keywords, gates, scales=scales, extra=matrix)
    return files.write_workspace(folder / "gates.wsp", entry, groups={"All Samples": [1]})


def show_speed(events):
    with tempfile.TemporaryDirectory() as name:
        workspace = write_study(Path(name), events)
        last = {}

        def ours():
            [(entry, sample)] = locate_samples(read_workspace(workspace)).found
            last["mudflow"] = [*apply_gating(sample, entry.gating).masks.values()][-1].sum()

        def theirs():
            [result] = flowkit_results(workspace, {"tube.fcs": Path(name) / "tube.fcs"}).values()
            last["FlowKit"] = result.get_gate_count("gate 9")

        job = f"read {events:,} x 30 events and apply ten gates"
        show_ratio(job, best_seconds(ours), "FlowKit", best_seconds(theirs), 5)
        print("  events in the last gate:", ", ".join(f"{k} {n:,}" for k, n in last.items()))


if __name__ == "__main__":
    if DATA.is_dir():
        show_counts()
    show_speed(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
