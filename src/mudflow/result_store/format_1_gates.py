"""The gates of a result that was stored in format 1, which kept only gains and offsets."""

import numpy as np
from msgspec.structs import replace

from mudflow.core.tree import PopulationPath, path_text
from mudflow.gates.gating import Gate
from mudflow.gates.geometry import moved
from mudflow.model.gates import Placement
from mudflow.model.model import Model
from mudflow.result_store.records import Record


def with_placements(record: Record, model: Model) -> Record:
    """They are under the model's channel names, and have no doubt."""
    if record.version or record.placements:
        return record
    placements = tuple(
        (path, Placement(_as_applied(gate, path, record, model)))
        for path, gate in model.gates.items()
        if not _may_have_departed(path, record)
    )
    automatic = record.automatic and with_placements(record.automatic, model)
    return replace(record, placements=placements, automatic=automatic)


def _as_applied(gate: Gate, path: PopulationPath, record: Record, model: Model) -> Gate:
    """Format 1 moved the events to the gate, so the gate goes the opposite way."""
    lines = {
        each.channel: (each.gain, each.offset)
        for each in record.corrections
        if path_text(path) in each.populations
    }
    titles = (model.panel.channel_of(axis).title for axis in gate.axes)
    gains, offsets = np.array([lines.get(title, (1, 0)) for title in titles]).T
    bounds = tuple(
        (
            None if low is None else float((low - offset) / gain),
            None if high is None else float((high - offset) / gain),
        )
        for (low, high), gain, offset in zip(gate.bounds, gains, offsets, strict=False)
    )
    return replace(gate, shape=moved(gate.shape, 1 / gains, -offsets / gains), bounds=bounds)


def _may_have_departed(path: PopulationPath, record: Record) -> bool:
    """A row edit overrules the gates of its population, of the ancestors and of their siblings."""
    row = next((row for row in record.statistics if row["population"] == path_text(path)), {})
    if row.get("count") == row.get("automatic_count", row.get("count")):
        return False
    return any(edit.population[:-1][: len(path) - 1] == path[:-1] for edit in record.edits)
