"""The report's plots, as the page takes them."""

from importlib import import_module
from typing import Any

import msgspec
import numpy as np

from mudflow.core.channels import Channel
from mudflow.core.sample import Sample
from mudflow.gates.shapes import Polygon
from mudflow.plots.axis import PlotAxis, ticks
from mudflow.plots.rendering import RenderedPlot
from mudflow.preprocess.axes import Axis, Projection


def axis_json(axis: PlotAxis) -> dict[str, Any]:
    marks = [(round(t.place, 4), t.major, t.text, t.power) for t in ticks(axis)]
    return {"title": axis.title, "ticks": marks}


def plot_json(rendered: RenderedPlot) -> dict[str, Any]:
    return {
        **msgspec.structs.asdict(rendered),
        "x": axis_json(rendered.x),
        "y": axis_json(rendered.y),
        "populations": [
            {**msgspec.structs.asdict(shown), "percent": rendered.percent(shown)}
            for shown in rendered.populations
        ],
    }


def warm_up() -> None:
    """Load what the first plot needs, while the user is still choosing a study."""
    import_module("pandas")  # pyarrow loads it to hand over its first column
    rows = np.zeros((2, 1), np.float32)
    sample = Sample.from_array("", (Channel("x", "x"),), rows)
    points = Projection(sample, [Axis("x")] * 2, None).scaled(rows)
    Polygon(((0, 0), (1, 0), (0, 1))).contains(points)
