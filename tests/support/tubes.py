"""Tiny two-colour tubes whose right answers are known without mudflow."""

import numpy as np
import pandas as pd

from mudflow.core.channels import parse_channel
from mudflow.core.sample import Sample, Spillover
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.gates.gating import Gate, Gating
from mudflow.gates.shapes import Rectangle
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear, Logicle

DETECTORS, MARKERS = ("FITC-A", "PE-A"), ("CD3", "CD19")
SCALE = Logicle(262144, 0.8, 4.5, 0)
CD3, CD19 = (Axis(detector, True, SCALE) for detector in DETECTORS)
TIME = Axis("Time", scale=Linear(0, 100))
CUT = float(SCALE.forward(np.array([1500.0]))[0])


def matrix(spill):
    return Spillover(DETECTORS, DETECTORS, ((1.0, spill), (0.02, 1.0)))


def signals(events=3000, seed=0):
    """True dye signals: thirds of T cells, B cells and neither."""
    random = np.random.default_rng(seed)
    kinds = random.integers(3, size=events)
    bright = random.lognormal(np.log(20_000), 0.3, (events, 2))
    return random.normal(0, 120, (events, 2)) + bright * (kinds[:, None] == [0, 1]), kinds


def tube(spill=0.3, stored=..., *, seed=0, names=DETECTORS, markers=MARKERS, events=3000):
    """`spill` is the true spillover, and `stored` the file's matrix if that is another."""
    values = signals(events, seed)[0] @ np.array(matrix(spill).coefficients)
    channels = tuple(map(parse_channel, (*names, "Time"), (*markers, "")))
    rows = np.column_stack([values, np.linspace(0, 99, events)]).astype(np.float32)
    spillover = matrix(spill) if stored is ... else stored
    return Sample.from_array(f"tube{seed}", channels, rows, spillover=spillover)


def exported(seed=0):
    """The same tube as FlowJo exports it once compensated."""
    headers = [f"Comp-{d} :: {m}" for d, m in zip(DETECTORS, MARKERS, strict=True)]
    return pd.DataFrame(signals(seed=seed)[0], columns=headers)


def box(*sides):
    axes, low, high = zip(*sides, strict=True)
    return Gate(axes, Rectangle(low, high))


GATES = {
    ("T",): box((CD3, CUT, None), (CD19, None, CUT)),
    ("B",): box((CD3, None, CUT), (CD19, CUT, None)),
}


def t_gate(dimmest):
    """Another gate for the T cells, whose CD3 lies around 20,000."""
    return box((CD3, float(SCALE.forward(np.array([float(dimmest)]))[0]), None), (CD19, None, CUT))


def workspace(folder, tubes, used=..., gates=GATES, name="gates.wsp"):
    """`used` is the workspace's matrix, if not each file's own. `gates` may be one per tube."""
    writer = WorkspaceWriter(folder / name)
    for at, sample in enumerate(tubes):
        written = write_fcs(folder / f"{sample.name}.fcs", sample)
        spillover = sample.spillover if used is ... else used
        writer.add_sample(
            written, Gating(gates[at] if isinstance(gates, list) else gates, spillover)
        )
    return writer.save()


def labelled_table(seed=0, events=900, names=("T", "B", "ungated")):
    values, kinds = signals(events, seed)
    table = pd.DataFrame(np.arcsinh(values / 150), columns=list(MARKERS))
    return table.assign(label=np.array(names, object)[kinds])


def gates_rightly(result, seed=0):
    kinds = signals(seed=seed)[1]
    return all((result.mask(name) == (kinds == at)).mean() > 0.999 for at, name in enumerate("TB"))


def clogged(*stretches, seed=0):
    """A tube that reads far too dim in these (start, stop) seconds, and which events came then."""
    sample = tube(seed=seed)
    rows = sample.to_numpy().copy()
    during = np.zeros(len(rows), bool)
    for start, stop in stretches:
        during |= (rows[:, -1] >= start) & (rows[:, -1] < stop)
    rows[during, :-1] = 0.3 * rows[during, :-1] - 3_000
    return Sample.from_array(sample.name, sample.channels, rows, spillover=sample.spillover), during
