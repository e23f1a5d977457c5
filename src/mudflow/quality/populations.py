"""Checks on the gating itself: event numbers, frequencies, and how sure the model was."""

from collections.abc import Mapping, Sequence

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.core.verdict import Reason
from mudflow.quality.limits import PRIOR_SAMPLES, blended, student_quantile

DOUBTFUL = 0.7
# A model is surer of the samples that it learned from, so a new one is allowed this share of
# doubtful events plus a multiple of training's: in all, and averaged over the populations.
_ALLOWED_IN_ALL, _ALLOWED_IN_POPULATIONS, _ALLOWED_MULTIPLE = 0.05, 0.1, 1.5
# A model that was unsure even of those does not make a doubtful sample safe to sign.
_ALWAYS_DOUBTFUL, _MOST_UNASSIGNED = 0.3, 0.1
_ALWAYS_ENOUGH, _SELDOM_ENOUGH = 10_000, 1_000
# Of a frequency's log-odds from sample to sample, before any is seen.
_PRIOR_SPREAD = 0.45
# For each population. Few reach it, as a frequency must also be twofold outside training's range.
_FREQUENCY_ALARMS = 0.01
# So many events, or these shares of the parent or the population, are within a gate's play.
_FEWEST_EVENTS, _PARENT_PLAY, _OWN_PLAY = 30, 0.002, 0.1
_MOST_FREQUENCIES = 3


def short_name(path: PopulationPath, tree: PopulationTree) -> str:
    """The end of a path that no other population shares."""
    ends = (path[-depth:] for depth in range(1, len(path)))
    return path_text(next((e for e in ends if sum(p[-len(e) :] == e for p in tree) == 1), path))


def few_events(count: int, usual: Integers) -> Reason | None:
    fewest = int(usual.min())
    # A lab whose own tubes differ much in size will have smaller ones yet.
    least = fewest / 4 * np.sqrt(fewest / max(usual.max(), 1))
    if count >= max(min(least, _ALWAYS_ENOUGH), min(fewest / 2, _SELDOM_ENOUGH), 1):
        return None
    text = f"Too few events: {count:,}, where the training samples had {fewest:,} or more."
    return Reason("technical", "few_events", text)


def odd_frequencies(
    tree: PopulationTree,
    counts: Mapping[PopulationPath, int],
    usual: Integers,
    timed: Sequence[PopulationPath],
) -> list[Reason]:
    """`usual` is as in `Baseline.counts`. Time gates, `timed`, follow the run and not the cells."""
    columns = dict(zip([(), *tree], usual.T, strict=True))
    found = []
    for path in (path for path in tree if path in counts and path not in timed):
        known = (columns[path] >= 0) & (columns[path[:-1]] >= _FEWEST_EVENTS)
        parts, wholes = columns[path][known], columns[path[:-1]][known]
        count, whole = counts[path], counts[path[:-1]]
        if known.any() and whole and (excess := _excess(count, whole, parts, wholes)) > 1:
            low, high = (_percent(each) for each in np.sort(parts / wholes)[[0, -1]])
            parent = short_name(path[:-1], tree) if path[:-1] else "all events"
            text = (
                f"{short_name(path, tree)} is {_percent(count / whole)} of {parent}, against "
                f"{low if low == high else f'{low} to {high}'} in training."
            )
            found.append((excess, Reason("biology", "frequency", text)))
    return [reason for _, reason in sorted(found, key=lambda each: -each[0])[:_MOST_FREQUENCIES]]


def doubt_shares(confidence: Floats, masks: Sequence[Mask | None]) -> Floats:
    """The share of doubtful events in all, then in each population. NaN if it has few events."""
    doubtful = confidence < DOUBTFUL
    parts = [doubtful, *(doubtful[:0] if mask is None else doubtful[mask] for mask in masks)]
    return np.array([part.mean() if len(part) >= _FEWEST_EVENTS else np.nan for part in parts])


def doubts(
    tree: PopulationTree, found: Floats | None, usual: Floats, unassigned: float
) -> list[Reason]:
    """`found` and the rows of `usual` are `doubt_shares`."""
    if unassigned > _MOST_UNASSIGNED:
        return [
            Reason("biology", "unassigned", f"{unassigned:.0%} of events were left unassigned.")
        ]
    if found is None:
        return []
    known = (column[np.isfinite(column)] for column in usual.T)
    typical = np.array([np.median(each) if len(each) else np.nan for each in known])
    judged = 1 + np.flatnonzero(np.isfinite(found + typical)[1:])
    events, at = "all events", 0
    if not found[0] > _allowed(typical[0], _ALLOWED_IN_ALL):
        if not len(judged):
            return []
        at = judged[(found - typical)[judged].argmax()]
        widely = found[judged].mean() > _allowed(typical[judged].mean(), _ALLOWED_IN_POPULATIONS)
        if not widely and found[at] - typical[at] < 0.5:
            return []
        events = f"the events called {short_name(tree.paths[at - 1], tree)}"
    text = f"{found[at]:.0%} of {events} are doubtful (confidence under {DOUBTFUL})" + (
        f", against {typical[at]:.0%} in a typical training sample."
        if found[at] > _ALLOWED_MULTIPLE * typical[at]
        else "; the model was unsure of its training samples too."
    )
    return [Reason("biology", "doubtful", text)]


def _allowed(typical: float, margin: float) -> float:
    return min(margin + _ALLOWED_MULTIPLE * typical, _ALWAYS_DOUBTFUL)


def _excess(count: int, whole: int, parts: Integers, wholes: Integers) -> float:
    """How far a frequency lies from those in training, over the farthest that is plausible."""
    shares = (parts / wholes).tolist()
    nearest = min(max(count / whole, min(shares)), max(shares))
    if abs(count - nearest * whole) < max(_FEWEST_EVENTS, _PARENT_PLAY * whole, _OWN_PLAY * count):
        return 0.0
    usual = np.log((parts + 2) / (wholes - parts + 2))
    found = np.log((count + 2) / (whole - count + 2))
    freedom = len(usual) - 1
    seen = np.square(usual - usual.mean()).sum() / max(freedom, 1)
    variance = blended(seen, freedom, _PRIOR_SPREAD**2) * (1 + 1 / len(usual))
    quantile = student_quantile(_FREQUENCY_ALARMS, freedom + PRIOR_SAMPLES)
    chance = 1 / (count + 2) + 1 / (whole - count + 2)
    beyond = max(found - usual.max(), usual.min() - found) / np.log(2)
    return float(min(abs(found - usual.mean()) / (quantile * np.sqrt(variance + chance)), beyond))


def _percent(share: float) -> str:
    return f"{100 * share:.{1 if share >= 0.01 else 2}f}%"
