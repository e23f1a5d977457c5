"""What the FlowJo exports share: the workspaces, and each sample's place in one of them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from mudflow.core.arrays import Array
from mudflow.core.files import atomic_path
from mudflow.core.parallel import TILE_EVENTS
from mudflow.core.sample import Sample
from mudflow.core.tree import PopulationPath
from mudflow.export.event_files import KeyedExport, sample_to_copy
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.formats.flowjo.write_sample import SampleEditor
from mudflow.gates.gating import Gating
from mudflow.model import Model
from mudflow.output.folder import file_hash
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.scales import Arcsinh, Linear, Scale
from mudflow.results import Result

NEW_WORKSPACE = "mudflow"


class WorkspaceExport(KeyedExport):
    """A copy of each workspace that samples came from, and a new one for all other samples."""

    def __init__(self, folder: Path, model: Model) -> None:
        super().__init__(folder, model)
        self._writers: dict[Path | None, WorkspaceWriter] = {}

    def finish(self) -> list[Path]:
        saved = [writer.save() for writer in self._writers.values()]
        for path in saved:
            with atomic_path(_receipt(path)) as partial:
                partial.write_bytes(file_hash(path).encode())
        return saved + super().finish()

    def place_copy(self, result: Result, labels: Mapping[str, Array]) -> tuple[SampleEditor, Path]:
        """Enter the sample as an FCS copy beside the workspace, with these channels added."""
        path = self.claim(result.name, ".fcs")
        editor = self._place(result, write_fcs(path, sample_to_copy(result), labels), relative=True)
        editor.rename(path.name)
        editor.drop_derived_channels()
        return editor, path

    def place_original(self, result: Result) -> tuple[SampleEditor, list[Path]]:
        """Enter the sample where it lies, or as a copy unless it is an FCS file to itself."""
        source, sample = result.source, result.sample
        whole_file = (
            isinstance(source.origin, Path)
            and source.origin.suffix.casefold() == ".fcs"
            and not sample.keywords.get("$NEXTDATA", "").strip("0")
        )
        if source.entry or whole_file:
            editor = self._place(result, sample_to_copy(result), relative=False)
            if not source.entry:
                editor.rename(self.claim(result.name, ".fcs").name)
            return editor, []
        editor, path = self.place_copy(result, {})
        return editor, [path]

    def _place(self, result: Result, sample: Sample, *, relative: bool) -> SampleEditor:
        entry, original = result.source.entry, result.source.workspace
        if entry and original:
            return self._writer(original).edit_sample(entry.sample_id, sample, relative=relative)
        axes = [*result.stained_axes, *map(result.prepared.own_axis, self.model.panel.gated_axes)]
        gating = Gating({}, result.spillover, _display_scales(result, axes))
        return self._writer(None).add_sample(sample, gating, relative=relative)

    def _writer(self, original: Path | None) -> WorkspaceWriter:
        original = original and original.resolve()
        if original not in self._writers:
            stem = original.stem if original else NEW_WORKSPACE
            while _was_edited(path := self.claim(stem, ".wsp")):
                self.notes.append(f"{path} was changed after it was exported, so it is kept.")
            self._writers[original] = WorkspaceWriter(path, original)
        return self._writers[original]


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


def _was_edited(workspace: Path) -> bool:
    """People nudge gates in an exported workspace and save it. A rerun must not undo that."""
    if not workspace.exists():
        return False
    with suppress(OSError):
        return _receipt(workspace).read_bytes() != file_hash(workspace).encode()
    return True


def _receipt(workspace: Path) -> Path:
    return workspace.with_name(f".{workspace.name}.sha256")
