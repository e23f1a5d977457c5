"""A placed gate's doubt: the expected 1 - F1 of its population against the lab's own gating."""

from collections.abc import Iterable, Iterator, Mapping

from mudflow.core.tree import PopulationPath
from mudflow.predict.steps import Step, decided_by, needed_by

# From here on a gate is worth a look. Two operators seldom differ by as much.
DOUBTFUL = 0.25
# A gate that is all but empty, and that a few events lie near, is not worth a look.
_FEW_EVENTS = 5


def own_doubt(flips: float, count: float) -> float:
    """For a gate that holds `count` events, of which or beside which `flips` may be wrong."""
    return flips / (2 * (count + _FEW_EVENTS) + flips)


def inherited(
    steps: Iterable[Step], own: Mapping[PopulationPath, float]
) -> dict[PopulationPath, float]:
    """A population is also as wrong as the gates above it."""
    doubts: dict[PopulationPath, float] = {}
    for path, above in _with_doubt_above(steps, doubts):
        doubts[path] = 1 - (1 - above) * (1 - own.get(path, 0))
    return {path: doubts[path] for path in own}


def uninherited(
    steps: Iterable[Step], doubts: Mapping[PopulationPath, float]
) -> dict[PopulationPath, float]:
    """Each gate's own part in its doubt."""
    known, own = dict(doubts), {}
    for path, above in _with_doubt_above(steps, known):
        own[path] = max(1 - (1 - known.setdefault(path, above)) / (1 - above), 0)
    return {path: own[path] for path in doubts}


def _with_doubt_above(
    steps: Iterable[Step], doubts: Mapping[PopulationPath, float]
) -> Iterator[tuple[PopulationPath, float]]:
    """`doubts` is read as it grows. A step that revises gates leaves their doubt as it is."""
    for step in steps:
        needs = needed_by(step)
        above = max(doubts.get(path, 0) for path in needs)
        yield from ((path, above) for path in decided_by(step) if path not in needs)
