"""A plot's frame as SVG. Samples share one copy of each, which keeps a long report small."""

import hashlib
from typing import NamedTuple

from mudflow.plots.axis import PlotAxis, Tick, ticks
from mudflow.plots.outlines import Line

SIDE = 200


class Frame(NamedTuple):
    """`marks` is the path of all the ticks. `across` and `up` are those with labels."""

    name: str
    x: PlotAxis
    y: PlotAxis
    marks: str
    across: list[Tick]
    up: list[Tick]


class Frames:
    """The frames that a page has asked for so far."""

    def __init__(self) -> None:
        self.used: dict[tuple[PlotAxis, PlotAxis], Frame] = {}

    def name(self, x: PlotAxis, y: PlotAxis) -> str:
        """Named by content, since the cells of a notebook share one document."""
        if (x, y) not in self.used:
            across, up = ticks(x), ticks(y)
            marks = [f"M{SIDE * t.place:.1f} {SIDE}v{5 if t.major else 2.5}" for t in across]
            marks += [f"M0 {SIDE * (1 - t.place):.1f}h-{5 if t.major else 2.5}" for t in up]
            name = "f" + hashlib.sha256(repr((x, y)).encode()).hexdigest()[:10]
            labelled = ([tick for tick in side if tick.text] for side in (across, up))
            self.used[x, y] = Frame(name, x, y, "".join(marks), *labelled)
        return self.used[x, y].name


def path_data(line: Line) -> str:
    return "M" + " ".join(f"{SIDE * x:.1f} {SIDE * (1 - y):.1f}" for x, y in line)
