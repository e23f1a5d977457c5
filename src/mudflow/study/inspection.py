"""What is in some files: their channels, compensation, and gate trees with counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mudflow.core.channels import name_key
from mudflow.core.membership import Membership
from mudflow.core.sample import Sample
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.formats.panel_file import read_panel
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gating
from mudflow.preprocess.auto_scale import choose_scales, stated_scale
from mudflow.preprocess.compensation import same_matrix
from mudflow.preprocess.scales import Linear, Scale
from mudflow.study.failures import FailedSamples
from mudflow.study.reading import find_gated_sources, with_gates
from mudflow.study.sources import PathLike, Source
from mudflow.study.study import ChannelChoices, Study

_CLOSE_SHARE, _CLOSE_EVENTS = 0.03, 5


@dataclass(frozen=True)
class Count:
    """Our count of a population beside FlowJo's. `problem` says why we have none."""

    path: PopulationPath
    count: int | None
    stored_count: int | None
    problem: str = ""

    @property
    def disagrees(self) -> bool:
        """Whether the gap is more than FlowJo's binning of polygons and ellipses explains."""
        if self.count is None or self.stored_count is None:
            return False
        gap = abs(self.count - self.stored_count)
        return gap > max(_CLOSE_EVENTS, _CLOSE_SHARE * self.stored_count)


@dataclass(frozen=True)
class Inspection:
    source: Source
    sample: Sample
    gating: Gating | None
    counts: list[Count]
    choices: ChannelChoices

    @property
    def scales(self) -> list[Scale | None]:
        """Each channel's, as this sample alone suggests it. None for Time and bookkeeping."""
        sample, drawn = self.sample, self.gating.scales if self.gating else {}
        measured = [c.detector for c in sample.channels if c.measures_cells]
        scales = dict(
            zip(measured, choose_scales([sample], measured, self.choices.scale), strict=True)
        )
        for detector in measured:
            for (name, _), scale in sorted(drawn.items(), key=lambda item: item[0][1]):
                if name_key(name) == name_key(detector) and not isinstance(scale, Linear):
                    scales[detector] = scale
        for detector, row in self.choices.panel.by_detector(sample.channels).items():
            if row.scale:
                scales[detector] = stated_scale(row, [sample], detector)
        return [scales.get(channel.detector) for channel in sample.channels]

    @property
    def compensation(self) -> str:
        own, used = self.sample.spillover, self.gating and self.gating.spillover
        if self.sample.was_compensated or any(c.compensated for c in self.sample.channels):
            return "already applied to the file's values"
        if used and not same_matrix(own, used):
            return f"the gates' own matrix of {len(used.dyes)} dyes, not the acquisition matrix"
        if own and not same_matrix(own, None):
            return f"the acquisition matrix of {len(own.dyes)} dyes"
        return (
            f"unusable: {self.sample.spillover_problem}"
            if self.sample.spillover_problem
            else "none"
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.source.name,
            "events": self.sample.event_count,
            "channels": [channel.name for channel in self.sample.channels],
            "markers": [channel.marker for channel in self.sample.channels],
            "measures": [channel.role for channel in self.sample.channels],
            "roles": [channel.use for channel in self.sample.channels],
            "scales": [scale and str(scale) for scale in self.scales],
            "compensation": self.compensation,
            "populations": [vars(count) for count in self.counts],
        }


def inspect_files(
    inputs: Any,
    gates: PathLike | None = None,
    group: str | None = None,
    panel: Any = None,
    scale: str = "auto",
    failed: FailedSamples | None = None,
) -> tuple[list[Inspection], list[str]]:
    """Every sample among the inputs, gated or not, and notes for the user.

    Files that cannot be read are added to `failed`. It is an error only if none can.
    """
    sources, notes = find_gated_sources(inputs, gates, group, (panel,), damaged=True)
    found, choices = [], ChannelChoices(scale=scale, panel=read_panel(panel))
    failed = failed or FailedSamples()
    if not (readable := failed.samples_in(sources, None, notes)):
        raise failed.refusal()
    for source, gating in with_gates(readable, gates, choices):
        sample = choices.panel.applied(source.read())
        counts = _counts(gating.tree, apply_gating(sample, gating), gating) if gating else []
        found.append(Inspection(source, sample, gating, counts, choices))
        notes += gating.notes if gating else ()
    notes += choices.panel.check(each.sample.channels for each in found)
    return found, list(dict.fromkeys(notes))


def inspect_study(study: Study) -> Iterator[Inspection]:
    for each in study.samples:
        counts = _counts(study.tree, study.membership(each), each.gating, study)
        yield Inspection(each.source, each.sample, each.gating, counts, study.choices)


def _counts(
    tree: PopulationTree, membership: Membership, gating: Gating | None, study: Study | None = None
) -> list[Count]:
    stored, flattened = gating.stored_counts if gating else {}, study.flattened if study else {}
    return [
        Count(
            path,
            int(np.count_nonzero(membership.masks[path])) if path in membership.masks else None,
            stored.get(flattened.get(path, path)),
            membership.unavailable.get(path, ""),
        )
        for path in tree
    ]
