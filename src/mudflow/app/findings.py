"""A discovery's clusters, and a share of its events on the embedding and on every marker."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.app.finding_names import discovery_revision, read_names
from mudflow.app.folders import check_record
from mudflow.app.plots import axis_json
from mudflow.app.root import Root
from mudflow.clustering.phenotype import best_axes, contrasts
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.errors import InputError
from mudflow.core.sample import take_rows
from mudflow.core.short_names import short_names
from mudflow.plots.axis import PlotAxis, room_for
from mudflow.plots.canvas import Choice
from mudflow.plots.exploring import axis_choices
from mudflow.plots.style import PSEUDOCOLOUR, distinct_colours
from mudflow.preprocess.axes import Projection
from mudflow.result_store.folder import REPORT_FILE, read_run
from mudflow.result_store.stored import Stored, stored_samples
from mudflow.runs.result_folder import ResultFolder

_MOST_SAMPLES = 12
_MOST_DOTS, _FEWEST_DOTS = 40_000, 300
_IN_SAMPLE = "events in "
_STEPS = 2**16 - 1


def describe_findings(root: Root, results: ResultFolder) -> dict[str, Any]:
    """`places` has a row of 16-bit numbers for each of the embedding's axes, then each marker."""
    folder = results.folder
    if results.command != "discover":
        raise InputError(f"{folder.name} does not hold the results of a discovery.")
    for name, record in results.records.items():
        check_record(root, name, record)
    clusters = _read_clusters(folder)
    stored = _telling_samples(stored_samples(folder), clusters)
    titles = read_run(folder).get("channels", ())
    # Backwards, so that a channel which the model has on several scales gets its first.
    first = stored[0].reopen().prepare(results.model.panel)
    offered = {c.title: c for c in reversed(axis_choices(results.model, first))}
    choices = [offered[title] for title in titles if title in offered]
    parts = [_draw(results, each, choices, len(stored)) for each in stored]
    values, numbers, weights = (np.concatenate(p, axis=-1) for p in zip(*parts, strict=True))
    if not numbers.size:
        raise InputError(f"The samples in {folder.name} have no events to show.")
    ranges = [room_for(row[numbers == n] for n in np.unique(numbers)) for row in values]
    low, high = np.array(ranges).T[:, :, None]
    places = np.clip(np.nan_to_num((values - low) / (high - low)), 0, 1)
    names = short_names(results.model.tree)
    for cluster in clusters:
        cluster["nearest"] = names.get(cluster.get("nearest_population", ""), "")
        cluster["axes"] = _best_axes(places[2:].T, numbers == cluster["number"])
    axes = [
        axis_json(PlotAxis(choice.title, choice.axis.scale, *ends))
        for choice, ends in zip(choices, ranges[2:], strict=True)
    ]
    return {
        "clusters": clusters,
        "axes": axes,
        "report": (folder / REPORT_FILE).is_file(),
        "colours": distinct_colours(max(cluster["rank"] for cluster in clusters)),
        "events": {name: record.events for name, record in results.records.items()},
        "names": read_names(folder),
        "revision": discovery_revision(folder),
        "pseudocolour": PSEUDOCOLOUR,
        "samples": len(results.records),
        "samples_shown": len(stored),
        "numbers": numbers.astype("<u2").tobytes(),
        "weights": weights.astype("<f4").tobytes(),
        "places": (places * _STEPS).astype("<u2").tobytes(),
    }


def _read_clusters(folder: Path) -> list[dict[str, Any]]:
    try:
        with (folder / "clusters.csv").open(encoding="utf-8-sig", newline="") as file:
            return [
                {
                    **{k: text for k, text in row.items() if not k.startswith(_IN_SAMPLE)},
                    "number": int(row["cluster"]),
                    "rank": int(row["rank"]),
                    "events": int(row["events"]),
                    "percent_of_total": float(row["percent_of_total"]),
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
            f"Cannot read clusters.csv in {folder.name}. Run the discovery again."
        ) from None


def _telling_samples(stored: list[Stored], clusters: list[dict[str, Any]]) -> list[Stored]:
    """Each finding's richest sample comes first, since it may be the only one that has it."""
    richest = [max(c["samples"], key=c["samples"].get, default="") for c in clusters if c["rank"]]
    by_name = {each.record.name: each for each in stored}
    names = [name for name in dict.fromkeys([*richest, *by_name]) if name in by_name]
    return [by_name[name] for name in names[:_MOST_SAMPLES]]


def _draw(
    results: ResultFolder, stored: Stored, choices: list[Choice], samples: int
) -> tuple[Floats, Integers, Floats]:
    """Some events' values, their clusters, and how many each stands for. Rare ones are kept."""
    numbers = stored.column(["cluster"])
    plane = np.array([stored.column(["umap_1"]), stored.column(["umap_2"])])
    even = _MOST_DOTS / samples / max(len(numbers), 1)
    shares = np.clip(_FEWEST_DOTS / np.maximum(np.bincount(numbers), 1), min(even, 1), 1)[numbers]
    lots = np.random.default_rng(0).random(len(numbers))
    events = np.flatnonzero((lots < shares) & np.isfinite(plane).all(axis=0))
    prepared = stored.reopen().prepare(results.model.panel)
    own = {choice.key: choice.axis for choice in axis_choices(results.model, prepared)}
    # The first sample's scales serve for all, under each sample's own channel names.
    axes = [own[c.key] if c.key.startswith("model") and c.key in own else c.axis for c in choices]
    projection = Projection(prepared.sample, axes, prepared.compensation.matrix)
    values = projection.scaled(take_rows(prepared.sample, events))
    return np.vstack([plane[:, events], values]), numbers[events], 1 / shares[events]


def _best_axes(points: Floats, inside: Mask) -> tuple[int, int]:
    if inside.all() or not inside.any() or points.shape[1] < 2:
        return 0, min(1, points.shape[1] - 1)
    own, others = points[inside], points[~inside][::8]
    return best_axes(own, others, contrasts(own, others))
