"""What `discover` adds to a report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mudflow.plots.drawing import Picture

if TYPE_CHECKING:
    from mudflow.discovery.describe import DiscoveredCluster
    from mudflow.discovery.outcome import Discovery


@dataclass(frozen=True)
class Findings:
    found: Discovery
    pictures: dict[str, Picture]

    @classmethod
    def of(cls, found: Discovery) -> Findings:
        return cls(found, found.pictures)

    @property
    def count(self) -> int:
        return len(self.found.findings)

    def richest(self, finding: DiscoveredCluster) -> tuple[str, float]:
        """The sample of which a finding is the largest share, and that share in percent."""
        sizes = (max(each.event_count, 1) for each in self.found.placements)
        shares = [100 * count / size for count, size in zip(finding.counts, sizes, strict=True)]
        return self.found.samples[shares.index(max(shares))], max(shares)
