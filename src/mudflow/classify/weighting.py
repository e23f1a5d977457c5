"""How much each training event counts for in the papers' classifiers."""

import numpy as np

from mudflow.classify.contract import Settings, TrainingSet
from mudflow.core.arrays import Floats


def event_weights(training: TrainingSet, settings: Settings) -> Floats:
    """Float64. Class weighting is Rothwell's: every class gets an equal part of the same total."""
    weights = training.weights.astype(np.float64)
    if settings.class_weights:
        class_totals = np.bincount(training.labels, weights)
        weights *= (class_totals.mean() / class_totals)[training.labels]
    return weights
