"""What a result folder knows about its samples, as arrays. Counts are those after review."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from mudflow.comparison.findings import finding_rows
from mudflow.comparison.movement import EdgeReader, GateEdges
from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.core.tables import Row
from mudflow.model.file import load_model
from mudflow.model.model import Model
from mudflow.preprocess.scales import Arcsinh, Linear, Log, Scale
from mudflow.result_store.folder import read_run
from mudflow.result_store.records import Record, model_copy_path, read_failures, read_records
from mudflow.result_store.sign_off import approval_of
from mudflow.study.failures import Failure

MEDIAN = "median "
# The usual cofactor for fluorescence, where no scale gives one.
_USUAL_COFACTOR = 150.0
# Transformed values stay below this, and intensities do not.
_LARGEST_TRANSFORMED = 20.0


class _Undecoded(Record, frozen=True):
    """Decoding every gate whole would take most of a large cohort's time."""

    placements: msgspec.Raw = msgspec.Raw(b"[]")  # type: ignore[assignment]


@dataclass(frozen=True)
class Tube:
    """`record` is brief. `flags` are the reasons for review."""

    record: Record
    flags: tuple[str, ...]
    approved: bool


@dataclass(frozen=True)
class Marker:
    """Without a `cofactor` its values are tested as they are. `use` is from the panel file.

    `label` is the `title` without the detector, unless another marker would then be called so.
    """

    title: str
    label: str
    cofactor: float | None
    use: str


@dataclass(frozen=True)
class Measures:
    """`counts` and `parents` are `(populations, samples)`, and `medians` has markers between.

    NaN is not available. `lineage` has each population's parent.
    """

    folder: Path
    command: str
    model: Model | None
    tubes: dict[str, Tube]
    failures: Sequence[Failure]
    lineage: dict[str, str]
    markers: tuple[Marker, ...]
    counts: Floats
    parents: Floats
    medians: Floats
    edges: GateEdges


def read_measures(folder: Path) -> Measures:
    run = read_run(folder)
    if run["command"] not in ("gate", "discover", "cluster"):
        raise InputError(
            f"{folder} was made by `mudflow {run['command']}`. Give a folder from gate, discover "
            "or cluster."
        )
    if not run.get("finished") or not (records := read_records(folder, _Undecoded)):
        raise InputError(
            f"{folder} holds no finished results. Run `mudflow {run['command']}` again."
        )
    model = load_model(model_copy_path(folder)) if model_copy_path(folder).exists() else None
    found = finding_rows(folder, run, model)
    tubes, tables, edges = {}, [], EdgeReader()
    lineage: dict[str, str] = {}
    titles: dict[str, int] = {}
    for name, record in records.items():
        approval = approval_of(folder, record)
        flags = tuple(each.text for each in record.review.reasons if each.check != "unchecked")
        tubes[name] = Tube(record.brief(), flags, bool(approval and not approval.stale))
        rows = [*record.statistics, *found(record)]
        lineage |= {str(row["population"]): str(row["parent"]) for row in rows}
        own = [c for c in chain(*rows[:1]) if c.startswith(MEDIAN) and c not in record.info]
        places = [titles.setdefault(column, len(titles)) for column in own]
        tables.append(([row["population"] for row in rows], places, _numbers(rows, own)))
        edges.add(cast(_Undecoded, record).placements)
    order: dict[object, int] = {population: at for at, population in enumerate(lineage)}
    every = np.full((len(tubes), len(lineage), 2 + len(titles)), np.nan)
    for sample, (populations, places, numbers) in zip(every, tables, strict=True):
        sample[np.ix_([order[p] for p in populations], [0, 1, *(2 + at for at in places)])] = (
            numbers
        )
    counts, medians = every[:, :, 0].T, every[:, :, 2:].transpose(1, 2, 0)
    parents = _parent_counts(counts, every[:, :, 1].T, lineage, tubes)
    markers = tuple(_markers(list(titles), medians, run, model))
    failures, moved = read_failures(run), GateEdges.of(edges, model)
    return Measures(
        *(folder, run["command"], model, tubes, failures, lineage, markers),
        *(counts, parents, medians, moved),
    )


def _numbers(rows: Sequence[Row], columns: Sequence[str]) -> Floats:
    cells = itemgetter("count", "percent_of_parent", *columns)
    return np.array(list(map(cells, rows)), float).reshape(len(rows), 2 + len(columns))


def _parent_counts(
    counts: Floats, percents: Floats, lineage: dict[str, str], tubes: dict[str, Tube]
) -> Floats:
    """From the percentage where there is one, as a skipped gate or a cut changes the parent."""
    rows = {"": np.array([tube.record.events for tube in tubes.values()], float)}
    parents = np.round(100 * counts / np.where(percents > 0, percents, np.nan))
    for at, (population, parent) in enumerate(lineage.items()):
        above = rows.get(parent, rows[""])
        parents[at] = np.where(percents[at] == 0, above, parents[at])
        rows[population] = np.where(np.isnan(counts[at]), above, counts[at])
    return parents


def _markers(
    columns: Sequence[str], medians: Floats, run: dict[str, Any], model: Model | None
) -> Iterator[Marker]:
    if model:
        panel = model.panel
        scales = {panel.channel_of(a).title: a.scale for a in reversed(panel.axes) if not a.ratio}
        uses = {channel.title: channel.use or "" for channel in panel.channels}
    else:
        scales = {c["channel"]: msgspec.convert(c["scale"], Scale) for c in run["channels"]}
        uses = {}
    titles = [column.removeprefix(MEDIAN) for column in columns]
    labels = [title.rsplit(" (", 1)[0] for title in titles]
    for at, (title, label) in enumerate(zip(titles, labels, strict=True)):
        largest = np.fmax.reduce(abs(medians[:, at]), axis=None, initial=0)
        label = label if labels.count(label) == 1 else title
        yield Marker(title, label, _cofactor(scales.get(title), largest), uses.get(title, ""))


def _cofactor(scale: Scale | None, largest: float) -> float | None:
    """That of the arcsinh which is as straight around zero as the channel's own scale."""
    if scale is None:
        return _USUAL_COFACTOR if largest > _LARGEST_TRANSFORMED else None
    if isinstance(scale, Linear):
        return None
    if isinstance(scale, Arcsinh):
        return scale.cofactor
    if isinstance(scale, Log):
        return float(scale.inverse(np.zeros(1))[0])
    bright = float(scale.inverse(np.array([0.9]))[0])
    dim = bright * 1e-5
    zero, near, half, top = scale.forward(np.array([0, dim, bright / 2, bright]))
    return float(f"{(top - half) / np.log(2) * dim / (near - zero):.2g}")
