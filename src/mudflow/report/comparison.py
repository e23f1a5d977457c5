"""The report of `mudflow compare`."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from mudflow.comparison import wording
from mudflow.comparison.cautions import small_study
from mudflow.comparison.outcome import Compared, Place
from mudflow.comparison.workbook import sample_rows
from mudflow.core.errors import InputError
from mudflow.core.tree import PopulationPath
from mudflow.model.result import Result
from mudflow.plots.rendering import RenderedPlot, draw, gating_views
from mudflow.plots.wording import sample_labels
from mudflow.report.page import write_page
from mudflow.result_store.folder import read_run
from mudflow.result_store.records import read_records
from mudflow.result_store.stored import Stored
from mudflow.result_store.writing import read_plots

FEWEST_ROWS, MOST_ROWS = 15, 300
MOST_GATES = 30
# A sample whose plots were not kept has to be read again, which is slow.
_MOST_POPULATIONS_REOPENED, _MOST_EVENTS_REOPENED = 1_200, 20_000_000
_MOST_GROUPS_SHOWN = 5


class Evidence(NamedTuple):
    """One population's gate, in the typical sample of each group: group, sample and plot."""

    test: dict[str, str]
    moved: str
    plots: list[tuple[str, str, RenderedPlot]]


def write_comparison_report(path: Path, compared: Compared, svgs: Mapping[str, bytes]) -> Path:
    shown = compared.tested[: min(max(len(compared.hits), FEWEST_ROWS), MOST_ROWS)]
    rows = [
        wording.described(compared, place)
        | {"moved": compared.moved_gate(place), "path": compared.measures[place.measure].population}
        | {check: compared.holds(check, place) for check in compared.checks}
        for place in shown
    ]
    return write_page(
        path,
        "comparison.html",
        compared=compared,
        wording=wording,
        small_study=small_study(compared.design),
        rows=rows,
        figures={name: base64.b64encode(svg).decode() for name, svg in svgs.items()},
        evidence=list(_evidence(compared)),
        samples=sample_rows(compared),
    )


def _evidence(compared: Compared) -> Iterator[Evidence]:
    source, design = compared.source, compared.design
    if (model := source.model) is None:
        return
    labels = dict(zip(design.samples, sample_labels(design.samples), strict=True))
    channel_map = read_run(source.folder).get("settings", {}).get("channel_map") or {}
    kept = cache(partial(read_plots, source.folder))
    reopened: dict[str, Result | None] = {}

    def has_room() -> bool:
        events = sum(source.tubes[name].record.events for name in reopened)
        populations = len(reopened) * len(source.lineage)
        return populations < _MOST_POPULATIONS_REOPENED and events < _MOST_EVENTS_REOPENED

    def plot_of(name: str, path: PopulationPath) -> RenderedPlot | None:
        if plots := kept(name):
            own = (p for p in plots.rendered if any(each.path == path for each in p.populations))
            return next(own, None)
        if name not in reopened and has_room():
            reopened[name] = None
            with suppress(InputError):
                stored = Stored(source.folder, read_records(source.folder)[name], channel_map)
                reopened[name] = stored.result(model, stored.source())
        if not (result := reopened.get(name)):
            return None
        views = [view for view in gating_views(result) if path in view.colours]
        return draw(result, views[:1])[0] if views else None

    best: dict[str, Place] = {}
    hits = set(compared.hits)
    for place in [p for p in compared.leading if p in hits] or compared.leading[:3]:
        best.setdefault(compared.measures[place.measure].population, place)
    for population, place in list(best.items())[:MOST_GATES]:
        few = len(design.levels) <= _MOST_GROUPS_SHOWN
        levels = range(len(design.levels)) if few else compared.levels_of(place.contrast)
        plots = [
            (design.levels[level], labels[name], plot)
            for level, name in compared.typical_samples(place.measure, levels).items()
            if (plot := plot_of(name, compared.paths[population]))
        ]
        if plots[1:]:
            yield Evidence(wording.described(compared, place), compared.moved_gate(place), plots)
