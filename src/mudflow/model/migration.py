"""Reading model format 1.

Its `auto` kept drawn gates as the classifier of a learned step. Its baseline fed other checks.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from mudflow.core.arrays import Array, Floats, Integers
from mudflow.gates.gating import Gate, is_negated
from mudflow.model.model import Model, Population
from mudflow.model.placers import placer_from_reference
from mudflow.predict.learned_edits import WITH_LEARNED_EDITS, decider_from, from_folder
from mudflow.predict.sequence import Decider
from mudflow.predict.steps import Combined, Drawn, Learned, Step, Timed, decided_by
from mudflow.quality.baseline import Baseline
from mudflow.quality.learning import baseline_of, spread_over
from mudflow.quality.space import Signal
from mudflow.quality.summary import FEWEST_EVENTS, MOST_EVENTS

_FOLLOWED_GATES = "followed gates"


class _Outline(msgspec.Struct):
    """A gate on some columns of a step's features."""

    gate: Gate
    columns: tuple[int, ...]


def holds_drawn_gates(method: str, arrays: Mapping[str, Array]) -> bool:
    if method == WITH_LEARNED_EDITS and "classifier/method" in arrays:
        return holds_drawn_gates(*_base(arrays))
    return method == _FOLLOWED_GATES


def drawn_steps(
    step: Learned, method: str, arrays: Mapping[str, Array]
) -> Iterator[tuple[Step, Decider | None]]:
    """A step for each gate, then one for each round of edits that was learned on top of them."""
    if method == _FOLLOWED_GATES:
        outlines = msgspec.json.decode(arrays["classifier/outlines"].tobytes(), type=list[_Outline])
        for path, each in zip(decided_by(step), outlines, strict=True):
            features = tuple(step.features[column] for column in each.columns)
            yield Drawn(path, each.gate, features, decided_by(step)), None
        return
    yield from drawn_steps(step, *_base(arrays))
    own = {
        name: array
        for name, array in arrays.items()
        if not name.startswith(("classifier/base/", "classifier/method"))
    }
    width = int(arrays["classifier/sizes"][1])
    revision = msgspec.structs.replace(step, features=step.features[:width], revises=True)
    yield revision, decider_from(method, own)


def time_step(
    step: Timed,
    steps: Sequence[Step],
    populations: Sequence[Population],
    arrays: Mapping[str, Array],
) -> Timed:
    """Format 1 kept no Time gate's shape. One that is negated and held few events marks faults."""
    events = {each.path: each.training_events for each in populations}
    whole = events.get(step.path[:-1], arrays["reference/weights"].sum())
    booleans = [each for each in steps if isinstance(each, Combined)]
    negated = is_negated(step.path, {each.path: each.boolean for each in booleans})
    return Timed(step.path, marks_faults=negated and bool(events.get(step.path, 0) < whole / 2))


def with_placer(model: Model) -> Model:
    return replace(model, sequence=replace(model.sequence, placer=placer_from_reference(model)))


def relearned_baseline(model: Model, stored: Mapping[str, Array]) -> Baseline:
    """From the training events that the model keeps, and the stored numbers that still serve."""
    reference, axes = model.reference, model.panel.axes
    signals = msgspec.json.decode(stored["signals"].tobytes(), type=list[Signal])
    kept = [at for at, signal in enumerate(signals) if signal.axis in axes]
    signals = [signals[at] for at in kept]

    def values(events: Integers) -> Floats:
        scaled = reference.values[events]
        return np.array(
            [s.axis.scale.inverse(scaled[:, axes.index(s.axis)]) for s in signals], "f4"
        )

    def tube(number: int) -> Floats:
        """Rare populations were kept whole, so they are thinned to their share in the tube."""
        events, random = np.flatnonzero(reference.samples == number), np.random.default_rng(0)
        chances = reference.weights[events] / reference.weights[events].max()
        return values(
            random.permutation(events[random.random(len(events)) < chances])[:MOST_EVENTS]
        )

    # Samples past the count are the findings that the model has learned since.
    is_finding = reference.samples >= model.sample_count
    numbers, sizes = np.unique(reference.samples[~is_finding], return_counts=True)
    numbers = numbers[sizes >= min(FEWEST_EVENTS, sizes.max())]
    tubes = [tube(number) for number in numbers[spread_over(len(numbers))]]
    coefficients = stored["coefficients"][:, kept][:, :, kept]
    usual = baseline_of(signals, tubes, coefficients, stored["doubt"], stored["counts"])
    usual = usual.knowing(values(np.flatnonzero(is_finding)))
    return Baseline.from_arrays(usual.to_arrays(), len(model.populations))


def _base(arrays: Mapping[str, Array]) -> tuple[str, dict[str, Array]]:
    return arrays["classifier/method"].tobytes().decode(), from_folder("classifier/base", arrays)
