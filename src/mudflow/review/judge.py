"""Running the checks on one gated sample."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mudflow.review.verdict import Reason, Review

if TYPE_CHECKING:
    from mudflow.results import Result


def review_sample(result: Result) -> Review:
    if result.model is None or (baseline := result.model.baseline) is None:
        return Review()
    reasons = []
    count, fewest = result.sample.event_count, int(baseline.counts[:, 0].min())
    if count < min(fewest / 4, 10_000):
        text = f"Only {count:,} events were acquired; the training samples had {fewest:,} or more."
        reasons.append(Reason("technical", "few_events", text))
    if count and (share := result.unassigned.mean()) > 0.05:
        reasons.append(Reason("biology", "unassigned", f"{share:.0%} of events are unassigned."))
    return Review(tuple(reasons))
