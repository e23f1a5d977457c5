"""What the FlowJo exports share: the workspaces, and each sample's place in one of them."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from mudflow.core.arrays import Array
from mudflow.core.files import file_hash
from mudflow.core.parallel import TILE_EVENTS
from mudflow.core.sample import Sample
from mudflow.core.tree import PopulationPath
from mudflow.export.contract import Export
from mudflow.export.event_files import sample_to_copy
from mudflow.export.ledger import Placement, WorkspaceRecord
from mudflow.export.scheme import GatingScheme
from mudflow.formats.fcs import read_fcs_data_sets
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.formats.flowjo.write_sample import SampleEditor
from mudflow.gates.gating import Gating
from mudflow.model.result import Result
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.scales import Arcsinh, Linear, Scale

NEW_WORKSPACE = "mudflow"


class WorkspaceExport(Export):
    """A copy of each workspace that samples came from, and a new one for all other samples."""

    nests = True

    def __init__(self, folder: Path, scheme: GatingScheme, made_with: str) -> None:
        super().__init__(folder, scheme, made_with)
        self._writers: dict[str | None, WorkspaceWriter] = {}
        self._placed: dict[str | None, dict[str, Placement]] = defaultdict(dict)
        self._outdated: set[str | None] = set()

    def holds(self, name: str) -> bool:
        return super().holds(name) and any(name in each.samples for each in self._intact.values())

    def drop(self, name: str) -> None:
        """A workspace that was changed by hand still needs the sample's files."""
        homes = [each for each in self._intact.values() if name in each.samples]
        if homes:
            super().drop(name)
        self.ledger.forget(name)
        for record in homes:
            self._outdated.add(record.original)
            del record.samples[name]

    @cached_property
    def _intact(self) -> dict[Path, WorkspaceRecord]:
        """The earlier workspaces that nobody has changed."""
        earlier = {self.folder / file: record for file, record in self.ledger.workspaces.items()}
        return {p: r for p, r in earlier.items() if p.exists() and file_hash(p) == r.sha256}

    def finish(self) -> list[Path]:
        for original in self._outdated:
            self._writer(original)
        for original, writer in self._writers.items():
            samples = self._carried_over(writer) | self._placed[original]
            record = WorkspaceRecord(original, file_hash(writer.save()), samples)
            self.ledger.workspaces[writer.path.name] = record
        kept = [path for path, record in self._intact.items() if record.samples]
        written = [writer.path for writer in self._writers.values()]
        return [*dict.fromkeys(written + kept), *super().finish()]

    def _carried_over(self, writer: WorkspaceWriter) -> dict[str, Placement]:
        """Take the samples that this run has not gated from the workspace that it replaces."""
        record = self.ledger.workspaces.get(writer.path.name)
        if record is None or not writer.path.exists():
            return {}
        redone = {name for placed in self._placed.values() for name in placed}
        kept = {name: place for name, place in record.samples.items() if name not in redone}
        names = {place.sample_id: place.original_name for place in kept.values()}
        ids = writer.adopt_samples(writer.path, names) if kept else {}
        return {name: Placement(ids[p.sample_id], p.original_name) for name, p in kept.items()}

    def place_copy(self, result: Result, labels: Mapping[str, Array]) -> tuple[SampleEditor, Path]:
        """Enter the sample as an FCS copy beside the workspace, with these channels added."""
        path = self.claim(result.name, ".fcs")
        editor = self._place(result, write_fcs(path, sample_to_copy(result), labels), relative=True)
        editor.rename(path.name)
        editor.drop_derived_channels()
        return editor, path

    def place_original(self, result: Result) -> tuple[SampleEditor, list[Path]]:
        """Enter the sample where it lies, or as a copy unless it is an FCS file to itself."""
        source = result.source
        if source.entry or _is_whole_file(result.sample):
            editor = self._place(result, sample_to_copy(result), relative=False)
            if not source.entry:
                editor.rename(self.claim(result.name, ".fcs").name)
            return editor, []
        editor, path = self.place_copy(result, {})
        return editor, [path]

    def _place(self, result: Result, sample: Sample, *, relative: bool) -> SampleEditor:
        entry, workspace = result.source.entry, result.source.workspace
        original = str(workspace.resolve()) if entry and workspace else None
        writer = self._writer(original)
        if entry and original:
            editor = writer.edit_sample(entry.sample_id, sample, relative=relative)
        else:
            gated = map(result.prepared.own_axis, self.scheme.axes)
            scales = _display_scales(result, [*result.stained_axes, *gated])
            editor = writer.add_sample(
                sample, Gating({}, result.spillover, scales), relative=relative
            )
        self._placed[original][result.name] = Placement(
            editor.sample_id, entry.name if entry else None
        )
        return editor

    def _writer(self, original: str | None) -> WorkspaceWriter:
        if original not in self._writers:
            source = Path(original) if original else None
            stem = source.stem if source else NEW_WORKSPACE
            while not self._may_replace(path := self.claim(stem, ".wsp"), original):
                pass
            self._writers[original] = WorkspaceWriter(path, source)
        return self._writers[original]

    def _may_replace(self, path: Path, original: str | None) -> bool:
        """People nudge gates in an exported workspace and save it. A rerun must not undo that."""
        if not path.exists():
            return True
        record = self.ledger.workspaces.get(path.name)
        if record is None or record.sha256 != file_hash(path):
            self.notes.append(f"{path} was changed after it was exported, so it is kept.")
            return False
        return record.original == original or not record.samples


def automatic_paths(result: Result, editor: SampleEditor) -> dict[PopulationPath, PopulationPath]:
    """Where each available population goes: the tree's top names are marked as automatic."""
    paths = [path for path in result.tree if path in result.membership.masks]
    marks = (" (auto)" if number == 1 else f" (auto {number})" for number in count(1))
    taken = editor.top_level_names
    mark = next(mark for mark in marks if not any(name.endswith(mark) for name in taken))
    return {path: (path[0] + mark, *path[1:]) for path in paths}


def _display_scales(result: Result, axes: list[Axis]) -> dict[tuple[str, bool], Scale]:
    """The model's scales. FlowJo also needs the ends of an axis, which some do not have."""
    axes = [axis for axis in axes if not axis.ratio]
    rows = result.sample.read_rows(0, min(TILE_EVENTS, result.sample.event_count))
    unscaled = Projection(result.sample, axes, result.spillover).unscaled(rows)
    scales: dict[tuple[str, bool], Scale] = {}
    for axis, values in zip(axes, unscaled, strict=True):
        finite = values[np.isfinite(values)]
        low = 1.1 * float(finite.min(initial=0))
        high = max(1.1 * float(finite.max(initial=0)), -1.1 * low) or 1.0
        scale = axis.scale
        if scale == Linear():
            scale = Linear(low, high)
        elif isinstance(scale, Arcsinh) and scale == Arcsinh(scale.cofactor):
            ends = (math.asinh(end / scale.cofactor) for end in (low, max(high, scale.cofactor)))
            scale = Arcsinh(scale.cofactor, *ends)
        scales[axis.detector, axis.compensated] = scale
    return scales


def _is_whole_file(sample: Sample) -> bool:
    """Whether FlowJo, opening the sample's file, would see these very events."""
    if sample.path is None or sample.path.suffix.casefold() != ".fcs" or not sample.path.is_file():
        return False
    found = [(s.read_rows, s.event_count, s.channels) for s in read_fcs_data_sets(sample.path)]
    return found == [(sample.read_rows, sample.event_count, sample.channels)]
