"""The report's plots, as the page takes them."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import msgspec
import numpy as np

from mudflow.core.channels import Channel
from mudflow.core.sample import Sample
from mudflow.core.tree import PopulationPath
from mudflow.gates.shapes import Polygon
from mudflow.preprocess.axes import Axis, Projection
from mudflow.report.axis import PlotAxis, ticks
from mudflow.report.panels import Panel


def axis_json(axis: PlotAxis) -> dict[str, Any]:
    marks = [(round(t.place, 4), t.major, t.text, t.power) for t in ticks(axis)]
    return {"title": axis.title, "ticks": marks}


def panel_json(panel: Panel, paths: Sequence[PopulationPath]) -> dict[str, Any]:
    """A population goes by its place among `paths`."""
    return {
        **msgspec.structs.asdict(panel),
        "x": axis_json(panel.x),
        "y": axis_json(panel.y),
        "populations": [
            {
                **msgspec.structs.asdict(shown),
                "index": paths.index(shown.path),
                "percent": panel.percent(shown),
            }
            for shown in panel.populations
        ],
    }


def warm_up() -> None:
    """Load what the first plot needs, while the user is still choosing a study."""
    import_module("pandas")  # pyarrow loads it to hand over its first column
    rows = np.zeros((2, 1), np.float32)
    sample = Sample.from_array("", (Channel("x", "x"),), rows)
    points = Projection(sample, [Axis("x")] * 2, None).scaled(rows)
    Polygon(((0, 0), (1, 0), (0, 1))).contains(points)
