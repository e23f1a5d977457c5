"""Running the checks on one gated sample, and leaving out what a technical fault explains."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mudflow.core.arrays import Floats, Integers
from mudflow.core.tree import PopulationTree
from mudflow.core.verdict import Reason, Review
from mudflow.predict.steps import time_gates
from mudflow.quality.acquisition import clog_reason
from mudflow.quality.baseline import Baseline
from mudflow.quality.channels import ChannelCheck, gain_limits
from mudflow.quality.doubtful_gates import doubtful_gate_reasons
from mudflow.quality.novelty import NovelGroup, Survey, novel_groups, novelty_reason
from mudflow.quality.populations import (
    doubt_shares,
    doubts,
    few_events,
    odd_frequencies,
    short_name,
)
from mudflow.quality.space import SCATTER_STRETCH, to_levels
from mudflow.quality.spillover import applied_coefficients
from mudflow.quality.summary import FEWEST_EVENTS, Summary, summarise, summary_events

if TYPE_CHECKING:
    from mudflow.model.result import Result


def review_sample(result: Result) -> Review:
    if result.model is None or (usual := result.model.baseline) is None:
        text = "The model holds nothing to check samples against. Train it again."
        return Review((Reason("technical", "unchecked", text),))
    reasons = list(filter(None, [few_events(result.sample.event_count, usual.counts[:, 0])]))
    events = summary_events(result.sample.event_count)
    masks = {path: result.packed.at(path, events) for path in result.packed}
    summary = summarise(result.prepared, usual.signals, events, result.tree, masks)
    if min(len(summary.places), len(usual.points)) >= FEWEST_EVENTS and len(summary.present):
        reasons += _event_reasons(result, summary, usual.only(summary.present))
    timed = list(time_gates(result.model.sequence.steps))
    frequencies = odd_frequencies(result.tree, result.counts, usual.counts, timed)
    checks = {each.check for each in reasons}
    if "unseen_cloud" in checks:
        reasons += frequencies[:1]
    elif checks <= {"few_events"} and len(events):
        # In a sample whose values are off, these would only be consequences.
        found = doubt_shares(result.confidence[events], list(map(masks.get, result.tree)))
        unassigned = float(result.unassigned.mean())
        if result.model.sequence.placer:
            found[:] = 0  # whole gates are doubted, below, and not single events
        reasons += frequencies + doubts(result.tree, found, usual.doubt, unassigned)
    placed = {path: each.doubt for path, each in result.placements.items()}
    reasons += doubtful_gate_reasons(result.tree, result.model.sequence.steps, placed)
    return Review(tuple(reasons))


def _event_reasons(result: Result, summary: Summary, usual: Baseline) -> Iterator[Reason]:
    signals = usual.signals
    levels = to_levels(signals, summary.values)
    if clog := clog_reason(result.steadiness, result.percent_cut):
        yield clog
        steady = np.flatnonzero(result.steadiness.keeps_rows(summary.rows))
        if len(steady) < FEWEST_EVENTS:
            return
        summary, levels = summary.only(steady), levels[:, steady]
    applied = applied_coefficients(result.prepared, signals)
    check = ChannelCheck(usual, *summary.typical(), applied)
    faults = check.faults()
    if any(each.check != "shifted_channel" for each in faults):
        yield from faults
        return

    survey = Survey.of(
        summary, levels, signals, usual.reference_histograms, check.likeness.log_gains
    )
    groups = novel_groups(survey, usual)
    if faults and groups:
        # Many abnormal cells can pass for a shift, which the other cells then do not show.
        abnormal = np.logical_or.reduce([group.members for group in groups])
        if len(others := survey.events[~abnormal]) >= FEWEST_EVENTS:
            rest = ChannelCheck(usual, *summary.only(others).typical(), applied)
            faults = faults if rest.shifted.any() else []
    if faults:
        groups = [group for group in groups if not check.upset[group.markers].all()]
    yield from faults or _large_corrections(result, usual)
    for group in groups:
        yield novelty_reason(group, signals, _filed(group, survey, summary.places, result.tree))


def _filed(group: NovelGroup, survey: Survey, places: Integers, tree: PopulationTree) -> str:
    shares = np.bincount(places[survey.events[group.members]] + 1, survey.shares[group.members])
    place = int(shares.argmax()) - 1
    where = (
        f"counted as {short_name(tree.paths[place], tree)}" if place >= 0 else "in no population"
    )
    return f"{shares.max() / group.share:.0%} of them are {where}"


def _large_corrections(result: Result, usual: Baseline) -> list[Reason]:
    """Adaptation that moved a channel's bright cells further than a shift may."""
    places = {signal.title: at for at, signal in enumerate(usual.signals)}
    limits, moves = gain_limits(usual), []
    for change in (each for each in result.corrections if each.channel in places):
        signal = usual.signals[at := places[change.channel]]
        level = np.median(usual.quantiles[:, at, 2], keepdims=True)
        scale = signal.axis.scale
        before: Floats = scale.inverse(
            (scale.forward(signal.values(level)) - change.offset) / change.gain
        )
        move = float((signal.levels(before) - level)[0]) / (
            1 if signal.stained else SCATTER_STRETCH
        )
        if abs(move) > max(1.25 * limits[at], np.log(3)):
            moves.append((abs(move), move, change.channel))
    if not moves:
        return []
    size, move, title = max(moves)
    text = (
        f"The gates were moved far to follow this sample: about {np.exp(size):.1f}-fold "
        f"{'up' if move > 0 else 'down'} in {title}."
    )
    return [Reason("technical", "large_correction", text)]
