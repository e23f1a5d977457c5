"""The clusters of a discovery or a clustering, and some events on the map and every marker."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mudflow.app.finding_names import discovery_revision, read_names
from mudflow.app.folders import check_record
from mudflow.app.plots import axis_json
from mudflow.app.root import Root
from mudflow.clustering.phenotype import best_axes, contrasts
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.core.short_names import short_names
from mudflow.model.model import Model
from mudflow.numerics.umap import embed
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.plots.exploring import axis_choices
from mudflow.plots.style import PSEUDOCOLOUR, distinct_colours
from mudflow.preprocess.axes import Axis, Projection
from mudflow.result_store.folder import REPORT_FILE, read_run
from mudflow.result_store.stored import Stored, stored_samples
from mudflow.runs.cluster import channels_titled
from mudflow.runs.result_folder import ResultFolder

_MOST_SAMPLES = 12
_MOST_DOTS, _FEWEST_DOTS = 40_000, 300
_IN_SAMPLE, _OF_SAMPLE = "events in ", "percent of "
_MOST_EMBEDDED = 15_000  # a clustering's map is made when it is opened
_STEPS = 2**16 - 1


def describe_findings(root: Root, results: ResultFolder) -> dict[str, Any]:
    """`places` has a row of 16-bit numbers for each of the embedding's axes, then each marker."""
    folder = results.folder
    if results.command not in ("discover", "cluster"):
        raise InputError(f"{folder.name} holds neither a discovery nor a clustering.")
    for name, record in (records := results.records).items():
        check_record(root, name, record)
    clusters, clustered = _read_clusters(folder), results.command == "cluster"
    stored = _telling_samples(stored_samples(folder), clusters)
    channels = read_run(folder).get("channels", ())
    plots = _ClusterAxes(channels) if clustered else _ModelAxes(results.model, channels, stored[0])
    most = (_MOST_EMBEDDED if clustered else _MOST_DOTS) / len(stored)
    parts = [_draw(plots, each, most) for each in stored]
    values, numbers, weights = (np.concatenate(p, axis=-1) for p in zip(*parts, strict=True))
    if not numbers.size:
        raise InputError(f"The samples in {folder.name} have no events to show.")
    if clustered:
        values = np.vstack([_plane(values), values])
    ranges = [room_for(row[numbers == n] for n in np.unique(numbers)) for row in values]
    low, high = np.array(ranges).T[:, :, None]
    places = np.clip(np.nan_to_num((values - low) / (high - low)), 0, 1)
    names = {} if clustered else short_names(results.model.tree)
    for cluster in clusters:
        cluster["nearest"] = names.get(cluster.get("nearest_population", ""), "")
        cluster["axes"] = _best_axes(places[2:].T, numbers == cluster["number"])
    axes = [
        axis_json(PlotAxis(title, scale, *ends))
        for (title, scale), ends in zip(plots.scales, ranges[2:], strict=True)
    ]
    return {
        "clustered": clustered,
        "clusters": clusters,
        "verdicts": {} if clustered else {n: each.review.verdict for n, each in records.items()},
        "axes": axes,
        "report": (folder / REPORT_FILE).is_file(),
        "colours": distinct_colours(max((each["rank"] for each in clusters), default=0)),
        "events": {name: record.events for name, record in records.items()},
        "names": read_names(folder),
        "revision": discovery_revision(folder),
        "pseudocolour": PSEUDOCOLOUR,
        "samples": len(records),
        "samples_shown": len(stored),
        "numbers": numbers.astype("<u2").tobytes(),
        "weights": weights.astype("<f4").tobytes(),
        "places": (places * _STEPS).astype("<u2").tobytes(),
    }


def _read_clusters(folder: Path) -> list[dict[str, Any]]:
    """Every cluster of a clustering is offered, as a finding would be."""
    try:
        with (folder / "clusters.csv").open(encoding="utf-8-sig", newline="") as file:
            return [
                {
                    **{
                        k: text
                        for k, text in row.items()
                        if not k.startswith((_IN_SAMPLE, _OF_SAMPLE))
                    },
                    "number": int(row["cluster"]),
                    "rank": int(row.get("rank", row["cluster"])),
                    "events": int(row["events"]),
                    "percent_of_total": float(row.get("percent_of_total") or row["percent"]),
                    "samples": {
                        column.removeprefix(_IN_SAMPLE): int(count)
                        for column, count in row.items()
                        if column.startswith(_IN_SAMPLE)
                    },
                }
                for row in csv.DictReader(file)
            ]
    except (OSError, ValueError, KeyError, TypeError, AttributeError, csv.Error):
        raise InputError(
            f"Cannot read clusters.csv in {folder.name}. Make the result again."
        ) from None


def _telling_samples(stored: list[Stored], clusters: list[dict[str, Any]]) -> list[Stored]:
    """Each finding's richest sample comes first, since it may be the only one that has it."""
    richest = [max(c["samples"], key=c["samples"].get, default="") for c in clusters if c["rank"]]
    by_name = {each.record.name: each for each in stored}
    names = [name for name in dict.fromkeys([*richest, *by_name]) if name in by_name]
    return [by_name[name] for name in names[:_MOST_SAMPLES]]


class _ModelAxes:
    """A discovery's channels. The first sample's scales serve for all."""

    plane = "umap_1", "umap_2"

    def __init__(self, model: Model, titles: Sequence[str], first: Stored) -> None:
        # Backwards, so that a channel which the model has on several scales gets its first.
        every = reversed(axis_choices(model, first.reopen().prepare(model.panel)))
        offered = {each.title: each for each in every}
        self._model, self._choices = model, [offered[t] for t in titles if t in offered]
        self.scales = [(each.title, each.axis.scale) for each in self._choices]

    def of(self, stored: Stored) -> tuple[Sample, list[Axis]]:
        prepared = stored.reopen().prepare(self._model.panel)
        own = {each.key: each.axis for each in axis_choices(self._model, prepared)}
        return prepared.sample, [
            own.get(c.key, c.axis) if c.key.startswith("model") else c.axis for c in self._choices
        ]


class _ClusterAxes:
    """A clustering's channels, as its `run.json` lists them."""

    plane = ()

    def __init__(self, channels: Sequence[dict[str, Any]]) -> None:
        self._axes = [msgspec.convert({**c, "detector": c["channel"]}, Axis) for c in channels]
        self.scales = [(axis.detector, axis.scale) for axis in self._axes]

    def of(self, stored: Stored) -> tuple[Sample, list[Axis]]:
        sample = stored.source().read()
        own = channels_titled([axis.detector for axis in self._axes], stored, sample)
        pairs = zip(own, self._axes, strict=True)
        return sample, [Axis(c.detector, axis.compensated, axis.scale) for c, axis in pairs]


def _draw(
    plots: _ModelAxes | _ClusterAxes, stored: Stored, most: float
) -> tuple[Floats, Integers, Floats]:
    """Some events' values, their clusters, and how many each stands for. Rare ones are kept."""
    numbers = stored.column(["cluster"])
    even = min(most / max(int(np.count_nonzero(numbers)), 1), 1)
    shares = np.clip(_FEWEST_DOTS / np.maximum(np.bincount(numbers), 1), even, 1)[numbers]
    lots = np.random.default_rng(0).random(len(numbers))
    events = np.flatnonzero((lots < shares) & (numbers > 0))
    sample, axes = plots.of(stored)
    values = Projection(sample, axes, stored.record.matrix).read(events, scaled=True)
    plane = [stored.column([name])[events] for name in plots.plane]
    return np.vstack([*plane, values]), numbers[events], 1 / shares[events]


def _plane(values: Floats) -> Floats:
    """A UMAP that is not told the clusters, on channels of even range."""
    spans = np.ptp(np.quantile(values, [0.001, 0.999], axis=1), axis=0)
    return embed(values.T / np.where(spans > 0, spans, 1), epochs=200).T


def _best_axes(points: Floats, inside: Mask) -> tuple[int, int]:
    if inside.all() or not inside.any() or points.shape[1] < 2:
        return 0, min(1, points.shape[1] - 1)
    own, others = points[inside], points[~inside][::8]
    return best_axes(own, others, contrasts(own, others))
