"""A draft on disk.

`draft.json` has its present state and those that undo and redo lead to. Beside it are what
`mudflow train` reads: a Gating-ML file for each tube, and `panel.csv`.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace as replace_fields
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mudflow.core.channels import Role
from mudflow.core.errors import InputError, OutputError
from mudflow.core.files import atomic_path, remove_file
from mudflow.core.sample import Sample
from mudflow.core.tables import csv_lines, write_lines
from mudflow.core.text import safe_file_name
from mudflow.core.tree import PopulationPath
from mudflow.formats.gatingml import gatingml_file, read_gatingml
from mudflow.formats.gatingml_write import write_gatingml
from mudflow.formats.read import read
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gating
from mudflow.preprocess.auto_scale import choose_scales
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.compensation import same_matrix
from mudflow.preprocess.panel import unmixed_channels
from mudflow.preprocess.scales import Linear
from mudflow.study.draft import Draft, DraftChannel, DraftGate

DRAFT_FILE, PANEL_FILE = "draft.json", "panel.csv"
# Each tube's gates are checked by eye, and each is counted again at every change.
MOST_TUBES = 100
_MOST_STEPS = 100
_FORMAT = 1


class _Stored(msgspec.Struct):
    format: int
    present: Draft
    past: list[Draft] = []
    future: list[Draft] = []


class DraftFolder:
    """Each change is saved at once, with the standard files."""

    def __init__(self, folder: Path, stored: _Stored | None = None) -> None:
        self.folder = folder
        try:
            stored = stored or msgspec.json.decode((folder / DRAFT_FILE).read_bytes(), type=_Stored)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"Cannot read the gates in {folder} ({error}).") from None
        if stored.format != _FORMAT:
            raise InputError(f"{folder} was written by a newer mudflow. Upgrade to open it.")
        self.draft, self.past, self.future = stored.present, stored.past, stored.future

    @classmethod
    def start(cls, folder: Path, files: Sequence[Path], gates: Path | None = None) -> "DraftFolder":
        """`gates` is a Gating-ML file to start from. It is not changed."""
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise OutputError(f"{folder} exists already, and was left as it is. Give another name.")
        if not files:
            raise InputError("Choose at least one tube to draw on.")
        empty = Draft("", {}, ())
        drafts = cls(folder, _Stored(_FORMAT, empty))
        draft = drafts.with_tubes(files)
        samples = {name: drafts.sample(name, draft) for name in draft.tubes}
        document = gates and read_gatingml(gates)
        gatings = {name: document.gating_for(s) for name, s in samples.items()} if document else {}
        drafts._save(_first_draft(draft, samples, gatings), [], [])
        return drafts

    def file(self, tube: str, draft: Draft | None = None) -> Path:
        if tube not in (tubes := (draft or self.draft).tubes):
            raise InputError(f"These gates have no tube called {tube!r}.")
        return Path(os.path.normpath(self.folder / tubes[tube]))

    @property
    def files(self) -> list[Path]:
        return list(map(self.file, self.draft.tubes))

    def sample(self, tube: str, draft: Draft | None = None) -> Sample:
        return read(self.file(tube, draft))

    def with_tubes(self, files: Sequence[Path]) -> Draft:
        tubes = dict(self.draft.tubes)
        for file in files:
            taken = {safe_file_name(tube).casefold() for tube in tubes}
            if safe_file_name(file.stem).casefold() in taken:
                raise InputError(f"There is a tube called {file.stem} already. Choose another.")
            tubes[file.stem] = Path(os.path.relpath(file, self.folder)).as_posix()
        if len(tubes) > MOST_TUBES:
            raise InputError(f"Gates can be drawn on {MOST_TUBES} tubes at most. A few are enough.")
        return replace(self.draft, action="Added tubes", tubes=tubes)

    def change(self, draft: Draft) -> None:
        self._save(draft, [*self.past, self.draft][-_MOST_STEPS:], [])

    def undo(self) -> None:
        if not self.past:
            raise InputError("There is nothing to undo.")
        self._save(self.past[-1], self.past[:-1], [*self.future, self.draft])

    def redo(self) -> None:
        if not self.future:
            raise InputError("There is nothing to redo.")
        self._save(self.future[-1], [*self.past, self.draft], self.future[:-1])

    def _save(self, draft: Draft, past: list[Draft], future: list[Draft]) -> None:
        """Every tube is read first, so that a change which cannot work leaves nothing behind."""
        samples = {tube: self.sample(tube, draft) for tube in draft.tubes}
        gatings = {tube: draft.gating(tube, sample) for tube, sample in samples.items()}
        stale = [
            tube
            for tube, gating in gatings.items()
            if tube not in self.draft.tubes or gating != self.draft.gating(tube, samples[tube])
        ]
        for tube in stale:
            found = apply_gating(replace_fields(samples[tube], event_count=0), gatings[tube])
            if found.unavailable and not found.masks:
                raise InputError(f"{tube}: {next(iter(found.unavailable.values()))}")
        for tube in {*self.draft.tubes, *draft.tubes}:
            file = gatingml_file(self.folder, tube)
            if tube not in draft.tubes or not draft.gates:
                remove_file(file)
            elif tube in stale or not file.exists():
                write_gatingml(file, samples[tube], gatings[tube])
        _write_panel(self.folder / PANEL_FILE, draft.channels)
        with atomic_path(self.folder / DRAFT_FILE) as partial:
            partial.write_bytes(msgspec.json.encode(_Stored(_FORMAT, draft, past, future)))
        self.draft, self.past, self.future = draft, past, future


def _first_draft(
    draft: Draft, samples: Mapping[str, Sample], gatings: Mapping[str, Gating]
) -> Draft:
    first = next(iter(samples.values()))
    drawn = next(iter(gatings.values()), Gating({}))
    if drawn.spillover and not same_matrix(drawn.spillover, first.spillover):
        draft = draft.with_compensation(drawn.spillover)
    offered = [c for c in unmixed_channels(first, drawn.spillover) if c.role != Role.BOOKKEEPING]
    judged = [c.detector for c in offered if c in first.channels and c.role != Role.TIME]
    scales = dict(zip(judged, choose_scales([first], judged), strict=True))
    channels = []
    for each in offered:
        key = each.detector, each.stained or each.compensated
        scale = drawn.scales.get(key) or scales.get(each.detector, Linear())
        channels.append(DraftChannel(each.marker, each.stained, Axis(*key, scale)))
    gates: dict[PopulationPath, DraftGate] = {}
    for tube, gating in gatings.items():
        for path, definition in gating.definitions.items():
            known = gates.setdefault(path, DraftGate(path, definition, tube))
            if definition != known.usual:
                gates[path] = replace(known, own={**known.own, tube: definition})
    return replace(draft, action="", channels=tuple(channels), gates=tuple(gates.values()))


def _write_panel(file: Path, channels: Sequence[DraftChannel]) -> None:
    header = "channel", "marker", "scale", "cofactor"
    rows = [
        dict(zip(header, (each.axis.detector, each.marker, kind, cofactor), strict=True))
        for each in channels
        for kind in [each.kind if each.stained and each.kind != "hyperlog" else ""]
        for cofactor in [each.width if kind == "arcsinh" else None]
    ]
    write_lines(file, header, (line + b"\n" for line in csv_lines(rows, header)))
