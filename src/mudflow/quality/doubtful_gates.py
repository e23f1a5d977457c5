"""The gates of a sample that a reviewer should open."""

from collections.abc import Mapping, Sequence

from mudflow.core.short_names import short_names
from mudflow.core.text import listed
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.core.verdict import Reason
from mudflow.predict.doubts import DOUBTFUL, uninherited
from mudflow.predict.steps import Step

_MOST_NAMED = 5


def doubtful_gates(
    steps: Sequence[Step], doubts: Mapping[PopulationPath, float | None]
) -> list[PopulationPath]:
    """The worst first. One that is doubtful only through its parent needs no look of its own."""
    own = uninherited(steps, {path: each for path, each in doubts.items() if each is not None})
    return sorted((path for path in own if own[path] >= DOUBTFUL), key=lambda path: -own[path])


def doubtful_gate_reasons(
    tree: PopulationTree, steps: Sequence[Step], doubts: Mapping[PopulationPath, float | None]
) -> list[Reason]:
    if not (paths := doubtful_gates(steps, doubts)):
        return []
    names = short_names(PopulationTree([*tree, *paths]))
    each = (f"{names[path_text(path)]} (doubt {doubts[path]:.2f})" for path in paths)
    text = f"The lab might have placed these gates elsewhere: {listed(each, _MOST_NAMED)}."
    return [Reason("biology", "doubtful_gate", text)]
