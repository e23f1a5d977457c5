"""Whole processes: `mudflow gate` beside gate_peer.py, `--help`, and the first run's compiling.

`python benchmarks/gate_command.py [gate] [start]`. The events are simulated.
"""

import os
import pickle
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

from common import run_process, show_ratio

MUDFLOW = Path(sys.executable).with_name("mudflow")


def prepare(folder):
    """Runs in a process of its own, since a child's peak memory counts its parent's."""
    import numpy as np
    from gate_peer import read
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    import mudflow
    from mudflow.formats.fcs_write import write_fcs
    from mudflow.simulate import simulate_tube, write_demo_study

    demo = write_demo_study(folder / "study", donors=3, new_donors=1, extra_channels=12)
    for name, events in (("large", 1_000_000), ("small", 30_000)):
        write_fcs(folder / f"{name}.fcs", simulate_tube(9, events=events, extra_channels=12).sample)
    study = mudflow.read_study(demo.workspace)
    for method in ("mlp", "auto"):
        model = mudflow.train(study, method, check=False)
        model.save(folder / f"{method}.mudflow")
    channels = [channel.detector for channel in model.panel.gated_channels]
    events = model.gate(demo.training_files[0]).to_frame()
    combinations, first, labels = np.unique(
        events.iloc[:, 2:].to_numpy(), axis=0, return_index=True, return_inverse=True
    )
    network = make_pipeline(StandardScaler(), MLPClassifier((100, 50, 25), max_iter=10))
    with warnings.catch_warnings(action="ignore"):
        network.fit(read(demo.training_files[0], channels)[0].astype(np.float32), labels)
    peer = channels, network, list(events.columns[2:]), combinations, list(events.population[first])
    (folder / "peer.pickle").write_bytes(pickle.dumps(peer))


def best_run(command, repeats=3):
    return min(run_process(command) for _ in range(repeats))


def new_folder(folder):
    return tempfile.mkdtemp(dir=folder)


def gate(folder):
    for size in ("large", "small"):
        file = folder / f"{size}.fcs"
        peer = [sys.executable, Path(__file__).with_name("gate_peer.py"), folder / "peer.pickle"]
        theirs, their_memory = best_run([*peer, file, folder / "peer"], 2)
        for method in ("auto", "mlp"):
            command = [MUDFLOW, "gate", folder / f"{method}.mudflow", file, "--no-report"]
            # A new folder each time, or `gate` would only resume.
            ours, memory = min(run_process([*command, "-o", new_folder(folder)]) for _ in range(3))
            show_ratio(f"gate the {size} file, {method}", ours, "FlowKit + scikit-learn", theirs, 4)
            print(f"  peak memory {memory:.2f} GB against {their_memory:.2f} GB")


def start(folder):
    ours, numpy = (
        best_run(command, 9)[0]
        for command in ([MUDFLOW, "--help"], [sys.executable, "-c", "import numpy"])
    )
    print(f"mudflow --help {ours:.3f} s, import numpy {numpy:.3f} s")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    workspace, model = folder / "study" / "training" / "gates.wsp", folder / "first.mudflow"
    for method in ("auto", "mlp"):
        shutil.rmtree(folder / "kernels", ignore_errors=True)
        commands = (
            [MUDFLOW, "train", workspace, "-o", model, "--method", method],
            [MUDFLOW, "gate", model, folder / "small.fcs", "-o", folder / "first"],
        )
        times = []
        for _ in range(2):
            shutil.rmtree(folder / "first", ignore_errors=True)
            times.append(sum(run_process(command, env=environment)[0] for command in commands))
        cold, warm = times
        print(f"train and gate with {method}: {warm:.1f} s, plus {cold - warm:.1f} s of compiling")


if __name__ == "__main__":
    if sys.argv[1:2] == ["prepare"]:
        sys.exit(prepare(Path(sys.argv[2])))
    with tempfile.TemporaryDirectory() as scratch:
        run_process([sys.executable, __file__, "prepare", scratch])
        for job in sys.argv[1:] or ["gate", "start"]:
            {"gate": gate, "start": start}[job](Path(scratch))
