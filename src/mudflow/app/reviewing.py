"""A gated cohort under review: its samples' plots, and the edits and approvals made on them."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.app import desk
from mudflow.app.entries import Entries, analysed_events, revision_of, sample_details
from mudflow.app.folders import check_record, check_records
from mudflow.app.plots import plot_json
from mudflow.app.root import Root
from mudflow.core.arrays import Mask
from mudflow.core.errors import InputError
from mudflow.core.membership import Nested
from mudflow.core.tree import ROOT, PopulationPath, PopulationTree, path_text
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Gate, Gating
from mudflow.gates.shapes import Shape
from mudflow.model.previewing import counts_with
from mudflow.model.result import Result, flag_columns
from mudflow.plots import exploring, rendering
from mudflow.plots.canvas import Canvas, Choice, Tube
from mudflow.plots.frequencies import spreads
from mudflow.plots.layout import layout_of
from mudflow.plots.style import GREY, colour
from mudflow.plots.wording import FEWEST_TO_QUANTIFY
from mudflow.predict.doubts import DOUBTFUL
from mudflow.result_store.folder import read_run
from mudflow.result_store.format_1_gates import with_placements
from mudflow.result_store.records import Record, read_records
from mudflow.result_store.stored import Stored
from mudflow.result_store.summary import lacks_tables
from mudflow.result_store.writing import read_plots
from mudflow.runs.gate_fix import GateFix, How
from mudflow.runs.gate_settings import Shared
from mudflow.runs.result_folder import ResultFolder
from mudflow.signoff.reassign import obstacle


class Selection(desk.Folder, frozen=True, kw_only=True):
    plot: desk.Plot
    shape: Shape


class MoveEvents(desk.Signed, frozen=True, kw_only=True):
    plot: desk.Plot
    shape: Shape
    population: PopulationPath
    remove: bool = False


class Fix(desk.Folder, frozen=True, kw_only=True):
    """The gates of `populations` in `example`, proposed for the sample of `plot`."""

    example: str
    revision: str
    populations: tuple[PopulationPath, ...]
    how: How
    plot: desk.Plot


class Cohort(desk.Desk):
    """One request's view of a folder. It reads the files itself, and so never waits for a save."""

    def __init__(self, root: Root, folder: Path) -> None:
        self.root, self.folder, self._kept = root, folder, _kept_for(folder)
        self.results, self.run = self._kept.results, read_run(folder)
        self.model = self.results.model
        self._records: dict[str, Record] = {}

    @property
    def tree(self) -> PopulationTree:
        return self.model.tree

    def overview(self) -> dict[str, Any]:
        colours = self.colours()
        return {
            "kind": "cohort",
            "scheme": self.run.get("made_with", ""),
            "finished": bool(self.run.get("finished")),
            "samples": self._kept.entries.all(self.root, self.model, self.run),
            "lacks_tables": lacks_tables(self.folder),
            "withdrawn": self.results.withdrawn,
            "training_samples": self.model.sample_count,
            "fewest": FEWEST_TO_QUANTIFY,
            "doubtful": DOUBTFUL,
            "populations": [
                {"path": each.path, "colour": colours[each.path], "training": each.training}
                for each in spreads(self.model, [])
            ],
        }

    def entries_after(self, name: str) -> list[dict[str, Any]]:
        return [self._kept.entries.one(self.model, self.run, name)]

    def details(self, name: str) -> dict[str, Any]:
        return sample_details(self.root, self.folder, self._record(name), self.tree)

    def revision(self, name: str) -> str:
        return revision_of(self._record(name))

    def colours(self) -> dict[PopulationPath, str]:
        numbers = layout_of(self.model).colours
        return {path: colour(numbers[path]) if path in numbers else GREY for path in self.tree}

    def tube(self, name: str) -> Tube:
        stored, model = self._stored(name), self.model
        prepared = stored.reopen().prepare(model.panel)
        columns = dict(zip(model.tree, flag_columns(model.tree), strict=True))
        gates = {path: each.gate for path, each in with_placements(stored.record, model).placements}
        available, matrix = self.counts(name), prepared.compensation.matrix

        def mask(path: PopulationPath) -> Mask:
            while path not in available:  # a skipped gate lets all its parent's events through
                path = path[:-1]
            if path:
                return stored.column([columns[path]])
            if steady := gates.get(model.steady_path):
                return apply_gating(prepared.sample, Gating({("",): steady}, matrix)).masks["",]
            return np.ones(prepared.sample.event_count, bool)

        return Tube(prepared.sample, matrix, exploring.axis_choices(model, prepared), gates, mask)

    def counts_with(
        self, asked: desk.Recount, drawn: Sequence[tuple[Canvas, desk.Gates]]
    ) -> Mapping[PopulationPath, int]:
        # While an earlier edit is being saved, the folder is between two revisions.
        last = self._kept.last
        known = last and last[0] == (asked.sample, asked.revision)
        result = last[1] if last and known else self.result(asked.sample)
        gates = {path: gate for _, own in drawn for path, gate in own.items()}
        crossing = np.zeros(result.sample.event_count, bool)
        for canvas, own in drawn:
            for path, gate in own.items():
                changed = canvas.holds(gate) != result.mask(path)[canvas.events]
                crossing[canvas.events[changed]] = True
        adapt = Shared.of(self.run).adapt
        return counts_with(result, gates, np.flatnonzero(crossing), adapt=adapt)

    def counts(self, name: str) -> Mapping[PopulationPath, int]:
        record = self._record(name)
        rows = zip(self.tree, record.statistics, strict=True)
        counts = {path: count for path, row in rows if isinstance(count := row["count"], int)}
        return Nested({ROOT: analysed_events(record), **counts}, analysed_events(record))

    def replaced_gates(self, name: str) -> dict[PopulationPath, Gate | None]:
        record = self._record(name)
        automatic = dict(with_placements(record.automatic or record, self.model).placements)
        edited = (path for path, each in record.placements if each.source == "edited")
        return {path: automatic[path].gate if path in automatic else None for path in edited}

    def usual_axes(self, tube: Tube, path: PopulationPath) -> tuple[Choice, ...]:
        steps = layout_of(self.model).steps
        pair = next((step.pair for step in steps if path in step.populations), (0, 1))
        keys = (key for key in map(exploring.model_key, pair) if key in tube.offered)
        return tuple(map(tube.offered.__getitem__, keys))

    def twin(self, canvas: Canvas, asked: desk.Picture, shown: Sequence[PopulationPath]) -> object:
        if asked.training is None:
            return None
        colours = {path: each for path, each in self.colours().items() if path in shown}
        sample = asked.training - 1 if asked.training else None
        twin = exploring.training_twin(self.model, canvas, colours, sample, desk.LARGE_PIXELS)
        return twin and plot_json(twin)

    def result(self, name: str) -> Result:
        """With all its labels. The last one is kept, for the next drag."""
        with self._kept.loading:
            key, last = (name, self.revision(name)), self._kept.last
            if last is None or last[0] != key:
                stored = self._stored(name)
                last = self._kept.last = key, stored.result(self.model, stored.source())
            return last[1]

    def warm_up(self, name: str) -> None:
        self.result(name)

    def plots(self, name: str) -> list[dict[str, Any]]:
        """Those kept for the report are used if there are any, which spares reading the events."""
        self._record(name)
        drawn = read_plots(self.folder, name) or rendering.sample_plots(self.result(name))
        return [{"key": key, **plot_json(each)} for key, each in drawn.keyed()]

    def locate(self, name: str, key: str) -> dict[str, Any]:
        """Where the editor shows one of `plots`."""
        views, choices = rendering.keyed_views(self.result(name)), self.tube(name).choices
        if key not in views:
            raise InputError(f"{name} no longer has this plot. Choose another.")
        view, keys = views[key], {each.axis.detector: each.key for each in reversed(choices)}
        above = (p for p in self.tree if all(q[: len(p)] == p for q in view.parents))
        parent = max(above, key=len, default=ROOT)
        return {"parent": parent, "axes": [keys[axis.detector] for axis in view.axes]}

    def selected(self, asked: Selection) -> dict[str, Any]:
        """How many events a shape holds, and how many of them each population has."""
        result, inside = self.result(asked.plot.sample), self._inside(asked.plot, asked.shape)
        return {
            "events": int(np.count_nonzero(inside)),
            "within": [
                None if obstacle(result, p) else int(np.count_nonzero(result.mask(p) & inside))
                for p in self.tree
            ],
        }

    def proposal(self, asked: Fix) -> dict[str, Any]:
        name, canvas = asked.plot.sample, self.canvas(asked.plot)
        key = asked.example, asked.revision, asked.populations, asked.how
        with self._kept.proposing:
            if self._kept.fix is None or self._kept.fix[0] != key:
                check_records(self.root, self.folder)
                own = ResultFolder(self.folder)
                self._kept.fix = key, GateFix(own, asked.example, asked.populations, asked.how)
            proposal = self._kept.fix[1].proposal(name)
        shapes = [(path, canvas.shape_of(gate)) for path, gate in proposal.gates.items()]
        if lacking := [path for path, shape in shapes if shape is None]:
            raise InputError(f"{name} cannot show {path_text(lacking[0])} on these axes.")
        counts = [proposal.after.get(path) for path in self.tree]
        return {"revision": self.revision(name), "shapes": shapes, "counts": counts}

    def set_gates(self, asked: desk.Signed, gates: Mapping[PopulationPath, Gate | None]) -> None:
        self.results.set_gates(asked.sample, dict(gates.items()), reviewer=asked.reviewer)
        self._keep(asked.sample)

    def move_events(self, asked: MoveEvents) -> None:
        inside, path = self._inside(asked.plot, asked.shape), asked.population
        # So that the record counts only the events that moved.
        inside &= self.result(asked.sample).mask(path) == asked.remove
        self.results.correct(
            asked.sample, inside, path, remove=asked.remove, reviewer=asked.reviewer
        )
        self._keep(asked.sample)

    def undo(self, asked: desk.Signed) -> None:
        self.results.undo(asked.sample, reviewer=asked.reviewer)
        self._keep(asked.sample)

    def redo(self, asked: desk.Signed) -> None:
        self.results.redo(asked.sample, reviewer=asked.reviewer)
        self._keep(asked.sample)

    def approve(self, asked: desk.Signed) -> None:
        self._stored(asked.sample).source()  # nobody can have looked at a file that is gone
        self.results.approve(asked.sample, asked.reviewer, seen=self._record(asked.sample).shown)

    def withdraw(self, asked: desk.Signed) -> None:
        self.results.withdraw(asked.sample, reviewer=asked.reviewer)

    @contextmanager
    def changing(self, asked: desk.Signed) -> Iterator[None]:
        record, last = self._stored(asked.sample).record, self._kept.last
        with super().changing(asked), self.results.deferring_tables():
            if not asked.reviewer.strip():
                raise InputError("Type your name first. It is recorded with every change.")
            if last and last[0] == (asked.sample, asked.seen):
                self.results.keep_open(record, last[1])
            yield

    def _keep(self, name: str) -> None:
        """The folder has just worked the result out, so the next drag need not load it."""
        del self._records[name]
        self._kept.last = (name, self.revision(name)), self.results.result(name)

    def _inside(self, plot: desk.Plot, shape: Shape) -> Mask:
        canvas = self.canvas(plot)
        inside = np.zeros(canvas.tube.sample.event_count, bool)
        inside[canvas.events] = canvas.holds(canvas.gate_for(shape))
        return inside

    def _record(self, name: str) -> Record:
        if name not in self._records:
            if (record := read_records(self.folder).get(name)) is None:
                raise InputError(f"These results have no sample called {name!r}.")
            if record.made_with != self.run.get("made_with", record.made_with):
                raise InputError(f"{name} has yet to be gated with this folder's new model.")
            self._records[name] = record
        return self._records[name]

    def _stored(self, name: str) -> Stored:
        check_record(self.root, name, record := self._record(name))
        return Stored(self.folder, record, self.run.get("settings", {}).get("channel_map") or {})


class _Kept:
    """What outlives a request. Only the holder of the jobs' lock changes `results`."""

    def __init__(self, folder: Path) -> None:
        self.results, self.entries = ResultFolder(folder), Entries(folder)
        self.loading, self.proposing = threading.Lock(), threading.Lock()
        self.last: tuple[tuple[str, str], Result] | None = None
        self.fix: tuple[object, GateFix] | None = None


_kept_for = lru_cache(maxsize=2)(_Kept)
