"""What `discover` adds to a report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mudflow.discovery import wording
from mudflow.plots.chart_png import Picture

if TYPE_CHECKING:
    from mudflow.discovery.describe import DiscoveredCluster
    from mudflow.discovery.outcome import Discovery


@dataclass(frozen=True)
class Findings:
    found: Discovery
    pictures: dict[str, Picture]
    words = wording

    @classmethod
    def of(cls, found: Discovery) -> Findings:
        return cls(found, found.pictures())

    @property
    def count(self) -> int:
        return len(self.found.findings)

    def shares(self, finding: DiscoveredCluster) -> list[tuple[str, float]]:
        """Its percent of each sample, the highest first."""
        return sorted(self.found.percents(finding).items(), key=lambda each: -each[1])
