"""Mild shifts that matter: the gates did not follow them, and a count would be different.

The tube's events are gated twice, as they are and with the shift undone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.core.verdict import Reason
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.panel import Prepared
from mudflow.quality.diagnosis import fold_change
from mudflow.quality.faults import Channels
from mudflow.quality.populations import short_name

# A count is materially wrong by this share of the larger figure, and so many counting errors.
_MATERIAL_SHARE, _COUNTING_ERRORS = 0.2, 3


def unfollowed_shift(
    tube: Channels,
    rows: Floats,
    prepared: Prepared,
    axes: Sequence[Axis],
    tree: PopulationTree,
    counts: Callable[[Floats], dict[PopulationPath, int]],
) -> list[Reason]:
    """`rows` are the tube's events, as the file has them. `counts` gates values on the `axes`."""
    if not (mild := np.flatnonzero(tube.mildly_shifted).tolist()):
        return []
    projection = prepared.projection(tuple(axes))
    unscaled = projection.unscaled(rows)
    scaled = projection.to_scales(unscaled.copy())
    found, changes = counts(scaled), []
    for at in mild:
        signal, mended = tube.usual.signals[at], scaled.copy()
        for row, axis in enumerate(axes):
            if axis.detector == signal.axis.detector and not axis.ratio:
                undone = signal.scaled_by(unscaled[row], -tube.fit.log_gains[at])
                mended[row] = axis.scale.forward(undone)
        for path, count in counts(mended).items():
            gap, larger = abs(count - found[path]), max(count, found[path])
            if gap > max(_MATERIAL_SHARE * larger, _COUNTING_ERRORS * np.sqrt(larger)):
                changes.append((gap / larger, at, path, count))
    if not changes:
        return []
    _, at, path, count = max(changes)
    text = (
        f"{fold_change(tube, at)} than in training, across cell types, and the gates did not "
        f"follow: {short_name(path, tree)} would be {count / len(rows):.2%} of the events "
        f"without the shift, not {found[path] / len(rows):.2%}."
    )
    return [Reason("technical", "shifted_channel", text)]
