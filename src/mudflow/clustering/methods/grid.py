"""The occupied cells of a grid, for FLOCK and FlowGrid."""

from dataclasses import dataclass

import numpy as np

from mudflow.core.arrays import Floats, Integers


@dataclass(frozen=True)
class Cells:
    """`places` are `(cells, channels)` whole coordinates, and `of_event` indexes them."""

    places: Integers
    counts: Integers
    of_event: Integers


def occupied_cells(unit: Floats, bins: int) -> Cells:
    """Cut each channel, which runs from 0 to 1, into at most 256 equal bins."""
    places = np.minimum(unit * bins, bins - 1).astype(np.uint8, order="C")
    rows = places.view(f"S{places.shape[1]}")[:, 0]
    _, first, of_event, counts = np.unique(rows, True, True, True)
    return Cells(places[first].astype(np.int32), counts, of_event)
