"""The shortest sequence of ordinary 2-D gates that captures a named finding or cluster."""

from pathlib import Path

from msgspec.structs import replace

from mudflow.core.arrays import Mask
from mudflow.core.f1 import f1_score
from mudflow.core.text import counted
from mudflow.core.tree import PopulationPath
from mudflow.discovery.examples import Examples
from mudflow.formats.gatingml_write import write_gatingml
from mudflow.gates.fitting import fit_outlines
from mudflow.gates.gating import Definition, Gate, Gating
from mudflow.model.inputs import Input, View, shared_view
from mudflow.model.model import Model, SuggestedGates
from mudflow.predict.steps import time_gates


def suggest_gates(
    view: View, examples: Examples, path: PopulationPath, inside: Mask
) -> SuggestedGates:
    """They start from the deepest population above `path` that a sorter could gate too."""
    model = view.model
    drawn = {*model.gates, *time_gates(model.sequence.steps)}
    depth = next((at for at in range(len(path) - 1) if path[: at + 1] not in drawn), len(path) - 1)
    held, points = examples.within(path[:depth]), examples.values[:, list(view.columns)].T
    gates = []
    for outline in fit_outlines(points, held, inside, examples.weights):
        held = held & outline.contains(points)
        axes = tuple(view.axes[row] for row in outline.rows)
        gates.append(Gate(axes, outline.shape, outline.inside))
    counts = (
        round(examples.weights[mask].sum(dtype=float)) for mask in (held & inside, held, inside)
    )
    return SuggestedGates(path[:depth], tuple(gates), f1_score(*counts, empty=1.0))


def suggestion_note(view: View, name: str, suggested: SuggestedGates) -> str:
    channel_of = view.model.panel.channel_of
    plots = (" against ".join(channel_of(a).title for a in gate.axes) for gate in suggested.gates)
    within = f" within {suggested.parent[-1]}" if suggested.parent else ""
    return (
        f"{name}, as {counted(len(suggested.gates), 'gate')}{within} (F1 {suggested.f1:.2f}): "
        f"{', then '.join(plots)}."
    )


def write_suggested_gates(file: Path, model: Model, example: Input) -> None:
    """As Gating-ML, under the gates that the model places on `example`."""
    model = shared_view(model, [example]).model
    result, timed = example.gate(model), time_gates(model.sequence.steps)

    def timeless(path: PopulationPath) -> PopulationPath:
        """One run's steady stretch says nothing of the next."""
        return tuple(name for depth, name in enumerate(path, 1) if path[:depth] not in timed)

    definitions: dict[PopulationPath, Definition] = {}
    for path, suggested in model.suggested_gates.items():
        above = (suggested.parent[: at + 1] for at in range(len(suggested.parent)))
        definitions |= {timeless(each): result.gates[each] for each in above if each not in timed}
        for step, gate in suggested.steps(path[-1]).items():
            axes = tuple(map(result.prepared.own_axis, gate.axes))
            definitions[timeless(step)] = replace(gate, axes=axes)
    write_gatingml(file, result.sample, Gating(definitions, result.spillover))
