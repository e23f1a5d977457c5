"""What the FlowJo exports share: the workspaces, and each sample's place in one of them."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from mudflow.core.files import file_hash
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample
from mudflow.core.text import listed, safe_file_name
from mudflow.core.tree import PopulationPath
from mudflow.export.contract import Export
from mudflow.export.event_files import names_given_up, sample_to_copy
from mudflow.export.labels import LabelChannels
from mudflow.export.ledger import Placement, WorkspaceRecord
from mudflow.export.scheme import GatingScheme
from mudflow.formats.fcs import read_fcs_data_sets
from mudflow.formats.flowjo.folders import folded
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.formats.flowjo.write_sample import SampleEditor
from mudflow.formats.former_names import spells_name
from mudflow.gates.gating import Gating
from mudflow.model.result import Result
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.scales import Arcsinh, Linear, Scale

NEW_WORKSPACE = "mudflow"


class WorkspaceExport(Export):
    """A copy of each workspace that samples came from, and a new one for all other samples."""

    nests = True

    def __init__(self, folder: Path, scheme: GatingScheme, made_with: str) -> None:
        self._writers: dict[str | None, WorkspaceWriter] = {}
        self._placed: dict[str | None, dict[str, Placement]] = defaultdict(dict)
        self._outdated: set[str | None] = set()
        super().__init__(folder, scheme, made_with)

    def holds(self, name: str) -> bool:
        return super().holds(name) and any(name in each.samples for each in self._intact.values())

    def drop(self, name: str) -> None:
        super().drop(name)
        for placed in self._placed.values():
            placed.pop(name, None)
        for record in self._intact.values():
            if record.samples.pop(name, None):
                self._outdated.add(record.original)

    @cached_property
    def _intact(self) -> dict[str, WorkspaceRecord]:
        """The earlier workspaces that nobody has changed."""
        known = self.custody.files
        return {
            file: record
            for file, record in self.ledger.workspaces.items()
            if self.custody.is_as_written(file) and known[file].sha256 == record.sha256
        }

    def write_shared(self) -> list[Path]:
        changed = self._outdated | self._writers.keys()
        current = {f: r for f, r in self._intact.items() if r.samples and r.original not in changed}
        # All are read before any is replaced, since one may take another's file name.
        members = {
            key: self._carried_over(key) | self._placed[key] for key in sorted(changed, key=str)
        }
        self._reserved |= set(map(folded, current))
        for original, samples in members.items():
            if samples:
                writer = self._writer(original)
                gone = writer.keep_only({place.sample_id for place in samples.values()})
                writer.path = self.claim(Path(original or NEW_WORKSPACE).stem, ".wsp")
                current[writer.path.name] = WorkspaceRecord(
                    original, file_hash(writer.save()), samples
                )
                if gone and original:
                    self.notes.append(
                        f"{writer.path} holds only the samples that were gated. Left out, so as to "
                        f"tell nothing of the others: {listed(gone)}."
                    )
        self.ledger.workspaces = current
        held = {name for record in current.values() for name in record.samples}
        for name in self.ledger.samples.keys() - held:
            super().drop(name)
        return [*(self.folder / file for file in current), *super().write_shared()]

    def _carried_over(self, original: str | None) -> dict[str, Placement]:
        """Take the samples that this run has not exported from the workspace that it replaces."""
        carried = {}
        for file, record in self._intact.items():
            if record.original == original and record.samples:
                places = {place.sample_id: place.identity for place in record.samples.values()}
                ids = self._writer(original).adopt_samples(self.folder / file, places)
                for name, place in record.samples.items():
                    carried[name] = Placement(ids[place.sample_id], place.identity)
        return carried

    def place_copy(
        self, result: Result, labels: LabelChannels | None, *, apart: bool = False
    ) -> tuple[SampleEditor, Path]:
        """Enter the sample as an FCS copy beside the workspace, with these channels added."""
        path = self.claim(result.name, ".fcs", labels.meaning(result) if labels else "")
        copy = self.write_copy(path, sample_to_copy(result), labels)
        editor = self._place(result, copy, relative=True, apart=apart)
        editor.rename(path.name)
        editor.drop_derived_channels()
        return editor, path

    def place_original(
        self, result: Result, *, apart: bool = False
    ) -> tuple[SampleEditor, list[Path]]:
        """Enter the sample where it lies, or as a copy unless it is an FCS file to itself.

        `apart` puts it into the new workspace, even if it came from one of the user's.
        """
        entry = None if apart else result.source.entry
        if not (entry or _is_whole_file(result.sample)):
            editor, path = self.place_copy(result, None, apart=apart)
            return editor, [path]
        editor = self._place(result, sample_to_copy(result), relative=False, apart=apart)
        if not entry or spells_name("", entry.name, names_given_up(result)):
            editor.rename(f"{safe_file_name(result.name)}.fcs")
        return editor, []

    def _place(
        self, result: Result, sample: Sample, *, relative: bool, apart: bool
    ) -> SampleEditor:
        entry, workspace = result.source.entry, result.source.workspace
        # A template has no samples to edit.
        original = str(workspace.resolve()) if entry and workspace and not apart else None
        if entry and original and entry.sample_id in self._writer(original).identities:
            writer = self._writer(original)
            editor = writer.edit_sample(entry.sample_id, sample, relative=relative)
        else:
            original, writer = None, self._writer(None)
            gated = self.scheme.own_axes(result)
            drawn = (axis for gate in result.gates.values() for axis in gate.axes)
            scales = display_scales(result, [*result.stained_axes, *gated, *drawn])
            gating = Gating({}, result.spillover, scales)
            editor = writer.add_sample(sample, gating, relative=relative)
        editor.forget_names(names_given_up(result))
        identity = writer.identities.get(editor.sample_id)
        self._placed[original][result.name] = Placement(editor.sample_id, identity)
        return editor

    def _writer(self, original: str | None) -> WorkspaceWriter:
        if original not in self._writers:
            source = Path(original) if original and Path(original).is_file() else None
            self._writers[original] = WorkspaceWriter(self.folder / NEW_WORKSPACE, source)
        return self._writers[original]


def automatic_paths(
    tree: Mapping[PopulationPath, PopulationPath], editor: SampleEditor
) -> dict[PopulationPath, PopulationPath]:
    """The same places, with the top names marked as automatic."""
    marks = (" (auto)" if number == 1 else f" (auto {number})" for number in count(1))
    taken = editor.top_level_names
    mark = next(mark for mark in marks if not any(name.endswith(mark) for name in taken))
    return {path: (place[0] + mark, *place[1:]) for path, place in tree.items()}


def display_scales(result: Result, axes: list[Axis]) -> dict[tuple[str, bool], Scale]:
    """The model's scales. FlowJo also needs the ends of an axis, which some do not have."""
    axes = list({(a.detector, a.compensated): a for a in axes if not a.ratio}.values())
    sample, projection = result.sample, Projection(result.sample, axes, result.spillover)
    lowest, highest = np.zeros((2, len(axes)))
    for tile in tiles(sample.event_count):
        values = projection.read(tile, scaled=False)
        lowest = np.minimum(lowest, values.min(axis=1, initial=0, where=np.isfinite(values)))
        highest = np.maximum(highest, values.max(axis=1, initial=0, where=np.isfinite(values)))
    scales: dict[tuple[str, bool], Scale] = {}
    for axis, least, most in zip(axes, lowest.tolist(), highest.tolist(), strict=True):
        low = 1.1 * least
        high = max(1.1 * most, -1.1 * low) or 1.0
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
