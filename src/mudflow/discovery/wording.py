"""A finding in sentences, for the terminal and the report."""

from collections.abc import Sequence

from mudflow.core.text import counted
from mudflow.discovery.describe import DiscoveredCluster
from mudflow.discovery.groups import Status
from mudflow.discovery.history import ABSENT, CHANGED, PRESENT, RARER

_IN_TRAINING = {
    ABSENT: "Absent from the training samples",
    RARER: "Far rarer in the training samples",
    CHANGED: "Present in the training samples, with another phenotype",
    PRESENT: "Present in the training samples, but not gated",
}


def what_it_is(finding: DiscoveredCluster) -> str:
    if finding.status == Status.SUBPOPULATION and finding.nearest:
        return f"Subpopulation of {finding.nearest_name}"
    return f"New, within {finding.parent[-1]}" if finding.parent else "New"


def against_nearest(finding: DiscoveredCluster) -> str:
    if not finding.differences:
        return ""
    nearest = f"{finding.nearest_name}, the nearest known population"
    rival = "the rest" if finding.status == Status.SUBPOPULATION else nearest
    return f"Against {rival}: {', '.join(finding.differences)}."


def in_training(finding: DiscoveredCluster) -> str:
    if finding.percent_in_training is None:
        return "The model cannot tell whether the training samples had it."
    sentence = f"{_IN_TRAINING[finding.in_training]} ({finding.percent_in_training:.2f}%)."
    if finding.since_training:
        sentence += f" Against training: {', '.join(finding.since_training)}."
    return sentence


def set_aside(clusters: Sequence[DiscoveredCluster]) -> list[str]:
    """Each reason with its events, the most first."""
    events: dict[str, int] = {}
    for each in clusters:
        events[each.looks_like] = events.get(each.looks_like, 0) + each.events
    reasons = sorted(events, key=events.__getitem__, reverse=True)
    return [f"{reason} ({counted(events[reason], 'event')})" for reason in reasons]
