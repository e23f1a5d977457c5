"""A sample's plots, as small pictures with the numbers needed to frame and label them."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import msgspec
import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.short_names import short_names
from mudflow.core.tree import ROOT, PopulationPath, path_text
from mudflow.gates.gating import Gate
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.plots.layout import MOST_PER_PLOT, layout_of
from mudflow.plots.outlines import Line, outline_on
from mudflow.plots.raster import PIXELS, Dots, rasterise
from mudflow.plots.style import INK, REST, UNUSUAL, colour
from mudflow.predict.steps import time_gates
from mudflow.predict.time_gates import axis_beside_time, clock_of
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.scales import Linear
from mudflow.quality.doubtful_gates import doubtful_gates

if TYPE_CHECKING:
    from mudflow.assay.outcome import AssayOutcome, Plot, Ring
    from mudflow.model.model import Model
    from mudflow.model.result import Result
    from mudflow.quality.phenotype import UnusualCells

ALL_EVENTS = "All events"
UNUSUAL_CELLS = "Unlike training"
MOST_DOTS = 25_000
_FEWEST_DOTS = 300
_RATE_BINS = 60

Kind = Literal["gate", "time", "assay", "unusual"]


class Shown(msgspec.Struct, frozen=True):
    """A population on a plot. `count` is of all its events, not only of those drawn.

    A placed gate has a `doubt`, and is `doubtful` if that is reason to look at this plot.
    """

    path: PopulationPath
    colour: str
    count: int
    outline: Line = ()
    doubt: float | None = None
    doubtful: bool = False


class RenderedPlot(msgspec.Struct, frozen=True):
    """One plot of `events` events. `png` fills the frame. `rate` traces events per unit of time."""

    kind: Kind
    title: str
    x: PlotAxis
    y: PlotAxis
    events: int
    populations: tuple[Shown, ...]
    png: bytes
    rate: Line = ()

    def percent(self, shown: Shown) -> float | None:
        return 100 * shown.count / self.events if self.events else None


class SamplePlots(msgspec.Struct, frozen=True):
    """The Time plot, if the file has Time; the gating sequence; unusual cells; the assay's plots.

    `unassigned` counts the events that some gate left undecided.
    """

    rendered: tuple[RenderedPlot, ...] = msgspec.field(name="panels")
    unassigned: int = 0

    def keyed(self) -> Iterator[tuple[str, RenderedPlot]]:
        """Each plot with a key that the same plot of any other sample shares."""
        return zip(_keys(self.rendered), self.rendered, strict=True)


@dataclass(frozen=True)
class View:
    """What to plot: the events of `parents` on two axes. An axis with no range is fitted.

    `gates` are outlined once the axes are fitted. `marked` are coloured in place of populations.
    """

    kind: Kind
    title: str
    parents: tuple[PopulationPath, ...]
    axes: tuple[Axis, Axis]
    shown_as: tuple[PlotAxis, PlotAxis]
    colours: Mapping[PopulationPath, str] = field(default_factory=dict)
    outlines: Mapping[PopulationPath, Line] = field(default_factory=dict)
    gates: Mapping[PopulationPath, Gate] = field(default_factory=dict)
    marked: UnusualCells | None = None
    rings: Sequence[Ring] = ()


def sample_plots(
    result: Result, assay: AssayOutcome | None = None, *, pixels: int = PIXELS
) -> SamplePlots:
    """Every plot that a report shows for one sample, with those that an assay asks for."""
    plots = _with_doubts(draw(result, _sample_views(result, assay), pixels), result)
    return SamplePlots(plots, int(np.count_nonzero(result.unassigned)))


def _with_doubts(plots: Iterable[RenderedPlot], result: Result) -> tuple[RenderedPlot, ...]:
    doubts = {path: each.doubt for path, each in result.placements.items()}
    worst = doubtful_gates(model_of(result).sequence.steps, doubts)

    def doubted(each: Shown) -> Shown:
        doubt = doubts.get(each.path)
        return msgspec.structs.replace(each, doubt=doubt, doubtful=each.path in worst)

    return tuple(
        msgspec.structs.replace(plot, populations=tuple(map(doubted, plot.populations)))
        if plot.kind == "gate"
        else plot
        for plot in plots
    )


def keyed_views(result: Result) -> dict[str, View]:
    """What `sample_plots` draws, by the keys of `SamplePlots.keyed`."""
    views = _sample_views(result, None)
    return dict(zip(_keys(views), views, strict=True))


def _sample_views(result: Result, assay: AssayOutcome | None) -> list[View]:
    outcome = assay or result.assay
    asked = [asked_view(result, plot) for plot in outcome.plots] if outcome else []
    return [*time_view(result), *gating_views(result), *unusual_views(result), *asked]


def _keys(plots: Iterable[RenderedPlot | View]) -> Iterator[str]:
    gates = itertools.count(1)
    for plot in plots:
        # A sample can lack one of an assay's plots, so those go by their titles.
        number = next(gates) if plot.kind == "gate" else zlib.crc32(plot.title.encode())
        yield f"{plot.kind}-{number}"


def model_of(result: Result) -> Model:
    if result.model is None:
        raise InputError(f"{result.name} was not gated by a model, so it has no gating plots.")
    return result.model


def gating_views(result: Result) -> list[View]:
    model = model_of(result)
    top = model.steady_path[0] if result.steady_gate else ALL_EVENTS
    return _model_views(model, result.gates, result.prepared.own_axis, top)


def _model_views(
    model: Model,
    gates: Mapping[PopulationPath, Gate],
    own: Callable[[Axis], Axis] = lambda a: a,
    top: str = ALL_EVENTS,
) -> list[View]:
    """`own` gives each of the model's axes under the name that the gates use."""
    layout, names, views = layout_of(model), short_names(model.tree), []
    skipped = {each.path for each in model.populations if each.unavailable}
    for step in layout.steps:
        x, y = step.pair
        axes = own(model.panel.axes[x]), own(model.panel.axes[y])
        shown_as = layout.axes[x], layout.axes[y]
        paths, shown = step.populations, step.parent
        while shown in skipped:
            shown = shown[:-1]
        views.append(
            View(
                "gate",
                names[path_text(shown)] if shown else top,
                (shown,),
                axes,
                shown_as,
                {path: colour(layout.colours[path]) for path in paths},
                {p: outline_on(gates[p], axes, *shown_as) for p in paths if p in gates},
            )
        )
    return views


def time_view(result: Result) -> list[View]:
    """The run, with its Time gates. One on another axis or parent gets a plot of its own.

    Empty without Time.
    """
    model, gates = model_of(result), result.gates
    clock, usual = (
        clock_of(result.sample, result.steadiness),
        axis_beside_time(model.panel, result.prepared),
    )
    if clock is None or usual is None:
        return []
    layout, axes = layout_of(model), list(map(result.prepared.own_axis, model.panel.gated_axes))
    timed = [model.steady_path] if result.steady_gate else []
    # A model of leaves alone has its Time gate above the tree.
    shown = dict.fromkeys([*result.counts, *(path for path in gates if len(path) == 1)])
    timed += filter(time_gates(model.sequence.steps).__contains__, shown)
    places = {name_key(axis.detector): at for at, axis in reversed(list(enumerate(axes)))}
    plots: dict[tuple[PopulationPath, int], list[PopulationPath]] = {}
    for path in timed:
        own = gates[path].axes if path in gates else ()
        drawn = (places[key] for axis in own if (key := name_key(axis.detector)) in places)
        parent = path[:-1] if path[:-1] in result.counts else ROOT
        plots.setdefault((parent, next(drawn, usual)), []).append(path)
    first = next((key for key in plots if key[0] == ROOT), (ROOT, usual))
    plots = {first: plots.get(first, [])} | plots
    # Only an FCS file says how long its ticks are.
    title = "Time (s)" if "$TIMESTEP" in result.sample.keywords else "Time"
    return [
        View(
            "time",
            "Acquisition" + ("" if (parent, at) == first else f": {paths[0][-1]}"),
            (parent,),
            (clock, axes[at]),
            (PlotAxis(title, Linear(), 0, 0), layout.axes[at]),
            {path: colour(layout.colours.get(path, len(layout.colours))) for path in paths},
            gates={path: gates[path] for path in paths if path in gates},
        )
        for (parent, at), paths in plots.items()
    ]


def unusual_views(result: Result) -> Iterator[View]:
    """Each group of cells that training lacked, on the pairs of channels that set it apart."""
    model = model_of(result)
    shown = dict(zip(model.panel.axes, layout_of(model).axes, strict=True))
    for number, cells in enumerate(result.checked.unusual, 1):
        axes = [axis for axis in cells.axes if axis in shown]
        for at in range(0, len(axes) if axes[1:] else 0, 2):
            x, y = axes[at], axes[(at + 1) % len(axes)]
            own = result.prepared.own_axis(x), result.prepared.own_axis(y)
            title = f"Group {number}, plot {at // 2 + 1}"
            yield View("unusual", title, (ROOT,), own, (shown[x], shown[y]), marked=cells)


def asked_view(result: Result, plot: Plot) -> View:
    """A plot that an assay or a user asked for, on the model's ranges where it has the axes."""
    model = model_of(result)
    layout = layout_of(model)
    known = {
        result.prepared.own_axis(axis): shown
        for axis, shown in zip(model.panel.axes, layout.axes, strict=True)
        if axis.detector in result.prepared.matched and not axis.ratio
    }

    def shown_as(axis: Axis, label: str) -> PlotAxis:
        usual = known.get(axis, PlotAxis(axis.detector, axis.scale, 0, 0))
        return msgspec.structs.replace(usual, title=label or usual.title)

    available = result.counts.__contains__
    paths = list(filter(available, plot.populations))[: 3 * MOST_PER_PLOT]
    colours = {path: colour(layout.colours.get(path, at)) for at, path in enumerate(paths)}
    if len(set(colours.values())) < len(paths):
        colours = {path: colour(at) for at, path in enumerate(paths)}
    return View(
        "assay",
        plot.title,
        tuple(filter(available, plot.parents)),
        (plot.x, plot.y),
        (shown_as(plot.x, plot.x_label), shown_as(plot.y, plot.y_label)),
        colours,
        rings=plot.rings,
    )


def draw(result: Result, views: Sequence[View], pixels: int = PIXELS) -> tuple[RenderedPlot, ...]:
    """Each plot has an even share of its parent's events, and more of any rare population's.

    One lottery serves every plot, so that the file is read once, and few rows are kept.
    """
    total = result.sample.event_count
    shown = {path for view in views for path in (*view.parents, *view.colours) if path}
    masks = {path: result.held_by(path) for path in shown}
    totals = {path: int(np.count_nonzero(mask)) for path, mask in masks.items()}
    masks[ROOT] = result.analysed
    whole = {**masks, ROOT: np.ones(total, bool)}
    keys = [(view.parents, view.kind == "time") for view in views]
    parents = {key: _union(whole if key[1] else masks, key[0]) for key in keys}
    sizes = {key: int(np.count_nonzero(mask)) for key, mask in parents.items()}
    lots = np.random.default_rng(0).random(total, np.float32)
    wanted = np.zeros(total, bool)
    for key, mask in parents.items():
        wanted |= mask & (lots < _share(MOST_DOTS, sizes[key]))
    for path in {path for view in views for path in view.colours}:
        wanted |= masks[path] & (lots < _share(_FEWEST_DOTS, totals[path]))
    events = np.flatnonzero(wanted)
    axes = list(dict.fromkeys(axis for view in views for axis in view.axes))
    values = _values(result, axes, events)
    lots = lots[events]

    plots = []
    for view, key in zip(views, keys, strict=True):
        if view.marked:
            plots.append(_marked_plot(result, view, view.marked, sizes[key], pixels))
            continue
        parent, share = parents[key], _share(MOST_DOTS, sizes[key])
        within, groups, counts = parent[events], {}, {}
        rest = within & (lots < share)
        for path in view.colours:
            inside = masks[path][events] & within
            groups[path] = inside & (lots < max(share, _share(_FEWEST_DOTS, totals[path])))
            counts[path] = int(np.count_nonzero(masks[path] & parent))
            rest &= ~inside
        points = values[[axes.index(axis) for axis in view.axes]]
        plots.append(_render(view, points, None, rest, groups, counts, sizes[key], pixels))
    return tuple(plots)


def _marked_plot(
    result: Result, view: View, cells: UnusualCells, size: int, pixels: int
) -> RenderedPlot:
    """Only the events that the checks looked at are drawn, so the group's count is an estimate."""
    events = result.checked.looked_at
    name: PopulationPath = (UNUSUAL_CELLS,)
    inside, points = np.isin(events, cells.events), _values(result, view.axes, events)
    coloured, counts = replace(view, colours={name: UNUSUAL}), round(cells.share * size)
    return _render(coloured, points, None, ~inside, {name: inside}, {name: counts}, size, pixels)


def training_plots(model: Model, pixels: int = PIXELS) -> SamplePlots:
    """The manual gating of the training events that a model keeps. Counts are estimates."""
    steps = zip(_model_views(model, model.gates), layout_of(model).steps, strict=True)
    return SamplePlots(tuple(training_plot(model, v, step.pair, pixels) for v, step in steps))


def training_plot(
    model: Model, view: View, pair: tuple[int, int], pixels: int, sample: int | None = None
) -> RenderedPlot:
    """The training events on a `pair` of the panel's axes: those of one `sample`, or of all."""
    reference = model.reference
    masks = dict(zip(model.tree, reference.masks, strict=True))
    known = dict(zip(model.tree, reference.known, strict=True))
    parent = _union({ROOT: np.ones(len(reference.weights), bool), **masks}, view.parents)
    if view.colours:
        judged = known[next(iter(view.colours))]
        # A finding has only its own examples, which stand in for what it takes of the others.
        if not judged[reference.samples < model.sample_count].any():
            judged = judged | ~_union({ROOT: parent, **masks}, view.colours)
        parent &= judged
    if sample is not None:
        parent &= reference.samples == sample
    groups = {path: masks[path] & parent for path in view.colours}
    counts = {path: round(reference.weights[mask].sum()) for path, mask in groups.items()}
    rest = parent & ~_union({ROOT: parent, **groups}, groups)
    points, size = reference.values.T[list(pair)], round(reference.weights[parent].sum())
    return _render(view, points, reference.weights, rest, groups, counts, size, pixels)


def _render(
    view: View,
    points: Floats,
    weights: Floats | None,
    rest: Mask,
    groups: Mapping[PopulationPath, Mask],
    counts: Mapping[PopulationPath, int],
    size: int,
    pixels: int,
) -> RenderedPlot:
    x, y = (
        axis if axis.high > axis.low else _fitted(axis, values, view.kind)
        for axis, values in zip(view.shown_as, points, strict=True)
    )

    def dots(mask: Mask, shade: str | None) -> Dots:
        across, up = points.take(np.flatnonzero(mask), axis=1)
        places = np.array([x.places(across), y.places(up)])
        return Dots(places, None if weights is None else weights[mask], shade)

    largest_first = sorted(groups, key=lambda path: -counts[path])
    layers = [dots(rest, REST if groups else None)]
    layers += [dots(groups[path], view.colours[path]) for path in largest_first]
    outlines = {path: outline_on(gate, view.axes, x, y) for path, gate in view.gates.items()}
    outlines |= view.outlines
    shown = tuple(
        Shown(path, view.colours[path], counts[path], outlines.get(path, ())) for path in groups
    )
    for ring, shade in zip(view.rings, itertools.cycle((UNUSUAL, INK))):
        outline = outline_on(Gate(view.axes, ring.shape), view.axes, x, y)
        shown += (Shown((f"Cloud {ring.cloud}, ringed",), shade, ring.events, outline),)
    rate: Line = ()
    if view.kind == "time":
        rate = _rate(x.places(points[0, np.logical_or.reduce([rest, *groups.values()])]))
    return RenderedPlot(view.kind, view.title, x, y, size, shown, rasterise(layers, pixels), rate)


def _fitted(axis: PlotAxis, values: Floats, kind: Kind) -> PlotAxis:
    finite = values[np.isfinite(values)]
    whole_run = kind == "time" and finite.size and finite.max() > finite.min()
    low, high = (float(finite.min()), float(finite.max())) if whole_run else room_for([finite])
    # A run's first event comes a moment after zero, which would cost the axis its first label.
    return PlotAxis(axis.title, axis.scale, 0 if 0 < low < high / 50 else low, high)


def _rate(places: Floats) -> Line:
    """A trace with its mean at three quarters of the height, or lower if a burst needs room."""
    counts = np.histogram(places, _RATE_BINS, (0, 1))[0]
    if counts.mean() < 10:
        return ()
    heights = (counts / max(counts.mean() / 0.75, counts.max() / 0.98)).round(3)
    middles = ((np.arange(_RATE_BINS) + 0.5) / _RATE_BINS).round(3)
    return tuple(zip(middles.tolist(), heights.tolist(), strict=True))


def _values(result: Result, axes: Sequence[Axis], events: Integers) -> Floats:
    if not axes:
        return np.empty((0, len(events)), np.float32)
    return Projection(result.sample, axes, result.spillover).read(events, scaled=True)


def _union(masks: Mapping[PopulationPath, Mask], paths: Iterable[PopulationPath]) -> Mask:
    union = np.zeros_like(masks[ROOT])
    for path in paths:
        union |= masks[path]
    return union


def _share(most: int, count: int) -> float:
    return min(1.0, most / max(count, 1))
