"""The counts that other gates would give, soon enough to follow a drag."""

from collections.abc import Mapping
from dataclasses import replace

from mudflow.core.arrays import Integers
from mudflow.core.membership import PackedMasks
from mudflow.core.sample import take_rows
from mudflow.core.tree import PopulationPath
from mudflow.gates.gating import Gate
from mudflow.model.result import Result


def counts_with(
    result: Result, gates: Mapping[PopulationPath, Gate], crossing: Integers, *, adapt: bool
) -> dict[PopulationPath, int]:
    """Those of `result.with_gates(gates)`, from only the events that are `crossing` one of them.

    No other event can change population. They are given in rising order.
    """
    if not len(crossing):
        return result.counts
    if result.model is None or result.model.sequence.deciders:
        # A classifier adapts to the whole sample.
        return result.with_gates(dict(gates.items()), adapt=adapt).counts
    rows = take_rows(result.sample, crossing)
    sample = replace(result.sample, event_count=len(rows), read_rows=lambda a, b: rows[a:b])
    before = {path: result.packed.at(path, crossing) for path in result.packed}
    part = replace(
        result,
        prepared=replace(result.prepared, sample=sample),
        membership=replace(result.membership, masks=PackedMasks.of(before, len(rows))),
        confidence=result.confidence[crossing],
        unassigned=result.unassigned[crossing],
    )
    after = part.with_gates(dict(gates.items()), adapt=adapt).counts
    return {path: n + after[path] - part.counts[path] for path, n in result.counts.items()}
