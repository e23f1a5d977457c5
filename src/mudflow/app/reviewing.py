"""The review queue, a sample's plots, and the corrections and approvals made on them."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from mudflow.app.folders import check_record
from mudflow.app.plots import plot_json
from mudflow.app.root import Root
from mudflow.core.arrays import Mask
from mudflow.core.errors import InputError
from mudflow.core.tree import ROOT, PopulationPath
from mudflow.model.result import Result
from mudflow.plots import exploring, rendering
from mudflow.plots.frequencies import spreads
from mudflow.plots.layout import layout_of
from mudflow.plots.raster import PIXELS
from mudflow.plots.rendering import View
from mudflow.plots.style import colour
from mudflow.plots.wording import FEWEST_TO_QUANTIFY, sample_labels, typeset
from mudflow.result_store.records import Record
from mudflow.result_store.sign_off import approval_of
from mudflow.result_store.writing import read_plots
from mudflow.runs.result_folder import ResultFolder
from mudflow.signoff.reassign import obstacle

_LARGE_PIXELS = 720


class Sample(msgspec.Struct, kw_only=True):
    """`training` asks for a training sample alongside: its number from 1, or 0 for all pooled."""

    results: str
    sample: str
    training: int | None = None


class Plot(Sample):
    """One of the sample's own plots by its `key`, or else `parent` on the axes `x` and `y`.

    A population goes by its place in the tree, and -1 stands for all events.
    """

    key: str = ""
    parent: int = -1
    x: str = ""
    y: str = ""
    density: bool = False


class Selection(Plot, kw_only=True):
    corners: list[tuple[float, float]]


class EditRequest(Selection, kw_only=True):
    population: int
    remove: bool = False
    reviewer: str = ""


class Signature(Sample):
    """`seen` is the `shown` of the details that were on the page."""

    reviewer: str = ""
    seen: str | None = None


class Reviewing:
    def __init__(self, root: Root, results: ResultFolder) -> None:
        self.root, self.results = root, results
        self.paths = results.model.tree.paths

    def queue(self) -> dict[str, Any]:
        """Files that failed come first, then flagged samples. Approving one does not move it."""
        model, records = self.results.model, self.results.records
        entries = [self._entry(name, record) for name, record in records.items()]
        failed: list[dict[str, Any]] = [
            {"name": name, "verdict": "failed", "reason": self.root.plain(reason)}
            for name, reason in self.results.failures.items()
        ]
        samples = [*failed, *sorted(entries, key=lambda each: each["verdict"] == "pass")]
        colours = layout_of(model).colours
        return {
            "finished": self.results.finished,
            "samples": samples,
            "labels": sample_labels([each["name"] for each in samples]),
            "training_samples": model.sample_count,
            "fewest": FEWEST_TO_QUANTIFY,
            "populations": [
                {
                    "path": each.path,
                    "colour": colour(colours[each.path]) if each.path in colours else None,
                    "training": each.training,
                }
                for each in spreads(model, [])
            ],
        }

    def details(self, name: str) -> dict[str, Any]:
        """All that is known without the sample's file."""
        record = self._record(name)
        assay = record.assay
        return {
            "entry": self._entry(name, record),
            "shown": record.shown,
            "events": record.events,
            "reasons": record.review.reasons,
            "notes": record.notes,
            "statistics": [
                {k: v for k, v in row.items() if k not in record.info} for row in record.statistics
            ],
            "edits": record.edits,
            "assay": assay
            and {
                "name": assay.name,
                "statements": assay.statements,
                "clouds": assay.clouds,
                "measures": [
                    {
                        "name": each.name,
                        "value": typeset(each.value_text),
                        "range": typeset(each.range_text),
                        "status": each.status,
                        "detail": each.detail,
                    }
                    for each in assay.measures
                ],
            },
        }

    def plots(self, asked: Sample) -> list[dict[str, Any]]:
        """Those kept for the report are used if they will do, which spares reading the events."""
        alone = asked.training is None and asked.sample in self.results.records
        if alone and (kept := read_plots(self.results.folder, asked.sample)):
            return [
                {"key": key, "panel": plot_json(each, self.paths)} for key, each in kept.keyed()
            ]
        result = self._result(asked.sample)
        return self._drawn(result, rendering.keyed_views(result), asked.training, PIXELS)

    def plot(self, asked: Plot) -> dict[str, Any]:
        result = self._result(asked.sample)
        key, view = self._view(result, asked)
        views = rendering.keyed_views(result)
        homes = {path: key for key, each in reversed(views.items()) for path in each.colours}
        (drawn,) = self._drawn(result, {key: view}, asked.training, _LARGE_PIXELS)
        return {
            **drawn,
            "choices": [(each.key, each.title) for each in exploring.axis_choices(result)],
            "keys": list(views),
            "plot_of": [homes.get(path) for path in self.paths],
        }

    def selected(self, asked: Selection) -> dict[str, Any]:
        """How many events a polygon holds, and how many of them each population has."""
        result, inside = self._select(asked)
        masks = result.membership.masks
        return {
            "events": int(np.count_nonzero(inside)),
            "within": [
                int(np.count_nonzero(masks[path] & inside)) if not obstacle(result, path) else None
                for path in self.paths
            ],
        }

    def correct(self, asked: EditRequest) -> dict[str, Any]:
        result, inside = self._select(asked)
        path = self._path(asked.population)
        if path:  # so that the record counts only the events that moved
            inside &= result.mask(path) == asked.remove
        self.results.correct(
            asked.sample, inside, path, remove=asked.remove, reviewer=asked.reviewer
        )
        return self.details(asked.sample)

    def undo(self, asked: Signature) -> dict[str, Any]:
        self._result(asked.sample)
        self.results.undo(asked.sample, reviewer=asked.reviewer)
        return self.details(asked.sample)

    def approve(self, asked: Signature) -> dict[str, Any]:
        self._result(asked.sample)
        self.results.approve(asked.sample, asked.reviewer, seen=asked.seen)
        return self.details(asked.sample)

    def withdraw(self, asked: Signature) -> dict[str, Any]:
        check_record(self.root, asked.sample, self._record(asked.sample))
        self.results.withdraw(asked.sample, reviewer=asked.reviewer)
        return self.details(asked.sample)

    def _record(self, name: str) -> Record:
        if name not in self.results.records:
            raise InputError(f"These results have no sample called {name!r}.")
        return self.results.records[name]

    def _result(self, name: str) -> Result:
        check_record(self.root, name, self._record(name))
        return self.results.result(name)

    def _path(self, index: int) -> PopulationPath:
        if not -1 <= index < len(self.paths):
            raise InputError("These results have no such population. Choose another.")
        return (*self.paths, ROOT)[index]

    def _entry(self, name: str, record: Record) -> dict[str, Any]:
        return {
            "name": name,
            "verdict": record.review.verdict,
            "edits": len(record.edits),
            "approval": approval_of(self.results.folder, record),
        }

    def _select(self, asked: Selection) -> tuple[Result, Mask]:
        result = self._result(asked.sample)
        return result, exploring.events_within(result, self._view(result, asked)[1], asked.corners)

    def _view(self, result: Result, asked: Plot) -> tuple[str, View]:
        choices = {each.key: each for each in exploring.axis_choices(result)}
        if not asked.key and asked.x in choices and asked.y in choices:
            x, y = choices[asked.x], choices[asked.y]
            key, view = "", exploring.free_view(result, self._path(asked.parent), x, y)
        else:
            # A sample can lack a plot or a channel that the one before it had.
            views = rendering.keyed_views(result)
            key = next(k for k in (asked.key, "gate-1", *views) if k in views)
            view = views[key]
        return key, replace(view, colours={}) if asked.density else view

    def _drawn(
        self, result: Result, views: dict[str, View], training: int | None, pixels: int
    ) -> list[dict[str, Any]]:
        keys = {each.axis: each.key for each in reversed(exploring.axis_choices(result))}
        by_detector = {axis.detector: key for axis, key in keys.items()}
        drawn, shown = rendering.draw(result, list(views.values()), pixels), []
        for (key, view), rendered in zip(views.items(), drawn, strict=True):
            twin = None
            if training is not None:
                sample = training - 1 if training else None
                twin = exploring.training_twin(result, view, rendered, sample, pixels)
            above = (p for p in self.paths if all(q[: len(p)] == p for q in view.parents))
            parent = max(above, key=len, default=ROOT)
            shown.append(
                {
                    "key": key,
                    "parent": self.paths.index(parent) if parent else -1,
                    "axes": [keys.get(a) or by_detector.get(a.detector) for a in view.axes],
                    "panel": plot_json(rendered, self.paths),
                    "training": twin and plot_json(twin, self.paths),
                }
            )
        return shown
