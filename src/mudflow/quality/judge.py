"""Running the checks on one gated sample. No explanation hides another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.membership import deepest_population
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.core.verdict import Reason
from mudflow.predict.recounting import affected_by
from mudflow.predict.steps import time_gates
from mudflow.quality.acquisition import clog_reason
from mudflow.quality.baseline import Baseline
from mudflow.quality.counts import unfollowed_shift
from mudflow.quality.diagnosis import absent_markers, diagnose
from mudflow.quality.doubtful_gates import doubtful_gate_reasons
from mudflow.quality.faults import Channels
from mudflow.quality.phenotype import UnusualCells
from mudflow.quality.populations import (
    doubt_shares,
    doubts,
    few_events,
    odd_frequencies,
    short_name,
)
from mudflow.quality.space import SCATTER_STRETCH
from mudflow.quality.spillover import applied_coefficients
from mudflow.quality.summary import FEWEST_EVENTS, Summary, summarise, summary_events

if TYPE_CHECKING:
    from mudflow.model.result import Result

# Gates that were moved more than threefold deserve a look, even if they were moved rightly.
_LARGEST_CORRECTION = np.log(3)
_FAULTS_OF_VALUES = {"dead_channel", "swapped_channels", "shifted_channel", "compensation"}


@dataclass(frozen=True)
class Checked:
    """`looked_at` are the rows of the sample among which the `unusual` cells were sought."""

    reasons: tuple[Reason, ...]
    unusual: tuple[UnusualCells, ...] = ()
    looked_at: Integers = field(default_factory=lambda: np.empty(0, int))


def check_sample(result: Result) -> Checked:
    if (model := result.model) is None or (usual := model.baseline) is None:
        text = "The model holds nothing to check samples against. Train it again."
        return Checked((Reason("technical", "unchecked", text),))
    reasons = list(filter(None, [few_events(result.sample.event_count, usual.counts[:, 0])]))
    events = summary_events(result.sample.event_count)
    summary, checked = summarise(result.prepared, usual.signals, events), Checked(())
    steady = result.steadiness.keeps_rows(summary.rows)
    counted_share = _counted_share(result, summary.events[~steady])
    if clog := clog_reason(result.steadiness, result.percent_cut, counted_share):
        reasons.append(clog)
        summary = summary.only(np.flatnonzero(steady))
    if min(len(summary.events), len(usual.points)) >= FEWEST_EVENTS and len(summary.present):
        checked = _check_events(result, summary, usual.only(summary.present))
    reasons += checked.reasons
    counted = _count_reasons(result, usual, events) if len(events) else []
    placed = {path: each.doubt for path, each in result.placements.items()}
    if any(each.check in _FAULTS_OF_VALUES for each in reasons):
        counted = list(map(_qualified, counted))
    reasons += counted + doubtful_gate_reasons(result.tree, model.sequence.steps, placed)
    # Cells that training never had come first: nothing else in a verdict is as urgent.
    reasons.sort(key=lambda each: (each.check != "unseen_cloud", each.kind != "technical"))
    return Checked(tuple(reasons), checked.unusual, checked.looked_at)


def _check_events(result: Result, summary: Summary, usual: Baseline) -> Checked:
    assert result.model
    axes = result.model.panel.gated_axes
    applied = applied_coefficients(result.prepared, usual.signals)
    tube = Channels(usual, summary.values, summary.detected(), applied)
    diagnosis = diagnose(tube)
    reasons = list(diagnosis.reasons)
    if not any(each.kind == "technical" for each in reasons):
        reasons += _large_corrections(result, usual) or unfollowed_shift(
            tube, summary.rows, result.prepared, axes, result.tree, partial(_recounted, result)
        )
    mended, alive = diagnosis.mended, np.flatnonzero(~diagnosis.dead)
    if not len(alive):
        return Checked(tuple(reasons))
    if diagnosis.dead.any():
        mended = Channels(usual.only(alive), mended.values[alive], mended.detected[alive], None)
    survey, usual = mended.survey(), mended.usual
    looked_at, unusual = summary.events[: len(survey.points)], []
    for members in survey.novel_groups(usual.known_points, usual.enrichments):
        events = np.sort(looked_at[members])
        unusual.append(UnusualCells.of(events, members.mean(), survey.points[members], usual))
    biology = [_unusual_reason(each, result) for each in unusual] + absent_markers(mended)
    if any(each.check in ("compensation", "dead_channel") for each in reasons):
        biology = list(map(_qualified, biology))  # these faults cannot be undone
    return Checked((*reasons, *biology), tuple(unusual), np.sort(looked_at))


def _counted_share(result: Result, events: Integers) -> float:
    held = [result.packed.at(path, events) for path in result.packed]
    return float(np.any(held, axis=0).mean()) if held and len(events) else 1.0


def _count_reasons(result: Result, usual: Baseline, events: Integers) -> list[Reason]:
    assert result.model
    sequence, tree = result.model.sequence, result.tree
    timed = list(time_gates(sequence.steps))
    found: Floats | None = None
    # Where gates are placed, whole gates are doubted, and not single events.
    if not sequence.placer:
        masks = _masks_at(result, events)
        found = doubt_shares(result.confidence[events], list(map(masks.get, tree)))
    return [
        *odd_frequencies(tree, result.counts, usual.counts, timed),
        *doubts(tree, found, usual.doubt, float(result.unassigned.mean())),
    ]


def _recounted(result: Result, values: Floats) -> dict[PopulationPath, int]:
    """These events gated as the sample was, but for what depends on a gate that a person set."""
    assert result.model
    sequence, placements = result.model.sequence, result.placements
    by_hand = [path for path, each in placements.items() if each.source != "placed"]
    skipped = affected_by(sequence.steps, by_hand)
    # Gates that were not adapted to the sample have no doubt.
    if not sequence.placer or any(each.doubt is not None for each in placements.values()):
        sequence = sequence.adapted(values)
    masks = sequence.run(values).masks
    return {path: int(masks[path].sum()) for path in result.model.available if path not in skipped}


def _masks_at(result: Result, events: Integers) -> Mapping[PopulationPath, Mask]:
    return {path: result.packed.at(path, events) for path in result.packed}


def _qualified(reason: Reason) -> Reason:
    return replace(reason, text=f"{reason.text[:-1]} (the technical fault may explain this).")


def _unusual_reason(cells: UnusualCells, result: Result) -> Reason:
    places = deepest_population(result.tree, _masks_at(result, cells.events), len(cells.events))
    have = f"They have {cells.contrast}, and " if cells.contrast else ""
    text = (
        f"{cells.share:.{0 if cells.share > 0.095 else 1}%} of the events are of a kind that "
        f"training hardly had: {cells.phenotype}. {have}{_filed(places, result.tree)}."
    )
    return Reason("biology", "unseen_cloud", text)


def _filed(places: Integers, tree: PopulationTree) -> str:
    sizes = np.bincount(places + 1)
    place = int(sizes.argmax()) - 1
    where = (
        f"counted as {short_name(tree.paths[place], tree)}" if place >= 0 else "in no population"
    )
    return f"{sizes.max() / len(places):.0%} of them are {where}"


def _large_corrections(result: Result, usual: Baseline) -> list[Reason]:
    """Adaptation that moved a channel's bright cells a long way."""
    places = {signal.title: at for at, signal in enumerate(usual.signals) if not signal.free}
    moves = []
    for change in (each for each in result.corrections if each.channel in places):
        signal = usual.signals[at := places[change.channel]]
        level, scale = np.median(usual.bright[:, at], keepdims=True), signal.axis.scale
        before: Floats = scale.inverse(
            (scale.forward(signal.values(level)) - change.offset) / change.gain
        )
        move = float((signal.levels(before) - level)[0])
        moves.append((move / (1 if signal.stained else SCATTER_STRETCH), change.channel))
    move, title = max(moves, key=lambda each: abs(each[0]), default=(0.0, ""))
    if not abs(move) > _LARGEST_CORRECTION:
        return []
    text = (
        f"The gates were moved far to follow this sample: about {np.exp(abs(move)):.1f}-fold "
        f"{'up' if move > 0 else 'down'} in {title}."
    )
    return [Reason("technical", "large_correction", text)]
