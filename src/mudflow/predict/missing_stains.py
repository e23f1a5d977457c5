"""A gating sequence for a sample that lacks some of the stains."""

from collections.abc import Collection, Mapping

from mudflow.core.tree import PopulationPath
from mudflow.predict.sequence import Decider, GatingSequence
from mudflow.predict.steps import Combined, Step, decided_by, needed_by, skipping


def without_stains(
    sequence: GatingSequence, absent: Mapping[int, str], skippable: Collection[PopulationPath]
) -> tuple[GatingSequence, dict[PopulationPath, str]]:
    """The steps that can still run, and for each population that is lost, the stain it needs.

    `absent` names the stain of each axis that the sample lacks. A `skippable` population is lost
    like any other, but those under it are not.
    """
    steps: list[tuple[Step, Decider | None]] = []
    lost: dict[PopulationPath, str] = {}
    skipped: set[PopulationPath] = set()
    for step, decider in sequence:
        paths = decided_by(step)
        operands = (
            {part.path for part in step.boolean.operands} if isinstance(step, Combined) else ()
        )
        passed = skipped & {paths[0][:-1]} - set(operands)
        above = [lost[path] for path in sorted(needed_by(step) - passed) if path in lost]
        own = [absent[axis] for axis in getattr(step, "features", ()) if axis in absent]
        if not (above or own):
            steps.append((step, decider))
            continue
        lost |= dict.fromkeys(paths, (own or above)[0])
        for path in () if above else filter(skippable.__contains__, paths):
            steps.append((skipping(path), None))
            skipped.add(path)
    return GatingSequence.of(steps, sequence.placer), lost
