"""`discover`: classify, cluster, embed and describe."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError, needs_extra
from mudflow.core.parallel import meanwhile
from mudflow.core.progress import Progress, silent
from mudflow.core.text import counted
from mudflow.discovery.describe import describe
from mudflow.discovery.groups import Group, labels_of
from mudflow.discovery.outcome import Discovery
from mudflow.discovery.placing import Placer
from mudflow.discovery.pool import Pool, UngatedSamplesError, pool_events
from mudflow.discovery.published import phate_plane, published_groups
from mudflow.discovery.search import Search
from mudflow.formats.matrix_choice import read_compensation
from mudflow.formats.panel_file import read_panel
from mudflow.model.inputs import Input, shared_view
from mudflow.model.model import Model
from mudflow.numerics.dbm import DETAILS
from mudflow.numerics.qfmatch import LINEAR_ABOVE
from mudflow.numerics.umap import NeighbourGraph, embed
from mudflow.study.failures import FailedSamples
from mudflow.study.sheet_rows import read_sheet
from mudflow.study.sources import PathLike, find_sources, readable_channels

EMBEDDINGS = ("guided", "umap", "phate")
MOST_EVENTS = 500_000


@dataclass(frozen=True)
class Settings:
    """The choices of `discover` that shape its result."""

    published: bool = False
    embedding: str = "guided"
    detail: str | None = None
    multiplier: float | None = None
    exclude: tuple[str, ...] = ()
    max_events: int = MOST_EVENTS
    seed: int = 0

    def __post_init__(self) -> None:
        for wrong, message in (
            (self.embedding not in EMBEDDINGS, f"--embedding is one of: {', '.join(EMBEDDINGS)}."),
            (
                self.embedding == "phate" and find_spec("phate") is None,
                needs_extra("--embedding phate", "compare"),
            ),
            (
                not self.published and (self.detail, self.multiplier) != (None, None),
                "--detail and --multiplier are settings of DBM, so they need --published.",
            ),
            (self.detail not in (None, *DETAILS), f"--detail is one of: {', '.join(DETAILS)}."),
            (not (self.multiplier or 0) >= 0, "--multiplier must be zero or more."),
            (self.max_events < 1_000, "--max-events must be at least 1000."),
            (not 0 <= self.seed < 2**31, f"--seed must be from 0 to {2**31 - 1}."),
        ):
            if wrong:
                raise InputError(message)


def discover(
    model: Model,
    inputs: Any,
    *,
    published: bool = False,
    embedding: str = "guided",
    detail: str | None = None,
    multiplier: float | None = None,
    exclude: Sequence[str] = (),
    max_events: int = MOST_EVENTS,
    seed: int = 0,
    samples: PathLike | None = None,
    group: str | None = None,
    channel_map: Mapping[str, str] | None = None,
    compensation: Any = None,
    panel: Any = None,
    progress: Progress = silent,
) -> Discovery:
    """Find the populations that nobody gated. All the samples share one embedding.

    A sample that cannot be read or gated is left out, and is listed in `Discovery.failures`.

    Parameters
    ----------
    inputs : path, Sample, DataFrame, AnnData or list
        Files, folders, a workspace, samples, DataFrames or AnnData: one, or a list.
    published : bool
        Run the paper's pipeline, DBM and QFMatch on the embedding.
    embedding : str
        "guided", "umap" or "phate". Without `published` it changes only the picture.
    detail, multiplier
        As in `dbm`, with `published`.
    exclude : list of str, optional
        Channels to leave out, such as barcodes.
    max_events : int
        How many to cluster, the rare ones first. The others follow their neighbours.
    samples, group, channel_map, compensation, panel
        As in `gate_files`.

    Returns
    -------
    Discovery

    Examples
    --------
    >>> found = mudflow.discover(model, "tubes/ann_vehicle.fcs")
    >>> found.to_anndata().obsm["X_umap"].shape
    (3000, 2)
    """
    left_out = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    settings = Settings(published, embedding, detail, multiplier, left_out, max_events, seed)
    sheet = read_sheet(samples)
    sources, notes = find_sources(
        inputs, group=group, ignore=(samples, compensation, panel), damaged=True
    )
    options = {
        "channel_map": dict(channel_map or {}),
        "compensation": read_compensation(compensation),
        "panel": (described := read_panel(panel)),
    }
    notes += described.check(readable_channels(sources))
    given: list[Input] = []
    failed = FailedSamples()
    parts = failed.samples_in(sources, sheet, notes)
    for done, part in enumerate(parts):
        progress("Reading", done, len(parts))
        with failed.attempt(part):
            model.for_sample((each := Input(part, options)).prepare(model.panel))
            given.append(each)
    while given:
        try:
            return discover_in(model, given, settings, progress, notes, failed)
        except UngatedSamplesError as ungated:
            # The scales were judged with those samples too, so the rest start again.
            for at, error in ungated.errors.items():
                failed.add(given[at].source, error)
            given = [each for at, each in enumerate(given) if at not in ungated.errors]
    raise failed.refusal()


def discover_in(
    model: Model,
    inputs: Sequence[Input],
    settings: Settings,
    progress: Progress = silent,
    notes: Sequence[str] = (),
    failed: FailedSamples | None = None,
) -> Discovery:
    # With more threads, BLAS may add in another order.
    with threadpool_limits(1):
        view = shared_view(model, inputs, settings.exclude)
        if not view.trained_columns:
            raise InputError("--exclude leaves none of the channels that the model was trained on.")
        pool = pool_events(
            view, inputs, settings.max_events, settings.seed, progress, not settings.published
        )
        task = "Looking for populations"
        progress(task, 0, 1)
        groups, embedded = (_published if settings.published else _searched)(pool, settings)
        planes, placements = [], []
        with meanwhile(lambda: planes.append(embedded())):
            clusters, numbers = describe(pool, groups, keep_statuses=settings.published)
            progress(task, 1, 1)
            placer = Placer(pool, numbers)
            for sample, each in enumerate(inputs):
                placements.append(placer.place(sample, each))
                progress("Placing the events", sample + 1, len(inputs))
    (plane,) = planes
    counts = np.array([np.bincount(p.clusters, minlength=len(clusters) + 1) for p in placements])
    clusters = [replace(each, counts=tuple(counts[:, each.number].tolist())) for each in clusters]
    remarks = [*notes, *view.notes, *(note for drawn in pool.drawn for note in drawn.notes)]
    if not pool.is_whole:
        how = "drawn at random" if settings.published else "drawn so as to keep the rare ones"
        remarks.append(
            f"Clusters were found among {counted(len(plane), 'event')} {how}. Each other "
            "event went with its nearest neighbour. --max-events draws more."
        )
    names, failures = (failed or FailedSamples()).named([each.source for each in inputs])
    return Discovery(
        samples=names,
        settings=vars(settings),
        notes=tuple(remarks),
        failed=failures,
        model=model,
        inputs=tuple(inputs),
        clusters=tuple(clusters),
        placements=tuple(placements),
        pool=pool,
        numbers=numbers,
        plane=plane,
    )


def _searched(pool: Pool, settings: Settings) -> tuple[list[Group], Callable[[], Floats]]:
    """The groups, and what is left to do for their picture."""
    seed, graphs = settings.seed, []
    search = Search(
        pool.events,
        pool.training,
        pool.masks,
        pool.kinds,
        pool.artefacts,
        pool.emphasis,
        pool.match,
        pool.drift.remaining,
        seed,
    )
    if settings.embedding == "phate":
        return search.groups(), partial(phate_plane, pool.events.values, seed)
    with meanwhile(lambda: graphs.append(NeighbourGraph(pool.index))):
        groups = search.groups()
    guide = labels_of([group.rows for group in groups], len(pool.events))
    return groups, partial(
        graphs[0].embedded, guide if settings.embedding == "guided" else None, seed
    )


def _published(pool: Pool, settings: Settings) -> tuple[list[Group], Callable[[], Floats]]:
    # The paper's channels all have one scale. One that was left linear would drown the others.
    tops = np.abs(pool.scaled).max(axis=0)
    values = pool.scaled / np.where(tops > LINEAR_ABOVE, tops, np.float32(1))
    labels = np.where(np.isin(pool.events.classes, list(pool.kinds)), pool.events.classes, 0)
    if settings.embedding == "phate":
        plane = phate_plane(values, settings.seed)
    else:
        plane = embed(values, labels if settings.embedding == "guided" else None, settings.seed)
    detail = settings.detail or "high"
    return published_groups(values, labels, plane, detail, settings.multiplier), lambda: plane
