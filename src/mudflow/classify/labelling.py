"""From class probabilities to labels."""

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel


def most_likely(probabilities: Floats) -> tuple[Integers, Floats]:
    """Each event's best class, the first in a tie, and its probability."""
    labels = np.zeros(len(probabilities), np.int32)
    best = np.zeros(len(probabilities), np.float32)
    for label, column in enumerate(probabilities.T):
        _keep_better(np.require(column, np.float32, ["C", "W"]), label, labels, best)
    return labels, best


@kernel
def _keep_better(column: Floats, label: int, labels: Integers, best: Floats) -> None:
    for event in range(len(column)):
        labels[event] = np.int32(label) if column[event] > best[event] else labels[event]
        best[event] = max(column[event], best[event])
