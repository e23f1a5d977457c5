"""Gates being drawn from nothing, as the editor sees them."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from mudflow.app import desk
from mudflow.app.root import Root
from mudflow.core.channels import Role
from mudflow.core.errors import MudflowError
from mudflow.core.membership import PackedMasks
from mudflow.core.sample import Spillover
from mudflow.core.text import counted
from mudflow.core.tree import ROOT, PopulationPath, PopulationTree
from mudflow.formats.flowjo.controls import control_reason
from mudflow.formats.matrix_choice import read_compensation
from mudflow.formats.read import FCS_SUFFIXES, read
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Definition, Gate, Gating
from mudflow.plots.axis import PlotAxis
from mudflow.plots.canvas import Canvas, Choice, Tube
from mudflow.plots.style import colour
from mudflow.plots.wording import FEWEST_TO_QUANTIFY, sample_labels
from mudflow.preprocess.scales import has_ends
from mudflow.study.draft_folder import MOST_TUBES, DraftFolder


class StartDraft(desk.Folder, frozen=True, kw_only=True):
    files: list[str]
    gates: str = ""


class ChannelChange(msgspec.Struct, frozen=True):
    detector: str
    marker: str | None = None
    scale: Literal["", "linear", "log", "logicle", "arcsinh"] = ""
    width: float | None = None


class Spill(msgspec.Struct, frozen=True):
    dye: str
    detector: str
    percent: float


class SetUp(desk.Signed, frozen=True, kw_only=True):
    """One of these. `compensation` is "acquisition", "none" or a file."""

    channel: ChannelChange | None = None
    spill: Spill | None = None
    compensation: str = ""
    add: tuple[str, ...] = ()
    remove: bool = False


class ChangeTree(desk.Signed, frozen=True, kw_only=True):
    change: desk.TreeChange


def start_draft(root: Root, asked: StartDraft) -> None:
    gates = root.path(asked.gates) if asked.gates else None
    DraftFolder.start(root.sealed(asked.folder), list(map(root.path, asked.files)), gates)


def open_draft(root: Root, folder: Path) -> DraftFolder:
    """Undo can bring back a tube, so those of every state must lie in the app's folder."""
    drafts = DraftFolder(folder)
    states = (drafts.draft, *drafts.past[-1:], *drafts.future[-1:])
    for file in {drafts.file(tube, draft) for draft in states for tube in draft.tubes}:
        root.path(file, f"The tube {file.name}")
    return drafts


def candidate_tubes(root: Root, given: str) -> list[dict[str, Any]]:
    def describe(file: Path) -> dict[str, Any]:
        try:
            sample = read(file)
        except MudflowError as error:
            return {"events": 0, "control": None, "problem": root.for_page(error.message)}
        control = control_reason(file.stem, sample.keywords, in_compensation_group=False)
        return {"events": sample.event_count, "control": control, "problem": ""}

    files = (
        Path(e) for e in root.entries(root.path(given)) if e.name.lower().endswith(FCS_SUFFIXES)
    )
    return [{"path": root.name(file), **describe(file)} for file in files]


class Drafting(desk.Desk):
    def __init__(self, root: Root, folder: Path) -> None:
        self.root, self.drafts = root, open_draft(root, folder)

    @property
    def tree(self) -> PopulationTree:
        return self.drafts.draft.tree

    def overview(self) -> dict[str, Any]:
        colours = self.colours().items()
        return {
            "kind": "draft",
            "scheme": self._scheme,
            "finished": True,
            "samples": self.entries_after(""),
            "withdrawn": [],
            "training_samples": 0,
            "fewest": FEWEST_TO_QUANTIFY,
            "doubtful": 1,
            "populations": [{"path": p, "colour": own, "training": None} for p, own in colours],
        }

    def entries_after(self, name: str) -> list[dict[str, Any]]:
        names = list(self.drafts.draft.tubes)
        return list(map(self._entry, names, sample_labels(names)))

    def details(self, name: str) -> dict[str, Any]:
        draft, sample = self.drafts.draft, self.drafts.sample(name)
        done, undone = [*self.drafts.past, draft][1:], self.drafts.future
        edits, redone = ([{"text": each.action} for each in states] for states in (done, undone))
        matrix, used = draft.editable_matrix(sample), draft.matrix(sample)
        settled = sample.was_compensated or any(each.compensated for each in sample.channels)
        about = "This tube is not compensated."
        if used or settled:
            dyes = used and f"A matrix of {counted(len(used.dyes), 'dye')} is applied."
            about = dyes or "This tube's values were compensated before they were saved."
        return {
            "revision": self.revision(name),
            "edits": edits,
            "undone": redone,
            "compensation": draft.compensation if isinstance(draft.compensation, str) else "edited",
            "about": about,
            "spills": {
                dye: {d: round(100 * v, 2) for d, v in zip(matrix.detectors, row, strict=True)}
                for dye, row in zip(matrix.dyes, matrix.coefficients, strict=True)
                if used or not settled
            },
            "channels": [
                {
                    "key": each.axis.detector,
                    "detector": each.axis.detector,
                    "title": each.title,
                    "marker": each.marker,
                    "stained": each.stained,
                    "scale": each.kind,
                    "width": each.width and round(each.width, 2),
                }
                for each in draft.channels
                if each.stained or has_ends(each.axis.scale)
            ],
        }

    def revision(self, name: str) -> str:
        return _hashed(self.drafts.draft)

    def colours(self) -> dict[PopulationPath, str]:
        return {path: colour(at) for at, path in enumerate(self.tree)}

    def tube(self, name: str) -> Tube:
        draft, sample = self.drafts.draft, self.drafts.sample(name)
        gating = draft.gating(name, sample)
        choices = [
            Choice(
                axis.detector, axis, PlotAxis(each.title, axis.scale, 0, has_ends(axis.scale) * 1)
            )
            for each in draft.channels
            for axis in [each.axis]
        ]
        gates = {p: gate for p, gate in gating.definitions.items() if isinstance(gate, Gate)}
        whole = np.broadcast_to(True, sample.event_count)
        return Tube(
            sample,
            gating.spillover,
            choices,
            gates,
            lambda path: self._masks(name)[path] if path else whole,
        )

    def counts_with(
        self, asked: desk.Recount, drawn: Sequence[tuple[Canvas, desk.Gates]]
    ) -> Mapping[PopulationPath, int]:
        return self.counts(asked.sample, {p: gate for _, own in drawn for p, gate in own.items()})

    def counts(self, name: str, gates: desk.Gates | None = None) -> Mapping[PopulationPath, int]:
        masks = self._masks(name, gates)
        return {ROOT: masks.event_count, **{path: masks.count(path) for path in masks}}

    def replaced_gates(self, name: str) -> dict[PopulationPath, Gate | None]:
        adjusted = (each for each in self.drafts.draft.gates if name in each.own)
        return {g.path: g.usual if isinstance(g.usual, Gate) else None for g in adjusted}

    def usual_axes(self, tube: Tube, path: PopulationPath) -> tuple[Choice, ...]:
        """Forward against side scatter, where every tree starts."""
        scatter = [c.detector for c in tube.sample.channels if c.role == Role.SCATTER]
        side = [name for name in scatter[1:] if name[:2] != scatter[0][:2]]
        keys = dict.fromkeys([*scatter[:1], *side[:1], *tube.offered])
        return tuple(tube.offered[key] for key in keys if key in tube.offered)[:2]

    def set_gates(self, asked: desk.Signed, gates: Mapping[PopulationPath, Gate | None]) -> None:
        self.drafts.change(self.drafts.draft.with_gates(asked.sample, gates))

    def undo(self, asked: desk.Signed) -> None:
        self.drafts.undo()

    def redo(self, asked: desk.Signed) -> None:
        self.drafts.redo()

    def share(self, asked: desk.Restore) -> None:
        self.drafts.change(self.drafts.draft.with_shared(asked.sample, asked.populations))

    def change_tree(self, asked: ChangeTree) -> None:
        draft, change = self.drafts.draft, asked.change
        if isinstance(change, desk.Add):
            self.drafts.change(draft.with_added(asked.sample, self.new_gates(change.drawing)))
        else:
            self.drafts.change(draft.with_renaming(change.renaming))

    def set_up(self, asked: SetUp) -> None:
        draft, sample = self.drafts.draft, self.drafts.sample(asked.sample)
        if asked.channel:
            draft = draft.with_channel(sample, *msgspec.structs.astuple(asked.channel))
        elif asked.spill:
            draft = draft.with_spillover(sample, *msgspec.structs.astuple(asked.spill))
        elif asked.add:
            draft = self.drafts.with_tubes(list(map(self.root.path, asked.add)))
        elif asked.remove:
            draft = draft.without_tube(asked.sample)
        elif asked.compensation in ("acquisition", "none"):
            draft = draft.with_compensation(
                "none" if asked.compensation == "none" else "acquisition"
            )
        elif isinstance(matrix := read_compensation(self.root.path(asked.compensation)), Spillover):
            draft = draft.with_compensation(matrix)
        self.drafts.change(draft)

    @property
    def _scheme(self) -> str:
        return _hashed([self.tree.paths, self.drafts.draft.tubes])

    def _entry(self, name: str, label: str) -> dict[str, Any]:
        """A tube whose file is gone is still listed, so that it can be removed."""
        try:
            counts = self.counts(name)
        except MudflowError:
            counts = {ROOT: 0}
        own = self.replaced_gates(name)
        return {
            "name": name,
            "label": label,
            "scheme": self._scheme,
            "verdict": "drawn",
            "revision": self.revision(name),
            "edits": len(own),
            "approval": None,
            "info": {},
            "events": counts[ROOT],
            "counts": [counts.get(path) for path in self.tree],
            "doubts": [None] * len(self.tree),
            "sources": ["edited" if path in own else None for path in self.tree],
        }

    def _masks(self, name: str, gates: desk.Gates | None = None) -> PackedMasks:
        draft = self.drafts.draft.with_gates(name, gates) if gates else self.drafts.draft
        gating, file = draft.gating(name, self.drafts.sample(name)), self.drafts.file(name)
        definitions = tuple(gating.definitions.items())
        return _applied(file, file.stat().st_mtime_ns, definitions, gating.spillover)


@lru_cache(maxsize=MOST_TUBES + 1)
def _applied(
    file: Path,
    changed: int,
    definitions: tuple[tuple[PopulationPath, Definition], ...],
    spillover: Spillover | None,
) -> PackedMasks:
    sample = read(file)
    masks = apply_gating(sample, Gating(dict(definitions), spillover)).masks
    return PackedMasks.of(masks, sample.event_count)


def _hashed(content: object) -> str:
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:16]
