"""From a score per class to probabilities."""

import numpy as np

from mudflow.core.arrays import Floats


def softmax(scores: Floats) -> Floats:
    """Of `(events, classes)` scores, which are overwritten. Column-major is the fast case."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores
