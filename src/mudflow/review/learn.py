"""Learning what is usual from the training samples."""

from collections.abc import Sequence

import numpy as np

from mudflow.model import Model
from mudflow.preprocess.panel import Prepared
from mudflow.review.baseline import Baseline
from mudflow.training.labels import SampleLabels


def learn_baseline(
    model: Model, prepared: Sequence[Prepared], labels: Sequence[SampleLabels]
) -> Baseline:
    counts = [
        [each.event_count, *(each.count(path) if each.has(path) else -1 for path in model.tree)]
        for each in labels
    ]
    return Baseline(np.array(counts, np.int64))
