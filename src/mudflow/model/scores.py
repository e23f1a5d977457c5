"""A prediction against the manual gates, population by population."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mudflow.core.f1 import f1_score
from mudflow.core.membership import Membership
from mudflow.core.tree import PopulationPath
from mudflow.model.result import Result

FEWEST_SCORED_EVENTS = 10


@dataclass(frozen=True)
class Score:
    """Event counts of one population in one sample. `events` are all that have a known label."""

    sample: str
    path: PopulationPath
    events: int
    manual: int
    predicted: int
    shared: int

    @property
    def scored(self) -> bool:
        """Whether there are enough events for F1 to mean anything."""
        return max(self.manual, self.predicted) >= FEWEST_SCORED_EVENTS

    @property
    def f1(self) -> float:
        return f1_score(self.shared, self.manual, self.predicted, empty=0.0)


def compare(manual: Membership, result: Result) -> list[Score]:
    """Score each population that both sides could decide, leaving out unknown events."""
    scores = []
    for path in result.tree:
        if path in manual.masks and path in result.membership.masks:
            known = ~manual.unknown[path] if path in manual.unknown else slice(None)
            true, found = manual.masks[path][known], result.membership.masks[path][known]
            counts = (int(np.count_nonzero(mask)) for mask in (true, found, true & found))
            scores.append(Score(result.name, path, len(true), *counts))
    return scores


def mean_f1(scores: Iterable[Score]) -> dict[PopulationPath, float]:
    """Each population's F1, averaged over the samples in which it is scored."""
    each = defaultdict(list)
    for score in scores:
        if score.scored:
            each[score.path].append(score.f1)
    return {path: float(np.mean(values)) for path, values in each.items()}
